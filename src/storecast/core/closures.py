"""When each series is closed, where the user has not said: its weekly pattern, its days off, its off season."""

from dataclasses import replace

import numpy as np

from storecast.core.arrays import Dates, Floats, Ints, Mask, divide
from storecast.core.calendar import weekdays
from storecast.core.holidays import public_holidays
from storecast.core.notes import Note
from storecast.core.panel import Panel

RECENT_WEEKS = 26  # opening hours change, so the weekly pattern is the recent one
NEARLY_ALWAYS = 0.8  # leaves room for a few Sunday openings
LONG_BREAK_DAYS = 8  # a longer run without sales says nothing about the days in it
# How unlikely it must be that a series was idle on these days by chance. A slow mover, and a date that could have been
# any of 366, need more evidence.
CHANCE_WEEKLY, CHANCE_HOLIDAY, CHANCE_SLOW, CHANCE_DATE = 0.01, 0.02, 1e-5, 1e-5
SLEEP_DAYS = 28  # the shortest break that can be an off season
UPDATE_YEARS = 4
CUSTOMARY_DAYS_OFF = (101, 1225)  # month and day


def with_closures(panel: Panel, horizon: int) -> tuple[Panel, Mask]:
    """The panel with its regular closures marked, and the (series, horizon) cells that will be closed.

    In an update only the last years are looked at again.
    """
    first = panel.periods - max(UPDATE_YEARS * panel.calendar.year_lag, 200)
    if panel.unchanged is None or not 0 < first <= panel.unchanged.min():
        return _with_closures(panel, horizon)
    given = panel.since(first)
    recent, ahead = _with_closures(given, horizon)
    if recent.closed is not given.closed:
        sales = np.hstack([panel.sales[:, :first], recent.sales])
        panel = replace(panel, sales=sales, closed=np.hstack([panel.closed[:, :first], recent.closed]))
    return replace(panel, notes=recent.notes), ahead


def _with_closures(panel: Panel, horizon: int) -> tuple[Panel, Mask]:
    periods = panel.periods
    declared = np.full((len(panel), horizon), np.nan, np.float32)
    if panel.opening:
        declared = panel.opening.values(periods, periods + horizon)
    unknown = np.isnan(declared)
    if not unknown.any():
        return panel, declared == 0

    busy = (panel.sales > 0) | (panel.sales < 0)
    asked = slice(None) if (undeclared := unknown.any(axis=1)).all() else np.flatnonzero(undeclared)
    some, (weekly, yearly, asleep) = panel.take(asked), np.zeros((3, len(panel), periods + horizon), bool)
    if panel.calendar.step in ("hour", "day"):
        weekly[asked], yearly[asked] = _patterns(some, busy[asked], np.asarray(busy.any(axis=0)), horizon)
    asleep[asked] = _asleep(some, busy[asked], horizon)
    if not (regular := weekly | yearly | asleep).any():
        return panel, declared == 0
    weekly_ahead, yearly_ahead = (pattern[:, periods:] & unknown for pattern in (weekly, yearly))
    when = "hours" if panel.calendar.step == "hour" else "days"
    notes: tuple[Note, ...] = (
        *panel.labels.note(
            "closed_weekly", weekly_ahead.any(axis=1), f"some {when} of the week have no sales, and are forecast as 0"
        ),
        *panel.labels.note(
            "closed_yearly",
            (yearly_ahead & ~weekly_ahead).any(axis=1),
            "a holiday ahead has always been without sales, and is forecast as 0",
        ),
        *panel.labels.note(
            "asleep",
            (asleep[:, periods:] & unknown).any(axis=1),
            "no sales at this time of the year, so 0 until the season",
        ),
    )
    closed, sales, rows = panel.closed.copy(), panel.sales, np.flatnonzero(regular.any(axis=1))
    closed[rows] |= regular[rows, :periods] & ~busy[rows]
    if (sales[rows][closed[rows]] == 0).any():
        sales = sales.copy()
        sales[closed] = np.nan
    marked = replace(panel, sales=sales, closed=closed)
    return marked.noting(*notes), (declared == 0) | (regular[:, periods:] & unknown)


