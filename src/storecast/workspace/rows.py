"""From a grid to the rows of the table of sales, and back."""

from dataclasses import replace

import numpy as np
import polars as pl

from storecast.core.arrays import Floats, Ints, Mask
from storecast.core.errors import InputError
from storecast.core.influencers import Influencer
from storecast.core.labels import Label, Labels
from storecast.core.limits import MOST_CELLS, MOST_PERIODS
from storecast.core.merging import merge, rows_in
from storecast.core.panel import Panel
from storecast.results.tabular import date_column
from storecast.tables.frames import read_frame
from storecast.tables.grid import Grid
from storecast.tables.series import find_series
from storecast.workspace.layout import Layout

# A total takes the place of what its cell held, transactions add to it, and a plan has no sales.
TOTAL, TRANSACTIONS, PLAN = KINDS = ("total", "transactions", "plan")
UNTOLD = "\0"  # an attribute that no row has given


def rows_of(
    panel: Panel, cells: Mask, kinds: list[str], layout: Layout, lines: Ints | None = None, hours: Floats | None = None
) -> pl.DataFrame:
    """A row for each of these cells, by date. `kinds` are by period, and `lines` and `hours` by cell."""
    period, series = (each.astype(np.int32) for each in np.nonzero(cells.T))

    def column(name: str, influencer: Influencer) -> pl.Series:
        values = pl.Series(name, influencer.window(0, len(kinds))[influencer.rows[series], period], nan_to_null=True)
        categories = pl.Series(name, influencer.categories, pl.Enum(influencer.categories))
        return categories.gather(values.cast(pl.UInt32)) if influencer.categories else values

    sales = panel.sales[series, period] if panel.periods == len(kinds) else np.full(len(series), np.nan)
    flags = {"open": panel.opening, "stockout": panel.sold_out}
    return pl.DataFrame(
        [
            pl.Series("kind", kinds, pl.Enum(KINDS)).gather(period),
            date_column("date", panel.calendar.dates(0, len(kinds))).gather(period),
            pl.Series("sales", sales, nan_to_null=True),
            *(layout.column(label.take(series)) for label in panel.labels.columns),
            *(column(layout.columns[each.name], each) for each in panel.influencers),
            *(column(name, each) for name, each in flags.items() if each),
            *([] if lines is None else [pl.Series("lines", lines[series, period], pl.Int32)]),
            *([] if hours is None else [pl.Series("last_hour", hours[series, period], pl.Float32)]),
        ]
    )


def labels_in(rows: pl.DataFrame, keys: list[str], layout: Layout) -> tuple[Labels, Ints]:
    """The series of these rows, with no attributes, and that of each row."""
    labels, series = find_series(
        read_frame(rows.select(layout.columns[key] for key in keys) if keys else rows[:, :1]),
        [layout.columns[key] for key in keys],
    )
    return replace(
        labels, keys=tuple(replace(each, name=name) for each, name in zip(labels.keys, keys, strict=True))
    ), series


def with_rows(grid: Grid | None, rows: pl.DataFrame, layout: Layout) -> Grid:
    """The grid after these rows, in their order, which uses up the old one. A value that a row lacks stays."""
    labels, series = labels_in(rows, list(layout.keys), layout)
    periods = layout.calendar.positions(rows["date"].to_numpy())
    calendar, periods = layout.calendar.starting_at(int(periods.min())), periods - periods.min()
    shape = len(labels), int(periods.max()) + 1

    def influencer(name: str, stored: str) -> Influencer | None:
        if stored not in rows.columns or (column := rows[stored]).null_count() == len(rows):
            return None
        given, categories = column.is_not_null().to_numpy(), ()
        if layout.influencers.get(name):
            categories = tuple(sorted(column.drop_nulls().unique().cast(pl.String)))
            column = column.cast(pl.String).cast(pl.Enum(categories)).to_physical()
        table = np.full(shape, np.nan, np.float32)
        table[series[given], periods[given]] = column.drop_nulls().to_numpy()
        return Influencer.of(name, table, categories)

    blank = Panel(
        calendar,
        labels,
        np.full(shape, np.nan),
        np.broadcast_to(False, shape),
        tuple(filter(None, (influencer(name, layout.columns[name]) for name in layout.influencers))),
        influencer(layout.open, "open"),
        source=layout.source,
        sold_out=influencer(layout.stockout, "stockout"),
    )
    grid = _widened(grid, blank, layout)
    panel = grid.reported
    series, periods = rows_in(panel.labels, labels)[series], periods + panel.calendar.positions(calendar.dates(0, 1))[0]
    sales, kinds = rows["sales"].to_numpy(), rows["kind"].cast(pl.String).cast(pl.Enum(KINDS)).to_physical().to_numpy()
    reported = np.flatnonzero(kinds != KINDS.index(PLAN))
    grid.present[series[reported], periods[reported]] = True
    sold = np.flatnonzero(~np.isnan(sales))
    for some in np.split(sold, np.flatnonzero(np.diff(kinds[sold])) + 1) if len(sold) else ():
        cells = series[some], periods[some]
        if KINDS[kinds[some[0]]] == TOTAL:
            panel.sales[cells] = sales[some]  # of several for one cell, NumPy keeps the last
        else:
            panel.sales[cells] = np.nan_to_num(panel.sales[cells])
            np.add.at(panel.sales, cells, sales[some])
    if grid.lines is not None and "lines" in rows.columns:
        np.add.at(grid.lines, series, rows["lines"].fill_null(0).to_numpy())
    if grid.last_hours is not None:
        # A day whose rows have no times is whole.
        hours = rows["last_hour"].fill_null(24).to_numpy() if "last_hour" in rows.columns else np.full(len(rows), 24)
        np.maximum.at(grid.last_hours, (series[sold], periods[sold]), np.where(hours[sold] > 0, hours[sold], 24))
    attributes = tuple(_attribute(name, panel.labels, rows, series, layout) for name in layout.attributes)
    return replace(grid, reported=replace(panel, labels=replace(panel.labels, attributes=attributes)))


