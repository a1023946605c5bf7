"""Groups of series that move alike, and the curve that each group's members share."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from storecast.core.arrays import Floats, Ints
from storecast.core.compiled import kernel
from storecast.core.labels import Labels
from storecast.core.threads import map_blocks

FEWEST_MEMBERS = 3
SAMPLE_CELLS = 150_000  # on which the grouping is chosen
FLOOR = 0.02  # of a series' size, added before the logarithm so that a zero is not infinitely far away
CLEARLY = 0.97  # a second label must leave less than this share of the error


class Logs(NamedTuple):
    z: Floats  # (series, periods): log(sales / size + FLOOR), NaN where unknown
    size: Floats  # (series,)
    known: Ints  # (series,): how many periods are
    zeros: Ints  # (series,): how many of those are 0

    def sales(self, z: Floats, rows: Ints | slice) -> Floats:
        return np.maximum(np.exp(z) - FLOOR, 0) * self.size[rows]


def logs(sales: Floats) -> Logs:
    z, facts = np.empty(sales.shape, np.float32), np.empty((3, len(sales)))

    def transform(rows: slice) -> None:
        facts[:, rows] = _relative(np.ascontiguousarray(sales[rows]), z[rows])
        np.log(z[rows], out=z[rows])

    map_blocks(transform, len(sales), max(130_000 // sales.shape[1], 1))
    return Logs(z, facts[0], facts[1].astype(np.int64), facts[2].astype(np.int64))


@kernel
def _relative(sales: Floats, out: Floats) -> Floats:
    """The size is the mean of the sales, without any that are over 20 times the mean of their square roots, squared."""
    facts = np.zeros((3, len(sales)))
    for series in range(len(sales)):
        roots = sold = known = zeros = total = 0.0
        for t in range(sales.shape[1]):
            value = sales[series, t]
            roots += np.sqrt(abs(value)) if value == value else 0.0
            sold, known, zeros = sold + (abs(value) > 0), known + (value == value), zeros + (value == 0)
        limit = 20 * (roots / max(sold, 1.0)) ** 2
        for t in range(sales.shape[1]):
            total += abs(sales[series, t]) if abs(sales[series, t]) <= limit else 0.0
        size = total / known if total else 1.0
        for t in range(sales.shape[1]):
            out[series, t] = (0.0 if sales[series, t] < 0 else sales[series, t] / size) + FLOOR
        facts[0, series], facts[1, series], facts[2, series] = size, known, zeros
    return facts


def choose_grouping(labels: Labels, z: Floats, season: int) -> tuple[str, ...]:
    """The label, or pair of labels, whose other members best predict each series' moves. None, if the chain does."""
    names = [label.name for label in labels.columns if 1 < len(label.values) <= len(labels) / FEWEST_MEMBERS]
    if not names:
        return ()
    window, shuffled = z[:, -min(max(2 * season, 100), 400) :], np.random.default_rng(0).permutation(len(z))
    count = SAMPLE_CELLS // window.shape[1]

    def errors(rows: Ints, options: Sequence[tuple[str, ...]]) -> list[float]:
        moves, some = _moves(window[rows].astype(np.float64)), labels.take(rows)
        return [_unexplained(moves, some.grouped(option)[1]) for option in options]

    singles = [(), *((name,) for name in names)]
    first = singles[int(np.argmin(errors(shuffled[:count], singles)))]
    if not first or len(names) == 1:
        return first
    # Whole groups this time, so that their parts are as large as they really are.
    codes = labels[first[0]].codes
    pairs = [first, *((name, *first) for name in names if name != first[0])]
    found = errors(np.argsort(np.random.default_rng(0).random(codes.max() + 1)[codes], kind="stable")[:count], pairs)
    return pairs[int(np.argmin(found))] if min(found) < CLEARLY * found[0] else first


@kernel
def _moves(z: Floats) -> Floats:
    """Changes from one period to the next, in units of their usual size, with the wildest cut down. 0 if unknown."""
    moves = np.zeros(z.shape)
    for series in range(len(z)):
        total, count = 1e-12, 0
        for t in range(1, z.shape[1]):
            move = z[series, t] - z[series, t - 1]
            moves[series, t] = move if move == move else 0.0
            total += abs(moves[series, t])
            count += move == move
        for t in range(z.shape[1]):
            moves[series, t] = max(-4.0, min(4.0, moves[series, t] * count / total))
    return moves


@kernel
def _unexplained(moves: Floats, group: Ints) -> float:
    """The squared error of predicting each series from the rest of its group, shrunk by one member's worth."""
    sums, members = np.zeros((group.max() + 1, moves.shape[1])), np.zeros(group.max() + 1)
    for series in range(len(moves)):
        members[group[series]] += 1
        for t in range(moves.shape[1]):
            sums[group[series], t] += moves[series, t]
    total = 0.0
    for series in range(len(moves)):
        share = 1 / members[group[series]]
        for t in range(moves.shape[1]):
            total += (moves[series, t] - share * (sums[group[series], t] - moves[series, t])) ** 2
    return total


def curves(z: Floats, merit: Floats, groups: Ints, most: int) -> Floats:
    """(groups, periods): the g of zᵢₜ = aᵢ + gₜ, by medians over the `most` members with the greatest merit.

    It does not move when a member opens or closes, or when a minority of them is disturbed. NaN where none is known.
    """
    order = np.lexsort((-merit, groups))
    starts = np.searchsorted(groups[order], np.arange(groups.max() + 2))
    spans = np.column_stack([starts[:-1], np.minimum(starts[1:], starts[:-1] + most)])
    size = max(300_000 // (z.shape[1] * most), 1)
    return np.concatenate(map_blocks(lambda block: _polish(z, order, spans[block]), len(spans), size))


@kernel
def _polish(z: Floats, order: Ints, spans: Ints) -> Floats:
    periods = z.shape[1]
    out, known = np.zeros((len(spans), periods), np.float32), np.empty(periods, np.int32)
    for group in range(len(spans)):
        members, curve = order[spans[group, 0] : spans[group, 1]], out[group]
        values = np.empty((len(members), periods), np.float32)
        for _ in range(2):
            known[:] = 0
            for i, member in enumerate(members):
                own, total, count = z[member], np.float32(0), np.float32(0)
                for t in range(periods):
                    gap = own[t] - curve[t]
                    total, count = total + (gap if gap == gap else np.float32(0)), count + np.float32(gap == gap)
                offset = total / max(count, np.float32(1))
                for t in range(periods):
                    values[i, t] = own[t] - offset if own[t] == own[t] else np.float32(np.inf)
                    known[t] += own[t] == own[t]
                # An insertion sort with no branches, which sorts every period at once.
                for j in range(i, 0, -1):
                    lower, upper = values[j - 1], values[j]
                    for t in range(periods):
                        lower[t], upper[t] = min(lower[t], upper[t]), max(lower[t], upper[t])
            for t in range(periods):
                curve[t] = (values[(known[t] - 1) // 2, t] + values[known[t] // 2, t]) / 2 if known[t] else np.nan
    return out
