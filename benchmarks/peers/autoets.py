"""AutoETS's deciles, written to OUT, and its seconds a series: autoets.py SALES.npy HORIZON SEASON OUT"""

import sys
import time

import numpy as np
from statsforecast.models import AutoETS

LEVELS = [20, 40, 60, 80]
BANDS = [*(f"lo-{level}" for level in LEVELS[::-1]), "mean", *(f"hi-{level}" for level in LEVELS)]
sales, horizon, season = np.load(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])


def deciles(series):
    made = AutoETS(season).forecast(series[~np.isnan(series)], horizon, level=LEVELS)
    return np.column_stack([made[band] for band in BANDS])


deciles(sales[0])
start = time.perf_counter()
every = [deciles(series) for series in sales]
seconds = time.perf_counter() - start
np.save(sys.argv[4], np.clip(every, 0, None))
print(seconds / len(sales))
