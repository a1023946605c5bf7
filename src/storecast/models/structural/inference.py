"""The posterior of each series' regression, by closed-form variational inference.

    z = Xβ + ε,  εₜ ~ N(0, σ²/wₜ),  p(σ²) ∝ 1/σ²
    βⱼ ~ N(μⱼ, σ²/πⱼ)          for the line, the seasons, the pulses and the influencers
    δₖ ~ Laplace(0, σ/λ)       for the change points, as N(0, σ²τₖ²) with τₖ² ~ Exp(λ²/2),  λ ~ Gamma(a, b)

q(β, δ, σ²) is one normal-inverse-gamma with a full covariance. Series share X'WX, and each corrects it only for the
rows in which its weights differ. The Gaussian block is eliminated once, so a sweep inverts only the change points.
"""

from math import log, sqrt
from typing import NamedTuple

import numpy as np

from storecast.core.arrays import Floats, Ints
from storecast.core.compiled import kernel

MOST_SWEEPS = 40
TOLERANCE = 0.02  # a sweep that raises the ELBO by less, in nats, is the last
RATE_SHAPE, RATE_RATE = 1.0, 0.01  # a and b
LEAST_VARIANCE = 1e-14
LANES = 8


class Shared(NamedTuple):
    """What series have in common. Columns are padded with zeros to a multiple of LANES."""

    rows: Floats  # (countries, periods, columns): X
    columns: Floats  # (countries, columns, periods): X'
    ahead: Floats  # (countries, horizon, columns): the combinations whose variance is wanted
    weight: Floats  # (periods,): the weights of a typical series
    gram: Floats  # (countries, columns, columns): X'WX under those weights
    fixed: int  # columns with a Gaussian prior, the level and the slope being the first two
    bends: int  # change points, which follow them


class Batch(NamedTuple):
    """Some series. Their coefficients are those of `own`, then the shared ones."""

    z: Floats  # (series, periods)
    weight: Floats  # (series, periods), 0 where z is not to be used
    country: Ints  # (series,)
    own: Floats  # (series, own columns, periods + horizon)
    planned: int  # own columns, at the front, whose values ahead may yet change
    prior_mean: Floats  # (series, coefficients before the change points)
    prior_precision: Floats  # likewise: π


class Posterior(NamedTuple):
    mean: Floats  # (series, coefficients)
    information: Floats  # (series, coefficients): each one's precision in 1/σ², were the others known
    freedom: Floats  # (series,): about how many of the Gaussian coefficients the data has settled
    noise: Floats  # (series,): 1 / E[1/σ²]
    rate: Floats  # (series,): λ
    bend_precision: Floats  # (series, change points): E[1/τ²], from which the next call starts
    bend_variance: Floats  # (series, change points)
    elbo: Floats  # (series, MOST_SWEEPS), up to a constant; NaN after the last sweep
    trend: Floats  # (series, periods)
    effects: Floats  # (series, periods): all of the fit but the trend
    variance: Floats  # (series, horizon): of the combinations ahead, with the planned columns at 0
    cross: Floats  # (series, horizon, planned): their covariance with the planned coefficients
    covariance: Floats  # (series, planned, planned)


def empty_posterior(shared: Shared, batch: Batch) -> Posterior:
    (series, periods), horizon, planned = batch.z.shape, shared.ahead.shape[1], batch.planned
    size = batch.own.shape[1] + shared.fixed + shared.bends
    return Posterior(
        np.empty((series, size)),
        np.empty((series, size)),
        np.empty(series),
        np.empty(series),
        np.empty(series),
        np.full((series, shared.bends), 0.01),
        np.empty((series, shared.bends)),
        np.empty((series, MOST_SWEEPS)),
        np.empty((series, periods)),
        np.empty((series, periods)),
        np.empty((series, horizon)),
        np.empty((series, horizon, planned)),
        np.empty((series, planned, planned)),
    )


