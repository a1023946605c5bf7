import json
import sys
from pathlib import Path

import numpy as np

import storecast as sc
from benchmarks.tasks import load_tasks, wql
from benchmarks.track import table
from storecast.core.quantiles import DECILES

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from planted import share_named, share_with_cycles

SIMULATED = {"day": 1100, "week": 312, "month": 240}


def race(track):
    """Smoothing beside AutoETS on m3_monthly, on one thread each; then the contest on simulated series."""
    task = load_tasks(track)["m3_monthly"]
    history, actual = task.split(task.cutoffs[0])
    np.save(track.scratch / "sales.npy", history.sales)
    theirs = track.peer("autoets.py", "sales.npy", task.horizon, 12, "deciles.npy", threads=1).reported
    arguments = track.data / "data" / "m3_monthly.parquet", task.horizon, json.dumps({"keys": "series"})
    ours = float(track.ours("fitting.py", *arguments, "smoothing", "{}").output.split()[0])
    deciles = np.load(track.scratch / "deciles.npy"), sc.forecast(history, task.horizon, "smoothing").quantiles(DECILES)
    rows = [
        [name, f"{wql(made, actual):.4f}", f"{1e6 * seconds:,.0f}", f"{theirs / seconds:,.0f}"]
        for name, made, seconds in zip(("AutoETS", "smoothing"), deciles, (theirs, ours), strict=True)
    ]
    table(["model", "WQL", "µs a series", "times AutoETS's speed"], rows)
    print()
    rows = [
        [
            step,
            periods,
            f"{share_named(step, periods, 20, seed=7):.1%}",
            f"{share_with_cycles(step, periods, 2000, 7):.1%}",
        ]
        for step, periods in SIMULATED.items()
    ]
    table(["step", "periods", "trend, cycles and order all named", "noise with a cycle"], rows)
