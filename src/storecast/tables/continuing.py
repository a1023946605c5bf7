"""Newer sales, read as the earlier ones were, and laid over them."""

from dataclasses import replace
from typing import Any

import numpy as np

from storecast.core.merging import merge
from storecast.core.panel import Panel
from storecast.tables.absence import LATE_DAYS, unreported
from storecast.tables.options import ReadOptions
from storecast.tables.reading import panel_of, read_sales, with_beside

BESIDE = ("future", "events", "disruptions")
HABIT = 60  # periods that show how often each series has a row


def continued(known: Panel, sales: Any, options: ReadOptions, cutoff: np.datetime64 | None = None) -> Panel:
    """The files beside the sales are laid over the whole history, since they may tell of any of it."""
    own = ReadOptions(**{name: value for name, value in options.given().items() if name not in BESIDE})
    newer = panel_of(sales, own, cutoff) if isinstance(sales, Panel) else read_sales(sales, own, cutoff, known).panel
    merged = merge(known, newer)
    if (options.absent or known.source.absent or newer.source.absent) == "zero":
        offset = int(merged.calendar.positions(newer.calendar.dates(0, 1))[0])
        late = max(round(LATE_DAYS / merged.calendar.facts.days), 2)
        merged = _with_zeros(merged, max(offset, known.periods - late), offset + newer.periods)
    return with_beside(merged, options)


def _with_zeros(panel: Panel, start: int, stop: int) -> Panel:
    """A short file cannot show by itself which known series it leaves out for having sold nothing."""
    if start >= stop:
        return panel
    first = max(start - HABIT, 0)
    sales = panel.sales[:, first:stop]
    silent = unreported((sales > 0) | (sales < 0), panel.labels, panel.calendar, None)
    begun = np.logical_or.accumulate(~np.isnan(sales) | panel.closed[:, first:stop], axis=1)
    absent = np.isnan(sales) & begun & ~silent & ~panel.closed[:, first:stop]
    if panel.sold_out:
        absent &= np.isnan(panel.sold_out.values(first, stop))
    panel.sales[:, start:stop][absent[:, start - first :]] = 0
    return replace(panel, source=replace(panel.source, absent="zero"))
