"""Results as an xlsx workbook that a planner would keep."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl
import xlsxwriter

from storecast.core.errors import InputError

MOST_ROWS, MOST_COLUMNS = 1_048_575, 16_384
SHARES = ("wape", "local_wape", "median_wape", "mape", "wql", "coverage", "bias")


def write_workbook(sheets: Mapping[str, pl.DataFrame], path: Path) -> None:
    for frame in sheets.values():
        if frame.height > MOST_ROWS or frame.width > MOST_COLUMNS:
            raise InputError(
                f"the table has {frame.height:,} rows, and a sheet holds {MOST_ROWS:,}.", "Write .csv or .parquet."
            )
    # Constant memory writes each row out as the next begins.
    with path.open("wb") as file, xlsxwriter.Workbook(file, {"constant_memory": True}) as book:
        for name, frame in sheets.items():
            _write_sheet(book, book.add_worksheet(name), frame)


def _write_sheet(book: Any, sheet: Any, frame: pl.DataFrame) -> None:
    header = {"bold": True, "bg_color": "#E8EDF3", "bottom": 1}
    size = frame.select(pl.max_horizontal(pl.col(pl.Float64).abs().median(), 0)).item() if frame.height else 0
    amounts = "#,##0" if size >= 100 else "#,##0.0" if size >= 10 else "#,##0.00" if size >= 0.1 else "General"
    writers, labels = [], 0
    for number, column in enumerate(frame):
        kind, shown, width = "string", "@", max(column.cast(pl.String).str.len_chars().max() or 0, 4)  # type: ignore[type-var]
        if column.dtype.is_temporal():
            kind, shown, width = (
                "datetime",
                *(("yyyy-mm-dd", 10) if column.dtype == pl.Date else ("yyyy-mm-dd hh:mm", 16)),
            )
        elif column.dtype == pl.Boolean:
            kind, shown = "boolean", "General"
        elif column.dtype.is_numeric():
            own = "0.0%" if column.name in SHARES else "0.00" if column.name in ("r2", "mase", "seconds") else amounts
            kind, shown = "number", own if column.dtype.is_float() else "#,##0"
            width = len(f"{column.abs().max() or 0:,.2f}")  # type: ignore[str-bytes-safe]
        labels += labels == number and kind != "number"
        style = book.add_format({"num_format": shown, "align": "right" if kind == "number" else "left"})
        sheet.set_column(number, number, min(max(width, len(column.name) + 2) + 2, 50))  # type: ignore[call-overload, operator]
        heading = header | {"align": "right" if kind == "number" else "left"}
        if number >= labels and (day := pl.Series([column.name]).str.to_date("%F", strict=False)[0]):
            sheet.write_datetime(0, number, day, book.add_format(heading | {"num_format": "yyyy-mm-dd"}))
        else:
            sheet.write_string(0, number, column.name, book.add_format(heading))
        writers.append((getattr(sheet, f"write_{kind}"), style))
    sheet.freeze_panes(1, labels)
    sheet.autofilter(0, 0, frame.height, frame.width - 1)
    for row, values in enumerate(frame.iter_rows(), 1):
        for number, (value, (write, style)) in enumerate(zip(values, writers, strict=True)):
            if value is not None:
                write(row, number, value, style)
