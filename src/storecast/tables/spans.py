"""The files of events and of disruptions: spans of dates, each for some or all series."""

from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from storecast.core.arrays import Floats, Ints, Mask
from storecast.core.errors import InputError, NoRows
from storecast.core.influencers import Influencer
from storecast.core.labels import Labels
from storecast.core.limits import MOST_EVENTS, MOST_HORIZON
from storecast.core.notes import EXAMPLES, Note
from storecast.core.panel import Panel
from storecast.tables.dates import read_dates
from storecast.tables.files import load
from storecast.tables.frames import read_frame
from storecast.tables.options import ReadOptions
from storecast.tables.plans import beside
from storecast.tables.spellings import spell
from storecast.tables.table import Table
from storecast.tables.words import DATE, SHOP, says

NAME = frozenset({"name", "event", "holiday", "promotion", "campaign", "title"})
START = frozenset({"start", "starts", "begin", "begins", "from", "first", "von", "debut"})
END = frozenset({"end", "ends", "finish", "stop", "to", "until", "till", "last", "bis", "fin"})
LONGEST_YEARS = 5
EVENT = "[event]"  # a column that no label is named like
Listed: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Spans:
    table: Table
    starts: Ints  # in hours
    ends: Ints  # likewise, when each is over
    concerns: Mask  # (rows, series)
    unused: list[str]

    @classmethod
    def of(cls, listed: list[Listed], name: str, labels: Labels) -> "Spans":
        """From what `listed` gave."""
        columns = dict.fromkeys(column for each in listed for column in each["labels"])
        texts = {column: [each["labels"].get(column) for each in listed] for column in columns}
        table = read_frame(pl.DataFrame(texts | {EVENT: [each["name"] for each in listed]}), name, 1)
        starts, ends = (np.array([each[end] for each in listed], "M8[h]").astype(np.int64) for end in ("start", "over"))
        return cls(table, starts, ends, _narrowing(table, labels), [])

    def listed(self, labels: Labels) -> list[Listed]:
        """Each row as plain values, which no longer depend on how the file was spelt."""
        table, names = self.table, self.table.find(EVENT) or _column(self.table, NAME)
        texts = {label.name: table.label(label.name).texts() for label in labels.columns if table.find(label.name)}
        return [
            {
                "name": name,
                "start": str(self.starts[row].astype("M8[h]")),
                "over": str(self.ends[row].astype("M8[h]")),
                "labels": {column: values[row] for column, values in texts.items() if values[row]},
            }
            for row, name in enumerate(table.label(names).texts() if names else [""] * len(table))
        ]

    def influencer(self, name: str, rows: Ints, panel: Panel) -> Influencer:
        """The share of each period that these rows cover."""
        earliest = panel.calendar.positions(self.starts[rows].min(keepdims=True).astype("M8[h]"))[0]
        lead = int(np.clip(-earliest, 0, MOST_HORIZON))
        edges = panel.calendar.edges(-lead, panel.periods + MOST_HORIZON).astype(np.int64)
        edges = edges[: max(int(np.searchsorted(edges, self.ends[rows].max(initial=0))), lead + 1) + 1]
        patterns, pattern_of = np.unique(np.packbits(self.concerns[rows], axis=0).T, axis=0, return_inverse=True)
        hours = np.minimum(self.ends[rows, None], edges[1:]) - np.maximum(self.starts[rows, None], edges[:-1])
        shares: Floats = np.unpackbits(patterns, axis=1, count=len(rows)) @ (hours.clip(0) / np.diff(edges))
        before, table = (each.clip(0, 1).astype(np.float32) for each in np.split(shares, [lead], axis=1))
        return Influencer(name, "event", table, pattern_of.astype(np.int32), before=before if lead else None)

    def notes(self) -> tuple[Note, ...]:
        name, idle = self.table.name, np.flatnonzero(~self.concerns.any(axis=1))
        examples = tuple(self.table.place(int(row)) for row in idle[:EXAMPLES])
        unmatched = Note("span_unmatched", f"some rows of {name} match no series", len(idle), examples)
        unused = Note("span_unused", f"not used in {name}, being no key or attribute: {', '.join(self.unused)}")
        return (unmatched,) * bool(len(idle)) + (unused,) * bool(self.unused)


