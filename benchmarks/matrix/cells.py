"""The cells of the matrix. One that would pass the cap runs on fewer series, and is extrapolated."""

import json
import os
import shutil
import sys
import time
from pathlib import Path

import httpx2
import polars as pl

import storecast as sc
from benchmarks.matrix.inputs import sales_file
from benchmarks.service import running
from benchmarks.track import STORECAST
from storecast.models.registry import model_class

SIZES, RUNGS = (1, 100, 51_000), (1, 10, 100, 500, 2500, 10_000, 51_000)
VERBS = "forecast", "explain", "what-if", "backtest", "tune"
AT_LEAST = 0.05  # seconds, which no user feels
FITS = 10  # about, in all the verbs of one interface, which share the cap
CHEAP = "seasonal-naive"


def in_python(track, step, count, model, *verbs):
    files = sales_file(track, step, count), sales_file(track, step, min(count, 100))
    return json.loads(track.ours("cell.py", *files, model, *verbs, threads=1).output)


def cell(verb, interface, model, step, size, count, seconds, need, gigabytes, scale=1.0, **_):
    facts = {"verb": verb, "interface": interface, "model": model, "step": step, "size": size, "measured": count}
    return facts | {"seconds": seconds * scale, "need": max(need, AT_LEAST) * scale, "gigabytes": gigabytes}


def of_a_model(track, cap, step, model, sizes):
    costs = _costs(track, cap, step, model)
    for size in SIZES:
        count = max(each for each in costs if each <= size)
        yield cell(
            "fit", "Python", model, step, size, count, **costs[count], scale=_at(costs, size) / _at(costs, count)
        )
    verbs = [verb for verb in VERBS if verb != "tune" or model_class(model).searched()]
    for size in sizes:
        count = max(
            each for each in RUNGS if each == 1 or (each <= size and FITS * _at(costs, each) + _read(step, each) < cap)
        )
        scale = _at(costs, size) / _at(costs, count)
        yield from _through_all(track, step, model, size, count, scale, verbs)
        yield from _served(track, step, model, size, count, scale)


def of_no_model(track, cap, step):
    verbs = "inspect", "clean", "compare", "forecast --totals", "forecast --report"
    for size in SIZES:
        count = max(each for each in RUNGS if each <= size and 8 * _read(step, each) < cap)
        yield from _through_all(track, step, CHEAP, size, count, size / count, verbs)
        yield from _in_a_workspace(track, step, size, count)


def _read(step, count):
    """A guess at the seconds, only to keep under the cap."""
    return count * {"hour": 1200, "day": 760, "week": 170, "month": 72}[step] * 1.5e-7


def _costs(track, cap, step, model):
    """The bare fit, on more and more series, while the line through the last two stays under the cap."""
    costs = {}
    for count in (1, 10, 100):
        if len(costs) < 2 or _at(costs, count) < cap:
            costs[count] = in_python(track, step, count, model, "fit")["fit"]
    for most in (2500, SIZES[-1]):
        within = [each for each in RUNGS if max(costs) < each <= most and _at(costs, each) + _read(step, each) < cap]
        if within:
            costs[within[-1]] = in_python(track, step, within[-1], model, "fit")["fit"]
    return costs


def _at(costs, count):
    counts = sorted(costs)
    high = next((each for each in counts[1:] if each >= count), counts[-1])
    low = counts[counts.index(high) - 1]
    slope = max(costs[high]["seconds"] - costs[low]["seconds"], 0) / (high - low)
    return max(costs[high]["seconds"] + slope * (count - high), 1e-3)


def _through_all(track, step, model, size, count, scale, verbs):
    file, out = sales_file(track, step, count), track.scratch / f"{model}-{step}.parquet"
    for verb, figures in in_python(track, step, count, model, *verbs).items():
        yield cell(verb, "Python", model, step, size, count, **figures, scale=scale)
        flags = {
            "forecast --totals": ["--totals", "all", "--per", "horizon"],
            "forecast --report": ["--report", out.with_suffix(".html")],
            "what-if": ["--versus", file.with_suffix(".plan.parquet")],
            "backtest": ["--windows", 2],
            "tune": ["--trials", 2, "--windows", 2],
            "compare": [file.with_suffix(f".{name}.parquet") for name in ("ours", "theirs")],
        }.get(verb, [])
        flags += ["--model", model] * (verb not in ("inspect", "clean", "compare"))
        flags += ["--influencers", "promo"] * (verb != "compare") + ["--threads", 1] * (verb != "inspect")
        lap = track.run(STORECAST, verb.split()[0], file, *flags, "--out", out, threads=1)
        yield cell(
            verb, "CLI", model, step, size, count, lap.seconds, figures["need"] + figures["start"], lap.gigabytes, scale
        )
    out.unlink()


