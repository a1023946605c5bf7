"""A partitioned run gives what the whole run does, wherever no model pools."""

import gzip
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from made import assert_same, chain, kinds, noise, week, weeks
from polars.testing import assert_frame_equal

import storecast as sc
from storecast.cli.main import main
from storecast.cluster import merging, splitting, survey, totals
from storecast.core import memory

NAIVE = {"model": "seasonal-naive", "horizon": 6}
RANGES = ("p10", "p50", "p90")


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(splitting, "CHUNK_CELLS", 8000)
    monkeypatch.setattr(merging, "MERGED_ROWS", 50)
    monkeypatch.setattr(totals, "BUCKET_VALUES", 20_000)


def agree(source, by="country", **options):
    whole, parted = (sc.forecast(source, partition_by=each, **NAIVE | options) for each in (None, by))
    assert_same(parted.to_polars().drop(RANGES), whole.to_polars().drop(RANGES))
    return parted, whole


@pytest.mark.parametrize("by", ["country", "dept", "store,dept"])
def test_the_table_is_sorted_by_its_keys_whatever_the_partitions(file, by):
    parted, whole = agree(file, by)
    assert_same(parted.to_polars(), whole.to_polars())
    assert parted.notes == whole.notes


@pytest.mark.parametrize("model", ["auto", "structural"])
def test_a_model_pools_within_a_partition(file, model):
    parted = sc.forecast(file, 6, model, partition_by="country").to_polars()
    alone = sc.forecast(file, 6, model, where="country=FR", attributes="country").to_polars()
    assert_same(parted.join(alone, ["store", "dept"], "semi"), alone)


def test_every_kind_of_input_gives_the_same(sales, file, tmp_path):
    expected = sc.forecast(file, partition_by="country", **NAIVE).to_polars()
    mixed = sales.sample(fraction=1, shuffle=True, seed=0)
    european = mixed.with_columns(
        pl.col("date").dt.strftime("%d/%m/%Y"), pl.col("sales").cast(str).str.replace(".", ",", literal=True)
    )
    text = "Ventes générées\n\n" + european.write_csv(separator=";") + ";;;;\nTotal;1234,5;;;\n"
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(text.encode("cp1252")))
    mixed.write_excel(tmp_path / "a.xlsx")
    mixed.write_delta(tmp_path / "delta")
    for (country,), rows in mixed.partition_by("country", as_dict=True, include_key=False).items():
        (folder := tmp_path / "hive" / f"country={country}").mkdir(parents=True)
        rows.write_parquet(folder / "part-0.parquet")
    (tmp_path / "years").mkdir()
    weeks(sales, 0, 50).write_parquet(tmp_path / "years" / "1.parquet")
    weeks(sales, 50, 200).rename(str.upper).write_csv(tmp_path / "years" / "2.csv")
    sales.pivot("date", index=["country", "store", "dept"]).write_csv(tmp_path / "wide.csv")
    names = "a.csv.gz", "a.xlsx", "delta", "hive", "years", "wide.csv"
    for source in (mixed, mixed.lazy(), sc.read(sales), *(tmp_path / name for name in names)):
        assert_same(sc.forecast(source, partition_by="country", **NAIVE).to_polars(), expected)


def test_each_file_can_be_a_partition(sales, tmp_path):
    for (store,), rows in sales.filter(dept="ski").partition_by("store", as_dict=True).items():
        rows.select("date", "sales").write_csv(tmp_path / f"{store}.csv")
    assert agree(tmp_path, "file", keys="file")[0].partitions == 12


def test_partitions_that_begin_late_or_end_early_share_the_calendar(sales):
    late, early = (
        (pl.col("country") == "FR") & (pl.col("date") < week(40)),
        (pl.col("country") == "NL") & (pl.col("date") > week(116)),
    )
    sales = sales.filter(~late, ~early)
    assert agree(sales)[0].to_polars()["date"].min() == week(120)
    agree(sales, step="month", horizon=2)
    parted, whole = (sc.clean(sales, partition_by=by).to_polars() for by in ("country", None))
    assert_same(parted.select("store", "dept", "date", "original"), whole.select("store", "dept", "date", "original"))
    assert "partition_skipped" in kinds(agree(sales, cutoff=week(30))[0])


def test_what_one_partition_leaves_in_doubt_another_settles(tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "SAMPLE_ROWS", 7)
    days = [date(2023, 1, 1) + timedelta(n) for n in range(43)]
    lines = [f"a;{day:%d/%m/%Y};1200,5" for day in days] + [
        f"{s};{day:%d/%m/%Y};1.200" for s in "bcdefghijk" for day in days[-12:]
    ]
    (file := tmp_path / "sales.csv").write_text("\n".join(["store;day;sales", *lines]))
    table = agree(file, "store")[0].to_polars()
    assert table["forecast"].min() == 1200
    assert table["date"].min() == date(2023, 2, 13)


