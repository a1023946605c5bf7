"""Seconds a series to fit and forecast, on one thread and on two: fitting.py FILE HORIZON OPTIONS PLAIN"""

import json
import sys
import time
from statistics import median

import storecast as sc
from storecast.core.quantiles import DECILES
from storecast.core.threads import limit_threads

path, horizon, options, plain = sys.argv[1], int(sys.argv[2]), json.loads(sys.argv[3]), sys.argv[4] == "True"
panel = sc.read(path, date="date", target="sales", absent="missing", **options)
panel = panel.until(panel.periods - horizon)


def lap(threads):
    with limit_threads(threads):
        start = time.perf_counter()
        sc.models.Structural(plain=plain).fit(panel, horizon).forecast().quantiles(DECILES)
        return (time.perf_counter() - start) / len(panel)


lap(1)
print(*map(median, zip(*((lap(1), lap(2)) for _ in range(15)), strict=True)))
