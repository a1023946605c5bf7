"""From a file or a data frame to a Panel."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from storecast.core.arrays import Floats, Ints, Mask
from storecast.core.calendar import Calendar, weekdays
from storecast.core.coarsening import coarsen, longer_calendar
from storecast.core.errors import InputError
from storecast.core.holidays import check_country
from storecast.core.influencers import Influencer
from storecast.core.labels import Label
from storecast.core.panel import Panel
from storecast.tables.absence import absent_cells, guess_absent, unreported
from storecast.tables.cells import Cells
from storecast.tables.columns import read_influencer, read_open
from storecast.tables.log import Log
from storecast.tables.options import ReadOptions
from storecast.tables.plans import with_future
from storecast.tables.sales import SalesRows, read_rows
from storecast.tables.series import read_attribute
from storecast.tables.spacing import check_spacing, find_calendar, positions_on
from storecast.tables.spans import with_disruptions, with_events
from storecast.tables.summing import summed_to
from storecast.tables.totals import without_totals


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
    options, calendar = log.options, _calendar(rows, log, like)
    positions = positions_on(calendar, rows.dates.moments)
    if not rows.till and not like:
        check_spacing(calendar, positions)
    cells = Cells.of(rows.series, len(rows.labels), positions, rows.dates.codes, calendar.step)
    cells, transactions = _settle_repeats(cells, rows, calendar, log)
    sales = cells.grid(rows.values, "sum")
    periods = _history_length(sales, rows, calendar, log)
    sales = sales if periods == sales.shape[1] else sales[:, :periods].copy()
    closed = _settle_absence(sales, cells, rows, calendar, transactions, log)

    opening = None
    if options.open:
        name = rows.table.column(options.open).name
        opening = Influencer.of(name, cells.grid(read_open(rows.table, name, log), "max"))
        closed |= (opening.window(0, periods) == 0)[opening.rows]
        if sold := int((np.abs(sales[closed]) > 0).sum()):
            log.note(
                "sold_closed", f"{sold:,} periods have sales though {name} is 0, and are taken as closed", count=sold
            )
        sales[closed] = np.nan
    sold_out = None
    if options.stockout:
        empty = cells.grid(read_open(rows.table, options.stockout, log), "max")[:, :periods] == 1
        sold_out = Influencer.of(options.stockout, np.where(empty, np.nan_to_num(sales), np.nan))
        sales[empty] = np.nan
    influencers = []
    for name in (*(options.influencers or ()), *(options.observed or ())):
        values, categories = read_influencer(rows.table, name, log)
        grid = cells.grid(values, "max" if categories else "mean")
        influencer = Influencer.of(rows.table.column(name).name, grid, categories)
        influencers.append(replace(influencer, observed=name in (options.observed or ())))
    country = _country(rows, options.country) if options.country else None
    source = replace(rows.source, absent=options.absent or log.guesses.get("absent", "zero" * transactions))
    panel = Panel(calendar, rows.labels, sales, closed, tuple(influencers), opening, country, source=source)
    panel = without_totals(replace(panel, sold_out=sold_out), log)
    if rows.parts:
        panel = summed_to(panel, [key.name for key in panel.labels.keys if key.name not in rows.parts], log)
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
            raise InputError(f"there are no sales up to {cutoff}.", "Give a later cutoff.")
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
    positions = positions_on(calendar, moments)
    if calendar.step == "week" and len(
        off := np.flatnonzero(calendar.dates(0, positions.max() + 1)[positions] != moments.astype("M8[D]"))
    ):
        examples = [str(day) for day in moments[off[:3]].astype("M8[D]")]
        log.note(
            "dates_moved", "a few dates fall on another weekday, and count for the nearest week", examples, len(off)
        )
    return calendar


def _settle_repeats(cells: Cells, rows: SalesRows, calendar: Calendar, log: Log) -> tuple[Cells, bool]:
    """The cells, and whether the rows are transactions."""
    if cells.counted is None:
        return cells, log.options.rows == "transactions"
    if rows.till or (log.options.rows is None and cells.look_like_transactions(rows.values)):
        log.guess("rows", "transactions")
        return cells, True
    # When the clocks go back, an hour of a Sunday night comes twice.
    moments = rows.dates.moments
    hours, months = moments.astype("M8[h]").astype(np.int64) % 24, moments.astype("M8[M]").astype(np.int64) % 12 + 1
    twice = (
        (calendar.step == "hour")
        & (weekdays(moments) == 6)
        & (hours >= 1)
        & (hours <= 3)
        & np.isin(months, (4, 10, 11))
    )
    cells = cells.without_repeats(rows.table, rows.values, twice[rows.dates.codes])
    assert cells.counted is not None
    if len(repeats := np.flatnonzero(~cells.counted)):
        examples = [rows.table.place(int(row)) for row in repeats[:3]]
        log.note("repeats", f"{len(repeats):,} rows repeat others exactly, and count once", examples, len(repeats))
    return cells, False


def _history_length(sales: Floats, rows: SalesRows, calendar: Calendar, log: Log) -> int:
    """Up to the last period with sales, unless a till's export stops in the middle of that day."""
    known = np.flatnonzero(~np.isnan(np.fmax.reduce(sales, axis=0)))
    if not len(known):
        raise InputError(
            f"{rows.table.name} has no values for {rows.source.target[0]}.", "Name the sales with --target."
        )
    if rows.till and calendar.step == "day" and len(known) > 14:
        moments = rows.dates.moments
        latest = np.zeros(sales.shape[1])
        np.maximum.at(latest, calendar.positions(moments), (moments - moments.astype("M8[D]")) / np.timedelta64(1, "h"))
        if latest[known[-1]] < latest[known[-57:-1]].min() - 2:
            log.note(
                "incomplete",
                f"the sales of {calendar.date(int(known[-1]))} stop early, so it is the first day of the horizon",
            )
            return int(known[-1])
    return int(known[-1]) + 1


def _settle_absence(
    sales: Floats, cells: Cells, rows: SalesRows, calendar: Calendar, transactions: bool, log: Log
) -> Mask:
    """Writes the zeros that absent rows stand for, and returns the cells that they show to be closed."""
    present = cells.present[:, : sales.shape[1]]
    absent, closed = absent_cells(present), np.zeros(sales.shape, bool)
    if not absent.any():
        return closed
    meaning = log.options.absent or ("zero" if transactions else guess_absent(sales, absent, calendar))
    log.guess("absent", meaning)
    if meaning == "missing":
        return closed
    lines: Ints | None = np.bincount(rows.series) if transactions else None
    silent = unreported(present, rows.labels, calendar, lines)
    not_in_yet = silent & np.logical_and.accumulate(~present[:, ::-1], axis=1)[:, ::-1]
    if meaning == "closed":
        return absent & ~not_in_yet
    sales[absent & ~silent] = 0
    return absent & silent & ~not_in_yet if transactions else closed


def _country(rows: SalesRows, country: str) -> Label:
    if country in rows.table.names or (len(country) > 3 and rows.table.find(country)):
        label = read_attribute(rows.table, country, len(rows.labels), rows.series)
    else:
        label = Label("", (country,), np.zeros(len(rows.labels), np.int32))
    for code in np.unique(label.codes):
        check_country(label.values[code])
    return label
