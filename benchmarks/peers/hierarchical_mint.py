"""Seconds for hierarchicalforecast to reconcile: hierarchical_mint.py FILE mint_shrink|sparse"""

import sys
import time

import numpy as np
from hierarchicalforecast.methods import MinTrace, MinTraceSparse
from scipy import sparse

given = dict(np.load(sys.argv[1]))
groupings, series = given["memberships"].shape
totals = sparse.csr_matrix(
    (np.ones(groupings * series), (given["memberships"].ravel(), np.tile(range(series), groupings)))
)
summing = sparse.vstack([totals, sparse.eye(series)], format="csr")
if sys.argv[2] == "sparse":
    method = MinTraceSparse("wls_var", num_threads=2)
else:
    method, summing = MinTrace("mint_shrink", num_threads=2), summing.toarray()
start = time.perf_counter()
method.fit_predict(summing, given["means"], y_insample=given["errors"], y_hat_insample=np.zeros_like(given["errors"]))
print(time.perf_counter() - start)
