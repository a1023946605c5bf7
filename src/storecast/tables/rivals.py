"""A forecast's rows, laid on the series and dates of the actual sales."""

from dataclasses import dataclass, replace

import numpy as np

from storecast.core.arrays import Dates, Floats, Ints, Mask
from storecast.core.calendar import Calendar
from storecast.core.errors import InputError
from storecast.core.labels import Labels
from storecast.core.notes import counted
from storecast.core.panel import Panel
from storecast.tables.cells import Cells
from storecast.tables.dates import DateColumn
from storecast.tables.log import Log
from storecast.tables.numbers import is_numeric
from storecast.tables.series import find_series
from storecast.tables.spacing import find_calendar
from storecast.tables.stacking import FILE
from storecast.tables.table import Table
from storecast.tables.words import names_a_key

LONGER = 2.5  # times the sales, from which a forecast of a single date is one of a longer period
ABSURD = 100  # times the largest sale of the series, or of the typical series if that is more


@dataclass(frozen=True, eq=False)
class Rival:
    """One forecast."""

    name: str
    first: int  # its first period, on the calendar of the sales
    values: Floats  # (series, periods), NaN where it says nothing that can be used

    def window(self, start: int, stop: int) -> Floats:
        return self.values[:, start - self.first : stop - self.first]


def shared_keys(table: Table, labels: Labels) -> list[str]:
    """Those of the sales that the table has. It may leave out only one with a single value."""
    present = [key.name for key in labels.keys if table.find(key.name)]
    if lacking := [key.name for key in labels.keys if key.name not in present and len(np.unique(key.codes)) > 1]:
        raise InputError(
            f"{table.name} has no column {lacking[0]}, which the sales have as a key.",
            f"Name it as they do, or if it forecasts totals, sum the sales with --keys '{','.join(present)}'",
        )
    return present


def lay_rival(name: str, table: Table, dates: DateColumn, values: Floats, actual: Panel, log: Log) -> Rival:
    keys = shared_keys(table, actual.labels)
    theirs, series = find_series(table, keys)
    ours = Labels(len(actual), tuple(actual.labels[key] for key in keys)).identities()
    row_of = {identity: row for row, identity in enumerate(ours)}
    rows = np.array([row_of.get(identity, -1) for identity in theirs.identities()])
    if (rows < 0).all():
        raise InputError(
            f"none of the series of {name} is in the sales: it has {theirs.describe(0)}, and they have "
            f"{actual.labels.describe(0)}.",
            "Write the keys in the same way in both.",
        )
    if len(unknown := np.flatnonzero(rows < 0)):
        examples = [theirs.describe(row) for row in unknown[:3]]
        message = f"{name} has {counted(len(unknown), 'series')} that the sales do not have"
        log.note("unmatched", message, examples, len(unknown))
    used, codes = np.unique(dates.codes, return_inverse=True)
    own = _own_calendar(name, dates.moments[used], actual.calendar, log)
    cells = Cells.of(series, len(theirs), own.positions(dates.moments[used]), codes, own.step)
    if cells.counted is not None:
        _check_undivided(name, table, cells, keys)
        remedy = "Keep one forecast for each series and date."
        cells = cells.without_repeats(table, values, np.zeros(len(values), bool), remedy)
    absurd = _absurd(values, rows[series], actual.sales) & (rows[series] >= 0)
    if 2 * absurd.sum() > np.count_nonzero(~np.isnan(values) & (rows[series] >= 0)):
        raise InputError(
            f"most values of {name} are absurd beside the sales, such as {values[absurd][0]:.10g}.",
            "Give both in the same unit.",
        )
    if absurd.any():
        examples = [f"{table.place(int(row))}: {values[row]:.6g}" for row in np.flatnonzero(absurd)[:3]]
        log.note("absurd", f"{counted(absurd.sum(), 'absurd value')} of {name} set aside", examples, int(absurd.sum()))
    first, grid = _summed(
        _shut_as_zero(cells, np.where(absurd, np.nan, values), own, actual.calendar), own, actual.calendar
    )
    if own.step != actual.calendar.step and len(holed := np.flatnonzero(np.isnan(grid).any(axis=1) & (rows >= 0))):
        message = f"{name} lacks some {own.step}s in {len(holed):,} series, whose sums are left out there"
        log.note("partial", message, [theirs.describe(row) for row in holed[:3]] * bool(keys), len(holed))
    start, stop = max(first, 0), min(first + grid.shape[1], actual.periods)
    if start >= stop:
        last = own.date(cells.shape[1] - 1)
        raise InputError(
            f"{name} runs from {own.date(0)} to {last}, and has no whole period of the sales ({actual.span}).",
            "Give the sales of the dates that were forecast.",
        )
    laid = np.full((len(actual), stop - start), np.nan)
    laid[rows[rows >= 0]] = grid[rows >= 0, start - first : stop - first]
    sold = np.nansum(np.abs(actual.sales[:, start:stop]) + 0 * laid)
    if len(used) == 1 and np.nansum(laid + 0 * actual.sales[:, start:stop]) > LONGER * sold > 0:
        raise InputError(
            f"{name} has one date, and is far above the sales of that {actual.calendar.step}.",
            "If it is for a longer period, name that with --step",
        )
    return Rival(name, start, laid)


