"""Against SeaweedFS."""

import subprocess
import sys

import polars as pl
import pytest
from made import assert_same, weeks

import storecast as sc
from storecast.core.places import on_disk, place
from storecast.tables.delta import scan_delta

NAIVE = {"model": "seasonal-naive", "horizon": 6}


def put(frame, url, tmp_path):
    (frame.write_csv if url.endswith(".csv") else frame.write_parquet)(tmp_path / "upload")
    place(url).upload(tmp_path / "upload")


def got(url):
    with on_disk(place(url)) as path:
        return pl.read_parquet(path)


def run(*arguments):
    return subprocess.run([sys.executable, "-m", "storecast", *map(str, arguments)], capture_output=True, text=True)


def test_input_output_and_models_can_lie_there(sales, bucket, tmp_path):
    put(weeks(sales, 0, 60), f"{bucket}/in/first half.parquet", tmp_path)
    put(weeks(sales, 60, 120), f"{bucket}/in/second.csv", tmp_path)
    expected = sc.forecast(sales, **NAIVE).to_polars()
    for source in (f"{bucket}/in", f"{bucket}/in/", f"{bucket}/*/*s*"):
        sc.forecast(source, **NAIVE, save=f"{bucket}/model").write(f"{bucket}/out.parquet")
        assert_same(got(f"{bucket}/out.parquet"), expected)
    assert_same(sc.load(f"{bucket}/model").forecast().to_polars(), expected)
    with pytest.raises(sc.InputError, match="is an input"):
        sc.forecast(f"{bucket}/in", out=f"{bucket}/in/second.csv")
    with pytest.raises(sc.InputError, match=f"there is no file {bucket}/none.csv"):
        sc.read(f"{bucket}/none.csv")
    with pytest.raises(sc.InputError, match="no bucket absent"):
        sc.read("s3://absent/sales.csv")


def test_workers_share_nothing_but_the_bucket(sales, bucket, tmp_path):
    put(sales, f"{bucket}/sales.parquet", tmp_path)
    flags = "--partition-by", "country", "--model", "seasonal-naive", "--horizon", 6, "--totals", "all"
    expected = sc.forecast(sales, **NAIVE, partition_by="country", totals="all").to_polars()
    done = run("forecast", f"{bucket}/sales.parquet", *flags, "--cluster", "local", "--out", f"{bucket}/out.delta")
    assert (done.returncode, done.stderr.count("\n")) == (0, 1), done.stderr
    order = "level", "store", "dept", "date"
    assert_same(scan_delta(place(f"{bucket}/out.delta")).collect().sort(order), expected.sort(order), 1e-6)
    assert run("forecast", f"{bucket}/sales.parquet", *flags, "--out", f"{bucket}/out.parquet").returncode == 0
    assert_same(got(f"{bucket}/out.parquet"), expected)
    assert not [each for each in place(bucket).below() if ".parts" in each.key]


def test_a_workspace_keeps_its_tables_there(sales, bucket, tmp_path):
    tables = []
    for name, where in (("here", None), ("there", f"{bucket}/tables")):
        workspace = sc.Workspace.init(tmp_path / name, weeks(sales, 0, 118), model="theta", tables=where)
        workspace.run()
        workspace.remove(workspace.add(weeks(sales, 118).with_columns(sales=1.0)).batches[0])
        workspace.add(weeks(sales, 118, 120))
        assert len(workspace.run(out=f"{bucket}/{name}.parquet").accuracy) == 2
        tables.append(got(f"{bucket}/{name}.parquet").drop("issued_at"))
    assert_same(*tables)
    assert not (tmp_path / "there" / "tables").exists()


def test_credentials_are_never_shown(sales, bucket, seaweed, tmp_path, monkeypatch):
    put(sales, f"{bucket}/sales.parquet", tmp_path)
    sc.Workspace.init(tmp_path / "chain", sales, model="theta", tables=f"{bucket}/tables")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "a-mistyped-secret")
    for command in (
        ["forecast", f"{bucket}/sales.parquet"],
        ["forecast", "s3://someone:a-mistyped-secret@chain/sales.csv"],
        ["workspace", "run", tmp_path / "chain"],
    ):
        done = run(*command)
        assert done.returncode in (1, 2)
        assert "Traceback" not in done.stderr
        assert "a-mistyped-secret" not in done.stderr
        assert seaweed["AWS_ACCESS_KEY_ID"] not in done.stderr
    assert not any(b"secret" in each.read_bytes() for each in (tmp_path / "chain").iterdir() if each.is_file())
