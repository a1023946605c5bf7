"""The posterior of each series' regression, by closed-form variational inference.

    z = Xβ + ε,  εₜ ~ N(0, σ²/wₜ),  p(σ²) ∝ 1/σ²
    βⱼ ~ N(μⱼ, σ²/πⱼ)          for the line, the seasons, the pulses and the influencers
    δₖ ~ Laplace(0, σ/λ)       for the change points, as N(0, σ²τₖ²) with τₖ² ~ Exp(λ²/2),  λ ~ Gamma(a, b)

q(β, δ, σ²) is one normal-inverse-gamma with a full covariance. Series share X'WX, and each corrects it only for the
rows in which its weights differ. The Gaussian block is eliminated once, so a sweep inverts only the change points.
"""

from collections.abc import Callable
from math import log, sqrt
from typing import NamedTuple, TypeAlias

import numpy as np

from storecast.core.arrays import Floats, Ints
from storecast.core.compiled import kernel
from storecast.core.lanes import LANES, load, store, zeros
from storecast.core.linear import add_outer, aligned, combine_rows, factorise, invert, subtract_products

MOST_SWEEPS = 40
TOLERANCE = 0.02  # a sweep that raises the ELBO by less, in nats, is the last
RATE_SHAPE, RATE_RATE = 1.0, 0.01  # a and b
SLACK = 0.05  # nats for each change point by which the bound is looser where the sales say nothing of it
FLAT = 2  # the level and the slope, whose priors say nothing of σ
LEAST_VARIANCE, LEAST_PRECISION = 1e-14, 1e-8  # keep sales without noise, and columns that coincide, solvable

# Scratch space: rows picked and their factors, a weighted column, a row of products, and a corrected X'WX.
Work: TypeAlias = tuple[Ints, Floats, Floats, Floats, Floats]


class Shared(NamedTuple):
    """What series have in common. Columns are padded with zeros to a multiple of LANES."""

    rows: Floats  # (countries, periods, columns): X
    columns: Floats  # (countries, columns, periods): X', with the periods padded too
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
    stiffness: Floats  # (series,): a Gaussian prior's π on the change points too, which may be 0
    settled: bool = False  # whether the weights and priors are near their last, so that the fit may give up its bends
    # If given, [own z]'WX is kept from call to call, and corrected only for the weights that have changed.
    sums: Floats = np.zeros((0, 0, 0))  # (series, own columns + 1, shared columns)
    summed: Floats = np.zeros((0, 0))  # (series, periods): the weights of those


class Posterior(NamedTuple):
    mean: Floats  # (series, coefficients)
    information: Floats  # (series, coefficients): each one's precision in 1/σ², were the others known
    freedom: Floats  # (series,): about how many coefficients the data has settled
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


Engine: TypeAlias = Callable[[Shared, Batch, Ints, Posterior], None]  # as `infer` is


def empty_posterior(shared: Shared, batch: Batch) -> Posterior:
    (series, periods), horizon, planned = batch.z.shape, shared.ahead.shape[1], batch.planned
    size = batch.own.shape[1] + shared.fixed + shared.bends
    return Posterior(
        np.empty((series, size)),
        np.empty((series, size)),
        np.empty(series),
        np.empty(series),
        np.empty(series),
        np.full((series, shared.bends), 0.3),
        np.empty((series, shared.bends)),
        np.empty((series, MOST_SWEEPS)),
        np.empty((series, periods)),
        np.empty((series, periods)),
        np.empty((series, horizon)),
        np.empty((series, horizon, planned)),
        np.empty((series, planned, planned)),
    )


def share(matrix: Floats, ahead: Floats, weight: Floats, fixed: int) -> Shared:
    countries, periods, size = matrix.shape
    rows = aligned(countries * periods, size).reshape(countries, periods, -1)
    columns = aligned(countries * size, periods).reshape(countries, size, -1)
    rows[..., :size], columns[..., :periods] = matrix, matrix.transpose(0, 2, 1)
    gram = np.zeros((countries, rows.shape[2], rows.shape[2]))
    for country in range(countries):
        add_outer(gram[country], rows[country], weight)
    return Shared(rows, columns, ahead, weight, gram, fixed, size - fixed)


