"""The Theta method: simple exponential smoothing, plus half of the long-run slope."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar

import numpy as np
from pydantic import Field

from storecast.core.arrays import Floats, divide, last_true
from storecast.core.distributions import Dependence, standardised_shocks
from storecast.core.panel import Panel
from storecast.core.settings import Search
from storecast.models.base import Learnt, Model
from storecast.models.baseline.factors import Factors
from storecast.models.unscaling import ScaledNormal

if TYPE_CHECKING:
    from storecast.models.baseline.fitting import Baseline, BlockFit, History

HALF_LIVES = 0.25 * 1.7 ** np.arange(12)  # of the level, in periods
SLOPE_YEARS = 8  # the half-life of a period's weight in the slope


@dataclass(frozen=True, eq=False)
class LearntTheta(Learnt):
    factors: Factors
    level: Floats  # (series, horizon), without the factors
    spread: Floats  # likewise
    dependence: Dependence

    def predict(self, panel: Panel) -> ScaledNormal:
        ahead = self.factors.ahead(panel)
        return self.factors.prediction(self.level * ahead, self.spread * ahead**0.8, self.dependence)


class Theta(Model):
    """Exponential smoothing plus half the linear trend, on sales adjusted for season, holidays and influencers."""

    drift: Annotated[float, Search(0.0, 1.0)] = Field(
        default=0.5, ge=0, le=1, description="The share of the long-run slope that is carried on."
    )
    takes_gaps: ClassVar[bool] = True

    def learn(self, panel: Panel, horizon: int) -> LearntTheta:
        return self.relearn(panel, horizon, None)

    def relearn(self, panel: Panel, horizon: int, earlier: LearntTheta | None) -> LearntTheta:
        from storecast.models.baseline.fitting import fit_baseline

        baseline = fit_baseline(panel, horizon, earlier.factors.blend if earlier else None)
        return baseline.by_blocks(self.of_blocks(baseline))

    def of_blocks(self, baseline: "Baseline") -> "BlockFit[LearntTheta]":
        year = baseline.panel.calendar.periods_a_year
        return lambda history, factors: self._fit(history, factors, year)

    def _fit(self, history: "History", factors: Factors, year: float) -> LearntTheta:
        from storecast.models.baseline.windows import best_levels, lately

        sales, exposure, known = np.nan_to_num(history.y), history.exposure, ~np.isnan(history.y)
        level, half_life, errors = best_levels(sales, exposure, HALF_LIVES)
        alpha, time = 1 - 0.5 ** (1 / half_life[:, None]), np.arange(1 - sales.shape[1], 1.0)
        fade = 0.5 ** (-time / max(SLOPE_YEARS * year, 20))
        weight, moment, square = (exposure @ (fade * time**power) for power in range(3))
        slope = divide(weight * (sales @ (fade * time)) - moment * (sales @ fade), weight * square - moment**2, 0)
        silence = sales.shape[1] - 1 - last_true(known)[:, None]
        steps, lag = np.arange(factors.frame.horizon), (1 - (1 - alpha) ** known.sum(axis=1, keepdims=True)) / alpha
        misses = (
            lately(np.abs(np.nan_to_num(errors)), 1.0 * ~np.isnan(errors), n * max(year, 12))[:, -1:] for n in (0.5, 3)
        )
        growth = 1 + (steps + silence) * alpha**2
        dependence = Dependence(standardised_shocks(errors), (1 - (0.9 - 0.9 * alpha**2) / growth).astype(np.float32))
        course = np.maximum(level[:, None] + self.drift * slope[:, None] * (steps + lag), 0)
        return LearntTheta(factors, course, 0.65 * sum(misses) * np.sqrt(growth), dependence)
