"""The seconds of a fit of DeepAR, and of an update with one more week, each with its cleaning: warm_update.py CHAIN"""

import sys
import time

import storecast as sc

panel = sc.read(sys.argv[1], keys="store,department", attributes="country,universe")
sc.models.DeepAR(epochs=1).fit(panel.take(slice(50)), 16).forecast()  # so that imports count for neither
start = time.perf_counter()
fitted = sc.models.DeepAR().fit(panel.until(panel.periods - 1), 16)
middle = time.perf_counter()
fitted.update(panel.since(panel.periods - 1))
print(middle - start, time.perf_counter() - middle)
