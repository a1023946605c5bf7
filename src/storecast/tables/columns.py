"""Columns that are known ahead: influencers, and whether a shop is open."""

import numpy as np

from storecast.core.arrays import Floats
from storecast.core.errors import InputError
from storecast.core.limits import MOST_CATEGORIES
from storecast.tables.log import Log
from storecast.tables.numbers import YES_NO, is_empty, is_numeric, read_numbers
from storecast.tables.table import Table


def read_influencer(
    table: Table, name: str, log: Log, categorical: bool | None = None
) -> tuple[Floats, tuple[str, ...]]:
    """A value for each row, and the categories that the values stand for if the column is not numeric."""
    if not (categorical or (categorical is None and not _is_measure(table, name))):
        return read_numbers(table, name, log, yes_no=True).astype(np.float32), ()
    label = table.label(name)
    if len(label.values) > MOST_CATEGORIES:
        raise InputError(
            f"the influencer {name} has {len(label.values):,} categories, and the limit is {MOST_CATEGORIES}.",
            "Merge the rare ones, or leave it out of --influencers.",
        )
    # An empty cell is a category too: a column of promotion names is empty where there was none.
    return label.codes.astype(np.float32), label.values


def is_marked(values: Floats) -> bool:
    """Whether a flag is marked where it is on, and left empty elsewhere."""
    return bool(np.isnan(values).mean() > 0.3 and np.fmin.reduce(values) == 1 == np.fmax.reduce(values))


def read_open(table: Table, name: str, log: Log) -> Floats:
    return np.sign(np.abs(read_numbers(table, name, log, yes_no=True))).astype(np.float32)


def _is_measure(table: Table, name: str) -> bool:
    """Codes such as 0, a, b and c are a category, though most of the cells are 0."""
    if not is_numeric(table, name, yes_no=True):
        return False
    if table.column(name).dtype.is_numeric():
        return True
    texts = set(table.label(name).values[: 2 * MOST_CATEGORIES])
    words = {text for text in texts if text.isalpha() and not is_empty(text) and text.casefold() not in YES_NO}
    return len(words) < len(texts - {""}) / 2 or not words
