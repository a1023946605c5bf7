"""The file of future values."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from storecast.core.arrays import Floats, Ints
from storecast.core.coarsening import coarse_influencer
from storecast.core.errors import InputError
from storecast.core.influencers import Influencer
from storecast.core.labels import Labels
from storecast.core.limits import MOST_HORIZON
from storecast.core.notes import Note, counted
from storecast.core.panel import Panel
from storecast.core.steps import STEPS
from storecast.tables.columns import read_influencer
from storecast.tables.dates import read_dates
from storecast.tables.files import load
from storecast.tables.log import Log
from storecast.tables.openings import with_openings
from storecast.tables.options import ReadOptions
from storecast.tables.roles import find_date, is_row_number
from storecast.tables.rows import drop_asides, keep_where
from storecast.tables.series import find_series
from storecast.tables.spacing import find_calendar
from storecast.tables.stacking import FILE
from storecast.tables.table import BEYOND, Table, plain_name


def beside(options: ReadOptions) -> Log:
    """For reading a file that comes beside the sales. It need not be spelt as they are."""
    return Log(ReadOptions(time_zone=options.time_zone, encoding=options.encoding, decimal=options.decimal))


def is_plan(panel: Panel, sheet: Table) -> bool:
    return any(map(sheet.find, _planned_columns(panel))) and not sheet.find(panel.source.target[0])


def _planned_columns(panel: Panel) -> list[str]:
    return [each.name for each in (*panel.influencers, panel.opening) if each and each.kind != "event"]


def with_future(panel: Panel, source: Any, options: ReadOptions | None = None) -> Panel:
    """The panel with a plan laid over what it knew of the horizon. The history stays as it is."""
    names, log = _planned_columns(panel), beside(options or ReadOptions())
    table = as_labelled(load(source, log, partial(is_plan, panel)), panel)
    date = panel.source.date if all(map(table.find, panel.source.date)) else find_date(table)
    table, dates = drop_asides(table, read_dates(table, date, log, panel.source.date_order), date, log)
    # A plan by day for sales by week is summed as the sales would be.
    own = find_calendar(dates.moments)
    finer = own.facts.days < STEPS[panel.calendar.step].days and len(dates.moments) > 1
    calendar = own.starting_at(int(own.positions(panel.calendar.edges(0, 0))[0])) if finer else panel.calendar
    periods = panel.calendar.positions(dates.moments)[dates.codes]
    ahead = np.flatnonzero((periods >= panel.periods) & (periods < panel.periods + MOST_HORIZON))
    # Under --where, a series that the sales lack may only have been left out.
    filtered = all(table.find(condition.partition("=")[0]) for condition in panel.source.where)
    opened = with_openings(panel, table.gather(ahead), periods[ahead]) if len(ahead) and filtered else panel
    if opened is panel and not any(map(table.find, names)):
        raise InputError(
            f"{table.name} has no new series, and none of the columns that are needed ahead ({', '.join(names)}).",
            "Name its columns in --influencers or --open, and spell them as the sales file does.",
        )
    panel = opened.noting(*_unused(table, opened, [*names, *date]))
    groups, group_of_row, group_of_series = match(table, panel.labels)
    check_labelled(table, panel.labels, ahead[~np.isin(group_of_row[ahead], group_of_series)])
    cells = group_of_row[ahead], calendar.positions(dates.moments)[dates.codes[ahead]]

    def planned(known: Influencer) -> Influencer:
        if known.kind == "event" or not table.find(known.name):
            return known
        values, categories = read_influencer(table, known.name, log, known.kind == "category")
        values = np.sign(np.abs(values)) if known is panel.opening else values
        plan = Influencer(
            known.name,
            known.kind,
            _grid(table, known.name, values, ahead, cells, groups),
            np.arange(groups),
            categories,
        )
        plan = coarse_influencer(plan, calendar, panel.calendar) if finer else plan
        plan.table[:, : panel.periods] = np.nan
        return known.overlaid(plan, group_of_series, np.arange(len(panel)))

    planned_panel = replace(
        panel, influencers=tuple(map(planned, panel.influencers)), opening=panel.opening and planned(panel.opening)
    )
    if not panel.source.where and (unmatched := groups - len(np.unique(group_of_series[group_of_series >= 0]))):
        message = f"{table.name} plans for {counted(unmatched, 'series')} that the sales do not have"
        return planned_panel.noting(Note("plan_unmatched", message, unmatched))
    return planned_panel


def check_labelled(table: Table, labels: Labels, unmatched: Ints) -> None:
    """An empty cell could stand for every store, or for the one above it."""
    for name in _matched_by(table, labels) if len(unmatched) else ():
        given = table.label(name)
        empty = np.array([not value for value in given.values])[given.codes[unmatched]]
        if empty.any() and "" not in labels[name].values:
            raise InputError(
                f"{table.place(int(unmatched[empty.argmax()]))}: {given.name} is empty.",
                f"Fill it in. A plan for every {name} has no such column.",
            )


def _unused(table: Table, panel: Panel, used: list[str]) -> tuple[Note, ...]:
    """A key under another name would otherwise spread one series' plan over all."""
    known = [*used, *panel.source.target, *(label.name for label in panel.labels.columns), panel.countries.name]
    known += [condition.partition("=")[0] for condition in panel.source.where]
    taken = {FILE, BEYOND, *(table.find(name) for name in known if name)}
    unused = [
        name for name in table.names if name not in taken and table.sample(name) and not is_row_number(table, name)
    ]
    for key in (key for key in panel.labels.keys if not table.find(key.name) and len(key.values) > 1):
        for name in unused:
            values = set(table.label(name).values)
            if values <= set(key.values) and (plain_name(key.name) in plain_name(name) or values - {"0", "1"}):
                raise InputError(
                    f"{table.name} has no column {key.name}, but {name} holds values of it.",
                    f"Rename {name} to {key.name}, or delete it if the plan is for every {key.name}.",
                )
    return (Note("plan_unused", f"not used in {table.name}: {', '.join(unused[:20])}", len(unused)),) if unused else ()


