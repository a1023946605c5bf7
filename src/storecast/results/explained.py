"""An explanation as users hold it."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from storecast.cleaning.record import Reason
from storecast.core.account import OTHER, RESIDUAL, TREND, Entry
from storecast.core.arrays import Ints
from storecast.core.errors import InputError
from storecast.core.extras import require
from storecast.core.notes import Note
from storecast.explanation.breakdown import Breakdown, impacts
from storecast.explanation.explanation import Explanation, told
from storecast.results import workings
from storecast.results.posteriors import Posteriors
from storecast.results.tabular import Tabular, date_column, frame_of, label_column

SHEETS = ("sentences", "impacts", "effects", "outliers", "changepoints", "leaderboard")
MOST_DRAWS = 1_000_000


@dataclass(frozen=True, eq=False, repr=False)
class BySeries(Tabular):
    """A table about each series of an explanation."""

    explanation: Explanation
    columns: Callable[[Breakdown], tuple[Ints, list[pl.Series]]]  # with the series that each row is about

    def blocks(self) -> Iterator[pl.DataFrame]:
        for breakdown in self.explanation.breakdowns():
            rows, own = self.columns(breakdown)
            yield frame_of([label_column(key.take(rows)) for key in breakdown.panel.labels.keys], own)


@dataclass(frozen=True, eq=False, repr=False)
class ExplanationResult(Tabular):
    """A row for each series, date and component."""

    explanation: Explanation
    notes: tuple[Note, ...]

    def __repr__(self) -> str:
        return "\n".join(self.summary())

    def summary(self) -> list[str]:
        """The sentences about the chosen series together."""
        return self.explanation.total.sentences

    def plot(self, **labels: Any) -> Any:
        """A Plotly figure of the components, for the series with these labels together."""
        from storecast.report.reasons import plot_components

        return plot_components(self.explanation.matching(labels))

    def plot_workings(self, **labels: Any) -> Any:
        """A Plotly figure of one series' trend, change points, seasonal amplitudes and ELBO."""
        from storecast.report.workings import plot_workings

        one, panel = self._one(labels), self.explanation.origin.panel
        if not (make := next(one.breakdowns()).account.workings[0]):
            raise InputError(
                "this series has no Bayesian fit.",
                "It takes auto, structural or structural-mcmc, and sales enough to model.",
            )
        return plot_workings(make(), panel.calendar, panel.labels.describe(one.rows[0]))

    def posteriors(self, draws: int = 4000, seed: int = 0, **labels: Any) -> Posteriors:
        """Draws for one series, by variational inference and by sampling, for ArviZ."""
        require("baselines", "posteriors")
        if not 40 <= draws <= MOST_DRAWS:
            raise InputError(f"draws cannot be {draws:,}.", f"Ask for 40 to {MOST_DRAWS:,}.")
        return Posteriors.of(self.explanation.origin.draw(self._one(labels).rows[0], draws, seed))

    def _one(self, labels: dict[str, Any]) -> Explanation:
        if len((one := self.explanation.matching(labels)).rows) > 1:
            example = ", ".join(
                f'{key.name}="{key.values[key.codes[one.rows[0]]]}"' for key in one.origin.panel.labels.keys
            )
            raise InputError(f"this is for one series, and {len(one.rows):,} are named.", f"For example: {example}")
        return one

    def report(self, path: str | Path) -> None:
        """Write a web page that needs no network."""
        from storecast.report.document import write_report
        from storecast.report.forecast import forecast_report

        write_report(
            forecast_report(self.explanation.origin, self.explanation.rows, self.notes, "Explanation"), Path(path)
        )

    def blocks(self) -> Iterator[pl.DataFrame]:
        return self.components.blocks()

    def sheets(self, table: pl.DataFrame) -> dict[str, pl.DataFrame]:
        others = {name: getattr(self, name).to_polars() for name in SHEETS}
        return {"components": table} | {name: frame for name, frame in others.items() if len(frame)}

    @property
    def components(self) -> BySeries:
        return BySeries(self.explanation, _components)

    @property
    def impacts(self) -> BySeries:
        return BySeries(self.explanation, _impacts)

    @property
    def sentences(self) -> BySeries:
        return BySeries(self.explanation, _sentences)

    @property
    def outliers(self) -> BySeries:
        return BySeries(self.explanation, _outliers)

    @property
    def leaderboard(self) -> BySeries:
        """Empty unless the model holds a contest."""
        return BySeries(self.explanation, _leaderboard)

    @property
    def effects(self) -> BySeries:
        return BySeries(self.explanation, workings.effects)

    @property
    def changepoints(self) -> BySeries:
        """Empty unless the model is the structural one, or rests on it. So are the next three."""
        return BySeries(self.explanation, workings.changepoints)

    @property
    def trend(self) -> BySeries:
        return BySeries(self.explanation, workings.trend)

    @property
    def amplitudes(self) -> BySeries:
        return BySeries(self.explanation, workings.amplitudes)

    @property
    def elbo(self) -> BySeries:
        return BySeries(self.explanation, workings.elbo)


def _components(breakdown: Breakdown) -> tuple[Ints, list[pl.Series]]:
    """Dates whose sales are unknown have no rows, and nor has a component that a series lacks."""
    panel, names = breakdown.panel, list(breakdown.components)
    values = np.stack(list(breakdown.components.values()), axis=2)
    ahead = np.arange(values.shape[1]) >= panel.periods
    shown = breakdown.trading | np.hstack([panel.closed, breakdown.closed_ahead])
    held = values.any(axis=1) | np.isin(names, (TREND, RESIDUAL))
    in_time = np.column_stack([{OTHER: ahead, RESIDUAL: ~ahead}.get(name, ahead | True) for name in names])
    rows, periods, components = np.nonzero(cells := shown[..., None] & held[:, None] & in_time)
    return rows, [
        date_column("date", panel.calendar.dates(0, len(ahead))).gather(periods),
        pl.Series("component", names).gather(components),
        pl.Series("value", values[cells]),
    ]


def _impacts(breakdown: Breakdown) -> tuple[Ints, list[pl.Series]]:
    shares = impacts(breakdown.believed)
    rows, components = np.nonzero(values := np.column_stack(list(shares.values())))
    return rows, [
        pl.Series("component", list(shares)).gather(components),
        pl.Series("impact", values[rows, components]),
    ]


def _sentences(breakdown: Breakdown) -> tuple[Ints, list[pl.Series]]:
    rows, lines = _flattened(told(breakdown))
    return rows, [pl.Series("sentence", lines, pl.String)]


def _outliers(breakdown: Breakdown) -> tuple[Ints, list[pl.Series]]:
    panel, cells = breakdown.panel, np.nonzero(breakdown.outliers)
    return cells[0], [
        date_column("date", panel.calendar.dates(0, panel.periods)[cells[1]]),
        pl.Series("actual", panel.sales[cells]),
        pl.Series("expected", breakdown.expected[cells]),
        pl.Series("set_aside", breakdown.set_aside[cells] == Reason.OUTLIER),
    ]


def _leaderboard(breakdown: Breakdown) -> tuple[Ints, list[pl.Series]]:
    rows, entries = _flattened(breakdown.account.leaderboards)
    schema: dict[str, Any] = {each.name: str if each.name == "cycles" else each.type for each in fields(Entry)}
    table = pl.DataFrame([asdict(each) | {"cycles": ", ".join(each.cycles)} for each in entries], schema)
    return rows, list(table.fill_nan(None))


def _flattened(nested: Any) -> tuple[Ints, list[Any]]:
    return np.repeat(np.arange(len(nested)), list(map(len, nested))), [item for items in nested for item in items]