@kernel
def condition(schur: Floats, precision: Floats, inverse: Floats, unit: Floats, mean: Floats) -> tuple[float, float]:
    """q(δ) given ω: leaves S in `inverse` and m in `mean`, and returns log|S| and s - r'm."""
    bends = len(precision)
    for i in range(bends):
        for j in range(0, bends, LANES):
            store(inverse, i, j, load(schur, i, j))
        inverse[i, i] += precision[i]
    log_determinant, squares = invert(inverse, bends, unit), schur[bends + 1, 0]
    for i in range(bends):
        total = 0.0
        for j in range(bends):
            total += inverse[i, j] * schur[bends, j]
        mean[i], squares = total, squares - total * schur[bends, i]
    return -log_determinant, squares


@kernel
def ascend(schur: Floats, count: float, precision: Floats, variance: Floats, elbo: Floats) -> tuple[float, float]:
    """Coordinate ascent on the change points. The rows of `schur` are A, r and s: the equations that the rest leaves.

        S = (A + diag ω)⁻¹,  m = Sr,  1/E[1/σ²] = (s - r'm)/n
        ξₖ = sqrt(mₖ² E[1/σ²] + Sₖₖ),  λ = (K + a)/(Σξₖ + b),  ωₖ = E[1/τₖ²] = λ/ξₖ
        ELBO = ½ log|S| - (n/2) log(s - r'm) + (K + a) log λ - bλ - (λ²/2) Σ 1/ωₖ

    These updates creep along the direction in which ω and λ² grow together, so each sweep also leaps that way, by
    the factor that would make the ELBO stationary. A leap that lowers the ELBO is taken back.
    Leaves ω in `precision` and the diagonal of S in `variance`, and returns the noise variance and λ.
    """
    bends, spread = len(precision), 0.0
    inverse, unit, mean = aligned(bends, bends), aligned(bends + 1, bends), np.empty(bends)
    for k in range(bends):
        spread, unit[k, k] = spread + 1 / precision[k], 1
    rate, leap, stride, sweep = sqrt((bends + RATE_SHAPE) / (spread + RATE_RATE**2)), 1.0, 1.0, 0
    elbo[:] = np.nan
    while True:
        log_determinant, squares = condition(schur, precision, inverse, unit, mean)
        noise, spread, settled, penalty = max(squares / count, LEAST_VARIANCE), 0.0, 0.0, 0.0
        for k in range(bends):
            variance[k], spread = inverse[k, k], spread + 1 / precision[k]
            settled, penalty = settled + 1 - precision[k] * variance[k], penalty + precision[k] * mean[k] ** 2 / noise
        prior = (bends + RATE_SHAPE) * log(rate) - RATE_RATE * rate - rate**2 / 2 * spread
        elbo[sweep] = prior + (log_determinant - count * log(noise)) / 2
        if leap != 1 and elbo[sweep] < elbo[sweep - 1]:
            for k in range(bends):
                precision[k] /= leap
            rate, leap, stride = rate / sqrt(leap), 1.0, stride / 2
            continue
        if sweep == MOST_SWEEPS - 1 or (sweep and elbo[sweep] - elbo[sweep - 1] < TOLERANCE):
            return noise, rate
        leap = min(max((settled + RATE_SHAPE) / (penalty + RATE_RATE * rate), 0.25), 4.0) ** stride
        total, sweep = RATE_RATE, sweep + 1
        for k in range(bends):
            precision[k] = sqrt(mean[k] ** 2 / noise + variance[k])
            total += precision[k]
        rate = (bends + RATE_SHAPE) / total
        for k in range(bends):
            precision[k] = leap * rate / precision[k]
        rate *= sqrt(leap)


