from datetime import date

import numpy as np
import polars as pl
import pytest
from made import ahead, chain, frame, kinds, noise, wave
from numpy.testing import assert_allclose

import storecast as sc
from storecast.hierarchy import mint as reconciling


def departments(periods=120):
    """Four stores in two countries with three departments; one never sells, one is very short and one is falling."""
    sales = 100 * wave(periods, 52.18) * noise((12, periods), 0.1)
    sales[0], sales[4, :-2], sales[8] = 0, np.nan, np.linspace(50, 0.1, periods)
    row = pl.int_range(pl.len()) // periods
    return chain(sales).with_columns(store=row // 3, dept=row % 3, country=row // 6).drop_nulls()


OPTIONS = {"keys": "store,dept", "attributes": "country"}


@pytest.mark.parametrize("model", ["structural", "top-down", "seasonal-naive"])
@pytest.mark.parametrize("reconcile", ["bottom-up", "mint"])
@pytest.mark.parametrize("per", [None, "month"])
def test_means_add_up_across_crossed_and_nested_levels(model, reconcile, per):
    totals = ["all", "store", "dept", "country,dept"]
    table = sc.forecast(departments(), 6, model, totals=totals, reconcile=reconcile, per=per, **OPTIONS).to_polars()
    assert table.columns == ["store", "dept", "country", "level", "date", "forecast", "p10", "p50", "p90", "model"]
    assert table.select(pl.col("forecast", "p10").min()).row(0) == (0, 0)
    series = table.filter(level="series")
    for level in totals:
        columns = [] if level == "all" else level.split(",")
        rows, summed = table.filter(level=level), series.group_by(*columns, "date").agg(pl.sum("forecast"))
        assert_allclose(rows["forecast"], summed.sort(*columns, "date")["forecast"], rtol=1e-9)
        assert rows.select("store", "dept", "country").drop(columns).drop_nulls().is_empty()


def test_a_totals_range_is_not_the_sum_of_the_ranges():
    table = sc.forecast(departments(), 4, totals="all", **OPTIONS).to_polars()
    widths = dict(table.group_by("level").agg((pl.col("p90") - pl.col("p10")).sum()).rows())
    assert 0.2 < widths["all"] / widths["series"] < 0.6


@pytest.mark.parametrize("dense", [0, 100])
def test_mint_agrees_with_the_textbook_formula(monkeypatch, dense):
    monkeypatch.setattr(reconciling, "DENSE_TOTALS", dense)
    rng = np.random.default_rng(0)
    summing = reconciling.summing_matrix(np.array([np.zeros(12, int), 1 + np.arange(12) // 3, 5 + np.arange(12) % 3]))
    means, spreads, shocks = rng.uniform(5, 9, (20, 2)), rng.uniform(0.5, 30, (20, 2)), rng.normal(0, 0.15, (20, 6))
    found, stacked = reconciling.mint(means, spreads, shocks, summing), np.vstack([summing.toarray(), np.eye(12)])
    correlation = (1 - reconciling.SHRINKAGE) * shocks @ shocks.T
    np.fill_diagonal(correlation, 1)
    for step in range(2):
        weighted = stacked.T @ np.linalg.inv(correlation * np.outer(spreads.mean(axis=1), spreads.mean(axis=1)))
        assert_allclose(found[:, step], np.linalg.solve(weighted @ stacked, weighted @ means[:, step]), atol=1e-6)


def test_a_month_counts_the_sales_already_made_and_runs_to_its_end():
    sales = np.r_[np.full(59, 10.0), np.full(10, 10.0)]  # to 10 March
    result = sc.forecast(frame(sales, "day", date(2021, 1, 1)), 30, per="month")
    assert result.to_polars().select("date", "forecast", "p90").rows() == [
        (date(2021, 3, 1), 310, 310),
        (date(2021, 4, 1), 300, 300),
    ]
    assert "begun" in kinds(result)


def test_weeks_are_split_between_months_by_their_days():
    result = sc.forecast(frame([70] * 10), 6, per="month")  # to 14 March
    assert result.mean[0] == pytest.approx([310, 300])


def test_days_that_are_not_in_yet_count_at_their_estimate():
    result = sc.forecast(
        chain([ahead(np.full(69, 10.0), 3), np.full(69, 10.0)], "day", date(2021, 1, 1)), 5, per="month"
    )
    assert result.mean[:, 0] == pytest.approx([310, 310])


def test_a_month_that_the_plans_do_not_cover_is_left_out():
    table = frame(ahead(10 * noise(99), 30), "day", date(2021, 1, 1), promo=np.arange(99) % 5 == 0)
    result = sc.forecast(table, 30, per="month", influencers="promo")
    assert result.dates.tolist() == [date(2021, 3, 1)]
    assert "partial" in kinds(result)


def test_per_horizon_is_one_sum():
    table = frame(100 * noise(50))
    assert sc.forecast(table, 6, per="horizon").mean.item() == pytest.approx(sc.forecast(table, 6).mean.sum())


def test_a_backtest_scores_totals_on_the_cells_that_have_sales():
    sales = np.array([[10.0] * 20, [5.0] * 17 + [np.nan, 5, 8]])
    result = sc.backtest(chain(sales), "seasonal-naive", 4, windows=1, totals="all", per="horizon")
    assert result.to_polars().select("level", "mae").rows() == [("all", 3), ("series", 1.5)]
    assert result.predictions.to_polars().filter(level="all").select("forecast", "actual").rows() == [(55, 58)]


def test_top_down_shares_follow_the_season():
    winter = 0.5 + 0.3 * np.cos(2 * np.pi * np.arange(186) / 52.18)
    truth = 1000 * np.stack([winter, 1 - winter])
    result = sc.forecast(chain((truth * noise(truth.shape, 0.02))[:, :170]), 16, sc.models.TopDown(by=[]))
    assert_allclose(result.mean.sum(axis=0), 1000, rtol=0.03)
    assert (
        np.abs(result.mean - truth[:, 170:]).mean()
        < 0.35 * np.abs(truth[:, 165:170].mean(axis=1)[:, None] - truth[:, 170:]).mean()
    )


def test_a_forecast_with_totals_cannot_be_summed_again():
    with pytest.raises(sc.InputError, match="count twice"):
        sc.forecast(departments(), 2, totals="all", **OPTIONS).sum([])


def test_a_month_counts_what_was_sold_in_a_stockout_and_no_more():
    empty = 1 * (np.arange(659) >= 649)  # 11 to 20 October
    table = frame(100 - 90 * empty, "day", date(2023, 1, 1), empty=empty)
    assert_allclose(sc.forecast(table, 11, stockout="empty", per="month").mean, [[1000 + 100 + 1100]])


@pytest.mark.parametrize("per", ["month", "quarter", "year"])
def test_a_week_that_straddles_two_periods_leaves_nothing_out(per):
    assert "partial" not in kinds(sc.forecast(frame(100 * noise(120)), 8, per=per))


def test_a_backtest_of_totals_can_be_split_by_an_attribute():
    scores = sc.backtest(departments(), "seasonal-naive", 4, totals="store", by="country", **OPTIONS).to_polars()
    assert set(scores.select("level", "country").rows()) == {(a, b) for a in ("series", "store") for b in "01"}
