"""Finding the header among a file's first rows, under any title and above any units."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from storecast.tables.numbers import is_empty, looks_like_number
from storecast.tables.spellings import looks_like_date, spell
from storecast.tables.table import plain_name
from storecast.tables.words import TOTAL, month_named, says, words

HEAD_ROWS = 200
_UNITS = re.compile(
    r"[-=_*]+|[\[(].*[\])]|[$€£¥%]|eur|usd|gbp|kg|l|pcs|units?|y+[-/]m+[-/]d+|d+[-/.]m+[-/.]y+", re.IGNORECASE
)


class Heading(NamedTuple):
    names: list[str]
    rows: int  # before the data
    measured: list[bool]  # the columns of numbers that are not plain whole ones, and so seldom repeat


def find_heading(head: Sequence[Sequence[str]]) -> Heading:
    kinds = [[_kind(cell) for cell in row] for row in head]
    filled = [sum(kind != "" for kind in row) for row in kinds]
    body = [row for row, count in zip(kinds, filled, strict=True) if count > 1 or max(filled) == 1]
    body = body[len(body) // 3 :]
    usual = [_usual(body, column) for column in range(max(map(len, kinds), default=0))]

    def is_dated(number: int) -> bool:
        return "date" in usual and _at(kinds[number], usual.index("date")) == "date"

    def names_dates(number: int) -> bool:
        """As in a header over columns that are named for numbered stores."""
        cell = _at(head[number], usual.index("date")) if "date" in usual else "0"
        return not re.search(r"\d", cell) and not says(cell, TOTAL) and (number == 0 or bool(cell.strip()))

    def is_data(number: int) -> bool:
        row = kinds[number]
        if is_dated(number):
            return "number" not in usual or ("number", "number") in zip(row, usual, strict=False)
        typed = [kind == "number" for kind, column in zip(row, usual, strict=False) if kind and column == "number"]
        full = 2 * filled[number] > len([kind for kind in usual if kind]) or len(typed) > 2
        return "date" not in usual and full and 2 * sum(typed) > len(typed) and not is_periods(head[number])

    first = next((number for number in range(len(head)) if is_data(number)), min(len(head), 1))
    # Above the first sound row may stand faulty ones, which are data too, and will be reported as such.
    candidates = [
        number
        for number in range(first)
        if filled[number]
        and not _is_units(head[number])
        and not is_dated(number)
        and (
            is_periods(head[number])
            or names_dates(number)
            or ("number", "number") not in zip(kinds[number], usual, strict=False)
        )
    ]
    header = max(candidates, key=lambda number: (filled[number], number), default=None)
    width = max((len(row) for row in head[header : first + 1] if row), default=0)
    if header is None or filled[header] < min(2, width):
        header, names = first - 1, [""] * width
    else:
        names = _joined(head[header], head[header - 1] if header else [])
    rows = header + 1
    while rows < first and (not filled[rows] or _is_units(head[rows]) or not {"number", "date"} & {*kinds[rows]}):
        rows += 1
    measured = [
        column == "number" and not all(re.fullmatch(r"\d{0,6}", _at(row, i)) for row in head[first:])
        for i, column in enumerate(usual[: len(names)])
    ]
    return Heading(distinct_names(names), rows, measured)


def is_periods(names: Sequence[str]) -> bool:
    return len(period_columns(names)) >= 2


def period_columns(names: Sequence[str]) -> list[int]:
    """The positions of the names that are dates or months. Plain numbers, such as years, must run in order."""
    names = [name.strip() for name in names]
    spelt = [i for i, name in enumerate(names) if looks_like_date(name) or is_month(name)]
    if len(spelt) >= 2:
        return spelt
    numbers = [i for i, name in enumerate(names) if name.isdecimal()]
    gaps = [int(names[later]) - int(names[earlier]) for earlier, later in pairwise(numbers)]
    regular = len(gaps) >= 2 and all(gap > 0 for gap in gaps) and (min(gaps) in (1, 7) or 28 <= min(gaps) <= 31)
    steady = regular and sum(gap - min(gaps) <= 3 * (min(gaps) > 7) for gap in gaps) > 0.7 * len(gaps)
    return numbers if steady and all(spell(names[i]) or spell(names[i], True) for i in numbers) else []


def is_month(name: str) -> bool:
    return len(found := words(name)) == 1 and not re.search(r"\d", name) and month_named(found[0]) is not None


def distinct_names(names: Sequence[str]) -> list[str]:
    seen: dict[str, int] = {}
    out = []
    for number, name in enumerate(names, 1):
        name = " ".join(name.replace("\ufeff", "").split()) or f"column {number}"
        seen[plain_name(name)] = count = seen.get(plain_name(name), 0) + 1
        out.append(name if count == 1 else f"{name} ({count})")
    return out


def _kind(cell: str) -> str:
    cell = cell.strip()
    if is_empty(cell) and not cell.isalpha():
        return ""
    return "date" if looks_like_date(cell) else "number" if looks_like_number(cell) else "text"


def _usual(rows: list[list[str]], column: int) -> str:
    kinds = [kind for row in rows if (kind := _at(row, column))]
    return max(("date", "number", "text"), key=kinds.count) if kinds else ""


def _at(row: Sequence[str], column: int) -> str:
    return row[column] if column < len(row) else ""


def _is_units(row: Sequence[str]) -> bool:
    cells = [cell.strip() for cell in row if cell.strip()]
    return 2 * sum(bool(_UNITS.fullmatch(cell)) for cell in cells) > len(cells)


def _joined(header: Sequence[str], above: Sequence[str]) -> list[str]:
    """Names that repeat are told apart by the row above, whose merged cells span several: a year over its months."""
    names = [cell.strip() for cell in header]
    spans, out, span = len({*filter(None, names)}) < len([*filter(None, names)]), [], ""
    for column, name in enumerate(names):
        span = _at(above, column).strip() or span
        if not name:
            out.append(_at(above, column) if sum(map(bool, above)) > 1 else "")
        else:
            dated = is_month(name) and span.isdecimal()
            out.append(f"{name} {span}" if dated else f"{span} {name}" if spans and names.count(name) > 1 else name)
    return out
