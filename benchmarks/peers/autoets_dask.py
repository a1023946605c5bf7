"""AutoETS on a Dask cluster, from Parquet to Parquet, and its seconds: autoets_dask.py ADDRESS SALES SEASON OUT"""

import sys
import time

import dask.dataframe as dd
from distributed import Client
from statsforecast import StatsForecast
from statsforecast.models import AutoETS

address, sales, season, out = sys.argv[1:]


def forecast(rows):
    return StatsForecast([AutoETS(int(season))], "W-MON").forecast(df=rows, h=16, level=[80])


with Client(address):
    frame = dd.read_parquet(sales)
    form = forecast(frame.head(156)).iloc[:0]
    frame.map_partitions(lambda rows: forecast(rows.head(156)), meta=form).compute()  # so that every worker is warm
    start = time.perf_counter()
    frame.map_partitions(forecast, meta=form).to_parquet(out, overwrite=True)
    print(time.perf_counter() - start)
