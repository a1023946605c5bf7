"""Cleaning for an update: only the last year or so is looked at again, so the cost does not grow with the history."""

from dataclasses import replace

import numpy as np

from storecast.cleaning.faults import Faults, find_faults
from storecast.cleaning.record import Reason
from storecast.cleaning.settings import Cleaning
from storecast.cleaning.typos import without_typos
from storecast.core.arrays import Ints
from storecast.core.notes import Note
from storecast.core.panel import Panel

SHORTEST = 200  # periods


def reopened(panel: Panel, earlier_periods: int) -> int:
    """The first period whose verdict an update may change. Once a quarter that is the very first."""
    quarter = max(panel.calendar.year_lag // 4, 1)
    long = panel.periods > _span(panel)
    return (panel.periods - quarter) * (long and earlier_periods // quarter == panel.periods // quarter)


def due_for_search(panel: Panel, earlier_periods: int, told: tuple[Note, ...]) -> bool:
    """Disruptions are found in whole weeks, so a daily update looks for them once a week, or while one is going on."""
    week = panel.calendar.facts.season if panel.calendar.step in ("hour", "day") else 1
    same_week = week > 1 and panel.periods > earlier_periods and earlier_periods // week == panel.periods // week
    return not same_week or any(note.kind == "disruption_ongoing" for note in told)


def find_recent_faults(panel: Panel, cleaning: Cleaning, set_aside: Ints, start: int) -> Faults:
    """`set_aside` holds the verdicts that stand, and takes new ones from `start` on. `panel` has its grouping."""
    first = panel.periods - _span(panel)
    recent = find_faults(
        panel.since(first).without(set_aside[:, first:]), cleaning.model_copy(update={"group": panel.grouping})
    )
    set_aside[:, start:][recent.outliers[:, start - first :]] = Reason.OUTLIER
    # A disruption that has just ended may have begun long ago.
    ended = recent.disrupted[:, start - first :].any(axis=1, keepdims=True)
    set_aside[:, first:][recent.disrupted & ended] = Reason.DISRUPTION
    sales = panel.sales.copy()
    sales[set_aside > 0] = np.nan
    sound = replace(
        panel, sales=sales, influencers=panel.influencers if cleaning.outliers == "none" else without_typos(panel)[0]
    )
    return Faults(sound, set_aside == Reason.OUTLIER, set_aside == Reason.DISRUPTION, [], recent.notes)


def _span(panel: Panel) -> int:
    """Enough to see the last quarter beside the same quarter of last year."""
    return max(panel.calendar.year_lag * 4 // 3, SHORTEST)