def test_absent_rows_mean_the_same_everywhere():
    rows = np.random.default_rng(0).poisson([[0.7], [0.7], [0.7], [900]], (4, 100))
    sales = chain(rows).filter(pl.col("sales") > 0, (pl.col("store") != "s03") | (pl.col("date") != week(50)))
    assert "--absent zero" in agree(sales, "store")[0].notes[0].message
    assert sc.clean(sales, partition_by="store").to_polars().filter(store="s03", date=week(50))["original"].item() == 0


def test_a_till_is_summed_and_its_last_hours_are_left_out():
    rng, start = np.random.default_rng(0), datetime(2023, 1, 2)
    minutes = [day * 1440 + int(m) for day in range(40) for m in rng.integers(480, 1200 if day < 39 else 560, 30)]
    till = pl.DataFrame(
        {
            "time": [start + timedelta(minutes=m) for m in minutes],
            "station": rng.choice(["a", "b"], 1200),
            "litres": rng.uniform(5, 60, 1200),
        }
    )
    assert agree(till, "station")[0].to_polars()["date"].min() == date(2023, 2, 10)


@pytest.mark.parametrize("by", ["store", "dept", "country"])
def test_a_total_that_stands_beside_its_parts_does_not_count_twice(sales, by):
    total = sales.group_by("date").agg(
        pl.sum("sales"), store=pl.lit("Total"), dept=pl.lit("All"), country=pl.lit("All")
    )
    assert "total_series" in kinds(agree(pl.concat([sales, total]), by)[0])


def test_keys_can_leave_out_a_label_and_where_can_leave_out_rows(file):
    agree(file, keys="store")
    assert agree(file, where="dept=ski,country=FR,country=NL", keys="store")[0].partitions == 2
    with pytest.raises(sc.InputError, match="no row has dept=sky"):
        sc.forecast(file, partition_by="country", where="dept=ski,sky")


def test_totals_across_partitions_add_up_and_have_the_ranges_of_the_whole(sales):
    sales = sales.with_columns(pl.col("sales") * pl.Series(np.tile(noise(120, 0.03), 36)))
    for per in (None, "month"):
        parted, whole = (
            each.to_polars() for each in agree(sales, totals=["dept,country", "dept", "store", "all"], per=per)
        )
        widths = (
            table.group_by("level").agg((pl.col("p90") - pl.col("p10")).sum()).sort("level")["p90"]
            for table in (parted, whole)
        )
        assert np.divide(*map(np.asarray, widths)) == pytest.approx(1, abs=0.07)


def test_partitions_do_not_share_their_own_noise():
    short = chain(100 * noise((30, 3)), "month")  # too short to show any correlation
    parted, whole = (
        each.to_polars().filter(level="all")
        for each in agree(
            short.with_columns(sales=pl.when(pl.col("date") == pl.max("date")).then("sales")), "store", totals="all"
        )
    )
    assert (parted["p90"] - parted["p10"]).sum() == pytest.approx((whole["p90"] - whole["p10"]).sum(), rel=0.1)


def test_reconciled_totals_still_add_up(file):
    table = sc.forecast(file, 4, "structural", partition_by="country", totals="dept", reconcile="mint").to_polars()
    sums = table.group_by("level").agg(pl.sum("forecast"))["forecast"]
    assert sums[0] == pytest.approx(sums[1])


@pytest.mark.parametrize(
    "options", [{}, {"by": "dept,ahead"}, {"totals": ["dept", "all"], "by": "country"}, {"per": "month"}]
)
def test_a_backtest_scores_all_series_together(sales, options):
    sales = sales.filter((pl.col("country") != "NL") | (pl.col("date") > week(104)))
    parted, whole = (
        sc.backtest(sales, [sc.models.SeasonalNaive(), "seasonal-naive"], 8, windows=2, partition_by=by, **options)
        for by in ("country", None)
    )
    drawn = "totals" in options or "per" in options
    exact = pl.exclude(
        "seconds", *["wape", "local_wape", "median_wape", "mape", "mae", "mase", "wql", "coverage", *RANGES] * drawn
    )
    for one, other in ((parted, whole), (parted.predictions, whole.predictions)):
        assert_frame_equal(one.to_polars().select(exact), other.to_polars().select(exact), rel_tol=1e-9)
    assert parted.to_polars()["wql"].mean() == pytest.approx(whole.to_polars()["wql"].mean(), rel=0.05)