def _asleep(panel: Panel, busy: Mask, horizon: int) -> Mask:
    """The long breaks of series that take one at the same time each year, over history and horizon."""
    periods, year = panel.periods, round(panel.calendar.periods_a_year)
    out = np.zeros((len(panel), periods + horizon), bool)
    shortest = max(int(np.ceil(SLEEP_DAYS / panel.calendar.facts.days)), 2)
    rows = np.flatnonzero(periods - busy.argmax(axis=1) - busy.sum(axis=1, dtype=np.int32) > shortest)
    if year < 4 or periods <= year or not len(rows):
        return out
    rows = rows[(~busy[rows, year:] & ~busy[rows, :-year]).sum(axis=1) >= shortest]
    busy = busy[rows]
    begun = np.logical_or.accumulate(busy, axis=1)
    asleep = begun & ~_trading(busy, shortest)
    # Before its first sale, a series may as well have been asleep.
    again, now_only = asleep[:, year:] & (asleep | ~begun)[:, :-year], asleep[:, year:] & (begun & ~asleep)[:, :-year]
    then_only = asleep[:, :-year] & ~asleep[:, year:]
    twice = (asleep[:, year:] & asleep[:, :-year]).any(axis=1) & (~asleep[:, -year:]).any(axis=1)
    regular = again.sum(axis=1) >= np.maximum(1.5 * (now_only.sum(axis=1) + then_only.sum(axis=1)), shortest)
    # In season it sells steadily, as a slow mover with long gaps does not.
    awake, breaks = (begun & ~asleep).sum(axis=1), (asleep[:, 1:] & ~asleep[:, :-1]).sum(axis=1)
    steady = busy.sum(axis=1) >= {"hour": 0.15, "day": 0.5}.get(panel.calendar.step, 0.8) * awake
    sleepers = (
        twice
        & regular
        & steady
        & (awake >= (shortest // 3 if shortest > 7 else shortest) * (breaks + 1))
        & (breaks <= 1.5 * periods / year + 1)
    )
    # A history that begins in the off season begins with zeros.
    asleep[:, :-year] |= (~begun & (panel.sales[rows] == 0))[:, :-year] & asleep[:, year:]
    out[rows[sleepers], :periods] = asleep[sleepers]
    out[rows[sleepers], periods:] = asleep[sleepers][:, periods - year + np.arange(horizon) % year]
    return out


def _patterns(panel: Panel, busy: Mask, chain_busy: Mask, horizon: int) -> tuple[Mask, Mask]:
    """The closures of every week and those of every year, over history and horizon."""
    moments = panel.calendar.dates(0, panel.periods + horizon)
    # A last row stands for the whole chain, whose closures also hold for series too sparse to show their own.
    busy = np.vstack([busy, chain_busy])
    weekly = _weekly(busy, moments, panel.calendar.facts.season)

    days, day_of = np.unique(moments.astype("M8[D]"), return_inverse=True)
    starts = np.searchsorted(day_of, np.arange(day_of[panel.periods - 1] + 1))
    busy_days, expected = busy, ~weekly[:, : panel.periods]
    if len(starts) < panel.periods:
        busy_days, expected = (np.logical_or.reduceat(each, starts, axis=1) for each in (busy_days, expected))
    telling = expected & _trading(busy_days, LONG_BREAK_DAYS)
    yearly = _yearly(panel, telling, busy_days, days)[:, day_of]
    return weekly[:-1] | weekly[-1], yearly[:-1] | yearly[-1]


def _weekly(busy: Mask, moments: Dates, season: int) -> Mask:
    slots = weekdays(moments) if season == 7 else 24 * weekdays(moments) + moments.astype(np.int64) % 24
    trading = _trading(busy, LONG_BREAK_DAYS * season // 7)
    seen, idle = _tally(trading, busy, slots, season, RECENT_WEEKS * season)
    mostly_idle = idle >= NEARLY_ALWAYS * np.maximum(seen, 1)
    rate = _idle_rate(seen * ~mostly_idle, idle * ~mostly_idle)
    chance = rate**idle * seen.astype(np.float64) ** (seen - idle)  # bounds the binomial's
    closed: Mask = (mostly_idle & (chance < np.where(rate < 0.1, CHANCE_WEEKLY, CHANCE_SLOW)) & (rate < 0.5))[:, slots]
    return closed


def _yearly(panel: Panel, telling: Mask, busy: Mask, days: Dates) -> Mask:
    months = days.astype("M8[M]")
    month_and_day = 100 * (months.astype(np.int64) % 12 + 1) + (days - months).astype(np.int64) + 1
    dates, slots = np.unique(month_and_day, return_inverse=True)
    seen, idle = _tally(telling, busy, slots, len(dates), len(slots))
    rate = _idle_rate(seen, idle)
    chance = np.where(np.isin(dates, CUSTOMARY_DAYS_OFF), CHANCE_HOLIDAY, CHANCE_DATE)
    closed: Mask = ((idle == seen) & (rate**idle < chance))[:, slots]
    for code, country in enumerate(panel.countries.values):
        rows = np.flatnonzero(np.append(panel.countries.codes == code, len(panel.countries.values) == 1))
        for holiday in public_holidays(country, days[0], days[-1]).values():
            on = np.flatnonzero(np.isin(days, holiday))
            past = np.ix_(rows, on[on < busy.shape[1]])
            times, idle_times = telling[past].sum(axis=1), (telling[past] & ~busy[past]).sum(axis=1)
            always = (idle_times == times) & (rate[rows, 0] ** idle_times < CHANCE_HOLIDAY)
            closed[np.ix_(rows[always], on)] = True
    return closed


def _trading(busy: Mask, long_break: int) -> Mask:
    from storecast.core.idleness import trading

    return trading(np.ascontiguousarray(busy), long_break)


def _tally(counted: Mask, busy: Mask, slots: Ints, count: int, most: int) -> tuple[Ints, Ints]:
    from storecast.core.idleness import tally

    return tally(np.ascontiguousarray(counted), np.ascontiguousarray(busy), slots, count, most)


def _idle_rate(seen: Ints, idle: Ints) -> Floats:
    return divide(idle.sum(axis=1, keepdims=True) + 1, seen.sum(axis=1, keepdims=True) + 2)
