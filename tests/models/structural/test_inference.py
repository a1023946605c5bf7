"""The fast kernels against slow, obvious twins, and the recovery of what was planted."""

import numpy as np
import pytest
from made import frame, noise
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

import storecast as sc
from storecast.models.structural import fluctuation
from storecast.models.structural.inference import RATE_RATE, RATE_SHAPE, Batch, empty_posterior, infer, share


def problem(seed, periods, fixed, bends, owned, planned, horizon=5, series=4, settled=False):
    rng = np.random.default_rng(seed)
    time = np.linspace(-1, 0.1, periods + horizon)[:, None]
    hinges = np.maximum(np.linspace(-1, 0, bends + 2)[1:-1] - time, 0)
    matrix = np.hstack([time**0, time, rng.normal(size=(len(time), fixed - 2)), hinges])[None]
    typical = rng.choice([0, 0.5, 1], periods, p=[0.1, 0.2, 0.7])
    weight = np.tile(typical, (series, 1))
    weight[1, rng.random(periods) < 0.1] = 0.01
    weight[2, : 2 * periods // 3] = 0
    weight[3] = 1
    own = (rng.random((series, owned, periods + horizon)) < 0.3).astype(np.float32)
    z = rng.normal(0, 0.1, (series, periods)) + np.abs(time[:periods, 0] + 0.5)
    prior = rng.normal(0, 0.1, (series, owned + fixed)), rng.uniform(0.01, 5, (series, owned + fixed))
    batch = Batch(z, weight, np.zeros(series, np.int64), own, planned, *prior, np.array([1e-8, 1e-8, 0.01, 1e-8]))
    batch = batch._replace(settled=settled)
    shared = share(matrix[:, :periods], matrix[:, periods:].copy(), typical, fixed)
    posterior = empty_posterior(shared, batch)
    start = posterior.bend_precision[0].copy()
    infer(shared, batch, np.arange(series), posterior)
    return matrix[0], batch, posterior, start


def twin(design, z, weight, prior_mean, prior_precision, stiffness, omega, rate, sweeps):
    """Textbook coordinate ascent on full matrices, with nothing shared, eliminated or hurried."""
    bends, count, elbos = len(omega), weight.sum() - 2, []
    prior_mean = np.r_[prior_mean, np.zeros(bends)]
    for _ in range(sweeps):
        prior = np.diag(np.r_[prior_precision, omega + stiffness])
        inverse = np.linalg.inv(design.T * weight @ design + prior)
        mean = inverse @ (design.T * weight @ z + prior @ prior_mean)
        variance = (weight @ (z - design @ mean) ** 2 + (mean - prior_mean) @ prior @ (mean - prior_mean)) / count
        bound = (bends + RATE_SHAPE) * np.log(rate) - RATE_RATE * rate - rate**2 / 2 * (1 / omega).sum()
        elbos.append(bound + (np.linalg.slogdet(inverse)[1] - count * np.log(variance)) / 2)
        sizes = np.sqrt(mean**2 / variance + np.diag(inverse))[len(prior_precision) :]
        rate = (bends + RATE_SHAPE) / (sizes.sum() + RATE_RATE)
        omega = rate / sizes
    return mean, variance * inverse, variance, np.array(elbos)


@pytest.mark.parametrize(
    ("periods", "fixed", "bends", "owned", "planned"),
    [(200, 30, 15, 3, 2), (61, 2, 1, 0, 0), (90, 9, 0, 1, 1), (40, 61, 17, 5, 0), (333, 16, 8, 8, 8)],
)
def test_the_kernel_agrees_with_its_slow_twin(periods, fixed, bends, owned, planned):
    matrix, batch, fast, start = problem(0, periods, fixed, bends, owned, planned)
    for i in range(4):
        design = np.hstack([batch.own[i].T, matrix])
        priors = batch.prior_mean[i], batch.prior_precision[i], batch.stiffness[i]
        data = design[:periods], batch.z[i], batch.weight[i], *priors
        mean, covariance, variance, (elbo,) = twin(*data, fast.bend_precision[i], fast.rate[i], 1)
        first_rate = np.sqrt((bends + RATE_SHAPE) / ((1 / start).sum() + RATE_RATE**2))
        optimum, spread, _, elbos = twin(*data, start, first_rate, 500)
        rows = design[periods:] * (np.arange(len(mean)) >= planned)
        assert_allclose(fast.mean[i], mean, atol=1e-8)
        assert_allclose(fast.noise[i], variance, rtol=1e-8)
        assert np.nanmax(fast.elbo[i]) - fast.elbo[i, 0] == pytest.approx(elbo - elbos[0], abs=1e-6)
        assert elbo == pytest.approx(elbos[-1], abs=0.1)
        assert (np.abs(mean - optimum) < 0.25 * np.sqrt(np.diag(spread))).all()
        assert_allclose(fast.trend[i] + fast.effects[i], design[:periods] @ mean, atol=1e-8)
        assert_allclose(fast.bend_variance[i], np.diag(covariance)[owned + fixed :], rtol=1e-6)
        last = problem(0, periods, fixed, bends, owned, planned, settled=True)[2]  # only that looks ahead
        covariance = twin(*data, last.bend_precision[i], last.rate[i], 1)[1]
        assert_allclose(last.variance[i], np.diag(rows @ covariance @ rows.T), rtol=1e-6)
        assert_allclose(last.cross[i], rows @ covariance[:, :planned], atol=1e-10)
        assert_allclose(last.covariance[i], covariance[:planned, :planned], atol=1e-10)


@pytest.mark.parametrize("seed", range(20))
def test_the_elbo_never_falls(seed):
    elbo = problem(seed, 50 + 20 * seed, 12, 15, 2, 1)[2].elbo
    assert (np.isfinite(elbo).sum(axis=1) > 2).all()
    assert np.nanmin(np.diff(elbo)) > -1e-9


def test_the_filter_agrees_with_the_covariance_that_it_stands_for():
    rng = np.random.default_rng(0)
    u = rng.normal(size=150).cumsum() * 0.3 + rng.normal(size=150)
    u[[5, 60, 61, 148]] = np.nan
    state = np.empty((fluctuation.TALLY + 1, fluctuation.LANES))
    fluctuation._begin(state, u[0])
    fluctuation._filter(u, 1, 150, 1.0, state, np.empty((150, fluctuation.LANES)))
    count = state[fluctuation.TALLY, fluctuation.COUNT]
    t = np.flatnonzero(~np.isnan(u))
    differences = np.eye(len(t))[1:] - np.eye(len(t))[0]  # they do not depend on where the level began
    for lane, (q, phi, v) in enumerate(zip(fluctuation.WANDER, fluctuation.PHI, fluctuation.ECHO, strict=True)):
        covariance = q * np.minimum.outer(t, t) + v * phi ** np.abs(np.subtract.outer(t, t)) + np.eye(len(t))
        expected = multivariate_normal(cov=differences @ covariance @ differences.T).logpdf(differences @ u[t])
        found = -(count * np.log(2 * np.pi) + state[fluctuation.LOG_PRODUCT, lane] + state[fluctuation.EE, lane]) / 2
        assert found == pytest.approx(expected, rel=1e-9)


def planted_fit(seed, plain):
    """What the model and least squares each make of two bends, two seasons and a promotion."""
    periods, rng = 1441, np.random.default_rng(seed)  # knots fall on multiples of 90
    t, promo = np.arange(periods), (rng.random(periods) < 0.15).astype(int)
    hinges = np.maximum(t - 90 * np.arange(1, 16)[:, None], 0)
    waves = [f(2 * np.pi * t / period) for period in (365.2425, 7) for f in (np.sin, np.cos)]
    signal = 8e-4 * hinges[4] - 1.2e-3 * hinges[10] + 0.15 * waves[0] + 0.1 * waves[3] + 0.25 * promo
    signal += rng.normal(0, 0.03, periods)
    table = frame(100 * (1 + signal if plain else np.exp(signal)), "day", promo=promo)
    learnt = sc.models.Structural(plain=plain).fit(sc.read(table, influencers="promo"), 7).learnt
    unit = learnt.scale.size[0] / 100 if plain else 1
    found = dict(zip(learnt.names[0], unit * learnt.coefficients[0], strict=True))
    sizes = [found["promo"], *(np.hypot(found[f"{s} cos 1"], found[f"{s} sin 1"]) for s in ("year", "week"))]
    unshrunk = np.linalg.lstsq(np.column_stack([*hinges, t, t**0, promo, *waves]), signal)[0][:15]
    return sizes, unit * learnt.bends[0], np.abs(learnt.bends[0]) > 2 * learnt.bend_spread[0], unshrunk


@pytest.mark.parametrize("plain", [False, True])
def test_planted_change_points_seasons_and_lifts_are_found(plain):
    sizes, bends, credible, unshrunk = map(
        np.array, zip(*(planted_fit(seed, plain) for seed in range(40)), strict=True)
    )
    others = np.delete(np.arange(15), [4, 10])
    assert np.abs(sizes / [0.25, 0.15, 0.1] - 1).mean(axis=0) == pytest.approx(0, abs=0.07)
    assert credible[:, [4, 10]].mean() >= 0.95
    assert [bends[:, 3:6].sum() / 40, bends[:, 9:12].sum() / 40] == pytest.approx([8e-4, -1.2e-3], rel=0.15)
    assert credible[:, others].mean() <= 0.06
    assert np.abs(bends[:, others]).mean() < 0.6 * np.abs(unshrunk[:, others]).mean()


@pytest.mark.parametrize("plain", [False, True])
def test_the_amplitude_test_drops_seasons_that_are_not_there(plain):
    dropped = []
    for seed in range(40):
        learnt = sc.models.Structural(plain=plain).fit(sc.read(frame(100 * noise(800, seed=seed), "day")), 7).learnt
        for season in ("year", "week"):
            amplitudes = learnt.coefficients[0, [name.startswith(season) for name in learnt.names[0]]]
            dropped.append(np.abs(amplitudes).max() < 1e-9)
    assert np.mean(dropped) >= 0.8


def test_sums_that_are_kept_between_rounds_give_the_posterior_of_the_new_weights():
    matrix, batch, fresh, _ = problem(1, 200, 30, 15, 3, 2)
    shared, rows = share(matrix[None, :200], matrix[None, 200:].copy(), batch.weight[0], 30), np.arange(4)
    kept = batch._replace(sums=np.zeros((4, 4, shared.rows.shape[2])), summed=np.zeros((4, 200)))
    for weight in (batch.weight[:, ::-1].copy(), 1.0 * (batch.own[:, 0, :200] == 0)):  # the last hides a column
        infer(shared, kept._replace(weight=weight), rows, empty_posterior(shared, batch))
    infer(shared, kept, rows, again := empty_posterior(shared, batch))
    assert_allclose(again.mean, fresh.mean, atol=1e-9)
