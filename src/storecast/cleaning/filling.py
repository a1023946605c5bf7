"""Filling what is unknown: the group's curve, times a weight that follows the series through time."""

import numpy as np

from storecast.cleaning.groups import FEWEST_MEMBERS, FLOOR, Logs, curves
from storecast.core.arrays import Floats, divide, known_mean
from storecast.core.compiled import kernel
from storecast.core.panel import Panel
from storecast.core.threads import map_blocks

MEMBERS = 41
NEAR = {"hour": 336, "day": 28, "week": 6}  # the periods on each side that give a weight; 3 for longer steps


def expected_sales(panel: Panel, logs: Logs) -> Floats:
    """The sales where they are known, and elsewhere what the group suggests. NaN for a series with none at all."""
    groups = panel.labels.grouped(panel.grouping or ())[1]
    alone = np.bincount(groups)[groups] < FEWEST_MEMBERS
    groups = np.unique(np.where(alone, -1 - np.arange(len(groups)), groups), return_inverse=True)[1]
    shapes = _completed(curves(logs.z, logs.known * logs.size**0.25, groups, MEMBERS), panel)
    shapes = np.maximum(np.exp(shapes) - FLOOR / 2, FLOOR / 2)
    out, near = panel.sales.copy(), NEAR.get(panel.calendar.step, 3)
    map_blocks(lambda rows: _fill(out[rows], shapes[groups[rows]], near), len(out), max(200_000 // panel.periods, 1))
    return out


def _completed(shapes: Floats, panel: Panel) -> Floats:
    """Where no member is known: the curve's other weeks and years, joined to it on either side."""
    lag, season = panel.calendar.periods_a_year, panel.calendar.facts.season
    near, shapes = NEAR.get(panel.calendar.step, 3), shapes.astype(np.float64)
    if not len(rows := np.flatnonzero(np.isnan(shapes).any(axis=1))):
        return shapes
    gappy = shapes[rows] - (mean := known_mean(shapes[rows], 0)[:, None])
    usual = np.zeros_like(gappy)
    if panel.calendar.step in ("hour", "day"):
        lag = 52 * season
        by_slot = np.column_stack([known_mean(gappy[:, slot::season], 0) for slot in range(season)])
        usual += by_slot[:, np.arange(panel.periods) % season]
    padded = np.pad(gappy - usual, ((0, 0), (2 * round(lag) + 1,) * 2), constant_values=np.nan)
    others = np.stack([np.roll(padded, round(years * lag), axis=1) for years in (-2, -1, 1, 2)])
    others = others[..., 2 * round(lag) + 1 : -2 * round(lag) - 1]
    usual += divide(np.nansum(others, axis=0), (~np.isnan(others)).sum(axis=0), 0) * (lag > 1)
    filled = np.exp(gappy)
    _fill(filled, np.exp(usual), near)
    shapes[rows] = np.nan_to_num(np.log(filled)) + mean
    return shapes


@kernel
def _weight(sales: Floats, shape: Floats, start: int, direction: int, near: int) -> float:
    """The sales over the shape, in the nearest known periods from `start` on, the very nearest counting most."""
    top = bottom = 0.0
    t, seen = start, 0
    while 0 <= t < len(sales) and seen < near:
        if sales[t] == sales[t]:
            top, bottom, seen = top + (near - seen) * sales[t], bottom + (near - seen) * shape[t], seen + 1
        t += direction
    return top / bottom if seen else np.nan


@kernel
def _fill(sales: Floats, shapes: Floats, near: int) -> None:
    """Across each gap the weight runs from that on one side to that on the other, so that neither join jumps."""
    for series in range(len(sales)):
        known, shape, stop = sales[series].copy(), shapes[series], 0
        for start in range(len(known)):
            if start < stop or known[start] == known[start]:
                continue
            stop = start
            while stop < len(known) and known[stop] != known[stop]:
                stop += 1
            before, after = _weight(known, shape, start - 1, -1, near), _weight(known, shape, stop, 1, near)
            before, after = before if before == before else after, after if after == after else before
            for t in range(start, stop):
                sales[series, t] = shape[t] * (before + (after - before) * (t - start + 1) / (stop - start + 1))
