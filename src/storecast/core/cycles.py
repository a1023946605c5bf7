"""Where each period lies in the cycles of the calendar."""

import numpy as np

from storecast.core.arrays import Ints
from storecast.core.calendar import Calendar, weekdays
from storecast.core.steps import DAYS_A_YEAR, Step

# Each step's cycles, with the unit of their places. The one that is usually strongest comes first.
_LONG = (("year", "month"), ("quarter", "month"))
CYCLES: dict[Step, tuple[tuple[str, str], ...]] = {
    "hour": (("week", "hour"), ("day", "hour"), ("week", "day"), ("month", "day"), ("year", "week"), *_LONG),
    "day": (("week", "day"), ("month", "day"), ("month", "week"), ("year", "day"), ("year", "week"), *_LONG),
    "week": (("year", "week"), ("month", "week"), *_LONG),
    "month": (*_LONG, ("year", "quarter")),
    "quarter": (("year", "quarter"),),
    "year": (),
}


def calendar_slots(calendar: Calendar, periods: int, horizon: int, cycle: str, unit: str) -> tuple[Ints, int]:
    """The place of each period's middle in a cycle, such as the month of the year, and how many places there are."""
    edges = calendar.edges(0, periods + horizon)
    middle = edges[:-1] + np.diff(edges) // 2
    hours, month = middle.astype(np.int64), middle.astype("M8[M]")
    months, day = month.astype(np.int64), (middle.astype("M8[D]") - month).astype(np.int64)
    # Counted from now, so that the periods ahead share their places with those 52 weeks before.
    weeks = np.floor(np.arange(-periods, horizon) * calendar.facts.days / DAYS_A_YEAR * 52 + 0.5).astype(np.int64)
    places = {
        ("day", "hour"): (hours, 24),
        ("week", "hour"): (24 * weekdays(middle) + hours % 24, 168),
        ("week", "day"): (weekdays(middle), 7),
        ("month", "day"): (day, 31),
        ("month", "week"): (np.minimum(day // 7, 3), 4),
        ("quarter", "month"): (months, 3),
        ("year", "day"): (31 * (months % 12) + day, 372),
        ("year", "week"): (weeks, 52),
        ("year", "month"): (months, 12),
        ("year", "quarter"): (months // 3, 4),
    }
    place, count = places[cycle, unit]
    return place % count, count
