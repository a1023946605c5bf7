"""What holds for every registered model."""

import re
from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made import ahead, assert_same, chain, dates, frame, kinds, noise, wave
from numpy.testing import assert_allclose, assert_array_equal

import storecast as sc
from storecast.models.registry import MODELS, model_class

quick = settings(max_examples=15, deadline=None, derandomize=True, database=None)
LEVELS = [0.05, 0.1, 0.5, 0.9, 0.95]


@pytest.fixture(params=list(MODELS), scope="module")
def model(request):
    """As users get it, for what takes skill."""
    return request.getfixturevalue("real_chronos") if request.param == "chronos" else model_class(request.param)()


@pytest.fixture(params=list(MODELS), scope="module")
def small(request):
    """With the slow ones at a tiny size, for what holds however little they learn."""
    if request.param == "chronos":
        return sc.models.Chronos(checkpoint=request.getfixturevalue("tiny_chronos"))
    kind = model_class(request.param)
    tiny = {"cells": 4, "context": 8, "epochs": 1} if "epochs" in kind.model_fields else {}
    return kind(
        **tiny | {"structural-mcmc": {"draws": 50, "chains": 2}, "arima": {"order": "0,1,1"}}.get(request.param, {})
    )


def stores(count=5, periods=130, seed=0, lift=0.4):
    """With a promotion, a gap, a late opening and a short series."""
    rng = np.random.default_rng(seed)
    promo = (rng.random(periods + 8) < 0.2).astype(int)
    sales = 100 * wave(periods + 8, 52.18) * (1 + lift * promo) * noise((count, periods + 8), seed=seed)
    sales *= rng.uniform(0.5, 5, (count, 1))
    sales[:, periods:] = sales[0, 40:43] = sales[1, :70] = sales[2, : periods - 3] = np.nan
    return chain(sales, promo=promo)


def read(table):
    return sc.read(table, influencers=["promo"], country="DE")


def numbers(result):
    return np.dstack([result.mean, result.quantiles(LEVELS)])


@quick
@given(factor=st.sampled_from([1e-8, 0.37, 1e10]), seed=st.integers(0, 100))
def test_scaling_the_sales_scales_the_forecast(small, factor, seed):
    table = stores(seed=seed)
    scaled = small.fit(read(table.with_columns(pl.col("sales") * factor)), 8).forecast()
    assert_allclose(numbers(scaled) / factor, numbers(small.fit(read(table), 8).forecast()), rtol=1e-6)


@quick
@given(seed=st.integers(0, 100))
def test_the_order_of_the_rows_changes_nothing(small, seed):
    shuffled = stores().sample(fraction=1, shuffle=True, seed=seed)
    assert_same(*(sc.forecast(read(table), 8, small).to_polars() for table in (shuffled, stores())))


def test_the_number_of_threads_changes_nothing(small):
    panel = read(stores(count=600, periods=110))
    one, two = (sc.forecast(panel, 8, small, threads=threads) for threads in (1, 2))
    assert_allclose(numbers(one), numbers(two), rtol=1e-9)


@quick
@given(cutoff=st.integers(20, 125))
def test_sales_after_the_cutoff_change_nothing(small, cutoff):
    table, last = stores(), dates(130)[cutoff]
    other = table.with_columns(sales=pl.when(pl.col("date") > last).then(pl.col("sales") * 50).otherwise("sales"))
    first, second = (sc.forecast(read(each), 8, small, cutoff=last) for each in (table, other))
    assert_allclose(numbers(first), numbers(second), rtol=1e-9)


def test_a_saved_model_forecasts_as_before(small, tmp_path):
    fitted = small.fit(read(stores()), 8)
    fitted.save(tmp_path / "model")
    loaded = sc.load(tmp_path / "model")
    assert loaded.model == small
    assert_same(loaded.forecast().to_polars(), fitted.forecast().to_polars())
    assert loaded.forecast().notes == fitted.forecast().notes
    assert_allclose(numbers(loaded.forecast().sum([])), numbers(fitted.forecast().sum([])))


@quick
@given(rows=st.sets(st.integers(0, 4), min_size=1))
def test_some_series_of_a_fit_keep_their_forecasts(small, rows):
    fitted, rows = small.fit(read(stores()), 8), sorted(rows)
    assert_allclose(numbers(fitted.take(np.array(rows)).forecast()), numbers(fitted.forecast())[rows], rtol=1e-12)


def test_an_update_moves_on_and_ends_near_a_fresh_fit(model):
    # To lstm, which reads no influencers, a promotion would be a sixth more noise.
    table, split = stores(lift=0.4 * (model.name != "lstm")), dates(130)[126]
    updated = model.fit(read(table.filter(pl.col("date") < split)), 8).update(
        read(table.filter(pl.col("date") >= split))
    )
    fresh = model.fit(read(table), 8).forecast()
    assert_array_equal(updated.forecast().dates, fresh.dates)
    assert_allclose(updated.forecast().mean, fresh.mean, rtol=0.05)


