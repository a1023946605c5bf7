"""The inside of a series' Bayesian fit: its change points, trend, seasons, effects and convergence."""

from typing import Any

import numpy as np

from storecast.core.account import Gain
from storecast.core.calendar import Calendar
from storecast.core.workings import Z_90, Workings
from storecast.report.blocks import Aside, Block, Chart, Figure, Section, Table, percent
from storecast.report.charts import AMBER, BLUE, INK, MUTED, PALETTE, for_notebook, line, panels

TREND_POINTS = 40
LEGEND = (
    "The trend may bend at each candidate date, shown with its 90% credible interval. A change point is selected, in "
    "orange, if its direction is 80% sure. Slopes are a year's, as a share of the recent sales."
)


def plot_workings(workings: Workings, calendar: Calendar, title: str) -> Any:
    return for_notebook(_chart(workings, calendar), title)


def workings_section(workings: Workings, gains: tuple[Gain, ...], row: int, calendar: Calendar) -> Section:
    blocks: list[Block] = [
        Chart(_chart(workings, calendar), "The trend, its change points, the seasons and the ELBO"),
    ]
    year, chosen = calendar.periods_a_year, np.flatnonzero(workings.selected)
    changes = [
        [calendar.date(round(workings.knots[i])), *_interval(year * workings.bends[i], year * workings.bend_spread[i])]
        for i in chosen
    ]
    effects = [
        [gain.name + " (for each unit)" * (not gain.flag), *_interval(gain.share[row], gain.doubt[row])]
        for gain in gains
        if gain.doubt[row]
    ]
    for header, rows in ((["Change point", "Change in slope"], changes), (["Influencer", "Effect"], effects)):
        blocks += [Table([*header, "90% credible interval"], rows)] * bool(rows)
    return Section("Inside the fit", [*blocks, Aside(LEGEND)])


def _interval(mean: float, spread: float) -> list[str]:
    low, high = (percent(mean + side * Z_90 * spread, signed=True) for side in (-1, 1))
    return [percent(mean, signed=True), f"{low} to {high}"]


def _chart(workings: Workings, calendar: Calendar) -> Figure:
    year, dates, knots = (
        calendar.periods_a_year,
        calendar.dates(0, workings.periods),
        np.ceil(workings.knots).astype(int),
    )
    turns = np.array([*knots, *workings.shifts], int)
    at = np.unique(np.r_[np.linspace(0, workings.periods - 1, TREND_POINTS).astype(int), turns, turns - 1].clip(0))
    trend, colours = workings.trend(at + 0.0), np.where(workings.selected, AMBER, MUTED).tolist()
    spread = {"array": Z_90 * year * workings.bend_spread, "color": MUTED, "thickness": 1, "width": 0}
    bends = {
        "type": "scatter",
        "mode": "markers",
        "name": "Change in slope",
        "x": dates[knots],
        "y": year * workings.bends,
    }
    waves = [
        {
            "type": "bar",
            "name": season,
            "x": [f"{season} {order}" for name, order in workings.amplitudes if name == season],
            "y": np.array([size for (name, _), size in workings.amplitudes.items() if name == season]),
            "marker": {"color": PALETTE[number]},
        }
        for number, season in enumerate(dict.fromkeys(name for name, _ in workings.amplitudes))
    ]
    share, stairs = {"tickformat": ".0%", "hoverformat": ".1%"}, {"line": {"color": BLUE, "width": 1.5, "shape": "hv"}}
    return panels(
        {
            "Trend": ([line(dates[at], trend.sales, "Trend", INK)], {}),
            "Growth rate": ([line(dates[at], year * trend.growth, "Growth rate", BLUE) | stairs], share),
            "Offset": ([line(dates[at], trend.offset, "Offset", BLUE) | stairs], share),
            "Candidate change points": ([bends | {"marker": {"color": colours, "size": 7}, "error_y": spread}], share),
        },
        {
            "Amplitude of each seasonal wave": (waves, {"tickformat": ".2~%", "hoverformat": ".2%"}),
            "ELBO by sweep": (
                [line([f"sweep {i + 1}" for i in range(len(workings.elbo))], workings.elbo, "ELBO", BLUE)],
                {},
            ),
        },
    )
