"""What the reader makes of a table when it is told nothing."""

import shlex
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from made import chain, dates, frame, kinds, noise
from numpy.testing import assert_allclose, assert_array_equal

import storecast as sc

SALES = (100 * noise((6, 20))).round(2)
RNG = np.random.default_rng


def departments():
    """Three stores with two departments each, and much else."""
    row = pl.int_range(pl.len())
    return chain(SALES).select(
        **{"": row},
        country=pl.when(row < 80).then(pl.lit("DE")).otherwise(pl.lit("FR")),
        Store=row // 40 + 1,
        Dept=row // 20 % 2 + 1,
        Date="date",
        Year=pl.col("date").dt.year(),
        Month=pl.col("date").dt.strftime("%B"),
        Weekly_Sales="sales",
        IsHoliday=row % 20 == 3,
        offer=pl.Series(RNG(0).choice(["none", "tv"], 120)),
        Price=pl.Series(RNG(0).integers(5, 9, 120)),
    )


def said(panel, kind):
    return next(str(note) for note in panel.notes if note.kind == kind)


def test_roles_are_inferred_and_told_as_flags_that_repeat_them(read):
    panel = read(text := departments().write_csv())
    assert_allclose(panel.sales, SALES)
    flags = "--date Date --target Weekly_Sales --keys Store,Dept --attributes country --step week"
    assert said(panel, "guessed") == f"read as {flags}"
    assert said(panel, "unused").startswith("not used: Year, Month, IsHoliday, offer, Price. --influencers")
    words = shlex.split(flags)
    again = read(text, **{flag[2:]: value for flag, value in zip(words[::2], words[1::2], strict=True)})
    assert_allclose(again.sales, SALES)
    assert "guessed" not in kinds(again)


def test_an_id_with_no_telling_name_is_a_key_if_it_is_needed():
    panel = sc.read(chain(SALES).with_columns(pl.col("store").str.slice(1).cast(int)).rename({"store": "plant"}))
    assert [key.name for key in panel.labels.keys] == ["plant"]


def test_stores_that_never_share_a_date_stay_apart():
    table = pl.concat([frame(SALES[0], store="a"), frame(SALES[1], start=dates(21)[20], store="b")])
    assert len(sc.read(table)) == 2


def test_several_columns_that_could_be_the_sales_are_asked_about():
    table = chain(SALES).rename({"sales": "turnover"}).with_columns(qty=3, margin=pl.col("turnover") / 3)
    with pytest.raises(sc.InputError, match=r"(?s)could be the sales: turnover, qty.*--target"):
        sc.read(table)
    panel = sc.read(table, target="turnover,qty")
    assert panel.labels.identities()[:2] == [("s00", "qty"), ("s00", "turnover")]
    assert_allclose(panel.sales[1::2], SALES)


def test_two_unrelated_dates_are_asked_about():
    table = frame(SALES[0]).rename({"date": "ordered"})
    table = pl.concat([table.with_columns(shipped=pl.col("ordered") + timedelta(days)) for days in (0, 7)])
    with pytest.raises(sc.InputError, match="--date"):
        sc.read(table.with_columns(pl.col("shipped").shuffle(0)))


def test_a_column_for_each_series_reads_as_the_long_form():
    wide = pl.DataFrame({"#": range(1, 21), "date": dates(20), "year": 2021, "month": dates(20).dt.month()})
    panel = sc.read(
        wide.with_columns(pl.Series(name, row) for name, row in zip(["A", "B", "Store 12"], SALES, strict=False))
    )
    assert panel.labels["series"].texts() == ["A", "B", "Store 12"]
    assert_allclose(panel.sales, SALES[:3])


def test_a_year_to_a_row_and_a_month_to_a_column(read):
    months = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".replace(" ", ",")
    panel = read(f"Year,{months},Total\n2020,{'5,' * 12}60\n2021,6,7{',' * 11}13\n")
    assert (panel.calendar.date(0), panel.sales.tolist()) == ("2020-01-01", [[5] * 12 + [6, 7]])


