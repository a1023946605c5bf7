"""From a file or a data frame to a Panel."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from storecast.core.arrays import Dates
from storecast.core.calendar import Calendar
from storecast.core.coarsening import coarsen, longer_calendar
from storecast.core.errors import InputError, NothingLeft
from storecast.core.panel import Panel
from storecast.tables.grid import grid_of
from storecast.tables.log import Log
from storecast.tables.options import ReadOptions
from storecast.tables.plans import with_future
from storecast.tables.sales import SalesRows, read_rows
from storecast.tables.settling import history_length, settled
from storecast.tables.spacing import check_spacing, find_calendar, positions_on
from storecast.tables.spans import with_disruptions, with_events


@dataclass(frozen=True)
class Reading:
    panel: Panel
    rows: int
    repeats: dict[tuple[str, ...], int]  # the rows that counted once, by the keys of their series


def read_sales(
    source: Any, options: ReadOptions, cutoff: np.datetime64 | None = None, like: Panel | None = None
) -> Reading:
    """`like` is an earlier panel that these sales go on from: what the options leave out is read as it was there."""
    log = Log(options)
    rows = read_rows(source, log, like)
    options, calendar = log.options, calendar_of(rows, log, like)
    grid, cells = grid_of(rows, calendar, log, like)
    panel = settled(grid, history_length(grid, rows.table.name, log), log)
    log.guess("step", calendar.step)
    repeats = np.zeros(0, np.int64) if cells.counted is None else np.bincount(rows.series[~cells.counted])
    by_keys = dict(zip(rows.labels.identities(), repeats.tolist(), strict=False)) if repeats.any() else {}
    return Reading(with_outside(panel.noting(*log.told()), options, cutoff), len(rows.table), by_keys)


def panel_of(sales: Any, reading: ReadOptions, cutoff: np.datetime64 | None) -> Panel:
    if not isinstance(sales, Panel):
        return read_sales(sales, reading, cutoff).panel
    if late := sorted(reading.model_fields_set - {"future", "events", "disruptions", "step", "week_dates", "start"}):
        raise InputError(f"these sales have been read already, so {late[0]} comes too late.", "Give it to read().")
    return with_outside(sales, reading, cutoff)


def with_outside(panel: Panel, options: ReadOptions, cutoff: np.datetime64 | None) -> Panel:
    """The panel up to the cutoff and at the step asked for, with the files that come beside the sales."""
    if options.start:
        panel = _from_start(panel, np.datetime64(options.start))
    if cutoff is not None:
        panel = panel.until(panel.periods_until(cutoff))
        if not (begun := panel.begun()).any():
            raise NothingLeft(f"there are no sales up to {cutoff}.", "Give a later cutoff.")
        late = panel.labels.note("late", ~begun, "no sales before the cutoff, so there is no forecast")
        panel = panel.take(np.flatnonzero(begun)).noting(*late) if late else panel
    if options.step and options.step != panel.calendar.step:
        panel = coarsen(panel, longer_calendar(panel.calendar, options.step, options.week_dates == "end"))
    if cutoff is None and (ended := np.isnan(panel.last_sold(1)[:, 0]) & ~panel.closed[:, -1]).mean() > 0.5:
        last = panel.calendar.date(panel.periods - 1)
        message = f"nothing for {last}, which the horizon counts from; --cutoff sets an earlier date"
        notes = panel.labels.note("ended_earlier", ended, message)
        panel = panel.noting(*(note for note in notes if note not in panel.notes))  # `read` may have told of it
    return with_beside(panel, options)


def with_beside(panel: Panel, options: ReadOptions) -> Panel:
    for source, add in (
        (options.future, with_future),
        (options.events, with_events),
        (options.disruptions, with_disruptions),
    ):
        panel = panel if source is None else add(panel, source, options)
    return panel


def _from_start(panel: Panel, start: np.datetime64) -> Panel:
    if (first := max(panel.calendar.periods_until(start.astype("M8[us]") - 1), 0)) >= panel.periods:
        raise InputError(
            f"the sales end on {panel.calendar.date(panel.periods - 1)}, before {start}.", "Give an earlier --start."
        )
    later = panel.since(first)
    gone = panel.begun() & ~later.begun()
    notes = panel.labels.note("before_start", gone, f"no sales from {start} on, so there is no forecast")
    return later.take(np.flatnonzero(~gone)).noting(*notes)


def calendar_of(rows: SalesRows, log: Log, like: Panel | None) -> Calendar:
    calendar = _calendar(rows, log, like)
    if not rows.till and not like:
        check_spacing(calendar, positions_on(calendar, rows.dates.moments))
    return calendar


def _calendar(rows: SalesRows, log: Log, like: Panel | None) -> Calendar:
    moments, options = rows.dates.moments, log.options
    if like:
        known = like.calendar.starting_at(int(like.calendar.positions(moments.min(keepdims=True))[0]))
        positions = known.positions(moments)
        if (known.dates(0, int(positions.max()) + 1)[positions] == moments).all():
            return known
    if options.step == "day" and len(np.unique(moments)) == 1:  # which may be the first of a month
        return Calendar("day", int(moments[0].astype("M8[D]").astype(np.int64)))
    some = rows.dates.codes[:: 1 if len(rows.values) < 1_000_000 else 97]
    calendar = find_calendar(moments, np.bincount(some, minlength=len(moments)))
    if rows.till and (options.step == "hour" or calendar.step == "hour"):
        step, unit = ("hour", "h") if options.step == "hour" else ("day", "D")
        return Calendar(step, int(moments.min().astype(f"M8[{unit}]").astype(np.int64)))  # type: ignore[arg-type]
    if calendar.step == "week" and options.week_dates:
        calendar = replace(calendar, dated_at_end=options.week_dates == "end")
    tell_moved(calendar, moments, log)
    return calendar


def tell_moved(calendar: Calendar, moments: Dates, log: Log) -> None:
    positions = positions_on(calendar, moments)
    if calendar.step == "week" and len(
        off := np.flatnonzero(calendar.dates(0, positions.max() + 1)[positions] != moments.astype("M8[D]"))
    ):
        examples = [str(day) for day in moments[off[:3]].astype("M8[D]")]
        log.note(
            "dates_moved", "a few dates fall on another weekday, and count for the nearest week", examples, len(off)
        )
