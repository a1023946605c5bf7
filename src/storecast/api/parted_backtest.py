"""`backtest`, one partition at a time. The scores are those of all series together."""

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import polars as pl

from storecast.api.backtesting import latest_notes, scored_by, windows_of
from storecast.api.options import BacktestOptions
from storecast.api.partitions import Done, parted
from storecast.cluster.job import Folder
from storecast.cluster.merging import Sorted, write_sorted
from storecast.cluster.partition import Partition
from storecast.cluster.scores import scores_of, write_tallies
from storecast.cluster.totals import Bucket, Shares, buckets_of, series_of, summed, with_own_noise, write_shares
from storecast.core.arrays import Floats
from storecast.core.errors import NothingLeft
from storecast.core.forecast import Forecast
from storecast.core.panel import Panel
from storecast.core.protocols import Model
from storecast.core.quantiles import DECILES
from storecast.evaluation.backtest import Truth, tallied
from storecast.evaluation.folds import Fold, fold
from storecast.hierarchy.levels import reconciled, rolled_up
from storecast.results.backtest import in_order, prediction_table, score_table
from storecast.results.parted import Held, PartedResult
from storecast.tables.options import ReadOptions


@dataclass(frozen=True, eq=False)
class Tried:
    """One model at one cutoff, on a partition's series or on a bucket of totals."""

    model: str
    cutoff: str
    seconds: float
    tallies: str  # their file
    season: int
    shares: Shares | None = None


@dataclass(frozen=True, eq=False)
class Tested(Done):
    trials: tuple[Tried, ...] = ()
    predictions: Sorted | None = None


@dataclass(frozen=True, eq=False)
class Tester:
    models: dict[str, Model]
    run: BacktestOptions
    predicting: bool
    everywhere: int  # series

    def of_series(self, folder: Folder, partition: Partition, panel: Panel) -> Tested:
        lengths, horizon, notes = windows_of(panel, self.run)
        trials, frames, told = list[Tried](), list[pl.DataFrame](), []
        for split in self._folds(panel, lengths, horizon):
            truth, series = Truth.of(split, self.run), slice(len(split.history))
            for name, model in self.models.items():
                start, file = time.perf_counter(), f"{partition.number}-{len(trials)}"
                own = with_own_noise(model.fit(split.history, split.actual.shape[1]).forecast(), partition.number)
                own = reconciled(own, split.history, model, self.run)
                whole = rolled_up(own, split.history, self.run, scored=~np.isnan(split.actual))
                cells, known = self.everywhere * horizon, {"actual": truth.actual, "history": truth.history}
                shares = write_shares(folder, f"shares-{file}", whole, cells, self.run.seed, **known)
                trial = Tried(name, str(split.cutoff), 0, f"tallies-{file}", truth.season, shares)
                frames += self._score(folder, trial, series_of(whole), truth.actual[series], truth.history[series])
                trials.append(replace(trial, seconds=time.perf_counter() - start))
                told.append((split.cutoff, whole.notes))
        tested = self._tested(folder, str(partition.number), trials, frames)
        return replace(tested, series=len(panel), notes=panel.notes + notes + latest_notes(told))

    def of_totals(self, by_trial: list[list[Tried]], folder: Folder, bucket: Bucket) -> Tested:
        trials, frames = list[Tried](), list[pl.DataFrame]()
        for some in by_trial:
            if totals := summed(folder, [each.shares for each in some if each.shares], bucket):
                trials.append(replace(some[0], seconds=0, tallies=f"tallies-{bucket}-{len(trials)}", shares=None))
                frames += self._score(folder, trials[-1], totals.forecast, **totals.more)
        return self._tested(folder, str(bucket), trials, frames)

    def scores(self, folder: Folder, trials: list[Tried]) -> Sorted:
        groups, scores = scores_of(folder, [each.tallies for each in trials])
        first, seconds = trials[0], sum(each.seconds for each in trials)
        table = score_table(first.model, np.datetime64(first.cutoff), groups, scores, seconds, scored_by(self.run))
        return write_sorted(folder, f"scores-{first.tallies}", [table], ())

    def grouped(self, tested: Iterable[Tested]) -> list[list[Tried]]:
        """By model and cutoff."""
        trials = sorted((each for some in tested for each in some.trials), key=self._order)
        return [list(some) for _, some in groupby(trials, self._order)]

    def _order(self, trial: Tried) -> tuple[int, str]:
        return list(self.models).index(trial.model), trial.cutoff

    def _folds(self, panel: Panel, lengths: list[int], horizon: int) -> Iterable[Fold]:
        """A partition may begin after the first cutoffs."""
        for length in lengths[:-1]:
            with suppress(NothingLeft):
                yield fold(panel, length, horizon, self.run.min_turnover)
        yield fold(panel, lengths[-1], horizon, self.run.min_turnover)

    def _score(
        self, folder: Folder, trial: Tried, forecast: Forecast, actual: Floats, history: Floats
    ) -> list[pl.DataFrame]:
        truth, deciles = Truth(actual, history, trial.season), forecast.quantiles(DECILES)
        write_tallies(folder, trial.tallies, *tallied(forecast, deciles, truth, scored_by(self.run)))
        if not self.predicting:
            return []
        named = replace(forecast, model=trial.model)
        return [prediction_table(named, actual, np.datetime64(trial.cutoff), self.run.quantiles)]

    def _tested(self, folder: Folder, name: str, trials: list[Tried], frames: list[pl.DataFrame]) -> Tested:
        if not frames:
            return Tested(trials=tuple(trials))
        table = in_order(
            [frame for _, frame in sorted(zip(trials, frames, strict=True), key=lambda p: self._order(p[0]))]
        )
        written = write_sorted(folder, f"predictions-{name}", [table], range(table.columns.index("date")))
        return Tested(trials=tuple(trials), predictions=written)


def backtest(
    sales: Any,
    models: dict[str, Model],
    run: BacktestOptions,
    reading: ReadOptions,
    client: Any,
    out: Any,
    predictions: Any,
) -> PartedResult:
    """The predictions are kept in memory only if the scores are."""
    with parted(sales, run, reading, [*models.values()], client, out, predictions) as work:
        tester = Tester(models, run, predictions is not None or out is None, work.panels.series)
        finished = work.each(tester.of_series, Tested, "Backtesting")
        tested, by_trial = [*finished.done], tester.grouped(finished.done)
        if shares := tuple(each.shares for each in by_trial[-1] if each.shares):
            buckets = work.job.once("buckets", buckets_of, shares)
            tested += work.job.each("totals", partial(tester.of_totals, by_trial), buckets, "Summing")
        scores = work.job.each("scores", tester.scores, tester.grouped(tested), "Scoring")
        predicted = [each.predictions for each in tested if each.predictions]
        kept = work.table([predicted], predictions) if predicted else Held(None)
        return finished.result(work.table([[each] for each in scores], out), predictions=kept)
