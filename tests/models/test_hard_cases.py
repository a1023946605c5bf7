"""What trips forecasters, for the default and the model that it rests on, each over several draws of the noise."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from made import ahead, chain, dates, frame, kinds, noise, wave

import storecast as sc

seeds = pytest.mark.parametrize("seed", range(5))
steps = pytest.mark.parametrize(("step", "periods", "year"), [("day", 800, 365), ("week", 150, 52), ("month", 60, 12)])
START = date(2020, 1, 1)


@pytest.fixture(autouse=True, params=["auto", "structural"])
def default_model(request, monkeypatch):
    monkeypatch.setattr("storecast.api.fitting.DEFAULT", request.param)
    return request.param


def mean(table, horizon, **options):
    return sc.forecast(table, horizon, **options).mean[0]


@seeds
@steps
@pytest.mark.parametrize("factor", [2, 0.5])
@pytest.mark.parametrize("months", [4, 8])
@pytest.mark.parametrize("season", [0, 0.2])
def test_a_level_that_jumped_and_stayed_is_the_new_level(seed, step, periods, year, factor, months, season):
    truth = 100 * wave(periods + year, year, season)
    truth[periods - months * year // 12 :] *= factor
    table = frame((truth * noise(len(truth), seed=seed))[:periods], step, START)
    assert mean(table, year) == pytest.approx(truth[periods:], rel=0.12)


@seeds
@steps
@pytest.mark.parametrize("where", [0.5, 1.0])
@pytest.mark.parametrize("stores", [1, 4])
def test_one_value_a_thousand_times_too_large_changes_nothing(seed, step, periods, year, where, stores):
    sales = 100 * wave(periods, year) * noise((stores, periods), seed=seed)
    spoilt = sales.copy()
    spoilt[0, int(where * (periods - 1))] *= 1000
    clean, other = (sc.forecast(chain(each, step, START), year) for each in (sales, spoilt))
    assert other.mean == pytest.approx(clean.mean, rel=0.05)
    assert other.quantiles([0.9]) == pytest.approx(clean.quantiles([0.9]), rel=0.07)


@seeds
@pytest.mark.parametrize("periods", [8, 20, 70])
def test_a_keying_error_in_a_short_history_changes_nothing(seed, periods):
    sales = 100 * noise(periods, seed=seed)
    for place in (0, periods // 2, periods - 1):
        spoilt = np.where(np.arange(periods) == place, 1000 * sales, sales)
        unknown = np.where(np.arange(periods) == place, np.nan, sales)
        without = sc.forecast(chain([unknown, np.ones(periods)]), 52).mean[0]
        assert mean(frame(spoilt), 52) == pytest.approx(without, rel=0.03)


@seeds
@pytest.mark.parametrize("growth", [0, 0.3])
def test_fourteen_months_of_days_give_no_yearly_wave(seed, growth):
    sales = 100 * np.exp(growth * np.arange(425) / 365) * wave(425, 7) * noise(425, 0.1, seed)
    weeks = np.log(mean(frame(sales, "day"), 364).reshape(52, 7).mean(axis=1))
    assert np.abs(weeks - np.linspace(weeks[0], weeks[-1], 52)).max() < 0.06


@seeds
def test_fourteen_months_of_wandering_do_not_come_back_larger_as_a_season(seed):
    level = np.exp(np.random.default_rng(seed).normal(0, 0.01, 425).cumsum())
    assert np.ptp(mean(frame(100 * level * noise(425, 0.1, seed + 9), "day"), 364)) < np.ptp(100 * level)


@seeds
@pytest.mark.parametrize(("step", "periods"), [("week", 140), ("month", 33), ("day", 1040)])
def test_a_peak_every_december_is_kept(seed, step, periods):
    days = dates(periods + 70, step, START)
    truth = np.where(days.dt.month().to_numpy() == 12, 250.0, 100.0)
    forecast = mean(frame((truth * noise(len(truth), seed=seed))[:periods], step, START), 70)
    assert forecast[truth[periods:] > 100].mean() == pytest.approx(250, rel=0.15)
    assert np.median(forecast[truth[periods:] == 100]) == pytest.approx(100, rel=0.08)


@seeds
def test_rare_large_orders_keep_their_mean(seed):
    rng = np.random.default_rng(seed)
    sales = (rng.random(200) < 0.1) * rng.integers(20, 200, 200)
    result = sc.forecast(frame(sales), 12)
    assert result.mean.mean() == pytest.approx(sales.mean(), rel=0.35)
    assert (result.quantiles([0.1, 0.5]) <= 0.2 * sales.mean()).all()


@seeds
def test_gaps_need_no_filling(seed):
    truth = 100 * wave(830, 365.24) * wave(830, 7, 0.2)
    table = frame((truth * noise(830, seed=seed))[:800], "day").with_row_index()
    kept = pl.concat(
        [table[:300].sample(fraction=0.7, seed=seed), table[360:799].sample(fraction=0.7, seed=seed), table[799:]]
    )
    assert mean(kept.drop("index"), 30) == pytest.approx(truth[800:], rel=0.05)


@seeds
@pytest.mark.parametrize("step", ["week", "month"])
def test_a_moving_holiday_counts_in_the_period_that_holds_it(seed, step):
    periods = {"week": 427, "month": 98}[step]  # to early 2024, when Easter Monday is on 1 April
    starts = dates(periods + 13, step, date(2016, 1, 4 if step == "week" else 1)).to_numpy()
    mondays = ["2016-03-28", "2017-04-17", "2018-04-02", "2019-04-22", "2020-04-13", "2021-04-05", "2022-04-18"]
    fridays = np.array([*mondays, "2023-04-10", "2024-04-01"], "M8[D]") - 3
    truth = np.full(periods + 12, 100.0)
    truth[np.searchsorted(starts, fridays, "right") - 1] = 150
    table = frame((truth * noise(len(truth), 0.02, seed))[:periods], step, starts[0].item())
    assert mean(table, 12, country="DE") == pytest.approx(truth[periods:], rel=0.1)


@seeds
def test_a_fifth_saturday_lifts_its_month(seed):
    days = pl.date_range(date(2018, 1, 1), date(2024, 12, 31), eager=True).to_frame("date")
    daily = days.with_columns(sales=pl.when(pl.col("date").dt.weekday() == 6).then(800).otherwise(100))
    truth = daily.group_by_dynamic("date", every="1mo").agg(pl.sum("sales"))["sales"].to_numpy()
    table = frame((truth * noise(84, 0.01, seed))[:72], "month", date(2018, 1, 1))
    assert mean(table, 12) == pytest.approx(truth[72:], rel=0.025)


@seeds
def test_a_new_store_takes_its_groups_season_at_its_own_level(seed):
    truth = wave(146, 52.18, 0.5)
    sales = truth * noise((7, 146), seed=seed) * np.arange(1, 8)[:, None] * 100
    sales[0, :122] = np.nan
    assert mean(chain(sales[:, :130]).drop_nulls(), 16) == pytest.approx(100 * truth[130:], rel=0.12)


def test_a_straight_line_goes_on():
    assert mean(frame(100 + 2 * np.arange(100)), 8) == pytest.approx(300 + 2 * np.arange(8), rel=0.01)


def promoted(seed=0, periods=150, lift=0.5, **columns):
    promo = (np.random.default_rng(seed).random(periods) < 0.25).astype(int)
    promo[-4:] = [0, 1, 0, 1]
    return frame(ahead(100 * (1 + lift * promo) * noise(periods, 0.03, seed), 4), promo=promo, **columns)


@seeds
@pytest.mark.parametrize("lift", [0.3, 9])
def test_a_promotion_has_its_lift_however_large(seed, lift):
    expected = 100 * (1 + lift * np.array([0, 1, 0, 1]))
    assert mean(promoted(seed, lift=lift), 4, influencers="promo") == pytest.approx(expected, rel=0.05)


def test_an_influencer_that_never_changed_gets_no_effect():
    table = promoted(tax=np.r_[np.full(146, 19), np.full(4, 25)])
    result = sc.forecast(table, 4, influencers="promo,tax")
    assert result.mean[0] == pytest.approx(mean(table, 4, influencers="promo"))
    assert "no_effect" in kinds(result)


@pytest.mark.parametrize("factor", [1, 100])
def test_a_copy_of_an_influencer_changes_nothing(factor):
    table = promoted().with_columns(copy=pl.col("promo") * factor)
    assert mean(table, 4, influencers="promo,copy") == pytest.approx(mean(table, 4, influencers="promo"))


@pytest.mark.parametrize("price", [1e-3, 1e4])
def test_a_price_far_outside_its_history_has_a_bounded_effect(price):
    prices = np.r_[np.random.default_rng(0).uniform(9, 11, 146), 10, 10.5, price, price]
    table = frame(ahead(100 * (prices / 10) ** -2 * noise(150, 0.02), 4), price=prices)
    result = sc.forecast(table, 4, influencers="price")
    assert result.mean[0, :2] == pytest.approx([100, 100 / 1.05**2], rel=0.03)
    assert result.mean[0, 2:] == pytest.approx(150 if price < 10 else 67, rel=0.1)
    assert "plan_bounded" in kinds(result)


def test_a_few_missing_plans_take_typical_values():
    table = pl.concat(promoted(seed).with_columns(store=pl.lit(f"s{seed}")) for seed in range(3))
    gap = (pl.col("store") == "s0") & pl.col("sales").is_null()
    result = sc.forecast(table.filter(~gap), 4, influencers="promo")
    assert result.mean[0] == pytest.approx([100, 150, 100, 150], rel=0.05)
    assert "plan_filled" in kinds(result)


def test_categories_have_their_own_lifts_and_a_new_one_is_typical():
    offer = np.r_[np.random.default_rng(0).choice(["", "flyer", "tv"], 146), ["", "flyer", "tv", "radio"]]
    sales = np.select([offer == "flyer", offer == "tv"], [120, 180], 100) * noise(150, 0.02)
    result = sc.forecast(frame(ahead(sales, 4), offer=offer), 4, influencers="offer")
    assert result.mean[0] == pytest.approx([100, 120, 180, (100 * 120 * 180) ** (1 / 3)], rel=0.05)
    assert "unseen_category" in kinds(result)


def test_an_event_lifts_only_the_stores_and_dates_that_it_names():
    days = dates(210, "day")
    sales = 100 * noise((2, 210), 0.02)
    sales[0, [50, 51, 120, 121]] *= 1.6
    events = pl.DataFrame({"name": "fair", "start": days[[50, 120, 203]], "end": days[[51, 121, 204]], "store": "s00"})
    expected = np.full((2, 10), 100.0)
    expected[0, 3:5] = 160
    assert sc.forecast(chain(sales[:, :200], "day"), 10, events=events).mean == pytest.approx(expected, rel=0.04)


def test_each_store_keeps_the_holidays_of_its_own_country():
    days = dates(1012, "day")
    tables = [
        frame(ahead(np.where(days.dt.strftime("%m-%d") == day, 40, 100) * noise(1012, 0.02), 100), "day", country=code)
        for code, day in (("DE", "10-03"), ("FR", "07-14"))
    ]
    result = sc.forecast(pl.concat(tables), 100, keys="country", country="country")
    assert result.dates[result.mean.argmin(axis=1)].tolist() == [date(2023, 10, 3), date(2023, 7, 14)]
    assert result.mean.min(axis=1) == pytest.approx(40, rel=0.1)


@pytest.mark.parametrize("wander", [0, 0.02])
def test_ranges_hold_their_share_of_the_sales(wander, default_model):
    rng = np.random.default_rng(0)
    sales = (
        100 * wave(172, 52.18) * np.exp(rng.normal(0, wander, (300, 172)).cumsum(axis=1)) * noise((300, 172), 0.08, 1)
    )
    scores = sc.backtest(chain(sales), default_model, 16, windows=1).to_polars()
    assert scores["coverage"][0] == pytest.approx(0.8, abs=0.06)


@pytest.mark.parametrize(("rate", "stores", "horizon"), [(0.05, 40, 16), (0.3, 40, 16), (0.1, 1, 365)])
def test_the_total_of_slow_movers_has_its_range_around_its_mean(rate, stores, horizon):
    sales = chain(np.random.default_rng(0).poisson(rate, (stores, 730)), "day")
    total = sc.forecast(sales, horizon, totals="all", per="horizon").to_polars().row(-1, named=True)
    expected = rate * stores * horizon
    assert total["p10"] < expected < total["p90"]
    assert total["p50"] == pytest.approx(total["forecast"], rel=0.2)


def test_a_series_that_is_nearly_always_zero_has_zero_in_its_range():
    rng = np.random.default_rng(0)
    sales = (rng.random((100, 156)) < 0.05) * rng.uniform(200, 800, (100, 156))
    assert (sc.forecast(chain(sales), 8).quantiles([0.1]) > 0).mean() < 0.01


def test_a_season_of_one_month_comes_back_in_full():
    days = dates(800, "day", date(2022, 8, 24))
    sales = np.random.default_rng(0).poisson(50 * (days.dt.month() == 11).to_numpy())
    assert mean(frame(sales, "day", days[0]), 28).mean() == pytest.approx(50, rel=0.1)


def test_a_few_sales_in_the_dead_of_the_off_season_are_not_blown_up():
    season = np.where(np.arange(164) % 52 < 30, 5000.0, 0.5)
    newcomer = np.r_[np.full(153, np.nan), 25, 50, 25]
    result = sc.forecast(chain([newcomer, *(season * noise((8, 164)))[:, :156]]), 8)
    assert result.mean[1, 1:] == pytest.approx(5000, rel=0.3)
    assert 35 < result.mean[0].mean() < 400
