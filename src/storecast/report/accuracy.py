"""How past forecasts did, beside simply repeating last year's sales."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from storecast.core.arrays import Floats, Ints, divide
from storecast.core.calendar import written
from storecast.core.errors import InputError
from storecast.core.notes import counted
from storecast.core.panel import Panel
from storecast.evaluation.backtest import Trial, run_trials
from storecast.evaluation.folds import fold, rolling_cutoffs
from storecast.explanation.origin import Origin
from storecast.hierarchy.settings import Totalling
from storecast.report.blocks import Aside, Bars, Beside, Block, Section, Tile, Tiles, percent
from storecast.report.charts import Ahead

LAST_YEAR = "Last year's values"
WINDOWS, MOST_CELLS, FEWEST_SAMPLED = 3, 600_000, 200


@dataclass(frozen=True, eq=False)
class Record:
    """One model's past forecasts. Arrays are (series of the panel, windows, horizon), NaN where there is none."""

    dates: list[np.ndarray]  # of each window
    actual: Floats
    last_year: Floats
    mean: Floats
    quantiles: Floats  # p10, p50 and p90 first

    @classmethod
    def of(cls, panel: Panel, trials: Sequence[Trial]) -> "Record":
        horizon = max(len(trial.series.dates) for trial in trials)
        values = np.full((6, len(panel), len(trials), horizon), np.nan, np.float32)
        for window, trial in enumerate(trials):
            steps, cells = len(trial.series.dates), np.s_[trial.rows, window, : len(trial.series.dates)]
            values[0][cells] = panel.sales[trial.rows, trial.periods : trial.periods + steps]
            values[1][cells] = panel.until(trial.periods).last_year(steps)[trial.rows]
            values[2][cells] = trial.series.mean
            for level, quantile in enumerate(np.moveaxis(trial.series.quantiles([0.1, 0.5, 0.9]), 2, 0), 3):
                values[level][cells] = quantile
        return cls([trial.series.dates for trial in trials], values[0], values[1], values[2], values[3:])

    def take(self, rows: Ints) -> "Record":
        return Record(self.dates, self.actual[rows], self.last_year[rows], self.mean[rows], self.quantiles[:, rows])

    @cached_property
    def has_last_year(self) -> bool:
        return bool(2 * (~np.isnan(self.actual + self.last_year)).sum() > (~np.isnan(self.actual)).sum())

    @cached_property
    def scored(self) -> Floats:
        """The sales, where last year's are known too, so that both are judged on the same cells."""
        return np.where(np.isnan(self.last_year), np.nan, self.actual) if self.has_last_year else self.actual

    def error(self, forecast: Floats, axis: tuple[int, ...] | None = None) -> Floats:
        """WAPE."""
        misses, sales = (
            np.nansum(np.abs(each), axis=axis, dtype=np.float64) for each in (forecast - self.scored, self.scored)
        )
        return divide(np.asarray(misses), np.asarray(sales))

    def total_error(self, forecast: Floats) -> float:
        misses, sales = (
            np.abs(np.nansum(each, axis=0, dtype=np.float64)).sum() for each in (forecast - self.scored, self.scored)
        )
        return float(divide(np.asarray(misses), np.asarray(sales)))

    @property
    def coverage(self) -> float:
        inside = (self.actual >= self.quantiles[0]) & (self.actual <= self.quantiles[2])
        return float(divide(np.asarray(inside.sum()), np.asarray((~np.isnan(self.actual)).sum())))

    @property
    def bias(self) -> float:
        return float(divide(np.asarray(np.nansum(self.mean - self.actual)), np.asarray(np.nansum(self.actual))))

    def windows(self) -> list[Ahead]:
        """Of the series together, where their sales are known. Only one series has a range."""
        known = ~np.isnan(self.actual)
        mean = np.where(known.any(axis=0), np.nansum(self.mean * known, axis=0), np.nan)
        low, high = (self.quantiles[i, 0] + 0 * mean if len(known) == 1 else np.nan * mean for i in (0, 2))
        return [
            Ahead(dates, *(each[i, : len(dates)] for each in (mean, low, high))) for i, dates in enumerate(self.dates)
        ]


def compared(records: dict[str, Record]) -> Beside:
    first = next(iter(records.values()))
    each = {name: float(record.error(record.quantiles[1])) for name, record in records.items()}
    total = {name: record.total_error(record.mean) for name, record in records.items()}
    if first.has_last_year:
        each[LAST_YEAR], total[LAST_YEAR] = float(first.error(first.last_year)), first.total_error(first.last_year)
    bars = [Bars("Error of each series", each, [LAST_YEAR]), Bars("Error of the total", total, [LAST_YEAR])]
    return Beside(bars if len(first.actual) > 1 else [Bars("Error", each, [LAST_YEAR])])


def verdict(record: Record) -> Tiles:
    error = float(record.error(record.quantiles[1]))
    before = float(record.error(record.last_year)) if record.has_last_year else 0
    before = before if before > 0 else 0
    gain = (
        f"{abs(error / before - 1):.0%} {'less' if error < before else 'more'} than last year's values"
        if before
        else ""
    )
    return Tiles(
        [
            Tile("Typical error", percent(error), gain or "of the sales"),
            Tile("Sales inside the range", percent(record.coverage), "80% is the aim"),
            Tile(
                "Bias",
                percent(record.bias, signed=True),
                "too high" * (record.bias > 0.001) + "too low" * (record.bias < -0.001),
            ),
        ]
    )


def track_record(origin: Origin, rows: Ints) -> Section:
    """A short backtest of these series, or of a sample of them, among enough others for a model to pool."""
    title, horizon = "How accurate has it been?", min(len(origin.forecast.dates), max(origin.panel.periods // 3, 1))
    most, rng = max(MOST_CELLS // origin.panel.periods, FEWEST_SAMPLED), np.random.default_rng(0)
    others = np.setdiff1d(np.arange(len(origin.panel)), rows)
    fitted = np.sort(np.concatenate([rng.permutation(rows), rng.permutation(others)])[:most])
    panel, scored = origin.panel.take(fitted), np.flatnonzero(np.isin(fitted, rows))
    try:
        lengths = rolling_cutoffs(panel, horizon, WINDOWS)[0]
        lengths = [length for length in lengths if 2 * length >= panel.periods] or lengths
        folds = [partial(fold, panel, length, horizon) for length in lengths]
        trials = run_trials(folds, {origin.forecast.model: origin.brief}, (), Totalling())
    except InputError as error:
        return Section(title, [Aside(f"That cannot be measured yet: {str(error).splitlines()[0]}")])
    record = Record.of(panel.without(origin.set_aside[fitted]), trials).take(scored)
    if np.isnan(record.actual).all():
        return Section(title, [Aside("That cannot be measured yet: there are no earlier sales to forecast from.")])
    sample = f", for a sample of {len(scored):,} series" * (len(scored) < len(rows))
    method = (
        f"From {counted(len(trials), 'trial forecast')} of {counted(horizon, panel.calendar.step)} since "
        f"{written(trials[0].cutoff)}{sample}. An error is the sum of the misses over the sum of the sales: those of "
        "the median for a series, and of the mean for the total. Outliers and disruptions are not scored."
    )
    blocks: list[Block] = [verdict(record), compared({"This forecast": record}), Aside(method)]
    return Section(title, blocks)