def share(matrix: Floats, ahead: Floats, weight: Floats, fixed: int) -> Shared:
    padding = ((0, 0), (0, 0), (0, -matrix.shape[2] % LANES))
    rows = np.pad(matrix, padding)
    columns = np.ascontiguousarray(rows.transpose(0, 2, 1))
    return Shared(rows, columns, np.pad(ahead, padding), weight, _grams(rows, weight), fixed, matrix.shape[2] - fixed)


@kernel
def _add_rows(out: Floats, matrix: Floats, picks: Ints, factors: Floats, count: int, start: int, stop: int) -> None:
    """out[start:stop] += Σ factors[i] * matrix[picks[i], start:stop]. Nearly all of the arithmetic is done here."""
    first, last = np.uint64(start), np.uint64(stop)
    for i in range(0, count - 3, 4):
        a, b, c, d = picks[i], picks[i + 1], picks[i + 2], picks[i + 3]
        fa, fb, fc, fd = factors[i], factors[i + 1], factors[i + 2], factors[i + 3]
        for j in range(first, last):
            out[j] += fa * matrix[a, j] + fb * matrix[b, j] + fc * matrix[c, j] + fd * matrix[d, j]
    for i in range(count - count % 4, count):
        a, fa = picks[i], factors[i]
        for j in range(first, last):
            out[j] += fa * matrix[a, j]


@kernel
def _add_outer(gram: Floats, rows: Floats, picks: Ints, weights: Floats, count: int, work: tuple[Ints, Floats]) -> None:
    """The upper triangle of gram += Σ weights[i] x x' over the picked rows x."""
    chosen, factors = work
    for j in range(len(gram)):
        used = 0
        for i in range(count):
            value = rows[picks[i], j]
            chosen[used], factors[used] = picks[i], weights[i] * value
            used += value != 0
        _add_rows(gram[j], rows, chosen, factors, used, j - j % LANES, len(gram))


@kernel
def _grams(rows: Floats, weight: Floats) -> Floats:
    grams = np.zeros((len(rows), rows.shape[2], rows.shape[2]))
    picks, work = np.arange(len(weight)).astype(np.uint32), (np.empty(len(weight), np.uint32), np.empty(len(weight)))
    for country in range(len(rows)):
        _add_outer(grams[country], rows[country], picks, weight, len(weight), work)
    return grams


@kernel
def _eliminate(system: Floats, row: int, first: int, last: int, work: tuple[Ints, Floats]) -> None:
    """Take the finished rows `first` to `last` of a Cholesky factor out of a later row."""
    picks, factors = work
    used = 0
    for i in range(first, last):
        picks[used], factors[used] = i, -system[i, row]
        used += system[i, row] != 0
    _add_rows(system[row], system, picks, factors, used, row - row % LANES, system.shape[1])


@kernel
def _factor(system: Floats, first: int, last: int, work: tuple[Ints, Floats]) -> None:
    """Cholesky's U'U for these rows. Columns to the right of the square become U'⁻¹ times themselves."""
    for row in range(first, last):
        _eliminate(system, row, first, row, work)
        system[row, row] = max(system[row, row], 1e-12)
        scale = 1 / sqrt(system[row, row])
        for j in range(np.uint64(row - row % LANES), np.uint64(system.shape[1])):
            system[row, j] *= scale


@kernel
def _invert(matrix: Floats, pivot: Floats) -> float:
    """Replace a positive definite matrix by minus its inverse, and return the log of its determinant."""
    size, log_determinant, product = len(matrix), 0.0, 1.0
    for k in range(size):
        product *= matrix[k, k]
        if k % 16 == 15:
            log_determinant, product = log_determinant + log(product), 1.0
        inverse = 1 / matrix[k, k]
        for j in range(size):
            pivot[j] = matrix[k, j]
        for i in range(size):
            factor = pivot[i] * inverse
            for j in range(size):
                matrix[i, j] -= factor * pivot[j]
        for j in range(size):
            matrix[k, j] = matrix[j, k] = pivot[j] * inverse
        matrix[k, k] = -inverse
    return log_determinant + log(product)


