"""Checks of the newest sales: shops that did not report, figures that were sent twice, and jumps."""

from collections.abc import Iterator
from math import log10
from typing import NamedTuple

import numpy as np

from storecast.core.arrays import Floats, Ints, Mask, divide
from storecast.core.notes import figure
from storecast.core.panel import Panel
from storecast.evaluation.blame import Alert, Inquiry, Total
from storecast.evaluation.habit import Habit, week_of

HABIT, REGULAR = 8, 0.75  # of its last so many weeks or longer periods, a regular series has reported this share
JUMP, MOVED = 1.6, 1.25  # times the forecast, either way: of a group, and of each of its series
RANGES = 2.5  # how far a group must be off, in sums of its series' ranges to that side
MOVES, RECORD = 2.5, 8.0  # and how far in its own usual moves, or else in times its best week
UNLIKELY = 14.0  # in logs: the odds against so many repeats by chance
MOST_WEEKS = 13
DECLARE = "declare it as a disruption"

CAUSES = {
    "units": "The unit has probably changed, as from euros to cents. Remove the batch, and add it in the usual unit.",
    "slump": f"It may be a lockdown or a closure: if so, {DECLARE}. Otherwise the export may be incomplete.",
    "doubled": "The rows may have been counted twice. If the sales are real, declare what caused them as an event.",
    "surge": f"It may be a promotion, to declare as an event, or stockpiling or the end of a lockdown: then {DECLARE}.",
}


class Expected(NamedTuple):
    """(series, the last periods): what was issued for them, NaN for a series that was not forecast."""

    mean: Floats
    low: Floats
    high: Floats


def arrival_alerts(panel: Panel, expected: Expected | None, inquiry: Inquiry) -> list[Alert]:
    """`panel` has its closures marked."""
    week = week_of(panel)
    new = expected.mean.shape[1] if expected else 1
    alerts = [*_unreported(panel, week, inquiry), *_repeats(panel, week, new, inquiry)]
    alerts += _skipped(panel, week, expected, inquiry) if expected else ()
    for stop in range(new, 0, -week)[:MOST_WEEKS] if expected else ():
        assert expected
        if (start := max(stop - week, 0)) == 0 and stop < min(week, new):
            break  # a few days tell less than the weeks after them
        alerts += _jumps(
            panel, panel.periods - new + start, Expected(*(each[:, start:stop] for each in expected)), inquiry
        )
    return alerts


def _unreported(panel: Panel, week: int, inquiry: Inquiry) -> Iterator[Alert]:
    day, steps = 24 if panel.calendar.step == "hour" else 1, min(HABIT * week + 1, panel.periods)
    sales, shut = (
        panel.last_sold(steps),
        panel.closed[:, -steps:] | _declared(panel, panel.periods - steps, panel.periods),
    )
    told = ~np.isnan(sales) | shut
    silence = told[:, ::-1].argmax(axis=1)
    regular = ((np.abs(sales) > 0) | shut).sum(axis=1) >= REGULAR * (steps - silence)
    regular &= (np.abs(sales) > 0).any(axis=1) & (2 * silence <= steps)
    for culprit in inquiry.culprits(regular, silence >= day, lambda total: total(regular) > 0):
        since = panel.calendar.date(panel.periods - int(np.median(silence[culprit.rows]).clip(1)))
        silent = int((silence[culprit.rows] >= day).sum())
        yield Alert(
            "unreported",
            culprit.subject,
            culprit.labels,
            float(silent),
            f"no sales from {since} on, in {silent:,} series",
            f"The export is probably late or incomplete. If they were shut, {DECLARE}.",
        )


