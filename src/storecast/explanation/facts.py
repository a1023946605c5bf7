"""What the sentences are made from. Each fact is in sales and has a row for each series, so a group's is their sum."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from storecast.cleaning.record import Reason
from storecast.core.account import CALENDAR_CYCLES, FLUCTUATION, HOLIDAYS, OTHER, PERIODIC, RESIDUAL, TREND
from storecast.core.arrays import Floats, Mask, divide, known_mean, last_true
from storecast.core.cycles import calendar_slots
from storecast.core.holidays import public_holidays
from storecast.explanation.breakdown import Breakdown

Facts: TypeAlias = dict[tuple[str, ...], Floats]  # by kind and names
# The unit in which each cycle is told, unless the sales come in a longer one.
TOLD_BY = {"day": "hour", "week": "day", "month": "day", "quarter": "month", "year": "month"}
FARTHEST = 20  # times the trend, past which that is too near 0 to measure by


def facts_of(breakdown: Breakdown) -> Facts:
    panel, parts, periods = breakdown.panel, breakdown.components, breakdown.panel.periods
    sound = breakdown.trading[:, :periods] & (breakdown.set_aside == 0)
    level = np.maximum(known_mean(np.where(breakdown.trading, parts[TREND], np.nan)[:, periods:], 0), 0)
    level = np.maximum(level, known_mean(np.abs(breakdown.mean), 0) / FARTHEST)
    fluctuation, other = (parts.get(name, np.zeros_like(parts[TREND]))[:, periods:] for name in (FLUCTUATION, OTHER))
    soon = slice(max(breakdown.mean.shape[1] // 4, 1))
    before = panel.without(breakdown.set_aside).last_year(breakdown.mean.shape[1])
    comparable = ~np.isnan(before)
    columns: dict[tuple[str, ...], list[Floats | Mask]] = {
        ("ahead",): [breakdown.mean, breakdown.mean * comparable, np.nan_to_num(before)],
        (FLUCTUATION,): [fluctuation[:, soon], (breakdown.mean - fluctuation)[:, soon]],
        (OTHER,): [np.abs(other), np.abs(breakdown.mean)],
        (RESIDUAL,): [np.abs(each) * sound for each in (parts[RESIDUAL][:, :periods], np.nan_to_num(panel.sales))],
        ("set aside",): [breakdown.set_aside == Reason.OUTLIER, breakdown.set_aside == Reason.DISRUPTION],
    }
    facts = {key: np.column_stack([each.sum(axis=1) for each in sums]) * 1.0 for key, sums in columns.items()}
    silence = periods - 1 - last_true(breakdown.trading[:, :periods] | panel.closed)
    facts["silence",] = np.column_stack([silence, np.ones(len(silence))])
    facts[TREND,] = _growth(breakdown)
    facts |= dict(_cycles(breakdown, level)) | dict(_holidays(breakdown)) | dict(_gains(breakdown, level))
    return facts


def summed(facts: Facts, onto: Facts | None = None) -> Facts:
    """The facts of all of the series together, added to those of others."""
    totals = dict(onto or {})
    for key, values in facts.items():
        totals[key] = values.sum(axis=0) + totals.get(key, 0)
    return totals


def growth_span(periods: int, periods_a_year: float) -> int:
    """The periods over which growth is measured: a year, or most of a shorter history."""
    return max(min(round(periods_a_year), 3 * periods // 4), 1)


def _growth(breakdown: Breakdown) -> Floats:
    """The trend then, now, and at either end of the horizon, of the series that sold both then and now."""
    trend, periods = breakdown.account.parts[TREND], breakdown.panel.periods
    span = growth_span(periods, breakdown.panel.calendar.periods_a_year)
    width = max(min(span // 6, periods - span), 1)
    windows = [slice(max(stop - width, 0), stop) for stop in (max(periods - span, 1), periods)]
    both = np.all([breakdown.trading[:, window].any(axis=1) for window in windows], axis=0)
    ends = [trend[:, min(periods, trend.shape[1] - 2)], trend[:, -1]]
    levels: Floats = np.column_stack([*(trend[:, window].mean(axis=1) for window in windows), *ends]) * both[:, None]
    return levels


def _cycles(breakdown: Breakdown, level: Floats) -> Iterator[tuple[tuple[str, ...], Floats]]:
    """For each place in a cycle: today's level with the cycle and without it, or 0 where the series never trades."""
    calendar, length = breakdown.panel.calendar, breakdown.trading.shape[1]
    for name in breakdown.components:
        if name in CALENDAR_CYCLES:
            unit = "quarter" if calendar.step == "quarter" else TOLD_BY[name]
            if name == "week" and calendar.step not in ("hour", "day"):
                continue  # the count of each weekday in a month
            slots, count = calendar_slots(calendar, length, 0, name, unit)
        elif name.startswith(PERIODIC) and name.removeprefix(PERIODIC).isdigit():
            unit, count = "", int(name.removeprefix(PERIODIC))
            slots = np.arange(length) % count
        else:
            continue
        lately = slice(-max(calendar.year_lag + breakdown.mean.shape[1], 2 * count), None)
        member = np.eye(count)[slots[lately]]
        trend, cycle = (
            np.where(breakdown.trading[:, lately], part[:, lately], 0) @ member
            for part in (breakdown.account.parts[TREND], _alone(breakdown, name))
        )
        base = level[:, None] * (trend > 0)
        yield ("cycle", name, unit), np.stack([base * (1 + divide(cycle, trend, 0)).clip(0, FARTHEST), base], axis=1)


