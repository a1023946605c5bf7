"""The chart and the report of a comparison."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from storecast.core.arrays import Floats, Ints
from storecast.core.notes import Note, counted
from storecast.evaluation.comparison import Comparison
from storecast.report.blocks import Aside, Bars, Beside, Chart, Figure, Link, Row, Section, Table, amount, percent
from storecast.report.catalogue import Catalogue
from storecast.report.charts import History, comparison_chart, errors_chart, for_notebook
from storecast.report.document import Report
from storecast.report.history import history_of, name_of

APART, MOST_GROUPS = 15, 60
HINT = "For the page of another, run storecast compare with --where and --report."
MEANING = (
    "The error is the sum of all misses over the sum of the sales (WAPE), so large series count for more. "
    "The local error is the mean of each series' own."
)


def plot_comparison(comparison: Comparison, rows: Ints) -> Any:
    return for_notebook(_chart(comparison, rows), name_of(comparison.panel, rows))


def comparison_report(comparison: Comparison, by: Sequence[str], notes: Sequence[Note]) -> Report:
    panel, rows, names = comparison.panel, comparison.rows, comparison.names
    sold, periods = np.nansum(np.abs(comparison.actual[rows]), axis=1), comparison.actual.shape[1]
    errors = comparison.scores(rows, np.arange(len(rows)))["wape"]
    stakes = np.nan_to_num(np.ptp(errors, axis=0) if len(names) > 1 else errors[0]) * sold
    apart = [i for i in np.argsort(-stakes, kind="stable")[:APART].tolist() if stakes[i] > 0]
    percents = {f"Error of {name}": each for name, each in zip(names, errors, strict=True)}
    catalogue = Catalogue(panel.labels, rows, sold, {"Sales": sold}, percents, HINT)
    detailed = catalogue.detailed(apart, (3 + len(names)) * periods)

    def pages() -> Iterator[list[Section]]:
        for row in detailed[:, None]:
            yield _page(comparison, row)

    sections = _page(comparison, rows)
    if by and len(rows) > 1:
        sections.append(_by_group(comparison, by, sold))
    if len(rows) > 1 and apart:
        table: list[Row] = [
            [Link(panel.labels.describe(rows[i]), int(rows[i])), amount(sold[i]), *map(percent, errors[:, i])]
            for i in apart
        ]
        title = "Where their errors differ most" if len(names) > 1 else "Series that need a look"
        sections.append(Section(title, [Table(["Series", "Sales", *names], table)]))
    if periods > 1:
        missed, volume = (
            np.nansum(np.abs(comparison.forecasts - comparison.actual), axis=1),
            np.nansum(np.abs(comparison.actual), axis=0),
        )
        by_date = dict(zip(names, missed / np.where(volume > 0, volume, np.nan), strict=True))
        dates = panel.calendar.dates(comparison.first, comparison.first + periods)
        sections.append(
            Section("Error by date", [Chart(errors_chart(by_date, dates), "Each forecast's error by date")])
        )
    first, last = (panel.calendar.date(comparison.first + period) for period in (0, periods - 1))
    subtitle = f"{counted(len(names), 'forecast')} against the sales, {first} to {last}"
    title = name_of(panel.take(rows), np.arange(len(rows)))
    return Report("Comparison", title, subtitle, sections, notes, catalogue, detailed, pages())


def _page(comparison: Comparison, rows: Ints) -> list[Section]:
    scores = {name: each[:, 0] for name, each in comparison.scores(rows, np.zeros(len(rows), np.int64)).items()}

    def bars(title: str, values: Floats) -> Bars:
        return Bars(title, dict(zip(comparison.names, np.nan_to_num(values).tolist(), strict=True)))

    shown = (
        {"Error": "wape", "Local error": "local_wape", "Series won": "share_won"}
        if len(rows) > 1
        else {"Error": "wape"}
    )
    table: list[Row] = [
        [name, *(percent(scores[score][i]) for score in shown.values()), percent(scores["bias"][i], signed=True)]
        for i, name in enumerate(comparison.names)
    ]
    verdict = Table(["Forecast", *shown, "Bias"], table, marked=int(np.nan_to_num(scores["wape"], nan=np.inf).argmin()))
    chart = Chart(_chart(comparison, rows), "The sales and each forecast")
    if len(rows) == 1:
        return [Section("", [verdict, chart])]
    beside = Beside([bars("Error", scores["wape"]), bars("Series won", scores["share_won"])])
    return [
        Section("", [*[beside] * (len(table) > 1), verdict, Aside(MEANING)]),
        Section("The total of what was compared", [chart]),
    ]


def _by_group(comparison: Comparison, by: Sequence[str], sold: Floats) -> Section:
    groups, group_of = comparison.panel.labels.take(comparison.rows).grouped(by)
    scores, sales = comparison.scores(comparison.rows, group_of), np.bincount(group_of, sold)
    shown = np.sort(np.argsort(-sales, kind="stable")[:MOST_GROUPS]).tolist()
    table: list[Row] = [
        [groups.describe(i), f"{scores['series'][0, i]:,.0f}", amount(sales[i]), *map(percent, scores["wape"][:, i])]
        for i in shown
    ]
    cut = [Aside(f"The {len(shown)} largest of {len(groups):,}. --out writes them all.")] * (len(shown) < len(groups))
    return Section(
        f"Error by {' and '.join(by)}", [Table(["Group", "Series", "Sales", *comparison.names], table), *cut]
    )


def _chart(comparison: Comparison, rows: Ints) -> Figure:
    """One series has its earlier sales too. A total has only the cells that are compared, so that it is fair."""
    panel, stop = comparison.panel, comparison.first + comparison.actual.shape[1]
    dates, known = panel.calendar.dates(comparison.first, stop), ~np.isnan(comparison.actual[rows]).all(axis=0)
    forecasts = np.where(known, np.nansum(comparison.forecasts[:, rows], axis=1), np.nan)
    if len(rows) == 1:
        start = max(comparison.first - 2 * len(dates), 0)
        history = history_of(panel.take(rows).until(stop), np.zeros((1, stop), np.uint8), np.arange(1), start)
    else:
        none = np.zeros(len(dates), bool)
        history = History(dates, np.where(known, np.nansum(comparison.actual[rows], axis=0), np.nan), none, none, 0)
    return comparison_chart(history, dates, dict(zip(comparison.names, forecasts, strict=True)))
