"""From what a verb is given to a panel for each partition, which is made where it is used."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from storecast.cluster.job import Folder, Job
from storecast.cluster.partition import Partition
from storecast.cluster.splitting import Piece, Splitter, gathered, shuffle
from storecast.cluster.survey import Common, survey
from storecast.core.errors import NoRows, NothingLeft
from storecast.core.notes import EXAMPLES, Note, counted
from storecast.core.panel import Panel
from storecast.tables.grid import Grid
from storecast.tables.log import Log
from storecast.tables.options import ReadOptions
from storecast.tables.plans import as_labelled, beside, check_labelled, is_plan, match, with_future
from storecast.tables.reading import panel_of, with_outside
from storecast.tables.roles import has_dates
from storecast.tables.settling import settled
from storecast.tables.sources import expanded, name_of
from storecast.tables.spans import read_spans, with_disruptions, with_events

SHAPING = {"start", "step", "week_dates"}


@dataclass(frozen=True)
class Usage:
    """Of the files beside the sales. What one partition has no use for, another may."""

    planned: int = 0  # rows
    idle: tuple[str, ...] = ()  # the places of events and disruptions


class Opened(NamedTuple):
    panel: Panel
    usage: Usage


@dataclass(frozen=True, eq=False)
class Panels:
    partitions: list[Partition]  # the largest first
    open: Callable[[Folder, Partition], Opened]
    series: int
    notes: tuple[Note, ...]
    plan: tuple[str, int] = ("", 0)  # its name and rows

    def unused(self, usages: list[Usage]) -> list[Note]:
        idle = sorted(set.intersection(*({*each.idle} for each in usages)))
        notes = [Note("span_unmatched", "some events or disruptions match no series", len(idle), (*idle[:EXAMPLES],))]
        left = self.plan[1] - sum(each.planned for each in usages)
        by = ",".join(self.partitions[0].by)
        message = f"{counted(left, 'row')} of {self.plan[0]} match no series. A new one needs a {by} that has sales"
        return notes * bool(idle) + [Note("plan_unmatched", message, left)] * (left > 0)


def panels_of(job: Job, sales: Any, by: tuple[str, ...], options: ReadOptions, cutoff: np.datetime64 | None) -> Panels:
    if isinstance(sales, Panel):
        return split_panel(job, panel_of(sales, options, cutoff), by)
    found = survey(job, shuffle(job, sales, Splitter("sales", by, options, has_dates)), by, options)
    partitions, kinds, plan, notes = found.partitions, tuple[Piece, ...](), ("", 0), found.notes
    if options.future is not None:
        wanted = partial(is_plan, found.form.like)
        plans = shuffle(job, options.future, Splitter("plan", by, beside(options).options, wanted, optional=True))
        by_key: dict[tuple[str, ...], list[Piece]] = {}
        for key, pieces in plans.pieces.items():
            by_key.setdefault(_folded(key) if all(key) else (), []).extend(pieces)
        partitions = [replace(p, pieces=(*by_key.get(_folded(p.key), ()), *by_key.get((), ()))) for p in partitions]
        kinds, plan = plans.kinds, (name_of(options.future), sum(p.rows for each in by_key.values() for p in each))
    spans = {name: _reachable(getattr(options, name)) for name in ("events", "disruptions")}
    own = options.model_copy(update=spans | {"future": None})
    return Panels(partitions, partial(_open, found.common, own, cutoff, kinds), found.series, notes, plan)


def split_panel(job: Job, panel: Panel, by: tuple[str, ...]) -> Panels:
    partitions = []
    for number, (key, rows) in enumerate(panel.labels.partitioned(by).items()):
        job.folder.save(f"panel-{number}", panel.apart(rows))
        partitions.append((-len(rows), number, Partition(number, by, key)))
    return Panels([partition for *_, partition in sorted(partitions)], _saved, len(panel), panel.notes)


def _saved(folder: Folder, partition: Partition) -> Opened:
    return Opened(folder.load(f"panel-{partition.number}", Panel), Usage())


def _open(
    common: Common,
    options: ReadOptions,
    cutoff: np.datetime64 | None,
    kinds: tuple[Piece, ...],
    folder: Folder,
    partition: Partition,
) -> Opened:
    grid = folder.load(f"grid-{partition.number}", Grid).spanning(common.calendar, common.periods)
    if totals := {*common.totals}:
        grid = grid.take(np.flatnonzero([each not in totals for each in grid.reported.labels.identities()]))
    if len(panel := grid.reported):
        panel = settled(grid, common.periods, log := Log(ReadOptions.model_construct(absent=common.absent)))
        shaping = ReadOptions(**{name: value for name, value in options.given().items() if name in SHAPING})
        panel = with_outside(panel.noting(*(note for note in log.notes if note.kind != "named_total")), shaping, cutoff)
    if not len(panel):
        raise NothingLeft("none of its series is left.", "Give an earlier --start.")
    panel, planned = _planned(panel, folder, partition, kinds, options)
    idle: list[str] = []
    for source, add in ((options.events, with_events), (options.disruptions, with_disruptions)):
        if source is not None:
            try:
                spans = read_spans(panel, source, options)
                idle += [spans.table.place(row) for row in np.flatnonzero(~spans.concerns.any(axis=1)).tolist()]
            except NoRows:
                spans = None
            panel = add(panel, spans or source, options)
    notes = tuple(note for note in panel.notes if note.kind != "span_unmatched")
    return Opened(replace(panel, notes=notes), Usage(planned, tuple(idle)))


def _planned(
    panel: Panel, folder: Folder, partition: Partition, kinds: tuple[Piece, ...], options: ReadOptions
) -> tuple[Panel, int]:
    """With the plan's rows that are for its series, or that name it and so may bring new ones. Also their count."""
    if not partition.pieces:
        return panel, 0
    try:
        table = as_labelled(gathered(folder, partition.pieces, kinds, "the plan"), panel)
    except NothingLeft:
        return panel, partition.rows
    _, group_of_row, group_of_series = match(table, panel.labels)
    kept = np.isin(group_of_row, group_of_series)
    if all(map(table.find, partition.by)):
        labels = map(table.label, partition.by)
        kept |= np.logical_and.reduce([np.array([*map(bool, each.values)])[each.codes] for each in labels])
    check_labelled(table, panel.labels, np.flatnonzero(~kept))
    count = int(kept.sum()) + (partition.rows - len(table))
    return with_future(panel, table.without(~kept), options) if kept.any() else panel, count


def _folded(key: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(value.casefold() for value in key)


def _reachable(source: Any) -> Any:
    """A worker has a current folder of its own."""
    return (
        None if source is None else [each.absolute() if isinstance(each, Path) else each for each in expanded(source)]
    )
