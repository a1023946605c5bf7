"""Seconds to reconcile: mint.py FILE"""

import sys
import time

import numpy as np

from storecast.core.distributions import standardised_shocks
from storecast.hierarchy.mint import mint, summing_matrix

given = dict(np.load(sys.argv[1]))
start = time.perf_counter()
spreads = np.repeat(given["errors"].std(axis=1, keepdims=True), given["means"].shape[1], axis=1)
mint(given["means"], spreads, standardised_shocks(given["errors"]), summing_matrix(given["memberships"]))
print(time.perf_counter() - start)