def test_each_partition_gets_its_own_plan_and_new_stores(sales):
    sales = sales.with_columns(promo=(pl.col("date").dt.week() % 5 == 0).cast(int)).with_columns(
        pl.col("sales") * (1 + pl.col("promo"))
    )
    known, ahead = (
        weeks(sales, 0, 114),
        weeks(sales, 114, 120).drop("sales").with_columns(promo=(pl.col("store") == "001").cast(int)),
    )
    opening = ahead.filter(store="000").with_columns(store=pl.lit("099"))
    options = {"horizon": 6, "model": "structural", "influencers": "promo", "partition_by": "country"}
    expected = sc.forecast(pl.concat([known, ahead], how="diagonal"), **options).to_polars()
    for plan in (ahead, ahead.drop("country"), ahead.drop("country", "dept").unique()):
        assert_same((result := sc.forecast(known, future=plan, **options)).to_polars(), expected)
        assert "plan_unmatched" not in kinds(result)
    plan = pl.concat([ahead.drop("country"), opening], how="diagonal")
    table = sc.forecast(known, future=plan, **options).to_polars()
    assert table.filter(pl.col("forecast") > 0, store="099").height == 18
    assert table.height == expected.height + 18
    assert "plan_unmatched" in kinds(sc.forecast(known, future=plan.drop("country"), **options))
    for by in ("country", None):
        with pytest.raises(sc.InputError, match="store is empty"):
            sc.forecast(
                known, future=ahead.with_columns(pl.col("store").replace("001", None)), **options | {"partition_by": by}
            )


def test_disruptions_are_declared_and_found_for_the_right_partition(sales):
    hit = (pl.col("country") == "FR") & pl.col("date").is_between(week(70), week(76))
    sales = sales.with_columns(pl.col("sales") * pl.when(hit).then(0.1).otherwise(1))
    found = sc.clean(sales, partition_by="country").detected.to_polars()
    assert found.select("country", "start").rows() == [("FR", week(70))]
    declared = sc.clean(sales, partition_by="country", disruptions=found)
    assert "span_unmatched" not in kinds(declared)
    assert declared.to_polars().filter(reason="disruption").height == 7 * 12
    assert "span_unmatched" in kinds(
        sc.clean(sales, partition_by="country", disruptions=found.with_columns(country=pl.lit("FX")))
    )


def test_errors_name_the_row_of_the_file(sales, tmp_path):
    texts = sales.cast({"sales": str})
    texts[4000, "sales"] = "12O"
    texts.write_csv(file := tmp_path / "sales.csv")
    with pytest.raises(sc.InputError, match=r"sales.csv, row 4002, column sales: '12O'"):
        sc.forecast(file, partition_by="country", out=tmp_path / "out.csv")
    assert [each.name for each in tmp_path.iterdir()] == ["sales.csv"]


def test_a_series_in_two_partitions_is_refused(sales):
    with pytest.raises(sc.InputError, match=r"(?s)has rows in two partitions.*--keys country,dept"):
        sc.forecast(sales, partition_by="country", keys="dept")
    with pytest.raises(sc.InputError, match="Did you mean country"):
        sc.forecast(sales, partition_by="county")


def test_input_too_large_for_memory_is_told_to_partition(file, monkeypatch):
    monkeypatch.setattr(memory, "ROW_BYTES", 100_000)
    monkeypatch.setattr(memory, "memory_limit", lambda: 2e8)
    with pytest.raises(sc.InputError, match=r"(?s)4,320 rows.*--partition-by"):
        sc.forecast(file)


def test_the_command_line_writes_every_format(file, tmp_path, capfd):
    command = ["forecast", str(file), "--model", "seasonal-naive", "--horizon", "6", "--partition-by", "country"]
    expected = sc.forecast(file, **NAIVE).to_polars()
    for name, read in {"a.parquet": pl.read_parquet, "a.xlsx": pl.read_excel, "a.delta": pl.read_delta}.items():
        for _ in range(2):
            assert main([*command, "--out", str(tmp_path / name)]) == 0
        assert_same(read(str(tmp_path / name)).sort("store", "dept", "date"), expected)
    assert not list(tmp_path.glob(".*"))
    capfd.readouterr()
    assert main(command) == 0
    assert_same(pl.read_csv(capfd.readouterr().out.encode(), schema=expected.schema), expected)
    for flags in (["--report", str(tmp_path / "a.html")], ["--save", str(tmp_path / "model")]):
        assert main([*command, *flags]) == 2
    assert main(["forecast", str(file), "--cluster", "local"]) == 2
