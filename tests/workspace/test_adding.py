import shutil
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from made import assert_same, chain, frame, kinds, noise, shops, wave, week, weeks
from polars.testing import assert_frame_equal

import storecast as sc

SALES = shops()


def forecast_of(workspace):
    return workspace.export(workspace.run(refit=True).latest.id).to_polars().drop("model_forecast", "run", "issued_at")


def direct(sales, **options):
    return sc.forecast(sales, **{"model": "theta", "horizon": 8, "detect": True} | options).to_polars()


def test_files_added_one_by_one_give_the_forecast_of_one_whole_file(space, database):
    workspace = space(database=database)
    for number in (161, 160, 162):
        workspace.add(weeks(SALES, number))
    assert_same(forecast_of(workspace), direct(weeks(SALES, 0, 163)))
    shutil.rmtree(workspace.store.folder / "cache")
    assert_same(forecast_of(workspace), direct(weeks(SALES, 0, 163)))


def test_a_damaged_copy_or_model_is_made_anew(space):
    workspace = space()
    wanted = forecast_of(workspace)
    for path in workspace.store.folder.rglob("*.npz"):
        data = bytearray(path.read_bytes())
        data[len(data) // 3 : len(data) // 2] = bytes(len(data) // 2 - len(data) // 3)
        path.write_bytes(data)
    assert "refitted" in kinds(workspace.run())
    assert_same(workspace.export().to_polars().select(wanted.columns), wanted)


def test_a_file_added_twice_changes_nothing_however_it_is_saved(space, tmp_path):
    workspace, new = space(), weeks(SALES, 160)
    new.reverse().write_csv(tmp_path / "a.csv", separator=";", decimal_comma=True, date_format="%d.%m.%Y")
    assert workspace.add(new).batches == (2,)
    workspace.add(new.with_columns(sales=pl.col("sales") * 1.1))
    assert workspace.add(tmp_path / "a.csv").batches == ()
    corrected = pl.concat([weeks(SALES, 0, 160), new.with_columns(sales=pl.col("sales") * 1.1)])
    assert_same(forecast_of(workspace), direct(corrected))


def test_removing_a_batch_brings_back_what_it_replaced_and_drops_its_series(space, database):
    workspace = space(database=database)
    wanted = forecast_of(workspace)
    wrong = weeks(SALES, 158, 162).with_columns(pl.col("sales") * 3, pl.col("store").replace("000", "999"))
    (batch,) = workspace.add(wrong).batches
    workspace.run()
    workspace.remove(batch)
    workspace.run()
    assert_same(workspace.export().to_polars().select(wanted.columns), wanted)
    assert pl.read_delta(workspace.store.sales.path)["batch"].unique().to_list() == [1]
    assert workspace.status().accuracy.is_empty()
    assert workspace.add(wrong).batches == (batch + 1,)
    with pytest.raises(sc.InputError, match="no batch 2"):
        workspace.remove(batch)


def test_a_later_file_may_lack_attributes_and_respell_names_and_ids(space):
    workspace = space()
    new = weeks(SALES, 160).select(
        Store=pl.col("store").cast(int), DEPT=pl.col("dept").str.to_uppercase(), date="date", sales="sales"
    )
    assert "respelt" in kinds(workspace.add(new))
    assert_same(forecast_of(workspace), direct(weeks(SALES, 0, 161)))


def test_a_new_department_takes_its_stores_country(space):
    workspace = space(totals="country")
    assert "new_key" in kinds(
        workspace.add(pl.DataFrame({"store": "002", "dept": "golf", "date": [week(159)], "sales": 5}))
    )
    assert forecast_of(workspace).filter(dept="golf")["country"].unique().to_list() == ["NL"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (pl.col("date") + timedelta(2), "not one of the workspace's weeks"),
        (pl.col("date") + timedelta(weeks=53), "far from"),
        (pl.col("date") + timedelta(weeks=9000), "far from|in the future"),
        (pl.lit(None, pl.Float64).alias("sales"), "no sales|no values"),
        (pl.lit("x").alias("dept"), "same series and date"),
    ],
)
def test_a_file_that_does_not_fit_is_refused_whole(space, change, message):
    workspace = space()
    with pytest.raises(sc.InputError, match=message):
        workspace.add(weeks(SALES, 160).with_columns(change))
    with pytest.raises(sc.InputError, match="no column dept"):
        workspace.add(weeks(SALES, 160).drop("dept"))
    with pytest.raises(sc.InputError, match="end is before"):
        workspace.add(weeks(SALES, 160), disruptions=pl.DataFrame({"start": [week(9)], "end": [week(2)]}))
    assert workspace.status().batches["batch"].to_list() == [1]


