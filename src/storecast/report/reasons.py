"""The part of a page that says why: sentences, impacts, components, outliers and the leaderboard."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from storecast.cleaning.record import Reason
from storecast.core.account import RESIDUAL, Entry
from storecast.core.arrays import Floats, Mask
from storecast.explanation.breakdown import Breakdown, impacts
from storecast.explanation.explanation import Explanation, told
from storecast.explanation.origin import Origin
from storecast.report.blocks import Aside, Bars, Beside, Block, Chart, Figure, Lines, Section, Table, amount, percent
from storecast.report.charts import components_chart, for_notebook
from storecast.report.history import first_view, name_of
from storecast.report.workings import workings_section

MOST_CELLS, SAMPLE_CELLS = 1_500_000, 250_000  # that are broken down for a total, and that stand in for more
MOST_OUTLIERS = 12
SLIGHT = 0.05  # the impact, in percent, under which a component gets no chart


def plot_components(explanation: Explanation) -> Any:
    components, origin = explanation.total.components, explanation.origin
    trading = np.any([part != 0 for part in components.values()], axis=0)
    return for_notebook(_chart(origin, components, trading, 0), name_of(origin.panel, explanation.rows))


def series_reasons(explanation: Explanation, start: int) -> Iterator[list[Section]]:
    for breakdown in explanation.breakdowns():
        for row, lines in enumerate(told(breakdown)):
            components = {name: part[row] for name, part in breakdown.believed.items() if part[row].any()}
            chart = _chart(explanation.origin, components, breakdown.trading[row], start) if components else None
            sections = _why(lines[1:], components, chart)
            sections += _outliers(breakdown, row) + _leaderboard(breakdown.account.leaderboards[row])
            if make := breakdown.account.workings[row]:
                sections.append(workings_section(make(), breakdown.account.gains, row, breakdown.panel.calendar))
            yield sections


def total_reasons(explanation: Explanation, start: int) -> list[Section]:
    origin, rows = explanation.origin, explanation.rows
    if len(rows) * origin.panel.periods <= MOST_CELLS:
        components = {name: part for name, part in explanation.total.components.items() if part.any()}
        trading = np.any([part != 0 for part in components.values()], axis=0)
        chart = _chart(origin, components, trading, start) if components else None
        return _why(explanation.total.sentences[1:], components, chart)
    sample = np.sort(np.random.default_rng(0).permutation(rows)[: max(SAMPLE_CELLS // origin.panel.periods, 20)])
    total = Explanation(origin, sample).total
    (why,) = _why(total.sentences[1:], total.components, None)
    return [Section(why.title, [Aside(f"From a random sample of {len(sample):,} series."), *why.blocks])]


def _why(lines: list[str], components: dict[str, Floats], chart: Figure | None) -> list[Section]:
    shares = {name: float(share) / 100 for name, share in impacts(components).items() if share >= SLIGHT}
    bars = Bars("Impact", dict(sorted(shares.items(), key=lambda item: -item[1])), [RESIDUAL])
    sections = [Section("Why this forecast?", [Beside([Lines(lines), bars]) if shares else Lines(lines)])]
    if chart:
        note = Aside("The components add up to the sales, and in the shaded horizon to the forecast.")
        sections.append(Section("Components", [Chart(chart, "Each component over time"), note]))
    return sections


def _chart(origin: Origin, components: dict[str, Floats], trading: Mask, start: int) -> Figure:
    periods, shares = origin.panel.periods, impacts(components)
    shown = {
        name: np.where(trading, part, np.nan)[start:] for name, part in components.items() if shares[name] >= SLIGHT
    }
    if RESIDUAL in shown:
        shown[RESIDUAL][periods - start :] = np.nan
    dates, fine = origin.panel.calendar.dates(start, len(trading)), origin.panel.calendar.step in ("hour", "day")
    first = first_view(origin.panel, periods - start, len(trading) - periods) * fine
    return components_chart(dates, shown, periods - start, first)


def _outliers(breakdown: Breakdown, row: int) -> list[Section]:
    panel, found = breakdown.panel, np.flatnonzero(breakdown.outliers[row])[::-1]
    rows = [
        [
            panel.calendar.date(period),
            "Set aside" if breakdown.set_aside[row, period] == Reason.OUTLIER else "Kept",
            amount(panel.sales[row, period]),
            amount(breakdown.expected[row, period]),
        ]
        for period in found[:MOST_OUTLIERS].tolist()
    ]
    blocks: list[Block] = [Table(["Date", "", "Sales", "Expected"], rows, 2)]
    blocks += [Aside(f"The latest {MOST_OUTLIERS} of {len(found):,}.")] * (len(found) > MOST_OUTLIERS)
    return [Section("Outliers", blocks)] if rows else []


def _leaderboard(board: tuple[Entry, ...]) -> list[Section]:
    if len(board) < 2:
        return []
    rows = [[f"{e.model}: {e.trend}", ", ".join(e.cycles) or "none", str(e.order), percent(e.error)] for e in board]
    header = ["Model", "Cycles", "AR order", "MAPE" if board[0].measure == "mape" else "Scaled error"]
    rule = "Each was fitted on the first 75% of the sales and judged on the rest. The simpler wins a near tie."
    return [Section("The contest", [Table(header, rows, 2, [e.chosen for e in board].index(True)), Aside(rule)])]
