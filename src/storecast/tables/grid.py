"""The rows of sales laid on their calendar, as they were reported: no absent row has been given a meaning yet."""

from dataclasses import dataclass, replace

import numpy as np

from storecast.core.arrays import Floats, Ints, Mask, Rows
from storecast.core.calendar import Calendar, weekdays
from storecast.core.holidays import check_country
from storecast.core.influencers import Influencer
from storecast.core.labels import Label
from storecast.core.panel import Panel
from storecast.tables.cells import Cells
from storecast.tables.columns import is_marked, read_influencer, read_open
from storecast.tables.log import Log
from storecast.tables.sales import SalesRows
from storecast.tables.series import read_attribute
from storecast.tables.spacing import positions_on


@dataclass(frozen=True, eq=False)
class Grid:
    reported: Panel  # with any rows ahead. Nothing is closed yet, and `sold_out` is still the flag
    present: Mask  # (series, periods): the cells with a row
    lines: Ints | None  # (series,): the number of transactions, if the rows are those
    last_hours: Floats | None  # (series, periods): of each day's last sale, or 0, if the rows are a till's
    parts: tuple[str, ...]  # the last of the keys, which are to be summed over

    def take(self, rows: Rows) -> "Grid":
        lines = None if self.lines is None else self.lines[rows]
        hours = None if self.last_hours is None else self.last_hours[rows]
        return Grid(self.reported.take(rows), self.present[rows], lines, hours, self.parts)

    def spanning(self, calendar: Calendar, periods: int) -> "Grid":
        """On a calendar that starts no later, and with at least so many periods."""
        panel = self.reported
        lead = int(calendar.positions(panel.calendar.dates(0, 1))[0])
        margin = lead, max(periods - lead - panel.periods, 0)
        sales = np.pad(panel.sales, ((0, 0), margin), constant_values=np.nan) if any(margin) else panel.sales
        wider = replace(
            panel,
            calendar=calendar,
            sales=sales,
            closed=np.broadcast_to(False, sales.shape),
            influencers=tuple(each.shifted(-lead) for each in panel.influencers),
            opening=panel.opening and panel.opening.shifted(-lead),
            sold_out=panel.sold_out and panel.sold_out.shifted(-lead),
        )
        hours = None if self.last_hours is None else np.pad(self.last_hours, ((0, 0), margin))
        return replace(self, reported=wider, present=np.pad(self.present, ((0, 0), margin)), last_hours=hours)


def grid_of(rows: SalesRows, calendar: Calendar, log: Log, like: Panel | None) -> tuple[Grid, Cells]:
    options, moments, table = log.options, rows.dates.moments, rows.table
    positions = positions_on(calendar, moments)
    cells = Cells.of(rows.series, len(rows.labels), positions, rows.dates.codes, calendar.step)
    cells, transactions = _settle_repeats(cells, rows, calendar, log)

    def flag(name: str | None) -> Influencer | None:
        return Influencer.of(table.column(name).name, cells.grid(read_open(table, name, log), "max")) if name else None

    known = {table.find(each.name): each for each in like.influencers} if like else {}
    influencers, marked = list[Influencer](), list[str]()
    for given in (*(options.influencers or ()), *(options.observed or ())):
        name = table.column(given).name
        before = known[name] if name in known and known[name].table.size else None
        values, categories = read_influencer(table, name, log, before.kind == "category" if before else None)
        if before.name in like.source.marked if like and before else not categories and is_marked(values):
            values, marked = np.nan_to_num(values), [*marked, name]
        influencer = Influencer.of(name, cells.grid(values, "max" if categories else "mean"), categories)
        influencers.append(replace(influencer, observed=given in (options.observed or ())))
    last_hours = None
    if rows.till and calendar.step == "day":
        hours = ((moments - moments.astype("M8[D]")) / np.timedelta64(1, "h")).astype(np.float32)
        last_hours = np.nan_to_num(cells.grid(hours[rows.dates.codes], "max"))
    reported = Panel(
        calendar,
        rows.labels,
        cells.grid(rows.values, "sum"),
        np.broadcast_to(False, cells.shape),
        tuple(influencers),
        flag(options.open),
        _country(rows, options.country) if options.country else None,
        source=replace(rows.source, marked=tuple(marked)),
        sold_out=flag(options.stockout),
    )
    lines = np.bincount(rows.series) if transactions else None
    return Grid(reported, cells.present, lines, last_hours, tuple(rows.parts)), cells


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


def _country(rows: SalesRows, country: str) -> Label:
    if country in rows.table.names or (len(country) > 3 and rows.table.find(country)):
        label = read_attribute(rows.table, country, len(rows.labels), rows.series)
    else:
        label = Label("", (country,), np.zeros(len(rows.labels), np.int32))
    for code in np.unique(label.codes):
        check_country(label.values[code])
    return label