@kernel
def accumulate(system: Floats, shared: Shared, batch: Batch, series: int, work: Work) -> float:
    """Fill the upper triangle with [X z]'W[X z], and return the sum of the weights."""
    z, weight, own, country = batch.z[series], batch.weight[series], batch.own[series], batch.country[series]
    picks, factors, weighted, products, corrected = work
    rows, gram, periods, owned = shared.rows[country], shared.gram[country], len(z), len(own)
    width = shared.fixed + shared.bends

    differing, seen, count = 0, 0, 0.0
    for t in range(periods):
        weighted[t] = weight[t] - shared.weight[t]
        differing, seen, count = differing + (weighted[t] != 0), seen + (weight[t] != 0), count + weight[t]
    if differing:
        for i in range(len(gram)):
            for j in range(i - i % LANES, len(gram), LANES):
                store(corrected, i, j, load(gram, i, j) if differing < seen else zeros())
        gram = corrected
        add_outer(gram, rows, weighted if differing < seen else weight)
    for i in range(len(system)):
        for j in range(0, system.shape[1], LANES):
            store(system, i, j, zeros())
    for i in range(width):
        for j in range(i - i % LANES, width, LANES):
            store(system, owned + i, owned + j, load(gram, i, j))

    target, kept = owned + width, len(batch.sums) > 0
    news = weight - batch.summed[series] if kept else weight
    for i in range(owned + 1):
        anything = False
        for t in range(periods):
            weighted[t] = weight[t] * (z[t] if i == owned else own[i, t])
            anything |= weighted[t] != 0
        if not anything:
            for j in range(width if kept else 0):
                batch.sums[series, i, j] = 0
            continue
        used = np.uint64(0)
        for t in range(periods):
            factor = news[t] * (z[t] if i == owned else own[i, t])
            picks[used], factors[used] = t, factor
            used += np.uint64(factor != 0)
        combine_rows(products, rows, picks, factors, int(np.int64(used)))
        for j in range(width if kept else 0):
            products[0, j] = batch.sums[series, i, j] = batch.sums[series, i, j] + products[0, j]
        for j in range(width):
            system[owned + j if i == owned else i, target if i == owned else owned + j] = products[0, j]
        for j in range(i, owned + 1):
            total = 0.0
            for t in range(periods):
                total += weighted[t] * (z[t] if j == owned else own[j, t])
            system[target if i == owned else i, target if j == owned else j] = total
    for t in range(periods if kept else 0):
        batch.summed[series, t] = weight[t]
    return count


@kernel
def _add_prior(system: Floats, shared: Shared, batch: Batch, series: int, work: Work) -> None:
    _, factors, _, products, _ = work
    owned = batch.own.shape[1]
    target = owned + shared.fixed + shared.bends
    # The unknown is β - μ. Were it β, a very tight prior's πμ² would swamp the sum of squares.
    centre = products[0]
    for j in range(target):
        centre[j], factors[j] = batch.prior_mean[series, j] if j < owned + shared.fixed else 0.0, 0
    for i in range(target if centre[:target].any() else 0):
        total = system[i, i] * centre[i]
        for j in range(np.uint64(i + 1), np.uint64(target)):
            total += system[i, j] * centre[j]
            factors[j] += system[i, j] * centre[i]
        system[target, target] += centre[i] * (total + factors[i] - 2 * system[i, target])
        system[i, target] -= total + factors[i]
    for j in range(owned + shared.fixed):
        system[j, j] += max(batch.prior_precision[series, j], LEAST_PRECISION)
    for j in range(owned + shared.fixed, target):
        system[j, j] += max(batch.stiffness[series], LEAST_PRECISION)


@kernel
def fit_values(shared: Shared, batch: Batch, series: int, out: Posterior, work: Work) -> None:
    picks, factors, _, products, _ = work
    own, mean, columns = batch.own[series], out.mean[series], shared.columns[batch.country[series]]
    for part, values in enumerate((out.effects[series], out.trend[series])):
        used = 0
        for j in range(len(columns)):
            picks[used], factors[used] = j, mean[len(own) + j]
            used += (j < 2 or j >= shared.fixed) == part
        combine_rows(products, columns, picks, factors, used)
        for t in range(len(values)):
            values[t] = products[0, t]
        for j in range(0 if part else len(own)):
            for t in range(len(values) if mean[j] else 0):
                values[t] += mean[j] * own[j, t]


@kernel
def workspace(shared: Shared, batch: Batch) -> tuple[Floats, Floats, Work]:
    """To the right of the normal equations stand z, the combinations ahead, and a unit vector for each planned one.

    Only a settled batch is asked about the horizon.
    """
    periods, width, size = batch.z.shape[1], shared.rows.shape[2], batch.own.shape[1] + shared.fixed + shared.bends
    system = aligned(size + 1, max(size + 1 + (shared.ahead.shape[1] + batch.planned) * batch.settled, size + LANES))
    longest = max(periods, system.shape[1]) + LANES
    work = (
        np.empty(longest, np.uint32),
        np.empty(longest),
        np.empty(periods),
        aligned(1, longest),
        aligned(width, width),
    )
    return system, aligned(shared.bends + 2, max(shared.bends, 1)), work


