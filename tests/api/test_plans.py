"""What-ifs, and influencers that are not known ahead."""

import numpy as np
import polars as pl
import pytest
from made import ahead, assert_same, chain, dates, frame, kinds, noise

import storecast as sc

PROMO = np.r_[np.random.default_rng(0).random(120) < 0.2, np.zeros(4)].astype(int)
STORES = chain([ahead(size * (1 + 0.5 * PROMO) * noise(124, 0.01, size), 4) for size in (100, 200)], promo=PROMO)
AHEAD = dates(124)[120:]
NORMAL = 12 + 10 * np.sin(2 * np.pi * np.arange(1130) / 365.25)
WEATHER = NORMAL + np.random.default_rng(0).normal(0, 3, 1130)
ICES = frame(100 * np.exp(0.04 * WEATHER) * noise(1130, 0.02, 1), "day", warmth=WEATHER)


@pytest.mark.parametrize("model", ["structural", "explainable", "smoothing"])
def test_a_what_if_gives_the_difference_by_series_and_in_total(model):
    plan = pl.DataFrame({"store": "s01", "date": AHEAD[:2], "promo": 1})
    table = sc.what_if(STORES, 4, model, influencers="promo", versus=plan).by_series()
    assert table.select("store", "level").rows() == [("s00", "series"), ("s01", "series"), (None, "all")]
    assert table["difference"].to_list() == pytest.approx([0, 200, 200], rel=0.03)
    assert table["change"].to_list() == pytest.approx([0, 1 / 4, 1 / 6], rel=0.03)


def test_neither_plan_lies_over_the_other():
    first, second = (pl.DataFrame({"date": [date], "promo": 1}) for date in AHEAD[:2])
    result = sc.what_if(STORES, 4, influencers="promo", future=first, versus=second)
    assert result.to_polars().filter(level="all")["difference"].to_list() == pytest.approx([-150, 150, 0, 0], abs=4)
    fitted = sc.models.Structural().fit(sc.read(STORES, influencers="promo"), 4)
    assert_same(
        fitted.what_if(second, first).to_polars(),
        sc.what_if(STORES, 4, "structural", influencers="promo", future=first, versus=second).to_polars(),
    )


def test_a_store_that_only_one_plan_opens_sells_nothing_under_the_other():
    table = sc.what_if(
        STORES, 4, influencers="promo", versus=pl.DataFrame({"store": "new", "date": AHEAD, "promo": 0})
    ).by_series()
    assert table.filter(store="new")["forecast"].item() == 0
    assert table.filter(store="new")["difference"].item() == pytest.approx(table["difference"][-1], rel=1e-3)


def test_the_weather_ahead_is_its_seasonal_normal_and_the_range_allows_for_that():
    unknown = sc.forecast(ICES[:1100], 30, observed="warmth")
    known = sc.forecast(ICES[:1100], 30, observed="warmth", future=ICES[1100:].drop("sales"))
    assert unknown.mean[0] == pytest.approx(100 * np.exp(0.04 * NORMAL[1100:]), rel=0.05)
    assert known.mean[0] == pytest.approx(100 * np.exp(0.04 * WEATHER[1100:]), rel=0.02)
    assert "normal" in kinds(unknown) - kinds(known)
    width = np.log(np.divide(*unknown.quantiles([0.9, 0.1])[0].T)).mean()
    assert width == pytest.approx(2 * 1.2816 * np.hypot(0.04 * 3, 0.02), rel=0.15)


def test_a_backtest_never_sees_later_values_of_what_is_observed():
    other = ICES.with_columns(warmth=np.r_[WEATHER[:1100], np.full(30, 40)])
    first, second = (sc.backtest(table, horizon=30, windows=1, observed="warmth") for table in (ICES, other))
    assert_same(first.predictions.to_polars(), second.predictions.to_polars())
    cut = (sc.forecast(table, 30, cutoff=dates(1100, "day")[-1], observed="warmth") for table in (ICES, other))
    assert_same(*(each.to_polars() for each in cut))


def test_an_observed_number_that_trends_stays_near_its_last_values():
    price = np.linspace(1, 2, 200)
    fitted = sc.models.Structural().fit(sc.read(frame(100 * noise(200), price=price), observed="price"), 4)
    assert fitted.outlook.panel.influencers[0].values(200, 204)[0] == pytest.approx(2.01, abs=0.02)


def test_a_plan_that_changes_nothing_or_has_a_column_to_spare_gets_a_note():
    plan = pl.DataFrame({"date": dates(140)[-1:], "promo": 1, "prize": 9})
    assert {"same_plans", "plan_unused"} <= kinds(sc.what_if(STORES, 4, influencers="promo", versus=plan))


def test_a_key_under_another_name_is_an_error_and_no_plan_for_every_store():
    with pytest.raises(sc.InputError, match="Rename shop_id to store"):
        sc.what_if(STORES, 4, influencers="promo", versus=pl.DataFrame({"shop_id": "s01", "date": AHEAD, "promo": 1}))
