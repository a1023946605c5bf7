"""The rounds of one fit: a first posterior, then outliers and seasons settled, each with a new posterior."""

from typing import NamedTuple

import numpy as np

from storecast.core.arrays import Floats, Ints, Mask, divide
from storecast.models.scale import GROSS
from storecast.models.structural.design import Block
from storecast.models.structural.inference import Batch, Engine, empty_posterior, infer
from storecast.models.structural.outliers import find_shifts, reweigh, screen
from storecast.models.structural.regression import Regression
from storecast.models.structural.shrinkage import DROPPED, Fit, shrink

SHIFT_WINDOWS = {"hour": 168, "day": 28, "week": 8}  # periods; for longer steps 6, or 3 in a short history
# Of a change in yearly growth. Over two or three years, a trend free to bend more can mimic the season or cancel it.
BEND_SPREAD = 0.3
YOUNG_NOISE = 0.3  # the least noise that the bends' prior assumes while the season is only partly believed
HOLED_FADE = 3  # the extra power of its order by which a yearly wave's prior narrows, if the year has a hole
MOST_REFITS = 3
SETTLED = 3.0  # weights that move the data by fewer standard deviations than this need no new fit
MISJUDGED = 1.5  # the log of the factor by which the noise variance may differ from what the priors assumed


class Series(NamedTuple):
    """Some series to fit."""

    z: Floats  # (series, periods), NaN where unknown
    floor: Floats  # (series,): the least residual that can be an outlier
    effects: Floats  # (series, effects, periods + horizon)
    country: Ints  # (series,)
    group_mean: Floats  # (series, coefficients before the change points)
    group_shape: Floats  # (series, periods): what the group's seasons and holidays come to


