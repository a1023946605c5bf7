"""What the decomposition keeps of a fit."""

from dataclasses import dataclass

import numpy as np

from storecast.core.account import FLUCTUATION, TREND, Account
from storecast.core.arrays import Floats, Ints, Mask, divide, einsum, known_mean
from storecast.core.distributions import Dependence
from storecast.core.panel import Panel
from storecast.models.base import Learnt
from storecast.models.frame import Frame
from storecast.models.unscaling import ScaledNormal

# As a setting names them, and as a leaderboard does.
TRENDS = {
    "last": "last value",
    "influencers": "influencers",
    "level": "level",
    "line+influencers": "line and influencers",
    "line": "line",
    "piecewise": "piecewise line",
}
TOLD = {
    "last value": "the last value as its trend",
    "influencers": "a level that the influencers move",
    "level": "a flat level",
    "line and influencers": "a straight line that the influencers move",
    "line": "a straight line",
    "piecewise line": "a line that bends",
}


@dataclass(frozen=True, eq=False)
class Cycles:
    """The candidates, with each one's component and its name."""

    slots: Ints
    sizes: Ints
    lengths: Floats
    names: tuple[tuple[str, ...], ...]


@dataclass(frozen=True, eq=False)
class LearntDecomposition(Learnt):
    """Sales are in multiples of each series' size."""

    frame: Frame
    candidates: Cycles
    last_value: Mask  # (series,): whether that is the trend
    ends: Ints  # (series, 2): the first and the last period with sales
    coefficients: Floats  # (series, columns): of 1, time, the frame's columns and the bends
    doubts: Floats  # likewise
    cycles: Ints  # (series, most cycles), among the candidates, or -1
    tables: Floats  # (series, most cycles, places)
    weights: Floats  # (series, 3): of the last three values of the remainder
    orders: Ints  # (series,)
    centre: Floats  # (series, horizon), with the planned effects at 0
    spread: Floats  # (series, horizon)
    dependence: Dependence

    def predict(self, panel: Panel) -> ScaledNormal:
        return self.frame.prediction(*self.moments(panel), self.dependence)

    def moments(self, panel: Panel) -> tuple[Floats, Floats]:
        return self.centre + self.frame.planned(panel, self.coefficients[:, 2:]), self.spread

    def shapes(self) -> list[tuple[str, tuple[str, ...], int]]:
        """Each series' trend, cycles and order, for a leaderboard."""
        taken, effects, names = self.coefficients != 0, len(self.frame.effects.kinds), list(TRENDS.values())
        bent = taken[:, 2 + effects + self.frame.pulses.table.shape[1] :].any(axis=1)
        trends = np.select([self.last_value, bent], [0, 5], 2 + 2 * taken[:, 1] - taken[:, 2 : 2 + effects].any(axis=1))
        return [
            (names[trend], tuple(self.candidates.names[cycle][1] for cycle in cycles if cycle >= 0), order)
            for trend, cycles, order in zip(trends.tolist(), self.cycles.tolist(), self.orders.tolist(), strict=True)
        ]

    def account(self, panel: Panel) -> Account:
        from storecast.models.decomposition.trends import KNOTS, time_columns

        frame, periods = self.frame, self.frame.periods
        columns, y = frame.columns(panel), frame.relative(panel)
        parts: dict[str, Floats] = {TREND: np.empty(columns.shape[::2])}
        time, own = np.empty((2 + KNOTS, columns.shape[2])), self.coefficients[:, 2:-KNOTS]
        for row, (first, last) in enumerate(self.ends.tolist()):
            time_columns(first, last, time)
            parts[TREND][row] = np.delete(self.coefficients[row], np.s_[2:-KNOTS]) @ time
        for cycle in np.unique(self.cycles[self.cycles >= 0]):
            dated, held = cycle < len(self.candidates.slots), self.cycles == cycle
            slots = (
                self.candidates.slots[cycle] if dated else np.arange(columns.shape[2]) % self.candidates.sizes[cycle]
            )
            part = parts.setdefault(self.candidates.names[cycle][0], np.zeros_like(parts[TREND]))
            part[held.any(axis=1)] += self.tables[held][:, slots]
        parts |= frame.terms(own, columns)
        total = np.sum(list(parts.values()), axis=0)
        last, expected = _from_the_last(y - total[:, :periods], self.weights)
        last = np.pad(last, ((0, 0), (0, frame.horizon - 1)), "edge") * self.last_value[:, None]
        parts[TREND] += last
        parts[FLUCTUATION] = np.hstack([expected[:, :-1], self.moments(panel)[0] - total[:, periods:]]) - last
        bases = np.zeros_like(own)
        for j in range(len(frame.effects.kinds)):
            on = columns[:, j, :periods]
            bases[:, j] = known_mean(np.where(on != 0, y - own[:, j, None] * on, np.nan), 0).clip(0.02)
        shares = divide(own, bases, 0)  # an error in the effect is one in its base too
        gains = frame.gains(shares, divide(self.doubts[:, 2:-KNOTS], bases, 0) * np.clip(1 + shares, 1, 2))
        sales: dict[str, Floats] = {name: frame.scale.size[:, None] * part for name, part in parts.items()}
        return Account(sales, gains=gains, methods=[_method(*shape) for shape in self.shapes()])


def _from_the_last(rest: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """(series, periods + 1): the last known value before each period, and what the last three lead one to expect."""
    known = ~np.isnan(rest)
    packed = np.nan_to_num(np.take_along_axis(rest, np.argsort(~known, axis=1, kind="stable"), axis=1))
    before = np.pad(known.cumsum(axis=1), ((0, 0), (1, 0)))
    lagged = np.stack([np.take_along_axis(packed, (before - lag).clip(0), axis=1) for lag in (1, 2, 3)])
    return lagged[0], einsum("ks,kst->st", weights.T, lagged)


def _method(trend: str, cycles: tuple[str, ...], order: int) -> str:
    named = [f"the {name}" if " of " in name else f"a {name.replace(' ', ' of ')}" for name in cycles]
    fluctuation = (
        f"a fluctuation that follows the last {('value', 'two values')[order - 1]}" if order else "no fluctuation"
    )
    return f"The model is a decomposition: {TOLD[trend]}, {', '.join(named) or 'no cycle'}, and {fluctuation}."
