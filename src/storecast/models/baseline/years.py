"""The yearly season: a blend of what the series, its group and the chain did at that time in other years.

No period has a part in its own season, so the history is adjusted no better than the horizon will be.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from storecast.core.arrays import Floats, divide, known_mean
from storecast.core.calendar import Calendar
from storecast.models.baseline.windows import around

YEARS, FADE = 10, 0.85
GROUP_FLOOR = 0.03
OWN_DOUBT = 120.0  # the pull of a series' blend toward the panel's, in squared units of its noise
USUAL = {"own": 0.1, "near": 0.15, "wide": 0.0, "group": 0.4, "chain": 0.05, "date": 0.1, "group near": 0.1}


class Ratios(NamedTuple):
    """Sales over what the year around them, the weekday and the influencers lead one to expect."""

    values: Floats  # (series, periods), 0 where unknown
    known: Floats  # (series, periods): 1 or 0
    floor: Floats  # (series, 1), added before a logarithm: more for a series with more zeros
    noise: Floats  # (series, 1), in logs

    @classmethod
    def of(cls, y: Floats, exposure: Floats, year: int) -> "Ratios":
        known, sales = ~np.isnan(y), np.nan_to_num(y)
        expected = divide(around(sales, year, True), around(known * exposure, year, True), 0) * exposure * known
        usable = expected > 0.02
        values = np.minimum(sales / np.maximum(expected, 0.02), 10) * usable
        floor = np.clip(2 * divide((y == 0).sum(axis=1), known.sum(axis=1), 0), 0.03, 1)[:, None]
        logs = np.where(usable, np.log(values + floor), np.nan)
        # A strong season is in every move from one period to the next, and in none from one year to the next.
        moves = [known_mean(np.abs(logs[:, lag:] - logs[:, :-lag]), 1) for lag in (1, year)]
        return cls(values, usable * 1.0, floor, np.minimum(*moves)[:, None] + 0.01)


@dataclass(frozen=True, eq=False)
class Years:
    calendar: Calendar
    horizon: int

    @property
    def fine(self) -> bool:
        return self.calendar.step in ("hour", "day")

    @property
    def names(self) -> list[str]:
        return list(USUAL)[: 7 if self.fine else 5]

    def shared(self, sums: Floats, weights: Floats) -> Floats:
        """(groups, shapes, periods + horizon), in logs, from the members' weighted ratios; NaN where unknown."""
        known = (weights > 0) * 1.0
        values = divide(sums, weights, 0)
        pairs = [self._others(values, known, by_weekday=True)]
        if self.fine:
            week = self.calendar.facts.season
            pairs += [
                self._others(values, known, by_weekday=False),
                np.stack([around(each, week, False) for each in pairs[0]]),
            ]
        return np.stack(
            [_logs(divide(top, bottom * (bottom > 1e-9)).clip(0), GROUP_FLOOR) for top, bottom in pairs], axis=1
        )

    def shapes(self, ratios: Ratios, group: Floats, chain: Floats) -> tuple[Floats, Floats]:
        """(series, names, periods + horizon), and where in the history the series itself has another year."""
        top, bottom = self._others(ratios.values, ratios.known, by_weekday=True)
        near = self.calendar.facts.season if self.fine else 3
        widths = (near, 4 * near + 1 if self.calendar.periods_a_year > 12 else near)
        own = [(top, bottom), *((around(top, n, False), around(bottom, n, False)) for n in widths)]
        # Where no other year has the date, the group stands in for the series, and the chain for the group.
        chain = np.nan_to_num(chain)
        group = np.where(np.isnan(group), chain, group)
        own_shapes = (np.where(b > 1e-9, _logs(divide(t, b, 1).clip(0), ratios.floor), group[:, 0]) for t, b in own)
        shared = [group[:, 0], np.broadcast_to(chain[0], top.shape), *group[:, 1:].swapaxes(0, 1)]
        shapes = np.stack([*own_shapes, *shared], axis=1)
        return shapes, ratios.known * (bottom[:, : ratios.known.shape[1]] > 0)

    def evidence(self, ratios: Ratios, shapes: Floats, told: Floats) -> Floats:
        """(series, names, names + 1): the normal equations of the blend. Slow moves are the level's, and left out."""
        periods, width = told.shape[1], round(self.calendar.periods_a_year / 2) | 1
        columns = np.concatenate([shapes[..., :periods], _logs(ratios.values, ratios.floor)[:, None]], axis=1)
        slow = around((columns * told[:, None]).reshape(-1, periods), max(width, 3), False).reshape(columns.shape)
        columns -= slow / np.maximum(around(told, max(width, 3), False), 1)[:, None]
        weights = told / ratios.noise**2 / np.sqrt(1 + (columns[:, -1] / ratios.noise / 4) ** 2)
        equations: Floats = (columns[:, :-1] * weights[:, None]) @ columns.mT
        return equations

    def usual_blend(self, evidence: Floats) -> Floats:
        """That of the panel, in which no series counts for much more than the typical one."""
        sizes = np.trace(evidence, axis1=1, axis2=2)
        typical = np.median(sizes) + 1e-9
        total = (evidence / (sizes + typical)[:, None, None]).sum(axis=0)
        pull = 1e-4 * (1 + len(sizes)) + 10 / (typical + 1)
        prior = np.array([USUAL[name] for name in self.names]) * (self.calendar.step != "year")
        blend: Floats = np.linalg.solve(total[:, :-1] + pull * np.eye(len(prior)), total[:, -1] + pull * prior)
        return blend

    def season(self, shapes: Floats, evidence: Floats, usual: Floats) -> Floats:
        """(series, periods + horizon), in logs."""
        system = evidence[..., :-1] + OWN_DOUBT * np.eye(len(usual))
        blends = np.linalg.solve(system, (evidence[..., -1] + OWN_DOUBT * usual)[..., None])
        season: Floats = (blends.mT @ shapes)[:, 0].clip(-4, 4) * (self.calendar.step != "year")
        return season

    def _others(self, values: Floats, known: Floats, by_weekday: bool) -> Floats:
        """(2, series, periods + horizon): sums over the earlier years, or failing those the next, and their weights."""
        periods, both = values.shape[1], np.stack([values, known])
        stride = 1 if not self.fine else self.calendar.facts.season // (1 if by_weekday else 7)
        out = np.zeros((2, len(values), periods + self.horizon))
        lags = [round(years * self.calendar.periods_a_year / stride) * stride for years in range(1, YEARS + 1)]
        for years, lag in enumerate(lags):
            if (count := min(periods, out.shape[2] - lag)) > 0:
                out[..., lag : lag + count] += FADE**years * both[..., :count]
        early = out[..., : max(periods - lags[0], 0)]
        early += both[..., lags[0] :] * (early[1] == 0)
        return out


def _logs(ratios: Floats, floor: Floats | float) -> Floats:
    return np.log((ratios + floor) / (1 + floor))
