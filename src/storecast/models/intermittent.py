"""Slow movers: whether there is a sale, and how large it is."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar

import numpy as np
from pydantic import Field

from storecast.core.arrays import Floats, Mask, Rows, divide
from storecast.core.distributions import Dependence
from storecast.core.panel import Panel
from storecast.core.settings import Search
from storecast.models.base import Learnt, Model
from storecast.models.baseline.factors import Factors
from storecast.models.unscaling import NO_SALE, gamma_quantiles, scores_of_sales

if TYPE_CHECKING:
    from storecast.models.baseline.fitting import Baseline, BlockFit, History

HALF_LIVES = {"hour": 336.0, "day": 35.0, "week": 13.0, "month": 8.0, "quarter": 4.0, "year": 3.0}
FEW_ORDERS = 1.0  # in a half-life
SIZES_REMEMBERED = 10.0  # the half-life of an order's size, in orders


@dataclass(frozen=True, eq=False)
class Hurdle:
    """No sale, or else one of a gamma's size: in whole units, at least 1, if the series sells those."""

    mean: Floats  # (series, horizon)
    chance: Floats  # (series, horizon), of a sale
    scatter: Floats  # (series,): the sizes' squared coefficient of variation
    offset: Floats  # (series,): what was added to the sales to make them positive
    whole: Mask
    dependence: Dependence | None = None

    def at(self, rows: Rows, scores: Floats) -> Floats:
        chance, offset = self.chance[rows, :, None], self.offset[rows, None, None]
        size, among = (self.mean[rows, :, None] + offset) / chance, scores_of_sales(scores, chance)
        sizes = gamma_quantiles(size, self.scatter[rows, None, None], among)
        sizes = np.where(self.whole[rows, None, None], np.maximum(sizes, 0.51), sizes)  # which rounds to 1
        return np.where(among > NO_SALE, sizes, 0) - offset


@dataclass(frozen=True, eq=False)
class LearntIntermittent(Learnt):
    factors: Factors
    rate: Floats  # (series,): the mean, without the factors
    chance: Floats  # (series,), likewise
    scatter: Floats  # (series,)

    def predict(self, panel: Panel) -> Hurdle:
        ahead, scale = self.factors.ahead(panel), self.factors.frame.scale
        offset, chance = self.factors.offset * scale.size, 1 - (1 - self.chance[:, None]) ** ahead**0.7
        mean = (self.rate * scale.size)[:, None] * ahead - offset[:, None]
        return Hurdle(mean, chance.clip(1e-9), self.scatter, offset, scale.whole & (offset == 0))


class Intermittent(Model):
    """For slow movers: the chance of a sale and its size, each followed through time, as a distribution of counts."""

    half_life: Annotated[float | None, Search(2.0, 500.0, log=True)] = Field(
        default=None, gt=0, description="The periods in which a sale's weight halves. By default, what suits the step."
    )
    takes_gaps: ClassVar[bool] = True

    def learn(self, panel: Panel, horizon: int) -> LearntIntermittent:
        return self.relearn(panel, horizon, None)

    def relearn(self, panel: Panel, horizon: int, earlier: LearntIntermittent | None) -> LearntIntermittent:
        from storecast.models.baseline.fitting import fit_baseline

        baseline = fit_baseline(panel, horizon, earlier.factors.blend if earlier else None)
        return baseline.by_blocks(self.of_blocks(baseline))

    def of_blocks(self, baseline: "Baseline") -> "BlockFit[LearntIntermittent]":
        half_life = self.half_life or HALF_LIVES[baseline.panel.calendar.step]
        return lambda history, factors: _fit(history, factors, half_life)


def _fit(history: "History", factors: Factors, half_life: float) -> LearntIntermittent:
    """As Teunter, Syntetos and Babai do, the chance fades in every period without a sale."""
    from storecast.models.baseline.windows import lately

    sales, exposure, known = np.nan_to_num(history.y), history.exposure, 1.0 * ~np.isnan(history.y)
    sold = 1.0 * (sales > 0)
    chance, rate = lately(sold, known, half_life)[:, -1], lately(sales, exposure, half_life)[:, -1]
    # A rate that rests on an order or two is mostly luck, and the whole history has its say.
    orders = sold.sum(axis=1)
    usual = orders / known.sum(axis=1)
    belief = 1 - np.exp(-usual * half_life / FEW_ORDERS)
    chance, rate = (
        usual + belief * (chance - usual),
        belief * rate + (1 - belief) * sales.sum(axis=1) / exposure.sum(axis=1),
    )
    sizes = divide(sales, exposure ** np.where(chance < 0.9, 0.5, 1)[:, None], 0)
    mean, square = (lately(sizes**power, sold, 3 * SIZES_REMEMBERED)[:, -1] for power in (1, 2))
    # A few orders of one size do not show that all will be.
    scatter = (orders * (square / mean**2 - 1).clip(0) + 1.5 * (1 - chance)) / (orders + 2)
    return LearntIntermittent(factors, rate, chance.clip(1e-6, 1 - 1e-12), scatter)