def test_labels_that_a_pivot_table_wrote_once_are_filled_down(read):
    rows = [f"{store * (i == 0)},{day},{i + 1}\n" for store in "ab" for i, day in enumerate(dates(4))]
    assert read("store,date,sales\n" + "".join(rows)).sales.tolist() == [[1, 2, 3, 4]] * 2
    numbered = "".join(rows).replace("a", "71").replace("b", "72")
    assert read("centre,date,sales\n" + numbered).sales.tolist() == [[1, 2, 3, 4]] * 2


@pytest.mark.parametrize(
    ("name", "cells", "options"),
    [
        ("sales", [5, "", 6, "", 7, "", "", ""], {}),
        ("boxes", [5, 6, 7, 8, "", "", "", ""], {}),
        ("boxes", [5.5, "", 6.5, "", 7.5, "", "", ""], {}),
        ("boxes", [5, "", 6, "", 7, "", "", ""], {"target": "boxes"}),
    ],
)
def test_sales_in_the_first_column_are_not_filled_down(read, name, cells, options):
    pairs = [(name, "date"), *zip(cells, dates(8), strict=True)]
    first, last = (read("".join(f"{pair[i]},{pair[1 - i]}\n" for pair in pairs), **options) for i in (0, 1))
    assert_array_equal(first.sales, last.sales)


def test_a_shop_whose_country_is_mistyped_once_is_still_one_shop(read):
    rows = departments().filter(pl.col("Store") != 2).select("country", "Store", "Dept", "Date", "Weekly_Sales")
    panel = read(rows.write_csv().replace("DE", "DE.", 1))
    assert ([key.name for key in panel.labels.keys], len(panel)) == (["Store", "Dept"], 4)


def test_where_keeps_rows_and_suggests_values():
    assert_allclose(sc.read(departments(), where=["Store=1,3", "dept=2"]).sales, SALES[[1, 5]])
    assert_allclose(sc.read(departments(), where={"country": "FR"}).sales, SALES[4:])
    with pytest.raises(sc.InputError, match="Did you mean FR"):
        sc.read(departments(), where="country=fr")


def test_fewer_keys_sum_over_the_others_with_a_note():
    panel = sc.read(departments(), keys="Store")
    assert_allclose(panel.sales, SALES[::2] + SALES[1::2])
    assert "summed over Dept" in said(panel, "summed")


@pytest.mark.parametrize("wide", [False, True])
def test_a_total_beside_its_parts_is_left_out_but_a_shop_called_total_stays(wide):
    def panel(total):
        table = pl.concat([chain(SALES[:3]), frame(total, store="Total")])
        return sc.read(table.pivot("store", index="date") if wide else table)

    assert_allclose(panel(SALES[:3].sum(axis=0).round()).sales, SALES[:3])
    assert "total_series" in kinds(panel(SALES[:3].sum(axis=0)))
    assert len(panel(SALES[3])) == 4


def test_subtotals_and_their_grand_total_are_left_out():
    leaves = departments().select(
        store=pl.col("Store").cast(str), dept=pl.col("Dept").cast(str), date="Date", sales="Weekly_Sales"
    )
    sums = [
        leaves.with_columns(**labels).group_by("store", "dept", "date").sum()
        for labels in ({"dept": pl.lit("Total")}, {"store": pl.lit("Grand Total"), "dept": pl.lit("")})
    ]
    assert_allclose(sc.read(pl.concat([leaves, *sums])).sales, SALES)


@pytest.mark.parametrize("overlap", [3, 60, 120])
def test_rows_that_two_pasted_exports_share_count_once(read, overlap):
    table = chain(SALES).sort("date")
    panel = read(table.write_csv() + table[-overlap:].write_csv())
    assert_allclose(panel.sales, SALES)
    assert f"{overlap} rows repeat" in said(panel, "repeats")


@pytest.mark.parametrize("overlap", [1, 60])
def test_rows_that_differ_for_one_series_and_date_are_asked_about(read, overlap):
    table = chain(SALES)
    with pytest.raises(sc.InputError, match=r"(?s)row 2 and .*row 122 are for the same.*--rows transactions"):
        read(pl.concat([table, table[:overlap].with_columns(pl.col("sales") + 1)]).write_csv())