def _skipped(panel: Panel, week: int, expected: Expected, inquiry: Inquiry) -> Iterator[Alert]:
    """A delivery that is missing between two others: a period, or three days in a row, that should have had sales."""
    start, least = panel.periods - expected.mean.shape[1], max(3 * week // 7, 1)
    if expected.mean.shape[1] <= least:
        return
    due = (expected.low > 0) & ~_declared(panel, start, panel.periods)
    if panel.opening:
        due &= panel.opening.values(start, panel.periods) != 0
    lacking = due & np.isnan(panel.last_sold(due.shape[1]))
    gaps = np.all(np.lib.stride_tricks.sliding_window_view(lacking, least, axis=1), axis=2).sum(axis=1) > 0
    judged, missed = due.sum(axis=1) > 0, lacking.sum(axis=1)
    # Where a series is a shop, one in many lacks a period by chance, and is no delivery.
    for culprit in inquiry.culprits(judged, gaps, lambda total: total(missed) >= 3):
        periods = start + np.flatnonzero(
            2 * lacking[culprit.rows].sum(axis=0) >= lacking[culprit.rows].sum(axis=0).max()
        )
        span = " to ".join(dict.fromkeys(panel.calendar.date(int(period)) for period in periods[[0, -1]]))
        cause = f"A delivery has probably been skipped. If they were shut, {DECLARE}."
        yield Alert(
            "unreported", culprit.subject, culprit.labels, float(len(culprit.rows)), f"no sales for {span}", cause
        )


def _repeats(panel: Panel, week: int, new: int, inquiry: Inquiry) -> Iterator[Alert]:
    for lag in sorted({1, week, new}):
        steps = min(new, lag)
        if (sales := panel.sales[:, -26 * week - new - lag :]).shape[1] < new + lag + HABIT:
            continue
        both = (np.abs(sales[:, lag:]) > 0) & (np.abs(sales[:, :-lag]) > 0)
        same = both & (sales[:, lag:] == sales[:, :-lag])
        chance = (same[:, :-steps].sum(axis=1) + 0.5) / (both[:, :-steps].sum(axis=1) + 1)
        # Large figures seldom meet by chance, however short the history that shows it.
        chance = np.where(same[:, :-steps].any(axis=1), chance, np.fmin(chance, 3 / np.abs(sales[:, -1]).clip(1)))
        tried, hits = both[:, -steps:].sum(axis=1), same[:, -steps:].sum(axis=1)
        odds, repeated = -np.log(chance) * hits * (hits == tried), (hits == tried) & (tried > 0)
        for culprit in inquiry.culprits(tried > 0, repeated, lambda total, odds=odds: total(odds) > UNLIKELY):  # type: ignore[misc]
            last, before = (panel.calendar.date(panel.periods - 1 - back) for back in (0, lag))
            yield Alert(
                "repeat",
                culprit.subject,
                culprit.labels,
                float(repeated[culprit.rows].mean()),
                f"the sales of {last} are exactly those of {before}, in {repeated[culprit.rows].sum():,} series",
                "An old export was probably sent again under a new date. Remove its batch, or add the right one.",
            )


def _jumps(panel: Panel, start: int, expected: Expected, inquiry: Inquiry) -> Iterator[Alert]:
    stop = start + expected.mean.shape[1]
    sales = panel.sales[:, start:stop]
    known = ~np.isnan(sales + expected.mean) & (expected.mean > 0) & ~_declared(panel, start, stop)
    sold, mean, low, high = (np.where(known, each, 0).sum(axis=1) for each in (sales, *expected))
    span = " to ".join(dict.fromkeys(panel.calendar.date(period) for period in (start, stop - 1)))

    def jump(total: Total) -> Floats:
        """Among many groups with a few values each, one will be far off by chance."""
        cells = total(known.sum(axis=1) * 1.0)
        factors: Floats = JUMP ** (1 + np.log10(len(cells)) / (2 * cells.clip(1)))
        return factors

    def fell(total: Total) -> Mask:
        far = np.minimum(RANGES * total(mean - low), total(mean - low / 2))  # since sales cannot fall below 0
        return np.asarray((jump(total) * total(sold) < total(mean)) & (total(mean - sold) > far))

    def rose(total: Total) -> Mask:
        return (total(sold) > jump(total) * total(mean)) & (total(sold - mean) > RANGES * total(high - mean))

    def unheard_of(rows: Ints) -> bool:
        habit, ratio = Habit.of(panel, rows, start), sold[rows].sum() / mean[rows].sum()
        # Sales that go on as before, and are many times off a forecast, show that its own history has been corrected.
        level = habit.level * (stop - start) / week_of(panel)
        if not 1 / RECORD < ratio < RECORD and level / 2 < sold[rows].sum() < 2 * level:
            return False
        beyond = habit.steady and abs(np.log(max(ratio, 1e-9))) > MOVES * habit.move
        return bool(beyond or (ratio > RECORD and sold[rows].sum() > RECORD * habit.most > 0))

    for shows, fails in ((MOVED * sold < mean, fell), (sold > MOVED * mean, rose)):
        for culprit in inquiry.culprits(mean > 0, shows, fails, unheard_of):
            ratio = float(sold[culprit.rows].sum() / mean[culprit.rows].sum())
            kind = _kind(float(np.median(divide(sold, mean)[culprit.rows])))
            size = f"{ratio:.{2 * (0 < ratio < 0.01)}%} of" if ratio < 1 else f"{figure(ratio)} times"
            finding = f"the sales of {span} are {size} the forecast"
            yield Alert(kind, culprit.subject, culprit.labels, ratio, finding, CAUSES[kind])


def _kind(ratio: float) -> str:
    powers = log10(ratio) if ratio > 0 else 0
    # Sales at a tenth are as likely to be those of a lockdown.
    if (powers > 0.8 or powers < -1.8) and abs(powers - round(powers)) < 0.15:
        return "units"
    return "slump" if ratio < 1 else "doubled" if abs(ratio - 2) < 0.2 else "surge"


def _declared(panel: Panel, start: int, stop: int) -> Mask:
    if not panel.disruptions:
        return np.zeros((len(panel), stop - start), bool)
    return panel.disruptions.values(start, stop) > 0
