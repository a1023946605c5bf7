"""What a forecast is corrected by. None is in the units of the sales, and none names a date, which trees would learn
by heart. A row is the steps ahead, then the state at its origin, then what is known of its own period.
"""

import numpy as np

from storecast.core.arrays import Floats, divide
from storecast.core.calendar import Calendar, weekdays
from storecast.models.baseline.circumstances import MOST_COLUMNS

HALF_LIVES = np.array([0.7, 2, 5, 14, 45])  # of the levels, in weeks or thereabouts
STRETCH = {"hour": 40.0, "day": 3.0, "week": 1.0}  # periods to those; 0.7 for longer steps
AHEAD, NOISE = 0, 1  # the first features


def states(
    y: Floats, exposure: Floats, lift: Floats, columns: Floats, calendar: Calendar, first: int = 0
) -> tuple[Floats, Floats]:
    """The level at each period, and the (features, series, periods from `first` on) of a forecast from there."""
    from storecast.models.baseline.windows import earlier, lately

    sales, known, year = np.nan_to_num(y), 1.0 * ~np.isnan(y), calendar.periods_a_year
    half_lives = HALF_LIVES * STRETCH.get(calendar.step, 0.7)
    levels = [lately(sales, exposure, half_life) for half_life in half_lives]
    zeros = divide((y == 0).sum(axis=1), known.sum(axis=1), 0)[:, None]
    floor = 0.09 * (2 * zeros).clip(0.03, 1) * levels[-1] + 3e-4
    level = np.where(zeros > 0.25, levels[3], levels[2]) + floor * (zeros > 0.01)  # a slow mover's is slower
    level = np.maximum(level, 1e-4)
    missed = np.nan_to_num(np.abs(sales - earlier(level, 1) * exposure))
    now, lifted = np.s_[:, first:], level + floor * (zeros <= 0.01)
    logs, last = np.log(lifted[now]), np.where(known[now], divide(sales[now], exposure[now], 0), np.nan)
    features = [
        lately(missed, level * exposure, half_lives[3])[now],
        *(np.log(each[now] + floor[now]) - logs for each in levels),
        np.log((last + 3 * floor[now]) / (level[now] + 3 * floor[now])),
        lately(1.0 * (y == 0), known, half_lives[3])[now],
        *(logs - np.log(earlier(lifted, max(round(lag), 1))[now]) for lag in (year, year / 4)),
        *([lately(lift * known, known, half_lives[1])[now]] if columns.shape[1] else []),
        *(lately(column * known, known, half_lives[2])[now] for column in columns.swapaxes(0, 1)[:MOST_COLUMNS]),
    ]
    return level, np.stack(features, dtype=np.float32)


def with_days(known: Floats, calendar: Calendar, start: int) -> Floats:
    """The circumstances and then, for days and hours, the place in the week. Only the trees use that."""
    if calendar.step not in ("hour", "day"):
        return known
    dates = calendar.dates(start, start + known.shape[2])
    days = weekdays(dates) + (dates.astype(np.int64) % 24 / 24 if calendar.step == "hour" else 0)
    return np.concatenate([known, np.broadcast_to(days, known[:1].shape)], dtype=np.float32)