class Solution:
    """Fits some series. `screened` weighs down, before the first fit, values that stand out from their neighbours."""

    def __init__(self, regression: Regression, series: Series, screened: bool = True, engine: Engine = infer) -> None:
        self.engine = engine
        self.regression, self.series, self.everyone = regression, series, np.arange(len(series.z))
        plain, unshaped = regression.plain, series.z - series.group_shape
        floor = series.floor if screened and not plain else np.full(len(series.z), np.inf)
        weight, self.spread = screen(unshaped, floor, regression.calendar.periods_a_year)
        known = weight > 0
        self.trust = self._trust(known.argmax(axis=1))
        self.holed = _holed(known, round(regression.calendar.periods_a_year)) & (not plain)
        self.shifts = np.zeros((len(known), regression.own - regression.effects))  # as `find_shifts` gives them
        self.batch = Batch(
            np.where(known, series.z, 0),
            weight * regression.decay,
            series.country,
            series.effects if plain else self._with_shifts(unshaped),
            regression.planned,
            series.group_mean.copy(),
            np.empty(series.group_mean.shape),
            np.empty(len(known)),
            plain,
        )
        if engine is infer and not plain:
            sums = np.zeros((len(known), regression.own + 1, regression.shared.rows.shape[2]))
            self.batch = self.batch._replace(sums=sums, summed=np.zeros(known.shape))
        self.posterior = empty_posterior(regression.shared, self.batch)
        self.residuals = np.empty(known.shape)  # with outliers drawn in, and NaN where unknown
        self.noise, self.correlation = np.maximum(self.spread**2, series.floor / GROSS), np.zeros(len(known))
        self._first_prior(self.everyone)
        self._infer(self.everyone)
        self.first_elbo = self.posterior.elbo - self.posterior.elbo[:, :1]  # later rounds start near their end
        if plain:
            self._drop_seasons()
        else:
            self._settle_outliers()
            self._settle_seasons()

    def redo(self, engine: Engine) -> None:
        """The last posterior once more, by another method, under the weights and the priors as they were settled."""
        before = self.posterior.trend + self.posterior.effects
        engine(self.regression.shared, self.batch, self.everyone, self.posterior)
        self.residuals += (before - self.posterior.trend - self.posterior.effects) * (
            self.batch.weight / self.regression.decay
        )

    def effect_variance(self) -> Floats:
        """(series, effects). Correlated residuals say less than the posterior assumes about an effect that lasts."""
        posterior, effects, planned = self.posterior, self.regression.effects, self.regression.planned
        variance = posterior.noise[:, None] / posterior.information[:, :effects]
        variance[:, :planned] = np.diagonal(posterior.covariance, axis1=1, axis2=2)
        columns = self.series.effects[..., : self.series.z.shape[1]]
        moves = np.diff(columns)
        squares = (np.vecdot(columns, columns) - columns.sum(axis=2) ** 2 / columns.shape[2]).clip(0)
        smoothness = 1 - divide(np.vecdot(moves, moves), 2 * squares, 1).clip(0, 1)
        echo = (self.correlation[:, None] * smoothness).clip(0, 0.9)
        widened: Floats = variance * (1 + echo) / (1 - echo)
        return widened

    def _trust(self, first_periods: Ints) -> Floats:
        """(series, blocks). A yearly wave is hard to tell from the trend until part of it has come round again."""
        regression = self.regression
        years = (regression.design.periods - first_periods) / regression.calendar.periods_a_year
        trust = (years >= 0.98) * (1.0 if regression.plain else np.minimum(years - 0.5, 1))
        yearly = regression.design.block[regression.blocks.edges[:-1] - regression.own] == Block.YEAR
        return np.where(yearly, trust[:, None], 1.0)

    def _with_shifts(self, unshaped: Floats) -> Floats:
        """The effects, then a column for each shift in level, which is 1 before it."""
        effects, calendar = self.series.effects, self.regression.calendar
        window = SHIFT_WINDOWS.get(calendar.step, 6 if unshaped.shape[1] > 30 else 3)
        shifts = find_shifts(unshaped, effects, window, calendar.periods_a_year)
        own = np.zeros((len(effects), self.regression.own, effects.shape[2]), np.float32)
        own[:, : effects.shape[1]] = effects
        shifted = np.flatnonzero((shifts[:, 0] > 0) & (self.series.floor == 0))
        own[shifted, effects.shape[1] :] = np.arange(own.shape[2]) < shifts[shifted, :, None]
        self.shifts[shifted] = shifts[shifted]
        return own

    def _first_prior(self, rows: Ints, stop: int | None = None) -> None:
        """Priors are stated in shares of the series' size, and reach the kernel in units of σ, as last estimated."""
        regression, edges = self.regression, self.regression.blocks.edges
        precision = self.noise[rows, None] / regression.first_variance
        # Where no year has a date, only smoothness can carry the season across.
        yearly = regression.yearly
        precision[np.ix_(self.holed[rows], yearly)] *= regression.blocks.order[yearly] ** HOLED_FADE
        precision[:, edges[0] :][np.repeat(self.trust[rows] == 0, np.diff(edges), axis=1)] = DROPPED
        self.batch.prior_precision[rows, :stop] = precision[:, :stop]
        bend = BEND_SPREAD * regression.design.periods / regression.calendar.periods_a_year
        # A season that is only half believed would otherwise pass whole into the trend of a very smooth series.
        noise = np.maximum(self.noise[rows], YOUNG_NOISE**2 * (self.trust[rows] % 1 > 0).any(axis=1))
        self.batch.stiffness[rows] = 0 if regression.plain else noise / bend**2

    def _infer(self, rows: Ints) -> None:
        self.engine(self.regression.shared, self.batch, rows, self.posterior)

    def _reweigh(self, rows: Ints) -> Mask:
        """New weights and a new noise variance. Returns which of the rows they call for a new fit of."""
        fit = self.posterior.trend, self.posterior.effects, self.posterior.freedom
        out = self.batch.weight, self.residuals, self.noise, self.correlation
        return reweigh(self.batch.z, fit, self.spread, self.series.floor, self.regression.decay, rows, out) > SETTLED

    def _shrink(self, precision: Floats) -> None:
        fit = Fit(self.posterior.mean, self.posterior.information, self.noise, self.correlation)
        shrink(fit, self.regression.blocks, self.trust, self.batch.prior_mean, precision)

    def _settle_outliers(self) -> None:
        rows = self.everyone
        for _ in range(MOST_REFITS):
            assumed = self.noise[rows]
            moved = self._reweigh(rows)
            if not len(rows := rows[moved | (np.abs(np.log(self.noise[rows] / assumed)) > MISJUDGED)]):
                return
            self._first_prior(rows)
            self._infer(rows)
        self._reweigh(rows)

    def _settle_seasons(self) -> None:
        regression, batch, posterior = self.regression, self.batch, self.posterior
        self._shrink(batch.prior_precision)
        # In a hole the season falls back on the prior's mean, which therefore moves toward the first fit.
        cells = np.flatnonzero(self.holed)[:, None], regression.yearly
        kept = posterior.information[cells] / (posterior.information[cells] + batch.prior_precision[cells])
        batch.prior_mean[cells] += kept**2 * (posterior.mean[cells] - batch.prior_mean[cells])
        self._first_prior(self.everyone, self.regression.blocks.edges[0])
        self.batch = batch._replace(settled=True)
        self._infer(self.everyone)
        if len(rows := np.flatnonzero(self._reweigh(self.everyone))):
            self._infer(rows)
            self._reweigh(rows)

    def _drop_seasons(self) -> None:
        """Drop the seasons that fail the amplitude test, and leave every other prior as it is."""
        regression, posterior, precision = self.regression, self.posterior, self.batch.prior_precision
        self.noise = posterior.noise / np.maximum(1 - posterior.freedom / self.batch.weight.sum(axis=1), 0.2)
        self._shrink(tested := precision.copy())
        tested[:, regression.own + np.flatnonzero(regression.design.block == Block.HOLIDAYS)] = 0
        failed = (tested == DROPPED) & (precision < DROPPED)
        precision[failed] = DROPPED
        self._infer(np.flatnonzero(failed.any(axis=1)))
        self.residuals = self.series.z - posterior.trend - posterior.effects


def _holed(known: Mask, year: int) -> Mask:
    """Whether there are weeks on end of the year that no year has."""
    seen, stretch = np.zeros((len(known), year), bool), max(year // 16, 2)
    for start in range(0, known.shape[1], year):
        part = known[:, start : start + year]
        seen[:, : part.shape[1]] |= part
    starts = np.arange(0, max(year - stretch + 1, 1), stretch)
    return np.asarray(~np.logical_or.reduceat(seen, starts, axis=1).all(axis=1))
