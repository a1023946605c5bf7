"""Which column is the date, and which the sales."""

import re
from collections.abc import Callable

import numpy as np
import polars as pl

from storecast.core.errors import InputError
from storecast.tables.layouts import date_columns
from storecast.tables.numbers import is_empty, is_numeric
from storecast.tables.spellings import TIME, by_format, looks_like_date, spell
from storecast.tables.table import Table, plain_name, renumber
from storecast.tables.words import CALENDAR, DATE, KEY, NOT_SALES, PARTS, PERSON, SALES, TILL, says, words

VAGUE = frozenset({"ca", "value", "total", "y", "target", "volume", "demand"})
PLAINLY_SALES = ("sales", "y", "target")


def has_dates(table: Table) -> bool:
    return bool(date_columns(table) or _date_candidates(table) or _parts(table))


def find_date(table: Table, form: str | None = None) -> tuple[str, ...]:
    """The date column, or the columns of its parts."""
    found, parts = _date_candidates(table), _parts(table)
    if form and not found:
        found = [name for name in table.names if _share(table, name, lambda text: bool(by_format(text, form))) > 0.6]
    if parts and all(name in parts for name in found):
        return parts
    if not found:
        raise InputError(
            f"{table.name} has no column of dates among {', '.join(table.names[:12])}.",
            "Name it with --date, and give --date-format if its dates are unusual.",
        )
    # A week's name beside its days, or the date of the export, follows from the finest column.
    finest = max(found, key=lambda name: (len(table.distinct(name)[0]), plain_name(name) in DATE))
    rivals = [name for name in found if name != finest and not determines(table, finest, name)]
    plain = [name for name in found if plain_name(name) in ("date", "ds")]
    if rivals and not plain:
        raise InputError(
            f"{table.name} has {len(rivals) + 1} columns that could be the date: {', '.join([finest, *rivals])}.",
            f"Choose one, for example --date '{finest}'",
        )
    date = plain[0] if rivals else finest
    timed = any(re.search(r"[1-9]", time[0]) for text in table.sample(date) if (time := re.search(TIME, text)))
    return (date,) if timed else (date, *_hour(table, date))


def find_targets(table: Table, taken: set[str], dates: int) -> tuple[str, ...]:
    """The sales column, or a column for each series. `dates` counts the distinct ones."""
    if plain := [name for name in table.names if plain_name(name) == "sales" and not table.find("sales (2)")]:
        return (plain[0],)
    numeric = [
        name for name in table.names if name not in taken and is_numeric(table, name) and _is_filled(table, name)
    ]
    if len(numeric) > 1:
        numeric = [name for name in numeric if not is_row_number(table, name)] or numeric
    if not numeric:
        raise InputError(
            f"{table.name} has no column of numbers that could be the sales.",
            f"Name it with --target. The columns are {', '.join(table.names[:12])}.",
        )
    if plain := [name for name in numeric if plain_name(name) in PLAINLY_SALES and not table.find(f"{name} (2)")]:
        return (plain[0],)
    # With one row a date there are no keys, so Outlet and NO are series like any other.
    unkeyed = dates > 0.6 * len(table)
    measures = [name for name in numeric if not _is_other(table, name, unkeyed)] or numeric
    if len(measures) > 1:
        measures = [name for name in measures if not set(table.sample(name)) <= {"0", "1", "0.0", "1.0"}] or measures
    named = [name for name in measures if says(name, SALES)]
    # Among several columns, CA is California and Value a brand. Total is their sum.
    if unkeyed and len(measures) > 2 and len(named) == 1 and not says(named[0], SALES - VAGUE):
        named = []
    if len(measures) == 1 or len(named) == 1:
        return (named[0] if named else measures[0],)
    alike = len({frozenset(SALES.intersection(words(name))) for name in named}) == 1  # Sales North, Sales South
    if unkeyed and (not named or alike) and not any(table.find(f"{name} (2)") for name in measures):
        return tuple(measures)
    choices = named if len(named) > 1 else measures
    raise InputError(
        f"{table.name} has {len(choices)} columns that could be the sales: {', '.join(choices[:12])}.",
        f"Choose one, for example --target '{choices[0]}', or list several to forecast each.",
    )


