"""A scheduler and two workers, each in a process of its own."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import psutil
import pytest
from made import assert_same, weeks

import storecast as sc
from storecast.api import parted_verbs
from storecast.cluster.workers import connected

OPTIONS = {"partition_by": "store", "horizon": 6, "totals": ["dept", "all"]}


def test_the_workers_give_what_one_machine_does(file, client, tmp_path):
    here = sc.forecast(file, **OPTIONS)
    there = sc.forecast(file, **OPTIONS, client=client, out=tmp_path / "out.parquet")
    assert_same(pl.read_parquet(tmp_path / "out.parquet"), here.to_polars(), 1e-6)
    assert there.notes == here.notes
    for verb, options in ((sc.clean, {}), (sc.backtest, {"models": "theta", "windows": 2, "totals": "all"})):
        one, other = (verb(file, partition_by="country", client=each, **options).to_polars() for each in (None, client))
        assert_same(one.drop("seconds", strict=False), other.drop("seconds", strict=False), 1e-6)
    with pytest.raises(sc.InputError, match=r"in the partition store=\d+, .*horizon"):
        sc.forecast(file, partition_by="store", horizon=0, client=client)


def test_a_killed_worker_costs_only_its_partition(file, client, tmp_path):
    victim = min(client.run(os.getpid).values())
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(sc.forecast, file, **OPTIONS, client=client, work_dir=tmp_path)
        while len(done := {each: each.stat().st_mtime_ns for each in tmp_path.glob(".*/table-*")}) < 6:
            assert not running.done()
            time.sleep(0.005)
        os.kill(victim, signal.SIGKILL)
        finished = {each: each.stat().st_mtime_ns for each in tmp_path.glob(".*/done-work-*")}
        assert len(finished) < 12
        while len(list(tmp_path.glob(".*/done-work-*"))) < 11 and not running.done():
            assert all(path.stat().st_mtime_ns == stamp for path, stamp in finished.items())
            time.sleep(0.005)
    assert done
    assert_same(running.result().to_polars(), sc.forecast(file, **OPTIONS).to_polars(), 1e-6)
    assert len(client.nthreads()) == 1


def test_an_interrupted_job_goes_on_and_leaves_no_half_output(sales, file, tmp_path, monkeypatch):
    out, fit, fitted = tmp_path / "out.parquet", parted_verbs.fit_anew, []
    options = OPTIONS | {"model": "theta"}
    expected = sc.forecast(file, **options)
    out.write_text("last week's")

    def counting(*arguments):
        fitted.append(arguments)
        if len(fitted) % 20 == 8:
            raise KeyboardInterrupt
        return fit(*arguments)

    monkeypatch.setattr(parted_verbs, "fit_anew", counting)
    with pytest.raises(KeyboardInterrupt):
        sc.forecast(file, **options, out=out)
    assert out.read_text() == "last week's"
    assert sc.forecast(file, **options, out=out).notes == expected.notes
    assert len(fitted) == 13
    assert_same(pl.read_parquet(out), expected.to_polars())
    assert not list(tmp_path.glob(".*"))

    fitted.clear()
    with pytest.raises(KeyboardInterrupt):
        sc.forecast(file, **options, out=out)
    sales.with_columns(pl.col("sales") * 2).write_parquet(file)
    sc.forecast(file, **options, out=out)
    assert pl.read_parquet(out)["forecast"].to_numpy() == pytest.approx(2 * expected.to_polars()["forecast"].to_numpy())


def test_a_command_that_is_killed_goes_on(file, tmp_path):
    out = tmp_path / "out.csv"
    command = [sys.executable, "-m", "storecast", "backtest", file, "--partition-by", "store", "--out", out]
    command += ["--model", "theta", "--totals", "all", "--windows", "2"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while not list(tmp_path.glob(".*/*/done-work-2*")):
            assert process.poll() is None
            time.sleep(0.005)
        process.kill()
    assert not out.exists()
    assert "going on from" in subprocess.run(command, check=True, capture_output=True, text=True).stderr
    expected = sc.backtest(file, "theta", partition_by="store", totals="all", windows=2).to_polars()
    assert_same(pl.read_csv(out, schema=expected.schema).drop("seconds"), expected.drop("seconds"))


def test_a_local_cluster_listens_on_loopback_only(file):
    before = {*psutil.Process().net_connections(), *psutil.Process().children(recursive=True)}
    with connected("local", None) as client:
        processes = {psutil.Process(), *psutil.Process().children(recursive=True)} - before
        listening = {
            each.laddr.ip for p in processes for each in {*p.net_connections()} - before if each.status == "LISTEN"
        }
        assert listening == {"127.0.0.1"}
        assert client.scheduler.address.startswith("tls://")
        assert sc.forecast(file, model="theta", partition_by="country", client=client).series == 36


def test_a_workspace_fits_its_partitions_on_the_workers(sales, client, tmp_path):
    tables = []
    for name, workers in (("here", None), ("there", client)):
        workspace = sc.Workspace.init(tmp_path / name, weeks(sales, 0, 119), partition_by="country", totals="all")
        workspace.run(client=workers)
        first = workspace.export().to_polars()
        workspace.add(weeks(sales, 119))
        assert not workspace.run(client=workers, report=tmp_path / "report.html").alerts
        tables.append(pl.concat([first, workspace.export().to_polars()]).drop("issued_at"))
        assert [run.fit["periods"] for run in map(workspace.store.run, (1, 2))] == [119, 119]
    assert_same(*tables)
    alone = sc.forecast(weeks(sales, 0, 119), partition_by="country").to_polars()
    assert_same(first.filter(level="series").select(alone.columns), alone)
    fitted = sc.load(Path(workspace.store.model_path(2)))
    parts = fitted.explain({"dept": "ski"}).to_polars().filter(pl.col("date") > sales["date"].max())
    assert parts["value"].sum() == pytest.approx(tables[1].filter(run=2, dept="ski")["forecast"].sum())