def with_events(panel: Panel, source: Any, options: ReadOptions) -> Panel:
    """The panel with an influencer for each named event, in place of any that it had."""
    others = tuple(each for each in panel.influencers if each.kind != "event")
    try:
        spans = source if isinstance(source, Spans) else read_spans(panel, source, options)
    except NoRows:
        return replace(panel, influencers=others).noting(Note("span_none", "the list of events is empty"))
    table = spans.table
    names = table.label(table.find(EVENT) or _column(table, NAME) or "name")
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
    try:
        spans = source if isinstance(source, Spans) else read_spans(panel, source, options)
    except NoRows:
        none = Influencer("disruption", "event", np.zeros((1, 1), np.float32), np.zeros(len(panel), np.int32))
        return replace(panel, disruptions=none).noting(Note("span_none", "the list of disruptions is empty"))
    disruptions = spans.influencer("disruption", np.arange(len(spans.table)), panel)
    return replace(panel, disruptions=disruptions).noting(*spans.notes())


def read_spans(panel: Panel, source: Any, options: ReadOptions) -> Spans:
    """A row with no end lasts as long as its start. An end includes the hour, day, week or month that it names."""
    log = beside(options)
    table = load(source, log, lambda sheet: bool(_column(sheet, START)))
    end = _column(table, END)
    start = table.column(
        _column(table, START) or next((n for n in table.names if says(n, DATE) and n != end), "start")
    ).name
    filled = table.frame.select(pl.sum_horizontal(pl.all().cast(pl.String).str.strip_chars() != "")).to_series()
    table = table.without((filled < min(2, len(table.names))).to_numpy())  # empty rows and footnotes
    if not len(table):
        raise NoRows(table.name)
    # Both columns are read as one, so that either can settle whether the day or the month comes first.
    starts, ends = (table.column(n).cast(pl.String).str.strip_chars().replace("", None) for n in (start, end or start))
    texts = pl.concat([starts, ends.fill_null(starts)])
    both = replace(table.gather(np.tile(np.arange(len(table)), 2)), frame=texts.to_frame(start))
    dates = read_dates(both, [start], log, panel.source.date_order, by_regularity=False)
    dates.check(both, f"{start} or {end}" if end else start)
    begins, last = np.split(dates.moments[dates.codes], 2)
    timed = last != last.astype("M8[D]")
    lasts = [
        "1h" if t else spelt.lasts if (spelt := spell(text)) else "1d"
        for t, text in zip(timed, texts[len(table) :], strict=True)
    ]
    over = pl.Series(last).dt.offset_by(pl.Series(lasts)).to_numpy()
    if (wrong := (over <= begins) | (over - begins > np.timedelta64(366 * LONGEST_YEARS, "D"))).any():
        problem = f"the end is before the start, or over {LONGEST_YEARS} years after it"
        raise InputError(f"{table.place(int(wrong.argmax()))}: {problem}.", "Correct the dates.")

    used = {start, end, _column(table, NAME), "change", *(table.find(label.name) for label in panel.labels.columns)}
    unused = [name for name in table.names if name not in used and table.sample(name)]
    for name in unused:
        if meant := next((each.name for each in panel.labels.columns if _alike(name, each.name)), None):
            raise InputError(
                f"{table.name} has a column {name}, which is no key or attribute.", f"Did you mean {meant}?"
            )
    hours = (moments.astype("M8[h]").astype(np.int64) for moments in (begins, over))
    return Spans(table, next(hours), next(hours), _narrowing(table, panel.labels), unused)


def _column(table: Table, vocabulary: frozenset[str]) -> str | None:
    return min((name for name in table.names if says(name, vocabulary)), key=len, default=None)


def _alike(name: str, label: str) -> bool:
    return bool(get_close_matches(name.casefold(), [label.casefold()], cutoff=0.75)) or (
        says(name, SHOP) and says(label, SHOP)
    )


def _narrowing(table: Table, labels: Labels) -> Mask:
    """(rows, series): whom each row concerns. An empty cell stands for all."""
    concerns = np.ones((len(table), len(labels)), bool)
    for label in labels.columns:
        if table.find(label.name):
            code_of = {value: code for code, value in enumerate(label.values)}
            wanted = np.array([code_of.get(text, -1) if text else -2 for text in table.label(label.name).texts()])
            concerns &= (wanted[:, None] == label.codes) | (wanted[:, None] == -2)
    return concerns
