"""Readable summaries, for a terminal."""

import shlex
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from rich import box
from rich.console import Console
from rich.table import Table

from storecast.cli.messages import inert, say
from storecast.core.calendar import written
from storecast.core.forecast import Forecast
from storecast.core.notes import counted, figure
from storecast.core.quantiles import quantile_name
from storecast.core.settings import written_value
from storecast.models.base import Model
from storecast.models.registry import DEFAULT, MODELS, model_class
from storecast.report import blocks
from storecast.report.history import name_of
from storecast.results.backtest import BacktestResult, mean_over_cutoffs
from storecast.results.cleaned import CleanResult
from storecast.results.comparison import ComparisonResult
from storecast.results.difference import WhatIf
from storecast.results.explained import BySeries, ExplanationResult
from storecast.results.forecast import ForecastResult
from storecast.results.inspection import Inspection
from storecast.results.parted import PartedResult
from storecast.results.tabular import Tabular
from storecast.results.tuning import TuningResult

if TYPE_CHECKING:
    from storecast.api.demo import Example

MOST_ROWS = 40
LARGEST = 10
WHOLE_TABLE = "For the whole table, add --out FILE.csv"
SHARES = (
    "change",
    "effect",
    "low",
    "high",
    "growth_rate",
    "amplitude",
    "error",
    "wape",
    "local_wape",
    "bias",
    "share_won",
)
SHOWN_METRICS = ("wape", "median_wape", "wql", "coverage", "bias")


def show(result: Tabular) -> None:
    console = _console()
    if isinstance(result, ForecastResult):
        _show_forecast(console, result, result.levels, LARGEST)
    elif isinstance(result, BacktestResult):
        _show_backtest(console, result.to_polars())
    elif isinstance(result, ExplanationResult):
        _show_explanation(console, result)
    elif isinstance(result, WhatIf):
        console.print(*result.summary())
        _show_frame(
            console, result.by_series().sort(pl.col("difference").abs(), descending=True), len(result.base.labels.keys)
        )
    elif isinstance(result, ComparisonResult):
        _show_frame(console, result.to_polars().sort(pl.nth(range(1, 1 + len(result.by))), "wape"), 1 + len(result.by))
        console.print("wape counts large series for more, and local_wape counts all alike. Lower is better.")
    elif isinstance(result, TuningResult):
        _show_frame(console, result.best_trials(LARGEST), 2)
        console.print(inert("\n".join(result.summary())))
        console.print("To keep the settings for --config, add --out FILE.toml", style="dim")
        return
    elif isinstance(result, BySeries):
        _show_frame(console, next(result.blocks()), len(result.explanation.origin.panel.labels.keys) + 1)
    elif isinstance(result, Inspection | CleanResult):
        console.print(inert("\n".join(result.summary())))
    console.print(WHOLE_TABLE, style="dim")


def show_forecast(forecast: Forecast, levels: tuple[float, ...]) -> None:
    _show_forecast(console := _console(), forecast, levels, LARGEST)
    console.print(WHOLE_TABLE, style="dim")


def show_parted(result: PartedResult, blocks: list[pl.DataFrame], scores: bool) -> None:
    console, table = _console(), pl.concat(blocks)
    console.print(repr(result).strip("<>"))
    if scores:
        _show_backtest(console, table)
    else:
        _show_frame(console, table.head(LARGEST), table.columns.index("date") + 1)
    console.print(WHOLE_TABLE, style="dim")


def show_models() -> None:
    console = _console()
    for name in MODELS:
        model = model_class(name)
        console.print(f"{name}{' (the default)' * (name == DEFAULT)}", style="bold")
        console.print(f"  {model.__doc__}")
        for setting, field in model.model_fields.items():
            if setting in Model.model_fields:
                continue
            default = "" if field.default in (None, ()) else f"={written_value(field.default)}"
            searched = f" tune tries {search}." if (search := model.searched().get(setting)) else ""
            console.print(f"    {setting + default:18} {field.description}{searched}", soft_wrap=True)
    console.print("\nChoose one with --model NAME, and change a setting with --set name=value.", style="dim")


def show_demo(examples: Iterable["Example"]) -> None:
    console = _console()
    for example in examples:
        flags = [word for name, value in example.options.items() for word in (f"--{name}", value)]
        console.rule(example.title, align="left")
        command = ["storecast", "forecast", str(example.sales), *flags, "--out", str(example.out)]
        command += ["--report", str(example.out.with_suffix(".html"))]
        console.print(inert(f"$ {shlex.join(command)}\n"), style="cyan", soft_wrap=True)
        for note in example.result.notes:
            say("note", note)
        _show_forecast(console, example.result, example.result.levels, 5)
        console.print(inert(f"Open {example.out.with_suffix('.html')} in a browser for the report.\n"), soft_wrap=True)
    console.rule("Now your own sales", align="left")
    for line in ("inspect sales.xlsx", "backtest sales.xlsx", "forecast sales.xlsx --out forecast.xlsx"):
        console.print(f"$ storecast {line}", style="cyan")


