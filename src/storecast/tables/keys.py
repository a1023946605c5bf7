"""Which columns identify a series, and which describe one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from storecast.core.arrays import Floats, Ints
from storecast.core.errors import InputError
from storecast.tables.dates import DateColumn
from storecast.tables.layouts import SERIES
from storecast.tables.numbers import is_numeric
from storecast.tables.roles import is_row_number
from storecast.tables.stacking import FILE
from storecast.tables.table import Table, renumber
from storecast.tables.words import CALENDAR, KEY, NOT_SALES, PERSON, SALES, SHOP, TILL, names_a_key, says

SAMPLE_ROWS = 200_000
PLACES = frozenset({"country", "region", "state"})


class Keys(NamedTuple):
    keys: list[str]
    attributes: list[str]  # as far as a sample shows
    parts: list[str]  # labels that would split the series further, down to one row a date


class _Sample:
    """All rows of some dates, so that what is unique within a date still shows."""

    def __init__(self, table: Table, dates: DateColumn) -> None:
        days, day_of = np.unique(dates.moments.astype("M8[D]"), return_inverse=True)
        every = -(-len(table) // SAMPLE_ROWS)
        chosen = np.random.default_rng(0).permutation(len(days)) < max(len(days) // every, 4)
        self.rows = np.flatnonzero(chosen[day_of][dates.codes]) if every > 1 else np.arange(len(table))
        self.table = table.gather(self.rows) if every > 1 else table
        self.moment = renumber(np.unique(dates.moments, return_inverse=True)[1][dates.codes[self.rows]])[0]
        self.day = renumber(day_of[dates.codes[self.rows]])[0]
        self._codes: dict[str, Ints] = {}

    def count(self, names: Sequence[str], within: Ints | None = None) -> int:
        """How many combinations these columns have."""
        combined = np.zeros(len(self.rows), np.int64) if within is None else within
        for name in names:
            if name not in self._codes:
                self._codes[name] = self.table.label(name).codes
            combined = renumber(combined * np.int64(self._codes[name].max() + 1) + self._codes[name])[0]
        return int(combined.max()) + 1


def find_keys(
    table: Table, dates: DateColumn, free: Sequence[str], given: Sequence[str] | None, till: bool, values: Floats
) -> Keys:
    """Of the `free` columns, the fewest that leave one row for each series and date, unless keys are `given`."""
    sample = _Sample(table, dates)
    labels = [name for name in free if _is_label(sample, name)]
    if FILE in labels and len(table.origins) > 1 and not _files_are_series(sample, labels, values):
        labels.remove(FILE)
    if given is not None:
        keys = list(given)
    elif till:
        keys = _without_described(sample, _till_keys(sample, labels))
    else:
        keys = _fewest(
            sample, labels + [name for name in free if name not in (*labels, FILE) and _may_be_id(sample, name)]
        )
        if sample.count(keys, sample.moment) < 0.7 * len(sample.rows) and _varies(sample, keys):
            keys = _without_described(sample, _till_keys(sample, labels))
        keys.sort(key=table.names.index)
    others = [name for name in labels if name not in keys]
    attributes = [name for name in others if sample.count([*keys, name]) == sample.count(keys) and name != FILE]
    splitting = [name for name in others if name not in attributes and name != FILE]
    parts = [name for name in _fewest(sample, [*keys, *splitting], keys) if name not in keys]
    cells, finer = (sample.count(names, sample.moment) for names in (keys, [*keys, *parts]))
    return Keys(keys, attributes, parts if finer == len(sample.rows) and finer > 1.3 * cells and not till else [])


def _files_are_series(sample: _Sample, labels: list[str], values: Floats) -> bool:
    """Whether the files have other sales for the same labels and dates. Exports that overlap have the same."""
    others = [name for name in labels if name != FILE]
    sold = np.unique(values[sample.rows], return_inverse=True)[1]
    cells = sample.count(others, sample.moment)
    distinct = sample.count(others, renumber(sample.moment * np.int64(sold.max() + 1) + sold)[0])
    overlap = sample.count(labels, sample.moment) - cells
    return overlap > 0.2 * cells and distinct - cells > 0.5 * overlap and not any(says(name, SHOP) for name in others)


def _is_label(sample: _Sample, name: str) -> bool:
    """Text or a named id that is neither part of the date, nor new with each row or receipt."""
    table, values, days = sample.table, sample.count([name]), int(sample.day.max()) + 1
    if name == SERIES and table.headers:
        return True
    if is_numeric(table, name, yes_no=True) and (not names_a_key(name) or not table.sample(name)):
        return False
    if says(name, CALENDAR) and not says(name, KEY - {"no", "nr", "num", "number", "id"}):
        return False
    return days < 4 or values == 1 or sample.count([name], sample.day) > 1.2 * values


def _may_be_id(sample: _Sample, name: str) -> bool:
    """A column of numbers with no telling name, whose values each come on many dates."""
    if says(name, CALENDAR | NOT_SALES | SALES | TILL) or is_row_number(sample.table, name):
        return False
    whole = all(text.removesuffix(".0").isdecimal() for text in sample.table.sample(name))
    return whole and sample.count([name], sample.moment) > 0.5 * sample.count([name]) * (sample.moment.max() + 1)


def _fewest(sample: _Sample, names: list[str], kept_anyway: Sequence[str] = ()) -> list[str]:
    """Drops columns while the rest tell as many rows apart. One named like a key goes only if it is implied."""
    keys = list(names)
    cells = sample.count(keys, sample.moment)
    while True:
        series, options = sample.count(keys), []
        for position, name in enumerate(keys):
            rest = [other for other in keys if other != name]
            left, named = sample.count(rest), names_a_key(name)
            alone = named and sample.count([name]) == 1 and not says(name, PLACES)  # one store is still worth naming
            kept = sample.count(rest, sample.moment) >= cells * (1 if named else 0.99)
            # A shop that has moved to another region, or whose region is mistyped, is still one shop.
            implied = left == series or (says(name, PLACES) and any(says(other, SHOP) for other in rest))
            if kept and name not in kept_anyway and not alone and (implied or not named):
                options.append((left, named, says(name, SHOP), -position, name))
        if not options:
            return keys
        keys.remove(min(options)[-1])
        cells = sample.count(keys, sample.moment)


def _varies(sample: _Sample, keys: list[str]) -> bool:
    """Whether a date has now few and now many rows of a series, as from a till and not from pasting."""
    combined: Ints = sample.moment.astype(np.int64)
    for name in keys:
        codes = sample.table.label(name).codes
        combined = renumber(combined * np.int64(codes.max() + 1) + codes)[0]
    return len(np.unique(np.bincount(combined))) >= 3


def _till_keys(sample: _Sample, labels: list[str]) -> list[str]:
    labels = [name for name in labels if not says(name, TILL | PERSON) and name != FILE]
    keys = [name for name in labels if names_a_key(name)]
    unknown = [name for name in labels if name not in keys and sample.count([*keys, name]) > sample.count(keys)]
    if len(unknown) > 1 and not keys:
        raise InputError(
            f"{sample.table.name} holds transactions, which could be summed by any of {', '.join(unknown)}.",
            f"Choose, for example --keys '{unknown[0]}', or give --keys '' for one total.",
        )
    return keys or unknown


def _without_described(sample: _Sample, keys: list[str]) -> list[str]:
    """Without the keys that the others imply, such as a product's category."""
    for name in reversed(keys):
        rest = [other for other in keys if other != name]
        if sample.count(rest) == sample.count(keys) and sample.count([name]) > 1:
            keys = rest
    return keys