def determines(table: Table, name: str, other: str) -> bool:
    """Whether rows that agree in one column agree in the other."""
    (values, codes), (other_values, other_codes) = table.distinct(name), table.distinct(other)
    return len(renumber(codes.astype(np.int64) * len(other_values) + other_codes)[1]) <= len(values) + 2


def is_row_number(table: Table, name: str) -> bool:
    """Whether a column counts the rows. Sales that rise by one each period are told from that by name and place."""
    unnamed = bool(re.fullmatch(r"column \d+|unnamed.*|#|index|idx|row.*|id|no\.?|nr\.?|n", name.casefold()))
    if says(name, SALES) or not (unnamed or name == table.names[0]):
        return False
    numbers = table.column(name)[:1000].cast(pl.String).cast(pl.Float64, strict=False).drop_nulls()
    counts = (numbers.diff() == 1).sum() > 0.9 * (len(numbers) - 1)
    shuffled = unnamed and numbers.n_unique() == len(numbers) and (numbers % 1 == 0).all() and name == table.names[0]
    return len(numbers) > 2 and bool(counts or shuffled)


def names_receipts(table: Table, name: str, moments: int) -> bool:
    """Whether a column numbers a till's receipts, and does not count or measure them."""
    named = says(name, TILL - {"line", "order"}) and set(words(name)) <= TILL | {"id", "no", "nr", "number", "code"}
    return (
        named and not any("." in text for text in table.sample(name)) and len(table.distinct(name)[0]) > 1.5 * moments
    )


def _is_other(table: Table, name: str, unkeyed: bool) -> bool:
    found = words(name)
    if says(name, NOT_SALES - {"area", "open", "last"} if unkeyed and len(found) > 1 else NOT_SALES):
        return True
    if unkeyed and len(set(table.sample(name))) > 3:
        return bool(found) and set(found) <= CALENDAR | {"of", "iso", "no", "nr", "id"} and found != ["no"]
    # "Store" and "store id" are keys, but "Store 12" and "Store A" are series.
    only_keys = set(found) <= KEY | TILL | PERSON | CALENDAR | {"of", "iso", "unique"} and not re.search(r"\d", name)
    return bool(found) and (only_keys or found[-1] in ("id", "code", "nr", "no"))


def _is_filled(table: Table, name: str) -> bool:
    return any(not is_empty(text) for text in table.sample(name))


def _date_candidates(table: Table) -> list[str]:
    spelt = [name for name in table.names if _share(table, name, looks_like_date) > 0.6]
    if spelt:
        return spelt

    def numeric_date(text: str) -> bool:
        whole = text.partition(".")[0]
        return bool(spell(whole) or spell(whole, True) or re.fullmatch(r"[12]\d{9}(\d{3})?", text))

    return [name for name in table.names if says(name, CALENDAR) and _share(table, name, numeric_date) > 0.8]


def _share(table: Table, name: str, test: Callable[[str], bool]) -> float:
    dtype = table.column(name).dtype
    if dtype == pl.Date or dtype == pl.Datetime:
        return 1.0
    cells = table.sample(name)[:: 1 if len(table.names) < 50 else 30]
    return sum(map(test, cells)) / max(len(cells), 1)


def _parts(table: Table) -> tuple[str, ...]:
    def named(part: str) -> tuple[str, ...]:
        extras = PARTS[part] | {"of", "no", "nr", "num", "number", "iso", "name", "calendar", "fiscal"}
        return tuple(name for name in table.names if says(name, PARTS[part]) and set(words(name)) <= extras)[:1]

    if not (year := named("year")):
        return ()
    if named("month") and named("day"):
        return *year, *named("month"), *named("day"), *named("hour")
    if named("week") and named("day"):
        return *year, *named("week"), *named("day")
    return *year, *(named("week") or named("month") or named("quarter"))


def _hour(table: Table, date: str) -> tuple[str, ...]:
    def is_time(text: str) -> bool:
        return bool(re.search(TIME, text)) or (text.isdecimal() and int(text) <= 24)

    names = [name for name in table.names if name != date and says(name, PARTS["hour"]) and len(words(name)) <= 3]
    return tuple(name for name in names if _share(table, name, is_time) > 0.8 and len(set(table.sample(name))) > 1)[:1]
