"""The search for cycles. A cycle's value at each of its places is the mean of the remainder there.

A set of cycles scores the deviance of an autoregression on what it leaves, plus a penalty for each: so neither noise
nor slow wandering earns one. All candidates are screened, and the best few are combined by branch and bound.
"""

from math import log, sqrt
from typing import NamedTuple

import numpy as np

from storecast.core.arrays import Floats, Ints
from storecast.core.compiled import kernel
from storecast.core.lanes import LANES, add_scaled, load, store
from storecast.core.linear import aligned
from storecast.models.decomposition.autoregression import innovation, partials
from storecast.models.decomposition.candidates import LONGEST, REPEATS, Candidates
from storecast.models.decomposition.trends import Design, gram_of

SHORTLIST, PICKS = 10, 3  # in all, and from one screening
CALENDAR_SCORE = 2.8  # the normal score that noise must beat to earn a calendar cycle
FEWEST_TURNS, FINE_TURNS = 1.4, 1.9  # of a calendar cycle, and of one with over 200 places


class Shortlist(NamedTuple):
    ids: Ints  # (SHORTLIST,), among the candidates, or -1
    slots: Ints  # (SHORTLIST, values)
    shares: Floats  # (SHORTLIST, LONGEST): 1 over the count of values in each place
    freedom: Floats  # (SHORTLIST,): the places with values, less 1
    penalty: Floats  # (SHORTLIST,)
    sizes: Ints  # (SHORTLIST,)


@kernel
def empty_shortlist(count: int) -> Shortlist:
    ids, sizes, slots = np.full(SHORTLIST, -1), np.zeros(SHORTLIST, np.int64), np.empty((SHORTLIST, count), np.uint16)
    return Shortlist(ids, slots, np.empty((SHORTLIST, LONGEST)), np.zeros(SHORTLIST), np.zeros(SHORTLIST), sizes)


@kernel
def places_of(candidates: Candidates, cycle: int, periods: int) -> Ints:
    if cycle < len(candidates.slots):
        dated: Ints = candidates.slots[cycle]
        return dated
    places, place = np.empty(periods, np.uint16), 0
    for t in range(periods):
        places[t], place = place, place + 1 if place + 1 < candidates.sizes[cycle] else 0
    return places


@kernel
def _penalty(candidates: Candidates, cycle: int, freedom: float, count: int) -> float:
    """For the calendar's few, a far quantile of χ². For the many periods, the length of their description."""
    if cycle < len(candidates.slots):
        return freedom * ((1 - 2 / (9 * freedom) + CALENDAR_SCORE * sqrt(2 / (9 * freedom))) ** 3 + 0.3)
    return freedom * (log(count / (freedom + 1)) + 1) + 2 * log(min(count / REPEATS, LONGEST)) + 2


