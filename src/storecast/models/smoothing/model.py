"""The settings of exponential smoothing."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from storecast.core.panel import Panel
from storecast.core.settings import Search
from storecast.models.base import Model
from storecast.models.smoothing.learnt import LearntSmoothing


class Smoothing(Model):
    """Simple, double or triple exponential smoothing, whichever promises the least error."""

    trend: Annotated[bool | None, Search(choices=(None, False, True))] = Field(
        default=None, description="Whether there is a slope. By default, chosen."
    )
    season: Annotated[
        Literal["none", "additive", "multiplicative"] | None,
        Search(choices=(None, "none", "additive", "multiplicative")),
    ] = Field(default=None, description="none, additive or multiplicative. By default, chosen.")
    period: int | None = Field(
        default=None, ge=2, le=450, description="The season's length. By default a year, or a week for days and hours."
    )
    alpha: Annotated[float | None, Search(choices=(None, 0.05, 0.1, 0.2, 0.4, 0.7))] = Field(
        default=None, gt=0, le=1, description="How fast the level follows. By default, fitted."
    )
    beta: float | None = Field(default=None, ge=0, le=1, description="Likewise the slope, as a share of alpha.")
    gamma: float | None = Field(default=None, ge=0, le=1, description="Likewise the season, as a share of 1 - alpha.")
    damping: Annotated[float | None, Search(choices=(None, 0.8, 0.9, 0.97, 1.0))] = Field(
        default=None, gt=0, le=1, description="The share of the slope kept each period. By default, from 0.8 to 1."
    )
    takes_gaps: ClassVar[bool] = True

    def learn(self, panel: Panel, horizon: int) -> LearntSmoothing:
        from storecast.models.frame import by_blocks
        from storecast.models.smoothing.fitting import Smoother

        return by_blocks(panel, horizon, Smoother.of(self, panel.calendar, panel.periods, horizon).fit)
