import gzip
import subprocess
import sys
import zipfile
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
import xlwt
from made import chain, kinds, noise
from numpy.testing import assert_allclose

import storecast as sc
from storecast.core import limits

SALES = (100 * noise((2, 12))).round(2)
TABLE = chain(SALES)


def as_pandas(table):
    return pd.DataFrame(table.to_dict(as_series=False))


def write_xls(path):
    book = xlwt.Workbook()
    sheet, day = book.add_sheet("Sales"), xlwt.easyxf(num_format_str="DD/MM/YYYY")
    for row, cells in enumerate([TABLE.columns, *TABLE.rows()]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell, *[day] * isinstance(cell, date))
    book.save(path)


WRITERS = {
    "tsv": lambda path: TABLE.write_csv(path, separator="\t"),
    "csv.gz": lambda path: path.write_bytes(gzip.compress(TABLE.write_csv().encode())),
    "jsonl": TABLE.write_ndjson,
    "json": TABLE.write_json,
    "xlsx": TABLE.write_excel,
    "xls": write_xls,
    "ods": lambda path: as_pandas(TABLE).to_excel(path, engine="odf"),
    "misnamed.xls": TABLE.write_csv,
}


def check(panel):
    assert panel.labels.identities() == [("s00",), ("s01",)]
    assert panel.calendar.date(0) == "2021-01-04"
    assert_allclose(panel.sales, SALES)


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_reads_the_same(tmp_path, suffix):
    WRITERS[suffix](path := tmp_path / f"sales.{suffix}")
    check(sc.read(path))


def test_a_folder_a_glob_and_a_list_join_files_of_any_spelling(tmp_path):
    TABLE[:15].write_parquet(tmp_path / "a.parquet")
    TABLE[13:].select(STORE="store", Sales="sales", Date="date").write_csv(tmp_path / "b.csv", date_format="%d.%m.%Y")
    (tmp_path / "~$b.csv").write_text("a lock")
    for source in (tmp_path, str(tmp_path / "*"), [tmp_path / "a.parquet", tmp_path / "b.csv"]):
        check(sc.read(source))


def test_a_file_for_each_store_makes_the_files_the_key(tmp_path):
    for (store,), rows in TABLE.group_by("store"):
        rows.drop("store").write_csv(tmp_path / f"{store}.csv")
    check(sc.read(tmp_path))


def test_an_error_names_the_file_that_holds_it(tmp_path):
    TABLE[:12].write_csv(tmp_path / "a.csv")
    (tmp_path / "b.csv").write_text("date,sales,store\n2021-01-04,1,s01\n2021-01-11,2x,s01\n")
    with pytest.raises(sc.InputError, match=r"b\.csv, row 3"):
        sc.read(tmp_path)


def test_standard_input_is_a_file_too():
    command = [sys.executable, "-m", "storecast", "inspect", "-"]
    done = subprocess.run(command, input=TABLE.write_csv(), capture_output=True, text=True, check=True)
    assert "24 rows: 2 series over 12 weeks" in done.stderr


@pytest.mark.parametrize(
    "frame",
    [
        as_pandas(TABLE).rename(columns={"store": "unique_id", "date": "ds", "sales": "y"}),
        as_pandas(TABLE).set_index("date"),
        as_pandas(TABLE).set_index(["store", "date"])["sales"],
        pd.DataFrame(SALES.T, pd.date_range("2021-01-04", periods=12, freq="7D"), ["s00", "s01"]),
        pd.DataFrame(SALES, ["s00", "s01"], pd.date_range("2021-01-04", periods=12, freq="7D")),
    ],
)
def test_data_frames_need_no_options(frame):
    check(sc.read(frame))


def test_prophets_frame_and_a_series_of_periods_need_no_options():
    prophet = pd.DataFrame({"ds": ["2021-01-31", "2021-02-28"], "y": [1, 2], "cap": 9})
    for source in (prophet, pd.Series([1, 2], pd.period_range("2021-01", periods=2, freq="M"))):
        panel = sc.read(source)
        assert (panel.calendar.step, panel.sales.tolist()) == ("month", [[1, 2]])


