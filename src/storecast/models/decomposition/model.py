"""The settings of the decomposition."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from storecast.core.panel import Panel
from storecast.core.settings import Search
from storecast.models.base import Model
from storecast.models.contest import LearntContest, hold_contest


class Decomposition(Model):
    """A trend, influencers, cycles and an autoregressive fluctuation, which add up."""

    trend: Annotated[
        Literal["level", "line", "last", "influencers", "line+influencers", "piecewise"] | None,
        Search(choices=(None, "level", "line", "last", "influencers", "line+influencers", "piecewise")),
    ] = Field(
        default=None,
        description="level, line, last, influencers, line+influencers or piecewise. By default, the contest's winner.",
    )
    takes_gaps: ClassVar[bool] = True

    def learn(self, panel: Panel, horizon: int) -> LearntContest:
        return hold_contest(panel, horizon, self.trend, with_smoothing=False)
