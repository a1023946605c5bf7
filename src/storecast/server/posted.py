"""Rows that were posted as JSON, checked one by one and put in the form of the table of sales.

A file of any spelling goes through the general reader. This takes only plain values, and is fifty times as quick.
"""

from collections.abc import Callable
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple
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
PLAN_YEARS = 3
Row = dict[str, Any]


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
            "sales": ("sales", _number),
        }
        columns |= dict(zip(names_of(layout), columns.values(), strict=True))
        for name, stored in layout.columns.items():
            columns[name] = stored, _number if layout.influencers.get(name) is False else self._labeller(name)
        columns |= {
            name: (stored, _flag) for stored, name in (("open", layout.open), ("stockout", layout.stockout)) if name
        }
        self.columns = {plain_name(name): column for name, column in columns.items()}
        self.spelt: dict[str, tuple[str, Callable[[Any], Any]] | None] = {}
        self.where: dict[str, list[str]] = {}
        for name, _, value in (condition.partition("=") for condition in layout.source.where):
            self.where.setdefault(plain_name(name), []).extend([value.strip(), *map(str.strip, value.split(","))])

    def rows(self, posted: list[Any], sender: str) -> list[Row]:
        if len(posted) > MOST_ROWS:
            raise InputError(f"an upload has at most {MOST_ROWS:,} rows.", "Split it, or send it as a file.")
        rows, problems, cells = [], {}, dict[tuple[str, ...], Any]()
        for number, given in enumerate(posted):
            try:
                for row in self._split(given) if self.targets or self.where else (given,):
                    rows.append(made := self._row(row, sender))
                    if not self.layout.transactions and (sold := made["sales"]) is not None:
                        cell = (made["date"], *[made[key] for key in self.keys])
                        if cells.setdefault(cell, sold) != sold:
                            raise ValueError("an earlier row has other sales for the same series and date")
            except ValueError as error:
                problems[number] = str(error)
        if problems:
            raise BadRows(problems)
        return rows

    def ignored(self, posted: list[Any]) -> list[str]:
        return (
            [
                name[:LONGEST_TEXT]
                for name in posted[0]
                if not self._column(name) and plain_name(name) not in {*self.targets, *self.where}
            ][:MOST_NAMED]
            if posted
            else []
        )

    def _column(self, name: str) -> tuple[str, Callable[[Any], Any]] | None:
        column = self.columns.get(plain_name(name))
        if len(self.spelt) < 1000:
            self.spelt[name] = column
        return column

    def _row(self, given: Any, sender: str) -> Row:
        if type(given) is not dict:
            raise ValueError("it is not an object")
        row, spelt = Row(sender=sender), self.spelt
        for name, value in given.items():
            if column := spelt[name] if name in spelt else self._column(name):
                try:
                    row[column[0]] = None if value is None else column[1](value)
                except (ValueError, TypeError, OverflowError) as error:
                    reason = error if type(error) is ValueError else "is not a plain value"
                    raise ValueError(f"{name} {str(value)[:40]!r} {reason}") from None
        moment: Any = row.get("date")
        if moment is None or "sales" not in row or None in [row.get(key) for key in self.keys]:
            needed = dict(zip((*self.keys, "date"), (*self.layout.keys, names_of(self.layout)[0]), strict=True))
            lacking = next((name for stored, name in needed.items() if row.get(stored) is None), None)
            raise ValueError(
                f"it has no {lacking}" if lacking else f"it has no {names_of(self.layout)[1]}, which may be null"
            )
        if row["sales"] is None:
            return row | {"date": moment.date, "kind": PLAN}
        if moment.unfit:
            raise ValueError(f"{moment.date} {moment.unfit}")
        if self.layout.transactions:
            return row | {"date": moment.date, "kind": TRANSACTIONS, "lines": 1, "last_hour": moment.hour}
        row["date"], row["kind"] = moment.date, TOTAL
        return row

    def _split(self, given: Any) -> list[Any]:
        """Nothing for a row that --where leaves out, and a row for each of several sales columns."""
        if type(given) is not dict:
            return [given]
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


def _number(value: Any) -> float:
    try:
        if -LARGEST < (number := float(value)) < LARGEST:
            return number
    except ValueError:
        pass
    raise ValueError("is not a number")


def _flag(value: Any) -> float:
    return float(_number(value) != 0)
