"""From the sales as they were reported to a Panel: where the history ends, and what each absent row stands for."""

from dataclasses import replace

import numpy as np

from storecast.core.arrays import Floats, Mask
from storecast.core.errors import InputError
from storecast.core.influencers import Influencer
from storecast.core.panel import Panel
from storecast.tables.absence import Gaps, absent_cells, shop_label, unreported
from storecast.tables.grid import Grid
from storecast.tables.log import Log
from storecast.tables.summing import summed_to
from storecast.tables.totals import without_totals


def settled(grid: Grid, periods: int, log: Log) -> Panel:
    """With a history of so many periods. This uses up the grid's sales."""
    panel = grid.reported
    sales = panel.sales if periods == panel.periods else panel.sales[:, :periods].copy()
    closed = _settle_absence(sales, grid, log)
    if grid.last_hours is not None:
        _without_part_days(sales, grid, log)
    if opening := panel.opening:
        closed |= (opening.window(0, periods) == 0)[opening.rows]
        if sold := int((np.abs(sales[closed]) > 0).sum()):
            message = f"{sold:,} periods have sales though {opening.name} is 0, and are taken as closed"
            log.note("sold_closed", message, count=sold)
        sales[closed] = np.nan
    if sold_out := panel.sold_out:
        empty = (sold_out.window(0, periods) == 1)[sold_out.rows]
        sold_out = Influencer.of(sold_out.name, np.where(empty, np.nan_to_num(sales), np.nan))
        sales[empty] = np.nan
    absent = log.options.absent or log.guesses.get("absent", "zero" * (grid.lines is not None))
    panel = replace(panel, sales=sales, closed=closed, sold_out=sold_out, source=replace(panel.source, absent=absent))
    panel = without_totals(panel, log)
    if grid.parts:
        panel = summed_to(panel, [key.name for key in panel.labels.keys if key.name not in grid.parts], log)
    return panel


def history_length(grid: Grid, name: str, log: Log, complete: int | None = None) -> int:
    """Up to the last period with sales, unless a till's export stops in the middle of that day, or it is not over.

    `name` is that of the file, and `complete` counts the periods that are over.
    """
    calendar = grid.reported.calendar
    known = np.flatnonzero(~np.isnan(np.fmax.reduce(grid.reported.sales, axis=0)))
    if complete is not None and len(known) and known[-1] >= complete:
        log.note("incomplete", f"the {calendar.step} of {calendar.date(complete)} is not over, so it is left for later")
        known = known[known < complete]
    if not len(known):
        raise InputError(f"{name} has no values for {grid.reported.source.target[0]}.", "Name the sales with --target.")
    hours = None if grid.last_hours is None else grid.last_hours.max(axis=0)
    if hours is not None and _stops_early(hours[known]):
        last = calendar.date(int(known[-1]))
        log.note("incomplete", f"the sales of {last} stop early, so it is the first day of the horizon")
        return int(known[-1])
    return int(known[-1]) + 1


def _stops_early(hours: Floats) -> bool:
    """From the hour of the last sale on each day of trading."""
    return len(hours) > 14 and hours[-1] < hours[-57:-1].min() - 2


def _without_part_days(sales: Floats, grid: Grid, log: Log) -> None:
    """A shop that has reported only the morning of its last day has no slump."""
    assert grid.last_hours is not None
    labels, early = grid.reported.labels, []
    shop = shop_label(labels) or next(iter(labels.keys), None)
    for (name,), rows in labels.partitioned([shop.name]).items() if shop else ():
        traded = np.flatnonzero(hours := grid.last_hours[rows, : sales.shape[1]].max(axis=0))
        if _stops_early(hours[traded]):
            sales[rows, traded[-1]] = np.nan
            early.append(name)
    if early:
        log.note("incomplete_shops", "the last day of some stops early, and is taken as unknown", early)


def _settle_absence(sales: Floats, grid: Grid, log: Log) -> Mask:
    """Writes the zeros that absent rows stand for, and returns the cells that they show to be closed."""
    present, calendar, transactions = grid.present[:, : sales.shape[1]], grid.reported.calendar, grid.lines is not None
    absent, closed = absent_cells(present), np.zeros(sales.shape, bool)
    if not absent.any():
        return closed
    meaning = log.options.absent or (
        "zero" if transactions else Gaps.of(sales, absent, calendar).meaning(sales.shape[1])
    )
    log.guess("absent", meaning)
    if meaning == "missing":
        return closed
    silent = unreported(present, grid.reported.labels, calendar, grid.lines)
    not_in_yet = silent & np.logical_and.accumulate(~present[:, ::-1], axis=1)[:, ::-1]
    if meaning == "closed":
        return absent & ~not_in_yet
    sales[absent & ~silent] = 0
    return absent & silent & ~not_in_yet if transactions else closed
