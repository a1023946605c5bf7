"""Grouping a table's rows into series."""

from collections.abc import Sequence

import numpy as np

from storecast.core.arrays import Ints
from storecast.core.errors import InputError
from storecast.core.labels import Label, Labels
from storecast.tables.table import Table, renumber


def find_series(table: Table, keys: Sequence[str]) -> tuple[Labels, Ints]:
    """The series, sorted by their keys, and the one that each row belongs to."""
    series: Ints = np.zeros(len(table), np.int32)
    holder: Ints = np.zeros(1, np.int32)
    labels: list[Label] = []
    for key in keys:
        label = table.label(key)
        numbered, holder = renumber(series * np.int64(len(label.values)) + label.codes)
        labels = [*(earlier.take(series[holder]) for earlier in labels), label.take(holder)]
        series = numbered
    return Labels(len(holder), tuple(labels)), series


def read_attribute(table: Table, name: str, labels: Labels, series: Ints) -> Label:
    """A column's one value for each series. Empty cells, as in rows ahead, do not count."""
    label = table.label(name)
    rows = np.flatnonzero(label.codes) if label.values[0] == "" else slice(None)
    codes = np.zeros(len(labels), np.int32)
    codes[series[rows]] = label.codes[rows]
    if (differs := codes[series[rows]] != label.codes[rows]).any():
        row = int(np.arange(len(table))[rows][differs.argmax()])
        one, other = label.values[label.codes[row]], label.values[codes[series[row]]]
        raise InputError(
            f"{table.place(row)}: {name} is '{one}', but elsewhere '{other}' for the same series.",
            f"An attribute is constant within a series. Put {name} in --keys or --influencers instead.",
        )
    return Label(label.name, label.values, codes)
