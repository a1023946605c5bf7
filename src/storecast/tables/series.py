"""Grouping a table's rows into series."""

from collections.abc import Sequence

import numpy as np

from storecast.core.arrays import Ints
from storecast.core.errors import InputError
from storecast.core.labels import Label, Labels
from storecast.core.threads import blocks, map_blocks
from storecast.tables.table import BLOCK_ROWS, Table, renumber


def find_series(table: Table, keys: Sequence[str]) -> tuple[Labels, Ints]:
    """The series, sorted by their keys, and the one that each row belongs to."""
    combination: Ints = np.zeros(len(table), np.int32)
    labels: list[Label] = []  # of each combination so far
    for key in keys:
        label, codes = table.coded_label(key)
        size, count = len(label.codes), len(labels[0].codes) if labels else 1
        combination = combination.astype(np.int32 if size * count < 2**31 else np.int64, copy=False)
        combination *= size
        combination += codes.view(np.int32) if codes.dtype == np.uint32 else codes
        used: Ints = np.arange(size * count) if size * count < 2**22 else np.empty(0, np.int64)
        if not len(used):  # too many combinations to list, so only those that occur are
            combination, used = renumber(combination)
        labels = [*(earlier.take(used // size) for earlier in labels), label.take(used % size)]
    occurs = np.zeros(len(labels[0].codes) if labels else 1, bool)
    occurs[combination] = True
    occurring = Labels(len(occurs), tuple(labels)).take(np.flatnonzero(occurs))
    series, series_of = occurring.grouped([label.name for label in labels])
    numbers = np.zeros(len(occurs), combination.dtype)
    numbers[occurs] = series_of
    for block in blocks(len(combination), BLOCK_ROWS):
        combination[block] = numbers[combination[block]]
    return series, combination


def read_attribute(table: Table, name: str, count: int, series: Ints) -> Label:
    """A column's one value for each of `count` series. Empty cells, as in rows ahead, do not count."""
    label, codes = table.coded_label(name)
    held = np.full(count, label.codes.argmin(), np.int32)
    empty = 0 if label.values[0] == "" else -1
    for block in blocks(len(series), BLOCK_ROWS):
        told = label.codes[codes[block]] != empty if empty == 0 else slice(None)
        held[series[block][told]] = codes[block][told]

    def disagreeing(block: slice) -> Ints:
        rows = block.start + np.flatnonzero(held[series[block]] != codes[block])
        own = label.codes[codes[rows]]
        wrong: Ints = rows[(own != empty) & (own != label.codes[held[series[rows]]])]
        return wrong

    if len(wrong := np.concatenate(map_blocks(disagreeing, len(series), BLOCK_ROWS))):
        row = int(wrong[0])
        one, other = (label.values[label.codes[code]] for code in (codes[row], held[series[row]]))
        raise InputError(
            f"{table.place(row)}: {name} is '{one}', but elsewhere '{other}' for the same series.",
            f"An attribute is constant within a series. Put {name} in --keys or --influencers instead.",
        )
    return label.take(held)
