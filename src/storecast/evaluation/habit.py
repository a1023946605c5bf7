"""How much a group's sales usually move. One that leaps about all year is no news when it does so again."""

from typing import NamedTuple

import numpy as np

from storecast.core.arrays import Ints, divide
from storecast.core.panel import Panel

STEADY = 0.4  # in logs
MOST_SERIES, FEWEST_WEEKS = 500, 26


class Habit(NamedTuple):
    move: float  # in logs, from one week or longer period to the next: nine in ten are smaller
    most: float  # sold in one; infinite if it often sells nothing, since a rare order may have any size
    level: float  # the median of the last few

    @classmethod
    def of(cls, panel: Panel, rows: Ints, stop: int) -> "Habit":
        """Over the year before period `stop`. A large group is judged by a sample."""
        week, some = week_of(panel), rows[:: -(-len(rows) // MOST_SERIES)]
        length = min(max(panel.calendar.year_lag + week, FEWEST_WEEKS * week), stop // week * week)
        sales = panel.sales[some, stop - length : stop]
        if length < 3 * week:
            return cls(0.0, np.inf, np.nan)
        both = ~np.isnan(sales[:, week:] + sales[:, :-week])
        before, after = (
            np.where(both, each, 0).sum(axis=0).reshape(-1, week).sum(axis=1)
            for each in (sales[:, :-week], sales[:, week:])
        )
        told = both.any(axis=0).reshape(-1, week).any(axis=1)
        moves = np.abs(np.log(divide(after, before, 1e-9).clip(1e-9)))[told]
        most = float(after.max()) * len(rows) / len(some) if (after[told] > 0).sum() > 0.8 * told.sum() else np.inf
        return cls(
            float(np.quantile(moves, 0.9)) if len(moves) else 0.0,
            most,
            float(np.median(after[-8:])) * len(rows) / len(some),
        )

    @property
    def steady(self) -> bool:
        return self.move < STEADY


def week_of(panel: Panel) -> int:
    """The periods that are judged together."""
    return panel.calendar.facts.season if panel.calendar.step in ("hour", "day") else 1
