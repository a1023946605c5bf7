"""Series that are only the sum of others."""

import numpy as np

from storecast.core.arrays import Mask, sum_rows
from storecast.core.labels import Label, Labels
from storecast.core.panel import Panel
from storecast.tables.log import Log
from storecast.tables.words import TOTAL, says

TOLERANCE = 0.15


def without_totals(panel: Panel, log: Log) -> Panel:
    """A label such as "Total" is left out if its sales are those of the rest. It may also be a shop's real name."""
    kept, suspects = np.ones(len(panel), bool), np.zeros(len(panel), bool)
    for key in panel.labels.keys:
        named = np.array([says(value, TOTAL) for value in key.values])[key.codes]
        if not named.any() or not (parts := kept & ~named).any():
            continue
        # Each total may stand for all of the rest, as "Grand Total" does, or all together may, as subtotals do.
        others = [np.array([says(value, TOTAL) or not value for value in k.values])[k.codes] for k in panel.labels.keys]
        leaves = parts & ~np.logical_or.reduce(others)
        singles = [named & (key.codes == code) for code in np.unique(key.codes[named])]
        for total in [*singles, None]:
            total = named & kept if total is None else total & kept
            if total.any() and any(_adds_up(panel, total, rest) for rest in (parts, leaves)):
                kept &= ~total
        suspects |= named
    if len(stays := np.flatnonzero(suspects & kept)):
        names = [panel.labels.describe(int(row)) for row in stays]
        log.note("named_total", "named like a total, but not the sum of the others, and so a series", names)
    if kept.all():
        return panel
    names = [panel.labels.describe(int(row)) for row in np.flatnonzero(~kept)]
    log.note("total_series", "totals that stand beside their parts were left out, so that nothing counts twice", names)
    return panel.take(np.flatnonzero(kept))


def outline_of(panel: Panel) -> Panel:
    """All that `without_totals` needs of a partition: the series that are named like totals, and the rest as a few."""
    keys, rows = panel.labels.keys, len(panel)
    named, blank = (
        np.logical_or.reduce([np.zeros(rows, bool), *(np.array([*map(test, key.values)])[key.codes] for key in keys)])
        for test in (lambda value: says(value, TOTAL), lambda value: not value)
    )
    lumps = np.where(named, 4 + np.arange(rows), 2 * blank + np.arange(rows) % 2)
    first, groups = np.unique(lumps, return_index=True, return_inverse=True)[1:]
    sums, known = (
        sum_rows(each, groups, len(first)) for each in (np.nan_to_num(panel.sales), panel.sales == panel.sales)
    )
    labels = Labels(len(first), tuple(Label.of(key.name, key.take(first).texts()) for key in keys))
    return Panel(panel.calendar, labels, np.where(known > 0, sums, np.nan), np.zeros(sums.shape, bool))


def _adds_up(panel: Panel, total: Mask, parts: Mask) -> bool:
    whole, summed = np.nansum(panel.sales[total], axis=0), np.nansum(panel.sales[parts], axis=0)
    error = np.abs(whole - summed)[whole != 0].sum()  # a total may have come with only some of the files
    if np.count_nonzero(whole) == 1:  # a footer that has been given the last date holds the sum of all dates
        error = min(error, abs(whole.sum() - summed.sum()))
    return bool(parts.sum() > 1 and whole.any() and error <= TOLERANCE * np.abs(whole).sum())
