from datetime import date

import numpy as np
import polars as pl
import pytest
from made import assert_same, chain, dates, frame, kinds, noise

import storecast as sc
from storecast.cli.main import main

SALES = chain([[9, 9, 100, 100, 100], [9, 9, 10, 10, 10], [9, 9, 50, 50, 50]]).with_columns(
    region=pl.when(store="s02").then(pl.lit("south")).otherwise(pl.lit("north"))
)


def plan(rows, step="week", start=date(2021, 1, 18)):
    return chain(rows, step, start).rename({"sales": "forecast"})


MODEL = plan([[110, 110, 110], [10, 10, 10], [45, 45, 45]])
MANAGERS = plan([[100, 100, 100], [15, 15, 15], [55, 55, 55]])


def scores(*forecasts, sales=SALES, **options):
    return sc.compare(sales, *forecasts, **options).to_polars()


def test_scores_by_arithmetic_with_a_tie_shared():
    table = scores({"model": MODEL, "managers": MANAGERS})
    assert table.columns == ["forecast", "series", "wape", "local_wape", "bias", "share_won"]
    assert table.row(0) == pytest.approx(("model", 3, 15 / 160, 0.2 / 3, 5 / 160, 1.5 / 3))
    assert table.row(1) == pytest.approx(("managers", 3, 10 / 160, 0.6 / 3, 10 / 160, 1.5 / 3))


def test_scores_by_a_label():
    table = scores(MODEL, MANAGERS, by="Region").filter(forecast="forecast 2")
    assert table.select("region", "series", "wape").rows() == [("north", 2, 5 / 110), ("south", 1, 0.1)]


@pytest.mark.parametrize("absurd", [-1e18, 1e18, np.inf, -np.inf, -999, 99_999_999])
def test_absurd_values_and_gaps_are_counted_and_scored_for_no_one(absurd):
    managers = plan([[100, absurd, 100], [np.nan] * 3, [55, 55, np.nan]])
    result = sc.compare(SALES, MODEL, managers)
    assert result.to_polars().select("series", "wape").rows() == [(2, 30 / 300), (2, 10 / 300)]
    assert {note.kind: note.count for note in result.notes}.items() >= {"absurd": 1, "gaps": 5, "compared": 4}.items()


@pytest.mark.parametrize("poor", [-20, 3000])
def test_a_forecast_that_is_only_poor_is_scored(poor):
    assert scores(plan([[100, poor, 100]]))["wape"][0] == pytest.approx(abs(poor - 100) / 300)


def test_files_as_managers_keep_them_give_the_clean_result(tmp_path):
    (tmp_path / "wide.csv").write_text(
        "Plan for the winter\n\nSTORE;18.01.2021;25.01.2021;01.02.2021;Total\n"
        "S00;100,0;100,0;100,0;300\ns01;15;15;15;45\ns02;55;55;55;165\nTotal;170;170;170;510\n"
    )
    MANAGERS.rename({"forecast": "Umsatz Plan"}).with_row_index().write_excel(tmp_path / "long.xlsx")
    sundays = MANAGERS.with_columns(pl.col("date").dt.offset_by("6d"))
    table = scores(MANAGERS, tmp_path / "wide.csv", tmp_path / "long.xlsx", sundays)
    assert table["forecast"].to_list() == ["forecast 1", "wide.csv", "long.xlsx", "forecast 4"]
    assert table.drop("forecast").n_unique() == 1


def test_a_forecast_by_day_is_summed_to_whole_weeks():
    daily = plan([[20] * 19], "day", date(2021, 1, 16)).filter(pl.col("date").dt.weekday() < 7)
    result = sc.compare(SALES, daily)
    assert result.to_polars()["wape"][0] == pytest.approx(0.2)
    assert next(note.count for note in result.notes if note.kind == "compared") == 2


def test_its_own_forecasts_and_backtests_are_read_with_their_totals_left_out(tmp_path):
    sales = chain(100 * noise((3, 60)))
    sc.forecast(sales, 4, "theta", cutoff=dates(60)[55], totals="all").write(tmp_path / "ours.xlsx")
    backtest = sc.backtest(sales, ["theta", "seasonal-naive"], 4, windows=1)
    both = scores(backtest.predictions, sales=sales)
    assert both["forecast"].to_list() == ["seasonal-naive", "theta"]
    assert both["bias"].to_list() == pytest.approx(backtest.to_polars()["bias"].reverse().to_list())
    assert scores(tmp_path / "ours.xlsx", sales=sales)["wape"][0] == pytest.approx(both["wape"][1])


