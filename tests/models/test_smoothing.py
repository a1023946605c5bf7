import warnings

import numpy as np
import pandas as pd
import pytest
from made import ahead, chain, frame, noise, wave
from numpy.testing import assert_allclose
from statsmodels.tsa.exponential_smoothing.ets import ETSModel
from statsmodels.tsa.holtwinters import ExponentialSmoothing

import storecast as sc
from storecast.models.smoothing.recursion import LEVEL, SEASON, SLOPE, replay

SALES = (100 + 0.8 * np.arange(96)) * wave(96, 12) * noise(96, 0.04) * np.exp(np.log(noise(96, 0.02, 1)).cumsum())
FORMS = [(trend, season) for trend in (False, True) for season in ("none", "additive", "multiplicative")]


def learn(**settings):
    model = sc.models.Smoothing(cleaning=None, period=12, **settings)
    panel = sc.read(frame(SALES, "year", np.datetime64("1900-01-01").item()))  # years have no holidays
    return model.fit(panel, 11)


def squares(learnt):
    y, size = SALES / learnt.frame.scale.size, learnt.frame.scale.size[0]
    fit = replay(y[None], learnt.season.slots, learnt.starts, learnt.firsts, learnt.seasons, np.arange(96)[None], 1)
    return ((SALES - size * fit.sum(axis=0).ravel()) ** 2).sum()


def theirs(trend, season, **initial):
    seasonal = None if season == "none" else season
    return ExponentialSmoothing(SALES, "add" if trend else None, trend, seasonal, seasonal_periods=12, **initial)


@pytest.mark.parametrize(("trend", "season"), FORMS)
def test_at_fixed_parameters_and_states_the_forecast_is_that_of_statsmodels(trend, season):
    fitted = learn(trend=trend, season=season, alpha=0.4, beta=0.1, gamma=0.25, damping=0.9)
    start, size = fitted.learnt.starts[0], fitted.learnt.frame.scale.size[0]
    states = {"initial_level": size * start[LEVEL], "initial_trend": size * start[SLOPE] if trend else None}
    if season != "none":
        states["initial_seasonal"] = start[SEASON:] * (size if season == "additive" else 1)
    slope = {"smoothing_trend": 0.1, "damping_trend": 0.9} if trend else {}
    twin = theirs(trend, season, initialization_method="known", **states)
    twin = twin.fit(0.4, smoothing_seasonal=0.25 * 0.6, optimized=False, **slope)
    assert_allclose(fitted.forecast().mean[0], twin.forecast(11), rtol=1e-5)
    assert squares(fitted.learnt) == pytest.approx(twin.sse, rel=1e-9)


@pytest.mark.parametrize(("trend", "season"), FORMS)
def test_the_squares_are_about_as_small_as_statsmodels_makes_them(trend, season):
    with warnings.catch_warnings(action="ignore"):
        best = theirs(trend, season, initialization_method="estimated").fit()
    if trend and season == "none":  # their slope chases the season, further than ours may
        best = theirs(False, season, initialization_method="estimated").fit()
    assert squares(learn(trend=trend, season=season).learnt) <= 1.03 * best.sse


def test_ranges_widen_as_those_of_statsmodels_do():
    sales = 5000 + np.random.default_rng(0).normal(size=300).cumsum()
    ours = sc.forecast(
        frame(sales), 20, sc.models.Smoothing(trend=True, season="none", alpha=0.5, beta=0.2, damping=0.9)
    )
    twin = ETSModel(pd.Series(sales), trend="add", damped_trend=True).smooth([0.5, 0.1, 0.9, 5000, 0])
    expected, width = (
        np.sqrt(twin.get_prediction(300, 319).forecast_variance),
        np.diff(ours.quantiles([0.1, 0.9])).ravel(),
    )
    assert_allclose(width / width[0], expected / expected[0], rtol=0.002)
    assert width[0] == pytest.approx(2 * 1.2816 * expected[0], rel=0.2)


TIME = np.arange(144)


@pytest.mark.parametrize(
    ("truth", "words"),
    [
        (100 + 0 * TIME, "simple"),
        (100 + 2 * TIME, "double"),
        ((50 + 2 * TIME) * wave(144, 12), "multiplies"),
        (100 + 2 * TIME + 60 * np.log(wave(144, 12)), "adds"),
    ],
)
def test_most_series_get_the_form_that_made_them(truth, words):
    sales = chain(truth + np.random.default_rng(0).normal(0, 1, (100, 144)), "month")
    lines = sc.explain(sales, 6, "smoothing").sentences.to_polars()["sentence"]
    assert sum(words in line for line in lines if "smoothing" in line) >= 85


def test_gaps_leave_the_season_in_its_place():
    truth = 100 * wave(132, 12)
    sales = np.where(np.random.default_rng(0).random(132) < 0.25, np.nan, truth * noise(132, 0.01))
    sales[119] = truth[119]
    assert sc.forecast(frame(ahead(sales, 12), "month"), 12, "smoothing").mean[0] == pytest.approx(
        truth[120:], rel=0.03
    )