def test_correcting_one_series_leaves_the_others_alone(small):
    if small.inner:  # a total is forecast anew, unless each series is its own
        small = type(small)(by="store")
    table = stores()
    fitted = small.fit(read(table), 8)
    corrected = fitted.update(read(table.filter(store="s04").with_columns(pl.col("sales") * 2)))
    assert_allclose(numbers(corrected.forecast())[:4], numbers(fitted.forecast())[:4], rtol=1e-6)
    assert_allclose(corrected.forecast().mean[4], 2 * fitted.forecast().mean[4], rtol=1e-6)


@pytest.mark.parametrize("step", ["week", "day"])
def test_components_sum_to_the_sales_and_the_forecast_and_impacts_to_100(small, step):
    table = stores(count=6).with_columns(sales=pl.when(store="s05").then(7 + 0 * pl.col("sales")).otherwise("sales"))
    table[500, "sales"] = 1e6
    if step == "day":
        table = table.with_columns(date=pl.concat([dates(138, "day")] * 6)).filter(pl.col("date").dt.weekday() < 7)
    fitted = small.fit(read(table), 8)
    explained = fitted.explain()
    sums = explained.to_polars().group_by("store", "date").agg(pl.col("value").sum())
    ahead = fitted.forecast().to_polars().select("store", "date", sales="forecast")
    wanted = pl.concat([table.drop_nulls().select(ahead.columns), ahead]).join(sums, ["store", "date"], "left")
    assert_allclose(wanted["value"], wanted["sales"], rtol=1e-9, atol=1e-9)
    assert_allclose(explained.impacts.to_polars().group_by("store").agg(pl.sum("impact"))["impact"], [100] * 6)
    assert sum(explained.explanation.total.impacts.values()) == pytest.approx(100)
    assert explained.to_polars().filter(pl.col("date") >= ahead["date"].min(), component="residual").is_empty()


def test_an_explanation_names_the_promotion_and_survives_saving(small, tmp_path):
    small.fit(read(stores()), 8).save(tmp_path / "model")
    explained = sc.load(tmp_path / "model").explain({"store": "s03"})
    assert_same(explained.to_polars(), small.fit(read(stores()), 8).explain().to_polars().filter(store="s03"))
    assert int(re.search(r"promo adds (\d+)%", str(explained))[1]) == pytest.approx(40, abs=5)


def test_parts_sum_to_the_whole_and_paths_agree_with_quantiles(model):
    result = model.fit(read(stores()), 8).forecast()
    assert_allclose(result.sum([]).mean[0], result.mean.sum(axis=0), rtol=1e-12)
    paths = np.concatenate([block for _, block in result.paths(4000)])
    assert (paths <= result.quantiles([0.9])).mean(axis=2) == pytest.approx(0.9, abs=0.02)
    assert paths.mean(axis=2) == pytest.approx(result.mean, rel=0.03)


@pytest.mark.parametrize(
    ("step", "periods", "season"),
    [("hour", 700, 24), ("day", 200, 7), ("week", 160, 52.18), ("month", 60, 12), ("quarter", 24, 4)],
)
def test_each_step_has_its_season(model, step, periods, season):
    truth = 100 * wave(periods + 8, season)
    sales = frame(truth[:periods] * noise(periods, 0.01), step, date(2021, 1, 1))
    assert sc.forecast(sales, 8, model).mean[0] == pytest.approx(truth[periods:], rel=0.06)


@settings(quick, max_examples=150)
@given(
    sales=st.lists(st.sampled_from([0, 0, 1, 2.5, -3, 100, 1e9, 1e-9, np.nan]), min_size=0, max_size=90),
    step=st.sampled_from(["hour", "day", "week", "month", "year"]),
    horizon=st.sampled_from([1, 5, 60]),
)
def test_any_sales_give_finite_ordered_quantiles(small, sales, step, horizon):
    table = chain([[*sales, 1, 4], [7, *sales, 2], [*sales[::-1], 0, 0]], step, date(1950, 1, 1))
    values = numbers(result := sc.forecast(table, horizon, small))
    assert "failed" not in kinds(result)
    assert np.isfinite(values).all()
    assert (np.diff(values[..., 1:]) >= 0).all()
    assert np.abs(values).max() < 1e13


def test_falling_sales_are_never_forecast_below_zero(model):
    assert numbers(sc.forecast(frame(np.linspace(100, 1, 60) * noise(60)), 40, model)).min() >= 0


def test_a_regularly_negative_series_may_be_forecast_so(model):
    assert sc.forecast(frame(-50 * noise(60)), 4, model).mean == pytest.approx(-50, rel=0.15)


