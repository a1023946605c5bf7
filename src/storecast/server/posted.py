"""Rows that were posted as JSON, checked a column at a time and put in the form of the table of sales.

A file of any spelling goes through the general reader. This takes only plain values, and is fifty times as quick.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from itertools import compress
from typing import Any, NamedTuple, TypeAlias
from zoneinfo import ZoneInfo

import numpy as np

from storecast.core.errors import InputError
from storecast.core.limits import MOST_CATEGORIES
from storecast.tables.layouts import SERIES
from storecast.tables.spacing import positions_on
from storecast.tables.table import plain_name
from storecast.workspace.conforming import EARLIEST_ZONE, astray, off_the_calendar
from storecast.workspace.layout import Layout
from storecast.workspace.ledger import present_period
from storecast.workspace.rows import PLAN, TOTAL, TRANSACTIONS

MOST_ROWS, MOST_NAMED, LONGEST_TEXT, LARGEST = 50_000, 20, 200, 1e18
PLAN_YEARS, MOST_COLUMNS = 3, 500
Columns: TypeAlias = dict[str, list[Any]]


class BadRows(InputError):
    def __init__(self, problems: dict[int, str]) -> None:
        self.named = [{"row": row, "problem": problem} for row, problem in list(problems.items())[:MOST_NAMED]]
        first = self.named[0]
        count = f"{len(problems):,} rows are" if len(problems) > 1 else "1 row is"
        super().__init__(
            f"{count} wrong, so nothing was stored. Row {first['row']}, counting from 0: {first['problem']}."
        )


class Moment(NamedTuple):
    date: str  # of its period
    hour: float
    unfit: str  # why it can have no sales, if so


NOWHEN = Moment("", 0, "")
_plain = lru_cache(2**10)(plain_name)


def names_of(layout: Layout) -> tuple[str, str]:
    """The columns of the date and the sales, in what is posted and what is got."""
    source = layout.source
    return source.date[0] if len(source.date) == 1 else "date", source.target[0] if len(source.target) == 1 else "sales"


class Form:
    """Made anew every few seconds, since it remembers what it has seen, and what the future is changes."""

    def __init__(
        self, layout: Layout, first: int, latest: str, time_zone: str | None, categories: dict[str, set[str]]
    ) -> None:
        self.layout, self.first, self.time_zone = layout, first, time_zone
        self.span = layout.calendar.date(first), latest
        self.present, self.categories = present_period(layout.calendar, time_zone or EARLIEST_ZONE), categories
        self.keys = [layout.columns[key] for key in layout.keys]
        self.targets = (
            {plain_name(name): name for name in layout.source.target} if len(layout.source.target) > 1 else {}
        )
        columns: dict[str, tuple[str, Callable[[Any], Any]]] = {
            "date": ("date", self._dater()),
            "sales": ("sales", _amount),
        }
        columns |= dict(zip(names_of(layout), columns.values(), strict=True))
        for name, stored in layout.columns.items():
            columns[name] = stored, _number if layout.influencers.get(name) is False else self._labeller(name)
        columns |= {
            name: (stored, _flag) for stored, name in (("open", layout.open), ("stockout", layout.stockout)) if name
        }
        self.columns = {plain_name(name): column for name, column in columns.items()}
        self.needed = dict(zip((*self.keys, "date"), (*layout.keys, names_of(layout)[0]), strict=True))
        self.where: dict[str, list[str]] = {}
        for name, _, value in (condition.partition("=") for condition in layout.source.where):
            self.where.setdefault(plain_name(name), []).extend([value.strip(), *map(str.strip, value.split(","))])

    def read(self, posted: list[Any]) -> tuple[Columns, list[str]]:
        """Also the names of the columns that it does not use."""
        if len(posted) > MOST_ROWS:
            raise InputError(f"an upload has at most {MOST_ROWS:,} rows.", "Split it, or send it as a file.")
        problems = {number: "it is not an object" for number, row in enumerate(posted) if type(row) is not dict}
        numbers: Sequence[int] = range(len(posted))
        if problems or self.targets or self.where:
            split = [(n, row) for n, given in enumerate(posted) if n not in problems for row in self._split(given)]
            numbers, posted = [n for n, _ in split], [row for _, row in split]
        if len(names := set().union(*posted)) > MOST_COLUMNS:
            raise InputError(f"the rows have {len(names):,} columns, and the limit is {MOST_COLUMNS}.")

        def blame(wrong: Iterable[Any], problem: str) -> None:
            for number in compress(numbers, wrong):
                problems.setdefault(number, problem)

        columns, ignored, sold = Columns(), [], set[str]()
        for name in sorted(names):
            if not (column := self._column(name)):
                ignored += [name[:LONGEST_TEXT]] * (plain_name(name) not in (*self.targets, *self.where))
                continue
            values = _converted(name, [row.get(name) for row in posted], column[1], numbers, problems)
            other = columns.get(column[0])  # in another spelling
            columns[column[0]] = (
                [b if a is None else a for a, b in zip(values, other, strict=True)] if other else values
            )
            sold |= {name} if column[0] == "sales" else set()
        for stored, name in self.needed.items():
            if None in (values := columns.setdefault(stored, [None] * len(posted))):
                blame((value is None for value in values), f"it has no {name}")
        if None in (sales := columns.setdefault("sales", [None] * len(posted))):
            blame(map(sold.isdisjoint, posted), f"it has no {names_of(self.layout)[1]}, which may be null")
        moments = [each or NOWHEN for each in columns["date"]]
        for unfit in (each for each in {*moments} if each.unfit):
            blame(
                (each == unfit and value is not None for each, value in zip(moments, sales, strict=True)),
                f"{unfit.date} {unfit.unfit}",
            )
        kind, columns["date"] = TRANSACTIONS if self.layout.transactions else TOTAL, [each.date for each in moments]
        columns["kind"] = [PLAN if value is None else kind for value in sales]
        if self.layout.transactions:
            columns |= {
                "lines": [int(each is not None) for each in sales],
                "last_hour": [each.hour for each in moments],
            }
        elif len({*(cells := list(zip(*(columns[stored] for stored in self.needed), strict=True)))}) < len(cells):
            first: dict[Any, float] = {}
            differs = (
                value is not None and first.setdefault(cell, value) != value
                for cell, value in zip(cells, sales, strict=True)
            )
            blame(differs, "an earlier row has other sales for the same series and date")
        if problems:
            raise BadRows(dict(sorted(problems.items())))
        return columns, ignored[:MOST_NAMED]

    def _column(self, name: str) -> tuple[str, Callable[[Any], Any]] | None:
        return self.columns.get(_plain(name)) if len(name) <= LONGEST_TEXT else None

    def _split(self, given: Any) -> list[Any]:
        """Nothing for a row that --where leaves out, and a row for each of several sales columns."""
        plain = {plain_name(name): value for name, value in given.items()}
        if any(name in plain and str(plain[name]).strip() not in values for name, values in self.where.items()):
            return []
        return [
            given | {SERIES: name, "sales": plain[each]} for each, name in self.targets.items() if each in plain
        ] or [given]

    def _labeller(self, name: str) -> Callable[[Any], str]:
        @lru_cache(2**14, typed=True)
        def label(value: Any) -> str:
            text = str(int(value)) if type(value) is float and value % 1 == 0 else " ".join(str(value).split())
            if len(text) > LONGEST_TEXT or "\0" in text:
                raise ValueError(f"is not a text of up to {LONGEST_TEXT} characters")
            if not text and "" not in self.layout.keys.get(name, ("",)):
                raise ValueError("is empty")
            if (known := self.categories.get(name)) is not None and text not in known:
                if len(known) >= MOST_CATEGORIES:
                    raise ValueError(f"would be one category too many, since the limit is {MOST_CATEGORIES}")
                known.add(text)
            return self.layout.meant(name, text)

        return label

    def _dater(self) -> Callable[[Any], Moment]:
        calendar = self.layout.calendar

        @lru_cache(2**12)
        def of_hour(hour: datetime) -> tuple[str, str]:
            moments = np.array([hour], "M8[us]")
            period = int(positions_on(calendar, moments)[0])
            if not self.first <= period <= self.present + PLAN_YEARS * calendar.periods_a_year:
                raise ValueError(f"lies before the workspace's first date, {calendar.date(self.first)}, or years ahead")
            wrong, problem = off_the_calendar(moments, np.ones(1, np.int64), self.layout)
            if len(wrong):
                raise ValueError(problem)
            future = "is in the future, and cannot have sales" * (period > self.present)
            return calendar.date(period), future or astray(moments, calendar, *self.span)[1]

        @lru_cache(2**12)
        def dated(text: Any) -> Moment:
            try:
                moment = datetime.fromisoformat(text)
            except (ValueError, TypeError):
                raise ValueError("is not a date such as 2024-03-31") from None
            if moment.tzinfo and self.time_zone:
                moment = moment.astimezone(ZoneInfo(self.time_zone))
            date, unfit = of_hour(moment.replace(minute=0, second=0, microsecond=0, tzinfo=None))
            return Moment(date, moment.hour + moment.minute / 60, unfit)

        return dated


def _converted(
    name: str, values: list[Any], convert: Callable[[Any], Any], numbers: Sequence[int], problems: dict[int, str]
) -> list[Any]:
    """None for a value that is null or wrong."""
    if convert in (_amount, _number) and {*map(type, values)} == {float} and sum(map(abs, values)) < LARGEST:
        return values
    with suppress(ValueError, TypeError, OverflowError):
        return [None if value is None else convert(value) for value in values]
    made: list[Any] = [None] * len(values)
    for place, value in enumerate(values):
        try:
            made[place] = None if value is None else convert(value)
        except (ValueError, TypeError, OverflowError) as error:
            reason = error if type(error) is ValueError else "is not a plain value"
            problems.setdefault(numbers[place], f"{name} {str(value)[:40]!r} {reason}")
    return made


def _number(value: Any) -> float:
    try:
        if -LARGEST < (number := float(value)) < LARGEST:
            return number
    except ValueError:
        pass
    raise ValueError("is not a number")


def _amount(value: Any) -> float:
    return _number("" if type(value) is bool else value)


def _flag(value: Any) -> float:
    return float(_number(value) != 0)
