import numpy as np
import pytest
from arch import arch_model
from made import chain, frame, kinds, noise
from numpy.testing import assert_allclose
from statsmodels.tsa.arima.model import ARIMA

import storecast as sc

SHOCKS = np.random.default_rng(0).normal(size=400)


def spread(result):
    return np.diff(result.quantiles([0.158655, 0.841345]))[0, :, 0] / 2


def test_a_given_order_is_statsmodels_own_fit():
    sales = 500 + np.cumsum(SHOCKS[1:] + 0.6 * SHOCKS[:-1])
    ours = sc.forecast(frame(sales), 10, "arima", set=["order=0,1,1", "plain=true"], clean=False)
    twin = ARIMA(sales, order=(0, 1, 1)).fit().get_forecast(10)
    assert_allclose(ours.mean[0], twin.predicted_mean, rtol=1e-5)
    assert_allclose(spread(ours), twin.se_mean, rtol=0.01)


def test_the_chosen_order_tells_a_walk_from_noise():
    model = sc.models.Arima(plain=True, cleaning=None)
    walk, still = (spread(sc.forecast(frame(500 + each), 16, model)) for each in (SHOCKS.cumsum(), SHOCKS))
    assert walk[-1] / walk[0] == pytest.approx(4, rel=0.2)
    assert still[-1] / still[0] == pytest.approx(1, rel=0.05)


def test_garch_is_archs_own_fit_and_its_range_follows_the_last_storm():
    sales = 500 + SHOCKS * np.where(np.arange(400) % 100 >= 80, 4, 1)
    ours = sc.forecast(frame(sales), 5, sc.models.Garch(plain=True, cleaning=None))
    twin = arch_model(sales - 500, mean="AR", lags=1).fit(disp="off").forecast(horizon=5)
    assert_allclose(ours.mean[0] - 500, twin.mean.iloc[-1], atol=0.02)
    assert_allclose(spread(ours), twin.variance.iloc[-1] ** 0.5, rtol=0.02)
    assert spread(ours)[0] > 2.5


def test_a_series_that_the_library_cannot_fit_gets_its_average_and_a_note():
    result = sc.forecast(
        chain([np.r_[np.full(92, np.nan), 50 * noise(8)], noise(100)]), 4, sc.models.Garch(lags=12, plain=True)
    )
    assert result.mean[0] == pytest.approx(50, rel=0.05)
    assert "no_fit" in kinds(result)
