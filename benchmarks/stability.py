import polars as pl

import storecast as sc
from benchmarks.tasks import load_tasks
from benchmarks.track import table


def race(track):
    """How far the forecasts of the same scored dates move when the last cutoff moves by a period, over their size."""
    track.peer("mlforecast_stability.py", track.data, threads=1)
    rows = []
    for name, task in load_tasks(track).items():
        theirs = [pl.read_parquet(track.scratch / f"{name}-{when}.parquet") for when in ("before", "after")]
        cell = theirs[0].columns[:-1]
        ours = [sc.forecast(task.split(task.cutoffs[-1] - back)[0], task.horizon).to_polars() for back in (1, 0)]
        shared = theirs[0].join(theirs[1], cell, "semi")
        rows.append([name, *(f"{_swing(*pair, shared, cell):.2%}" for pair in (ours, theirs))])
    table(["task", "auto", "mlforecast"], rows)


def _swing(before, after, shared, cell):
    both = before.join(shared, cell, "semi").join(after, cell)
    return (both["forecast"] - both["forecast_right"]).abs().sum() / both["forecast_right"].abs().sum()
