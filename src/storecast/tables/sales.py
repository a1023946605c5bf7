"""From a table as it was saved to its rows of sales: which series and moment each is for, and how much was sold."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from storecast.core.arrays import Floats, Ints
from storecast.core.errors import InputError
from storecast.core.labels import Label, Labels
from storecast.core.panel import Panel, Source
from storecast.tables.dates import FORMATS, DateColumn, read_dates
from storecast.tables.files import load
from storecast.tables.keys import find_keys
from storecast.tables.layouts import DATE, SERIES, VALUE, date_columns, from_date_columns, from_series_columns
from storecast.tables.log import Log
from storecast.tables.numbers import read_numbers
from storecast.tables.options import Absent, ReadOptions
from storecast.tables.roles import find_date, find_targets, has_dates, is_row_number, names_receipts
from storecast.tables.rows import drop_asides, fill_down, keep_where
from storecast.tables.series import find_series, read_attribute
from storecast.tables.spacing import on_the_hour, stray_dates
from storecast.tables.stacking import FILE, with_file_column
from storecast.tables.table import BEYOND, Table


@dataclass(frozen=True)
class SalesRows:
    table: Table
    dates: DateColumn
    values: Floats
    labels: Labels
    series: Ints
    source: Source
    till: bool  # whether the times or the columns are those of a till
    parts: list[str]  # the last of the keys, which are to be summed over


def read_rows(source: Any, log: Log, like: Panel | None) -> SalesRows:
    table = load(source, log, has_dates)
    if like:
        table = with_file_column(table) if FILE in (key.name for key in like.labels.keys) else table
        log.options = _options_like(like, table).model_copy(update=log.options.given())
    options = log.options
    table = fill_down(table, log)
    if wide := [] if options.date and table.find(options.date[0]) else date_columns(table, 1 if like else 2):
        table = from_date_columns(table, wide, log)
    if options.where:
        table = keep_where(table, options.where)
    table.index_labels()
    date = (DATE,) if wide else _named(table, options.date) or find_date(table, options.date_format)
    dates = read_dates(table, date, log, like.source.date_order if like else "")
    table, dates = drop_asides(table, dates, date, log, surely=bool(like and like.source.date == date))
    if (strays := stray_dates(dates.moments)).any():
        row = int(strays[dates.codes].argmax())
        others = dates.moments[~strays].astype("M8[D]")
        raise InputError(
            f"{table.place(row)}: the date {dates.texts[int(dates.codes[row])]} lies far from all the others, "
            f"which run from {others.min()} to {others.max()}.",
            "Correct it, or delete the row.",
        )

    given_keys = (
        None if options.keys is None else _named(table, [k for k in options.keys if k != SERIES or table.find(k)])
    )
    ahead = _named(table, [*(options.influencers or ()), *filter(None, [options.open, options.stockout])])
    ahead += _named(table, options.observed)
    named = [*date, *(given_keys or ()), *_named(table, options.attributes), *ahead]
    targets = (
        (VALUE,)
        if wide
        else _named(table, options.target)
        or find_targets(table, {*named, BEYOND, *[FILE] * (len(table.origins) > 1)}, len(dates.moments))
    )
    if twice := next((name for name in named if [*named, *targets].count(name) > 1), None):
        raise InputError(f"the column {twice} is given two roles.", "Name it in one option only.")
    table.check_everywhere([] if wide else [*date, *targets[:1] * (len(targets) == 1)])
    if not wide:
        log.guess("date", date)
        log.guess("target", targets)
    if len(targets) > 1:
        table, dates = from_series_columns(table, targets), dates.take(np.tile(np.arange(len(table)), len(targets)))
        given_keys = given_keys if given_keys is None else (*given_keys, SERIES)
    target = VALUE if len(targets) > 1 else targets[0]
    values = read_numbers(table, target, log)

    free = [name for name in table.names if name not in (*named, target, *(given_keys or ()))]
    receipts = any(names_receipts(table, name, len(dates.moments)) for name in free)
    timed = not on_the_hour(dates.moments) and len(dates.moments) > 1.1 * len(np.unique(dates.moments.astype("M8[D]")))
    till = options.rows == "transactions" or (options.rows is None and (timed or receipts))
    keys, attributes, parts = find_keys(table, dates, free, given_keys, till, values)
    parts = [] if options.rows == "totals" else parts
    labels, series = find_series(table, [*keys, *parts])
    labels = replace(labels, attributes=_attributes(table, options, attributes, len(labels), series))
    _tell(table, replace(labels, keys=labels.keys[: len(keys)]), [name for name in free if name not in parts], log)
    order = next(
        (order for order, form in FORMATS.items() if form == (options.date_format or log.guesses.get("date_format"))),
        "",
    )
    return SalesRows(
        table,
        dates,
        values,
        labels,
        series,
        Source(date, targets, order, options.where or (), open_ended=len(targets) > 1 and "target" in log.guesses),
        till,
        parts,
    )


def _named(table: Table, names: Any) -> tuple[str, ...]:
    """The columns as the table spells them. A name may hold a comma."""
    if names and len(names) > 1 and (whole := table.find(", ".join(names)) or table.find(",".join(names))):
        return (whole,)
    return tuple(table.column(name).name for name in names or ())


def _attributes(table: Table, options: ReadOptions, likely: list[str], count: int, series: Ints) -> tuple[Label, ...]:
    if options.attributes is not None:
        return tuple(read_attribute(table, name, count, series) for name in options.attributes)
    attributes = []
    for name in likely:
        with suppress(InputError):  # it was constant only within the sample
            attributes.append(read_attribute(table, name, count, series))
    return tuple(attributes)


def _tell(table: Table, labels: Labels, free: list[str], log: Log) -> None:
    for option, columns in (("keys", labels.keys), ("attributes", labels.attributes)):
        if names := [column.name for column in columns if column.name != SERIES or not table.headers]:
            log.guess(option, names)
    used = {*(column.name for column in labels.columns), log.options.country, FILE}
    filtered = {table.find(condition.partition("=")[0]) for condition in log.options.where or ()}
    unused = [
        name for name in free if name not in used | filtered and table.sample(name) and not is_row_number(table, name)
    ]
    if unused:
        names_shown = ", ".join(unused[:20]) + (", ..." if len(unused) > 20 else "")
        log.note(
            "unused",
            f"not used: {names_shown}. --influencers takes any known ahead, --observed others",
            count=len(unused),
        )
    for key in labels.keys:
        if key.values[0] == "" and len(key.values) > 1:
            log.note("blank_key", f"some rows have no {key.name}, and make a series of their own")
        if len(folded := {value.casefold() for value in key.values}) < len(key.values):
            twins = [value for value in folded if sum(each.casefold() == value for each in key.values) > 1][:3]
            log.note("key_case", f"some values of {key.name} differ only in case, and are separate series", twins)


def _options_like(panel: Panel, table: Table) -> ReadOptions:
    """How an earlier panel was read, as far as this table has the same columns."""

    def held(names: Any) -> tuple[str, ...]:
        return tuple(name for name in names if name and table.find(name))

    date, target = panel.source.date, panel.source.target
    if panel.source.open_ended and held(target) and held(date) == date:
        others = (*panel.labels.columns, *panel.influencers, panel.opening, panel.sold_out)
        taken = {table.find(name) for name in (*date, *(each.name for each in others if each))}
        with suppress(InputError):
            found = find_targets(table, {name for name in taken if name} | {BEYOND, FILE}, len(table))
            target = (*target, *(name for name in found if name not in map(table.find, target)))
    return ReadOptions.model_construct(  # which leaves a name with a comma in it whole
        date=date if held(date) == date else None,
        target=held(target) or None,
        keys=tuple(key.name for key in panel.labels.keys),
        attributes=held(attribute.name for attribute in panel.labels.attributes),
        influencers=held(each.name for each in panel.influencers if each.kind != "event" and not each.observed),
        observed=held(each.name for each in panel.influencers if each.observed),
        open=next(iter(held([panel.opening and panel.opening.name])), None),
        stockout=next(iter(held([panel.sold_out and panel.sold_out.name])), None),
        country=next(iter(held([panel.country and panel.country.name])), None),
        where=tuple(each for each in panel.source.where if table.find(each.partition("=")[0])) or None,
        absent=cast(Absent, panel.source.absent) or None,
        step=panel.calendar.step,
        week_dates=("end" if panel.calendar.dated_at_end else "start") if panel.calendar.step == "week" else None,
    )
