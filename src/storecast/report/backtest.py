"""The chart and the report of a backtest."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from storecast.core.arrays import Ints
from storecast.core.calendar import written
from storecast.core.notes import Note, counted
from storecast.core.panel import Panel
from storecast.evaluation.backtest import Trial
from storecast.report.accuracy import LAST_YEAR, Record, compared, verdict
from storecast.report.blocks import Aside, Chart, Figure, Link, Row, Section, Table, amount, percent
from storecast.report.catalogue import Catalogue
from storecast.report.charts import backtest_chart, errors_chart, for_notebook
from storecast.report.document import Report
from storecast.report.history import history_of, name_of

WORST = 15
HINT = "For the page of another, run storecast backtest with --where and --report."
DESCRIPTION = "The sales, and what each model forecast from each cutoff"


def plot_backtest(panel: Panel, trials: Sequence[Trial], rows: Ints) -> Any:
    records = {name: record.take(rows) for name, record in _records(panel, trials).items()}
    return for_notebook(_chart(panel, rows, records, 0), name_of(panel, rows))


def backtest_report(panel: Panel, trials: Sequence[Trial], notes: Sequence[Note]) -> Report:
    records, rows, step = _records(panel, trials), np.arange(len(panel)), panel.calendar.step
    model, first = next(iter(records.items()))
    horizon, cutoffs = first.actual.shape[2], sorted({written(trial.cutoff) for trial in trials})
    start = max(min(trial.periods for trial in trials) - 2 * horizon, 0)
    sold, errors = np.nansum(np.abs(first.scored), axis=(1, 2)), first.error(first.quantiles[1], (1, 2))
    before = first.error(first.last_year, (1, 2)) if first.has_last_year else np.full(len(rows), np.nan)
    worst = [i for i in np.argsort(-np.nan_to_num(errors * sold), kind="stable")[:WORST].tolist() if errors[i] > 0]
    catalogue = Catalogue(panel.labels, rows, sold, {"Sales": sold}, {"Error": errors, LAST_YEAR: before}, HINT)
    detailed = catalogue.detailed(worst, panel.periods - start + 25 * len(trials) * horizon // 4)

    def page(some: Ints, chosen: dict[str, Record]) -> list[Section]:
        chart = Chart(_chart(panel, some, chosen, start), DESCRIPTION)
        return [Section("", [verdict(chosen[model]), chart]), Section("Beside last year's values", [compared(chosen)])]

    def pages() -> Iterator[list[Section]]:
        for row in detailed[:, None]:
            yield page(row, {name: record.take(row) for name, record in records.items()})

    sections = page(rows, records)
    if len(rows) > 1:
        table: list[Row] = [
            [Link(panel.labels.describe(i), i), amount(sold[i]), percent(errors[i]), percent(before[i])] for i in worst
        ]
        remark = Aside(f"Those that {model} missed by the most, in all.")
        sections.append(
            Section("Series that need a look", [Table(["Series", "Sales", "Error", LAST_YEAR], table), remark])
        )
    by_step = {name: record.error(record.quantiles[1], (0, 1)) for name, record in records.items()}
    if horizon > 1:
        figure = errors_chart(by_step, np.arange(1.0, horizon + 1), f"{step}s ahead")
        sections.append(Section("Error by distance", [Chart(figure, "Error by periods ahead")]))
    sections.append(Section("By cutoff", [_by_cutoff(records, cutoffs)]))
    subtitle = (
        f"{model}, {counted(horizon, step)} ahead from {counted(len(cutoffs), 'cutoff')}, {cutoffs[0]} to {cutoffs[-1]}"
    )
    return Report("Backtest", name_of(panel, rows), subtitle, sections, notes, catalogue, detailed, pages())


def _records(panel: Panel, trials: Sequence[Trial]) -> dict[str, Record]:
    names = dict.fromkeys(trial.model for trial in trials)
    return {name: Record.of(panel, [trial for trial in trials if trial.model == name]) for name in names}


def _chart(panel: Panel, rows: Ints, records: dict[str, Record], start: int) -> Figure:
    history = history_of(panel, np.broadcast_to(np.uint8(0), panel.sales.shape), rows, start)
    return backtest_chart(history, {name: record.windows() for name, record in records.items()})


def _by_cutoff(records: dict[str, Record], cutoffs: list[str]) -> Table:
    rows = []
    for window, cutoff in enumerate(cutoffs):
        for name, record in records.items():
            cells = np.s_[..., window : window + 1, :]
            one = Record([], record.actual[cells], record.last_year[cells], record.mean[cells], record.quantiles[cells])
            figures = percent(float(one.error(one.quantiles[1]))), percent(one.coverage), percent(one.bias, signed=True)
            rows.append([cutoff, name, *figures])
    return Table(["Cutoff", "Model", "Error", "In range", "Bias"], rows, 2)
