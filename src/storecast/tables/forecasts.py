"""Anyone's forecasts, laid on the series and dates of the actual sales."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from storecast.core.arrays import Dates, Floats, Ints, Mask
from storecast.core.calendar import Calendar
from storecast.core.errors import InputError
from storecast.core.forecast import LEVEL
from storecast.core.labels import Labels
from storecast.core.notes import Note, counted
from storecast.core.panel import Panel
from storecast.tables.cells import Cells
from storecast.tables.dates import DateColumn, read_dates
from storecast.tables.delimited import BEYOND
from storecast.tables.files import FILE, load
from storecast.tables.layouts import DATE, SERIES, VALUE, date_columns, from_date_columns, from_series_columns
from storecast.tables.log import Log
from storecast.tables.numbers import is_numeric, read_numbers
from storecast.tables.options import ReadOptions
from storecast.tables.plans import as_labelled, beside
from storecast.tables.roles import find_date, has_dates, is_row_number
from storecast.tables.rows import drop_asides, fill_down
from storecast.tables.series import find_series
from storecast.tables.spacing import find_calendar
from storecast.tables.table import Table
from storecast.tables.words import CALENDAR, names_a_key, says

SECOND = " (2)"  # as reading names the second of two columns
LONGER = 2.5  # times the sales, from which a forecast of a single date is one of a longer period
ABSURD = 100  # times the largest sale of the series, or of the typical series if that is more


@dataclass(frozen=True, eq=False)
class Rival:
    """One forecast."""

    name: str
    first: int  # its first period, on the calendar of the sales
    values: Floats  # (series, periods), NaN where it says nothing that can be used
    absurd: int  # the values that were set aside

    def window(self, start: int, stop: int) -> Floats:
        return self.values[:, start - self.first : stop - self.first]


def read_rivals(source: Any, name: str, actual: Panel, options: ReadOptions) -> tuple[list[Rival], tuple[Note, ...]]:
    """A file holds one forecast, or one for each value of its column `model`."""
    log = beside(options)
    log.options = log.options.model_copy(update={"week_dates": options.week_dates})
    table = fill_down(load(source, log, lambda sheet: has_dates(sheet) * (1 + bool(sheet.find("forecast")))), log)
    if wide := date_columns(table):
        table = from_date_columns(table, wide, log)
    table, by_series = _keyed_alike(table, actual.labels)
    if unsplit := [each for each in actual.source.where if not table.find(each.partition("=")[0])]:
        log.note(
            "not_filtered", f"{name} has no column for --where, so all of it is taken to be of {' and '.join(unsplit)}"
        )
    table = _without_totals(as_labelled(table, actual), actual.labels)
    date = next((each for each in (actual.source.date, (DATE,)) if all(map(table.find, each))), None) or find_date(
        table
    )
    table, dates = drop_asides(table, read_dates(table, date, log, actual.source.date_order), date, log)
    column = VALUE if wide or by_series else _forecast_column(table, actual, date)
    values, models = read_numbers(table, column, log, infinite=True), _models(table, actual.labels)
    if np.isnan(values).all():
        raise InputError(f"{name} has no values for {column}.", "Check that the forecast was filled in.")
    table = replace(
        table,
        frame=table.frame.drop(column, *date, strict=False).with_columns(pl.repeat(0, len(table)).alias(column)),
    )
    rivals = [
        _rival(f"{name}: {model}" if model else name, table.gather(rows), dates.take(rows), values[rows], actual, log)
        for model, rows in models.items()
    ]
    return rivals, tuple(note for note in log.notes if note.kind != "layout")


def _keyed_alike(table: Table, labels: Labels) -> tuple[Table, bool]:
    """With its key columns named as those of the sales, and whether it had a column for each series."""

    def renamed(old: str, new: str) -> Table:
        return replace(table, frame=table.frame.rename({old: new}))

    lacking = [key for key in labels.keys if not table.find(key.name)]
    if len(lacking) != 1:
        return table, False
    (key,) = lacking
    if len(wide := [column for column in map(table.find, key.values) if column]) > 1:
        table = from_series_columns(table, wide)
        return renamed(SERIES, key.name), True
    if key.name == SERIES:  # the sales had a column for each
        holding = [name for name in table.names if table.sample(name) and set(table.sample(name)) <= set(key.values)]
        table = renamed(holding[0], SERIES) if holding else table
    return table, False


def _own_column(table: Table, labels: Labels, name: str) -> str | None:
    """One that storecast writes. A label of the same name comes before it."""
    return table.find(name + SECOND * any(label.name.casefold() == name for label in labels.columns))


def _without_totals(table: Table, labels: Labels) -> Table:
    if not (column := _own_column(table, labels, LEVEL)) or "series" not in (level := table.label(column)).values:
        return table
    return table.without(level.codes != level.values.index("series"))


def _models(table: Table, labels: Labels) -> dict[str, Ints]:
    if not (column := _own_column(table, labels, "model")) or not table.find("cutoff"):
        return {"": np.arange(len(table))}
    label = table.label(column)
    codes = np.unique(label.codes)
    return {label.values[code] * (len(codes) > 1): np.flatnonzero(label.codes == code) for code in codes}


def _forecast_column(table: Table, actual: Panel, date: tuple[str, ...]) -> str:
    if found := _own_column(table, actual.labels, "forecast"):
        return found
    taken = {FILE, BEYOND, *map(table.find, [*date, *(label.name for label in actual.labels.columns)])}
    numeric = [name for name in table.names if name not in taken and is_numeric(table, name) and table.sample(name)]
    if len(numeric) > 1:
        influencers = {table.find(each.name) for each in (*actual.influencers, actual.opening) if each}
        numeric = [
            name for name in numeric if not (name in influencers or is_row_number(table, name) or _dates(name))
        ] or numeric
    if len(numeric) == 1:
        return numeric[0]
    _keys(table, actual.labels)  # a key under another name is the likelier cause
    found = f"{len(numeric)} columns that could be the forecast: {', '.join(numeric[:12])}"
    raise InputError(
        f"{table.name} has {found if numeric else 'no column of numbers'}.", "Name the right one forecast."
    )


def _dates(name: str) -> bool:
    return all(says(word, CALENDAR) for word in name.split())


def _keys(table: Table, labels: Labels) -> list[str]:
    """Those of the sales that the table has. It may leave out only one with a single value."""
    present = [key.name for key in labels.keys if table.find(key.name)]
    if lacking := [key.name for key in labels.keys if key.name not in present and len(np.unique(key.codes)) > 1]:
        raise InputError(
            f"{table.name} has no column {lacking[0]}, which the sales have as a key.",
            f"Name it as they do, or if it forecasts totals, sum the sales with --keys '{','.join(present)}'",
        )
    return present


def _rival(name: str, table: Table, dates: DateColumn, values: Floats, actual: Panel, log: Log) -> Rival:
    keys = _keys(table, actual.labels)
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
    return Rival(name, start, laid, int(absurd.sum()))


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
