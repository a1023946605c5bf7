"""A what-if as users hold it: one fitted model under two plans."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from storecast.core.arrays import Floats, divide
from storecast.core.calendar import written
from storecast.core.forecast import Forecast
from storecast.core.labels import Label, Labels
from storecast.core.notes import Note, figure
from storecast.results.tabular import Tabular, date_column, frame_of, label_column


@dataclass(frozen=True, eq=False, repr=False)
class WhatIf(Tabular):
    """A row for each series or total and date. Both forecasts have the grand total."""

    base: Forecast
    versus: Forecast

    def __repr__(self) -> str:
        return "\n".join(self.summary())

    @property
    def notes(self) -> tuple[Note, ...]:
        message = (
            f"the two plans give the same forecast: they do not differ from {written(self.base.dates[0])} to "
            f"{written(self.base.dates[-1])}, or {self.base.model} gives no effect to what differs"
        )
        same = [Note("same_plans", message)] * np.array_equal(*self._aligned[1])
        return tuple(dict.fromkeys([*self.base.notes, *self.versus.notes, *same]))

    def summary(self) -> list[str]:
        labels, means = self._aligned
        base, versus = means[:, labels.keys[-1].texts().index("all")].sum(axis=1)
        change = f" ({versus / base - 1:+.1%})" if base > 0 else ""
        difference = f"{'more' if versus >= base else 'less'}{change}"
        return [
            f"The other plan sells {figure(versus)} against {figure(base)}: {figure(abs(versus - base))} {difference}."
        ]

    def blocks(self) -> Iterator[pl.DataFrame]:
        labels, means = self._aligned
        dates = date_column("date", np.tile(self.base.dates, len(labels)))
        yield _table(labels, len(self.base.dates), [dates], *means.reshape(2, -1))

    def by_series(self) -> pl.DataFrame:
        """The whole horizon of each series and total."""
        labels, means = self._aligned
        return _table(labels, 1, [], *means.sum(axis=2))

    def sheets(self, table: pl.DataFrame) -> dict[str, pl.DataFrame]:
        return {"by date": table, "by series": self.by_series()}

    @cached_property
    def _aligned(self) -> tuple[Labels, Floats]:
        """(2, rows, dates). A store that only one plan opens sells 0 under the other."""
        both = [forecast.labels.identities() for forecast in (self.base, self.versus)]
        levels = list(dict.fromkeys(identity[-1] for identity in both[0]))
        identities = sorted({*both[0], *both[1]}, key=lambda identity: (levels.index(identity[-1]), identity))
        row_of = {identity: row for row, identity in enumerate(identities)}
        means = np.zeros((2, len(identities), len(self.base.dates)))
        for mean, forecast, own in zip(means, (self.base, self.versus), both, strict=True):
            mean[[row_of[identity] for identity in own]] = forecast.mean
        columns = zip(self.base.labels.keys, zip(*identities, strict=True), strict=True)
        return Labels(len(identities), tuple(Label.of(key.name, texts) for key, texts in columns)), means


def _table(labels: Labels, repeats: int, dates: list[pl.Series], base: Floats, versus: Floats) -> pl.DataFrame:
    figures = {
        "forecast": base,
        "versus": versus,
        "difference": versus - base,
        "change": divide(versus - base, abs(base)),
    }
    own = [pl.Series(name, values, nan_to_null=True) for name, values in figures.items()]
    return frame_of([label_column(key, repeats) for key in labels.keys], [*dates, *own])
