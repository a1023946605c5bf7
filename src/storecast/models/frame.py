"""What the models that work on the sales' own scale start from: sizes, and columns for influencers and holidays."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from storecast.core.account import HOLIDAYS, Gain
from storecast.core.arrays import Dates, Floats, Ints, P, PerSeries, Rows, einsum, joined
from storecast.core.calendar import Calendar
from storecast.core.distributions import Dependence
from storecast.core.holidays import moving_holidays
from storecast.core.panel import Panel
from storecast.core.threads import map_blocks, one_blas_thread
from storecast.models.effects import Effects
from storecast.models.pulses import THE_DAY, THE_EVE, holiday_pulses
from storecast.models.scale import scale_panel
from storecast.models.unscaling import Scale, ScaledNormal

SKEWED = 0.1  # the share of zeros from which a series' ranges are a gamma's
FARTHEST = 1e4  # times the size, up to which the scale is as good as linear
BLOCK_CELLS = 1_000_000


@dataclass(frozen=True, eq=False)
class Pulses:
    table: Floats  # (countries, holidays, periods + horizon), with zeros for those that a country lacks


@dataclass(frozen=True, eq=False)
class Frame(PerSeries):
    periods: int
    horizon: int
    scale: Scale
    effects: Effects
    pulses: Pulses
    country: Ints  # (series,)

    @classmethod
    def of(cls, panel: Panel, horizon: int, fixed_holidays: bool = True) -> "Frame":
        """A yearly season that is fine enough holds the holidays that never move, which can then be left out."""
        calendar, scaled = panel.calendar, scale_panel(panel, linear=True)
        codes, country = np.unique(panel.countries.codes, return_inverse=True)
        edges = calendar.edges(0, panel.periods + horizon)
        found = [
            _holidays(panel.countries.values[code], calendar, edges, panel.periods, fixed_holidays) for code in codes
        ]
        table = np.zeros((len(codes), max(map(len, found)), len(edges) - 1), np.float32)
        for rows, pulses in zip(table, found, strict=True):
            rows[: len(pulses)] = np.reshape(pulses, (len(pulses), table.shape[2]))
        scale = replace(scaled.scale, lumpy=scaled.zeros >= SKEWED)
        return cls(panel.periods, horizon, scale, Effects.of(panel), Pulses(table), country)

    def relative(self, panel: Panel, rows: Rows = slice(None), first: int = 0) -> Floats:
        """The sales over each series' size."""
        return np.clip(panel.sales[rows, first:] / self.scale.size[rows, None], -FARTHEST, FARTHEST)

    def columns(self, panel: Panel, rows: Rows = slice(None)) -> Floats:
        """(rows, the effects and then the holidays, periods + horizon)."""
        own = self.effects.columns(panel, rows, 0, self.periods + self.horizon)
        return np.concatenate([own, self.pulses.table[self.country[rows]]], axis=1, dtype=np.float64)

    def planned(self, panel: Panel, coefficients: Floats) -> Floats:
        """(series, horizon): what the influencers that a plan can change come to."""
        count = self.effects.planned
        plan = self.effects.columns(panel, slice(None), self.periods, self.periods + self.horizon, count)
        total: Floats = einsum("sj,sjh->sh", coefficients[:, :count], plan)
        return total

    def terms(self, coefficients: Floats, columns: Floats) -> dict[str, Floats]:
        own = len(self.effects.kinds)
        holidays = einsum("sj,sjt->st", coefficients[:, own:], columns[:, own:])
        return {HOLIDAYS: holidays} | self.effects.terms(coefficients, columns)

    def gains(self, shares: Floats, doubts: Floats) -> tuple[Gain, ...]:
        return tuple(self.effects.gain_of(j, shares[:, j], doubts[:, j]) for j in range(len(self.effects.kinds)))

    def prediction(self, mean: Floats, spread: Floats, dependence: Dependence) -> ScaledNormal:
        """From multiples of each series' size."""
        return ScaledNormal.of(self.scale, mean.clip(-FARTHEST, FARTHEST) - 1, spread.clip(0, FARTHEST), dependence)


def _holidays(country: str, calendar: Calendar, edges: Dates, periods: int, fixed: bool) -> list[Floats]:
    """A column for each holiday, and one for the eve of any. A series alone has too few of them to tell eves apart."""
    days, eves = (holiday_pulses(country, calendar, edges, periods, each) for each in (THE_DAY, THE_EVE))
    if eves and calendar.step in ("hour", "day"):
        return [*days.values(), np.max(list(eves.values()), axis=0)]
    return [values for name, values in days.items() if fixed or name in moving_holidays(country)]


def by_blocks(panel: Panel, horizon: int, fit: Callable[[Frame, Floats, Floats], P]) -> P:
    """`fit` takes a block's frame, its relative sales and its columns."""
    frame = Frame.of(panel, horizon)
    cells = (panel.periods + horizon) * (4 + len(frame.effects.kinds) + frame.pulses.table.shape[1])

    def fit_block(rows: slice) -> P:
        return fit(frame.take(rows), frame.relative(panel, rows), frame.columns(panel, rows))

    with one_blas_thread():
        return joined(map_blocks(fit_block, len(panel), int(np.clip(BLOCK_CELLS // cells, 1, 256)), "Fitting"))
