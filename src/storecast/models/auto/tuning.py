"""What the rehearsal teaches: the members' weights, and how much wider or narrower the ranges should be."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from storecast.core.arrays import Floats, Mask, divide, einsum
from storecast.core.notes import Note, counted
from storecast.models.auto.rehearsal import Rehearsal
from storecast.models.tabled import P10, P50, P90

JUDGED, LEVELS = [P10, P50, P90], np.array([0.1, 0.5, 0.9])
PULL = 0.04  # toward the usual weights: the share of the loss that a unit of divergence from them must save
ROUNDS = 30
TELLING_CELLS = 150
USUAL_WIDTH, WIDTH_BELIEF = 0.98, 0.4
BANDS = 3  # of the horizon


@dataclass(frozen=True, eq=False)
class Tuning:
    weights: Floats  # (kinds, members)
    steps: Floats  # (bands,): the middle of each band of the horizon
    widths: Floats  # (bands,): the factor for the ranges of steady series there
    notes: tuple[Note, ...]

    def widths_over(self, horizon: int) -> Floats:
        return np.interp(np.arange(horizon), self.steps, self.widths)


def tune(usual: Floats, rehearsal: Rehearsal | None, step: str) -> Tuning:
    if rehearsal is None:
        return Tuning(usual, np.zeros(1), np.full(1, USUAL_WIDTH), ())
    weights = np.array([_weights(prior, rehearsal, rehearsal.slow == kind) for kind, prior in enumerate(usual)])
    quantiles = einsum("nm,mnk->nk", weights[1 * rehearsal.slow], rehearsal.votes.quantiles)
    edges = np.unique(np.round(np.linspace(0, 1, BANDS + 1) ** 1.5 * rehearsal.horizon))
    overall = _width(quantiles, rehearsal, ~rehearsal.slow, USUAL_WIDTH, WIDTH_BELIEF)
    bands = [~rehearsal.slow & (rehearsal.steps >= low) & (rehearsal.steps < high) for low, high in pairwise(edges)]
    widths = np.array([_width(quantiles, rehearsal, band, overall, WIDTH_BELIEF / 2) for band in bands])
    return Tuning(weights, (edges[:-1] + edges[1:] - 1) / 2, widths, _record(quantiles[:, P50], rehearsal, step))


def _weights(prior: Floats, rehearsal: Rehearsal, cells: Mask) -> Floats:
    """Minimise log(pinball loss) + λ KL(w, prior) by mirror descent. Large series count more, though not in full."""
    if not cells.any():
        return prior
    quantiles, actual = rehearsal.votes.quantiles[:, cells][..., JUDGED], rehearsal.actual[cells, None]
    counts = rehearsal.size[cells, None] ** -0.4
    flat, pull, weights = (quantiles * counts).reshape(len(prior), -1), PULL / _evidence(rehearsal, cells), prior
    actual, levels = np.repeat((actual * counts).ravel(), len(LEVELS)), np.tile(LEVELS, len(actual))
    soft = 0.05 * np.abs(actual - prior @ flat).mean() + 1e-300  # rounds the loss's corner, so that descent settles
    for _ in range(ROUNDS):
        misses = actual - weights @ flat
        slopes = levels - 0.5 + np.clip(misses / soft, -0.5, 0.5)
        gradient = -(flat @ slopes) / (misses @ slopes + 1e-300)
        rate = 1 / (pull + 0.3)
        logs = (1 - rate * pull) * np.log(weights + 1e-300) + rate * pull * np.log(prior + 1e-300)
        logs -= np.clip(rate * (gradient - weights @ gradient), -1, 1)
        weights = np.exp(logs - logs.max()) * (prior > 0)
        weights = weights / weights.sum()
    return weights


def _width(quantiles: Floats, rehearsal: Rehearsal, cells: Mask, prior: float, belief: float) -> float:
    """The factor under which four in five of these sales fall from p10 to p90, drawn toward `prior`."""
    misses, median = rehearsal.actual[cells] - quantiles[cells, P50], quantiles[cells, P50]
    ratios = divide(misses, np.where(misses > 0, quantiles[cells, P90], quantiles[cells, P10]) - median, 0)
    if not len(ratios):
        return prior
    windows = rehearsal.windows[cells]  # of which one may straddle a shift that will not come again
    found = np.clip(
        np.median([np.quantile(np.abs(ratios[windows == each]), 0.8) for each in np.unique(windows)]), 0.6, 2
    )
    return float(prior * (found / prior) ** (belief * _evidence(rehearsal, cells)))


def _evidence(rehearsal: Rehearsal, cells: Mask) -> float:
    """From 0 to 1. However many series there are, they share the luck of a few windows."""
    count, windows = cells.sum(), len(np.unique(rehearsal.windows[cells]))
    return float(count / (count + TELLING_CELLS) * windows / (windows + 0.5))


def _record(median: Floats, rehearsal: Rehearsal, step: str) -> tuple[Note, ...]:
    if not (sold := np.abs(rehearsal.actual).sum()):
        return ()
    floor = np.where(rehearsal.naive < 0, -np.inf, 0)
    ours, naive = (
        np.abs(np.maximum(each, floor) - rehearsal.actual).sum() / sold for each in (median, rehearsal.naive)
    )
    windows = f"{counted(rehearsal.windows.max() + 1, 'window')} of {counted(rehearsal.horizon, step)}"
    message = f"in its own backtest, on {windows}, auto erred by {ours:.1%} and seasonal-naive by {naive:.1%} (WAPE)"
    return (Note("backtest", message),)
