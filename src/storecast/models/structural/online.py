"""Updating a fit at a cost that does not grow with the history.

Between full fits the seasons and effects stay as they are. Each update replays the sales since shortly before the last
full fit through its filters, with new candidate change points among them. A series that this does not describe, because
it is new, was corrected further back, or has shifted or turned, is fitted in full.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from storecast.core.arrays import Floats, Ints, Mask, divide
from storecast.core.notes import EXAMPLES, Note
from storecast.core.panel import Panel
from storecast.models.effects import effects_of
from storecast.models.structural.anchor import Anchor, replayed, spare_periods
from storecast.models.structural.fitting import fit_panel
from storecast.models.structural.learnt import NO_POOL, LearntStructural
from storecast.models.structural.replay import advance
from storecast.models.structural.turning import Turns

if TYPE_CHECKING:
    from storecast.models.structural.model import Structural

SURE = 4.5  # standard deviations of the change in slope
LEAST_TURN = 0.1  # of the sales, in a year
MOST_REFITTED = 0.25  # the share of the series from which all of them are
WORTH_A_FIT = 1.0  # a refitted series is so at every update, until all are: when that has cost as much as they would


def update(model: "Structural", panel: Panel, horizon: int, earlier: LearntStructural) -> LearntStructural:
    anchor, unchanged = earlier.anchor, panel.unchanged
    if anchor is None or unchanged is None or not _in_reach(panel, horizon, earlier, anchor):
        return fit_panel(model, panel, horizon, earlier.pool)
    # Events are part of the centre, and those ahead may have changed.
    eventless, replay = earlier.effects.planned == len(earlier.effects.kinds), replayed(panel.calendar)
    idle = (unchanged == panel.periods) & (earlier.centre.shape[1] == horizon) & eventless
    # A shift that the full fit found may rest on the very sales that have been corrected.
    first = anchor.periods - replay * (earlier.shifts.max(axis=1) < anchor.periods - 2 * replay)
    online = np.flatnonzero(~idle & anchor.holds & (unchanged >= first))
    parts = [(np.flatnonzero(idle), earlier.take(np.flatnonzero(idle)))] if idle.any() else []
    settled, notes = idle.copy(), tuple[Note, ...]()
    if len(online):
        advanced, turns = advance(model, panel, horizon, earlier, online)
        turned, notes = _turned(panel, online, advanced, turns)
        settled[online] = ~(turned | turns.shifted)
        parts.append((online, advanced))
    if len(rows := np.flatnonzero(~settled)):
        refitted = None
        if len(rows) <= MOST_REFITTED * len(panel) and anchor.refitted < WORTH_A_FIT:
            refitted = fit_panel(model, panel, horizon, earlier.pool or NO_POOL, anchored=False, rows=rows)
        if not refitted or (refitted.names, refitted.effects.kinds) != (earlier.names, earlier.effects.kinds):
            return replace(fit_panel(model, panel, horizon, earlier.pool), told=notes)
        # Errors are compared date by date, so those of the full fit stand.
        shocks = np.where(unchanged[rows, None] > 0, earlier.dependence.shocks[rows], refitted.dependence.shocks)
        parts.append((rows, replace(refitted, dependence=replace(refitted.dependence, shocks=shocks))))
    whole = replace(_gathered(parts), pool=earlier.pool, told=notes)
    return replace(
        whole, anchor=replace(anchor, holds=anchor.holds & settled, refitted=anchor.refitted + len(rows) / len(panel))
    )


def _in_reach(panel: Panel, horizon: int, earlier: LearntStructural, anchor: Anchor) -> bool:
    since, fitted = panel.periods - anchor.periods, {effect.influencer for effect in earlier.effects.kinds}
    within = since <= spare_periods(panel.calendar, anchor.periods) and since + horizon <= anchor.dated.shape[2]
    categories = (
        effect for each in panel.influencers if each.kind == "category" for effect in effects_of(each, panel.periods)
    )
    same = fitted == {each.name for each in panel.influencers} and {*categories} <= {*earlier.effects.kinds}
    return within and since >= 0 and same


def _turned(panel: Panel, rows: Ints, learnt: LearntStructural, turns: Turns) -> tuple[Mask, tuple[Note, ...]]:
    """Those whose slope has changed, surely and by enough to matter."""
    change, year = turns.bends.sum(axis=1), panel.calendar.periods_a_year
    turned = (np.abs(change) > SURE * turns.total_spread) & (np.abs(change) * year > LEAST_TURN)
    if not turned.any():
        return turned, ()
    sizes: Floats = (turns.bends * np.sign(change)[:, None]).clip(0)
    dates = divide(np.vecdot(sizes, learnt.knots[:, -sizes.shape[1] :]), sizes.sum(axis=1))
    largest = np.flatnonzero(turned)[np.argsort(-np.abs(change * learnt.scale.size)[turned], kind="stable")[:EXAMPLES]]
    turn = (f"{'up' if change[i] > 0 else 'down'} near {panel.calendar.date(round(dates[i]))}" for i in largest)
    examples = tuple(
        f"{panel.labels.describe(row)} {each}".strip() for row, each in zip(rows[largest], turn, strict=True)
    )
    (note,) = panel.labels.note("trend_change", np.isin(np.arange(len(panel)), rows[turned]), "the trend has turned")
    return turned, (replace(note, examples=examples),)


def _gathered(parts: Sequence[tuple[Ints, LearntStructural]]) -> LearntStructural:
    """A later part overrules an earlier one."""
    width, padded = max(part.knots.shape[1] for _, part in parts), []
    for _, part in parts:
        margin = (0, 0), (0, width - part.knots.shape[1])
        knots, bends, spread = (
            np.pad(part.knots, margin, constant_values=np.nan),
            np.pad(part.bends, margin),
            np.pad(part.bend_spread, margin),
        )
        padded.append(replace(part, anchor=None, knots=knots, bends=bends, bend_spread=spread))
    return padded[0] if len(parts) == 1 else padded[0].with_rows(padded, [rows for rows, _ in parts])
