"""The charts, as plain Plotly figures: the same in a notebook and in a report."""

from collections.abc import Sequence
from html import escape
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from storecast.core.account import RESIDUAL, TREND
from storecast.core.arrays import Dates, Floats, Mask
from storecast.report.blocks import Figure

INK, MUTED, GRID, BLUE, BAND, AMBER = "#27313f", "#98a2b3", "#e9edf2", "#1d63d8", "rgba(29,99,216,0.16)", "#c2570c"
PALETTE = (BLUE, AMBER, "#0f8a6c", "#8a4fd0", "#c2367b", "#6b7a18")
_AXIS = {"gridcolor": GRID, "zerolinecolor": "#cfd6df", "automargin": True, "tickfont": {"color": "#667085"}}
TEMPLATE = {
    "layout": {
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
        "margin": {"l": 8, "r": 8, "t": 8, "b": 8},
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
        "hovermode": "x unified",
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom", "traceorder": "normal"},
        "xaxis": _AXIS | {"showgrid": False, "linecolor": "#cfd6df", "ticks": "outside", "tickcolor": "#cfd6df"},
        "yaxis": _AXIS | {"hoverformat": ",.4~r", "fixedrange": True},
    }
}
HEIGHT, PANEL_HEIGHT, AXIS_HEIGHT = 340, 104, 34
Plotted: TypeAlias = tuple[list[Figure], Figure]  # traces, and what their y axis has of its own


class History(NamedTuple):
    dates: Dates
    sales: Floats  # NaN where unknown or closed
    outliers: Mask
    disrupted: Mask
    first_shown: int  # before any zooming out


class Ahead(NamedTuple):
    dates: Dates
    mean: Floats
    low: Floats
    high: Floats


def forecast_chart(history: History, ahead: Ahead, last_year: Floats, more: Sequence[Figure] = ()) -> Figure:
    traces = [_sales(history), *_ranged(ahead, "Forecast", BLUE), *more]
    if not np.isnan(last_year).all():
        traces.append(line(ahead.dates, last_year, "Last year", MUTED, dash="dot"))
    return _figure(history, traces, [ahead.low, ahead.high, ahead.mean, last_year], ahead.dates[-1])


def backtest_chart(history: History, forecasts: dict[str, list[Ahead]]) -> Figure:
    """Each model's forecasts from each cutoff. Only the first model's have their range."""
    traces, values = [_sales(history)], []
    for number, (model, windows) in enumerate(forecasts.items()):
        for window, ahead in enumerate(windows):
            parts = _ranged(ahead, model, PALETTE[number % len(PALETTE)])[2 * bool(number) :]
            traces += [
                part | {"legendgroup": str(number), "showlegend": part["showlegend"] and not window} for part in parts
            ]
            values += [ahead.low, ahead.high] * (not number)
    return _figure(history, traces, values, history.dates[-1])


def repairs_chart(history: History, repaired: Floats) -> Figure:
    changed = ~np.isclose(repaired, history.sales, atol=0) & ~np.isnan(repaired)
    joined = np.convolve(changed, np.ones(3))[1:-1] > 0  # so that a repair meets the sales on either side
    traces = [_sales(history), line(history.dates, np.where(joined, repaired, np.nan), "Repaired", BLUE, gaps=True)]
    return _figure(history, traces, [repaired], history.dates[-1])


def components_chart(dates: Dates, components: dict[str, Floats], periods: int, first_shown: int) -> Figure:
    """A panel for each. The horizon, which begins after `periods` of the dates, is shaded."""
    colours = {TREND: INK, RESIDUAL: MUTED}
    figure = panels(
        {name: ([line(dates, y, name, colours.get(name, BLUE), 1.3)], {}) for name, y in components.items()}, {}
    )
    if first_shown:
        figure["layout"]["xaxis"]["range"] = [_moment(dates[first_shown]), _moment(dates[-1])]
    figure["layout"]["shapes"] = [_shade(dates[max(periods - 1, 0)], dates[-1], "rgba(29,99,216,0.07)")]
    return figure


def panels(timed: dict[str, Plotted], others: dict[str, Plotted]) -> Figure:
    """One under another, by title. The `timed` share their dates, and each of the `others` has an x axis of its own."""
    others = {title: each for title, each in others.items() if each[0]}
    height, top, traces = PANEL_HEIGHT * len(timed) + (PANEL_HEIGHT + AXIS_HEIGHT) * len(others), 1.0, []
    layout: dict[str, Any] = {"height": 40 + height, "showlegend": False, "hoversubplots": "axis", "annotations": []}
    for number, (name, (own, axis)) in enumerate((timed | others).items(), 1):
        suffix, share = "" if number == 1 else number, PANEL_HEIGHT / height
        top -= AXIS_HEIGHT / height * (name in others)
        layout[f"yaxis{suffix}"] = {"domain": [max(top - 0.94 * share, 0), top - 0.22 * share], "nticks": 4} | axis
        title = {"text": f"<b>{_plain(name)}</b>", "x": 0, "y": top, "xanchor": "left", "yanchor": "top"}
        layout["annotations"].append(title | {"xref": "paper", "yref": "paper", "showarrow": False})
        x_suffix, top = suffix if name in others else "", top - share
        layout[f"xaxis{x_suffix}"] = {"anchor": f"y{suffix}"} | ({"nticks": 8, "tickangle": 0} if x_suffix else {})
        layout[f"yaxis{suffix}"]["anchor"] = f"x{x_suffix}"
        traces += [trace | {"xaxis": f"x{x_suffix}", "yaxis": f"y{suffix}"} for trace in own]
    return {"data": traces, "layout": layout}


