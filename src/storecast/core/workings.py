"""The inside of a Bayesian fit of one series. All is on the model's scale, where 0.01 is about 1% of the sales."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from storecast.core.arrays import Floats, Mask

Z_90 = 1.645  # standard deviations, either way, of a 90% credible interval
SELECTED = 0.842


class Trend(NamedTuple):
    """At some periods: the trend is growth * period + offset."""

    sales: Floats
    growth: Floats
    offset: Floats


@dataclass(frozen=True, eq=False)
class Workings:
    periods: int
    level: float  # in the last period
    slope: float  # there, a period
    knots: Floats  # the candidate change points, in periods, rising
    bends: Floats  # the change in slope at each
    bend_spread: Floats
    shifts: dict[int, float]  # the jump at the first period of each new level
    amplitudes: dict[tuple[str, int], float]  # by season and harmonic
    elbo: Floats  # after each sweep, less that after the first
    size: float
    curvature: float

    @property
    def selected(self) -> Mask:
        """Neighbours share a bend between them, so one is seldom sure alone, and 80% for its direction is enough."""
        return np.abs(self.bends) > SELECTED * self.bend_spread

    def trend(self, periods: Floats) -> Trend:
        to_come = periods[:, None] < self.knots
        growth = self.slope - to_come @ self.bends
        offset = self.level - self.slope * (self.periods - 1) + to_come @ (self.bends * self.knots)
        offset -= (periods[:, None] < np.array([*self.shifts])) @ np.array([*self.shifts.values()])
        z = growth * periods + offset
        return Trend(self.size * (1 + np.expm1(self.curvature * z) / self.curvature), growth, offset)


class Draws(NamedTuple):
    values: dict[str, Floats]  # each (chains, draws), with a third axis if it has labels
    labels: dict[str, tuple[str, list[str]]]  # the name of that axis, and its values
