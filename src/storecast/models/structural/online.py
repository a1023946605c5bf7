"""Updating a fit at a cost that does not grow with the history.

Between full fits the seasons and effects stay as they are. Each update replays the sales since shortly before the last
full fit through its filters, with new candidate change points among them. A series that this does not describe, because
it is new, was corrected further back, or has shifted or turned, is fitted in full.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from storecast.core.arrays import Floats, Ints, Mask, divide, joined
from storecast.core.distributions import Dependence
from storecast.core.notes import EXAMPLES, Note
from storecast.core.panel import Panel
from storecast.core.threads import map_blocks
from storecast.models.effects import effects_of
from storecast.models.structural.anchor import Anchor, replayed, spare_periods
from storecast.models.structural.fitting import fit_panel
from storecast.models.structural.learnt import NO_POOL, LearntStructural
from storecast.models.structural.matching import matched_columns
from storecast.models.structural.projection import Known, extend, standings
from storecast.models.structural.turning import Turns, watch

if TYPE_CHECKING:
    from storecast.models.structural.model import Structural

CANDIDATES = 8  # from the first period that is replayed to the next full fit
SURE = 4.5  # standard deviations of the change in slope
LEAST_TURN = 0.1  # of the sales, in a year
TELLING = 0.5  # times what the full fit knew of an effect
MOST_REFITTED = 0.25  # the share of the series from which all of them are
BLOCK_CELLS = 100_000


def update(model: "Structural", panel: Panel, horizon: int, earlier: LearntStructural) -> LearntStructural:
    anchor, unchanged = earlier.anchor, panel.unchanged
    if anchor is None or unchanged is None or not _in_reach(panel, horizon, earlier, anchor):
        return fit_panel(model, panel, horizon, earlier.pool)
    idle = (unchanged == panel.periods) & (earlier.centre.shape[1] == horizon)
    # A shift that the full fit found may rest on the very sales that have been corrected.
    first = anchor.periods - replayed(panel.calendar) * (
        earlier.shifts.max(axis=1) < anchor.periods - 2 * replayed(panel.calendar)
    )
    online = np.flatnonzero(~idle & anchor.holds & (unchanged >= first))
    parts = [(np.flatnonzero(idle), earlier.take(np.flatnonzero(idle)))] if idle.any() else []
    settled, notes = idle.copy(), tuple[Note, ...]()
    if len(online):
        advanced, turns = _advance(model, panel, horizon, earlier, online)
        turned, notes = _turned(panel, online, advanced, turns)
        settled[online] = ~(turned | turns.shifted)
        parts.append((online, advanced))
    if len(rows := np.flatnonzero(~settled)):
        refitted = None
        if len(rows) <= MOST_REFITTED * len(panel):
            refitted = fit_panel(model, panel, horizon, earlier.pool or NO_POOL, anchored=False, rows=rows)
        if not refitted or (refitted.names, refitted.effects.kinds) != (earlier.names, earlier.effects.kinds):
            return replace(fit_panel(model, panel, horizon, earlier.pool), told=notes)
        # Errors are compared date by date, so those of the full fit stand.
        shocks = np.where(unchanged[rows, None] > 0, earlier.dependence.shocks[rows], refitted.dependence.shocks)
        parts.append((rows, replace(refitted, dependence=replace(refitted.dependence, shocks=shocks))))
    whole = replace(_gathered(parts, len(panel)), pool=earlier.pool, told=notes)
    return replace(whole, anchor=replace(anchor, holds=anchor.holds & settled))


def _in_reach(panel: Panel, horizon: int, earlier: LearntStructural, anchor: Anchor) -> bool:
    since, fitted = panel.periods - anchor.periods, {effect.influencer for effect in earlier.effects.kinds}
    within = since <= spare_periods(panel.calendar, anchor.periods) and since + horizon <= anchor.dated.shape[2]
    categories = (
        effect for each in panel.influencers if each.kind == "category" for effect in effects_of(each, panel.periods)
    )
    same = fitted == {each.name for each in panel.influencers} and {*categories} <= {*earlier.effects.kinds}
    return within and since >= 0 and same


def _advance(
    model: "Structural", panel: Panel, horizon: int, earlier: LearntStructural, rows: Ints
) -> tuple[LearntStructural, Turns]:
    assert earlier.anchor
    assert panel.unchanged is not None
    unchanged = panel.unchanged
    calendar, periods, replay = panel.calendar, panel.periods, replayed(panel.calendar)
    first, since = earlier.anchor.periods - replay, periods - earlier.anchor.periods
    length, span = periods - first, replay + spare_periods(calendar, earlier.anchor.periods)
    knots = np.arange(0, length - replay / 4, max(span / CANDIDATES, 2)) - 1
    sales = panel.sales[:, first:]
    if panel.repairs is not None:
        sales = np.where(panel.repairs[:, first:] > 0, np.nan, sales)
    seasons, doubts = np.zeros((len(panel), length + horizon)), np.zeros((len(panel), horizon))
    light = replace(earlier, anchor=None)
    ours = np.isin(np.arange(len(panel)), rows)
    for members, columns, places in matched_columns(earlier, panel, first, horizon, ours):
        matrix = np.reshape([column.values for column in columns], (len(columns), length + horizon))
        seasons[members] = earlier.coefficients[members][:, places] @ matrix
        doubts[members] = earlier.anchor.doubts[members][:, places] @ matrix[:, length:] ** 2

    def advance(block: slice) -> tuple[LearntStructural, Turns]:
        assert earlier.anchor
        some = rows[block]
        old, anchor = light.take(some), earlier.anchor.take(some)
        effects, planned = len(old.effects.kinds), old.effects.planned
        own = effects + old.shifts.shape[1]
        columns = earlier.effects.columns(panel, some, first, periods + horizon)
        past = np.einsum("sj,sjt->st", old.coefficients[:, :effects], columns[..., :length]) + seasons[some, :length]
        if (old.shifts > first).any():
            before = np.arange(first, periods) < old.shifts[..., None]
            past += np.einsum("sj,sjt->st", old.coefficients[:, effects:own], before)
        u = old.scale.applied(sales[some]) - past
        turns = watch(u, anchor, knots, span, np.minimum(unchanged[some] - first, replay))
        turns.shifted[_unlearnt(old, anchor, columns[..., replay:length], panel, some, first + replay)] = True
        turns.shifted[anchor.silent & ~np.isnan(u).all(axis=1)] = True
        level = anchor.footing.level + since * anchor.footing.slope + turns.bends @ (length - 1 - knots)
        footing = replace(anchor.footing, level=level, slope=anchor.footing.slope + turns.bends.sum(axis=1))
        events = columns[:, planned:, length:]
        known = Known(
            seasons[some, length:] + np.einsum("sj,sjh->sh", old.coefficients[:, planned:effects], events),
            doubts[some] + np.einsum("sj,sjh->sh", anchor.doubts[:, planned:effects], events**2),
            anchor.dated[..., since : since + horizon],
        )
        filters = standings(u, u, horizon, calendar, footing.lumpy, 0, anchor)
        projection = extend(footing, *filters, known, model.damping, calendar)[0]
        old.coefficients[:, own], old.coefficients[:, own + 1] = footing.level, footing.slope * periods
        new = np.tile(first + knots, (len(u), 1)), turns.bends, turns.spread
        kept = (each[:, : anchor.knots] for each in (old.knots, old.bends, old.bend_spread))
        all_knots, bends, bend_spread = map(np.hstack, zip(kept, new, strict=True))
        return replace(
            old,
            periods=periods,
            knots=all_knots,
            bends=bends,
            bend_spread=bend_spread,
            centre=projection.centre,
            variance=projection.variance,
            trend=projection.trend,
            dated=projection.dated,
            cross=np.zeros((len(u), horizon, planned)),
            dependence=Dependence(old.dependence.shocks, projection.persistence.astype(np.float32)),
        ), turns

    learnts, turns = zip(*map_blocks(advance, len(rows), max(BLOCK_CELLS // (length + horizon), 1)), strict=True)
    return joined(learnts), Turns(*map(np.concatenate, zip(*turns, strict=True)))


def _unlearnt(learnt: LearntStructural, anchor: Anchor, columns: Floats, panel: Panel, rows: Ints, since: int) -> Mask:
    """The series whose new `columns` tell much of an influencer of which the full fit knew little."""
    count = len(learnt.effects.kinds)
    news = anchor.doubts[:, :count] * np.vecdot(columns, columns) > TELLING * anchor.noise[:, None]
    for column in np.flatnonzero((learnt.effects.gain == 0).any(axis=0)):  # a number that had never changed
        (influencer,) = (each for each in panel.influencers if each.name == learnt.effects.kinds[column].influencer)
        values, usual = influencer.take(rows).values(since, panel.periods), learnt.effects.origin[:, column, None]
        news[:, column] |= (learnt.effects.gain[:, column] == 0) & (~np.isclose(values, usual) & ~np.isnan(values)).any(
            axis=1
        )
    return np.asarray(news.any(axis=1))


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


def _gathered(parts: Sequence[tuple[Ints, LearntStructural]], count: int) -> LearntStructural:
    """A later part overrules an earlier one."""
    width, order, taken = max(part.knots.shape[1] for _, part in parts), np.empty(count, np.int64), 0
    padded = []
    for rows, part in parts:
        order[rows], taken = taken + np.arange(len(rows)), taken + len(rows)
        margin = (0, 0), (0, width - part.knots.shape[1])
        knots, bends, spread = (
            np.pad(part.knots, margin, constant_values=np.nan),
            np.pad(part.bends, margin),
            np.pad(part.bend_spread, margin),
        )
        padded.append(replace(part, anchor=None, knots=knots, bends=bends, bend_spread=spread))
    return padded[0] if len(parts) == 1 else joined(padded).take(order)