def comparison_chart(history: History, dates: Dates, forecasts: dict[str, Floats]) -> Figure:
    return _figure(history, [_sales(history), *_lines(dates, forecasts)], [*forecasts.values()], history.dates[-1])


def errors_chart(errors: dict[str, Floats], x: Any, title: str = "") -> Figure:
    yaxis = {"tickformat": ".0%", "hoverformat": ".1%", "rangemode": "tozero"}
    return {"data": _lines(x, errors), "layout": {"height": 280, "xaxis": {"title": {"text": title}}, "yaxis": yaxis}}


def for_notebook(figure: Figure, title: str) -> Any:
    from plotly.graph_objects import Figure as Plot

    heading = {
        "title": {"text": _plain(title), "x": 0.01, "y": 1, "yanchor": "top", "pad": {"t": 12}},
        "margin": {"t": 70},
    }
    layout = figure["layout"] | heading | {"template": TEMPLATE, "height": figure["layout"]["height"] + 70}
    return Plot({"data": figure["data"], "layout": layout})


def _plain(text: str) -> str:
    """Plotly reads tags in a name."""
    return escape(text, quote=False)


def line(
    x: Any, y: Floats, name: str, colour: str, width: float = 2, dash: str = "solid", gaps: bool = False
) -> Figure:
    style = {"color": colour, "width": width, "dash": dash}
    mode = "lines+markers" if np.count_nonzero(~np.isnan(y)) < 4 else "lines"
    line = {"type": "scatter", "mode": mode, "x": x, "y": y, "name": _plain(name), "line": style}
    return line | {"connectgaps": not gaps, "showlegend": True, "cliponaxis": False}


def _lines(x: Any, named: dict[str, Floats]) -> list[Figure]:
    return [line(x, y, name, PALETTE[number % len(PALETTE)]) for number, (name, y) in enumerate(named.items())]


def _sales(history: History) -> Figure:
    return line(history.dates, np.where(history.outliers, np.nan, history.sales), "Sales", INK, width=1.4)


def _ranged(ahead: Ahead, name: str, colour: str) -> list[Figure]:
    low, high = (line(ahead.dates, y, label, BAND, 0) for y, label in ((ahead.low, "p10"), (ahead.high, "p90")))
    hidden = {"showlegend": False}
    return [
        low | hidden,
        high | hidden | {"fill": "tonexty", "fillcolor": BAND},
        line(ahead.dates, ahead.mean, name, colour),
    ]


def _shade(start: np.datetime64, end: np.datetime64, colour: str) -> Figure:
    box = {"type": "rect", "x0": _moment(start), "x1": _moment(end), "yref": "paper", "y0": 0, "y1": 1}
    return box | {"fillcolor": colour, "line": {"width": 0}, "layer": "below"}


def _moment(date: np.datetime64) -> str:
    return str(date.astype("M8[m]"))


def _figure(history: History, traces: list[Figure], others: Sequence[Floats], end: np.datetime64) -> Figure:
    """The scale is that of the sales that are believed, and an outlier beyond it is drawn at its edge."""
    values = np.concatenate([history.sales[~history.outliers], *others, [0]])
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    room = 0.06 * (high - low) or 1
    if history.outliers.any():
        wild = history.sales[history.outliers]
        marker = {"color": AMBER, "size": 8, "symbol": "diamond"}
        at = {"x": history.dates[history.outliers], "y": wild.clip(low, high + room / 2), "customdata": wild}
        told = {"hovertemplate": "%{customdata:,.4~r}", "cliponaxis": False}
        traces.append({"type": "scatter", "mode": "markers", "name": "Outlier", "marker": marker} | at | told)
    edges = np.flatnonzero(np.diff(history.disrupted, prepend=False, append=False)).reshape(-1, 2)
    shapes = [
        _shade(
            history.dates[max(start - 1, 0)], history.dates[min(stop, len(history.dates) - 1)], "rgba(194,87,12,0.12)"
        )
        | {"name": "Disruption", "showlegend": not number}
        for number, (start, stop) in enumerate(edges)
    ]
    layout: dict[str, Any] = {
        "height": HEIGHT,
        "shapes": shapes,
        "yaxis": {"range": [low - room * (low < 0), high + room]},
    }
    if history.first_shown:
        layout["xaxis"] = {"range": [_moment(history.dates[history.first_shown]), _moment(end)]}
    return {"data": traces, "layout": layout}
