"""A large panel's factors, kept for the next updates: a week's sales hardly change the season of the weeks ahead."""

from dataclasses import replace

import numpy as np

from storecast.core.arrays import Ints, Mask, divide
from storecast.core.panel import Panel
from storecast.models.baseline.factors import Blend, Factors, Kept
from storecast.models.baseline.fitting import Baseline, fit_baseline, spread
from storecast.models.frame import Frame

LARGE = 2_000_000  # cells, under which fitting the factors anew takes no time to speak of
DONORS = 30
SPARE = 0.25  # of a year: how long they are kept, and how far back a correction leaves them as they are


def current_baseline(
    panel: Panel, horizon: int, blend: Blend | None, kept: Kept | None
) -> tuple[Baseline, Kept | None]:
    """`kept` has a row for each series of the panel. One that is new or corrected is fitted anew."""
    year = panel.calendar.year_lag
    # The newest sales must not be those that give the horizon its season.
    spare = min(int(SPARE * year), (year - horizon) // 2)
    if kept and blend and panel.unchanged is not None and panel.periods + horizon <= kept.calendar.shape[2]:
        groups, stale = panel.labels.grouped(panel.grouping or ())[1], panel.unchanged < max(kept.periods - spare, 1)
        rows, frame = np.flatnonzero(stale | _donors(groups, stale)), Frame.of(panel, horizon)
        if frame.effects.kinds == kept.effects and 2 * len(rows) < len(panel):
            reach = kept.calendar.shape[2] - panel.periods
            part = _keep(fit_baseline(panel.take(rows), reach, blend)) if len(rows) else None
            if not part or (part.effects, part.planes) == (kept.effects, kept.planes):
                if part:
                    fresh = part.take(np.flatnonzero(stale[rows]))
                    kept = kept.with_rows([kept, fresh], [np.arange(len(panel)), rows[stale[rows]]])
                return _restored(panel, frame, blend, kept), kept
    if panel.sales.size < LARGE or spare < 1:
        return fit_baseline(panel, horizon, blend), None
    longer = fit_baseline(panel, horizon + spare, blend)
    kept = _keep(longer)
    return _restored(panel, replace(longer.factors.frame, horizon=horizon), longer.factors.blend, kept), kept


def _donors(groups: Ints, stale: Mask) -> Mask:
    """Enough members of each group that has a stale series to give it the group's season."""
    chances = DONORS / np.bincount(groups)[groups]
    return np.isin(groups, groups[stale]) & (np.random.default_rng(0).random(len(groups)) < chances)


def _keep(baseline: Baseline) -> Kept:
    factors, frame = baseline.factors, baseline.factors.frame
    offset, lifts = factors.offset * frame.scale.size, factors.lifts * frame.effects.gain
    planes = (0, *[1] * (baseline.panel.calendar.step in ("hour", "day")), *[2] * bool(baseline.panel.country))
    calendar = np.empty((len(offset), len(planes), baseline.calendar.shape[2]), np.float16)
    for place, plane in enumerate(planes):
        calendar[:, place] = baseline.calendar[:, plane]
    return Kept(frame.periods, frame.effects.kinds, offset, lifts, planes, calendar)


def _restored(panel: Panel, frame: Frame, blend: Blend, kept: Kept) -> Baseline:
    ahead = spread(kept.calendar[..., panel.periods : panel.periods + frame.horizon], kept.planes)
    factors = Factors(frame, blend, kept.offset / frame.scale.size, divide(kept.lifts, frame.effects.gain, 0), ahead)
    return Baseline(panel, factors, kept.calendar, kept.planes)
