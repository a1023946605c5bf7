"""Reading a file for a workspace: as its first one was, and into the rows that are stored."""

from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any

import numpy as np
import polars as pl

from storecast.core.calendar import written
from storecast.core.errors import InputError, NoRows
from storecast.core.influencers import Influencer
from storecast.core.labels import Labels
from storecast.core.notes import Note
from storecast.core.panel import Panel
from storecast.tables.grid import Grid, grid_of
from storecast.tables.log import Log
from storecast.tables.options import ReadOptions
from storecast.tables.plans import with_future
from storecast.tables.reading import calendar_of
from storecast.tables.sales import read_rows
from storecast.tables.settling import history_length, settled
from storecast.tables.spans import Listed, Spans, read_spans, with_events
from storecast.workspace.conforming import on_the_calendar, refuse_the_future, with_known_labels
from storecast.workspace.layout import Layout
from storecast.workspace.rows import PLAN, TOTAL, TRANSACTIONS, check_size, rows_of

SPELLING = ("date", "target", "where", "sheet", "date_format", "time_zone", "decimal", "encoding")


@dataclass(frozen=True, eq=False)
class Intake:
    kind: str
    name: str
    digest: str
    first: str
    last: str
    rows: pl.DataFrame | None = None
    spans: list[Listed] | None = None
    notes: tuple[Note, ...] = ()
    begins: np.datetime64 | None = None  # the moment of its first row

    def __len__(self) -> int:
        return len(self.spans or ()) if self.rows is None else len(self.rows)


def sales_intake(
    source: Any,
    layout: Layout | None,
    reading: ReadOptions,
    flags: ReadOptions,
    span: tuple[str, str] | None = None,
    replacing: bool = False,
    cutoff: str | None = None,
) -> tuple[Intake, Grid, Layout]:
    """`reading` is the workspace's, `flags` are for this file alone, and `span` is that of the stored sales."""
    if layout:
        spelling = {name: value for name, value in reading.given().items() if name in SPELLING[2:]} | flags.given()
        log, like = Log(ReadOptions(rows=_row_kind(layout), **spelling)), layout.like(reading)
        rows, calendar = on_the_calendar(with_known_labels(read_rows(source, log, like), layout, log), layout, span)
    else:
        log, like = Log(ReadOptions(**reading.given() | flags.given())), None
        rows = read_rows(source, log, None)
        calendar = calendar_of(rows, log, None)
    refuse_the_future(rows, calendar, reading.time_zone)
    grid, cells = grid_of(rows, calendar, log, like)
    if cutoff:
        grid.reported.sales[:, grid.reported.periods_until(np.datetime64(cutoff)) :] = np.nan
        log.note("cutoff", f"the sales after {cutoff} are left out")
    if not layout:
        copy = replace(grid, reported=replace(grid.reported, sales=grid.reported.sales.copy()))
        settled(copy, history_length(grid, rows.table.name, log), log)
        log.guess("step", calendar.step)
        exact = np.isin(rows.dates.moments.astype("M8[D]"), calendar.dates(0, grid.reported.periods))
        layout = Layout.of(grid, log.guesses.get("absent", ""), calendar.facts.unit == "M" and not exact.all())
        log.guess("rows", _row_kind(layout))
    panel = _renamed(grid.reported, layout)
    if not len(sold := np.flatnonzero(~np.isnan(np.fmax.reduce(panel.sales, axis=0)))):
        raise InputError(f"{rows.table.name} has no sales.", "If it holds plans, add it with --future.")
    layout = layout.extended(panel)
    kind = TRANSACTIONS if layout.transactions and not replacing else TOTAL
    kinds = [kind if period <= sold[-1] else PLAN for period in range(panel.periods)]
    lines = np.bincount(cells.index, minlength=grid.present.size).reshape(cells.shape) if layout.transactions else None
    stored = rows_of(panel, grid.present, kinds, layout, lines, grid.last_hours)
    first, last = (calendar.date(int(period)) for period in sold[[0, -1]])
    digest = _digest(panel, kind, grid.lines, grid.last_hours)
    return (
        Intake(
            "sales", rows.table.name, digest, first, last, stored, notes=log.told(), begins=rows.dates.moments.min()
        ),
        replace(grid, reported=panel),
        layout,
    )


