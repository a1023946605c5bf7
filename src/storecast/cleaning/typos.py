"""A price, or another steady number, that was mistyped: one such value would outweigh all the rest."""

from dataclasses import replace

import numpy as np

from storecast.core.arrays import Mask, divide, known_median
from storecast.core.influencers import Influencer
from storecast.core.notes import Note
from storecast.core.panel import Panel

FAR, NEAR = 5.0, 2.5  # times the median, either way: beyond the one a few values lie, and within the other all the rest
FEW = 0.02


def without_typos(panel: Panel) -> tuple[tuple[Influencer, ...], tuple[Note, ...]]:
    """The influencers, unknown where they are mistyped in the history."""
    influencers = list(panel.influencers)
    notes: list[Note] = []
    for position, each in enumerate(influencers):
        if each.kind == "number" and (typos := _typos(each, panel.periods)).any():
            table = each.table.copy()
            table[:, : typos.shape[1]][typos] = np.nan
            influencers[position] = replace(each, table=table)
            message = f"a few values of {each.name} are far from all the others, and are set aside"
            notes += panel.labels.note("influencer_typos", np.asarray(typos.any(axis=1))[each.rows], message)
    return tuple(influencers), tuple(notes)


def _typos(influencer: Influencer, periods: int) -> Mask:
    history = influencer.table[:, :periods]
    typos = np.zeros(history.shape, bool)
    if ((history == 0) | (history == 1) | np.isnan(history)).all():
        return typos
    rows = np.flatnonzero(np.fmax.reduce(history, axis=1) > FAR * np.fmin.reduce(history, axis=1))
    ratio = divide(history[rows], known_median(history[rows], 0).clip(0)[:, None])
    far, astray = ((ratio > limit) | (ratio < 1 / limit) for limit in (FAR, NEAR))
    few = far.sum(axis=1) <= np.maximum(FEW * (~np.isnan(ratio)).sum(axis=1), 1)
    typos[rows] = far & (few & (far == astray).all(axis=1))[:, None]
    return typos
