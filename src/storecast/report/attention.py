"""The series that a planner should look at first: those with something odd about them, and the most at stake."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from storecast.cleaning.record import Reason
from storecast.core.arrays import Floats, Ints, divide, known_mean, last_true
from storecast.core.notes import counted
from storecast.explanation.origin import Origin
from storecast.report.history import a_year_before

MOST, MOST_OF_A_KIND = 15, 5
FAR = 0.25  # from last year, after allowing for the change of all series
WIDE = 2.5  # times the usual range, for the size of the forecast


class Comparison(NamedTuple):
    """(series,): sums over the dates ahead whose sales of last year are known and believed."""

    forecast: Floats
    last_year: Floats

    @classmethod
    def of(cls, origin: Origin, rows: Ints) -> "Comparison":
        mean, before = origin.forecast.mean[rows], a_year_before(origin, rows)
        enough = 2 * (~np.isnan(before)).sum(axis=1) >= mean.shape[1]
        return cls(np.nansum(mean + 0 * before, axis=1) * enough, np.nansum(before, axis=1) * enough)

    @property
    def changes(self) -> Floats:
        return divide(self.forecast, self.last_year.clip(0)) - 1

    @property
    def change(self) -> float:
        """Of the series together."""
        return float(self.forecast.sum() / self.last_year.sum() - 1) if self.last_year.sum() > 0 else np.nan


def needing_a_look(origin: Origin, rows: Ints, comparison: Comparison, ranges: Floats) -> list[tuple[int, str]]:
    """Positions among the rows, each with its reason. `ranges` is (rows, horizon, p10 and p90)."""
    panel, step, horizon = origin.panel, origin.panel.calendar.step, ranges.shape[1]
    total, quarter = np.abs(origin.forecast.mean[rows].sum(axis=1)), max(round(panel.calendar.periods_a_year / 4), 3)
    lately = panel.sales[rows, -2 * quarter :]
    reported = ~np.isnan(lately) | panel.closed[rows, -2 * quarter :]
    silence, age = reported.shape[1] - 1 - last_true(reported), reported.shape[1] - reported.argmax(axis=1)
    young = reported.any(axis=1) & (age < quarter) & (panel.periods > quarter)
    young[young] = np.isnan(panel.sales[rows[young], :-quarter]).all(axis=1)
    changes, width = comparison.changes, divide((ranges[..., 1] - ranges[..., 0]).sum(axis=1), total, 0)
    odd = np.nan_to_num(np.abs(comparison.forecast - comparison.last_year * (1 + comparison.change)))
    outlying = (origin.set_aside[rows, -max(horizon // 4, 2) :] == Reason.OUTLIER).any(axis=1)
    usual_width = np.median(width[total > 0]) if (total > 0).any() else np.inf
    kinds: list[tuple[Floats, Callable[[int], str]]] = [
        (
            horizon * np.abs(known_mean(lately, 0)) * (silence >= max(quarter // 6, 2)),
            lambda i: f"No sales reported for {counted(silence[i], step)}",
        ),
        (
            odd * (odd > FAR * np.abs(comparison.last_year)) * ~np.isnan(changes),
            lambda i: f"{changes[i]:+.0%} on last year, against {comparison.change:+.0%} for all".replace("-", "−"),
        ),
        (0.5 * total * young, lambda i: f"New: only {counted(age[i], step)} of sales"),
        (0.3 * total * ~reported.any(axis=1), lambda i: "No recent sales to go by"),
        (0.2 * total * outlying, lambda i: "A recent value was set aside as an outlier"),
        (0.2 * total * width * (width > max(WIDE * usual_width, 0.5)), lambda i: "Hard to forecast: a very wide range"),
    ]
    found: dict[int, tuple[float, str]] = {}
    for stakes, reason in kinds:
        for i in np.argsort(-stakes, kind="stable")[:MOST_OF_A_KIND].tolist():
            if stakes[i] > 0:
                found.setdefault(i, (stakes[i], reason(i)))
    return [(i, found[i][1]) for i in sorted(found, key=lambda i: -found[i][0])[:MOST]]