def plans_intake(source: Any, name: str, known: Panel, layout: Layout, reading: ReadOptions) -> tuple[Intake, Layout]:
    """A row for each series and date that the plan has anything for. `known` ends with the last sales."""

    def blank(column: str) -> Influencer:
        kind = "category" if layout.influencers.get(column) else "number"
        return Influencer(column, kind, np.full((1, 1), np.nan, np.float32), np.zeros(len(known), np.int32))  # type: ignore[arg-type]

    influencers, opening = tuple(map(blank, layout.influencers)), blank(layout.open) if layout.open else None
    panel = with_future(replace(known, influencers=influencers, opening=opening, sold_out=None), source, reading)
    columns = [each for each in (*panel.influencers, panel.opening) if each]
    length = max(known.periods + 1, *(each.table.shape[1] for each in columns), 0)
    check_size(len(panel), length)
    cells = np.zeros((len(panel), length), bool)
    cells[~panel.begun() * (len(panel) > len(known)), known.periods] = True  # a new series needs no more than its name
    for each in columns:
        cells |= ~np.isnan(each.window(0, length))[each.rows]
    if not len(periods := np.flatnonzero(cells.any(axis=0))):
        last = known.calendar.date(known.periods - 1)
        note = Note("plan_past", f"{name} plans nothing after {last}, where the sales end")
        return Intake("plans", name, "", "", "", notes=(note,)), layout
    layout = layout.extended(panel)
    first, last = (known.calendar.date(int(period)) for period in periods[[0, -1]])
    digest = _digest(replace(panel, sales=np.zeros((1, 1))), PLAN)
    return Intake(
        "plans", name, digest, first, last, rows_of(panel, cells, [PLAN] * length, layout), notes=panel.notes
    ), layout


def spans_intake(
    kind: str, source: Any, name: str, known: Panel, earlier: list[Listed], reading: ReadOptions
) -> Intake:
    """Only the events or disruptions that are new, so that a list which grows can be added again and again."""
    try:
        spans = source if isinstance(source, Spans) else read_spans(known, source, reading)
    except NoRows:
        return Intake(kind, name, "", "", "", spans=[])
    listed = [span for span in spans.listed(known.labels) if span not in earlier]
    if kind == "events":
        with_events(known, spans, reading)  # which checks their names
        with_events(known, Spans.of(earlier + listed, name, known.labels), reading)
    first, last = (written(hour.astype("M8[h]").astype("M8[D]")) for hour in (spans.starts.min(), spans.ends.max() - 1))
    return Intake(kind, name, sha256(repr(listed).encode()).hexdigest(), first, last, spans=listed, notes=spans.notes())


def _row_kind(layout: Layout) -> Any:
    return "transactions" if layout.transactions else "totals"


def _renamed(panel: Panel, layout: Layout) -> Panel:
    """With its columns named as in the workspace, where a column of countries is one of the attributes."""

    def named(column: Any) -> Any:
        return column and replace(column, name=layout.named(column.name))

    attributes, country = [*map(named, panel.labels.attributes)], named(panel.country) if panel.countries.name else None
    if country and country.name not in (*layout.keys, *(each.name for each in attributes)):
        attributes.append(country)
    return replace(
        panel,
        labels=Labels(len(panel), tuple(map(named, panel.labels.keys)), tuple(attributes)),
        influencers=tuple(map(named, panel.influencers)),
        country=country,
        source=replace(panel.source, marked=tuple(map(layout.named, panel.source.marked))),
    )


def _digest(panel: Panel, *more: Any) -> str:
    """Of what the file says, however it is spelt or saved."""
    columns = [each for each in (*panel.influencers, panel.opening, panel.sold_out) if each]
    named = [(each.name, each.values) for each in panel.labels.columns] + [(c.name, c.categories) for c in columns]
    digest = sha256(repr([panel.calendar, named]).encode())
    arrays = [
        panel.sales,
        *(each.codes for each in panel.labels.columns),
        *(a for c in columns for a in (c.table, c.rows)),
    ]
    for each in (*arrays, *more):
        digest.update(np.ascontiguousarray(each).data if isinstance(each, np.ndarray) else repr(each).encode())
    return digest.hexdigest()