def check_size(series: int, periods: int) -> None:
    if periods > MOST_PERIODS or series * periods > MOST_CELLS:
        raise InputError(
            f"the workspace would hold {series:,} series over {periods:,} periods. "
            f"The limits are {MOST_PERIODS:,} periods and {MOST_CELLS:,} cells.",
            "Look for a mistyped year.",
        )


def _widened(grid: Grid | None, blank: Panel, layout: Layout) -> Grid:
    """The grid with room for the blank panel's series and periods, and with its influencers."""
    if grid and not (blank.influencers or blank.opening or blank.sold_out):
        offset = int(grid.reported.calendar.positions(blank.calendar.dates(0, 1))[0])
        if (
            0 <= offset <= grid.reported.periods - blank.periods
            and (rows_in(grid.reported.labels, blank.labels) >= 0).all()
        ):
            return grid
    older = grid and replace(grid.reported, closed=grid.present)
    panel = replace(merge(older, blank), unchanged=None) if older else replace(blank, closed=blank.closed.copy())
    lines = np.zeros(len(panel), np.int64) if layout.transactions else None
    hours = np.zeros(panel.sales.shape, np.float32) if layout.transactions and layout.calendar.step == "day" else None
    attributes = {label.name: label for label in panel.labels.attributes}
    if grid:
        rows = rows_in(panel.labels, grid.reported.labels)
        first = int(panel.calendar.positions(grid.reported.calendar.dates(0, 1))[0])
        if lines is not None and grid.lines is not None:
            lines[rows] = grid.lines
        if hours is not None:
            hours[rows, first : first + grid.reported.periods] = grid.last_hours
        for name, label in attributes.items() if len(rows) < len(panel) else ():
            codes = np.full(len(panel), len(label.values))
            codes[rows] = label.codes[rows]
            attributes[name] = Label(name, (*label.values, UNTOLD), codes)
    labels = replace(panel.labels, attributes=tuple(attributes.values()))
    reported = replace(panel, labels=labels, closed=np.broadcast_to(False, panel.sales.shape), source=layout.source)
    return Grid(reported, panel.closed, lines, hours, layout.parts)


def _attribute(name: str, labels: Labels, rows: pl.DataFrame, series: Ints, layout: Layout) -> Label:
    """The last value given. With none, that which a key settles, as a store does its country."""
    before = next((label for label in labels.attributes if label.name == name), None)
    stored = layout.columns[name]
    if before and UNTOLD not in before.values and (stored not in rows.columns or rows[stored].is_null().all()):
        return before
    texts = np.array(before.values, object)[before.codes] if before else np.array([UNTOLD], object).repeat(len(labels))
    if stored in rows.columns:
        given = pl.DataFrame({"series": series, "text": rows[stored]}).drop_nulls().group_by("series").last()
        at, told = given["series"].to_numpy(), given["text"].cast(pl.String).to_numpy()
        texts[at] = np.where((told == "") & _known(texts[at]), texts[at], told)
    known = _known(texts)
    for key in labels.keys if not known.all() else ():
        pairs = set(zip(key.codes[known].tolist(), texts[known], strict=True))
        if len(pairs) == len(settles := dict(pairs)):
            for row in np.flatnonzero(~_known(texts)):
                texts[row] = settles.get(key.codes[row], UNTOLD)
    return Label.of(name, [text if text != UNTOLD else "" for text in texts.tolist()])


def _known(texts: np.ndarray) -> Mask:
    return np.array([text != UNTOLD for text in texts.tolist()], bool)