def _check_undivided(name: str, table: Table, cells: Cells, keys: list[str]) -> None:
    """Rows of one series and date that another label tells apart are no repeats, even if their values are equal."""
    for column in table.names:
        if column not in keys and column != FILE and (names_a_key(column) or not is_numeric(table, column)):
            codes = table.distinct(column)[1]
            if len(np.unique(cells.index * np.int64(codes.max() + 1) + codes)) > np.count_nonzero(cells.present):
                raise InputError(
                    f"{name} has several forecasts for a series and date, which {column} tells apart.",
                    "Backtest with cutoffs that are a horizon apart."
                    if column == "cutoff"
                    else f"Make {column} one of the --keys and score --by the others, or sum the forecast over it.",
                )


def _shut_as_zero(cells: Cells, values: Floats, own: Calendar, calendar: Calendar) -> Floats:
    """The grid. Where days or hours are to be summed, one of the week that a series never has a row for is 0."""
    grid, week = cells.grid(values, "sum"), own.facts.season
    if own.step != calendar.step and own.step in ("hour", "day"):
        for place in range(min(week, grid.shape[1] - week)):
            grid[~cells.present[:, place::week].any(axis=1), place::week] = 0
    return grid


def _absurd(values: Floats, rows: Ints, sales: Floats) -> Mask:
    """Far above anything sold, or further below zero than the series has ever been above it. A poor forecast is not."""
    largest = np.nan_to_num(np.fmax(np.fmax.reduce(sales, axis=1), -np.fmin.reduce(sales, axis=1)))
    typical = np.median(largest[largest > 0]) if largest.any() else 1e9
    lowest = np.minimum(np.nan_to_num(np.fmin.reduce(sales, axis=1)), 0)
    floor = ABSURD * lowest - np.where(largest > 0, largest, typical)
    return np.asarray((values > ABSURD * np.maximum(largest, typical)[rows]) | (values < floor[rows]))


def _own_calendar(name: str, moments: Dates, calendar: Calendar, log: Log) -> Calendar:
    """That of the sales, unless the forecast has shorter periods that sum to theirs, or dates its weeks otherwise."""
    own, first = find_calendar(moments), int(calendar.positions(moments.min(keepdims=True))[0])
    same = calendar.starting_at(first)
    positions = same.positions(moments)
    dated_alike = (same.dates(0, int(positions.max()) + 1)[positions] == moments).all()
    longer = own.facts.days > calendar.facts.days and len(np.unique(moments)) > 1
    if not longer and (dated_alike or own.step == calendar.step != "week" or len(np.unique(moments)) == 1):
        return same
    if own.step == calendar.step:
        at_end = log.options.week_dates == "end" if log.options.week_dates else own.dated_at_end
        reading = f"each is taken to {'end' if at_end else 'start'} on its date (--week-dates)"
        log.note("weeks_moved", f"{name} dates its weeks on another day: {reading}, and counts where most of it falls")
        return replace(own, dated_at_end=at_end)
    if longer or own.step == "week":
        step = own.step if longer else calendar.step
        raise InputError(
            f"{name} forecasts by {own.step}, and the sales are by {calendar.step}.",
            f"Compare by {step} with --step {step}" if longer else f"Give a forecast by {step}, or the sales by week.",
        )
    return own


def _summed(grid: Floats, own: Calendar, calendar: Calendar) -> tuple[int, Floats]:
    """The first period on `calendar`, and the sums. A period of which a part is unknown is unknown."""
    parts = round(1.1 * calendar.facts.days / own.facts.days) if own.step != calendar.step else 0
    edges = own.edges(-parts, grid.shape[1] + parts)
    periods = calendar.positions(edges[:-1] + np.diff(edges) // 2)
    padded = np.pad(grid, ((0, 0), (parts, parts)), constant_values=np.nan)
    sums = np.add.reduceat(padded, np.unique(periods, return_index=True)[1], axis=1)
    known = np.flatnonzero(~np.isnan(sums).all(axis=0))
    return int(periods[0] + known[:1].sum()), sums[:, known[0] : known[-1] + 1] if len(known) else sums[:, :0]
