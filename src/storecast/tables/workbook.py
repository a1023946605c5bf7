"""Results as an xlsx workbook that a planner would keep."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl
import xlsxwriter

from storecast.core.errors import InputError
from storecast.tables.formats import SHEET_ROWS

MOST_COLUMNS = 16_384
SHARES = ("wape", "local_wape", "median_wape", "mape", "wql", "coverage", "bias")


def write_workbook(sheets: Mapping[str, pl.DataFrame], path: Path) -> None:
    for frame in sheets.values():
        if frame.height > SHEET_ROWS or frame.width > MOST_COLUMNS:
            raise InputError(
                f"the table has {frame.height:,} rows, and a sheet holds {SHEET_ROWS:,}.", "Write .csv or .parquet."
            )
    # Constant memory writes each row out as the next begins.
    with path.open("wb") as file, xlsxwriter.Workbook(file, {"constant_memory": True}) as book:
        for name, frame in sheets.items():
            _write_sheet(book, book.add_worksheet(name), frame)


def _write_sheet(book: Any, sheet: Any, frame: pl.DataFrame) -> None:
    size = frame.select(pl.max_horizontal(pl.col(pl.Float64).abs().median(), 0)).item()
    amounts = "#,##0" if size >= 100 else "#,##0.0" if size >= 10 else "#,##0.00" if size >= 0.1 else "General"
    writers, labels = [], 0
    for number, column in enumerate(frame):
        kind, shown, width = _look(column, amounts)
        labels += labels == number and kind != "number"
        # The indent keeps a heading clear of its filter's button.
        side = {"align": "right", "indent": 2} if kind == "number" else {"align": "left"}
        heading = side | {"bold": True, "bg_color": "#E8EDF3", "bottom": 1}
        sheet.set_column(number, number, min(max(width, len(column.name)) + 5, 50))
        if kind == "number" and (day := pl.Series([column.name]).str.to_date("%F", strict=False)[0]):
            sheet.write_datetime(0, number, day, book.add_format(heading | {"num_format": "yyyy-mm-dd"}))
        else:
            sheet.write_string(0, number, column.name, book.add_format(heading))
        writers.append((getattr(sheet, f"write_{kind}"), book.add_format(side | {"num_format": shown})))
    sheet.freeze_panes(1, labels)
    sheet.repeat_rows(0)
    sheet.set_landscape()
    sheet.fit_to_pages(-(-frame.width // 20), 0)
    sheet.autofilter(0, 0, frame.height, frame.width - 1)
    for row, values in enumerate(frame.iter_rows(), 1):
        for number, (value, (write, style)) in enumerate(zip(values, writers, strict=True)):
            if value is not None:
                write(row, number, value, style)


def _look(column: pl.Series, amounts: str) -> tuple[str, str, int]:
    """A column's kind of cell, number format and width."""
    if column.dtype.is_temporal():
        shown = "yyyy-mm-dd" if column.dtype == pl.Date else "yyyy-mm-dd hh:mm"
        return "datetime", shown, len(shown)
    if column.dtype == pl.Boolean:
        return "boolean", "General", 5
    if column.dtype.is_numeric():
        shown = "0.0%" if column.name in SHARES else "0.00" if column.name in ("r2", "mase", "seconds") else amounts
        return (
            "number",
            shown if column.dtype.is_float() else "#,##0",
            len(f"{column.abs().fill_null(0).to_numpy().max():,.2f}"),
        )
    return "string", "@", int(column.str.len_chars().fill_null(0).to_numpy().max())
