"""The rows that are not sales: titles, totals, footnotes, and those that --where leaves out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from storecast.core.arrays import Mask
from storecast.core.errors import InputError, NoRows, NothingLeft, suggest
from storecast.tables.dates import DateColumn
from storecast.tables.log import Log
from storecast.tables.numbers import is_numeric, looks_like_number
from storecast.tables.table import BEYOND, Table, plain_name
from storecast.tables.words import CALENDAR, NOT_SALES, SALES, TOTAL, names_a_key, says

MOST_ASIDES = 100_000  # rows with no date that are looked at one by one


def keep_where(table: Table, conditions: Sequence[str], strict: bool = True) -> Table:
    """Rows that meet every column's condition, with any of the values given for it. If `strict`, each must occur."""
    kept, unknown = meeting(table, conditions)
    for name, value in unknown if strict else ():
        raise InputError(f"no row of {table.name} has {name}={value}.", suggest(value, table.label(name).values))
    if not kept.any():
        raise NothingLeft(f"no row of {table.name} has {' and '.join(conditions)}.", "Loosen --where.")
    return table.without(~kept)


def meeting(table: Table, conditions: Sequence[str]) -> tuple[Mask, list[tuple[str, str]]]:
    """The rows that meet them, and each column's values that no row has."""
    wanted: dict[str, list[str]] = {}
    for name, _, value in (condition.partition("=") for condition in conditions):
        wanted.setdefault(table.column(name.strip()).name, []).append(value.strip())
    kept, unknown = np.ones(len(table), bool), []
    for name, values in wanted.items():
        label = table.label(name)
        values = [one.strip() for value in values for one in ([value] if value in label.values else value.split(","))]
        unknown += [(name, value) for value in values if value not in label.values]
        kept &= np.isin(label.codes, [label.values.index(value) for value in values if value in label.values])
    return kept, unknown


def fill_down(table: Table, log: Log) -> Table:
    """A pivot table writes a label only on the first of its rows, in its leading columns."""
    filled = []
    for column in table.frame[:, :-1]:
        blank = column.is_null()
        if blank[0] or blank.sum() < 0.4 * len(column) or (column.to_physical() == column.to_physical().shift()).any():
            break
        if _holds_figures(table, column.name, log):
            break
        filled.append(column.forward_fill())
    if not filled:
        return table
    log.note("filled_down", "empty cells take the label above them", [column.name for column in filled])
    # A row with nothing in it stays so.
    empty = table.frame.select(pl.all_horizontal(pl.all().is_null())).to_series().to_numpy()
    return replace(table, frame=table.frame.with_columns(filled)).without(empty)


def _holds_figures(table: Table, name: str, log: Log) -> bool:
    """Whether its empty cells are sales or prices that are not known, as in the rows of a plan."""
    options = log.options
    figures = [*(options.target or ()), *(options.influencers or ()), *(options.observed or ())]
    if name in (table.find(each) for each in [*figures, options.open, options.stockout] if each):
        return True
    if not is_numeric(table, name) or names_a_key(name) or says(name, CALENDAR):
        return False
    blank = table.column(name).is_null()
    in_runs = (~blank & ~blank.shift(-1, fill_value=True)).sum() > (~blank).sum() / 2
    whole = all(text.removesuffix(".0").isdecimal() for text in table.sample(name))
    return says(name, SALES | NOT_SALES) or in_runs or not whole


def drop_asides(
    table: Table, dates: DateColumn, date: Sequence[str], log: Log, surely: bool = False
) -> tuple[Table, DateColumn]:
    """Without empty rows, repeated headers, totals and footnotes. Any other row with no date is an error.

    Unless the column is `surely` the date, one with no dates at all is the wrong column.
    """
    if np.isnat(dates.moments).any():
        undated = dates.undated()
        if surely or not undated.all():
            if (asides := _asides(table, undated, date, log)).all():
                raise NoRows(table.name)
            table, dates = table.without(asides), dates.take(~asides)
        dates.check(table, ",".join(date))
    if BEYOND not in table.names:
        return table, dates
    if (beyond := table.frame[BEYOND]).any():
        raise InputError(
            f"{table.place(int(beyond.arg_true()[0]))} has more cells than the header.",
            "Put quotes around any number or name that holds the separator, or export the file again.",
        )
    return replace(table, frame=table.frame.drop(BEYOND)), dates


def _asides(table: Table, undated: Mask, date: Sequence[str], log: Log) -> Mask:
    rows = np.flatnonzero(undated)
    cells = (
        table.frame[rows].drop(BEYOND, strict=False).select(pl.all().cast(pl.String).str.strip_chars().fill_null(""))
    )
    blank = cells.select(pl.all_horizontal(pl.all() == "")).to_series().to_numpy()
    asides, said = np.zeros(len(table), bool), []
    asides[rows[blank]] = True
    last_dated = int(np.flatnonzero(~undated).max(initial=-1))
    for row, values in zip(
        rows[~blank][:MOST_ASIDES].tolist(), cells.filter(~blank).iter_rows(named=True), strict=False
    ):
        texts = [text for text in values.values() if text]
        numbers = sum(map(looks_like_number, texts))
        header = all(plain_name(values[name]) == plain_name(name) for name in date)
        total = any(says(text, TOTAL) for text in texts)
        # A mistyped date has digits in it, and its row has the labels that the others have.
        undatable = not any(character.isdigit() for name in date for character in values[name])
        footer = row > last_dated and undatable and len(texts) - numbers <= (values[date[0]] != "")
        if header or total or not numbers or footer:
            asides[row] = True
            said += [] if header else [table.place(row)]
    if said:
        log.note("rows_skipped", "totals and notes were skipped", list(dict.fromkeys(said)))
    return asides
