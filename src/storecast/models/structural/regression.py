"""The rounds of one fit: a first posterior, then shifts, outliers and seasons settled, each with a new posterior."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from storecast.core.arrays import Floats, Ints, Mask, divide
from storecast.core.calendar import Calendar
from storecast.models.structural.design import Block, Design
from storecast.models.structural.effects import Effects
from storecast.models.structural.inference import Batch, Posterior, Shared, empty_posterior, infer, share
from storecast.models.structural.outliers import SHIFTS, find_shifts, reweigh, screen
from storecast.models.structural.scale import GROSS
from storecast.models.structural.shrinkage import DROPPED, Blocks, Fit, shrink

# Variances of the first fit's priors, as squared shares of the series' size. A harmonic's is divided by its order.
FIRST_VARIANCE = {
    Block.LINE: 100.0,
    Block.YEAR: 0.02,
    Block.MONTH: 0.003,
    Block.WEEK: 0.1,
    Block.DAY: 0.3,
    Block.HOLIDAYS: 0.03,
}
EFFECT_VARIANCE, SHIFT_VARIANCE = 0.25, 10.0
HALF_LIFE_YEARS = 5.0  # seasons change slowly, so old sales count less
SHIFT_WINDOWS = {"hour": 168, "day": 28, "week": 8}  # periods; 6 for longer steps
# Of a change in yearly growth. Over two or three years, a trend free to bend more can mimic the season or cancel it.
BEND_SPREAD = 0.3
MOST_REFITS = 3
MISJUDGED = 1.5  # the log of the factor by which the noise variance may differ from what the priors assumed
SETTLED = 3.0  # weights that move the data by fewer standard deviations than this need no new fit


class Series(NamedTuple):
    """Some series to fit."""

    z: Floats  # (series, periods), NaN where unknown
    floor: Floats  # (series,): the least residual that can be an outlier
    effects: Floats  # (series, effects, periods + horizon)
    country: Ints  # (series,)
    group_mean: Floats  # (series, coefficients before the change points)
    group_shape: Floats  # (series, periods): what the group's seasons and holidays come to


class Solution(NamedTuple):
    batch: Batch
    posterior: Posterior
    residuals: Floats  # (series, periods), with outliers drawn in; NaN where unknown
    shifts: Ints  # (series, shifts)


@dataclass(frozen=True, eq=False)
class Regression:
    """Coefficients come in the order: effects, shifts, the design's columns."""

    calendar: Calendar
    design: Design
    plain: bool
    names: tuple[tuple[str, ...], ...]  # (countries, coefficients before the change points)
    effects: int
    planned: int
    shared: Shared
    decay: Floats  # (periods,)
    blocks: Blocks
    first_variance: Floats

    @classmethod
    def of(cls, calendar: Calendar, design: Design, z: Floats, effects: Effects, plain: bool) -> "Regression":
        own_names = [effect.name for effect in effects.kinds] + [f"shift {i}" for i in range(0 if plain else SHIFTS)]
        periods, fixed, own, count = design.periods, design.fixed, len(own_names), len(effects.kinds)
        half_life = np.inf if plain else max(HALF_LIFE_YEARS * calendar.periods_a_year, 20)
        decay = 0.5 ** (np.arange(periods)[::-1] / half_life)
        usually_known = np.isfinite(z[:: -(-len(z) // 100)]).mean(axis=0) > 0.5
        ahead = design.matrix[:, periods:].copy()
        if not plain:
            ahead[:, :, :2] = 0  # the filter says how sure the level and the slope are
        shared = share(design.matrix[:, :periods], ahead, decay * usually_known, fixed)
        columns = shared.columns[0, :fixed]
        smoothness = divide(np.vecdot(columns[:, 1:], columns[:, :-1]), np.vecdot(columns, columns), 0)
        edges = own + np.append(np.flatnonzero(np.diff(design.block)) + 1, fixed)
        blocks = Blocks(edges, np.append(np.ones(own), design.order), np.append(np.zeros(own), smoothness))
        variance = [EFFECT_VARIANCE] * count + [SHIFT_VARIANCE] * (own - count)
        variance += [FIRST_VARIANCE[Block(block)] for block in design.block]
        names = tuple((*own_names, *shared_names) for shared_names in design.names)
        return cls(
            calendar, design, plain, names, count, effects.planned, shared, decay, blocks, variance / blocks.order
        )

    @property
    def own(self) -> int:
        """The position of the level, which the slope follows."""
        return len(self.first_variance) - self.design.fixed

    def shapes(self, means: Floats, countries: Ints) -> Floats:
        """(rows of `means`, periods): what the seasons and holidays come to under these coefficients."""
        columns = self.shared.columns[:, : self.design.fixed, : self.design.periods]
        pairs = zip(means[:, self.own :], countries, strict=True)
        return np.array([np.einsum("j,jt->t", mean, columns[country]) for mean, country in pairs])

    def solve(self, series: Series, screened: bool = True) -> Solution:
        year, unshaped = self.calendar.periods_a_year, series.z - series.group_shape
        floor = series.floor if screened and not self.plain else np.full(len(series.z), np.inf)
        weight, spread = screen(unshaped, floor, year)
        known, everyone = weight > 0, np.arange(len(series.z))
        trust = self._trust(known.argmax(axis=1))
        own = np.zeros((len(known), self.own, series.effects.shape[2]), np.float32)
        own[:, : self.effects] = series.effects
        shifts: Ints = np.zeros((len(known), self.own - self.effects), np.int64)
        if not self.plain:
            shifts = find_shifts(unshaped, series.effects, SHIFT_WINDOWS.get(self.calendar.step, 6), year)
            shifts[series.floor > 0] = 0
            shifted = np.flatnonzero(shifts[:, 0])
            own[shifted, self.effects :] = np.arange(own.shape[2]) < shifts[shifted, :, None]
        held = np.zeros((len(known), len(self.first_variance)), bool)
        held[:, self.blocks.edges[0] :] = np.repeat(trust == 0, np.diff(self.blocks.edges), axis=1)
        assumed = np.maximum(spread**2, series.floor / GROSS)
        precision = np.where(held, DROPPED, assumed[:, None] / self.first_variance)
        bend_variance = np.inf if self.plain else (BEND_SPREAD * self.design.periods / year) ** 2
        stiffness = assumed / bend_variance
        z, weight = np.where(known, series.z, 0), weight * self.decay
        batch = Batch(z, weight, series.country, own, self.planned, series.group_mean.copy(), precision, stiffness)
        posterior = empty_posterior(self.shared, batch)
        infer(self.shared, batch, everyone, posterior)
        if self.plain:
            return self._finish_plain(series, batch, posterior, trust)

        residuals, (noise, correlation) = np.empty(z.shape), np.empty((2, len(z)))

        def review(wanted: Ints) -> Mask:
            fit = posterior.trend, posterior.effects, posterior.freedom
            moved = reweigh(z, fit, series.floor, self.decay, wanted, (weight, residuals, noise, correlation))
            return moved > SETTLED

        wanted = everyone
        for _ in range(MOST_REFITS):
            moved = review(wanted)
            # Priors are stated in shares of the series' size, and reach the kernel in units of σ, as last estimated.
            wanted = wanted[moved | (np.abs(np.log(noise[wanted] / assumed[wanted])) > MISJUDGED)]
            assumed[wanted], stiffness[wanted] = noise[wanted], noise[wanted] / bend_variance
            precision[wanted] = np.where(held[wanted], DROPPED, noise[wanted, None] / self.first_variance)
            infer(self.shared, batch, wanted, posterior)
        review(wanted)
        shrink(
            Fit(posterior.mean, posterior.information, noise, correlation),
            self.blocks,
            trust,
            batch.prior_mean,
            precision,
        )
        stiffness[:] = noise / bend_variance
        unshrunk = slice(self.blocks.edges[0])
        precision[:, unshrunk] = noise[:, None] / self.first_variance[unshrunk]
        infer(self.shared, batch, everyone, posterior)
        wanted = everyone[review(everyone)]
        infer(self.shared, batch, wanted, posterior)
        review(wanted)
        return Solution(batch, posterior, residuals, shifts)

    def _finish_plain(self, series: Series, batch: Batch, posterior: Posterior, trust: Floats) -> Solution:
        """Drop the seasons that fail the amplitude test, and leave every other prior as it is."""
        tested = batch.prior_precision.copy()
        left = np.maximum(1 - posterior.freedom / batch.weight.sum(axis=1), 0.2)
        fit = Fit(posterior.mean, posterior.information, posterior.noise / left, np.zeros(len(trust)))
        shrink(fit, self.blocks, trust, batch.prior_mean, tested)
        tested[:, self.own + np.flatnonzero(self.design.block == Block.HOLIDAYS)] = 0
        failed = (tested == DROPPED) & (batch.prior_precision < DROPPED)
        batch.prior_precision[failed] = DROPPED
        infer(self.shared, batch, np.flatnonzero(failed.any(axis=1)), posterior)
        residuals = series.z - posterior.trend - posterior.effects
        return Solution(batch, posterior, residuals, np.zeros((len(trust), 0), np.int64))

    def _trust(self, first_periods: Ints) -> Floats:
        """(series, blocks). A yearly wave cannot be told from the trend until part of it has come round again."""
        years = (self.design.periods - first_periods) / self.calendar.periods_a_year
        yearly = (years >= 1).astype(np.float64) if self.plain else np.clip((years - 0.95) / 0.5, 0, 1)
        return np.where(self.design.block[self.blocks.edges[:-1] - self.own] == Block.YEAR, yearly[:, None], 1.0)
