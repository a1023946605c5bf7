"""Seconds for a forecast and for its report, and the report's megabytes: report.py FILE MODEL"""

import sys
import time
from pathlib import Path

import storecast as sc

start = time.perf_counter()
result = sc.forecast(sys.argv[1], model=sys.argv[2], keys="store,department", attributes="country,universe")
result.write("forecast.parquet")
middle = time.perf_counter()
result.report("report.html")
print(f"{middle - start:.1f} {time.perf_counter() - middle:.1f} {Path('report.html').stat().st_size / 1e6:.1f}")
