"""The contest between the decompositions and exponential smoothing."""

from typing import ClassVar

from storecast.core.panel import Panel
from storecast.models.base import Model
from storecast.models.contest import LearntContest, hold_contest


class Explainable(Model):
    """For each series, the simplest decomposition or smoothing that does about best on its last quarter."""

    takes_gaps: ClassVar[bool] = True

    def learn(self, panel: Panel, horizon: int) -> LearntContest:
        return hold_contest(panel, horizon, None, with_smoothing=True)