@kernel
def eliminate(
    system: Floats, schur: Floats, shared: Shared, batch: Batch, series: int, out: Posterior, work: Work
) -> None:
    """Adds the priors, factorises the Gaussian block, and leaves in `schur` what remains for the change points."""
    periods, bends, owned = batch.z.shape[1], shared.bends, batch.own.shape[1]
    horizon, planned = (shared.ahead.shape[1], batch.planned) if batch.settled else (0, 0)
    gaussian, size = owned + shared.fixed, owned + shared.fixed + bends
    _add_prior(system, shared, batch, series, work)
    for h in range(horizon):
        for j in range(planned, owned):
            system[j, size + 1 + h] = batch.own[series, j, periods + h]
        for j in range(size - owned):
            system[owned + j, size + 1 + h] = shared.ahead[batch.country[series], h, j]
    for j in range(planned):
        system[j, size + 1 + horizon + j] = 1

    for j in range(size):
        out.information[series, j] = system[j, j]
    factorise(system, 0, gaussian)
    out.freedom[series] = 0
    for j in range(gaussian):
        out.freedom[series] += 1 - batch.prior_precision[series, j] / system[j, j] ** 2
    subtract_products(system, gaussian, size + 1, system, system, 0, gaussian)
    for i in range(bends):
        for j in range(i, bends):
            schur[i, j] = schur[j, i] = system[gaussian + i, gaussian + j]
        schur[bends, i] = system[gaussian + i, size]
    schur[bends + 1, 0] = system[size, size]


@kernel
def vary(system: Floats, schur: Floats, count: float, settled: bool, series: int, out: Posterior) -> None:
    """Finds q(δ), and makes the change points' rows of `system` its precision.

    λ's posterior may have two modes: one with some bends, and one at its prior's, with none to speak of.
    """
    precision = out.bend_precision[series]
    noise, rate = ascend(schur, max(count - FLAT, 1.0), precision, out.bend_variance[series], out.elbo[series])
    if settled and rate < 0.3 / RATE_RATE:
        stiff, variance, elbo = np.full(len(precision), RATE_RATE**-2), np.empty(len(precision)), np.empty(MOST_SWEEPS)
        stiff_noise, stiff_rate = ascend(schur, max(count - FLAT, 1.0), stiff, variance, elbo)
        if np.nanmax(elbo) + SLACK * len(precision) > np.nanmax(out.elbo[series]):
            noise, rate, precision[:], out.bend_variance[series], out.elbo[series] = (
                stiff_noise,
                stiff_rate,
                stiff,
                variance,
                elbo,
            )
    out.noise[series], out.rate[series], gaussian = noise, rate, out.mean.shape[1] - len(precision)
    for k in range(len(precision)):
        system[gaussian + k, gaussian + k] += precision[k]
        out.bend_variance[series, k] *= noise


@kernel
def conclude(system: Floats, batch: Batch, series: int, out: Posterior, work: Work) -> None:
    """The moments of all coefficients, given those of the change points."""
    size, gaussian, planned, noise = out.mean.shape[1], batch.prior_mean.shape[1], batch.planned, out.noise[series]
    horizon, ahead, units = out.variance.shape[1], size + 1, size + 1 + out.variance.shape[1]
    for k in range(size - gaussian):
        held = out.bend_precision[series, k] + batch.stiffness[series]
        out.freedom[series] += 1 - held * out.bend_variance[series, k] / noise
    factorise(system, gaussian, size)

    mean = out.mean[series]
    for i in range(size - 1, -1, -1):
        total = system[i, size]
        for j in range(np.uint64(i + 1), np.uint64(size)):
            total -= system[i, j] * mean[j]
        mean[i] = total / system[i, i]
    for j in range(gaussian):
        mean[j] += batch.prior_mean[series, j]

    if not batch.settled:
        return
    # With v = U'⁻¹a, the variance of a'β is σ² v'v.
    for h in range(horizon):
        out.variance[series, h] = 0
    for i in range(size):
        for h in range(np.uint64(horizon)):
            out.variance[series, h] += noise * system[i, np.uint64(ahead) + h] ** 2
    for j in range(planned):
        for i in range(size):
            work[0][i], work[1][i] = i, noise * system[i, units + j]
        combine_rows(work[3], system, work[0], work[1], size)
        for h in range(horizon):
            out.cross[series, h, j] = work[3][0, ahead + h]
        for k in range(planned):
            out.covariance[series, j, k] = work[3][0, units + k]


@kernel
def infer(shared: Shared, batch: Batch, wanted: Ints, out: Posterior) -> None:
    """Write the posterior of the wanted series to `out`."""
    system, schur, work = workspace(shared, batch)
    for series in wanted:
        count = accumulate(system, shared, batch, series, work)
        eliminate(system, schur, shared, batch, series, out, work)
        vary(system, schur, count, batch.settled, series, out)
        conclude(system, batch, series, out, work)
    for series in wanted:  # apart, so that X and X' do not push each other out of the cache
        fit_values(shared, batch, series, out, work)
