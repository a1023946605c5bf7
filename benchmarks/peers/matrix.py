"""Each peer's seconds a series at each step, as JSON: matrix.py HOURS DAYS WEEKS MONTHS"""

import json
import logging
import sys
import time
import warnings

import polars as pl
from prophet import Prophet
from statsforecast import models

STEPS = {"hour": (24, 168, "h"), "day": (7, 30, "D"), "week": (52, 16, "W-MON"), "month": (12, 12, "MS")}
SECONDS = 2  # for each peer and step, after which no further series is begun
warnings.simplefilter("ignore")
logging.disable(logging.INFO)


def prophet(series, season, horizon, frequency):
    fitted = Prophet().fit(series.select(ds="date", y="units").to_pandas())
    fitted.predict(fitted.make_future_dataframe(horizon, frequency, include_history=False))


def classic(make, **ranges):
    return lambda series, season, horizon, _: make(season).forecast(
        series["units"].cast(float).to_numpy(), horizon, **ranges
    )


PEERS = {
    "Prophet": prophet,
    "AutoETS": classic(models.AutoETS, level=[80]),
    "Theta": classic(models.Theta, level=[80]),
    "TSB": classic(lambda _: models.TSB(0.1, 0.1)),
    "AutoARIMA": classic(lambda _: models.AutoARIMA(), level=[80]),
    "GARCH": classic(lambda _: models.GARCH(), level=[80]),
    "SeasonalNaive": classic(models.SeasonalNaive, level=[80]),
}
seconds = {name: {} for name in PEERS}
for (step, facts), path in zip(STEPS.items(), sys.argv[1:], strict=True):
    first, *others = pl.read_parquet(path).drop_nulls().partition_by("branch", "range")
    for name, forecast in PEERS.items():
        forecast(first, *facts)
        start, done = time.perf_counter(), 0
        while done < len(others) and time.perf_counter() - start < SECONDS:
            forecast(others[done], *facts)
            done += 1
        seconds[name][step] = (time.perf_counter() - start) / done
print(json.dumps(seconds))
