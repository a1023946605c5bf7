"""One panel, written in many mixed ways, reads back the same."""

import csv
import gzip
import io
from datetime import date

import numpy as np
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from made import dates, noise
from numpy.testing import assert_allclose

import storecast as sc

STORES = ["007", "7", "1E5", "NA", "Zürich, Süd", 'the "Mall"']
WEEKS = dates(20, start=date(2020, 11, 6)).to_list()
SALES = (np.array([[3], [40], [900], [2500], [1.5e6], [70]]) * noise((6, 20), 0.2)).round(2)
SALES[1, 4], SALES[2, 9] = -120, np.nan

DATES = {
    "iso": lambda d: d.isoformat(),
    "midnight": lambda d: f"{d} 00:00:00",
    "offset": lambda d: f"{d}T00:00:00+01:00",
    "day first": lambda d: f"{d:%d/%m/%Y}",
    "month first": lambda d: f"{d.month}/{d.day}/{d.year}",
    "short": lambda d: f"{d:%d.%m.%y}",
    "named": lambda d: f"{d.day}-{d:%b-%y}",
    "long": lambda d: f"{d:%A, %B} {d.day}, {d.year}",
    "packed": lambda d: f"{d:%Y%m%d}",
    "serial": lambda d: str((d - date(1899, 12, 30)).days),
    "half respelt": lambda d: f"{d:%m-%d-%Y}" if d.day <= 12 else f"{d.month}/{d.day}/{d.year}",
}
NUMBERS = {
    "plain": lambda x: f"{x:.2f}",
    "comma": lambda x: f"{x:.2f}".replace(".", ","),
    "thousands": lambda x: f"{x:,.2f}",
    "german": lambda x: f"{x:,.2f}".translate(str.maketrans(",.", ".,")),
    "french": lambda x: f"{x:,.2f} €".translate(str.maketrans(",.", "\xa0,")),
    "swiss": lambda x: f"CHF {x:,.2f}".replace(",", "'"),
    "accounts": lambda x: f"${x:,.2f}" if x >= 0 else f"(${-x:,.2f})",
    "trailing minus": lambda x: f"{abs(x):.2f}" + "-" * bool(x < 0),
}


@st.composite
def spelt(draw):
    day, number = (forms[draw(st.sampled_from(list(forms)))] for forms in (DATES, NUMBERS))
    empty = draw(st.sampled_from(["", "n/a", "-", "NULL"]))
    name = draw(st.sampled_from([str, str.upper, lambda text: f" {text.title()} "]))
    cells = [[empty if np.isnan(x) else number(x) for x in row] for row in SALES]
    if draw(st.booleans()):
        header = [name("store"), *map(day, WEEKS)]
        rows = [[store, *row] for store, row in zip(STORES, cells, strict=True)]
        total = ["Total", *(number(x) for x in np.nansum(SALES, axis=0))]
    else:
        order = draw(st.permutations(range(3)))
        rows = [[STORES[i], day(WEEKS[t]), cells[i][t]] for i, t in np.ndindex(SALES.shape)]
        rows = [rows[i] for i in np.random.default_rng(draw(st.integers(0, 9))).permutation(len(rows))]
        header, total = [*map(name, ["store", "week", "turnover"])], ["Total", "", number(np.nansum(SALES))]
        header, total, *rows = ([row[i] for i in order] for row in (header, total, *rows))
    above = draw(st.sampled_from([[], [["Weekly sales"], []], [["Report 12"], ["Exported", "2021-03-30"], []]]))
    below = draw(st.sampled_from([[], [total], [[], ["Source: finance, unaudited"]], [[], total, [], []]]))
    return [*above, header, *rows[:3], *draw(st.sampled_from([[], [[]]])), *rows[3:], *below]