def test_one_series_and_a_column_for_each_series_need_no_keys():
    assert scores(frame([11, 11, 11]), sales=frame([10, 10, 10]))["wape"][0] == pytest.approx(0.1)
    wide = pl.DataFrame({"date": dates(3), "north": [10, 10, 10], "south": [30, 30, 30]})
    assert scores(wide.with_columns(north=14.0), sales=wide)["wape"][0] == pytest.approx(0.1)


def test_a_series_that_the_sales_lack_is_told_of():
    assert "unmatched" in kinds(sc.compare(SALES, plan([[1, 1, 1]] * 4)))


@pytest.mark.parametrize(
    ("forecast", "message"),
    [
        (MODEL.drop("store"), "no column store"),
        (MODEL.with_columns(pl.col("store") + "x"), "none of the series"),
        (MODEL.with_columns(pl.col("date").dt.offset_by("52w")), "no whole period of the sales"),
        (MODEL.rename({"forecast": "low"}).with_columns(high=pl.col("low") * 2), "could be the forecast: low, high"),
        (pl.concat([MODEL, MANAGERS]), "one forecast for each series and date"),
        (MODEL.with_columns(pl.col("forecast") * 1000), "same unit"),
        (plan([[1, 2, 3]], "month", date(2021, 1, 1)), "--step month"),
        (plan([[np.nan, 1, 1]]).with_columns(date=pl.col("date").dt.offset_by("-3w")), "no series has a date"),
    ],
)
def test_what_cannot_be_compared_is_refused_with_its_cause(forecast, message):
    with pytest.raises(sc.InputError, match=message):
        sc.compare(SALES, MODEL, forecast)


def test_the_command_gives_the_table_that_python_does(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, table in (("sales", SALES), ("model", MODEL), ("managers", MANAGERS)):
        table.write_csv(f"{name}.csv")
    command = ["compare", "sales.csv", "model.csv", "managers.csv", "--by", "region", "--out"]
    assert main([*command, "scores.parquet"]) == 0
    assert_same(pl.read_parquet("scores.parquet"), scores("model.csv", "managers.csv", by="region"))
    assert main([*command, "managers.csv"]) == 2


DAYS = chain(np.full((2, 92), 10), "day", date(2023, 10, 1))


@pytest.mark.parametrize("value", [None, -999])
def test_days_that_a_forecast_lacks_are_gaps_in_its_sums_and_not_zeros(value):
    holed = DAYS.with_columns(sales=pl.when(pl.col("date").dt.month() == 11).then(value).otherwise("sales"))
    for forecast in (holed, holed.drop_nulls()):
        result = sc.compare(DAYS, forecast, step="month")
        assert result.to_polars()["wape"][0] == 0
        assert "partial" in kinds(result)


def test_a_store_that_is_shut_on_sundays_is_scored_beside_one_that_is_not():
    shut = (pl.col("store") == "s01") & (pl.col("date").dt.weekday() == 7)
    sales = DAYS.with_columns(pl.col("sales") * ~shut)
    assert scores(DAYS.filter(~shut), sales=sales, step="week").select("series", "wape").row(0) == (2, 0)


@pytest.mark.parametrize("months", [1, 2])
def test_a_forecast_of_a_month_or_two_is_not_taken_for_one_of_days(months):
    with pytest.raises(sc.InputError, match="--step"):
        sc.compare(DAYS, plan(np.full((2, months), 310), "month", date(2023, 10, 1)))


def test_weeks_that_start_on_sunday_can_be_declared_so():
    sales = frame([1, 2, 3, 4, 5])
    assert (
        scores(sales.with_columns(pl.col("date").dt.offset_by("-1d")), sales=sales, week_dates="start")["wape"][0] == 0
    )


def test_a_forecast_with_a_further_key_is_refused_though_its_values_are_equal():
    with pytest.raises(sc.InputError, match="dept tells apart"):
        sc.compare(SALES, pl.concat(MODEL.with_columns(dept=pl.lit(name)) for name in ("ski", "surf")))


def test_a_forecast_that_where_cannot_filter_is_told_of():
    assert "not_filtered" in kinds(sc.compare(SALES, frame([1, 1, 1]), where="store=s01"))


def test_either_file_may_have_a_column_for_each_series():
    wide = SALES.pivot("store", index="date", values="sales")
    assert scores(wide).select("series", "wape").row(0) == (3, 0)
    assert scores(SALES.drop("region"), sales=wide).select("series", "wape").row(0) == (3, 0)


@pytest.mark.parametrize("key", ["forecast", "model", "level"])
def test_a_key_may_have_the_name_of_one_of_storecasts_columns(key):
    sales = chain([[10] * 9, [20] * 9]).rename({"store": key})
    ours = sc.forecast(sales, 2, "theta", cutoff=dates(9)[6], keys=key)
    assert scores(ours, sales=sales, keys=key).select("series", "wape").row(0) == (2, 0)