@pytest.mark.parametrize("level", [0, 42.5])
@pytest.mark.parametrize("step", ["day", "week"])
def test_a_constant_series_is_forecast_as_that_constant(model, level, step):
    assert (numbers(sc.forecast(frame([level] * 80, step), 4, model)) == level).all()


@pytest.mark.parametrize("alone", [True, False])
@pytest.mark.parametrize("points", [1, 2, 5])
def test_a_very_short_series_gets_its_level_a_wide_range_and_a_note(model, points, alone):
    short = 200 * noise(points)
    table = frame(short) if alone else chain([np.r_[np.full(120 - points, np.nan), short], 50 * noise(120)])
    result = sc.forecast(table, 4, model)
    low, high = result.quantiles([0.1, 0.9])[0].T
    assert result.mean[0] == pytest.approx(200, rel=0.1)
    assert (low < 140).all()
    assert (high > 260).all()
    assert "short" in kinds(result)


def test_a_series_that_stopped_over_a_year_ago_is_forecast_as_zero(model):
    result = sc.forecast(chain([np.r_[50 * noise(60), np.full(70, np.nan)], 50 * noise(130)]), 4, model)
    assert (numbers(result)[0] == 0).all()
    assert "stopped" in kinds(result)


def test_declared_closed_days_teach_nothing_and_are_zero_ahead(model):
    is_open = np.ones(207, int)
    is_open[[150, 151, 198, 202]] = 0
    result = sc.forecast(frame(ahead(100 * noise(207, 0.01) * is_open, 7), "day", open=is_open), 7, model, open="open")
    assert (numbers(result)[0, 2] == 0).all()
    assert np.delete(result.mean[0], 2) == pytest.approx(100, rel=0.03)


@pytest.mark.parametrize("absent", [None, "zero", "missing", "closed"])
def test_sundays_without_rows_are_zero_and_pull_nothing_down(model, absent):
    table = frame(100 * noise(139, 0.01), "day").filter(pl.col("date").dt.weekday() != 7)
    result = sc.forecast(table, 7, model, absent=absent)
    assert (numbers(result)[0, 0] == 0).all()
    assert result.mean[0, 1:] == pytest.approx(100, rel=0.03)


@pytest.mark.parametrize("rows", ["absent", "zero"])
@pytest.mark.parametrize(
    ("days_off", "last", "next_one", "country"),
    [
        ([date(2021, 12, 25), date(2022, 12, 25)], date(2023, 12, 20), date(2023, 12, 25), None),
        ([date(2021, 5, 13), date(2022, 5, 26)], date(2023, 5, 13), date(2023, 5, 18), "DE"),  # Ascension
    ],
)
def test_a_holiday_that_never_had_sales_is_zero_next_time(model, rows, days_off, last, next_one, country):
    table = frame(100 * noise(1100, 0.01), "day").filter(pl.col("date") <= last)
    off = pl.col("date").is_in(days_off)
    table = table.filter(~off) if rows == "absent" else table.with_columns(pl.col("sales") * ~off)
    result = sc.forecast(table, 10, model, country=country)
    closed = result.dates == np.datetime64(next_one)
    assert (numbers(result)[0, closed] == 0).all()
    assert result.mean[0, ~closed] == pytest.approx(100, rel=0.04)
    assert "closed_yearly" in kinds(result)


def test_a_peak_stays_in_place_across_week_53(model):
    weeks = dates(290, start=date(2016, 1, 4))  # 2020 has 53
    peak = weeks.dt.offset_by("3d").dt.ordinal_day().is_between(175, 181).to_numpy()
    result = sc.forecast(frame((100 * noise(290, 0.02) * (1 + peak))[:274], start=weeks[0]), 16, model)
    assert result.dates.tolist() == weeks[274:].to_list()
    assert result.mean[0].argmax() == peak[274:].argmax()


def test_an_influencer_with_no_values_ahead_is_an_error_that_names_the_remedy(small):
    fitted = small.fit(read(stores().filter(pl.col("date") <= dates(130)[-1])), 8)
    with pytest.raises(sc.InputError, match=r"(?s)promo.*--future"):
        fitted.forecast()
    plan = stores().filter(pl.col("date") > dates(130)[-1]).select("date", "promo").unique()
    assert_allclose(numbers(fitted.forecast(future=plan)), numbers(small.fit(read(stores()), 8).forecast()))


@pytest.mark.parametrize("silence", [3, 20, 45])
def test_a_series_that_has_not_reported_for_a_while_keeps_its_level(model, silence):
    result = sc.forecast(chain([ahead(80 * noise(70, 0.01), silence), noise(70)]), 4, model)
    assert result.mean[0] == pytest.approx(80, rel=0.05)
