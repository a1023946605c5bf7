"""What every series of a panel is regressed on, and the priors that each starts from."""

from dataclasses import dataclass

import numpy as np

from storecast.core.arrays import Floats, Ints, divide, einsum
from storecast.core.calendar import Calendar
from storecast.models.effects import Effects
from storecast.models.structural.design import Block, Design
from storecast.models.structural.inference import Shared, share
from storecast.models.structural.outliers import SHIFTS
from storecast.models.structural.shrinkage import Blocks

# Variances of the first fit's priors, as squared shares of the series' size. A harmonic's is divided by its order.
FIRST_VARIANCE = {
    Block.LINE: 100.0,
    Block.YEAR: 0.02,
    Block.MONTH: 0.003,
    Block.WEEK: 0.1,
    Block.DAY: 0.3,
    Block.HOLIDAYS: 0.03,
}
EFFECT_VARIANCE, SHIFT_VARIANCE = 0.25, 10.0
HALF_LIFE_YEARS = 5.0  # seasons change slowly, so old sales count less


@dataclass(frozen=True, eq=False)
class Regression:
    """Coefficients come in the order: effects, shifts, the design's columns."""

    calendar: Calendar
    design: Design
    plain: bool
    names: tuple[tuple[str, ...], ...]  # (countries, coefficients before the change points)
    effects: int
    planned: int
    shared: Shared
    decay: Floats  # (periods,)
    blocks: Blocks
    first_variance: Floats

    @classmethod
    def of(
        cls, calendar: Calendar, design: Design, z: Floats, effects: Effects, plain: bool, whole: bool = True
    ) -> "Regression":
        """`whole` is whether the series will be fitted on all of their rows at once, and so share X'WX."""
        own_names = [effect.name for effect in effects.kinds] + [f"shift {i}" for i in range(0 if plain else SHIFTS)]
        periods, fixed, own, count = design.periods, design.fixed, len(own_names), len(effects.kinds)
        half_life = np.inf if plain else max(HALF_LIFE_YEARS * calendar.periods_a_year, 20)
        decay = 0.5 ** (np.arange(periods)[::-1] / half_life)
        usually_known = np.isfinite(z[:: -(-len(z) // 100)]).mean(axis=0) > 0.5
        ahead = design.matrix[:, periods:].copy()
        if not plain:
            ahead[:, :, :2] = 0  # the filter says how sure the level and the slope are
        shared = share(design.matrix[:, :periods], ahead, decay * usually_known * whole, fixed)
        columns = shared.columns[0, :fixed]
        smoothness = divide(np.vecdot(columns[:, 1:], columns[:, :-1]), np.vecdot(columns, columns), 0)
        edges = own + np.append(np.flatnonzero(np.diff(design.block)) + 1, fixed)
        blocks = Blocks(edges, np.append(np.ones(own), design.order), np.append(np.zeros(own), smoothness))
        variance = [EFFECT_VARIANCE] * count + [SHIFT_VARIANCE] * (own - count)
        variance += [FIRST_VARIANCE[Block(block)] for block in design.block]
        names = tuple((*own_names, *shared_names) for shared_names in design.names)
        return cls(
            calendar, design, plain, names, count, effects.planned, shared, decay, blocks, variance / blocks.order
        )

    @property
    def own(self) -> int:
        """The position of the level, which the slope follows."""
        return len(self.first_variance) - self.design.fixed

    @property
    def yearly(self) -> Ints:
        """The positions of the yearly waves."""
        return self.own + np.flatnonzero(self.design.block == Block.YEAR)

    def shapes(self, means: Floats, countries: Ints) -> Floats:
        """(rows of `means`, periods): what the seasons and holidays come to under these coefficients."""
        columns = self.shared.columns[:, : self.design.fixed, : self.design.periods]
        pairs = zip(means[:, self.own :], countries, strict=True)
        return np.array([einsum("j,jt->t", mean, columns[country]) for mean, country in pairs])
