"""Seconds for polars to read a chain and sort it: reference_read.py FILE"""

import sys
import time

import polars as pl

start = time.perf_counter()
pl.read_parquet(sys.argv[1]).sort("store", "department", "date")
print(time.perf_counter() - start)
