"""The chart and the report of a cleaned history."""

from collections.abc import Iterator, Sequence
from math import expm1
from typing import Any

import numpy as np

from storecast.cleaning.record import Disruption, Reason
from storecast.core.arrays import Ints
from storecast.core.notes import Note
from storecast.core.panel import Panel
from storecast.core.threads import map_blocks
from storecast.report.blocks import Aside, Block, Chart, Figure, Link, Row, Section, Table, Tile, Tiles, amount, percent
from storecast.report.catalogue import Catalogue
from storecast.report.charts import for_notebook, repairs_chart
from storecast.report.document import Report
from storecast.report.history import history_of, name_of

MOST_PERIODS, MOST_ROWS = 1500, 15
HINT = "For the page of another, run storecast clean with --where and --report."
NAMES = {Reason.OUTLIER: "Outliers", Reason.GAP: "Gaps", Reason.DISRUPTION: "Disrupted values"}


def plot_repairs(original: Panel, repaired: Panel, rows: Ints) -> Any:
    return for_notebook(_chart(original, repaired, rows, 0), name_of(original, rows))


def cleaning_report(original: Panel, repaired: Panel, found: Sequence[Disruption], notes: Sequence[Note]) -> Report:
    assert repaired.repairs is not None
    repairs, rows, start = repaired.repairs, np.arange(len(original)), max(original.periods - MOST_PERIODS, 0)
    counts = {name: (repairs == reason).sum(axis=1) * 1.0 for reason, name in NAMES.items()}

    def sums(block: slice) -> Any:
        sales = np.where(repairs[block] == Reason.BEFORE_OPENING, np.nan, repaired.sales[block])
        return np.nansum(np.abs(sales - np.nan_to_num(original.sales[block])), axis=1), np.nansum(np.abs(sales), axis=1)

    moved, size = np.concatenate(map_blocks(sums, len(rows), 1000), axis=1)
    most = [i for i in np.argsort(-moved, kind="stable")[:MOST_ROWS].tolist() if moved[i] > 0]
    catalogue = Catalogue(original.labels, rows, size, {"Changed by": moved} | counts, {}, HINT)
    detailed = catalogue.detailed(most, 2 * (original.periods - start))

    def page(some: Ints) -> list[Section]:
        tiles = [
            Tile(name, f"{count[some].sum():,.0f}", f"in {np.count_nonzero(count[some]):,} series" * (len(some) > 1))
            for name, count in counts.items()
        ]
        chart = Chart(_chart(original, repaired, some, start), "The sales as reported, and as repaired")
        return [Section("", [Tiles(tiles), chart]), *(_changes(original, repaired, some[0]) if len(some) == 1 else [])]

    def pages() -> Iterator[list[Section]]:
        return map(page, detailed[:, None])

    sections = page(rows)
    if found:
        sections.append(Section("Disruptions that were found", _disruptions(original, found)))
    if len(rows) > 1:
        table: list[Row] = [
            [Link(original.labels.describe(i), i), amount(moved[i]), *(f"{n[i]:,.0f}" for n in counts.values())]
            for i in most
        ]
        look = Table(["Series", "Changed by", *counts], table) if most else Aside("Nothing was changed.")
        sections.append(Section("Series that need a look", [look]))
    return Report("Cleaning", name_of(original, rows), original.span, sections, notes, catalogue, detailed, pages())


def _chart(original: Panel, repaired: Panel, rows: Ints, start: int) -> Figure:
    """What a series might have sold before it opened is left out."""
    assert repaired.repairs is not None
    history = history_of(original, repaired.repairs, rows, start)
    if len(rows) > 1:  # here a total shows its outliers as they were reported
        reported = original.sales[rows, start:]
        history = history._replace(sales=np.where(np.isnan(reported).all(axis=0), np.nan, np.nansum(reported, axis=0)))
    unborn = repaired.repairs[rows, start:] == Reason.BEFORE_OPENING
    sales = np.where(unborn, np.nan, repaired.sales[rows, start:])
    return repairs_chart(history, np.where(np.isnan(sales).all(axis=0), np.nan, np.nansum(sales, axis=0)))


def _changes(original: Panel, repaired: Panel, row: int) -> list[Section]:
    assert repaired.repairs is not None
    changed = np.flatnonzero(np.isin(repaired.repairs[row], list(NAMES)))
    sizes = np.abs(repaired.sales[row, changed] - np.nan_to_num(original.sales[row, changed]))
    rows = [
        [
            original.calendar.date(period),
            Reason(repaired.repairs[row, period]).name.lower(),
            *(amount(panel.sales[row, period]) for panel in (original, repaired)),
        ]
        for period in np.sort(changed[np.argsort(-sizes, kind="stable")[:MOST_ROWS]]).tolist()
    ]
    blocks: list[Block] = [Table(["Date", "Reason", "Reported", "Repaired"], rows, 2)]
    blocks += [Aside(f"The {MOST_ROWS} largest of {len(changed):,}.")] * (len(changed) > MOST_ROWS)
    return [Section("Changes", blocks)] if rows else []


def _disruptions(panel: Panel, found: Sequence[Disruption]) -> list[Block]:
    largest = sorted(found, key=lambda each: -len(each.rows) * (each.stop - each.start))[:MOST_ROWS]
    rows = [
        [
            each.where(panel.labels),
            panel.calendar.date(each.start),
            "still going on" if each.stop == panel.periods else panel.calendar.date(each.stop - 1),
            f"{len(each.rows):,}",
            percent(expm1(each.depth), signed=True),
        ]
        for each in sorted(largest, key=lambda each: each.start)
    ]
    table: list[Block] = [Table(["Where", "From", "To", "Series", "Sales"], rows, 3)]
    return table + [Aside(f"The {MOST_ROWS} largest of {len(found):,}.")] * (len(found) > MOST_ROWS)