def show_sections(sections: Iterable[blocks.Section]) -> None:
    console = _console()
    console.width = console.width if console.is_terminal else 160
    for section in sections:
        if section.title:
            console.print(f"\n{section.title}", style="bold")
        for block in section.blocks:
            if isinstance(block, blocks.Table):
                rows = [[*map(str, row)] for row in block.rows]
                table = _table(block.header[: block.texts], block.header[block.texts :], rows)
                table.show_edge = False
                console.print(table)
            elif isinstance(block, blocks.Lines):
                console.print(inert("\n".join(block.lines)), soft_wrap=True)
            elif isinstance(block, blocks.Aside):
                console.print(inert(block.text), style="dim", soft_wrap=True)


def _console() -> Console:
    return Console(markup=False, highlight=False, emoji=False)


def _show_forecast(console: Console, result: Forecast, levels: tuple[float, ...], most: int) -> None:
    dates, mean, names = [*map(written, result.dates)], result.mean, [quantile_name(level) for level in levels]
    series = np.array(result.labels.keys[-1].texts()) == "series" if result.labels.stacked else slice(None)
    span = f"{dates[0]} to {dates[-1]}"
    console.print(
        f"{counted(len(mean[series]), 'series')}, {span}, by {result.model}. Total: {figure(mean[series].sum())}"
    )
    quantiles = result.quantiles(levels)
    if len(mean) == 1:
        rows = [[date, *map(figure, (mean[0, i], *quantiles[0, i]))] for i, date in enumerate(dates)]
        console.print(_table(["date"], ["forecast", *names], rows))
        return
    keys, totals = result.labels.keys, mean.sum(axis=1)
    rows = [
        [*(key.values[key.codes[i]] for key in keys), *map(figure, (totals[i], mean[i, 0], *quantiles[i, 0]))]
        for i in np.argsort(-totals, kind="stable")[:most]
    ]
    if len(rows) < len(mean):
        console.print(f"The {len(rows)} largest:")
    console.print(_table([key.name for key in keys], ["all dates", dates[0], *names], rows))


def _show_explanation(console: Console, result: ExplanationResult) -> None:
    total, rows = result.explanation.total, result.explanation.rows
    console.print(inert(name_of(result.explanation.origin.panel, rows)), style="bold")
    console.print(inert("\n".join(total.sentences)))
    shares = sorted(total.impacts.items(), key=lambda item: -item[1])
    console.print(_table(["component"], ["impact"], [[name, f"{share:.1f}%"] for name, share in shares]))
    keys = len(result.explanation.origin.panel.labels.keys)
    for table, texts in ((result.outliers, 1), (result.leaderboard, 3)) if len(rows) == 1 else ():
        if len(frame := table.to_polars()[:, keys:]):
            _show_frame(console, frame, texts)


def _show_frame(console: Console, frame: pl.DataFrame, texts: int) -> None:
    def cell(name: str, value: object) -> str:
        if isinstance(value, float):
            return f"{value:.1%}" if name in SHARES else figure(value)
        return {None: "", True: "yes", False: ""}[value] if value is None or isinstance(value, bool) else str(value)

    rows = [[cell(*item) for item in row.items()] for row in frame.head(MOST_ROWS).iter_rows(named=True)]
    console.print(_table(frame.columns[:texts], frame.columns[texts:], rows))


def _show_backtest(console: Console, scores: pl.DataFrame) -> None:
    cutoffs, summary = scores["cutoff"].unique().sort(), mean_over_cutoffs(scores)
    console.print(f"The mean of {counted(len(cutoffs), 'cutoff')}, {cutoffs[0]} to {cutoffs[-1]}")
    by = summary.columns[1 : summary.columns.index("wape")]
    summary, labels = summary.sort(*by, "wql", nulls_last=True), [*by, "model"]
    rows = [
        [
            *(str(row[name] or "") for name in labels),
            *("" if row[m] is None else f"{row[m]:.1%}" for m in SHOWN_METRICS),
        ]
        for row in summary.iter_rows(named=True)
    ]
    console.print(_table(labels, SHOWN_METRICS, rows))
    console.print("wape and wql are errors, so lower is better. coverage is that of p10..p90, and should be near 80%.")


def _table(labels: Sequence[str], figures: Sequence[str], rows: list[list[str]]) -> Table:
    caption = f"and {len(rows) - MOST_ROWS:,} more rows" if len(rows) > MOST_ROWS else None
    table = Table(box=box.SIMPLE_HEAD, caption=caption)
    for name in labels:
        table.add_column(inert(name), overflow="fold")
    for name in figures:
        table.add_column(name, justify="right", overflow="fold")
    for row in rows[:MOST_ROWS]:
        table.add_row(*map(inert, row))
    return table
