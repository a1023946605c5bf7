"""The factors of a fit over its horizon, which is all of them that a forecast needs."""

from dataclasses import dataclass

import numpy as np

from storecast.core.arrays import Floats, PerSeries, einsum
from storecast.core.distributions import Dependence
from storecast.core.panel import Panel
from storecast.models.baseline.lifting import MOST_LOG
from storecast.models.effects import Effect
from storecast.models.frame import Frame
from storecast.models.unscaling import ScaledNormal


@dataclass(frozen=True, eq=False)
class Blend:
    """What is pooled: the part of each kind of yearly shape in the season."""

    weights: Floats


@dataclass(frozen=True, eq=False)
class Factors(PerSeries):
    frame: Frame
    blend: Blend
    offset: Floats  # (series,), in sizes: what lifts a series that is regularly negative above 0
    lifts: Floats  # (series, effects), in logs
    calendar: Floats  # (series, 3, horizon), in logs: of the year, the weekday and the holidays

    def ahead(self, panel: Panel) -> Floats:
        """(series, horizon)."""
        frame = self.frame
        columns = frame.effects.columns(panel, slice(None), frame.periods, frame.periods + frame.horizon)
        lift = einsum("sj,sjh->sh", self.lifts, columns).clip(-MOST_LOG, MOST_LOG)
        factors: Floats = np.exp(lift + self.calendar.sum(axis=1, dtype=np.float64))
        return factors

    def prediction(self, mean: Floats, spread: Floats, dependence: Dependence) -> ScaledNormal:
        return self.frame.prediction(mean - self.offset[:, None], spread, dependence)


@dataclass(frozen=True, eq=False)
class Kept(PerSeries):
    """The factors over the history too, for the next updates of a large panel."""

    periods: int  # of the history that they were fitted on
    effects: tuple[Effect, ...]
    offset: Floats  # (series,), in sales
    lifts: Floats  # (series, effects), for a unit of each influencer
    planes: tuple[int, ...]  # those of the calendar's three that the data has: weeks have no weekday
    calendar: Floats  # (series, planes, periods + horizon + spare), in half precision
