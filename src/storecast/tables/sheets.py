"""Workbooks: xlsx, xls and ods."""

from collections.abc import Callable
from dataclasses import replace

import fastexcel
import polars as pl

from storecast.core.errors import InputError, NoRows, suggest
from storecast.tables.headers import HEAD_ROWS, find_heading
from storecast.tables.log import Log
from storecast.tables.table import Origin, Table


def read_workbook(data: bytes, name: str, log: Log, is_wanted: Callable[[Table], int]) -> Table:
    try:
        book = fastexcel.read_excel(data)
        if wanted := log.options.sheet:
            numbered = {str(number): sheet for number, sheet in enumerate(book.sheet_names, 1)}
            known = numbered | {sheet.casefold(): sheet for sheet in book.sheet_names}
            if wanted.casefold() not in known:
                raise InputError(f"{name} has no sheet {wanted}.", suggest(wanted, book.sheet_names))
        sheets = [known[wanted.casefold()]] if wanted else book.sheet_names
        tables = {sheet: table for sheet in sheets if (table := _sheet(book, sheet, name, bool(wanted)))}
    except fastexcel.FastExcelError as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"{name} cannot be read ({reason}).", "Save it again as .xlsx, with no password.") from None
    if not tables:
        raise NoRows(name)
    if len(tables) > 1:
        merits = {sheet: is_wanted(table) for sheet, table in tables.items()}
        tables = {sheet: table for sheet, table in tables.items() if merits[sheet] == max(merits.values())}
    if len(tables) > 1:
        raise InputError(
            f"{name} has {len(tables)} sheets that could be the one: {', '.join(tables)}.",
            f"Choose one, for example --sheet '{next(iter(tables))}'",
        )
    ((sheet, table),) = tables.items()
    if len(book.sheet_names) > 1:
        log.guess("sheet", sheet)
    return table


def _sheet(book: fastexcel.ExcelReader, sheet: str, name: str, even_hidden: bool) -> Table | None:
    loaded = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string")
    if not loaded.height or not loaded.width or not (even_hidden or loaded.visible == "visible"):
        return None
    cells = loaded.to_polars()
    heading = find_heading(cells.head(HEAD_ROWS).fill_null("").rows())
    if heading.rows >= len(cells):
        return None
    table = Table(cells[heading.rows :], (Origin(name, heading.rows + 1),))
    # As text, a number keeps 9 decimals, which is too few for a very small one.
    if tiny := [column.name for column in table.frame if column.str.contains(r"^-?0\.00\d{7}$").any()]:
        exact = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="float").to_polars()[heading.rows :]
        texts = (exact[column].cast(pl.String).fill_null(table.frame[column]) for column in tiny)
        table = replace(table, frame=table.frame.with_columns(texts))
    return replace(table, frame=table.frame.rename(dict(zip(cells.columns, heading.names, strict=True))))
