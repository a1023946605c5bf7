"""Joint distributions over series and dates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Protocol

import numpy as np

from storecast.core.arrays import Floats, Ints, Mask, PerSeries, Rows, divide, known_mean
from storecast.core.threads import blocks, map_blocks

SHOCKS = 64  # the recent periods whose errors give the correlation between series
PATH_CELLS = 400_000  # in one block of paths


class Distribution(Protocol):
    @property
    def mean(self) -> Floats:
        """(series, horizon)."""

    def quantiles(self, levels: Sequence[float]) -> Floats:
        """(series, horizon, levels)."""

    def paths(self, count: int, seed: int) -> Iterator[tuple[slice, Floats]]:
        """Blocks of series, each with its (series, horizon, count) share of the same joint draws."""


@dataclass(frozen=True, eq=False)
class Dependence(PerSeries):
    """How errors move together."""

    shocks: Floats  # (series, SHOCKS): a row's squares sum to at most 1, and the rest of its error is its own
    persistence: Floats  # (series, horizon): the share of the variance that is carried from date to date


def standardised_shocks(errors: Floats) -> Floats:
    """Recent errors, NaN where unknown, scaled so that the product of two rows is their correlation."""
    recent = np.full((len(errors), SHOCKS), np.nan)
    recent[:, -errors.shape[1] :] = errors[:, -SHOCKS:]
    dates = max(int((~np.isnan(recent)).any(axis=0).sum()), 1)
    size = np.sqrt(known_mean(recent**2, 0) * dates)
    return divide(np.nan_to_num(recent), size[:, None], 0).astype(np.float32)


class Prediction(Protocol):
    """What a model says of the horizon."""

    @property
    def mean(self) -> Floats:
        """(series, horizon)."""

    @property
    def dependence(self) -> Dependence | None: ...

    @property
    def whole(self) -> Mask | None:
        """(series,): those whose quantiles are whole numbers. Paths are not rounded, which would lose a small mean."""

    def at(self, rows: Rows, scores: Floats) -> Floats:
        """The (rows, horizon, k) quantiles at standard normal scores that broadcast to that shape."""


@dataclass(frozen=True, eq=False)
class Coupled:
    """Predictions tied together by a Gaussian copula, kept at or above zero, and zero where closed."""

    parts: tuple[tuple[Ints, Prediction], ...]  # each with the sorted rows that it is for; a later one overrules
    closed: Mask  # (series, horizon)
    signed: Mask  # (series,): those that may be negative
    shocks: Floats  # (series, SHOCKS), for the parts that bring no dependence of their own
    widening: Floats  # (series,): makes up for a history that was partly invented, and so too smooth
    partition: int | None = None  # whose series have noise of their own, and the same common shocks as the others'

    @cached_property
    def mean(self) -> Floats:
        mean = np.empty((*self.closed.shape, 1))
        for rows, prediction in self.parts:
            mean[rows, :, 0] = prediction.mean
        return self._bounded(slice(None), mean)[..., 0]

    def quantiles(self, levels: Sequence[float]) -> Floats:
        order = np.argsort(levels)
        scores = np.array([NormalDist().inv_cdf(levels[i]) for i in order])[None, None]
        out, whole = np.empty((*self.closed.shape, len(levels))), np.zeros(len(self.closed), bool)
        for rows, prediction in self.parts:
            whole[rows] = False if prediction.whole is None else prediction.whole

        def fill(block: slice) -> None:
            values = self._fill(out[block], block, scores)
            values[whole[block]] = values[whole[block]].round()
            flat = values.reshape(-1)
            falls = flat[1:] < flat[:-1]
            falls[len(levels) - 1 :: len(levels)] = False  # where the next date's begin
            if falls.any():
                values.sort()

        map_blocks(fill, len(out), max(150_000 // (out.shape[1] * len(levels)), 1))
        return out if (np.diff(order) > 0).all() else out[..., np.argsort(order)]

    @cached_property
    def dependence(self) -> Dependence:
        shocks, persistence = self.shocks.copy(), np.full(self.closed.shape, 0.5, np.float32)
        for rows, prediction in self.parts:
            if dependence := prediction.dependence:
                shocks[rows], persistence[rows] = dependence.shocks, dependence.persistence
        return Dependence(shocks, persistence)

    def paths(self, count: int, seed: int) -> Iterator[tuple[slice, Floats]]:
        from storecast.core.paths import normal_scores, own_noise

        (series, horizon), shocks, persistence = self.closed.shape, self.dependence.shocks, self.dependence.persistence
        if series < SHOCKS and self.partition is None:  # the same correlations, from fewer draws
            sizes, axes = np.linalg.eigh(shocks.astype(np.float64) @ shocks.T)
            shocks = ((axes * np.sqrt(sizes.clip(0))) @ axes.T).astype(np.float32)
        common = np.random.default_rng([seed, 0]).standard_normal((shocks.shape[1], 2 * horizon * count), np.float32)
        pool, starts = own_noise(np.random.default_rng([seed, 1 + (self.partition or 0)]), series, common.shape[1])
        own = np.sqrt(np.maximum(1 - (shocks**2).sum(axis=1), 0), dtype=np.float32)
        size = max(PATH_CELLS // (horizon * count), 8)
        for several in blocks(series, size * max(SHOCKS // size, 1)):  # each of which reads all of `common`
            shared = (shocks[several] @ common).reshape(-1, 2, horizon, count)
            for within in blocks(len(shared), size):
                block = slice(several.start + within.start, several.start + within.stop)
                scores = normal_scores(shared[within], own[block], pool, starts[block], persistence[block])
                yield block, self._fill(np.empty(scores.shape), block, scores)

    def _fill(self, out: Floats, block: slice, scores: Floats) -> Floats:
        for rows, prediction in self.parts:
            within = slice(*np.searchsorted(rows, [block.start, block.stop]))
            if len(places := rows[within] - block.start):
                some = slice(None) if len(places) == len(out) else places
                wanted, widening = scores if len(scores) == 1 else scores[some], self.widening[rows[within]]
                out[some] = prediction.at(within, wanted * widening[:, None, None] if (widening > 1).any() else wanted)
        return self._bounded(block, out)

    def _bounded(self, rows: slice, values: Floats) -> Floats:
        np.maximum(values, np.where(self.signed[rows], -np.inf, 0)[:, None, None], out=values)
        values[self.closed[rows]] = 0
        return values
