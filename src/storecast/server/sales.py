"""All of the workspace's sales in memory, with the uploads as they come."""

import time
from collections import deque
from functools import cached_property
from threading import Lock
from typing import Any

import numpy as np
import polars as pl
from fastapi import HTTPException

from storecast.core.arrays import Ints
from storecast.core.errors import InputError
from storecast.core.labels import Labels
from storecast.core.limits import MOST_SERIES
from storecast.core.merging import rows_in
from storecast.server.access import Caller
from storecast.server.posted import Columns, Form
from storecast.tables.grid import Grid
from storecast.workspace.layout import Layout
from storecast.workspace.ledger import current_grid
from storecast.workspace.rows import check_size, labels_in, with_rows
from storecast.workspace.store import Store
from storecast.workspace.uploads import frame_of, waiting

FORM_SECONDS = 20
MOST_NEW = 5000  # series in one upload


class Directory:
    """The series that there are, for telling whose a row is."""

    def __init__(self, labels: Labels, layout: Layout) -> None:
        self.labels, self.layout, self.keys = labels, layout, [layout.columns[key] for key in layout.keys]

    @cached_property
    def row_of(self) -> dict[tuple[str, ...], int]:
        return {identity: row for row, identity in enumerate(self.labels.identities())}

    @cached_property
    def settled(self) -> dict[tuple[str, str], dict[str, str]]:
        """For each attribute, and each key that settles it: its value for each of the key's."""
        found = {}
        for attribute in self.labels.attributes:
            for key, stored in zip(self.labels.keys, self.keys, strict=True):
                if len(pairs := set(zip(key.texts(), attribute.texts(), strict=True))) == len(values := dict(pairs)):
                    found[attribute.name, stored] = values
        return found

    def admit(self, rows: Columns, caller: Caller, periods: int) -> None:
        identities = list(zip(*(rows[key] for key in self.keys), strict=True)) or [()]
        if new := len({*identities}.difference(self.row_of)):
            if new > MOST_NEW or len(self.labels) + new > MOST_SERIES:
                raise InputError(
                    f"an upload may bring {MOST_NEW:,} new series, and this has {new:,}.", "Check its keys."
                )
            check_size(len(self.labels) + new, periods)
        for name in self.layout.attributes if caller.scope else ():  # which would move a series to another's scope
            for identity, said in {*zip(identities, rows.get(self.layout.columns[name], ()), strict=False)}:
                if len(values := {*self._values(name, identity, said)} - {""}) > 1:
                    raise HTTPException(403, f"This token may not change {name} to {said} from {min(values - {said})}.")
        for name, allowed in caller.scope.items():
            stored = self.layout.columns[name]
            if name in self.layout.keys:
                claimed = {*rows[stored]}
            else:
                pairs = {*zip(identities, rows.get(stored) or [None] * len(identities), strict=False)}
                claimed = {each for pair in pairs for each in self._values(name, *pair)}
            if not claimed.issubset(allowed):
                raise caller.outside()

    def _values(self, name: str, identity: tuple[str, ...], said: str | None) -> list[str]:
        """What the row says of an attribute and what is known of it, so that no series can be claimed or given away."""
        values = [said] if said else []
        if (known := self.row_of.get(identity)) is not None:
            label = self.labels[name]
            return [*values, label.values[label.codes[known]]]
        implied = (self.settled.get((name, key), {}).get(value) for key, value in zip(self.keys, identity, strict=True))
        return [*values, *filter(None, implied)] or [""]