def _workspace(track, step, model, count):
    """Without the last period, which is then added or uploaded."""
    file, folder = sales_file(track, step, count), track.scratch / f"{model}-{step}"
    shutil.rmtree(folder, ignore_errors=True)
    last = file.with_suffix(".last.parquet")
    earlier = pl.scan_parquet(file).with_columns(
        units=pl.when(pl.col("date") < pl.read_parquet(last)["date"][0]).then("units")
    )
    earlier.sink_parquet(first := folder.with_suffix(".first.parquet"))
    flags = "--model", model, "--influencers", "promo", "--threads", 1, "--trials", 0, "--threshold", 1
    return folder, last, track.run(STORECAST, "workspace", "init", folder, first, *flags, threads=1)


def _in_a_workspace(track, step, size, count):
    """Each needs a start and, but for `status`, a pass over the sales or the forecast."""
    figures = in_python(track, step, count, CHEAP, "forecast")["forecast"]
    folder, last, first = _workspace(track, step, CHEAP, count)
    laps = {"init": first}
    for name, *flags in (["run"], ["add", last], ["status"], ["export", "--out", folder / "out.parquet"]):
        laps[name] = track.run(STORECAST, "workspace", name, folder, *flags, threads=1)
    for name, lap in laps.items():
        need = figures["start"] + figures["need"] * (name != "status")
        yield cell(f"workspace {name}", "CLI", "", step, size, count, lap.seconds, need, lap.gigabytes, size / count)
    shutil.rmtree(folder)


def _served(track, step, model, size, count, scale):
    figures = in_python(track, step, count, model, "forecast")["forecast"]
    folder, last, _ = _workspace(track, step, model, count)
    headers = {"Authorization": f"Bearer {sc.Workspace(folder).token(role='admin')}"}
    rows = pl.read_parquet(last).head(20).with_columns(pl.col("date").cast(str)).to_dicts()
    one = {name: rows[0][name] for name in ("branch", "range") if count > (20 if name == "branch" else 1)}
    with (
        running(sys.executable, "-m", "storecast", "serve", folder, "--port", log=Path(os.devnull)) as (server, port),
        httpx2.Client(
            base_url=f"http://127.0.0.1:{port}/api/v1", headers=headers, timeout=600, trust_env=False
        ) as client,
    ):

        def run():
            number = client.post("/runs").json()["id"]
            while (status := client.get(f"/runs/{number}").json())["status"] in ("queued", "running"):
                time.sleep(0.05)
            assert status["status"] == "done", status

        def upload():
            before = client.get("/forecasts", params=one).json()[0]["date"]
            client.post("/sales", json=rows).raise_for_status()
            while client.get("/forecasts", params=one).json()[0]["date"] == before:
                assert time.perf_counter() < start + 120, (model, step, count)
                time.sleep(0.02)

        fit = figures["need"] + figures["start"]
        calls = {
            "run": (run, fit),
            "upload to forecast": (upload, fit),
            **{
                f"GET /{path}": (
                    lambda path=path, params=params: client.get(f"/{path}", params=params).raise_for_status(),
                    0,
                )
                for path, params in {"forecasts": {}, "sales": one, "totals": {}, "explanations": one}.items()
            },
        }
        for verb, (call, need) in calls.items():
            if not need:
                call()
            start = time.perf_counter()
            call()
            seconds, memory = time.perf_counter() - start, Path(f"/proc/{server.pid}/status").read_text()
            gigabytes = int(memory.partition("VmHWM:")[2].split()[0]) * 1024 / 1e9
            yield cell(verb, "HTTP", model, step, size, count, seconds, need, gigabytes, scale if verb == "run" else 1)
    shutil.rmtree(folder)