def test_the_sheet_with_the_sales_is_found_and_two_are_asked_about(tmp_path):
    def book(**sheets):
        with pd.ExcelWriter(tmp_path / "book.xlsx") as writer:
            for name, table in sheets.items():
                as_pandas(table).to_excel(writer, sheet_name=name, index=False)
        return tmp_path / "book.xlsx"

    check(sc.read(book(About=pl.DataFrame({"topic": ["units"], "is": ["euros"]}), Data=TABLE)))
    with pytest.raises(sc.InputError, match=r"(?s)North, South.*--sheet"):
        sc.read(path := book(North=TABLE[:3], South=TABLE))
    check(sc.read(path, sheet="south"))


def test_very_small_numbers_keep_their_digits_in_a_workbook(tmp_path):
    TABLE.with_columns(pl.col("sales") * 1e-8).write_excel(tmp_path / "tiny.xlsx")
    assert_allclose(sc.read(tmp_path / "tiny.xlsx").sales, SALES * 1e-8)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_labels_come_back_as_they_went(tmp_path, suffix):
    labels = sorted(["=1+1", "'=1+1", "'tis", "@home", "-7", "+cmd|x", "<b>x", "007", "7", "1E5", "NA", "東京", "Ж"])
    table = pl.DataFrame({"store": labels}).join(TABLE[:3].drop("store"), how="cross")
    sc.forecast(table, 3).write(path := tmp_path / f"out.{suffix}")
    again = sc.read(path, target="forecast", sheet="forecast" if suffix == "xlsx" else None)
    assert again.labels["store"].texts() == labels


def test_the_workbook_is_one_to_keep(tmp_path):
    result = sc.forecast(TABLE.with_columns(pl.col("store").replace("s00", "=1+1"), pl.col("sales") * 50), 3)
    result.write(tmp_path / "out.xlsx")
    long, wide = openpyxl.load_workbook(tmp_path / "out.xlsx")
    assert [(cell.data_type, cell.number_format) for cell in long[2][:3]] == [
        ("s", "@"),
        ("d", "yyyy-mm-dd"),
        ("n", "#,##0"),
    ]
    assert (long.freeze_panes, wide.freeze_panes) == ("C2", "B2")
    assert [cell.value.date() for cell in wide[1][1:]] == result.dates.tolist()
    assert_allclose([[cell.value for cell in row[1:]] for row in wide[2:3]], result.mean)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\n \n", "is empty"),
        (b"date,store,sales\n", "no rows under its header"),
        (b"%PDF-1.7 ...", "is a PDF"),
        (b"<html><table>", "web page"),
        (b"PK\x03\x04 cut short", "cannot be read"),
        (b"PAR1 cut short", "cannot be read"),
        (gzip.compress(b"date,sales\n" * 99, mtime=0)[:30], "cannot be read"),
        (np.random.default_rng(0).bytes(5000), "not text"),
        (b"name,size\na,1\nb,2\n", "no column of dates"),
        (b"date,sales\n2020-01-13,1,234\n2020-01-14,5\n2020-01-15,5\n", "row 2 has more cells"),
        (b"date,sales\n2020-01-13,1\n2020-02-30,2\n2020-01-15,3\n", "row 3, column date: '2020-02-30' is not a date"),
        (b"date,sales\n2O20-01-13,1\n2020-01-14,2\n2020-01-15,3\n", "row 2, column date"),
        (b"date,sales\n2020-01-13,1\n,2\n2020-01-15,3\n2020-01-16,3\n", "row 3, column date: the date is missing"),
    ],
)
def test_what_is_not_a_table_of_sales_gets_one_clear_message(read, content, message):
    with pytest.raises(sc.InputError, match=message):
        read(content)


def test_an_encoding_is_found_where_it_first_shows_and_can_be_named(read):
    text = "store,date,sales\n" + "".join(f"s{i},2020-01-01,1\n" for i in range(250_000)) + "Zürich,2020-01-01,1\n"
    for encoding in ("cp1252", "utf-8"):
        assert "Zürich" in read(text.encode(encoding), keys="store").labels["store"].values
    assert (
        read("store,date,sales\nŁódź,2020-01-01,1\n".encode("cp1250"), encoding="cp1250").labels.describe(0)
        == "store Łódź"
    )


