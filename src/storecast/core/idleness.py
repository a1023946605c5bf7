"""Counting the periods without sales."""

import numpy as np

from storecast.core.arrays import Ints, Mask
from storecast.core.compiled import kernel


@kernel
def trading(busy: Mask, long_break: int) -> Mask:
    """The periods from a series' first sale on that are not part of a long break."""
    out, periods = busy.copy(), busy.shape[1]
    for series in range(len(busy)):
        previous = -long_break - 1
        for t in range(periods + 1):
            if t == periods or busy[series, t]:
                if 1 < t - previous <= long_break:
                    out[series, previous + 1 : t] = True
                previous = t
    return out


@kernel
def tally(counted: Mask, busy: Mask, slots: Ints, count: int, most: int) -> tuple[Ints, Ints]:
    """For each series and slot: how many of its `most` last periods that count lie there, and how many were idle."""
    seen, idle = np.zeros((len(busy), count), np.int32), np.zeros((len(busy), count), np.int32)
    for series in range(len(busy)):
        taken, t = 0, busy.shape[1] - 1
        while t >= 0 and taken < most:
            seen[series, slots[t]] += counted[series, t]
            idle[series, slots[t]] += counted[series, t] > busy[series, t]
            taken, t = taken + counted[series, t], t - 1
    return seen, idle
