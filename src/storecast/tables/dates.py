"""Columns of dates. Day or month first is settled by the whole column."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from itertools import product
from typing import NamedTuple
from zoneinfo import available_timezones

import numpy as np
import polars as pl

from storecast.core.arrays import Dates, Ints, Mask
from storecast.core.errors import InputError, suggest
from storecast.tables.log import Log
from storecast.tables.spacing import regularity
from storecast.tables.spellings import SPREADSHEET_EPOCH, TIME, Spelt, by_format, spell
from storecast.tables.table import Table, renumber
from storecast.tables.words import PARTS, month_named, says, words

FORMATS = {"dmy": "%d/%m/%Y", "mdy": "%m/%d/%Y", "ymd": "%y/%m/%d"}


@dataclass(frozen=True)
class DateColumn:
    moments: Dates  # on the shop's own clock, in microseconds; NaT for a cell that is no date
    codes: Ints  # (rows,), into `moments`
    texts: pl.Series  # as each was written

    def take(self, rows: Ints | Mask) -> "DateColumn":
        codes, used = renumber(self.codes[rows])
        return DateColumn(self.moments[used], codes, self.texts.gather(used))

    def undated(self) -> Mask:
        undated: Mask = np.isnat(self.moments)[self.codes]
        return undated

    def check(self, table: Table, name: str) -> None:
        if np.isnat(self.moments).any():
            row = int(self.undated().argmax())
            text = self.texts[int(self.codes[row])]
            problem = f"'{str(text)[:40]}' is not a date" if text else "the date is missing"
            raise InputError(f"{table.place(row)}, column {name}: {problem}.", "Correct it, or give --date-format.")


class _Clues(NamedTuple):
    where: str
    usual_order: str  # settles day or month first where the column does not
    weekly: bool  # whether 201005 is a week
    by_regularity: bool  # whether the dates should make a regular calendar


def read_dates(
    table: Table, names: Sequence[str], log: Log, usual_order: str = "", by_regularity: bool = True
) -> DateColumn:
    """One column, or the parts of a date."""
    values, codes = table.distinct(names[0]) if len(names) == 1 else _from_parts(table, names)
    where = f"in {table.name}, {','.join(names)}"
    if (zone := log.options.time_zone) and zone not in (zones := available_timezones()):
        raise InputError(f"there is no time zone {zone}.", suggest(zone, zones))
    if values.dtype == pl.Date or values.dtype == pl.Datetime:
        stamps = values.cast(pl.Datetime("us", getattr(values.dtype, "time_zone", None)))
        in_utc = getattr(stamps.dtype, "time_zone", None) == "UTC"
        if zone and getattr(stamps.dtype, "time_zone", None):
            stamps = stamps.dt.convert_time_zone(zone)
        moments = stamps.dt.replace_time_zone(None).to_numpy()
    else:
        texts = values.cast(pl.String).str.normalize("NFKC").str.strip_chars().str.replace(r"^(\d+)\.0$", "$1")
        weekly = len(names) == 1 and says(names[0], PARTS["week"])
        moments, in_utc = _from_texts(texts, _Clues(where, usual_order, weekly, by_regularity), log)
    if in_utc and not zone:
        _doubt_utc(moments[~np.isnat(moments)], where, log)
    return DateColumn(moments, codes, values)


def _from_texts(texts: pl.Series, clues: _Clues, log: Log) -> tuple[Dates, bool]:
    """The moments, and whether they are all in UTC."""
    if (form := log.options.date_format) and not re.fullmatch(r"%[dmyY](\W%[dmyY]){2}", form):
        exact = np.array([by_format(text, form, log.options.time_zone) for text in texts], "M8[us]")
        if (~np.isnat(exact)).mean() > 0.5:
            return exact, False
    text = pl.col("text")
    epoch = text.str.extract(r"^([12]\d{9}|[12]\d{12})$").str.pad_end(13, "0").cast(pl.Int64).cast(pl.Datetime("ms"))
    serial = text.str.extract(r"^(\d{5}\.\d+)$").cast(pl.Float64)
    seconds = pl.lit(SPREADSHEET_EPOCH).cast(pl.Datetime("ms")) + pl.duration(seconds=(serial * 86_400).round())
    text = pl.coalesce(epoch.dt.to_string("%F %TZ"), seconds.dt.to_string("%F %T"), text)
    parts = texts.to_frame("text").select(text.str.extract_groups(TIME).alias("time"), day=text.str.replace(TIME, ""))
    parts = parts.unnest("time")
    spelt = parts["day"].drop_nulls().unique().sort()
    days = pl.Series(_read_days(spelt.to_list(), clues, log), dtype=pl.Date)

    hour, minute, second = (pl.col(name).cast(pl.Int64).fill_null(0) for name in ("hour", "minute", "second"))
    hour = pl.when(pl.col("half").is_null()).then(hour).otherwise(hour % 12 + 12 * pl.col("half").is_in(["p", "P"]))
    day = pl.col("day").replace_strict(spelt, days, default=None, return_dtype=pl.Date).cast(pl.Datetime("us"))
    clock: pl.Expr = pl.when((hour <= 24) & (minute < 60)).then(
        day + pl.duration(hours=hour, minutes=minute, seconds=second)
    )
    signed = pl.col("offset").str.replace(":", "").str.extract(r"([+-]\d+)").str.pad_end(5, "0").cast(pl.Int64)
    offset = pl.when(pl.col("offset").is_not_null()).then(
        (signed.sign() * (signed.abs() // 100 * 60 + signed.abs() % 100)).fill_null(0)
    )
    if zone := log.options.time_zone:
        universal = (clock - pl.duration(minutes=offset)).dt.replace_time_zone("UTC")
        clock = pl.coalesce(universal.dt.convert_time_zone(zone).dt.replace_time_zone(None), clock)
    read = parts.select(clock.cast(pl.Datetime("us")).alias("clock"), offset.alias("offset"))
    return read["clock"].to_numpy(), read["offset"].drop_nulls().unique().to_list() == [0]


def _read_days(texts: list[str], clues: _Clues, log: Log) -> list[date | None]:
    where, usual_order, weekly, by_regularity = clues
    as_months, as_weeks = ([spell(text, weeks) for text in texts] for weeks in (False, True))
    only_weeks = sum(bool(week and not month) for month, week in zip(as_months, as_weeks, strict=True))
    spelt = as_weeks if weekly or only_weeks > len(texts) / 5 else as_months
    open_ones = [each for each in spelt if each and len(each.orders) > 1]
    if not open_ones:
        return [each and each.read("ymd") for each in spelt]

    orders = [order for order in FORMATS if all(order in each.orders for each in open_ones)]
    if form := log.options.date_format:
        orders = ["".join(re.findall(r"%([dmy])", form.lower()))]
    # A spreadsheet that took some of the dates for its own has day and month swapped in those, and left the others.
    taken = [each for each in spelt if each and len(each.orders) == 1]
    swappable = bool(taken) and all(each.numbers[2] <= 12 for each in taken)
    readings = {
        (order, swap): [each and (_swapped(each) if swap else each).read(order) for each in spelt]
        for order, swap in product(orders, (False, True)[: 1 + swappable])
    }
    most = max(sum(map(bool, days)) for days in readings.values())
    scores = {
        choice: regularity(np.array([day for day in days if day], "M8[us]")) if by_regularity else 1.0
        for choice, days in readings.items()
        if sum(map(bool, days)) == most
    }
    best = max(scores, key=scores.__getitem__)
    rivals = {
        order
        for order, swap in scores
        if readings[order, swap] != readings[best] and scores[order, swap] > 0.7 * scores[best]
    }
    if rivals - {best[0]}:
        separator = Counter(each.separator for each in open_ones).most_common(1)[0][0]
        settled = usual_order or ("dmy" if separator == "." else "")
        if settled not in rivals | {best[0]}:
            example = next(
                text for text, each in zip(texts, spelt, strict=True) if each and each.numbers[0] != each.numbers[1]
            )
            choices = " or ".join(f"--date-format {FORMATS[order]}" for order in FORMATS if order in rivals | {best[0]})
            raise InputError(
                f"{where} has dates like {example}, where the day or the month may come first.", f"Give {choices}"
            )
        best = max((choice for choice in scores if choice[0] == settled), key=scores.__getitem__)
    log.guess("date_format", FORMATS[best[0]])
    return readings[best]


def _swapped(spelt: Spelt) -> Spelt:
    year, month, day = spelt.numbers
    return spelt if len(spelt.orders) > 1 else spelt._replace(numbers=(year, day, month))


def _from_parts(table: Table, names: Sequence[str]) -> tuple[pl.Series, Ints]:
    """The distinct dates that the parts spell, as text, and each row's."""
    labels = [table.label(name) for name in names]
    combined = np.zeros(len(table), np.int64)
    for label in labels:
        combined = combined * len(label.values) + label.codes
    codes, used = renumber(combined)
    columns = np.unravel_index(used, [len(label.values) for label in labels])
    cells = [
        [label.values[code].removesuffix(".0") for code in column]
        for label, column in zip(labels, columns, strict=True)
    ]
    parts = [next((part for part, known in PARTS.items() if says(name, known)), "") for name in names]
    if "year" not in parts or "" in parts:  # a date and a time, or parts named in some other way
        dated = len(names) == 2 and parts[1] == "hour"
        parts = ["date", "hour"] if dated else ["year", parts[1] or "month", "day", "hour"][: len(names)]
    return pl.Series([_joined(dict(zip(parts, row, strict=False))) for row in zip(*cells, strict=True)]), codes


