"""Transactions add up, so a file that goes back over stored days must say whether it adds to them or replaces them."""

from dataclasses import replace

import numpy as np
import polars as pl

from storecast.core.arrays import Mask
from storecast.core.errors import InputError
from storecast.core.labels import Labels
from storecast.core.merging import rows_in
from storecast.core.notes import counted
from storecast.core.panel import Panel
from storecast.tables.absence import shop_label
from storecast.tables.grid import Grid
from storecast.workspace.intake import Intake
from storecast.workspace.layout import Layout
from storecast.workspace.rows import TOTAL, rows_of


class Overlap(InputError):
    """Transactions that may be stored already."""


def refuse_overlap(stored: Grid, new: Panel, intake: Intake) -> None:
    """A file whose first sale comes after the last one stored for that day only goes on from there."""
    first, cells = _stored_cells(stored.reported, new)
    periods = first + np.flatnonzero(cells.any(axis=0))
    if len(periods) == 1 and stored.last_hours is not None and intake.begins:
        day = stored.reported.calendar.dates(int(periods[0]), int(periods[0]) + 1)[0]
        hour = stored.last_hours[cells.any(axis=1), periods[0]].max()
        if hour < 24 and (intake.begins - day) / np.timedelta64(1, "h") >= hour - 1e-5:
            return
    if len(periods):
        raise Overlap(
            f"{intake.name} has transactions for {counted(len(periods), new.calendar.step)} with stored sales, from "
            f"{stored.reported.calendar.date(int(periods[0]))}, which might then count twice.",
            "Give --overlap replace if it has all sales of its dates, or --overlap add if it has only further ones.",
        )


def with_cleared(stored: Grid, new: Panel, intake: Intake, layout: Layout) -> Intake:
    """With a 0 for each stored sale that the file replaces by having no row for it."""
    first, cells = _stored_cells(stored.reported, new)
    offset, rows = (
        int(stored.reported.calendar.positions(new.calendar.dates(0, 1))[0]),
        rows_in(stored.reported.labels, new.labels),
    )
    series, periods = np.nonzero(~np.isnan(new.sales))
    inside = (rows[series] >= 0) & (periods + offset >= first) & (periods + offset - first < cells.shape[1])
    cells[rows[series[inside]], periods[inside] + offset - first] = False
    if not cells.any():
        return intake
    labels = replace(stored.reported.labels, attributes=())
    zeros = Panel(stored.reported.calendar.starting_at(first), labels, np.zeros(cells.shape), cells)
    both = (intake.rows, rows_of(zeros, cells, [TOTAL] * cells.shape[1], layout))
    texts = (each.with_columns(pl.col(pl.Enum).cast(pl.String)) for each in both if each is not None)
    return replace(intake, rows=pl.concat(texts, how="diagonal"))


def _stored_cells(stored: Panel, new: Panel) -> tuple[int, Mask]:
    """A first period, and from there the stored sales of the file's shops, each from its first date to its last."""
    offset = int(stored.calendar.positions(new.calendar.dates(0, 1))[0])
    periods = np.arange(max(offset, 0), min(offset + new.periods, stored.periods))
    shop, sold = shop_label(new.labels), ~np.isnan(new.sales)
    names = [shop.name] if shop and shop in new.labels.keys else [key.name for key in new.labels.keys]
    shops, shop_of = new.labels.grouped(names)
    traded = np.zeros((len(shops) + 1, new.periods), bool)
    np.logical_or.at(traded, shop_of, sold)
    covered = np.logical_or.accumulate(traded, axis=1) & np.logical_or.accumulate(traded[:, ::-1], axis=1)[:, ::-1]
    own = rows_in(shops, Labels(len(stored), tuple(stored.labels[name] for name in names)))
    return max(offset, 0), covered[own][:, periods - offset] & (np.abs(stored.sales[:, periods]) > 0)
