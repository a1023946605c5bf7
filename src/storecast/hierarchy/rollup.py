"""One table of every level: the series, and each grouping's totals, by date or by longer periods."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from storecast.core.arrays import Dates, Floats, Ints, Mask, sum_rows
from storecast.core.calendar import Calendar
from storecast.core.coarsening import Overlap, longer_calendar
from storecast.core.distributions import Distribution
from storecast.core.forecast import LEVEL, Forecast
from storecast.core.labels import Label, Labels
from storecast.core.panel import Panel
from storecast.core.sums import Scaled, Stacked, Summed
from storecast.hierarchy.settings import Totalling


@dataclass(frozen=True, eq=False)
class Rollup:
    labels: Labels  # of the series, then of the totals
    memberships: Ints  # (groupings, series): each one's position among the totals
    dates: Dates
    periods: Floats | None  # (dates, horizon): the share of each step in each longer period
    begun: Floats  # (steps,): the share of each of the history's last steps in the first of those
    seed: int

    @classmethod
    def of(cls, panel: Panel, horizon: int, totalling: Totalling) -> Self:
        labels, memberships = _levels(panel.labels, totalling.groupings())
        dates, periods = panel.calendar.dates(panel.periods, panel.periods + horizon), None
        begun: Floats = np.zeros(0)
        if totalling.per == "horizon":
            dates, periods = dates[:1], np.ones((1, horizon))
        elif long := _longer(panel, totalling):
            count = int(long.positions(panel.calendar.edges(0, panel.periods + horizon)[-1:] - 1)[0]) + 1
            overlap = Overlap.of(panel.calendar, long, count)
            period = np.searchsorted(overlap.starts, np.arange(len(overlap.short)), "right") - 1
            step, shares = overlap.short - panel.periods, np.zeros((count, horizon))
            ahead = (step >= 0) & (step < horizon)
            shares[period[ahead], step[ahead]] = overlap.share[ahead]
            whole = np.append(np.ones(count - 1, bool), step[-1] < horizon or count == 1)
            dates, periods, begun = long.dates(0, count)[whole], shares[whole], overlap.share[step < 0]
        return cls(labels, memberships, dates, periods, begun[-panel.periods :], totalling.seed)

    def forecast(self, forecast: Forecast, made: Floats | None = None, scored: Mask | None = None) -> Forecast:
        """`made` is what each series has already sold in the first period. Sums take only `scored` cells."""
        series = forecast.distribution
        counted = series if scored is None else Scaled(series, scored.astype(np.float64))
        periods = np.eye(len(forecast.dates)) if self.periods is None else self.periods
        start = None if made is None else np.pad(made[:, None], ((0, 0), (0, len(periods) - 1)))
        each = np.arange(len(forecast.labels))[None]

        def summed(memberships: Ints) -> Summed:
            return Summed(counted, memberships, periods, self.seed, start)

        own: Distribution = series if self.periods is None else summed(each)
        stacked = Stacked((own,))
        if len(self.memberships):
            both = np.vstack([each, self.memberships + each.size])
            stacked = Stacked((own, summed(self.memberships)), None if self.periods is None else summed(both))
        return replace(forecast, labels=self.labels, dates=self.dates, distribution=stacked)

    def sales(self, sales: Floats, by_period: bool = True) -> Floats:
        """Sums of the known sales, as `forecast` makes them, and NaN where none is known."""

        def rolled(values: Floats) -> Floats:
            count = len(self.labels) - len(values)
            totals = sum(
                (sum_rows(values, groups, count) for groups in self.memberships), np.zeros((count, values.shape[1]))
            )
            stacked = np.concatenate([values, totals])
            return stacked if self.periods is None or not by_period else stacked @ self.periods.T

        return np.where(rolled(1.0 * ~np.isnan(sales)) > 0, rolled(np.nan_to_num(sales)), np.nan)


def whole_horizon(panel: Panel, horizon: int, totalling: Totalling) -> int:
    """The horizon, lengthened to the end of the period in which it ends."""
    if not (long := _longer(panel, totalling)):
        return horizon
    last = int(long.positions(panel.calendar.edges(0, panel.periods + horizon)[-1:] - 1)[0])
    return int(panel.calendar.positions(long.edges(last + 1, last + 1) - 1)[0]) + 1 - panel.periods


def _longer(panel: Panel, totalling: Totalling) -> Calendar | None:
    """The calendar of the sums, from the period in which the horizon begins."""
    if totalling.per is None or totalling.per == "horizon" or totalling.per == panel.calendar.step:
        return None
    return longer_calendar(panel.calendar.starting_at(panel.periods), totalling.per, False, "--per")


def _levels(series: Labels, groupings: list[tuple[str, ...]]) -> tuple[Labels, Ints]:
    if not groupings:
        return series, np.zeros((0, len(series)), np.int64)
    levels = [("series", series)]
    memberships = []
    for names in groupings:
        groups, group_of = series.grouped(names)
        memberships.append(group_of + sum(len(labels) for _, labels in levels[1:]))
        levels.append((",".join(label.name for label in groups.keys) or "all", groups))
    columns = []
    for name in dict.fromkeys(label.name for _, labels in levels for label in labels.keys):
        held = [{label.name: label for label in labels.columns}.get(name) for _, labels in levels]
        texts = (
            label.texts() if label else [""] * len(labels) for label, (_, labels) in zip(held, levels, strict=True)
        )
        columns.append(Label.of(name + "_" * (name == LEVEL), [text for part in texts for text in part]))
    level = Label.of(LEVEL, [name for name, labels in levels for _ in range(len(labels))])
    named = {label.name for label in (*columns, level)}
    attributes = tuple(_shared(label, memberships) for label in series.attributes if label.name not in named)
    return Labels(len(level.codes), (*columns, level), attributes, stacked=True), np.array(memberships)


def _shared(attribute: Label, memberships: list[Ints]) -> Label:
    """For the series and then the totals, where it is empty unless all members have the same."""
    totals, codes = np.concatenate(memberships), np.tile(attribute.codes, len(memberships))
    common = codes[np.unique(totals, return_index=True)[1]]
    common[totals[codes != common[totals]]] = -1
    values = (*attribute.values, "")
    return Label.of(attribute.name, [values[code] for code in (*attribute.codes.tolist(), *common.tolist())])