@kernel
def _sweep(schur: Floats, count: float, precision: Floats, variance: Floats, elbo: Floats) -> tuple[float, float]:
    """Coordinate ascent on the change points. `schur` is [A r; r' s]: the normal equations that the rest leaves.

        S = (A + diag ω)⁻¹,  m = Sr,  1/E[1/σ²] = (s - r'm)/n
        ξₖ = sqrt(mₖ² E[1/σ²] + Sₖₖ),  λ = (K + a)/(Σξₖ + b),  ωₖ = E[1/τₖ²] = λ/ξₖ
        ELBO = ½ log|S| - (n/2) log(s - r'm) + (K + a) log λ - bλ - (λ²/2) Σ 1/ωₖ

    Leaves ω in `precision` and the diagonal of S in `variance`, and returns the noise variance and λ.
    """
    bends = len(precision)
    inverse, mean = np.empty((bends, bends)), np.empty(bends)
    spread, noise = 0.0, 0.0
    for k in range(bends):
        spread += 1 / precision[k]
    rate = sqrt((bends + RATE_SHAPE) / (spread + RATE_RATE**2))
    elbo[:] = np.nan
    for sweep in range(MOST_SWEEPS):
        for i in range(bends):
            for j in range(bends):
                inverse[i, j] = schur[i, j]
            inverse[i, i] += precision[i]
        log_determinant = _invert(inverse, mean)
        squares, spread = schur[bends, bends], 0.0
        for i in range(bends):
            total = 0.0
            for j in range(bends):
                total -= inverse[i, j] * schur[bends, j]
            mean[i], variance[i] = total, -inverse[i, i]
            squares -= total * schur[bends, i]
            spread += 1 / precision[i]
        noise = max(squares / count, LEAST_VARIANCE)
        prior = (bends + RATE_SHAPE) * log(rate) - RATE_RATE * rate - rate**2 / 2 * spread
        elbo[sweep] = prior - (log_determinant + count * log(noise)) / 2
        if sweep == MOST_SWEEPS - 1 or (sweep and elbo[sweep] - elbo[sweep - 1] < TOLERANCE):
            break
        total = RATE_RATE
        for k in range(bends):
            precision[k] = sqrt(mean[k] ** 2 / noise + variance[k])
            total += precision[k]
        rate = (bends + RATE_SHAPE) / total
        for k in range(bends):
            precision[k] = rate / precision[k]
    return noise, rate


@kernel
def _assemble(system: Floats, shared: Shared, batch: Batch, series: int, work: tuple[Ints, Floats]) -> float:
    """Fill the upper triangle with [X z]'W[X z] plus the prior, and return the sum of the weights."""
    z, weight, own, country = batch.z[series], batch.weight[series], batch.own[series], batch.country[series]
    rows, periods, owned = shared.rows[country], len(z), len(own)
    width, target = rows.shape[1], owned + shared.fixed + shared.bends
    picks, factors, gram, products = np.empty(periods, np.uint32), np.empty(periods), shared.gram[country].copy(), np.empty(width)

    differing = seen = 0
    for t in range(periods):
        differing += weight[t] != shared.weight[t]
        seen += weight[t] != 0
    afresh, used = seen < differing, 0
    if afresh:
        gram[:] = 0
    if differing:
        for t in range(periods):
            picks[used], factors[used] = t, weight[t] - (0.0 if afresh else shared.weight[t])
            used += factors[used] != 0
        _add_outer(gram, rows, picks, factors, used, work)
    system[:] = 0
    for i in range(target - owned):
        for j in range(np.uint64(i), np.uint64(target - owned)):
            system[owned + i, np.uint64(owned) + j] = gram[i, j]

    weighted, count = np.empty(periods), 0.0
    for i in range(owned + 1):
        for t in range(periods):
            weighted[t] = weight[t] * (z[t] if i == owned else own[i, t])
        used = 0
        for t in range(periods):
            picks[used], factors[used] = t, weighted[t]
            used += weighted[t] != 0
        if not used:
            continue
        products[:] = 0
        _add_rows(products, rows, picks, factors, used, 0, width)
        for j in range(target - owned):
            if i == owned:
                system[owned + j, target] = products[j]
            else:
                system[i, owned + j] = products[j]
        for j in range(i, owned + 1):
            total = 0.0
            for t in range(periods):
                total += weighted[t] * (z[t] if j == owned else own[j, t])
            system[target if i == owned else i, target if j == owned else j] = total
    for t in range(periods):
        count += weight[t]
    for j in range(owned + shared.fixed):
        precision, mean = batch.prior_precision[series, j], batch.prior_mean[series, j]
        system[j, j] += precision
        system[j, target] += precision * mean
        system[target, target] += precision * mean**2
    return count


