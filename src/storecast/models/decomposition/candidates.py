"""The cycles that are tried: those of the calendar, then every period up to a twelfth of the history."""

from typing import NamedTuple

import numpy as np

from storecast.core.account import PERIODIC, cycle_name
from storecast.core.arrays import Floats, Ints
from storecast.core.calendar import Calendar
from storecast.core.cycles import CYCLES, calendar_slots
from storecast.core.steps import STEPS

REPEATS, LONGEST = 12, 450


class Candidates(NamedTuple):
    slots: Ints  # (calendar cycles, periods + horizon)
    sizes: Ints  # (candidates,): the places in each
    lengths: Floats  # (candidates,), in periods


def candidates_of(calendar: Calendar, periods: int, horizon: int) -> tuple[Candidates, tuple[tuple[str, str], ...]]:
    """With each one's component and its name."""
    cycles = CYCLES[calendar.step]
    found = [calendar_slots(calendar, periods, horizon, *cycle) for cycle in cycles]
    lengths = [STEPS[cycle].days / calendar.facts.days for cycle, _ in cycles]  # type: ignore[index]
    same = {size for (_, size), length in zip(found, lengths, strict=True) if abs(length - size) < 0.2}
    repeating = [period for period in range(2, min(periods // REPEATS, LONGEST) + 1) if period not in same]
    slots = np.array([slots for slots, _ in found], np.uint16).reshape(len(found), periods + horizon)
    names = [(cycle, cycle_name(cycle, unit)) for cycle, unit in cycles] + [(f"{PERIODIC}{n}",) * 2 for n in repeating]
    sizes = np.array([size for _, size in found] + repeating, np.int64)
    return Candidates(slots, sizes, np.array(lengths + repeating, np.float64)), tuple(names)
