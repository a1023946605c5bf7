"""A file of anyone's forecasts: which of its columns and rows are what."""

from dataclasses import replace
from typing import Any

import numpy as np

from storecast.core.arrays import Ints
from storecast.core.errors import InputError
from storecast.core.forecast import LEVEL
from storecast.core.labels import Labels
from storecast.core.notes import Note
from storecast.core.panel import Panel
from storecast.tables.dates import read_dates
from storecast.tables.files import load
from storecast.tables.layouts import DATE, SERIES, VALUE, date_columns, from_date_columns, from_series_columns
from storecast.tables.numbers import is_numeric, read_numbers
from storecast.tables.options import ReadOptions
from storecast.tables.plans import as_labelled, beside
from storecast.tables.rivals import Rival, lay_rival, shared_keys
from storecast.tables.roles import find_date, has_dates, is_row_number
from storecast.tables.rows import drop_asides, fill_down
from storecast.tables.stacking import FILE
from storecast.tables.table import BEYOND, Table
from storecast.tables.words import CALENDAR, says

SECOND = " (2)"  # as reading names the second of two columns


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
    named = (each for each in (actual.source.date, (DATE,)) if all(map(table.find, each)))
    date = next(named, None) or find_date(table)
    table, dates = drop_asides(table, read_dates(table, date, log, actual.source.date_order), date, log)
    column = VALUE if wide or by_series else _forecast_column(table, actual, date)
    values, models = read_numbers(table, column, log, infinite=True), _models(table, actual.labels)
    if np.isnan(values).all():
        raise InputError(f"{name} has no values for {column}.", "Check that the forecast was filled in.")
    rivals = [
        lay_rival(
            f"{name}: {model}" if model else name, table.gather(rows), dates.take(rows), values[rows], actual, log
        )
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
    shared_keys(table, actual.labels)  # a key under another name is the likelier cause
    found = f"{len(numeric)} columns that could be the forecast: {', '.join(numeric[:12])}"
    raise InputError(
        f"{table.name} has {found if numeric else 'no column of numbers'}.", "Name the right one forecast."
    )


def _dates(name: str) -> bool:
    return all(says(word, CALENDAR) for word in name.split())
