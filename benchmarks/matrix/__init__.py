"""Every verb with every model, through each interface, at each size and step."""

import json
import os
import re
from concurrent.futures import ThreadPoolExecutor

import polars as pl

from benchmarks.matrix.cells import SIZES, of_a_model, of_no_model
from benchmarks.matrix.inputs import PERIODS
from benchmarks.track import table
from storecast.models.registry import MODELS

PEERS = {
    "Prophet": ("auto", "structural", "structural-mcmc", "explainable", "decomposition", "top-down"),
    "AutoETS": ("smoothing",),
    "Theta": ("theta",),
    "TSB": ("intermittent",),
    "AutoARIMA": ("arima",),
    "GARCH": ("garch",),
    "SeasonalNaive": ("seasonal-naive",),
}


def race(track):
    """The matrix, on one thread, two cells at a time. ONLY=REGEX picks models and steps, and CELLS=FILE keeps each."""
    cap, steps, everything = float(os.environ.get("CAP", 60)), [*PERIODS], bool(os.environ.get("FULL"))
    tasks = [(f"none {step}", of_no_model, step) for step in steps]
    for number, model in enumerate(MODELS):
        for place, step in enumerate(steps):
            # Every fit is timed. The verbs take each model's three sizes at three of the steps, in turn.
            sizes = SIZES if everything else SIZES[(turn := (place - number) % len(steps)) : turn + 1]
            tasks.append((f"{model} {step}", of_a_model, step, model, sizes))

    def measured(task):
        cells = []
        try:
            cells.extend(task[1](track, cap, *task[2:]))
        except (SystemExit, Exception) as error:  # which should not cost the other cells
            print(f"{task[0]} FAILED: {error!r}", flush=True)
        with open(os.environ.get("CELLS", os.devnull), "a") as file:  # noqa: PTH123
            file.writelines(json.dumps(cell) + "\n" for cell in cells)
        return cells

    with ThreadPoolExecutor(2) as pool:
        chosen = [task for task in tasks if re.search(os.environ.get("ONLY", ""), task[0])]
        cells = [cell for some in pool.map(measured, chosen) for cell in some]
    show(track, pl.DataFrame(cells, infer_schema_length=None))


def show(track, cells):
    peers = json.loads(
        track.peer("matrix.py", *(track.scratch / f"{step}-100.parquet" for step in PERIODS), threads=1).output
    )
    fits, rows = cells.filter(verb="fit", size=SIZES[-1]), []
    for (model,), some in fits.group_by("model", maintain_order=True):
        seconds = {each["step"]: each for each in some.iter_rows(named=True)}
        peer = next((name for name, models in PEERS.items() if model in models), "")
        ratios = [peers[peer][step] * SIZES[-1] / each["seconds"] for step, each in seconds.items() if peer]
        rows.append([f"`{model}`", *(_seconds(seconds.get(step)) for step in PERIODS), peer, _span(ratios)])
    table(["51,000 series, seconds", *PERIODS, "peer", "times its speed"], rows)
    print()
    verbs = cells.filter(pl.col("verb") != "fit").with_columns(ratio=pl.col("seconds") / pl.col("need"))
    rows = []
    for (verb, interface), some in verbs.group_by("verb", "interface", maintain_order=True):
        worst = some.sort("ratio").row(-1, named=True)
        where = f"{worst['model']}, {worst['size']:,} by {worst['step']}: {_seconds(worst)} s".removeprefix(", ")
        rows.append(
            [
                verb,
                interface,
                len(some),
                f"{some['ratio'].median():.1f}",
                f"{worst['ratio']:.1f}",
                where,
                f"{some['gigabytes'].max():.1f}",
            ]
        )
    table(["verb", "through", "cells", "median over its need", "worst", "which is", "peak GB"], sorted(rows))


def _seconds(cell):
    if not cell:
        return ""
    return "~" * (cell["measured"] < cell["size"]) + (
        f"{cell['seconds']:,.0f}" if cell["seconds"] >= 10 else f"{cell['seconds']:.2g}"
    )


def _span(ratios):
    return (
        " to ".join(f"{each:,.0f}" if each >= 10 else f"{each:.2g}" for each in (min(ratios), max(ratios)))
        if ratios
        else ""
    )
