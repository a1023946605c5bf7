"""The sales since shortly before the last full fit, run through its filters under its seasons and effects."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from storecast.core.arrays import Floats, Ints, Mask, einsum, joined
from storecast.core.distributions import Dependence
from storecast.core.panel import Panel
from storecast.core.threads import map_blocks
from storecast.models.structural.anchor import Anchor, replayed, spare_periods
from storecast.models.structural.learnt import LearntStructural
from storecast.models.structural.matching import matched_columns
from storecast.models.structural.projection import Known, extend, standings
from storecast.models.structural.turning import Turns, watch

if TYPE_CHECKING:
    from storecast.models.structural.model import Structural

CANDIDATES = 8  # from the first period that is replayed to the next full fit
TELLING = 0.5  # times what the full fit knew of an effect
BLOCK_CELLS = 100_000


def advance(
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

    def advance_block(block: slice) -> tuple[LearntStructural, Turns]:
        assert earlier.anchor
        some = rows[block]
        old, anchor = light.take(some), earlier.anchor.take(some)
        effects, planned = len(old.effects.kinds), old.effects.planned
        own = effects + old.shifts.shape[1]
        columns = earlier.effects.columns(panel, some, first, periods + horizon)
        past = einsum("sj,sjt->st", old.coefficients[:, :effects], columns[..., :length]) + seasons[some, :length]
        if (old.shifts > first).any():
            before = np.arange(first, periods) < old.shifts[..., None]
            past += einsum("sj,sjt->st", old.coefficients[:, effects:own], before)
        u = old.scale.applied(sales[some]) - past
        turns = watch(u, anchor, knots, span, np.minimum(unchanged[some] - first, replay))
        turns.shifted[_unlearnt(old, anchor, columns[..., replay:length], panel, some, first + replay)] = True
        turns.shifted[anchor.silent & ~np.isnan(u).all(axis=1)] = True
        level = anchor.footing.level + since * anchor.footing.slope + turns.bends @ (length - 1 - knots)
        footing = replace(anchor.footing, level=level, slope=anchor.footing.slope + turns.bends.sum(axis=1))
        events = columns[:, planned:, length:]
        known = Known(
            seasons[some, length:] + einsum("sj,sjh->sh", old.coefficients[:, planned:effects], events),
            doubts[some] + einsum("sj,sjh->sh", anchor.doubts[:, planned:effects], events**2),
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

    learnts, turns = zip(*map_blocks(advance_block, len(rows), max(BLOCK_CELLS // (length + horizon), 1)), strict=True)
    return joined(learnts), Turns(*map(np.concatenate, zip(*turns, strict=True)))


def _unlearnt(learnt: LearntStructural, anchor: Anchor, columns: Floats, panel: Panel, rows: Ints, since: int) -> Mask:
    """The series whose new `columns` tell much of an influencer of which the full fit knew little."""
    count = len(learnt.effects.kinds)
    news = anchor.doubts[:, :count] * np.vecdot(columns, columns) > TELLING * anchor.noise[:, None]
    for column in np.flatnonzero((learnt.effects.gain == 0).any(axis=0)):  # a number that had never changed
        (influencer,) = (each for each in panel.influencers if each.name == learnt.effects.kinds[column].influencer)
        values, usual = influencer.take(rows).values(since, panel.periods), learnt.effects.origin[:, column, None]
        moved = ~np.isclose(values, usual) & ~np.isnan(values)
        news[:, column] |= (learnt.effects.gain[:, column] == 0) & moved.any(axis=1)
    return np.asarray(news.any(axis=1))