def till_lines(days=56, seed=0):
    """Two stores, closed on Sundays, with a product that sells daily and two that seldom do."""
    rng, lines = RNG(seed), []
    for day in (day for day in dates(days, "day") if day.weekday() != 6):
        for store in ("north", "south"):
            for product, rate in (("bread", 9), ("cake", 0.7), ("wine", 0.4)):
                for _ in range(rng.poisson(rate)):
                    moment = datetime.combine(day, datetime.min.time()) + timedelta(
                        minutes=int(rng.integers(480, 1200))
                    )
                    lines.append((moment, store, product, rng.choice(["card", "cash"]), rng.choice([2.5, 4.0])))
    return pl.DataFrame(lines, ["time", "store", "product", "payment", "amount"], orient="row").sample(
        fraction=1, shuffle=True, seed=0
    )


@pytest.mark.parametrize("form", ["times", "dates", "receipts"])
def test_till_lines_add_up_and_a_day_with_none_is_zero_while_the_shop_traded(read, form):
    lines = till_lines()
    dated = lines.with_columns(pl.col("time").dt.date())
    table = {"times": lines, "dates": dated, "receipts": dated.with_row_index("receipt")}[form]
    panel = read(table.write_csv())
    assert [key.name for key in panel.labels.keys] == ["store", "product"]
    assert np.nansum(panel.sales) == pytest.approx(lines["amount"].sum())
    sundays = np.arange(panel.periods) % 7 == 6
    assert not np.isnan(panel.sales[:, ~sundays][:, 14:]).any()
    assert panel.closed[:, sundays][:, 2:].all()
    assert (sc.forecast(panel, 7).mean[:, 0] == 0).all()


def test_a_store_whose_last_days_are_not_in_yet_has_not_sold_nothing():
    lines = till_lines().filter((pl.col("store") == "north") | (pl.col("time") < datetime(2021, 2, 25)))
    panel = sc.read(lines)
    assert np.isnan(panel.sales[3:, -3:]).all()
    assert not panel.closed[3:, -3:].any()
    assert not np.isnan(panel.sales[:3, -3:]).any()


def test_an_export_taken_at_noon_does_not_end_in_a_slump():
    panel = sc.read(till_lines().filter(pl.col("time") < datetime(2021, 2, 26, 12)))
    assert panel.calendar.date(panel.periods - 1) == "2021-02-25"
    assert "incomplete" in kinds(panel)


def test_absent_rows_are_zero_among_small_counts_and_missing_among_steady_sales():
    counts = RNG(0).poisson(1.5, (2, 80)).astype(float)
    counts[:, [0, -1]] = 1
    assert_array_equal(sc.read(chain(counts).filter(pl.col("sales") > 0)).sales, counts)
    steady = np.where(counts > 0, 100 * noise((2, 80)), np.nan)
    assert_array_equal(sc.read(chain(steady).drop_nulls()).sales, steady)


@pytest.mark.parametrize("zone", ["offsets", "typed", "bare"])
def test_hours_keep_the_shops_clock_across_a_change(read, zone):
    hours = pl.datetime_range(
        datetime(2023, 3, 20), datetime(2023, 11, 5, 23), "1h", time_zone="Europe/Berlin", eager=True
    )
    table = pl.DataFrame({"time": hours, "sales": hours.dt.hour() + 1})
    forms = {"offsets": "%Y-%m-%dT%H:%M:%S%:z", "bare": "%Y-%m-%d %H:%M"}
    panel = sc.read(table) if zone == "typed" else read(table.write_csv(datetime_format=forms[zone]))
    odd = np.flatnonzero(panel.sales[0] != np.arange(panel.periods) % 24 + 1)
    assert [panel.calendar.date(int(hour)) for hour in odd] == ["2023-03-26 02:00", "2023-10-29 02:00"]
    assert panel.sales[0, odd[1]] == 6


def test_midnights_in_utc_are_asked_about(read):
    text = "date,sales\n2023-03-24T23:00:00Z,1\n2023-03-25T23:00:00Z,2\n2023-03-26T22:00:00Z,3\n"
    with pytest.raises(sc.InputError, match="--time-zone"):
        read(text)
    panel = read(text, time_zone="Europe/Paris")
    assert (panel.calendar.date(0), panel.sales.tolist()) == ("2023-03-25", [[1, 2, 3]])


