"""For each task, mlforecast's means at its last cutoff and a period before: mlforecast_stability.py YARDSTICK"""

import sys
import warnings
from dataclasses import replace
from pathlib import Path

import polars as pl

sys.path.insert(0, sys.argv[1])
import peers
from folds import folds, load_tasks

warnings.simplefilter("ignore")
for task in load_tasks(Path(sys.argv[1]), []):
    before = pl.Series(task.cutoffs[-1:]).dt.offset_by(f"-{task.step}")[0]
    for name, fold in zip(("before", "after"), folds(replace(task, cutoffs=[before, task.cutoffs[-1]])), strict=True):
        mean = peers.mlforecast(peers.to_grid(task, fold))[1].clip(0)
        made = fold.future.with_columns(forecast=mean.ravel()).join(fold.actual, [*task.keys, "date"], "semi")
        made.select(*task.keys, "date", "forecast").write_parquet(f"{task.name}-{name}.parquet")
