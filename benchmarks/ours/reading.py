"""Seconds to read a CSV, after the imports: reading.py FILE storecast|polars"""

import sys
import time

import polars as pl

import storecast as sc

read = sc.read if sys.argv[2] == "storecast" else pl.read_csv
start = time.perf_counter()
read(sys.argv[1])
print(time.perf_counter() - start)
