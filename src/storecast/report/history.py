"""The sales that a chart shows: those of one series, or of several together."""

from dataclasses import replace

import numpy as np

from storecast.cleaning.record import Reason
from storecast.core.arrays import Floats, Ints
from storecast.core.panel import Panel
from storecast.core.threads import blocks
from storecast.explanation.origin import Origin
from storecast.report.charts import History

HELD = {"hour": 24 * 42, "day": 430, "week": 160}  # periods in a chart; 96 of longer ones
FIRST_VIEW = 4  # horizons of history


def window(panel: Panel, horizon: int) -> int:
    """The first period that a chart holds."""
    return max(panel.periods - max(HELD.get(panel.calendar.step, 96), 2 * horizon), 0)


def first_view(panel: Panel, held: int, horizon: int) -> int:
    """The first of the periods held that a chart shows before any zooming out."""
    year = 0 if panel.calendar.step in ("hour", "day") else 3 * panel.calendar.year_lag // 2
    return max(held - max(FIRST_VIEW * horizon, year, 4 * panel.calendar.facts.season * (not year), 24), 0)


def history_of(panel: Panel, set_aside: Ints, rows: Ints, start: int, horizon: int = 0) -> History:
    """In a total, an outlier counts as the value before it."""
    dates = panel.calendar.dates(start, panel.periods)
    first = first_view(panel, len(dates), horizon) if horizon else 0
    if len(rows) == 1:
        reasons = set_aside[rows[0], start:]
        first *= not np.isnan(panel.sales[rows[0], start + first :]).all()
        return History(
            dates, panel.sales[rows[0], start:], reasons == Reason.OUTLIER, reasons == Reason.DISRUPTION, first
        )
    total, known, disrupted = np.zeros((3, len(dates)))
    for block in blocks(len(rows), 2000):
        sales, reasons = panel.sales[rows[block], start:], set_aside[rows[block], start:]
        series, periods = np.nonzero(reasons == Reason.OUTLIER)
        sales[series, periods] = np.nan
        sales[series, periods] = sales[series, (periods - 1).clip(0)]
        total, known = total + np.nansum(sales, axis=0), known + (~np.isnan(sales)).sum(axis=0)
        disrupted += (reasons == Reason.DISRUPTION).sum(axis=0)
    return History(dates, np.where(known > 0, total, np.nan), np.zeros(len(dates), bool), 3 * disrupted > known, first)


def a_year_before(origin: Origin, rows: Ints) -> Floats:
    """(rows, horizon): last year's sales, where they are known and believed."""
    panel, first = origin.panel, max(origin.panel.periods - origin.panel.calendar.year_lag, 0)
    year = replace(panel, sales=panel.sales[rows, first:], closed=panel.closed[rows, first:])
    return year.without(origin.set_aside[rows, first:]).last_year(len(origin.forecast.dates))


def name_of(panel: Panel, rows: Ints) -> str:
    """Of one series, of a group by what its members share, or of all."""
    if len(rows) == len(panel):
        return panel.labels.describe(0) or panel.source.target[0] if len(rows) == 1 else f"All {len(rows):,} series"
    if len(rows) == 1:
        return panel.labels.describe(int(rows[0]))
    shared = [label for label in panel.labels.columns if (label.codes[rows] == label.codes[rows[0]]).all()]
    names = [f"{label.name} {label.values[label.codes[rows[0]]]}" for label in shared if len(label.values) > 1]
    return f"{' / '.join(names[:2])}{': ' * bool(names)}{len(rows):,} series"
