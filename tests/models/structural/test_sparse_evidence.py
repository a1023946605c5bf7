"""Seasons, shifts and levels that the history shows only in part."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from made import dates, frame, noise
from numpy.testing import assert_allclose

import storecast as sc


def season(days):
    return 100 + 25 * np.sin(2 * np.pi * days.dt.ordinal_day().to_numpy() / 365.25)


@pytest.mark.parametrize("factor", [0.3, 1.5, 3])
def test_a_peak_of_a_few_days_comes_again(factor):
    start, count = date(2020, 1, 1), 1806
    days = dates(count + 16, "day", start)
    truth = 100 * np.where((days.dt.month() == 12) & days.dt.day().is_between(18, 24), factor, 1)
    result = sc.forecast(frame(truth[:count] * noise(count, 0.03), "day", start), 16)
    assert_allclose(result.mean[0], truth[count:], rtol=0.12)


@pytest.mark.parametrize("seed", range(3))
def test_a_series_that_begins_asleep_wakes_at_its_level(seed):
    start = date(2022, 7, 25)
    days = dates(128, "week", start)
    truth = season(days) * ~days.dt.month().is_between(6, 10).to_numpy()
    assert_allclose(sc.forecast(frame(truth[:115] * noise(115, seed=seed), start=start), 13).mean[0], truth[115:], 0.1)


@pytest.mark.parametrize("size", [0, 0.01, 0.05])
def test_a_smooth_season_seen_once_is_not_taken_for_trend(size):
    start = date(2023, 7, 31)
    truth = season(dates(75, "week", start))
    assert_allclose(sc.forecast(frame(truth[:62] * noise(62, size), start=start), 13).mean[0], truth[62:], 0.1)


def test_a_shift_is_found_in_little_over_two_years_of_months():
    start = date(2022, 8, 1)
    truth = season(dates(39, "month", start)) * np.where(np.arange(39) < 22, 1, 2)
    assert_allclose(sc.forecast(frame(truth[:27] * noise(27, 0.01), "month", start), 12).mean[0], truth[27:], 0.06)


def test_the_season_carries_across_dates_that_no_year_has():
    start = date(2023, 7, 21)
    truth = season(dates(484, "day", start))
    lockdown = pl.DataFrame({"start": ["2023-10-08"], "end": ["2023-12-05"]})
    result = sc.forecast(frame(truth[:439] * noise(439), "day", start), 45, "structural", disruptions=lockdown)
    assert_allclose(result.mean[0], truth[439:], 0.16)


def test_one_recent_order_is_no_new_level():
    sales = np.zeros(730)
    sales[[104, 243, 368, 721]] = 300
    assert_allclose(sc.forecast(frame(sales, "day"), 7).mean, sales.mean(), 0.35)


@pytest.mark.parametrize("seed", range(5))
def test_a_trend_that_has_clearly_turned_is_followed(seed):
    truth = 100 * np.exp(np.r_[np.linspace(0, 0.7, 400), np.linspace(0.7, 0.15, 290)])  # the last 90 days fall by 16%
    result = sc.forecast(frame((truth * noise(690, 0.02, seed))[:600], "day"), 90, "structural")
    assert result.mean[0] == pytest.approx(truth[600:], rel=0.08)
