"""Verbs from Python, each beside what its work needs, as JSON: cell.py SALES WARMUP MODEL VERB...

The need is the time to read the sales, the time within models and repairs, and that for Polars to write the table.
"""

import io
import json
import os
import re
import sys
import time
from pathlib import Path

import psutil

import storecast as sc
from storecast.api import cleaning
from storecast.core.distributions import Coupled
from storecast.models.base import Model
from storecast.models.fitted import FittedModel

sales, warmup, model, *verbs = sys.argv[1:]
OPTIONS, working = {"influencers": "promo", "threads": 1}, {"seconds": 0.0, "depth": 0}


def counted(function):
    def wrapper(*arguments, **options):
        working["depth"] += 1
        result, seconds = timed(lambda: function(*arguments, **options))
        working["depth"] -= 1
        working["seconds"] += seconds * (not working["depth"])
        return result

    return wrapper


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def reported(file):
    (result := sc.forecast(file, model=model, **OPTIONS)).report(Path(file).with_suffix(f".{os.getpid()}.html"))
    return result


VERBS = {
    "fit": lambda file: sc.forecast(file, model=model, **OPTIONS),
    "forecast": lambda file: sc.forecast(file, model=model, **OPTIONS),
    "forecast --totals": lambda file: sc.forecast(file, model=model, totals=["all"], per="horizon", **OPTIONS),
    "forecast --report": reported,
    "explain": lambda file: sc.explain(file, model=model, **OPTIONS),
    "what-if": lambda file: sc.what_if(file, model=model, versus=Path(file).with_suffix(".plan.parquet"), **OPTIONS),
    "backtest": lambda file: sc.backtest(file, model, windows=2, **OPTIONS),
    "tune": lambda file: sc.tune(file, model=model, trials=2, windows=2, **OPTIONS),
    "inspect": lambda file: sc.inspect(file, influencers="promo"),
    "clean": lambda file: sc.clean(file, **OPTIONS),
    "compare": lambda file: sc.compare(
        file, *(Path(file).with_suffix(f".{name}.parquet") for name in ("ours", "theirs"))
    ),
}
for owner, name in ((Model, "fit"), (FittedModel, "forecast"), (Coupled, "quantiles"), (cleaning, "cleaned")):
    setattr(owner, name, counted(getattr(owner, name)))

VERBS["fit"](warmup).to_polars()
started = time.time() - psutil.Process().create_time()
if verbs != ["fit"]:
    started -= timed(lambda: VERBS["fit"](warmup).to_polars())[1]
reading, cells = timed(lambda: sc.read(sales, influencers="promo"))[1], {}
for verb in verbs:
    if verb not in ("fit", "forecast"):
        next(VERBS[verb](warmup).blocks())
    working["seconds"], writing = 0.0, 0.0
    Path("/proc/self/clear_refs").write_text("5")
    start = time.perf_counter()
    for block in VERBS[verb](sales).blocks():
        writing += timed(lambda block=block: block.write_parquet(io.BytesIO()))[1]
    seconds = time.perf_counter() - start
    cells[verb] = {
        "seconds": working["seconds"] if verb == "fit" else seconds,
        "need": reading + working["seconds"] + writing,
        "gigabytes": int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e9,
        "start": started,
    }
print(json.dumps(cells))
