"""Forecasts against the sales, on the cells that all of them cover."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from storecast.core.arrays import Floats, Ints, divide, sum_rows
from storecast.core.errors import InputError
from storecast.core.notes import Note, counted
from storecast.core.panel import Panel
from storecast.evaluation.metrics import averages
from storecast.tables.rivals import Rival

SCORES = ("series", "wape", "local_wape", "bias", "share_won")


@dataclass(frozen=True, eq=False)
class Comparison:
    panel: Panel
    names: tuple[str, ...]
    first: int  # the first period that is compared
    actual: Floats  # (series, periods), NaN where a cell is not compared
    forecasts: Floats  # (forecasts, series, periods), likewise
    notes: tuple[Note, ...]

    @classmethod
    def of(cls, panel: Panel, rivals: Sequence[Rival]) -> "Comparison":
        start = max(rival.first for rival in rivals)
        stop = max(min(rival.first + rival.values.shape[1] for rival in rivals), start)
        sales, forecasts = panel.sales[:, start:stop], np.stack([rival.window(start, stop) for rival in rivals])
        common = ~np.isnan(sales + forecasts.sum(axis=0))
        if not common.any():
            spans = (
                f"{rival.name} from {panel.calendar.date(rival.first)} "
                f"to {panel.calendar.date(rival.first + rival.values.shape[1] - 1)}"
                for rival in rivals
            )
            raise InputError(
                f"no series has a date with sales and with every forecast: {', '.join(spans)}.",
                "Compare forecasts of the same series and dates.",
            )
        dates = f"{panel.calendar.date(start)} to {panel.calendar.date(stop - 1)}"
        message = (
            f"compared on {counted(common.sum(), 'value')} of {counted(common.any(axis=1).sum(), 'series')}, {dates}"
        )
        notes = [Note("compared", message, int(common.sum()))]
        offered = ~np.isnan(forecasts).all(axis=0) & ~np.isnan(sales)
        for rival, values in zip(rivals, forecasts, strict=True):
            if (gaps := offered & np.isnan(values)).any():
                message = f"{rival.name} lacks {counted(gaps.sum(), 'value')} that another has, so none is scored there"
                notes += [
                    Note(
                        "gaps",
                        message,
                        int(gaps.sum()),
                        tuple(map(panel.labels.describe, np.flatnonzero(gaps.any(axis=1))[:3]))
                        * bool(panel.labels.keys),
                    )
                ]
        names = tuple(rival.name for rival in rivals)
        return cls(
            panel, names, start, np.where(common, sales, np.nan), np.where(common, forecasts, np.nan), tuple(notes)
        )

    @property
    def rows(self) -> Ints:
        """The series that are compared."""
        return np.flatnonzero(~np.isnan(self.actual).all(axis=1))

    def scores(self, rows: Ints, groups: Ints) -> dict[str, Floats]:
        """Each is (forecasts, groups). Forecasts that tie for a series share it."""
        count, actual, forecasts = int(groups.max()) + 1, self.actual[rows], self.forecasts[:, rows]
        errors, volume = np.nansum(np.abs(forecasts - actual), axis=2), np.nansum(np.abs(actual), axis=1)
        best = errors <= errors.min(axis=0) * (1 + 1e-9)

        def total(values: Floats) -> Floats:
            return sum_rows(values.T, groups, count).T

        series = total(np.ones_like(errors))
        return {
            "series": series,
            "wape": divide(total(errors), total(volume)),
            "local_wape": np.stack([averages(each, groups, count) for each in divide(errors, volume)]),
            "bias": divide(total(np.nansum(forecasts, axis=2)), total(np.nansum(actual, axis=1))) - 1,
            "share_won": total(best / best.sum(axis=0)) / series,
        }
