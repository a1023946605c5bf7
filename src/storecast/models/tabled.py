"""A prediction as a table of quantiles."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from storecast.core.arrays import Floats, Mask, Rows
from storecast.core.distributions import Dependence

# The normal scores at which quantiles are tabled: the deciles, and a few in each tail.
_UPPER = [*(NormalDist().inv_cdf(level) for level in (0.6, 0.7, 0.8, 0.9, 0.95, 0.99)), 3.5]
SCORES = np.array([*(-score for score in _UPPER[::-1]), 0, *_UPPER])
P10, P50, P90 = 3, 7, 11


@dataclass(frozen=True, eq=False)
class Tabled:
    mean: Floats  # (series, horizon)
    table: Floats  # (series, horizon, SCORES)
    whole: Mask  # (series,): those that are sold in a few whole units
    dependence: Dependence | None

    def at(self, rows: Rows, scores: Floats) -> Floats:
        from storecast.models.interpolation import interpolate

        table = np.ascontiguousarray(self.table[rows])
        return interpolate(table, SCORES, np.ascontiguousarray(scores, np.float64))