@pytest.mark.parametrize("year", [2204, 1900, 2031])
@pytest.mark.parametrize("step", ["day", "week", "month"])
def test_one_mistyped_year_is_an_error_that_names_its_row(read, year, step):
    table = chain(SALES, step)
    table[47, "date"] = date(year, 3, 4)
    with pytest.raises(sc.InputError, match=f"row 49: the date {year}-03-04"):
        read(table.write_csv())


def test_a_week_dated_a_day_early_is_still_that_week():
    table = frame(SALES[0])
    table[7, "date"] -= timedelta(1)
    panel = sc.read(table)
    assert_allclose(panel.sales, SALES[:1])
    assert "dates_moved" in kinds(panel)


def test_inspect_counts_what_is_wrong():
    sales = np.full((4, 80), 9.0)
    sales[0, [5, 6]], sales[0, 9], sales[0, 11], sales[1, :50], sales[2, 30:] = np.nan, 0, -3, np.nan, np.nan
    table = chain(sales).drop_nulls()
    facts = sc.inspect(pl.concat([table, table[-2:]]), absent="missing").to_polars()
    assert facts.select("gaps", "zeros", "negatives", "repeats", "short", "late", "stopped").rows() == [
        (2, 1, 1, 0, False, False, False),
        (0, 0, 0, 0, True, True, False),
        (0, 0, 0, 0, True, False, True),
        (0, 0, 0, 2, False, False, False),
    ]


@pytest.mark.parametrize("stores", [["101", "102", "205"], ["2001", "2002", "2003"]])
def test_columns_may_be_named_for_numbered_stores(read, stores):
    panel = read(pl.DataFrame({"week": dates(20), **dict(zip(stores, SALES, strict=False))}).write_csv())
    assert panel.labels["series"].texts() == stores
    assert_allclose(panel.sales, SALES[:3])


def test_names_that_look_the_same_are_one_series(read):
    names = ["Köln Süd", "Köln\xa0Süd", "Ko\u0308ln Süd", " Köln  Süd"]
    panel = read("store,date,sales\n" + "".join(f"{name},{day},1\n" for name, day in zip(names, dates(4), strict=True)))
    assert panel.sales.tolist() == [[1] * 4]


def test_summing_over_a_key_skips_its_total_and_does_not_take_an_unknown_part_for_zero():
    sales = np.array([[90.0] * 30, [10] * 30, [100] * 30])
    sales[1, 5], sales[0, -2:] = np.nan, np.nan
    table = chain(sales).with_columns(dept=np.repeat(["x", "y", "Total"], 30), store=pl.lit("a"))
    assert_allclose(sc.read(table, keys="store").sales, [[100] * 28 + [np.nan] * 2])


def test_a_dated_footer_is_no_series(read):
    assert_allclose(read(chain(SALES).write_csv() + f"2021-05-17,{SALES.sum():.2f},Total\n").sales, SALES)


def test_a_basket_measure_does_not_make_pasted_rows_transactions(read):
    table = chain(SALES).with_columns(basket=pl.col("sales") / 7, avg_ticket=3)
    assert_allclose(read(table.write_csv() + table[-30:].write_csv(include_header=False)).sales, SALES)


@pytest.mark.parametrize(
    "names",
    [["CA", "NY", "TX"], ["Premium", "Standard", "Value"], ["Bay Area", "Boston", "Texas"], ["DK", "NO", "Outlet"]],
)
def test_a_series_is_not_lost_for_its_name(names):
    assert_allclose(
        sc.read(pl.DataFrame({"date": dates(20), **dict(zip(names, SALES, strict=False))})).sales, SALES[:3]
    )


def test_where_holds_for_the_plan_too_whatever_its_case():
    table = chain(SALES, promo=np.arange(20) % 2)
    plan = table.select(pl.col("store").str.to_uppercase(), date=pl.lit(dates(21)[20]), promo=1).unique()
    panel = sc.read(table, where="store=s01", influencers="promo", future=plan)
    assert (panel.labels.identities(), panel.influencers[0].values(20, 21).tolist()) == ([("s01",)], [[1]])


def test_a_format_with_an_offset_takes_the_time_zone(read):
    text = "when,sales\n01012024 08+0000,1\n01012024 09+0000,2\n"
    assert read(text, date_format="%d%m%Y %H%z", time_zone="Asia/Tokyo").calendar.date(0) == "2024-01-01 17:00"