class Sales:
    def __init__(self, store: Store) -> None:
        self.store, self.lock = store, Lock()
        self.arrived: deque[tuple[int, bytes]] = deque()
        self.layout: Layout | None = None
        self.grid: Grid | None = None
        self.batches: list[Any] = []
        self.touched: list[Labels] = []  # by uploads, and not yet refreshed
        self.applied = 0  # the last upload in the grid
        self.time_zone: str | None = None
        self._form: tuple[float, Form, Directory] | None = None

    def load(self, seen: int | None) -> None:
        """Uploads in the batches after `seen`, and those that wait, count as touched."""
        store = self.store
        with self.lock:
            # A merge may move uploads into a batch between any two of these reads.
            while True:
                batches, uploads, merged = store.batches(), waiting(store), store.database.fact("merged") or 0
                if [each.id for each in batches] == [each.id for each in store.batches()]:
                    break
            self.batches, self.time_zone, self.touched = batches, store.settings()[1].time_zone, []
            if not any(batch.kind == "sales" for batch in batches):
                self.layout = self.grid = self._form = None
                return
            layout = store.known_layout()
            grid = current_grid(store, layout, batches)
            if later := [each.id for each in batches if each.uploaded and seen is not None and each.id > seen]:
                rows = store.sales.read(later, columns=["batch", *(layout.columns[key] for key in layout.keys)])
                self.touched.append(labels_in(rows, list(layout.keys), layout)[0])
            self.layout, self.applied = layout, uploads[-1].id if uploads else merged
            self.grid = self._with(grid, [each.rows for each in uploads]) if uploads else grid
            self._form = self._new_form()

    def current(self) -> Grid | None:
        """With every upload that has been acknowledged."""
        with self.lock:
            taken = [self.arrived.popleft() for _ in range(len(self.arrived))]
            if self.grid and (new := [rows for number, rows in taken if number > self.applied]):
                count, self.grid, self.applied = len(self.grid.reported), self._with(self.grid, new), taken[-1][0]
                if len(self.grid.reported) != count:
                    self._form = self._new_form()
            if self._form and time.monotonic() > self._form[0] + FORM_SECONDS:
                self._form = self._new_form(self._form[2])
            return self.grid

    def take_touched(self, labels: Labels) -> tuple[Grid | None, Ints]:
        """The grid, and the rows among these labels of the series that uploads have touched since the last call."""
        grid = self.current()
        with self.lock:
            touched, self.touched = self.touched, []
        rows = np.unique(np.concatenate([owners(labels, each) for each in touched] or [np.zeros(0, np.int64)]))
        return grid, rows[rows >= 0]

    @property
    def form(self) -> tuple[Form, Directory] | None:
        return self._form and self._form[1:]

    def _with(self, grid: Grid, uploads: list[bytes]) -> Grid:
        assert self.layout
        rows = frame_of(uploads, self.layout)
        self.touched.append(labels_in(rows, list(self.layout.keys), self.layout)[0])
        return with_rows(grid, rows, self.layout)

    def _new_form(self, directory: Directory | None = None) -> tuple[float, Form, Directory]:
        assert self.grid
        assert self.layout
        panel = self.grid.reported
        first = int(self.layout.calendar.positions(panel.calendar.dates(0, 1))[0])
        categories = {each.name: {*each.categories} for each in panel.influencers if each.kind == "category"}
        form = Form(self.layout, first, panel.calendar.date(last_period(self.grid)), self.time_zone, categories)
        directory = directory or Directory(panel.labels, self.layout)
        _ = directory.row_of  # here, and not in the first upload
        return time.monotonic(), form, directory


def last_period(grid: Grid) -> int:
    sales = grid.reported.sales
    return next((t for t in range(sales.shape[1] - 1, 0, -1) if not np.isnan(sales[:, t]).all()), 0)


def owners(forecast: Labels, stored: Labels) -> Ints:
    """The row among the forecast's series of each stored one, which may be only a part of it, or -1."""
    return rows_in(forecast, Labels(len(stored), stored.keys[: len(forecast.keys)]))


def rows_from(frame: pl.DataFrame, layout: Layout) -> Columns:
    """A file's rows, as those that were posted are."""
    dates = pl.col("date").dt.to_string("%Y-%m-%d %H:%M" if layout.calendar.step == "hour" else "%Y-%m-%d")
    return frame.with_columns(dates).to_dict(as_series=False)
