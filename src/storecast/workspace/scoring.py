"""Scoring the forecasts that were really issued, and the overrides, as their sales arrive or are corrected."""

from dataclasses import dataclass
from typing import Any
from zlib import crc32

import numpy as np
from sqlalchemy import Connection

from storecast.core.arrays import Floats, Ints
from storecast.core.calendar import written
from storecast.core.labels import Labels
from storecast.core.quantiles import QUANTILES
from storecast.core.threads import blocks
from storecast.models.fitted import FittedModel
from storecast.workspace import schema
from storecast.workspace.database import set_fact
from storecast.workspace.issued import Shape, read_values
from storecast.workspace.layout import Layout
from storecast.workspace.overrides import cells_of, standing
from storecast.workspace.store import Store

ROWS_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Scored:
    stamps: dict[str, list[float]]  # of each date's sales, to tell when they change
    stale: list[str]  # the dates whose scores are replaced
    scores: list[dict[str, Any]]
    verdicts: list[dict[str, Any]]

    def save(self, connection: Connection) -> None:
        for table, rows in ((schema.scores, self.scores), (schema.verdicts, self.verdicts)):
            for some in blocks(len(self.stale), 1000):
                connection.execute(table.delete().where(table.c.date.in_(self.stale[some])))
            if rows:
                connection.execute(table.insert(), rows)
        set_fact(connection, "scored", self.stamps)


def score_issued(store: Store, fitted: FittedModel, layout: Layout) -> Scored:
    panel, spans = fitted.panel, {}
    for run in store.issued():
        shape = Shape(**run.shape)
        if (start := shape.start_in(panel.calendar)) is not None and start < panel.periods:
            spans[run.id] = range(start, start + shape.horizon)
    first = max(min((span.start for span in spans.values()), default=panel.periods), 0)
    names, before = [*map(written, panel.calendar.dates(first, panel.periods))], store.database.fact("scored") or {}
    stamps = dict(zip(names, _stamps(panel.sales[:, first:], panel.labels).tolist(), strict=True))
    same = [name in before and np.allclose(before[name], stamp, 1e-12, 0) for name, stamp in stamps.items()]
    periods = first + np.flatnonzero(~np.array(same, bool))
    scored = Scored(stamps, [*(names[period - first] for period in periods), *before.keys() - stamps.keys()], [], [])
    depth = min(len(spans), max(map(len, spans.values()), default=1))
    for block in blocks(len(periods), max(ROWS_AT_ONCE // (len(panel) * max(depth, 1)), 1)):
        _score(store, fitted, layout, spans, periods[block], scored)
    return scored


def _stamps(sales: Floats, labels: Labels) -> Floats:
    """(dates, 2). Each series has a weight by its name, so that sales which move between two show too."""
    weights, known = np.ones(len(sales)), sales == sales
    for key in labels.keys:
        weights *= np.array([1 + crc32(value.encode()) / 2**32 for value in key.values])[key.codes]
    return np.column_stack([known.sum(axis=0), weights @ np.where(known, sales, 0)])


def _score(
    store: Store, fitted: FittedModel, layout: Layout, spans: dict[int, range], periods: Ints, scored: Scored
) -> None:
    panel = fitted.panel
    dates, sales = panel.calendar.dates(0, panel.periods)[periods], panel.sales[:, periods]
    earlier = periods - panel.calendar.year_lag
    last_year = np.where(
        earlier >= 0, np.where(panel.closed[:, earlier.clip(0)], 0, panel.sales[:, earlier.clip(0)]), np.nan
    )
    last_year[fitted.set_aside[:, earlier.clip(0)] > 0] = np.nan  # a keying error is too easy to beat
    runs = [run for run, span in spans.items() if span.start <= periods[-1] and span.stop > periods[0]]
    newest, naive = np.full(sales.shape, np.nan), np.abs(last_year - sales)
    for run, values in read_values(store.forecasts, runs, panel.labels, dates, QUANTILES, layout) if runs else ():
        mean, low, median, high = np.moveaxis(values, 2, 0)
        known, error = ~np.isnan(sales + mean), np.abs(median - sales)
        rivalled, repeated = known & ~np.isnan(naive), ~np.isnan(mean + newest)
        cells = {
            "cells": (known, 1),
            "inside": (known, (sales >= low) & (sales <= high)),
            "sold": (known, np.abs(sales)),
            "error": (known, error),
            "net": (known, sales),
            "forecast": (known, mean),
            "ours": (rivalled, error),
            "last_year": (rivalled, naive),
            "swing": (repeated, np.abs(mean - newest)),
            "swung": (repeated, np.abs(newest)),
        }
        sums = {name: np.where(where, each, 0).sum(axis=0) for name, (where, each) in cells.items()}
        for i in np.flatnonzero(sums["cells"]):
            own = {"date": written(dates[i]), "run": run, "ahead": int(periods[i]) - spans[run].start + 1}
            scored.scores.append(own | {name: float(each[i]) for name, each in sums.items()})
        newest = np.where(np.isnan(mean), newest, mean)
    for override in standing(store, panel.calendar.starting_at(int(periods[0]))):
        rows, at = cells_of(override, panel.labels, dates)
        for i in at:
            if (known := ~np.isnan(sales[rows, i] + newest[rows, i])).any():
                sold, model = sales[rows[known], i].sum(), newest[rows[known], i].sum()
                whole = np.nansum(newest[rows, i])  # of which those that have not reported have their share
                own = (
                    model * override.scale
                    if override.value is None
                    else override.value * (model / whole if whole else 1)
                )
                errors = {"sold": abs(sold), "error": abs(own - sold), "model_error": abs(model - sold)}
                scored.verdicts.append(
                    {"date": written(dates[i]), "override": override.id} | {k: float(v) for k, v in errors.items()}
                )
