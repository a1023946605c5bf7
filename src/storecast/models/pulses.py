"""Public holidays as columns of a regression."""

import numpy as np

from storecast.core.arrays import Dates, Floats
from storecast.core.calendar import Calendar
from storecast.core.holidays import public_holidays

# The days that each of a holiday's pulses covers, from and until, counted from the holiday.
THE_DAY = {"": (0, 1)}
THE_EVE = {" eve": (-1, 0)}
DAILY_PULSES = THE_DAY | THE_EVE | {" run-up": (-8, -1), " aftermath": (1, 4)}
WEEKLY_PULSES = THE_DAY | {" run-up": (-7, 0)}


def holiday_pulses(
    country: str, calendar: Calendar, edges: Dates, periods: int, windows: dict[str, tuple[int, int]]
) -> dict[str, Floats]:
    """For each holiday and window that the history has: the share of its days in each period."""
    if calendar.step == "year":
        return {}
    hours, margin = edges.astype(np.int64), np.timedelta64(14, "D")
    pulses = {}
    for name, dates in public_holidays(country, edges[0] - margin, edges[-1] + margin).items():
        if calendar.facts.unit == "M" and len({*(dates.astype("M8[M]").astype(np.int64) % 12)}) == 1 and len(dates) > 1:
            continue  # always in the same month, so it is part of the season
        for suffix, (first, last) in windows.items():
            if suffix and "observed" in name:
                continue
            starts, ends = (24 * (dates.astype(np.int64)[:, None] + day) for day in (first, last))
            covered = (np.minimum(ends, hours[1:]) - np.maximum(starts, hours[:-1])).clip(0).sum(axis=0)
            if covered[:periods].any():
                pulses[name + suffix] = covered / np.minimum(np.diff(hours), 24 * (last - first))
    return pulses