def _holidays(breakdown: Breakdown) -> Iterator[tuple[tuple[str, ...], Floats]]:
    """What each holiday adds in its periods, the trend there, and the trend of those that were closed."""
    if HOLIDAYS not in breakdown.components:
        return
    panel, length = breakdown.panel, breakdown.trading.shape[1]
    trend, closed = breakdown.account.parts[TREND].clip(0), np.hstack([panel.closed, breakdown.closed_ahead])
    added = np.maximum(_alone(breakdown, HOLIDAYS), -trend)
    both = np.stack([added * breakdown.trading, trend * breakdown.trading, trend * closed], axis=1)
    edges, found = panel.calendar.edges(0, length), dict[str, Floats]()
    for code in np.unique(panel.countries.codes):
        for name, days in public_holidays(panel.countries.values[code], edges[0], edges[-1]).items():
            hours = (days.astype("M8[h]")[:, None] + np.arange(24)).ravel()
            on = np.unique(panel.calendar.positions(hours))
            sums = both[..., on[(on >= 0) & (on < length)]].sum(axis=2)
            found[name] = found.get(name, 0) + sums * (panel.countries.codes == code)[:, None]
    yield from ((("holiday", name), sums) for name, sums in found.items())


def _gains(breakdown: Breakdown, level: Floats) -> Iterator[tuple[tuple[str, ...], Floats]]:
    """The gain and its doubt over a usual move of the influencer, that move, and the weight of each."""
    influencers = {each.name: each for each in breakdown.panel.influencers}
    for gain in breakdown.account.gains:
        move = np.ones(len(level))
        if not gain.flag:
            table, rows = (
                influencers[gain.influencer].window(0, breakdown.panel.periods),
                influencers[gain.influencer].rows,
            )
            move = np.sqrt(known_mean((table - known_mean(table, 0)[:, None]) ** 2, 0))[rows]
        weight = level * (gain.doubt > 0) / np.maximum(gain.share * move / FARTHEST, 1)
        key = "flag" if gain.flag else "number", gain.influencer, gain.category or ""
        yield key, weight[:, None] * np.column_stack([gain.share * move, gain.doubt * move, move, np.ones_like(move)])


def _alone(breakdown: Breakdown, name: str) -> Floats:
    return breakdown.account.alone.get(name, breakdown.account.parts[name])
