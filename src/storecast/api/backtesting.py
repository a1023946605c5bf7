"""What a backtest tries, on one panel or on each partition's."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from storecast.api.options import BacktestOptions
from storecast.core.forecast import LEVEL
from storecast.core.limits import check_horizon
from storecast.core.notes import Note
from storecast.core.panel import Panel
from storecast.evaluation.folds import given_cutoffs, rolling_cutoffs


class Windows(NamedTuple):
    lengths: list[int]  # of the histories
    horizon: int
    notes: tuple[Note, ...]


def windows_of(panel: Panel, run: BacktestOptions) -> Windows:
    horizon = panel.calendar.facts.horizon if run.horizon is None else run.horizon
    check_horizon(len(panel), horizon)
    if run.cutoffs:
        return Windows(given_cutoffs(panel, [np.datetime64(cutoff) for cutoff in run.cutoffs]), horizon, ())
    lengths, notes = rolling_cutoffs(panel, horizon, run.windows)
    return Windows(lengths, horizon, notes)


def scored_by(run: BacktestOptions) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*[LEVEL] * bool(run.totals), *(run.by or ())]))


def latest_notes(told: Iterable[tuple[np.datetime64, tuple[Note, ...]]]) -> tuple[Note, ...]:
    """Each kind of note once, from the last cutoff that had it."""
    latest: dict[str, list[Note]] = {}
    for cutoff, notes in sorted(told, key=lambda pair: pair[0]):
        for kind in dict.fromkeys(note.kind for note in notes):
            latest[kind] = [
                replace(each, message=f"at {cutoff}, {each.message}") for each in notes if each.kind == kind
            ]
    return tuple(note for notes in latest.values() for note in notes)
