"""Runs of zeros that look like empty shelves."""

import numpy as np

from storecast.core.arrays import Mask
from storecast.core.closures import with_closures
from storecast.core.panel import Panel

CHANCE = 0.01


def likely_stockouts(panel: Panel) -> Mask:
    """Zeros in a run that has sales on both sides, is no regular closure, and is too long for the series by chance."""
    sales = with_closures(panel, 1)[0].sales
    out = np.zeros(sales.shape, bool)
    for row in np.flatnonzero((sales == 0).sum(axis=1) >= 2):
        known = np.flatnonzero(~np.isnan(sales[row]))
        sold = np.flatnonzero(sales[row, known])
        lengths = np.diff(sold) - 1
        # The rate of zeros is that of a sale being followed by one, which the runs' lengths do not inflate.
        rate = (np.count_nonzero(lengths) + 1) / (len(lengths) + 2)
        for run in np.flatnonzero((lengths >= 2) & (len(sold) * rate**lengths < CHANCE)):
            out[row, known[sold[run] + 1 : sold[run + 1]]] = True
    return out
