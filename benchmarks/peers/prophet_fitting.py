"""Seconds a series for Prophet to fit and give deciles: prophet_fitting.py FILE HORIZON COUNTRY"""

import sys
import time

import numpy as np
import pandas as pd
from prophet import Prophet

sales, horizon, country = pd.read_parquet(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
influencers = sales.columns.difference(["series", "ds", "y"])


def forecast(series):
    model = Prophet()
    if country:
        model.add_country_holidays(country)
    for name in influencers:
        model.add_regressor(name)
    draws = model.fit(series[:-horizon]).predictive_samples(series[-horizon:].drop(columns="y"))
    return np.quantile(draws["yhat"], np.arange(1, 10) / 10, axis=1)


every = [series for _, series in sales.groupby("series")]
forecast(every[0])
start = time.perf_counter()
for series in every:
    forecast(series)
print((time.perf_counter() - start) / len(every))
