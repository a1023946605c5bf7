"""All that has been added, as one panel. A copy of the grid saves reading the older batches again."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from storecast.core.calendar import Calendar
from storecast.core.errors import InputError, suggest
from storecast.core.holidays import check_country
from storecast.core.labels import Label
from storecast.core.panel import Panel
from storecast.models.loading import DAMAGE, build, read_archive
from storecast.models.saving import write_archive
from storecast.tables.grid import Grid
from storecast.tables.log import Log
from storecast.tables.options import ReadOptions
from storecast.tables.reading import with_outside
from storecast.tables.settling import history_length, settled
from storecast.tables.spans import Spans, with_disruptions, with_events
from storecast.workspace.layout import Layout
from storecast.workspace.rows import with_rows
from storecast.workspace.store import Store

ROWS_AT_ONCE = 30_000_000
STALE = 0.015  # the rows since the copy, as a share of its cells, from which it is made anew


def current_grid(store: Store, layout: Layout, batches: list[Any], writer: bool = False) -> Grid:
    """Of these batches. Only the `writer` renews the copy."""
    batches = [batch for batch in batches if batch.kind in ("sales", "plans")]
    if not any(batch.kind == "sales" for batch in batches):
        raise InputError(f"{store.folder} has no sales.", f"Add some: storecast workspace add {store.folder} FILE")
    grid, held = _copy(store, batches)
    some: list[Any] = []
    for batch in batches[held:]:
        some.append(batch)
        if batch is batches[-1] or sum(each.rows for each in some) > ROWS_AT_ONCE:
            rows = store.sales.read([each.id for each in some])
            if len(rows) != sum(each.rows for each in some):
                raise OSError(f"the table {store.sales.path} lacks rows that were added. Restore it from a backup.")
            grid = with_rows(
                grid, rows if rows["batch"].is_sorted() else rows.sort("batch", maintain_order=True), layout
            )
            some = []
    assert grid
    if writer and sum(batch.rows for batch in batches[held:]) > STALE * grid.present.size:
        keep_copy(store, grid, batches)
    return grid


def keep_copy(store: Store, grid: Grid, batches: list[Any]) -> None:
    with suppress(OSError):  # with no room for it, reading is only slower
        (store.folder / "cache").mkdir(exist_ok=True)
        bare = replace(grid, reported=replace(grid.reported, closed=np.zeros(0, bool)))
        write_archive(store.folder / "cache" / "sales.npz", {"batches": _stamps(store, batches), "grid": bare})


def panel_from(
    grid: Grid, layout: Layout, batches: list[Any], reading: ReadOptions, cutoff: np.datetime64 | None = None
) -> Panel:
    """As `forecast` would read all of it from one file. This uses up the grid."""
    log = Log(ReadOptions(absent=reading.absent or layout.source.absent or None))  # type: ignore[arg-type]
    grid = replace(grid, reported=_chosen(grid.reported, layout, reading))
    complete = present_period(grid.reported.calendar, reading.time_zone)
    panel = settled(grid, history_length(grid, "the workspace", log, complete), log)
    shaping = ReadOptions(start=reading.start, step=reading.step, week_dates=reading.week_dates)
    panel = with_outside(panel.noting(*log.told()), shaping, cutoff)
    for kind, add in (("events", with_events), ("disruptions", with_disruptions)):
        if listed := [span for batch in batches if batch.kind == kind for span in batch.spans]:
            panel = add(panel, Spans.of(listed, f"the {kind}", panel.labels), shaping)
    return panel


def present_period(calendar: Calendar, time_zone: str | None) -> int:
    """The one that is not over yet, on the shops' clock or else on this machine's."""
    moment = datetime.now(ZoneInfo(time_zone) if time_zone else None).replace(tzinfo=None)
    return int(calendar.positions(np.array([moment], "M8[us]"))[0])


def _chosen(panel: Panel, layout: Layout, reading: ReadOptions) -> Panel:
    """With the influencers and holidays that the settings name today."""
    observed = [layout.named(name) for name in reading.observed or ()]
    named = [*map(layout.named, reading.influencers or ()), *observed]
    if lacking := next((name for name in named if name not in layout.influencers), None):
        remedy = f"Add the sales again with that column. {suggest(lacking, layout.influencers)}"
        raise InputError(f"the settings name {lacking}, which no file has brought.", remedy)
    if reading.keys is not None and {*map(layout.named, reading.keys)} - {"series"} != {*layout.keys} - {
        *layout.parts,
        "series",
    }:
        raise InputError(
            f"the keys of a workspace cannot change, and are {', '.join(layout.keys) or 'none'}.",
            "Put them back. For sums over some of them, set totals.",
        )
    if reading.influencers is None and reading.observed is None:
        named, observed = list(layout.influencers), list(layout.observed)
    held = {each.name: each for each in panel.influencers}
    influencers = tuple(replace(held[name], observed=name in observed) for name in named if name in held)
    country, code = None, layout.named(reading.country or layout.country)
    if code:
        by_name = {label.name: label for label in panel.labels.columns}
        country = by_name.get(code) or Label("", (code,), np.zeros(len(panel), np.int32))
        for each in country.values:
            check_country(each)
    return replace(panel, influencers=influencers, country=country)


def _copy(store: Store, batches: list[Any]) -> tuple[Grid | None, int]:
    """The grid of the first batches, and how many those are."""
    with suppress(OSError, *DAMAGE):
        saved = read_archive(store.folder / "cache" / "sales.npz", mapped=True)
        if saved["batches"] == _stamps(store, batches[: (held := len(saved["batches"]))]):
            grid = build(Grid, saved["grid"])
            return replace(
                grid, reported=replace(grid.reported, closed=np.broadcast_to(False, grid.present.shape))
            ), held
    return None, 0


def _stamps(store: Store, batches: list[Any]) -> list[str]:
    return [f"{store.id} {batch.id} {batch.digest}" for batch in batches]
