import re

import numpy as np
import pytest
from made import chain, frame, kinds, noise, wave
from numpy.testing import assert_allclose
from scipy import stats

import storecast as sc
from storecast.models.structural import gibbs
from storecast.models.structural.drawing import draws_of
from storecast.models.structural.inference import RATE_RATE, RATE_SHAPE, Batch, empty_posterior, share
from storecast.models.structural.sampling import Sampler

PERIODS, BENDS = 40, 5


def simulated(rng, stretch=1.0):
    """A problem drawn from the model's own prior, and the truth: level, slope, two effects, the bends, σ and λ.

    σ, the level and the slope have invariant priors, under which their ranks are uniform whatever their true values.
    """
    time = np.linspace(-1, 0, PERIODS)[:, None]
    hinges = 300 * np.maximum(np.linspace(-1, 0, BENDS + 2)[1:-1] - time, 0)  # so that the sales tell of λ
    matrix = np.hstack([time**0, time, rng.normal(size=(PERIODS, 2)), hinges])[None]
    sigma, rate, precision = 0.3, rng.gamma(RATE_SHAPE, 1 / RATE_RATE), np.array([[0, 0, 2.0, 20.0]])
    effects = 0.1 + sigma * rng.normal(size=2) / np.sqrt(precision[0, 2:])
    truth = np.r_[5, -1, effects, rng.laplace(0, stretch * sigma / rate, BENDS)]
    z = matrix @ truth + sigma * rng.normal(size=PERIODS)
    own, prior = np.zeros((1, 0, PERIODS + 1), np.float32), np.array([[0, 0, 0.1, 0.1]])
    batch = Batch(z, np.ones_like(z), np.zeros(1, np.int64), own, 0, prior, precision, np.zeros(1))
    shared = share(matrix, matrix[:, -1:].copy(), np.ones(PERIODS), 4)
    return shared, batch, np.r_[truth, sigma, rate]


def least_p_value(stretch):
    """Of the test that each quantity's rank among the draws is uniform."""
    rng, ranks = np.random.default_rng(0), []
    for seed in range(1000):
        shared, batch, truth = simulated(rng, stretch)
        draws = draws_of(shared, batch, empty_posterior(shared, batch), Sampler(1, 495, seed))["mcmc"][0, ::5]
        ranks.append((draws < truth).sum(axis=0))
    return min(stats.chisquare(np.bincount(each // 10, minlength=10)).pvalue for each in np.array(ranks).T)


def test_the_sampler_passes_simulation_based_calibration():
    assert least_p_value(1.0) > 0.01 / 11


def test_that_calibration_notices_a_wrong_prior():
    assert least_p_value(1.5) < 1e-6


@pytest.mark.parametrize("mean", [0.01, 2.0, 1e9])
def test_the_inverse_gaussian_has_its_distribution(mean):
    rng = np.random.default_rng(0)
    twin = stats.invgauss(mean) if mean < 1e6 else stats.levy()
    assert stats.kstest([gibbs._inverse_gaussian(mean, rng) for _ in range(5000)], twin.cdf).pvalue > 0.01


@pytest.fixture(scope="module")
def panel():
    time, promo = np.arange(730), (np.random.default_rng(0).random(730) < 0.2).astype(int)
    trends = [np.exp(slope * np.maximum(time - 400, 0)) for slope in (0, 3e-4, -1e-3, 2e-3)]
    sales = 100 * np.array(trends) * wave(730, 7) * wave(730, 365.25) * (1 + 0.3 * promo) * noise((4, 730), 0.1)
    return sc.read(chain(sales, "day", promo=promo), influencers="promo").until(700)


@pytest.mark.parametrize("plain", [False, True])
def test_both_methods_give_the_same_forecast_and_ranges(panel, plain):
    ours, exact = (
        kind(plain=plain).fit(panel, 30).forecast() for kind in (sc.models.Structural, sc.models.StructuralMCMC)
    )
    assert_allclose(ours.mean, exact.mean, rtol=0.02)
    assert_allclose(np.diff(ours.quantiles([0.1, 0.9])), np.diff(exact.quantiles([0.1, 0.9])), rtol=0.1)
    assert "not_converged" not in kinds(exact)
    assert float(re.search(r"R-hat is at most ([\d.]+)", exact.notes[-1].message)[1]) < 1.01


def test_too_few_draws_get_a_note():
    assert "not_converged" in kinds(sc.forecast(frame(noise(100)), 4, "structural-mcmc", set="draws=20"))


def test_the_draws_of_both_methods_agree_and_hold_the_truth(panel):
    both = sc.models.Structural().fit(panel, 30).explain().posteriors(store="s03")
    ours, exact = both.variational.posterior, both.mcmc.posterior
    assert dict(exact["delta"].sizes) == {"chain": 4, "draw": 1000, "changepoint": 15}
    distances = abs(ours.mean(("chain", "draw")) - exact.mean(("chain", "draw"))) / exact.std(("chain", "draw"))
    assert np.mean(np.r_[distances["beta"], distances["delta"], distances["m"], distances["k"]] < 0.25) >= 0.95
    assert float(exact["beta"].sel(coefficient="promo").mean()) == pytest.approx(np.log(1.3), abs=0.03)
    assert float(exact["delta"].sum("changepoint").mean()) == pytest.approx(365 * 2e-3, abs=0.3)
    assert float(exact["sigma"].mean()) == pytest.approx(0.1, rel=0.15)


@pytest.mark.filterwarnings("ignore::matplotlib.MatplotlibDeprecationWarning")  # ArviZ's use of it
@pytest.mark.parametrize(("kind", "axes"), [("density", 5), ("trace", 20), ("pair", 30)])
def test_the_plots_have_both_methods(panel, kind, axes):
    figure = sc.explain(panel, 30, "structural").posteriors(200, store="s03").plot(kind)
    assert sum(each.has_data() for each in figure.get_axes()) == axes


def test_draws_are_of_one_series_of_a_bayesian_model(panel):
    with pytest.raises(sc.InputError, match='store="s00"'):
        sc.explain(panel, 30).posteriors()
    with pytest.raises(sc.InputError, match="theta has no posterior"):
        sc.explain(panel, 30, "theta").posteriors(store="s00")