def test_sales_in_the_future_are_refused_and_today_is_no_slump(space):
    today = date.today()
    workspace = space(frame(100 * noise(100), "day", today - timedelta(100)))
    with pytest.raises(sc.InputError, match="in the future"):
        workspace.add(frame([100], "day", today + timedelta(2)))
    workspace.add(frame([3], "day", today))
    assert "incomplete" in kinds(workspace.run())
    first = workspace.export().to_polars().row(0, named=True)
    assert (first["date"], first["forecast"]) == (today, pytest.approx(100, rel=0.05))


def till(days, seed=0):
    rng = np.random.default_rng(seed)
    minutes = np.sort(rng.integers(days * 600, size=days * 60))
    times = [datetime(2023, 1, 2, 9) + timedelta(int(m) // 600, minutes=int(m) % 600) for m in minutes]
    labels = {"store": rng.choice(["a", "b"], len(times)), "product": rng.choice(["x", "y"], len(times))}
    return pl.DataFrame({"time": times, **labels, "sales": rng.gamma(5, 2, len(times)).round(2)})


@pytest.mark.parametrize("step", [None, "week"])
def test_transactions_add_up_across_files_that_split_a_day_or_a_week(space, step):
    lines = till(140)
    workspace = space(lines[:7000], step=step)
    workspace.add(lines[7000:7777])
    assert workspace.add(lines[7000:7777]).batches == ()
    workspace.add(lines[7777:])
    assert_frame_equal(forecast_of(workspace), direct(lines, step=step), rel_tol=1e-6)


@pytest.mark.parametrize("first", [date(2023, 3, 25), date(2023, 3, 31)])
def test_transactions_that_are_exported_again_do_not_count_twice_and_voided_ones_go(space, first):
    lines = till(100)
    voided = lines.filter(pl.col("time") > datetime(2023, 3, 31))[:1].with_columns(product=pl.lit("z"))
    workspace = space(pl.concat([lines.filter(pl.col("time") < datetime(2023, 3, 31, 15)), voided]))
    with pytest.raises(sc.InputError, match=f"with stored sales, from {first}"):
        workspace.add(again := lines.filter(pl.col("time") >= first))
    workspace.add(again, overlap="replace")
    assert_frame_equal(forecast_of(workspace), direct(pl.concat([lines, voided.with_columns(sales=0.0)])), rel_tol=1e-6)


def test_late_transactions_are_added_when_that_is_said(space):
    lines = till(100)
    workspace = space(lines.filter(np.arange(len(lines)) % 500 > 0))
    workspace.add(lines[::500], overlap="add")
    assert_frame_equal(forecast_of(workspace), direct(lines), rel_tol=1e-6)


@pytest.mark.parametrize(("year", "message"), [(1926, "far from the other sales"), (2023, "only in its year")])
def test_a_mistyped_year_in_a_file_of_one_day_is_refused(space, year, message):
    workspace = space(chain(100 * noise((8, 500)), "day", date(2023, 1, 1)))
    days = [date(2024, 5, 15)] * 7 + [date(year, 5, 15)]
    with pytest.raises(sc.InputError, match=f"row 7: the date {year}-05-15 .*{message}"):
        workspace.add(pl.DataFrame({"store": [f"s{i:02d}" for i in range(8)], "date": days, "sales": 100}))


def test_a_period_may_be_named_but_a_week_is_no_month(space):
    months = frame(100 * noise(40), "month", date(2020, 1, 1))
    fridays, ends = (
        space(frame(100 * noise(60), start=date(2021, 1, 8)), "a"),
        space(months.with_columns(pl.col("date").dt.month_end()), "b"),
    )
    assert "2022-03-04" in str(fridays.add(pl.DataFrame({"date": ["2022-W09"], "sales": 100})))
    assert "2023-05-31" in str(ends.add(pl.DataFrame({"date": ["May 2023"], "sales": 100})))
    with pytest.raises(sc.InputError, match="not one of the workspace's months"):
        space(months, "c").add(frame([20], start=date(2023, 4, 3)))


def test_wide_files_may_bring_one_date_or_a_new_series(space):
    sales = chain(100 * noise((3, 61)))
    by_date = sales.with_columns(pl.col("date").cast(str)).pivot("date", index="store", values="sales")
    workspace = space(by_date[:, :-1], "a")
    workspace.add(by_date[:, [0, -1]])
    assert_same(forecast_of(workspace), direct(sales))
    by_store = sales.pivot("store", index="date", values="sales")
    workspace = space(by_store[:-1], "b")
    workspace.add(by_store[-1].with_columns(s09=50.0))
    assert forecast_of(workspace).filter(series="s09")["forecast"].mean() == pytest.approx(50, rel=0.2)


def test_a_file_that_is_named_for_its_store_can_come_alone_and_with_a_date_in_its_name(space, tmp_path):
    for store in (0, 1):
        frame(100 * (1 + store) * noise(60, seed=store)).write_csv(tmp_path / f"S{store}.csv")
    workspace = space([tmp_path / "S0.csv", tmp_path / "S1.csv"])
    frame([210], start=week(60)).write_csv(tmp_path / "S1_week9.csv")
    workspace.add(tmp_path / "S1_week9.csv")
    assert forecast_of(workspace)["file"].unique().sort().to_list() == ["S0", "S1"]


def test_a_total_row_or_another_case_in_a_later_file_makes_no_new_group(space):
    workspace, new = space(totals=["country", "all"]), weeks(SALES, 160)
    total = new[:1].with_columns(store=pl.lit("Total"), dept=pl.lit(""), country=pl.lit(""), sales=new["sales"].sum())
    workspace.add(pl.concat([new.with_columns(pl.col("country").str.to_lowercase()), total]))
    assert_same(forecast_of(workspace), direct(weeks(SALES, 0, 161), totals=["country", "all"]))


def test_a_file_that_the_settings_name_is_read_by_each_run(space):
    workspace, events = space(), pl.DataFrame({"name": "cup", "start": [week(40), week(162)]})
    events.write_csv(workspace.store.folder / "events.csv")
    workspace.store.config.write_text(workspace.store.config.read_text() + 'events = "events.csv"\n')
    for _ in range(2):
        assert_same(forecast_of(workspace), direct(weeks(SALES, 0, 160), events=events))
    assert len(workspace.status().batches) == 2


PROMO = (np.random.default_rng(1).random(140) < 0.2).astype(int)
PROMOTED = chain(100 * noise((4, 140)) * wave(140, 52) * (1 + PROMO), promo=PROMO)


def test_a_run_needs_its_plans_and_the_newest_plan_counts(space):
    workspace, plan = space(weeks(PROMOTED, 0, 120), influencers="promo"), weeks(PROMOTED, 120, 140).drop("sales")
    with pytest.raises(sc.InputError, match="promo has no values"):
        workspace.run()
    assert [alert.kind for alert in workspace.status().alerts] == ["failed"]
    for each in (plan, plan.select("date", promo=1).unique(), plan):
        workspace.add(future=each)
        assert_same(forecast_of(workspace), direct(weeks(PROMOTED, 0, 120), influencers="promo", future=each))
    assert not workspace.status().alerts


def test_what_was_planned_stands_in_the_history_where_the_sales_do_not_tell(space):
    workspace = space(weeks(PROMOTED, 0, 110), influencers="promo", future=weeks(PROMOTED, 110, 140).drop("sales"))
    workspace.add(weeks(PROMOTED, 110, 125).drop("promo"))
    assert_same(forecast_of(workspace), direct(PROMOTED, influencers="promo", cutoff=week(124)))


def test_marks_and_categories_keep_their_meaning_in_a_small_file(space):
    sales = PROMOTED.with_columns(
        mark=pl.when(promo=1).then(1),
        kind=pl.when(pl.int_range(560) % 9 == 0).then(pl.lit("tv")).otherwise(pl.lit("0")),
    )
    options = {"observed": "mark,kind"}
    workspace = space(weeks(sales, 0, 120).drop("promo"), **options)
    for number in range(120, 124):
        workspace.add(weeks(sales, number).drop("promo"))
    assert_same(forecast_of(workspace), direct(weeks(sales, 0, 124).drop("promo"), **options))


def test_an_influencer_can_be_added_later_but_the_keys_cannot_change(space):
    workspace = space(weeks(PROMOTED, 0, 120).drop("promo"))
    config = workspace.store.config
    config.write_text(config.read_text() + 'observed = "promo"\n')
    with pytest.raises(sc.InputError, match="promo, which no file has brought"):
        workspace.run()
    workspace.add(weeks(PROMOTED, 0, 120))
    assert_same(forecast_of(workspace), direct(weeks(PROMOTED, 0, 120), observed="promo"))
    config.write_text(config.read_text() + 'keys = "shop"\n')
    with pytest.raises(sc.InputError, match="keys of a workspace cannot change"):
        workspace.run()


def test_a_store_that_is_only_planned_is_forecast_from_its_opening(space):
    workspace = space()
    workspace.add(future=pl.DataFrame({"store": "new", "country": "FR", "date": [week(163)]}))
    new = forecast_of(workspace).filter(store="new", dept="ski")["forecast"]
    assert (new > 0).to_list() == [False] * 3 + [True] * 5


def test_events_add_up_over_files_and_a_list_that_grows_can_be_added_again(space):
    events = pl.DataFrame({"name": "cup", "start": [week(40), week(100), week(162)], "dept": "tennis"})
    workspace = space(events=events[:2])
    workspace.add(events=events)
    assert workspace.add(events=events).batches == ()
    assert workspace.status().batches["rows"].to_list()[1:] == [2, 1]
    assert_same(forecast_of(workspace), direct(weeks(SALES, 0, 160), events=events))


@pytest.mark.parametrize(
    ("sales", "options"),
    [
        (frame(100 * noise(60)), {}),
        (frame(100 * noise(900), "hour"), {}),
        (frame(100 * noise(60), "month", date(2018, 1, 31)).with_columns(pl.col("date").dt.month_end()), {}),
        (frame(100 * noise(60), other=50 * noise(60, seed=1)), {"target": "sales,other"}),
        (weeks(SALES, 0, 60).rename({"store": "run", "dept": "Level, (a)", "country": "level"}), {"totals": "level"}),
        (weeks(SALES, 0, 60), {"keys": "store"}),
        (
            weeks(SALES, 0, 60),
            {"country": "country", "quantiles": "0.025,0.975", "totals": ["all", "dept"], "per": "month"},
        ),
        (
            weeks(SALES, 0, 60).with_columns(out=pl.int_range(2160) % 17 == 0, o=pl.int_range(2160) % 23 > 0),
            {"stockout": "out", "open": "o"},
        ),
    ],
    ids=["one series", "hours", "month ends", "two targets", "awkward names", "summed", "totals", "flags"],
)
def test_every_kind_of_file_is_forecast_as_it_would_be_alone(space, sales, options):
    last = sales["date"] == sales["date"].max()
    workspace = space(sales.filter(~last), **options)
    workspace.run()
    workspace.add(sales.filter(last))
    wanted = direct(sales, **options)
    assert_frame_equal(forecast_of(workspace), wanted.rename({"run": "run_"}, strict=False), rel_tol=1e-6)
    assert workspace.status().accuracy["ahead"].to_list() == [1]
