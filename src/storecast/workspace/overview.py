"""A workspace's status as the sections of a page, which the terminal shows too."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from storecast.core.errors import InputError
from storecast.core.notes import figure
from storecast.models.loading import load
from storecast.report.blocks import Aside, Block, Lines, Section, Table, percent
from storecast.workspace.exporting import issued_values
from storecast.workspace.issued import Shape
from storecast.workspace.status import Status

LAST, STEPS_SHOWN = 6, 8
ACCURACY = (
    "Of the forecasts that were issued. Coverage is of p10 to p90, and should be near 80%. Skill is the share of the "
    "error of last year's values that was saved, and swing the change from the run before."
)


def sections(status: Status) -> list[Section]:
    made = [Section("", [Lines(status.headlines())])]
    if status.latest:
        made.append(Section("Alerts", [Lines([*map(str, status.alerts)]) if status.alerts else Aside("None.")]))
        made.append(Section("Accuracy so far", accuracy_blocks(status.accuracy)))
    if len(status.overrides):
        made.append(Section("Overrides", [_overrides(status.overrides.filter(pl.col("withdrawn_at").is_null()))]))
    published = status.published and status.published.id
    runs = [
        [
            str(run["run"]),
            state_of(run, published),
            f"{run['at']:%Y-%m-%d %H:%M}",
            run["cutoff"] or "",
            share(run["historical_wape"]),
        ]
        for run in status.runs.tail(LAST).reverse().iter_rows(named=True)
    ]
    batches = [
        [
            str(each["batch"]),
            each["kind"] if each["state"] == "kept" else "removed",
            each["name"],
            each["first"],
            each["last"],
            f"{each['rows']:,}",
        ]
        for each in status.batches.tail(LAST).reverse().iter_rows(named=True)
    ]
    made += [Section("Last runs", [Table(["Run", "State", "At (UTC)", "Cutoff", "Historical WAPE"], runs, 3)])] * bool(
        runs
    )
    return made + [
        Section("Last batches", [Table(["Batch", "Of", "From", "First", "Last", "Rows"], batches, 3)])
    ] * bool(batches)


def state_of(run: dict[str, Any], published: int | None) -> str:
    return "published" if run["run"] == published else "superseded" if run["issued_at"] else str(run["state"])


def share(value: float | None, signed: bool = False) -> str:
    return percent(np.nan if value is None else value, signed)


def accuracy_blocks(accuracy: pl.DataFrame) -> list[Block]:
    if accuracy.is_empty():
        return [Aside("No sales have come in yet for any forecast that was issued.")]
    shown = np.unique(np.geomspace(1, len(accuracy), STEPS_SHOWN).round().astype(np.int64) - 1)
    rows = [
        [str(ahead), f"{dates:,}", share(wape), share(bias, True), share(coverage), share(skill, True), share(swing)]
        for ahead, dates, wape, bias, coverage, skill, swing in (
            accuracy[shown] if len(accuracy) > STEPS_SHOWN else accuracy
        ).rows()
    ]
    return [Table(["Ahead", "Dates", "WAPE", "Bias", "Coverage", "Skill", "Swing"], rows), Aside(ACCURACY)]


def change_of(override: dict[str, Any]) -> str:
    dates = " to ".join(dict.fromkeys((override["first"], override["last"])))
    return (
        f"× {override['scale']:g}, {dates}" if override["value"] is None else f"= {figure(override['value'])}, {dates}"
    )


def verdict_of(override: dict[str, Any]) -> str:
    if override["helped"] is None:
        return "no sales yet"
    errors = f": off by {share(override['wape'])}, the model by {share(override['model_wape'])}"
    return ("helped" if override["helped"] else "did not help") + errors * (override["wape"] is not None)


def _overrides(overrides: pl.DataFrame) -> Block:
    rows = [
        [str(each["override"]), each["series"], change_of(each), each["reason"], verdict_of(each)]
        for each in overrides.tail(5 * LAST).reverse().iter_rows(named=True)
    ]
    return Table(["No.", "Series", "Change", "Reason", "Result"], rows, 5) if rows else Aside("None stands.")


def write_status_report(status: Status, path: Path) -> None:
    """The published forecast's own report, under the status. A run whose model has been pruned has only its figures."""
    from dataclasses import replace

    from storecast.report.catalogue import Catalogue
    from storecast.report.document import Report, write_report
    from storecast.report.forecast import forecast_report

    if not (run := status.published):
        raise InputError("nothing is published yet, so there is nothing to report on.", "Make a run first.")
    own, shape = sections(status), Shape(**run.shape)
    worst = status.checks.filter(pl.col("by") != "all", pl.col("series") > 0).sort(
        pl.col("usual") - pl.col("historical_wape")
    )
    rows = [[f"{by} {group}", *map(share, figures)] for by, group, _, *figures in worst.head(2 * LAST).rows()]
    own[3:3] = [
        Section("Furthest from the usual", [Table(["Group", "Historical WAPE", "Usual", "Limit"], rows)])
    ] * bool(rows)
    try:
        result = load(status.store.model_path(run.id)).forecast()
    except InputError:
        labels, values = issued_values(status.store, run, status.store.known_layout())
        totals, rows_of = values[..., 0].sum(axis=1), np.arange(len(labels))
        catalogue = Catalogue(labels, rows_of, totals, {f"Next {shape.horizon}": totals}, {}, "")
        report = Report("Workspace", f"Run {run.id}", f"by {run.model}", own, (), catalogue, rows_of[:0], ())
    else:
        report = forecast_report(result.origin, np.arange(shape.series), result.notes, "Workspace")
        first, *rest = report.sections
        unchanged = [Aside("Charts and totals are the model's own, with no overrides.")] * bool(len(status.overrides))
        report = replace(
            report, sections=[*own[:2], replace(first, blocks=[*first.blocks, *unchanged]), *own[2:], *rest]
        )
    write_report(report, path)