def _joined(parts: dict[str, str]) -> str:
    def number(part: str) -> str:
        named = month_named((words(parts[part]) or [""])[0]) if part == "month" else None
        return str(named or "".join(re.findall(r"\d+", parts[part])[-1:]) or "?")

    if "date" in parts:
        day = re.sub(TIME, "", parts["date"])
    elif "month" in parts:
        day = f"{parts['year']}-{number('month')}-{number('day') if 'day' in parts else 1}"
    elif "week" in parts:
        day = f"{parts['year']}-W{number('week')}-{number('day') if 'day' in parts else 1}"
    else:
        day = f"{parts['year']}-Q{number('quarter')}" if "quarter" in parts else parts["year"]
    if "hour" not in parts:
        return day if parts.get("year", "x") else ""
    return f"{day} {found[0].strip()}" if (found := re.search(TIME, parts["hour"])) else f"{day} {number('hour')}:00"


def _doubt_utc(moments: Dates, where: str, log: Log) -> None:
    times = np.unique(moments - moments.astype("M8[D]"))
    if len(times) <= 2 and len(moments) > 2 and times.min() >= np.timedelta64(18, "h"):
        raise InputError(
            f"{where} has times like {str(moments[0])[:16]} UTC, which look like midnight in the shops' own time.",
            "Name their time zone, for example --time-zone Europe/Paris, or give --time-zone UTC",
        )
    if len(times) > 2:
        log.note("utc", "the times are in UTC, and so days begin at midnight UTC; --time-zone gives the shops' own")
