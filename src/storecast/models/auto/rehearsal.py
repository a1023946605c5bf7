"""The ensemble's own backtest: the members at a few earlier cutoffs, on a sample of the series."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from storecast.core.arrays import Floats, Ints, Mask
from storecast.core.errors import InputError
from storecast.core.panel import Panel
from storecast.core.threads import map_blocks, one_blas_thread
from storecast.evaluation.folds import fold
from storecast.models.auto.blending import Votes
from storecast.models.auto.members import LearntMembers, Members
from storecast.models.fitted import fit
from storecast.models.seasonal_naive import SeasonalNaive

MOST_CELLS, FEWEST_SERIES = 150_000, 100  # of the sample's history
MOST_SCORED = 12_000  # cells at one cutoff
FEW_CUTOFFS, MANY_CUTOFFS, SMALL = 3, 6, 30_000  # a panel with fewer cells than this has little to show at each
SHORTEST = 8


class Rehearsal(NamedTuple):
    """Arrays have an axis of the cells that were scored."""

    votes: Votes
    actual: Floats
    naive: Floats
    size: Floats  # of the cell's series
    slow: Mask
    steps: Ints
    windows: Ints
    horizon: int


def rehearse(members: Members, panel: Panel, horizon: int) -> Rehearsal | None:
    """Each cutoff is cleaned and fitted from the sales as they were reported. Only believed sales are scored."""
    sample = np.sort(
        np.random.default_rng(0).permutation(len(panel))[: max(MOST_CELLS // panel.periods, FEWEST_SERIES)]
    )
    some, steps = panel.take(sample), max(min(horizon, panel.periods // 4), 1)
    believed = some.sales if some.repairs is None else np.where(some.repairs > 0, np.nan, some.sales)
    reported = replace(some, sales=some.sales if some.reported is None else some.reported, repairs=None, reported=None)
    count = MANY_CUTOFFS if some.sales.size < SMALL else FEW_CUTOFFS
    # Windows may overlap, so that the earliest still has most of the history. An odd stride moves the weekday too.
    stride = max(min(steps, (panel.periods // 3 - steps) // (count - 1)), steps // 3, 1) | 1
    lengths = [n for n in range(panel.periods - steps, 0, -stride)[:count] if n >= max(SHORTEST, panel.periods // 2)]
    with one_blas_thread():
        made = map_blocks(lambda i: _window(members, reported, believed, lengths[i.start], steps), len(lengths), 1)
    windows = [each for each in made if each]
    if not windows:
        return None
    votes = Votes(*(np.concatenate(parts, axis=1) for parts in zip(*(each[0] for each in windows), strict=True)))
    actual, naive, size, slow, step = (
        np.concatenate(parts) for parts in zip(*(each[1] for each in windows), strict=True)
    )
    numbers = np.repeat(np.arange(len(windows)), [len(each[1][0]) for each in windows])
    return Rehearsal(votes, actual, naive, size, slow, step, numbers, steps)


def _window(
    members: Members, panel: Panel, believed: Floats, length: int, steps: int
) -> tuple[Votes, tuple[np.ndarray, ...]] | None:
    try:
        split = fold(panel, length, steps)
    except InputError:  # nothing had been sold yet
        return None
    fitted = fit(members, split.history, steps)
    if not isinstance(fitted.learnt, LearntMembers) or not fitted.outlook:
        return None
    rows = np.flatnonzero(fitted.modelled)
    actual = np.where(fitted.outlook.closed[rows], np.nan, believed[split.rows[rows], length : length + steps])
    series, step = (each[:: actual.size // MOST_SCORED + 1] for each in np.nonzero(~np.isnan(actual)))
    if not len(series):
        return None
    votes = Votes.of(fitted.learnt.predictions(fitted.outlook.panel.take(rows)), fitted.learnt.trust, slice(None))
    naive = SeasonalNaive().learn(fitted.panel.take(rows), steps).mean[series, step]
    facts = actual[series, step], naive, fitted.learnt.structural.scale.size[series], fitted.learnt.slow[series], step
    return Votes(*(each[:, series, step] for each in votes)), facts
