"""Some series, broken down into components that add up to their sales and their forecast."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from storecast.cleaning.record import Reason
from storecast.core.account import CALENDAR_CYCLES, FLUCTUATION, HOLIDAYS, OTHER, RESIDUAL, TREND, Account
from storecast.core.arrays import Floats, Ints, Mask, divide, known_median
from storecast.core.panel import Panel

UNUSUAL = 4.5  # robust standard deviations
DUST = 1e-6  # of the trend: a component that never exceeds it is left in the trend


@dataclass(frozen=True, eq=False)
class Breakdown:
    panel: Panel  # with the real sales, and the influencers ahead
    mean: Floats  # (series, horizon): the forecast
    closed_ahead: Mask  # (series, horizon)
    set_aside: Ints  # (series, periods): the Reason for which cleaning did not believe a value
    account: Account

    @cached_property
    def trading(self) -> Mask:
        """(series, periods + horizon): open, and with known sales or a forecast. Elsewhere every component is 0."""
        return np.hstack([~np.isnan(self.panel.sales), ~self.closed_ahead])

    @cached_property
    def components(self) -> dict[str, Floats]:
        """Each (series, periods + horizon). One that is 0 throughout is left out."""
        periods, parts = self.panel.periods, self.account.parts
        first = {name: place for place, name in enumerate((TREND, *CALENDAR_CYCLES[::-1], HOLIDAYS))}
        names = sorted(parts, key=lambda name: (name == FLUCTUATION, first.get(name, len(first)), name))
        components = {name: np.where(self.trading, parts[name], 0) for name in names}
        left = np.hstack([np.nan_to_num(self.panel.sales), self.mean]) - sum(components.values())
        ahead = np.arange(left.shape[1]) >= periods
        components[OTHER] = np.where(ahead, left, 0)
        least = DUST * np.abs(components[TREND]).mean(axis=1)
        for part in list(components.values())[1:]:
            dust = np.abs(part).max(axis=1) < least
            components[TREND][dust] += part[dust]
            part[dust] = 0
        components[RESIDUAL] = np.where(ahead, 0, left)
        return {name: part for name, part in components.items() if name in (TREND, RESIDUAL) or part.any()}

    @cached_property
    def believed(self) -> dict[str, Floats]:
        """The components, with no residual for values that were set aside: a keying error would dwarf the rest."""
        aside = np.pad(self.set_aside > 0, ((0, 0), (0, self.mean.shape[1])))
        return self.components | {RESIDUAL: np.where(aside, 0, self.components[RESIDUAL])}

    @cached_property
    def expected(self) -> Floats:
        """(series, periods): the sales without the residual, NaN where they are unknown."""
        return self.panel.sales - self.components[RESIDUAL][:, : self.panel.periods]

    @cached_property
    def outliers(self) -> Mask:
        """(series, periods): what cleaning set aside as an outlier, and what else lies far from the expected."""
        sales, expected = self.panel.sales, self.expected
        misses = np.where(self.set_aside > 0, np.nan, np.abs(sales - expected))
        shares = divide(misses, np.abs(expected) + 0.05 * known_median(np.abs(expected), 0)[:, None], 0)
        # Noise may or may not grow with the sales, so a value has to stand out either way.
        far = [each > UNUSUAL * 1.4826 * known_median(each, 0)[:, None] for each in (misses, shares)]
        steady = 5 * (sales == 0).sum(axis=1) < (~np.isnan(sales)).sum(axis=1)  # a slow mover's orders are no outliers
        found: Mask = (self.set_aside == Reason.OUTLIER) | (far[0] & far[1] & (shares > 0.05) & steady[:, None])
        return found & ~np.isnan(sales)


def impacts(components: dict[str, Floats]) -> dict[str, Floats]:
    """Each component's share, in percent, of the absolute values of all of them. Dates are the last axis."""
    sizes = {name: np.abs(part).sum(axis=-1) for name, part in components.items()}
    whole = np.sum(list(sizes.values()), axis=0)
    return {name: divide(100 * size, whole, 100 * (name == TREND)) for name, size in sizes.items()}
