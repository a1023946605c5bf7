"""The files of events and of disruptions: spans of dates, each for some or all series."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from storecast.core.arrays import Floats, Ints, Mask
from storecast.core.errors import InputError
from storecast.core.influencers import Influencer
from storecast.core.labels import Labels
from storecast.core.limits import MOST_EVENTS, MOST_HORIZON
from storecast.core.notes import EXAMPLES, Note
from storecast.core.panel import Panel
from storecast.tables.dates import read_dates
from storecast.tables.files import load
from storecast.tables.options import ReadOptions
from storecast.tables.plans import beside
from storecast.tables.rows import drop_asides
from storecast.tables.table import Table

NAME, START, END = (
    ("name", "event", "holiday"),
    ("start", "start date", "from", "date", "ds"),
    ("end", "end date", "to", "until"),
)


@dataclass(frozen=True)
class Spans:
    table: Table
    starts: Ints  # in hours
    ends: Ints  # likewise, when each is over
    concerns: Mask  # (rows, series)

    def influencer(self, name: str, rows: Ints, panel: Panel) -> Influencer:
        """The share of each period that these rows cover."""
        edges = panel.calendar.edges(0, panel.periods + MOST_HORIZON).astype(np.int64)
        edges = edges[: max(int(np.searchsorted(edges, self.ends[rows].max(initial=0))), 1) + 1]
        patterns, pattern_of = np.unique(np.packbits(self.concerns[rows], axis=0).T, axis=0, return_inverse=True)
        hours = np.minimum(self.ends[rows, None], edges[1:]) - np.maximum(self.starts[rows, None], edges[:-1])
        shares: Floats = np.unpackbits(patterns, axis=1, count=len(rows)) @ (hours.clip(0) / np.diff(edges))
        return Influencer(name, "event", shares.clip(0, 1).astype(np.float32), pattern_of.astype(np.int32))

    def notes(self) -> tuple[Note, ...]:
        if not len(idle := np.flatnonzero(~self.concerns.any(axis=1))):
            return ()
        examples = tuple(self.table.place(int(row)) for row in idle[:EXAMPLES])
        return (Note("span_unmatched", f"some rows of {self.table.name} match no series", len(idle), examples),)


def with_events(panel: Panel, source: Any, options: ReadOptions) -> Panel:
    """The panel with an influencer for each named event, in place of any that it had."""
    spans = _read_spans(panel, source, options)
    table, others = spans.table, tuple(each for each in panel.influencers if each.kind != "event")
    names = table.label(_column(table, NAME))
    if len(names.values) > MOST_EVENTS:
        raise InputError(
            f"{table.name} names {len(names.values):,} events, and the limit is {MOST_EVENTS}.",
            "Give events of one kind the same name, so that each teaches the next.",
        )
    if taken := {"", *(each.name for each in others)} & {*names.values}:
        row = int((names.codes == names.values.index(min(taken))).argmax())
        raise InputError(f"{table.place(row)}: the name is empty or that of an influencer.", "Rename the event.")
    events = (spans.influencer(name, np.flatnonzero(names.codes == i), panel) for i, name in enumerate(names.values))
    return replace(panel, influencers=(*others, *events)).noting(*spans.notes())


def with_disruptions(panel: Panel, source: Any, options: ReadOptions) -> Panel:
    spans = _read_spans(panel, source, options)
    disruptions = spans.influencer("disruption", np.arange(len(spans.table)), panel)
    return replace(panel, disruptions=disruptions).noting(*spans.notes())


def _read_spans(panel: Panel, source: Any, options: ReadOptions) -> Spans:
    """A row with no end lasts for its start's day. An end includes its hour or, with no time of day, its day."""
    log = beside(options)
    table = load(source, log, lambda sheet: any(map(sheet.find, START[:3])))
    start = _column(table, START)
    end = next(filter(None, map(table.find, END)), start)
    # Both columns are read as one, so that either can settle whether the day or the month comes first.
    starts, ends = (table.column(name).cast(pl.String).str.strip_chars().replace("", None) for name in (start, end))
    both = replace(
        table.gather(np.tile(np.arange(len(table)), 2)),
        frame=pl.concat([starts, ends.fill_null(starts)]).to_frame(start),
    )
    dates = read_dates(both, [start], log, panel.source.date_order, by_regularity=False)
    first = np.arange(2 * len(table)) < len(table)
    kept, start_dates = drop_asides(table, dates.take(first), [start], log)
    end_dates = dates.take(len(table) + np.flatnonzero(~dates.undated()[first]))
    end_dates.check(kept, end)
    begins, over = (each.moments.astype("M8[h]").astype(np.int64)[each.codes] for each in (start_dates, end_dates))
    over = np.where(over % 24 == 0, over + 24, over + 1)
    if (backward := over <= begins).any():
        raise InputError(f"{kept.place(int(backward.argmax()))}: the end is before the start.", "Correct the dates.")
    return Spans(kept, begins, over, _narrowing(kept, panel.labels))


def _column(table: Table, names: tuple[str, ...]) -> str:
    return table.column(next(filter(table.find, names), names[0])).name


def _narrowing(table: Table, labels: Labels) -> Mask:
    """(rows, series): whom each row concerns. An empty cell stands for all."""
    concerns = np.ones((len(table), len(labels)), bool)
    for label in labels.columns:
        if table.find(label.name):
            code_of = {value: code for code, value in enumerate(label.values)}
            wanted = np.array([code_of.get(text, -1) if text else -2 for text in table.label(label.name).texts()])
            concerns &= (wanted[:, None] == label.codes) | (wanted[:, None] == -2)
    return concerns
