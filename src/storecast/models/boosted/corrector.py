"""What is learnt from all series together: by how much to correct the base, and how far off it then still is."""

from dataclasses import dataclass

import numpy as np

from storecast.core.arrays import Floats, einsum
from storecast.models.boosted.features import AHEAD, NOISE

MOST_LOG = 2.0


@dataclass(frozen=True, eq=False)
class Corrector:
    horizon: int
    features: int
    linear: int  # the features, from the front, that the regression uses
    usual_noise: float
    coefficients: Floats
    trees: str  # as LightGBM writes them; empty if there are none
    errors: Floats  # (horizon,), over the noise at the origin

    def terms(self, rows: Floats) -> Floats:
        """Each feature by itself, by how near the step is, and by how noisy the series is."""
        plain = np.nan_to_num(rows[:, NOISE : self.linear]).clip(-MOST_LOG, MOST_LOG).astype(np.float64)
        noisy = plain[:, :1] / (plain[:, :1] + self.usual_noise) - 0.5
        plain[:, 0] = 0.03  # a constant, held back as much as a small feature
        return np.hstack([plain, plain * (np.exp(-3.0 * rows[:, AHEAD, None] / self.horizon) - 0.3), plain * noisy])

    def factors(self, rows: Floats) -> Floats:
        factors: Floats = np.exp(einsum("nj,j->n", self.terms(rows), self.coefficients).clip(-MOST_LOG, MOST_LOG))
        if not self.trees:
            return factors
        from storecast.core.forest import forest_of, scores

        return factors * np.exp(scores(forest_of(self.trees), np.ascontiguousarray(rounded(rows), np.float32)))


def rounded(rows: Floats) -> Floats:
    """So that no split turns on the last bits of a feature."""
    return np.round(rows * np.float32(4096)) / np.float32(4096)
