"""From a table of sales to a Panel."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from storecast.core.arrays import Floats, Ints
from storecast.core.errors import InputError
from storecast.core.holidays import check_country
from storecast.core.influencers import Influencer
from storecast.core.labels import Label, Labels
from storecast.core.limits import MOST_CELLS, MOST_PERIODS, MOST_SERIES
from storecast.core.panel import Panel
from storecast.tables.absence import absent_cells, guess_absent
from storecast.tables.dates import read_dates
from storecast.tables.files import load
from storecast.tables.numbers import read_numbers
from storecast.tables.options import ReadOptions
from storecast.tables.plans import read_events, read_influencer, read_open, with_future
from storecast.tables.roles import assign_roles
from storecast.tables.series import find_series, read_attribute
from storecast.tables.spacing import find_calendar
from storecast.tables.table import Table


def read_panel(
    source: Any, options: ReadOptions, cutoff: np.datetime64 | None = None, like: Panel | None = None
) -> Panel:
    """`like` is an earlier panel that these sales go on from: what the options leave out is read as it was there."""
    table = load(source)
    if like:
        options = _options_like(like, table).model_copy(update=options.given())
    roles = assign_roles(table, options)
    dates, values = read_dates(table, roles.date), read_numbers(table, roles.target)
    labels, series = find_series(table, roles.keys)
    labels = replace(labels, attributes=tuple(read_attribute(table, a, labels, series) for a in roles.attributes))
    calendar = find_calendar(dates.moments, like.calendar if like else None)
    positions = dates.positions(calendar)
    periods, length = int(positions.max(initial=-1, where=~np.isnan(values))) + 1, int(positions.max()) + 1
    if not periods:
        raise InputError(f"{table.name} has no values for {roles.target}.", "Name the sales column with --target.")
    if len(labels) > MOST_SERIES or length > MOST_PERIODS or len(labels) * length > MOST_CELLS:
        raise InputError(f"{len(labels):,} series of {length:,} periods are too many.", "Check --keys and the dates.")
    cells = series * np.int64(length) + positions

    def grid(column: Floats) -> Floats:
        out = np.full(len(labels) * length, np.nan, column.dtype)
        out[cells] = column
        return out.reshape(-1, length)

    present = np.zeros((len(labels), length), bool)
    present.reshape(-1)[cells] = True
    if present.sum() < len(table):
        row = int(np.setdiff1d(np.arange(len(table)), np.unique(cells, return_index=True)[1])[0])
        raise InputError(
            f"{table.place(row)} repeats the series and the date of an earlier row.",
            "Name all the columns that tell series apart with --keys.",
        )
    sales, absent = np.ascontiguousarray(grid(values)[:, :periods]), absent_cells(present[:, :periods])
    meaning = options.absent or guess_absent(sales, absent)
    if meaning == "zero":
        sales[absent] = 0
    closed = absent if meaning == "closed" else np.zeros_like(absent)
    opening = None
    if options.open:
        opening = Influencer.of(table.column(options.open).name, grid(read_open(table, options.open)))
        closed |= (opening.window(0, periods) == 0)[opening.rows]
        sales[closed] = np.nan
    influencers = []
    for name in options.influencers or ():
        column, categories = read_influencer(table, name)
        influencers.append(Influencer.of(table.column(name).name, grid(column), categories))
    country = _country(table, options.country, labels, series) if options.country else None
    panel = Panel(calendar, labels, sales, closed, tuple(influencers), opening, country, (), roles.date, roles.target)
    return with_outside(panel, options, cutoff)


def with_outside(panel: Panel, options: ReadOptions, cutoff: np.datetime64 | None) -> Panel:
    """The panel up to the cutoff, with the files of future values and of events."""
    if cutoff is not None:
        panel = panel.until(panel.periods_until(cutoff))
        if not (begun := panel.begun()).any():
            raise InputError(f"there are no sales up to {cutoff}.", "Give a later cutoff.")
        late = panel.labels.note("late", ~begun, "no sales before the cutoff, so there is no forecast")
        panel = panel.take(np.flatnonzero(begun)).noting(*late) if late else panel
    elif (ended := np.isnan(panel.sales[:, -1]) & ~panel.closed[:, -1]).mean() > 0.5:
        last = panel.calendar.date(panel.periods - 1)
        message = f"nothing for {last}, which the horizon counts from; --cutoff sets an earlier date"
        panel = panel.noting(*panel.labels.note("ended_earlier", ended, message))
    if options.future is not None:
        panel = with_future(panel, load(options.future))
    if options.events is not None:
        panel = read_events(load(options.events), panel)
    return panel


def _options_like(panel: Panel, table: Table) -> ReadOptions:
    def held(names: Iterable[str]) -> tuple[str, ...]:
        return tuple(name for name in names if table.find(name))

    return ReadOptions(
        date=table.find(panel.date_name),
        target=table.find(panel.target_name),
        keys=tuple(key.name for key in panel.labels.keys),
        attributes=held(attribute.name for attribute in panel.labels.attributes),
        influencers=held(each.name for each in panel.influencers if each.kind != "event"),
        open=table.find(panel.opening.name) if panel.opening else None,
        country=table.find(panel.country.name) if panel.country else None,
    )


def _country(table: Table, country: str, labels: Labels, series: Ints) -> Label:
    if country in table.frame.columns or (len(country) > 3 and table.find(country)):
        label = read_attribute(table, country, labels, series)
    else:
        label = Label("", (country,), np.zeros(len(labels), np.int32))
    for code in label.values:
        check_country(code)
    return label