@kernel
def _fit_values(shared: Shared, batch: Batch, series: int, out: Posterior, work: tuple[Ints, Floats]) -> None:
    picks, factors = work
    own, mean, columns = batch.own[series], out.mean[series], shared.columns[batch.country[series]]
    periods = columns.shape[1]
    for part in range(2):
        values, used = out.trend[series] if part else out.effects[series], 0
        for j in range(shared.fixed + shared.bends):
            picks[used], factors[used] = j, mean[len(own) + j]
            used += (j < 2 or j >= shared.fixed) == part and abs(factors[used]) > 1e-12
        values[:] = 0
        _add_rows(values, columns, picks, factors, used, 0, periods)
    for j in range(len(own)):
        for t in range(periods):
            out.effects[series, t] += mean[j] * own[j, t]


@kernel
def infer(shared: Shared, batch: Batch, wanted: Ints, out: Posterior) -> None:
    """Write the posterior of the wanted series to `out`."""
    periods, horizon, planned, bends = batch.z.shape[1], shared.ahead.shape[1], batch.planned, shared.bends
    owned = batch.own.shape[1]
    gaussian, size = owned + shared.fixed, owned + shared.fixed + bends
    # To the right of the normal equations stand z, the combinations ahead, and a unit vector for each planned column.
    ahead, units = size + 1, size + 1 + horizon
    system = np.empty((size + 1, -(-(units + planned) // LANES) * LANES))
    schur = np.empty((bends + 1, bends + 1))
    work = np.empty(max(periods, size) + 1, np.uint32), np.empty(max(periods, size) + 1)
    for series in wanted:
        count = _assemble(system, shared, batch, series, work)
        for h in range(horizon):
            for j in range(planned, owned):
                system[j, ahead + h] = batch.own[series, j, periods + h]
            for j in range(size - owned):
                system[owned + j, ahead + h] = shared.ahead[batch.country[series], h, j]
        for j in range(planned):
            system[j, units + j] = 1

        for j in range(size):
            out.information[series, j] = system[j, j]
        _factor(system, 0, gaussian, work)
        out.freedom[series] = 0
        for j in range(gaussian):
            out.freedom[series] += 1 - batch.prior_precision[series, j] / system[j, j] ** 2
        for i in range(bends + 1):
            _eliminate(system, gaussian + i, 0, gaussian, work)
            for j in range(i, bends + 1):
                schur[i, j] = schur[j, i] = system[gaussian + i, gaussian + j]
        precision = out.bend_precision[series]
        noise, rate = _sweep(schur, max(count - 2, 1.0), precision, out.bend_variance[series], out.elbo[series])
        out.noise[series], out.rate[series] = noise, rate
        for k in range(bends):
            system[gaussian + k, gaussian + k] += precision[k]
            out.bend_variance[series, k] *= noise
        _factor(system, gaussian, size, work)

        mean = out.mean[series]
        for i in range(size - 1, -1, -1):
            total = system[i, size]
            for j in range(np.uint64(i + 1), np.uint64(size)):
                total -= system[i, j] * mean[j]
            mean[i] = total / system[i, i]
        _fit_values(shared, batch, series, out, work)

        variance, cross, covariance = out.variance[series], out.cross[series], out.covariance[series]
        variance[:], cross[:], covariance[:] = 0, 0, 0
        for i in range(size):
            solved = system[i, ahead:]
            for h in range(horizon):
                variance[h] += noise * solved[h] ** 2
            for j in range(planned):
                for h in range(horizon):
                    cross[h, j] += noise * solved[horizon + j] * solved[h]
                for k in range(planned):
                    covariance[j, k] += noise * solved[horizon + j] * solved[horizon + k]
