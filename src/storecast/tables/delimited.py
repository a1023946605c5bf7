"""CSV and its relatives."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from pathlib import Path

import polars as pl

from storecast.core.errors import InputError, NoRows
from storecast.tables.headers import HEAD_ROWS, find_heading
from storecast.tables.scan import Scan
from storecast.tables.table import BEYOND, Origin, Table, coded

SEPARATORS = "\t;|,"  # commas come last, since numbers hold them too
HEAD_BYTES = 4_000_000


def scan_delimited(source: Path | bytes, head: bytes, size: int, name: str) -> Scan:
    """`source` is in UTF-8, and `head` is its start."""
    text = head.decode("utf-8-sig", "ignore")
    line_end = "\n" if "\n" in text or "\r" not in text else "\r"
    lines = text.split(line_end, HEAD_ROWS + 1)
    lines = lines[: -1 if len(head) >= HEAD_BYTES or len(lines) > HEAD_ROWS else None]
    separator = _separator(lines)
    reader = csv.reader(io.StringIO("\n".join(lines), newline=None), delimiter=separator)
    try:
        rows = [(row, reader.line_num) for row in reader]
    except csv.Error as error:
        raise InputError(f"{name}, row {reader.line_num}: {error}.", 'Look for a " that is never closed.') from None
    heading = find_heading([row for row, _ in rows])
    if not heading.names or not any("".join(row).strip() for row, _ in rows[heading.rows :]):
        raise NoRows(name)
    skipped = rows[heading.rows - 1][1] if heading.rows else 0
    repeating = [name for name, measured in zip(heading.names, heading.measured, strict=True) if not measured]
    # An inch mark is no quote, unless cells are quoted too.
    inches = '"' in text and not re.search(rf'(^|[{separator}\r\n])"', text)
    scan = pl.scan_csv(
        source,
        has_header=False,
        separator=separator,
        quote_char=None if inches else '"',
        eol_char=line_end,
        skip_lines=skipped,
        schema=dict.fromkeys([*heading.names, BEYOND], pl.String),
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
        glob=False,
    )
    scan = scan.cast({name: coded() for name in repeating[:50]}).with_columns(pl.col(BEYOND).str.contains(r"\S"))
    decimal = "." if separator == "," else None
    form = Table(scan.collect_schema().to_frame(), (Origin(name, skipped + 1),), decimal, escaped=True)
    return Scan(scan, form, size * text.count(line_end) // len(head))


def _separator(lines: list[str]) -> str:
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):
        return declared[1]
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in islice(filter(str.strip, lines), HEAD_ROWS)]
    # A true separator comes equally often on most lines.
    support = {
        mark: max(Counter(count for line in unquoted if (count := line.count(mark))).values(), default=0)
        for mark in SEPARATORS
    }
    return next((mark for mark in SEPARATORS if support[mark] > 0.7 * max(support.values())), ",")
