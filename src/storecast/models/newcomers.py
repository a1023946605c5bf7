"""Series with too few sales to model, or none yet: they follow the forecasts of their like."""

import numpy as np

from storecast.cleaning.groups import FEWEST_MEMBERS
from storecast.core.arrays import Floats, Ints, Mask, divide, known_mean, known_median
from storecast.core.labels import Labels
from storecast.core.panel import Panel
from storecast.models.base import Learnt, Normal
from storecast.models.triage import FEWEST_PERIODS, UNKNOWN_SPREAD

MOST_MEMBERS = 30
MOST_RISE = 10  # on average over the horizon: a few sales in the dead of the off season say little of the peak
UNKNOWN_LEVEL = 0.4  # the least doubt, in logs, about the level of a series that has sold nothing


def follow_like(panel: Panel, modelled: Mask, learnt: Learnt, new: Mask, flat: Normal) -> tuple[Normal, Mask]:
    """`flat` is the forecast of the series that are not modelled, and `learnt` is about those that are.

    Returns it with the `new` series following their group, and which of them could.
    """
    recent = panel.sales[
        :, -max(FEWEST_PERIODS, 7 * (panel.calendar.step == "day"), 168 * (panel.calendar.step == "hour")) :
    ]
    levels = known_mean(recent)
    steady = modelled & (levels > 0) & (2 * (recent > 0).sum(axis=1) > (~np.isnan(recent)).sum(axis=1))
    mean, spread, followed = flat.mean.copy(), flat.spread.copy(), np.zeros(len(panel), bool)
    if not new.any() or not steady.any():
        return flat, followed
    groups, position = panel.labels.grouped(panel.grouping or ())[1], np.cumsum(modelled) - 1
    likely, doubt = _likely_levels(panel.labels, groups, levels, steady)
    members = {group: np.flatnonzero(steady & (groups == group)) for group in np.unique(groups[new])}
    likes = {group: rows if len(rows) >= FEWEST_MEMBERS else np.flatnonzero(steady) for group, rows in members.items()}
    likes = {group: rows[:: -(-len(rows) // MOST_MEMBERS)] for group, rows in likes.items()}
    needed = np.unique(np.concatenate(list(likes.values())))
    means = learnt.take(position[needed]).predict(panel.take(needed)).mean
    for group, like in likes.items():
        rows = np.flatnonzero(new & (groups == group))
        relative = np.hstack([recent[like], means[np.searchsorted(needed, like)]]) / levels[like, None]
        shape = known_median(relative.T, 1)
        past, ahead = shape[: recent.shape[1]], shape[recent.shape[1] :]
        unsold, places = (~np.isnan(panel.sales[rows])).sum(axis=1) == 0, (np.cumsum(~modelled) - 1)[rows]
        # The flat forecast's level, which a keying error does not move, out of the season in which it was seen.
        season = known_mean(np.where(np.isnan(recent[rows]), np.nan, past))
        season = np.maximum(season, ahead.mean() / MOST_RISE)
        level = np.where(unsold, likely[rows], divide(flat.mean[places, 0], season))
        share = np.where(
            unsold[:, None], np.expm1(doubt), divide(flat.spread[places], flat.mean[places], UNKNOWN_SPREAD)
        )
        able = (level > 0) & (unsold | (len(like) >= FEWEST_MEMBERS))
        mean[places[able]] = level[able, None] * ahead
        spread[places[able]], followed[rows[able]] = mean[places[able]] * share[able], True
    return Normal(mean, spread), followed


def _likely_levels(labels: Labels, groups: Ints, levels: Floats, known: Mask) -> tuple[Floats, float]:
    """The level that each series' group and other labels suggest, and how far off, in logs, a new shop's may be."""
    logs = np.log(levels[known])
    likely, doubt = np.full(len(levels), logs.mean()), np.inf
    for codes in (groups, *(label.codes for label in sorted(labels.columns, key=lambda label: len(label.values)))):
        counts = np.bincount(codes[known], minlength=codes.max() + 1)
        likely += (np.bincount(codes[known], logs - likely[known], len(counts)) / (counts + 0.2))[codes]
        if codes is groups:  # a new shop's other labels may be new too, so they do not narrow the range
            doubt = float(np.std(logs - likely[known]))
    return np.exp(likely), float(np.clip(doubt, UNKNOWN_LEVEL, 1))
