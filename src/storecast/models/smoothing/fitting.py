"""Fitting exponential smoothing to blocks of series."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from storecast.core.arrays import Floats, Ints, Mask, divide, einsum
from storecast.core.calendar import Calendar
from storecast.core.cycles import CYCLES, calendar_slots
from storecast.core.distributions import Dependence, standardised_shocks
from storecast.models.baseline.lifting import fit_lifts, lifted
from storecast.models.frame import Frame
from storecast.models.holdout import MOST_CYCLES, Holdout, Trials
from storecast.models.smoothing.learnt import LearntSmoothing, Season
from storecast.models.smoothing.least_squares import Forms, fit_forms
from storecast.models.smoothing.recursion import ALPHA, BETA, GAMMA, MULTIPLICATIVE, NONE, PHI, replay

if TYPE_CHECKING:
    from storecast.models.smoothing.model import Smoothing

ROUNDS = 6
SEASONS = ("none", "additive", "multiplicative")
# Simple, double and triple smoothing, by season and slope.
FAMILIES = np.array([[[1, 0], [0, 0], [0, 0]], [[0, 1], [0, 0], [0, 0]], [[0, 0], [1, 1], [1, 1]]], bool)
MULTIPLYING = 2.0  # the log odds, doubled, for a season that multiplies
RECENT = 0.7  # the weight of recent errors in the spread


@dataclass(frozen=True, eq=False)
class Smoother:
    model: "Smoothing"
    calendar: Calendar
    season: Season

    @classmethod
    def of(cls, model: "Smoothing", calendar: Calendar, periods: int, horizon: int) -> "Smoother":
        if model.period or calendar.step == "year":
            period = model.period or 1
            return cls(model, calendar, Season(f"cycle {period}", "", np.arange(periods + horizon) % period, period))
        cycle, unit = CYCLES[calendar.step][calendar.step == "hour" and periods < 3 * 168]
        return cls(model, calendar, Season(cycle, unit, *calendar_slots(calendar, periods, horizon, cycle, unit)))

    def trials(self, frame: Frame, y: Floats, columns: Floats, holdout: Holdout) -> Trials:
        """Of each family. Parameters are those of the training, and states follow the sales."""
        seen = holdout.hidden(y)
        lift = lifted(self._lifts(frame, seen, columns)[0], columns)
        past, rows = lift[:, : y.shape[1]], np.arange(len(y))
        fits = fit_forms(seen / past, self._forms(np.ones((len(y), 3, 2), bool), 0))
        ahead = np.minimum(holdout.origins[..., None] + np.arange(holdout.steps), lift.shape[1] - 1)
        forecasts, ranks = list[Floats](), list[Floats]()
        for family in FAMILIES:
            seasons, slopes = _best(scores := np.where(family, fits.scores, np.inf), y)
            starts = fits.starts[rows, seasons, slopes]
            parts = replay(y / past, self.season.slots, starts, _firsts(y), seasons, holdout.origins, holdout.steps)
            forecasts.append(parts.sum(axis=0) * lift[rows[:, None, None], ahead])
            ranks.append(np.where(np.isfinite(scores).any(axis=(1, 2)), 10 + len(ranks), np.nan))
        none = np.full((len(y), 3, MOST_CYCLES), -1, np.int16)
        return Trials(np.stack(forecasts, axis=1), np.column_stack(ranks), none, np.zeros((len(y), 3), np.int8))

    def fit(self, frame: Frame, y: Floats, columns: Floats, families: Ints | None = None) -> LearntSmoothing:
        (count, periods), rows, horizon, slots = y.shape, np.arange(len(y)), frame.horizon, self.season.slots
        coefficients, doubts = self._lifts(frame, y, columns)
        lift = lifted(coefficients, columns)
        bare, allowed = y / lift[:, :periods], self._allowed(count) if families is None else FAMILIES[families]
        fits = fit_forms(bare, self._forms(allowed, ROUNDS))
        # A series that is too short for the form that was asked for takes the simplest.
        if (unfit := ~np.isfinite(fits.scores).any(axis=(1, 2))).any():
            simplest = fit_forms(bare[unfit], self._forms(FAMILIES[np.zeros(unfit.sum(), np.int64)], ROUNDS))
            fits.starts[unfit], fits.scores[unfit] = simplest
        seasons, slopes = _best(fits.scores, y)
        starts, firsts = fits.starts[rows, seasons, slopes], _firsts(y)
        trend, seasonal = replay(bare, slots, starts, firsts, seasons, np.full((count, 1), periods), horizon)[:, :, 0]
        recent = np.arange(max(periods - max(8 * self.season.period, 120), 0), periods)
        past = replay(bare, slots, starts, firsts, seasons, np.tile(recent, (count, 1)), 1)[..., 0]
        spread, dependence = self._ranges(bare, past, np.stack([trend, seasonal]), starts, seasons)
        planned = frame.effects.planned
        fixed = einsum("sj,sjh->sh", coefficients[:, planned:], columns[:, planned:, periods:])
        return LearntSmoothing(
            frame,
            self.season,
            seasons,
            starts,
            firsts,
            coefficients,
            doubts,
            fixed,
            trend,
            seasonal,
            spread,
            dependence,
        )

    def _lifts(self, frame: Frame, y: Floats, columns: Floats) -> tuple[Floats, Floats]:
        lag = self.season.period if self.calendar.step in ("hour", "day") else 1
        return fit_lifts(y, columns, len(frame.effects.kinds), self.season.slots, lag)

    def _allowed(self, count: int) -> Mask:
        model = self.model
        seasons = [model.season in (None, season) for season in SEASONS]
        return np.tile(np.outer(seasons, [model.trend is not True, model.trend is not False]), (count, 1, 1))

    def _forms(self, allowed: Mask, rounds: int) -> Forms:
        model = self.model
        fixed = np.array([model.alpha, model.beta, model.gamma, model.damping], np.float64)
        return Forms(allowed, fixed, self.season.slots, self.season.period, rounds)

    def _ranges(
        self, y: Floats, past: Floats, ahead: Floats, starts: Floats, seasons: Ints
    ) -> tuple[Floats, Dependence]:
        """σ²(1 + Σcⱼ²), where cⱼ = α + β(φ + ... + φʲ) + γ[j is a whole number of seasons] is an error's echo."""
        period, steps, known = self.season.period, np.arange(1, ahead.shape[2] + 1), (~np.isnan(y)).sum(axis=1)
        positive = ~(y <= 0).any(axis=1, keepdims=True)

        def size(parts: Floats) -> Floats:
            """What the noise grows with."""
            level = np.where((seasons == MULTIPLICATIVE)[:, None], parts.sum(axis=0), parts[0])
            return np.where(positive, np.maximum(level, 0.05) ** 0.75, 1)

        errors = (y[:, -past.shape[2] :] - past.sum(axis=0)) / size(past)
        seen, fade = (
            ~np.isnan(errors),
            0.5 ** (np.arange(errors.shape[1])[::-1] / max(self.calendar.periods_a_year / 2, 12)),
        )
        weights = RECENT * divide(seen * fade, (seen @ fade)[:, None], 0) + (1 - RECENT) * divide(
            seen, seen.sum(axis=1)[:, None], 0
        )
        unknowns = np.minimum(2 + 2 * (starts[:, PHI] > 0) + period * (seasons != NONE), 0.7 * known)
        noise = np.vecdot(np.nan_to_num(errors) ** 2, weights) * (known + unknowns) / (known - unknowns)
        noise = np.where(seen.any(axis=1), noise, np.nanvar(y, axis=1))
        alpha, beta, gamma, phi = (starts[:, row, None] for row in (ALPHA, BETA, GAMMA, PHI))
        echo = alpha * (1 + beta * np.cumsum(phi**steps, axis=1)) + (1 - alpha) * gamma * (steps % period == 0)
        growth = 1 + np.cumsum(echo**2, axis=1) - echo**2
        persistence = np.minimum(1 - (1 - alpha**2) / growth + 0.1, 1).astype(np.float32)
        return np.sqrt(noise[:, None] * growth) * size(ahead), Dependence(standardised_shocks(errors), persistence)


def _firsts(y: Floats) -> Ints:
    firsts: Ints = np.isnan(y).argmin(axis=1)
    return firsts


def _best(scores: Floats, y: Floats) -> tuple[Ints, Ints]:
    leaning = MULTIPLYING / (~np.isnan(y)).sum(axis=1)[:, None, None] * (np.arange(3) == MULTIPLICATIVE)[:, None]
    return np.divmod((scores - leaning).reshape(len(y), 6).argmin(axis=1), 2)