def test_an_archive_that_unpacks_beyond_reason_is_refused(tmp_path, read, monkeypatch):
    monkeypatch.setattr(limits, "ANY_UNPACKED", 1_000_000)
    with zipfile.ZipFile(tmp_path / "bomb", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sheet.xml", b"0" * 2_000_000)
    for content in ((tmp_path / "bomb").read_bytes(), gzip.compress(b"0" * 2_000_000)):
        with pytest.raises(sc.InputError, match="over 1 MB"):
            read(content)


def test_keys_that_make_a_series_of_each_row_are_refused():
    table = pl.DataFrame({"receipt": np.arange(120_000), "date": np.datetime64("2020-01-01") + np.arange(120_000) % 50})
    with pytest.raises(sc.InputError, match=r"(?s)120,000 series.*receipt or a row number"):
        sc.read(table.with_columns(sales=1), keys="receipt")


def test_files_beside_the_sales_may_be_spelt_in_their_own_way(tmp_path, read):
    (tmp_path / "plan.csv").write_text("Plan for April\n\nWeek;PROMO\n05.04.2021;ja\n12.04.2021;nein\n", "utf-16")
    (tmp_path / "events.csv").write_text("Event,From,To\nfair,01/02/2021,07/02/2021\n")
    (tmp_path / "works.csv").write_text("start\tend\tstore\n11 Jan 2021\t17 Jan 2021\ts01\n")
    text = TABLE.with_columns(promo=0).write_csv(date_format="%d/%m/%Y")
    beside = {"future": "plan.csv", "events": "events.csv", "disruptions": "works.csv"}
    panel = read(text, influencers="promo", **{option: tmp_path / name for option, name in beside.items()})
    assert panel.influencers[0].values(13, 15).tolist() == [[1, 0]] * 2
    assert np.flatnonzero(panel.influencers[1].values(0, 12)[0]).tolist() == [4]
    assert np.argwhere(panel.disruptions.values(0, 12)).tolist() == [[1, 1]]
    assert "guessed" in kinds(panel)


def test_exports_that_overlap_count_once_whatever_their_names(tmp_path):
    table = TABLE.rename({"store": "plant", "sales": "Income"}).sort("date")
    table[:20].write_csv(tmp_path / "2020.csv")
    table.write_csv(tmp_path / "2021.csv")
    check(sc.read(tmp_path))


def test_a_file_that_names_its_sales_otherwise_is_not_passed_over(tmp_path):
    TABLE[:12].write_csv(tmp_path / "a.csv")
    TABLE[12:].rename({"sales": "Revenue"}).write_csv(tmp_path / "b.csv")
    with pytest.raises(sc.InputError, match=r"b\.csv has no column sales"):
        sc.read(tmp_path)


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("Event Name,Start Date,End Date\nfair,2021-01-04,2021-01-13\n\nfrom the council\n", 10),
        ("name,date_from,date_to\nfair,2021-01,2021-02\n", 56),
        ("name,starts,finish\nfair,2021-W02,2021-W03\n", 14),
        ("holiday,ds\nfair,2021-01-06\n", 1),
    ],
)
def test_an_event_lasts_as_long_as_its_file_says(tmp_path, text, days):
    (tmp_path / "events.csv").write_text(text)
    assert 7 * sc.read(TABLE, events=tmp_path / "events.csv").influencers[0].table.sum() == pytest.approx(days)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,start,end\na,2021-01-04,2021-01-05\nb,2021-02-31,2021-03-10\n", "row 3.*2021-02-31"),
        ("name,start,end\na,2021-01-04,2204-01-05\n", "row 2.*5 years"),
        ("name,start,end,shop\na,2021-01-04,2021-01-05,s00\n", "Did you mean store"),
    ],
)
def test_a_faulty_event_is_an_error(tmp_path, text, message):
    (tmp_path / "events.csv").write_text(text)
    with pytest.raises(sc.InputError, match=message):
        sc.read(TABLE, events=tmp_path / "events.csv")
