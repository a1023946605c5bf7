"""Finding the calendar on which a file's dates lie."""

import numpy as np

from storecast.core.arrays import Dates, Ints
from storecast.core.calendar import MONTH_END, Calendar, weekdays
from storecast.core.errors import InputError
from storecast.core.steps import Step

MONTHS: dict[int, Step] = {1: "month", 3: "quarter", 12: "year"}


def find_calendar(moments: Dates, like: Calendar | None = None) -> Calendar:
    """The coarsest calendar that gives each of these dates a period of its own, or `like` if they all lie on it."""
    moments = np.unique(moments)
    if like:
        like = like.starting_at(int(like.positions(moments[:1])[0]))
        positions = like.positions(moments)
        if (like.dates(0, int(positions[-1]) + 1)[positions] == moments).all():
            return like
    days = np.unique(moments.astype("M8[D]"))
    if len(days) < len(moments):
        return Calendar("hour", _number(moments[0], "h"))
    gaps = np.diff(days).astype(np.int64)
    if calendar := _monthly(days, gaps):
        return calendar
    if len(gaps) and np.gcd.reduce(gaps) % 7 == 0:
        _refuse_multiples(gaps // 7, "weeks")
        return Calendar("week", _number(days[0], "D"), dated_at_end=bool(weekdays(days)[0] != 0))
    return Calendar("day", _number(days[0], "D"))


def _monthly(days: Dates, gaps: Ints) -> Calendar | None:
    months = days.astype("M8[M]")
    day_of_month = (days - months).astype(np.int64) + 1
    days_left = ((months + 1).astype("M8[D]") - days).astype(np.int64) - 1
    one_date = not len(gaps) and (day_of_month[0] == 1 or days_left[0] == 0)
    if not one_date and (not len(gaps) or gaps.min() < 25 or (np.diff(months).astype(np.int64) == 0).any()):
        return None
    if (days_left == 0).all():
        day = MONTH_END
    elif ((day_of_month == day_of_month.max()) | (days_left == 0)).all():
        day = int(day_of_month.max())
    elif (days_left <= 3).all():  # the last working day
        day = MONTH_END
    elif (day_of_month <= 4).all():  # the first
        day = 1
    else:
        return None
    apart = np.diff(months).astype(np.int64)
    stride = max(length for length in MONTHS if not (apart % length).any()) if len(apart) else 1
    _refuse_multiples(apart // stride, f"{MONTHS[stride]}s")
    return Calendar(MONTHS[stride], _number(months[0], "M"), day, dated_at_end=day == MONTH_END and stride > 1)


def _refuse_multiples(gaps: Ints, periods: str) -> None:
    if len(gaps) >= 4 and (apart := np.gcd.reduce(gaps)) > 1:
        raise InputError(
            f"the dates are {apart} {periods} apart.", "Give sales by hour, day, week, month, quarter or year."
        )


def _number(moment: np.datetime64, unit: str) -> int:
    return int(moment.astype(f"M8[{unit}]").astype(np.int64))
