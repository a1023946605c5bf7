"""How a file was read, for whoever must confirm it."""

from typing import Any

import numpy as np
import polars as pl

from storecast.api.fitting import horizon_of
from storecast.api.options import WorkspaceOptions
from storecast.core.closures import with_closures
from storecast.core.notes import Note, counted
from storecast.core.plans import plan_ahead
from storecast.report.blocks import Aside, Chart, Lines, Section, Table, Tile, Tiles, amount, short
from storecast.report.charts import INK, line
from storecast.server.posted import names_of
from storecast.tables.options import ReadOptions
from storecast.workspace import adding
from storecast.workspace.intake import Intake
from storecast.workspace.layout import Layout
from storecast.workspace.ledger import panel_from
from storecast.workspace.overrides import subject

SAMPLE = 5


def first_file(
    content: Any, kept: tuple[WorkspaceOptions, ReadOptions], flags: ReadOptions, own: WorkspaceOptions
) -> list[Section]:
    """It is also tried as far as the plans, so that the first run does not fail for want of those."""
    reading = ReadOptions(**kept[1].given() | flags.given())
    delivery = adding.receive(None, content, reading, flags)
    assert delivery.grid
    panel = panel_from(delivery.grid, delivery.layout, [], reading)
    plan_ahead(*with_closures(panel, horizon_of(panel, WorkspaceOptions(**kept[0].given() | own.given()))))
    return shown(delivery.intakes[0], delivery.layout)


def shown(intake: Intake, layout: Layout) -> list[Section]:
    told = [_in_the_page(note) for note in intake.notes if note.kind != "guessed"]
    after = [Section("Notes", [Lines(told)])] * bool(told)
    if (rows := intake.rows) is None:
        spans = [
            [
                span["name"],
                subject({k: [v] for k, v in span["labels"].items()}),
                span["start"][:10],
                str(np.datetime64(span["over"]) - 1)[:10],
            ]
            for span in intake.spans or ()
        ]
        table = (
            Table(["Name", "Series", "From", "To"], spans[: 4 * SAMPLE], 2) if spans else Aside("It has nothing new.")
        )
        return [Section(f"{len(spans):,} new {intake.kind}", [table]), *after]

    date, target = names_of(layout)
    keys = [layout.columns[key] for key in layout.keys]
    sold = rows.drop_nulls("sales").group_by("date").agg(pl.col("sales").sum()).sort("date")
    tiles = [
        Tile("Series", f"{rows.n_unique(keys) if keys else 1:,}", f"by {' and '.join(layout.keys)}" if keys else ""),
        Tile(
            "Dates",
            counted(len(sold) or rows["date"].n_unique(), layout.calendar.step),
            f"{intake.first} to {intake.last}",
        ),
        *[
            Tile(
                f"Sum of {target}",
                short(float(sold["sales"].sum())),
                "rows add up" if layout.transactions else "a row is a period's total",
            )
        ]
        * bool(len(sold)),
    ]
    dates = sold["date"].to_numpy().astype(layout.calendar.dates(0, 1).dtype)
    figure = {
        "data": [line(dates, sold["sales"].to_numpy(), "All series", INK, 1.4)],
        "layout": {"height": 220, "showlegend": False},
    }
    roles = {
        stored: f"{name} ({_role(name, layout)})" for name, stored in layout.columns.items() if stored in rows.columns
    }
    roles |= {"date": f"{date} (the date)"} | ({"sales": f"{target} (the sales)"} if len(sold) else {})
    last = (rows.drop_nulls("sales") if len(sold) else rows).tail(SAMPLE).select(list(roles))
    cells = [[amount(cell) if isinstance(cell, float) else str(cell or "") for cell in row] for row in last.rows()]
    chart = [Chart(figure, "The sum of all series on each date")] * (len(sold) > 1)
    return [
        Section("", [Tiles(tiles), *chart]),
        Section("Its last rows, as they were read", [Table([*roles.values()], cells, len(roles) - bool(len(sold)))]),
        *after,
    ]


def _in_the_page(note: Note) -> str:
    """A page has a form in place of flags."""
    if note.kind == "unused":
        return f"{note.message.rpartition('. --')[0]}. Promotions or prices count once they are named as influencers."
    return str(note)


def _role(name: str, layout: Layout) -> str:
    return "a key" if name in layout.keys else "an influencer" if name in layout.influencers else "an attribute"
