"""The ways in which one date can be written."""

import re
import unicodedata
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from storecast.tables.words import month_named

TIME = (
    r"(?i)(?:^|[T\s,]\s*)(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?\s*(?P<half>[ap])?\.?m?\.?"
    r"\s*(?P<offset>Z|UTC|GMT|(?:UTC|GMT)?[+-]\d\d(?::?\d\d)?)?$"
)
SPREADSHEET_EPOCH = date(1899, 12, 30)
_WEEK, _QUARTER = r"(?:w|wk|week|kw|cw|s)", r"(?:q|qtr|t)"
_WEEKDAY = re.compile(r"\b(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\b|\b(?:w/[ce]|de|of)\b")


class Spelt(NamedTuple):
    """Three numbers whose order is still open, or a date in ymd order."""

    numbers: tuple[int, int, int]
    orders: tuple[str, ...] = ("ymd",)
    separator: str = ""
    lasts: str = "1d"  # how long a time it names: a day, or a week, month, quarter or year

    def read(self, order: str) -> date | None:
        parts = dict(zip(order if order in self.orders else self.orders[0], self.numbers, strict=True))
        try:
            return date(_full_year(parts["y"]), parts["m"], parts["d"])
        except ValueError:
            return None


@lru_cache(maxsize=65_536)
def spell(text: str, weeks: bool = False) -> Spelt | None:
    """A date with no time of day. `weeks` reads 201005 and 2010-05 as week 5, and not as May."""
    text = _WEEKDAY.sub("", unicodedata.normalize("NFKD", text).casefold())
    text = re.sub(r"[\u0300-\u036f]|(?<=\d)(?:st|nd|rd|th|er)\b", "", text).strip(" ,.'")
    try:
        return _numeric(text, weeks) or _period(text) or _named(text)
    except (ValueError, OverflowError):
        return None


@lru_cache(maxsize=4096)
def looks_like_date(text: str) -> bool:
    """Whether a cell is a date that could not as well be a plain number."""
    if re.fullmatch(r"[\d\s,+-]*|\d*\.\d*", text) and not re.fullmatch(r"\d+(-\d+){1,2}", text):
        return False
    spelt = spell(re.sub(TIME, "", text))
    return bool(spelt and any(map(spelt.read, spelt.orders))) or bool(spell(text, True))


def by_format(text: str | None, form: str, zone: str | None = None) -> datetime | None:
    with suppress(ValueError, re.error):
        moment = datetime.strptime(text or "", form)
        return (moment.astimezone(ZoneInfo(zone)) if zone and moment.tzinfo else moment).replace(tzinfo=None)
    return None


def _numeric(text: str, weeks: bool) -> Spelt | None:
    if found := re.fullmatch(r"(\d{4})\s*[-/. 年]\s*(\d\d?)\s*[-/. 月]\s*(\d\d?)日?|(\d{4})(\d\d)(\d\d)", text):
        year, month, day = (int(number) for number in found.groups() if number)
        return Spelt((year, month, day)) if 1000 <= year < 3000 else None
    if found := re.fullmatch(r"(\d\d?)\s*([-/. ])\s*(\d\d?)\s*\2\s*(\d{4}|\d\d)", text):
        orders = ("dmy", "mdy", "ymd") if len(found[4]) == 2 == len(found[1]) else ("dmy", "mdy")
        return Spelt((int(found[1]), int(found[3]), int(found[4])), orders, found[2])
    found = re.fullmatch(r"(?P<y>[12]\d{3})(?:[-/.m年](?P<n>\d\d?)月?|(?P<packed>\d\d))", text)
    if found := found or re.fullmatch(r"(?P<n>\d\d?)[-/.](?P<y>[12]\d{3})", text):
        year, number = int(found["y"]), int(found["n"] or found["packed"])
        return _of(date.fromisocalendar(year, number, 1) if weeks else date(year, number, 1), "1w" if weeks else "1mo")
    if re.fullmatch(r"(?:1[89]|2\d)\d\d", text):
        return Spelt((int(text), 1, 1), lasts="1y")
    if re.fullmatch(r"[1-7]\d{4}", text):
        return _of(SPREADSHEET_EPOCH + timedelta(int(text)))
    return None


def _period(text: str) -> Spelt | None:
    for unit in (_WEEK, _QUARTER):
        found = re.fullmatch(rf"(?P<y>\d{{4}})[-/ ]*{unit}[ .]?(?P<n>\d\d?)(?:-(?P<d>[1-7]))?", text)
        if found := found or re.fullmatch(rf"{unit}[ .]?(?P<n>\d\d?)[-/ ,']+(?P<y>\d{{4}}|\d\d)(?P<d>)", text):
            year, number = _full_year(int(found["y"])), int(found["n"])
            if unit == _QUARTER:
                return _of(date(year, 3 * number - 2, 1), "1q")
            return _of(date.fromisocalendar(year, number, int(found["d"] or 1)), "1d" if found["d"] else "1w")
    return None


def _named(text: str) -> Spelt | None:
    names, numbers = re.findall(r"[^\W\d]+", text), re.findall(r"\d+", text)
    if len(names) != 1 or not (month := month_named(names[0])) or not 1 <= len(numbers) <= 2:
        return None
    if len(numbers) == 1:  # Feb 2010 or Feb-10, but not 10-Feb, which has no year
        dated = len(numbers[0]) == 4 or (len(numbers[0]) == 2 and re.match(r"\D+[-']\d", text))
        return _of(date(_full_year(int(numbers[0])), month, 1), "1mo") if dated else None
    day, year = numbers[::-1] if len(numbers[0]) == 4 else numbers
    return _of(date(_full_year(int(year)), month, int(day))) if len(year) in (2, 4) else None


def _of(day: date, lasts: str = "1d") -> Spelt:
    return Spelt((day.year, day.month, day.day), lasts=lasts)


def _full_year(year: int) -> int:
    return year if year >= 100 else year + (2000 if year < 69 else 1900)
