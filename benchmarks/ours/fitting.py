"""Seconds a series to fit and forecast, on one thread and on two: fitting.py FILE HORIZON OPTIONS MODEL SETTINGS"""

import json
import sys
import time
from statistics import median

import storecast as sc
from storecast.core.quantiles import DECILES
from storecast.core.threads import limit_threads
from storecast.models.registry import model_class

path, horizon, options = sys.argv[1], int(sys.argv[2]), json.loads(sys.argv[3])
model = model_class(sys.argv[4])(**json.loads(sys.argv[5]))
panel = sc.read(path, date="date", target="sales", absent="missing", **options)
panel = panel.until(panel.periods - horizon)


def lap(threads):
    with limit_threads(threads):
        start = time.perf_counter()
        model.fit(panel, horizon).forecast().quantiles(DECILES)
        return (time.perf_counter() - start) / len(panel)


lap(1)  # which loads the kernels
print(*map(median, zip(*((lap(1), lap(2)) for _ in range(15 if lap(1) * len(panel) < 0.5 else 5)), strict=True)))
