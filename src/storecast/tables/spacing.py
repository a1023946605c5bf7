"""Finding the calendar on which a file's dates lie."""

import numpy as np

from storecast.core.arrays import Dates, Ints, Mask
from storecast.core.calendar import MONTH_END, Calendar, weekdays
from storecast.core.errors import InputError
from storecast.core.steps import Step

MONTHS: dict[int, Step] = {1: "month", 3: "quarter", 12: "year"}
MOSTLY = 0.85  # of the rows keep to the calendar; the rest were moved by a holiday, or mistyped


def find_calendar(moments: Dates, rows: Ints | None = None) -> Calendar:
    """The coarsest calendar on which these dates lie, from the first of them. `rows` counts the rows of each."""
    days, day_of = np.unique(moments.astype("M8[D]"), return_inverse=True)
    if len(days) < len(np.unique(moments)) and on_the_hour(moments):
        return Calendar("hour", _number(moments.min(), "h"))
    weights = np.bincount(day_of, rows) / (len(moments) if rows is None else rows.sum())
    return _monthly(days, weights) or _weekly(days, weights) or Calendar("day", _number(days[0], "D"))


def on_the_hour(moments: Dates) -> bool:
    """Whether the times are whole hours apart, as those of an hourly report are and those of a till are not."""
    return len(np.unique(moments - moments.astype("M8[h]"))) == 1


def positions_on(calendar: Calendar, moments: Dates) -> Ints:
    """The period that each date stands for: for weeks, the one dated nearest."""
    if calendar.step != "week":
        return calendar.positions(moments)
    return (moments.astype("M8[D]").astype(np.int64) - calendar.origin + 3) // 7


def regularity(moments: Dates) -> float:
    """The share of its calendar's periods that these dates fill."""
    if not len(moments):
        return 0.0
    positions = np.unique(positions_on(find_calendar(moments), moments))
    return len(positions) / float(np.ptp(positions) + 1)


def stray_dates(moments: Dates) -> Mask:
    """The few dates, if any, that lie far beyond all others, as one with a mistyped year does."""
    days = np.unique(moments.astype("M8[D]"))
    gaps = np.diff(days).astype(np.int64)
    few = min(max(len(days) // 50, 3), (len(days) - 2) // 3)
    strays = np.zeros(len(moments), bool)
    if few < 1:
        return strays
    inner = gaps[few:-few]
    # A shop that shuts each winter has long gaps all through. A late date does more harm than an early one.
    usual = max(8 * float(np.median(inner)), 2 * int(inner.max()))
    if len(late := np.flatnonzero(gaps[-few:] > max(usual, 120))):
        strays |= moments >= days[len(days) - few + late[0]]
    if len(early := np.flatnonzero(gaps[:few] > max(usual, 1500))):
        strays |= moments < days[early[-1] + 1]
    return strays


def check_spacing(calendar: Calendar, positions: Ints) -> None:
    gaps = np.diff(np.unique(positions))
    if calendar.step != "hour" and len(gaps) >= 4 and (apart := np.gcd.reduce(gaps)) > 1:
        raise InputError(
            f"the dates are {apart} {calendar.step}s apart.", "Give sales by hour, day, week, month, quarter or year."
        )


def _weekly(days: Dates, weights: np.ndarray) -> Calendar | None:
    shares = np.bincount(weekdays(days), weights, 7)
    weekday = int(shares.argmax())
    weeks = (days.astype(np.int64) + 3 - weekday + 3) // 7
    if len(days) < 2 or shares[weekday] < MOSTLY or len(np.unique(weeks)) < 0.8 * len(days):
        return None
    return Calendar("week", int(7 * weeks[0] + weekday - 3), dated_at_end=weekday != 0)


def _monthly(days: Dates, weights: np.ndarray) -> Calendar | None:
    months = days.astype("M8[M]")
    day_of_month = (days - months).astype(np.int64) + 1
    days_left = ((months + 1).astype("M8[D]") - days).astype(np.int64) - 1
    commonest = int(np.bincount(day_of_month, weights).argmax())
    rules = [
        (MONTH_END, days_left == 0),
        (commonest, (day_of_month == commonest) | ((days_left == 0) & (day_of_month < commonest))),
        (MONTH_END, days_left <= 3),  # the last working day
        (1, day_of_month <= 4),
    ]
    day, keeps = next(((day, keeps) for day, keeps in rules if weights[keeps].sum() >= MOSTLY), (0, None))
    distinct = np.unique(months)
    if keeps is None or len(distinct) < 0.8 * len(days) or (len(days) == 1 and day not in (1, MONTH_END)):
        return None
    if len(days) > 1 and np.median(np.diff(days).astype(np.int64)) < 25:
        return None
    apart = np.diff(distinct).astype(np.int64)
    stride = max(length for length in MONTHS if not (apart % length).any()) if len(apart) else 1
    return Calendar(MONTHS[stride], _number(months[0], "M"), day, dated_at_end=day == MONTH_END and stride > 1)


def _number(moment: np.datetime64, unit: str) -> int:
    return int(moment.astype(f"M8[{unit}]").astype(np.int64))
