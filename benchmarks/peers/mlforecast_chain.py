"""The chain from Parquet to Parquet, by mlforecast as the yardstick sets it up: mlforecast_chain.py YARDSTICK FILE"""

import sys
from datetime import timedelta
from pathlib import Path

import polars as pl

sys.path.insert(0, sys.argv[1])
import peers
from folds import DECILE_COLUMNS, Fold, Task

KEYS, HORIZON = ["store", "department"], 16
sales = pl.read_parquet(sys.argv[2])
last = sales["date"].max()
dates = pl.DataFrame({"date": [last + timedelta(weeks=step + 1) for step in range(HORIZON)]})
future = sales.select(KEYS).unique().join(dates, how="cross").sort(*KEYS, "date")
task = Task("chain", Path(sys.argv[2]), KEYS, "1w", HORIZON, [last], ["country", "universe"])
deciles, _ = peers.mlforecast(peers.to_grid(task, Fold(last, sales, future, future)))
future.hstack(pl.DataFrame(deciles.reshape(-1, 9), DECILE_COLUMNS)).write_parquet("mlforecast.parquet")
