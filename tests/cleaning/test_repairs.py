from datetime import date

import numpy as np
import polars as pl
import pytest
from dateutil.easter import easter
from made import chain, dates, frame, kinds, noise, wave
from numpy.testing import assert_allclose

import storecast as sc

seeds = pytest.mark.parametrize("seed", range(3))
OUTLIER, GAP, DISRUPTION, BEFORE_OPENING = 1, 2, 3, 4


def stores(count=8, periods=170, seed=0, size=0.05):
    truth = 100 * wave(periods, 52.18) * np.arange(1, count + 1)[:, None]
    return truth, truth * noise(truth.shape, size, seed)


def changed(result, reason):
    return np.argwhere(result.panel.repairs == reason).tolist()


def test_clean_sales_are_left_as_they_are():
    result = sc.clean(chain(sales := stores()[1]))
    assert (result.panel.sales == sales).all()
    assert result.to_polars()["reason"].null_count() == sales.size


def test_the_table_gives_each_change_its_reason():
    truth, sales = stores()
    sales[0, 30], sales[1, 40], sales[2, 50], sales[3, :20] = 1e6, -80, np.nan, np.nan
    works = pl.DataFrame({"start": dates(170)[[100]], "end": dates(170)[[101]], "store": "s04"})
    table = sc.clean(chain(sales).drop_nulls(), disruptions=works).to_polars()
    assert table.columns == ["store", "date", "value", "original", "reason"]
    assert dict(table["reason"].drop_nulls().value_counts().rows()) == {
        "outlier": 2,
        "gap": 1,
        "before_opening": 20,
        "disruption": 2,
    }
    assert_allclose(table["original"].to_numpy(), sales.ravel())
    repaired = table["reason"].is_not_null().to_numpy()
    assert_allclose(table["value"].to_numpy()[repaired], truth.ravel()[repaired], rtol=0.12)


def test_one_huge_value_hides_from_the_sigma_rule_but_not_from_the_default():
    sales = 100 * noise(30)
    sales[12] = 1e5
    assert changed(sc.clean(frame(sales)), OUTLIER) == [[0, 12]]
    assert changed(sc.clean(frame(sales), outliers="sigma"), OUTLIER) == []
    assert changed(sc.clean(frame(np.tile(sales, 2)[:40]), outliers="sigma"), OUTLIER) == [[0, 12]]


def test_a_peak_stays_if_it_comes_every_year_or_in_every_store_or_with_a_promotion():
    sales, promo = stores()[1], np.zeros((8, 170), int)
    sales[0, [20, 72, 124]] *= 4
    sales[:, 90] *= 4
    sales[1, 140], promo[1, 140] = 4 * sales[1, 140], 1
    sales[2, 150] *= 4
    assert changed(sc.clean(chain(sales).with_columns(promo=promo.ravel()), influencers="promo"), OUTLIER) == [[2, 150]]


def test_regular_returns_and_rare_large_orders_are_data():
    rng = np.random.default_rng(0)
    returns = np.where(rng.random(170) < 0.15, -20, 100 * noise(170))
    orders = (rng.random(170) < 0.1) * rng.integers(20, 400, 170)
    assert changed(sc.clean(chain([returns, orders])), OUTLIER) == []


def test_a_fill_meets_the_real_sales_without_a_jump():
    truth, sales = stores(size=0.01)
    sales[0] *= np.linspace(0.3, 3, 170)  # its weight in the group grows tenfold
    hidden = sales.copy()
    hidden[0, :40] = hidden[0, 100:112] = np.nan
    filled = sc.clean(chain(hidden).drop_nulls()).panel.sales[0]
    assert filled[39] / filled[40] == pytest.approx(truth[0, 39] / truth[0, 40], rel=0.08)
    assert_allclose(filled[100:112], sales[0, 100:112], rtol=0.04)


def test_a_large_store_that_opens_does_not_move_the_fill_of_another():
    truth, sales = stores(size=0.01)
    sales[7] *= 50
    sales[7, :80] = sales[0, 70:90] = np.nan
    assert_allclose(sc.clean(chain(sales).drop_nulls()).panel.sales[0, 70:90], truth[0, 70:90], rtol=0.04)