def check(panel):
    assert panel.labels.identities() == [(store,) for store in sorted(STORES)]
    assert panel.calendar.dates(0, panel.periods).tolist() == WEEKS
    assert_allclose(panel.sales, SALES[np.argsort(STORES)], rtol=1e-12)


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(
    rows=spelt(),
    separator=st.sampled_from(",;\t|"),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    pack=st.sampled_from([bytes, gzip.compress]),
)
def test_any_text_file_reads_as_the_clean_one(tmp_path_factory, rows, separator, line_end, quoting, encoding, pack):
    text, path = io.StringIO(), tmp_path_factory.getbasetemp() / "spelt.csv"
    csv.writer(text, delimiter=separator, lineterminator=line_end, quoting=quoting).writerows(rows)
    path.write_bytes(pack(text.getvalue().encode(encoding)))
    check(sc.read(path))


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(rows=spelt(), margin=st.integers(0, 2))
def test_any_sheet_of_text_reads_as_the_clean_one(tmp_path_factory, rows, margin):
    with xlsxwriter.Workbook(path := tmp_path_factory.getbasetemp() / "spelt.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number + margin, margin, row)
    check(sc.read(path))


@pytest.mark.parametrize(
    ("texts", "first", "step"),
    [
        (["05/02/2010", "12/02/2010", "19/02/2010"], "2010-02-05", "week"),
        (["05/02/2010", "12/02/2010"], "2010-02-05", "week"),
        (["01/11/2010", "01/12/2010", "01/01/2011", "01/02/2011"], "2010-11-01", "month"),
        (["11/01/2010", "12/01/2010", "01/01/2011", "02/01/2011"], "2010-11-01", "month"),
        (["5-Feb-10", "6-Feb-10"], "2010-02-05", "day"),
        (["Feb 2010", "Mar 2010"], "2010-02-01", "month"),
        (["Dec-09", "Jan-10"], "2009-12-01", "month"),
        (["März 2010", "April 2010", "Mai 2010"], "2010-03-01", "month"),
        (["1er févr. 2010", "2 févr. 2010"], "2010-02-01", "day"),
        (["2010-W05", "2010-W06"], "2010-02-01", "week"),
        (["2020-W53", "2021-W01"], "2020-12-28", "week"),
        (["201002", "201003"], "2010-02-01", "month"),
        (["201011", "201012", "201013", "201014"], "2010-03-15", "week"),
        (["2010-02", "2010-03"], "2010-02-01", "month"),
        (["02/2010", "03/2010"], "2010-02-01", "month"),
        (["2010Q1", "2010Q2"], "2010-01-01", "quarter"),
        (["Q4 2010", "Q1 2011"], "2010-10-01", "quarter"),
        (["2010", "2011"], "2010-01-01", "year"),
        (["40214", "40221"], "2010-02-05", "week"),
        (["1265328000", "1265414400"], "2010-02-05", "day"),
        (["2010年2月5日", "2010年2月6日"], "2010-02-05", "day"),
        (["2/25/2010 11:00 PM", "2/26/2010 12:00 AM", "2/26/2010 1:00 AM"], "2010-02-25 23:00", "hour"),
        (["03-12-2015", "3/13/2015", "3/14/2015"], "2015-03-12", "day"),
        (["2015-11-03 00:00:00", "2015-12-03 00:00:00", "3/13/2015", "3/14/2015"], "2015-03-11", "day"),
    ],
)
def test_dates_are_read_right(read, texts, first, step):
    panel = read("date,sales\n" + "".join(f"{text},{i + 5}\n" for i, text in enumerate(texts)))
    assert (panel.calendar.date(0), panel.calendar.step) == (first, step)
    assert panel.sales.tolist() == [list(range(5, 5 + len(texts)))]


@pytest.mark.parametrize(
    ("text", "first", "step"),
    [
        ("Year,Month,Sales\n2010,12,5\n2011,1,6\n", "2010-12-01", "month"),
        ("Monat;Jahr;Umsatz\nDezember;2010;5\nJanuar;2011;6\n", "2010-12-01", "month"),
        ("year,week,sales\n2020,53,5\n2021,1,6\n", "2020-12-28", "week"),
        ("year,quarter,sales\n2020,Q4,5\n2021,Q1,6\n", "2020-10-01", "quarter"),
        ("year,month,day,sales\n2020,2,29,5\n2020,3,1,6\n", "2020-02-29", "day"),
        ("date,hour,sales\n2020-02-29,22,5\n2020-02-29,23,6\n", "2020-02-29 22:00", "hour"),
    ],
)
def test_a_date_may_come_in_parts(read, text, first, step):
    panel = read(text)
    assert (panel.calendar.date(0), panel.calendar.step, panel.sales.tolist()) == (first, step, [[5, 6]])


def test_dates_that_are_regular_either_way_are_asked_about(read):
    text = "date,sales\n" + "".join(f"01/{month:02d}/2020,5\n" for month in range(1, 13))
    with pytest.raises(sc.InputError, match="--date-format %d/%m/%Y or --date-format %m/%d/%Y"):
        read(text)
    assert [read(text, date_format=form).calendar.step for form in ("%d/%m/%Y", "%m/%d/%Y")] == ["month", "day"]


def test_an_unusual_date_format_can_be_given(read):
    assert read("d,sales\n2020.045,1\n2020.046,2\n", date="d", date_format="%Y.%j").calendar.date(0) == "2020-02-14"


@pytest.mark.parametrize(
    ("separator", "cells", "expected"),
    [
        (";", ["1.234", "987", "850", "920"], [1234, 987, 850, 920]),
        (",", ["1.234", "987", "850", "920"], [1234, 987, 850, 920]),
        (";", ["1.234", "2", "3", "1"], [1.234, 2, 3, 1]),
        (",", ["1.234", "2.345"], [1.234, 2.345]),
        (",", ['"1,234"', '"2,345"'], [1234, 2345]),
        (";", ["1.234", "1.234.567"], [1234, 1234567]),
        (";", ["0,125", "1,234"], [0.125, 1.234]),
        (";", ["12,34,567.50", "1,234"], [1234567.5, 1234]),
        (";", ["1,5E+3", "−2"], [1500, -2]),
        (";", ["117,-", "105,50", "€ -"], [117, 105.5, 0]),
        (",", ["12 kg", "１３"], [12, 13]),
    ],
)
def test_numbers_are_read_right(read, separator, cells, expected):
    text = f"date{separator}sales\n" + "".join(f"2020-01-{i + 13}{separator}{cell}\n" for i, cell in enumerate(cells))
    assert read(text).sales.tolist() == [expected]


def test_numbers_that_may_be_thousands_or_decimals_are_asked_about(read):
    text = "date;sales\n2020-01-13;1.234\n2020-01-14;2.345\n"
    with pytest.raises(sc.InputError, match="--decimal"):
        read(text)
    assert read(text, decimal=",").sales.tolist() == [[1234, 2345]]


@pytest.mark.parametrize("row", [0, 3, 5])
@pytest.mark.parametrize("cell", ["12O", "5k", "1.2.3", "12 34", "see note", "1,5"])
def test_a_mistyped_number_is_an_error_with_its_place(read, row, cell):
    lines = [f"2020-01-{i + 13};{cell if i == row else '7.25'}\n" for i in range(6)]
    with pytest.raises(sc.InputError, match=f"sales.csv, row {row + 4}, column Turnover: '{cell}'"):
        read("Report\n\ndate;Turnover\n" + "".join(lines))
