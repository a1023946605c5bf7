"""The baseline that every other model must beat."""

import numpy as np

from storecast.core.arrays import Floats, known_mean, last_true
from storecast.core.distributions import Dependence, standardised_shocks
from storecast.core.panel import Panel
from storecast.models.base import Model, Normal


class SeasonalNaive(Model):
    """The sales of the same period last year, or last week for days and hours."""

    @property
    def cleans(self) -> bool:
        return False  # a baseline has to be what anyone could do

    def learn(self, panel: Panel, horizon: int) -> Normal:
        sales, periods, season = panel.sales, panel.periods, panel.calendar.facts.season
        # A year is 52.18 weeks, so lags of whole years keep a peak in its place.
        length = panel.calendar.periods_a_year if panel.calendar.step == "week" else season
        steps = np.arange(horizon)
        mean, cycles = np.full((len(panel), horizon), np.nan), np.zeros((len(panel), horizon))
        for back in range(1, int((periods + horizon) / length) + 2):
            source = periods + steps - round(back * length)
            usable = (source >= 0) & (source < periods)
            wanted = np.isnan(mean) & usable
            np.copyto(mean, sales[:, source.clip(0, periods - 1)], where=wanted)
            cycles[wanted] = back
            if not np.isnan(mean).any():
                break

        errors = sales[:, season:] - sales[:, : max(periods - season, 0)]
        step_spread, season_spread = _size(np.diff(sales)), _size(errors)
        overall = _size(sales - known_mean(sales)[:, None])
        step_spread = np.where(np.isnan(step_spread), overall, step_spread)
        season_spread = np.where(np.isnan(season_spread), np.sqrt(2) * overall, season_spread)
        # With no such period to look back on, the last value stands in, and errs like a random walk.
        unmatched, last = np.isnan(mean), sales[np.arange(len(panel)), last_true(~np.isnan(sales))]
        return Normal(
            np.where(unmatched, last[:, None], mean),
            np.where(unmatched, step_spread[:, None] * np.sqrt(steps + 1), season_spread[:, None] * np.sqrt(cycles)),
            Dependence(standardised_shocks(errors), np.full(mean.shape, 0.5, np.float32)) if errors.size else None,
        )


def _size(errors: Floats) -> Floats:
    return np.sqrt(known_mean(errors**2))