def test_the_group_is_the_label_that_predicts_best_unless_it_is_named():
    shapes = noise((4, 120), 0.3)
    table = chain(100 * np.tile(shapes, (6, 1)) * noise((24, 120), 0.03, 1))
    row = pl.int_range(pl.len()) // 120
    table = table.with_columns(store=row // 4, dept=row % 4)
    assert sc.clean(table).panel.grouping == ("dept",)
    assert sc.clean(table, group="store").panel.grouping == ("store",)


@seeds
@pytest.mark.parametrize("factor", [0, 0.3, 1.8])
@pytest.mark.parametrize(("step", "periods", "year"), [("week", 175, 52), ("month", 52, 12), ("day", 850, 364)])
@pytest.mark.parametrize("count", [1, 5])
def test_a_lockdown_or_stockpiling_a_year_back_has_no_echo(seed, factor, step, periods, year, count):
    truth = 100 * wave(periods + year, {"week": 52.18, "month": 12, "day": 365.24}[step], 0.2)
    sales = truth[:periods] * noise((count, periods), seed=seed)
    sales[:, periods - year + year // 12 : periods - year + year // 4] *= factor
    result = sc.forecast(chain(sales, step, date(2021, 1, 4 if step == "week" else 1)), year // 2)
    assert result.mean.mean(axis=0) == pytest.approx(truth[periods : periods + year // 2], rel=0.1)
    assert "disruptions" in kinds(result)


def test_only_the_stores_that_fell_are_disrupted_and_the_list_can_be_passed_back(tmp_path):
    truth, sales = stores(12)
    sales[:4, 110:118] *= 0.2
    table = chain(sales).with_columns(region=np.repeat(["north", "south", "south"], 4 * 170))
    found = sc.clean(table)
    assert found.detected.to_polars().drop("change").rows() == [("north", dates(170)[110], date(2023, 4, 9))]
    assert_allclose(found.panel.sales[:4, 110:118], truth[:4, 110:118], rtol=0.15)
    found.detected.write(tmp_path / "found.csv")
    assert (sc.clean(table, disruptions=tmp_path / "found.csv").panel.repairs == found.panel.repairs).all()


def test_a_daily_lockdown_is_dated_to_the_day():
    sales = 100 * wave(800, 7) * noise((5, 800))
    sales[:, 430:481] *= 0.2
    assert changed(sc.clean(chain(sales, "day")), DISRUPTION)[:51] == [[0, day] for day in range(430, 481)]


def test_many_series_are_reconstructed_by_the_trees_from_both_sides():
    truth = 100 * noise((8, 52), 0.3)[np.arange(80) % 8][:, np.arange(200) % 52] * np.linspace(1, 2, 200)
    table = chain(truth * noise(truth.shape, 0.05, 1)).with_columns(dept=(pl.int_range(pl.len()) // 200 % 8))
    lockdown = pl.DataFrame({"start": dates(200)[[125]], "end": dates(200)[[132]]})
    filled = sc.clean(table, keys="store", attributes="dept", disruptions=lockdown).panel.sales
    assert np.abs(filled / truth - 1)[:, 125:133].mean() < 0.04


@pytest.mark.parametrize("periods", [60, 110, 160])
def test_christmas_is_never_a_disruption_even_when_one_is_much_the_largest(periods):
    december = dates(periods).dt.month().to_numpy() == 12
    sales = 100 * noise((6, periods)) * np.where(december, np.where(np.arange(periods) < 53, 3, 1.3), 1)
    assert not sc.clean(chain(sales)).panel.repairs.any()


@seeds
@pytest.mark.parametrize("count", [1, 5])
def test_easters_peak_is_kept_and_moves_with_easter(seed, count):
    weeks = dates(229, start=date(2020, 1, 6))
    truth = np.array([300.0 if 0 <= (easter(day.year) - day).days < 7 else 100.0 for day in weeks])
    table = chain(truth[:213] * noise((count, 213), seed=seed), start=weeks[0])
    for country in ("DE", "US", None):
        assert not sc.clean(table, country=country).panel.repairs.any()
        assert sc.forecast(table, 16, country=country).mean[0] == pytest.approx(truth[213:], rel=0.15)


def test_a_fall_that_is_still_going_on_is_named_and_once_declared_is_over_at_once():
    truth, sales = stores(periods=178)
    sales[:, 164:] *= 0.2
    table = chain(sales[:, :170])
    ongoing = sc.forecast(table, 8)
    assert "--disruptions" in next(str(note) for note in ongoing.notes if note.kind == "disruption_ongoing")
    assert_allclose(ongoing.mean, 0.2 * truth[:, 170:], rtol=0.15)
    declared = sc.forecast(table, 8, disruptions=pl.DataFrame({"start": dates(170)[[164]], "end": dates(170)[[169]]}))
    assert_allclose(declared.mean, truth[:, 170:], rtol=0.1)


def test_no_clean_and_the_baseline_see_the_sales_as_they_are():
    sales = stores(periods=130)[1]
    sales[:, 78:86] *= 0.1
    assert "disruptions" not in kinds(sc.forecast(chain(sales), 4, clean=False))
    assert_allclose(sc.forecast(chain(sales), 4, "seasonal-naive").mean, sales[:, 78:82])


class Average(sc.Model):
    def learn(self, panel, horizon):
        assert not np.isnan(panel.sales).any()
        return sc.Normal(*(np.tile(f(panel.sales, axis=1, keepdims=True), horizon) for f in (np.mean, np.std)))


def test_invented_history_makes_no_range_narrower():
    sales = 100 * noise((9, 200), 0.2)
    sales[0, :160] = np.nan
    low, high = sc.forecast(chain(sales).drop_nulls(), 1, Average()).quantiles([0.16, 0.84])[0, 0]
    assert (high - low) / 2 >= np.nanstd(sales[0])


def test_a_backtest_scores_against_the_real_sales():
    sales = np.full(60, 100.0)
    sales[[20, 58]] = 5000
    result = sc.backtest(frame(sales), "structural", 4, windows=1)
    assert result.predictions.to_polars().select("forecast", "actual").rows() == [
        (100, 100),
        (100, 100),
        (100, 5000),
        (100, 100),
    ]


def test_stockouts_teach_nothing_are_not_scored_and_are_pointed_out():
    sales, out = 100 * noise(80, 0.01), np.zeros(80, int)
    sales[[40, 41, 42, 77, 78]], out[[40, 41, 42, 77, 78]] = 0, 1
    table = frame(sales, out=out)
    assert sc.backtest(table, "structural", 4, windows=1, stockout="out", clean=False).to_polars()["wape"][0] < 0.04
    assert sc.inspect(table).to_polars()["stockouts"].to_list() == [3]  # two may be chance
    assert sc.inspect(frame(np.random.default_rng(0).poisson(0.7, 200))).to_polars()["stockouts"].to_list() == [0]


def test_scope_leaves_out_early_sales_and_small_series_only_when_asked():
    table = chain([[1] * 70, [100] * 70, [100] * 10 + [np.nan] * 60]).drop_nulls()
    assert len(sc.forecast(table, 1).labels) == 3
    result = sc.forecast(table, 1, start=dates(70)[20], min_turnover=60)
    assert result.labels.identities() == [("s01",)]
    assert {"before_start", "small"} <= kinds(result)
    assert sc.read(table, start=dates(70)[20]).periods == 50


@pytest.mark.parametrize("rows", ["zero", "absent"])
@pytest.mark.parametrize(("step", "periods", "year"), [("week", 135, 52), ("month", 43, 12), ("day", 930, 365)])
def test_a_series_that_sleeps_each_summer_comes_back(rows, step, periods, year):
    days = dates(periods + year // 2, step, date(2021, 1, 4 if step == "week" else 1))
    truth = np.where(days.dt.month().is_between(5, 9), 0, 100.0)
    table = chain([truth[:periods] * noise(periods), noise(periods)], step, days[0])
    forecast = sc.forecast(table.filter(pl.col("sales") > 0) if rows == "absent" else table, year // 2).mean[0]
    assert np.isclose(forecast, truth[periods:], rtol=0.1).mean() >= 0.95


@seeds
@pytest.mark.parametrize("weeks", [2, 6])
def test_a_store_that_has_just_opened_has_its_groups_season_at_its_own_level(seed, weeks):
    truth, sales = stores(periods=146, seed=seed)
    sales[2, : 130 - weeks] = np.nan
    assert_allclose(sc.forecast(chain(sales[:, :130]).drop_nulls(), 16).mean[2], truth[2, 130:], rtol=0.15)


def test_a_store_that_is_only_in_the_plan_is_forecast_from_its_like_from_its_first_date():
    shape = np.stack([wave(146, 52.18), 3 / wave(146, 52.18)])
    sizes = np.repeat([100, 100, 100, 400, 400, 400], 2)[:, None]
    row = pl.int_range(pl.len()) // 130
    table = chain((sizes * np.tile(shape, (6, 1)) * noise((12, 146)))[:, :130])
    table = table.with_columns(
        store="s" + (row // 2).cast(str),
        dept=row % 2,
        kind=pl.when(row < 6).then(pl.lit("kiosk")).otherwise(pl.lit("mall")),
    )
    plan = pl.DataFrame({"store": "zz", "kind": "mall", "date": dates(146)[133:]})
    panel = sc.read(table, keys="store,dept", attributes="kind")
    for result in (sc.forecast(panel, 16, future=plan), sc.models.Structural().fit(panel, 16).forecast(plan)):
        assert result.labels.identities()[-2:] == [("zz", "0"), ("zz", "1")]
        assert (result.mean[-2:, :3] == 0).all()
        assert_allclose(result.mean[-2:, 3:], 400 * shape[:, 133:], rtol=0.15)
        assert (result.quantiles([0.1])[-2:, 3:, 0] < 0.5 * result.mean[-2:, 3:]).all()


@pytest.mark.parametrize("factor", [0, 0.1, 10, 100])
def test_a_mistyped_price_leaves_the_price_effect(factor):
    price = np.r_[np.random.default_rng(1).choice([1.6, 2, 2.4], 156), 1.6, 2.4]
    truth = 400 / price**2
    price[70] *= factor
    result = sc.forecast(frame(np.r_[truth[:-2] * noise(156), np.nan, np.nan], price=price), 2, influencers="price")
    assert_allclose(result.mean[0], truth[-2:], rtol=0.06)
    assert "influencer_typos" in kinds(result)


def test_an_event_in_half_of_the_stores_is_no_disruption():
    sales = 100 * noise((4, 36))
    sales[:2, [7, 18, 28]] *= 0.3
    months = ["2022-06", "2023-05", "2024-03", "2025-02"]
    events = pl.DataFrame({"name": "works", "start": months * 2, "store": ["s00"] * 4 + ["s01"] * 4})
    result = sc.forecast(chain(sales, "month", date(2021, 11, 1)), 4, events=events)
    assert_allclose(result.mean[:, 3], [30, 30, 100, 100], rtol=0.2)


def test_each_store_is_listed_with_its_own_fall():
    sales = stores(6)[1]
    sales[:3, 100:108] *= 0.2
    assert_allclose(sc.clean(chain(sales)).detected.to_polars()["change"], [-0.8] * 3, atol=0.05)


def test_an_empty_list_of_disruptions_means_that_there_were_none(tmp_path):
    sales = stores()[1]
    sc.clean(chain(sales)).detected.write(tmp_path / "none.csv")
    sales[:, 100:108] *= 0.2
    assert changed(sc.clean(chain(sales), disruptions=tmp_path / "none.csv"), DISRUPTION) == []
    assert "span_none" in kinds(sc.forecast(chain(sales), 2, events=tmp_path / "none.csv"))


def test_an_estimate_stays_within_reach_of_what_the_series_has_sold():
    wild = [1e9, 100, 100, 1e9, 1e9, 100, 100, np.nan, 100, -3, 100, np.nan, 100, 0]
    table = chain([[*wild, 1, 4], [7, *wild, 2], [*wild[::-1], 0, 0]], "hour")
    assert np.nanmax(np.abs(sc.clean(table).panel.sales)) <= 1e11