def as_labelled(table: Table, panel: Panel) -> Table:
    """The rows that --where keeps, with their labels in the case that the sales have them in."""
    for label in panel.labels.columns:
        if table.find(label.name):
            given, known = table.label(label.name), {value.casefold(): value for value in label.values}
            texts = [value if value in label.values else known.get(value.casefold(), value) for value in given.values]
            column = pl.Series(given.name, texts, pl.String).gather(given.codes)
            table = replace(table, frame=table.frame.with_columns(column))
    conditions = [condition for condition in panel.source.where if table.find(condition.partition("=")[0])]
    return keep_where(table, conditions, strict=False)


def _grid(table: Table, name: str, values: Floats, rows: Ints, cells: tuple[Ints, Ints], groups: int) -> Floats:
    grid = np.full((groups, cells[1].max(initial=0) + 1), np.nan, np.float32)
    given = ~np.isnan(values[rows])
    rows, cells = rows[given], (cells[0][given], cells[1][given])
    grid[cells] = values[rows]
    if (differs := grid[cells] != values[rows]).any():
        raise InputError(
            f"{table.place(int(rows[differs.argmax()]))}: another row gives {name} a different value for that date.",
            "Keep one of them, or add the key columns that tell them apart.",
        )
    return grid


def match(table: Table, labels: Labels) -> tuple[int, Ints, Ints]:
    """Groups by the labels that the table has: their count, that of each row, and that of each series or -1."""
    names = _matched_by(table, labels)
    groups, group_of_row = find_series(table, names)
    group_of = {identity: group for group, identity in enumerate(groups.identities())}
    ours = Labels(len(labels), tuple(labels[name] for name in names)).identities()
    return len(groups), group_of_row, np.array([group_of.get(identity, -1) for identity in ours])


def _matched_by(table: Table, labels: Labels) -> list[str]:
    names = [key.name for key in labels.keys if table.find(key.name)]
    if len(names) < len(labels.keys):
        names += [attribute.name for attribute in labels.attributes if table.find(attribute.name)]
    return names