@kernel
def _fold(candidates: Candidates, cycle: int, first: int, values: Floats, out: Floats) -> None:
    """The sum of the values in each place. They begin at the period `first`, and a period's places may be turned."""
    size = candidates.sizes[cycle]
    for place in range(size):
        out[place] = 0
    if cycle < len(candidates.slots):
        # Two halves at once, since neighbours share a place and each sum would wait for the last.
        slots, half = candidates.slots[cycle, first:], np.uint64(len(values) // 2)
        for t in range(half):
            out[slots[t]] += values[t]
            out[slots[t + half]] += values[t + half]
        out[slots[len(values) - 1]] += values[-1] * (len(values) % 2)
        return
    for start in range(0, len(values), size):
        for place in range(np.uint64(min(size, len(values) - start))):
            out[place] += values[np.uint64(start) + place]


@kernel
def count_places(candidates: Candidates, times: Ints) -> Floats:
    """(candidates, places): 1 over the count of values in each, as `_fold` numbers them."""
    known = np.zeros(times[-1] - times[0] + 1)
    for time in times:
        known[time - times[0]] = 1
    shares = np.empty((len(candidates.sizes), candidates.sizes.max() if len(candidates.sizes) else 0))
    for cycle in range(len(shares)):
        _fold(candidates, cycle, times[0], known, shares[cycle])
        for place in range(candidates.sizes[cycle]):
            shares[cycle, place] = 1 / shares[cycle, place] if shares[cycle, place] else 0.0
    return shares


@kernel
def screen(candidates: Candidates, shares: Floats, times: Ints, left: Floats, used: float, out: Shortlist) -> int:
    """Add the most promising cycles to the shortlist, and return the position there of the best, or -1."""
    count, span, echo = len(times), times[-1] - times[0] + 1, max(partials(left, len(times), False)[1], 0.0)
    plain, white, squares = np.zeros(span), np.zeros(span), 1e-12 * count
    for i in range(count):
        plain[times[i] - times[0]] = left[i]
        white[times[i] - times[0]] = value = left[i] - echo * left[i - 1] if i else 0.0
        squares += value**2
    merits, sums, free = np.zeros(len(shares)), np.empty(LONGEST), np.zeros(len(shares))
    total = np.sum(left * left) + 1e-12 * count
    for cycle in range(len(shares)):
        dated, size = cycle < len(candidates.slots), candidates.sizes[cycle]
        if (
            span < (FINE_TURNS if size > 200 else FEWEST_TURNS) * candidates.lengths[cycle]
            if dated
            else size * REPEATS > count
        ):
            continue
        # Whitening all but hides a cycle whose places last many periods, so the calendar's are also tried without it.
        for whitened in range(1, -1 if dated and echo > 0.3 else 0, -1):
            _fold(candidates, cycle, times[0], white if whitened else plain, sums)
            explained, places = 0.0, 0
            for place in range(size):
                explained, places = (
                    explained + sums[place] ** 2 * shares[cycle, place],
                    places + (shares[cycle, place] > 0),
                )
            if places > 1 and count >= FEWEST_TURNS * places + used:
                gain = -(count - used - places / 2) * log(max(1 - explained / (squares if whitened else total), 1e-12))
                gain *= 1 if whitened else (1 - echo) / (1 + echo)
                free[cycle] = places - 1.0
                merit = gain - 0.75 * _penalty(candidates, cycle, places - 1.0, count) - 1e-6 * cycle
                merits[cycle] = max(merits[cycle], merit)
    best, longest = -1, 0.0
    for pick in range(SHORTLIST if len(merits) else 0):
        for cycle in range(len(merits) if pick == PICKS else 0):  # then its divisors, since 77 may be 7 and 11
            merits[cycle] *= longest % candidates.lengths[cycle] == 0
        cycle, at = int(merits.argmax()), 0
        while at < SHORTLIST and out.ids[at] >= 0 and out.ids[at] != cycle:
            at += 1
        if merits[cycle] <= 0 or at == SHORTLIST:
            break
        merits[cycle] = 0
        if best < 0:
            best, longest = at, candidates.lengths[cycle]
        if out.ids[at] < 0:
            size, turn = candidates.sizes[cycle], 0 if cycle < len(candidates.slots) else times[0]
            out.ids[at], out.sizes[at], out.freedom[at] = cycle, size, free[cycle]
            out.penalty[at] = _penalty(candidates, cycle, free[cycle], count)
            every = places_of(candidates, cycle, times[-1] + 1)
            for i in range(count):
                out.slots[at, i] = every[times[i]]
            for place in range(size):
                out.shares[at, (place + turn) % size] = shares[cycle, place]
    return best


@kernel
def take_out(shortlist: Shortlist, at: int, values: Floats, left: Floats, means: Floats) -> None:
    """`left` gets the values less their `means` in each place of this cycle."""
    slots, size = shortlist.slots[at], shortlist.sizes[at]
    for place in range(size):
        means[place] = 0
    for i in range(len(values)):
        means[slots[i]] += values[i]
    for place in range(size):
        means[place] *= shortlist.shares[at, place]
    for i in range(len(values)):
        left[i] = values[i] - means[slots[i]]


@kernel
def without_cycles(design: Design, shortlist: Shortlist, chosen: Ints) -> Design:
    """The sales and the columns less their own cycles, so that a trend is fitted as if together with those."""
    if chosen[0] < 0:
        return design
    rows = aligned(*design.rows.shape)
    means, source = aligned(shortlist.sizes.max(), rows.shape[1]), design.rows
    for at in chosen[chosen >= 0]:
        slots = shortlist.slots[at]
        means[:] = 0
        for i in range(len(rows)):
            for j in range(0, rows.shape[1], LANES):
                store(means, slots[i], j, add_scaled(load(means, slots[i], j), 1.0, load(source, i, j)))
        for place in range(shortlist.sizes[at]):
            for j in range(rows.shape[1]):
                means[place, j] = means[place, j] * shortlist.shares[at, place] - design.gram[0, j] / len(rows)
        for i in range(len(rows)):
            for j in range(0, rows.shape[1], LANES):
                store(rows, i, j, add_scaled(load(source, i, j), -1.0, load(means, slots[i], j)))
        source = rows
    return Design(rows, gram_of(rows), design.smoothness, design.effects)


@kernel
def combine(shortlist: Shortlist, values: Floats, changes: bool, used: float, chosen: Ints) -> None:
    """`chosen` gets the best set's positions in the shortlist, and then -1.

    A branch goes on only while it improves, and is cut if even the whole shortlist could not make it the best.
    """
    listed, count, deepest = int(np.sum(shortlist.ids >= 0)), len(values), len(chosen)
    chosen[:] = -1
    if not listed:
        return
    left, means = np.empty((deepest + 1, count)), np.empty(LONGEST)
    for at in range(listed):
        take_out(shortlist, at, left[1] if at else values, left[1], means)
    floor, cheapest = log(innovation(left[1], count, changes)), shortlist.penalty[:listed].min()
    path, scores, logs, spent = (
        np.full(deepest + 1, -1),
        np.zeros(deepest + 1),
        np.zeros(deepest + 1),
        np.full(deepest + 1, used),
    )
    logs[0], depth, best = log(innovation(values, count, changes)), 0, 0.0
    while depth >= 0:
        path[depth] = at = path[depth] + 1
        hope = scores[depth] - (count - spent[depth]) * max(logs[depth] - floor, 0.0)
        if depth == deepest or at == listed or (depth and hope + cheapest >= best):
            depth -= 1
            continue
        freedom = shortlist.freedom[at]
        if count < FEWEST_TURNS * freedom + spent[depth] or (depth and hope + shortlist.penalty[at] >= best):
            continue
        take_out(shortlist, at, left[depth] if depth else values, left[depth + 1], means)
        logs[depth + 1] = log(innovation(left[depth + 1], count, changes))
        change = shortlist.penalty[at] - (count - spent[depth] - freedom / 2 - 2) * (logs[depth] - logs[depth + 1])
        if change < 0:
            depth += 1
            path[depth], scores[depth], spent[depth] = at, scores[depth - 1] + change, spent[depth - 1] + freedom
            if scores[depth] < best - 1e-6:
                best = scores[depth]
                for i in range(deepest):
                    chosen[i] = path[i] if i < depth else -1
