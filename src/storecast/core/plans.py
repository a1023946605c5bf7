"""Making the influencers safe for any model: what the history can teach, and what the horizon may assume."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from storecast.core.arrays import Floats, Mask, known_median, last_true
from storecast.core.errors import InputError
from storecast.core.influencers import Influencer
from storecast.core.normals import seasonal_normals
from storecast.core.notes import EXAMPLES, Note, counted
from storecast.core.panel import Panel

MARGIN = 0.5  # an effect is extrapolated this share of the history's range beyond either end


def informative(panel: Panel) -> tuple[tuple[str, ...], tuple[Note, ...]]:
    """The names of the influencers whose effect can be learnt: each varies, and none is a copy of another."""
    kept: list[Influencer] = []
    notes = []
    for influencer in panel.influencers:
        low, high = span(influencer, panel.periods)
        if not (high > low).any():
            what = "has not happened" if influencer.kind == "event" and not high.any() else "never changes"
            notes.append(Note("no_effect", f"{influencer.name} {what} in the history, so it is given no effect"))
        elif twin := next((other for other in kept if _is_copy(influencer, other, panel.periods)), None):
            notes.append(Note("copy", f"{influencer.name} repeats {twin.name} in the history, so it is left out"))
        else:
            kept.append(influencer)
    return tuple(influencer.name for influencer in kept), tuple(notes)


def span(influencer: Influencer, periods: int) -> tuple[Floats, Floats]:
    """The least and the greatest value in the history of each row of the table."""
    history = influencer.window(0, periods)
    return np.fmin.reduce(history, axis=1), np.fmax.reduce(history, axis=1)


def is_flag(influencer: Influencer, periods: int) -> bool:
    """Whether it is off at 0 and fully on at 1, which then means the same for every series."""
    low, high = span(influencer, periods)
    return influencer.kind == "event" or bool(np.fmin.reduce(low) == 0 and np.fmax.reduce(high) <= 1)


def plan_ahead(panel: Panel, closed: Mask) -> Panel:
    """The panel with every influencer filled in and bounded over the horizon. NaN stands for the series' average."""
    planned, notes = [], list(panel.notes)
    for influencer in panel.influencers:
        if influencer.kind != "event":
            influencer = _planned(influencer, panel, closed, notes)
        planned.append(influencer)
    return replace(panel, influencers=tuple(planned), notes=tuple(notes))


def off_normal(panel: Panel, planned: Panel, horizon: int) -> Iterator[Panel]:
    """For each observed number: the planned panel with it a standard deviation higher, where it was not given."""
    raw = {each.name: each for each in panel.influencers}
    for each in planned.influencers:
        if each.observed and each.kind == "number":
            table = raw[each.name].window(0, panel.periods + horizon)
            spread = seasonal_normals(table[:, : panel.periods], panel.calendar, horizon)[1]
            higher = each.table.copy()
            higher[:, panel.periods :] += np.where(np.isnan(table[:, panel.periods :]), spread, 0)
            yield replace(
                planned,
                influencers=tuple(replace(one, table=higher) if one is each else one for one in planned.influencers),
            )


def _planned(influencer: Influencer, panel: Panel, closed: Mask, notes: list[Note]) -> Influencer:
    name, periods, horizon = influencer.name, panel.periods, closed.shape[1]
    table = influencer.window(0, periods + horizon)
    history, ahead = table[:, :periods], table[:, periods:]
    if influencer.observed:
        assumed = np.isnan(ahead)[influencer.rows] & ~closed
        notes += panel.labels.note("normal", assumed.any(axis=1), f"{name} ahead is taken to be normal for the season")
        if influencer.kind != "category":
            np.copyto(ahead, seasonal_normals(history, panel.calendar, horizon)[0], "same_kind", np.isnan(ahead))
    unplanned = np.isnan(ahead).all(axis=0) & ~closed.all(axis=0) & (not influencer.observed)
    if unplanned.sum() > (~closed.all(axis=0)).sum() / 2:
        first = panel.calendar.date(periods + int(unplanned.argmax()))
        raise InputError(
            f"{name} has no values for {unplanned.sum()} of the {counted(horizon, panel.calendar.step)} ahead, "
            f"the first being {first}.",
            f"Give them with --future FILE (the date, {name} and any keys), or name {name} in --observed instead.",
        )
    missing = np.isnan(ahead)[influencer.rows] & ~closed & (not influencer.observed)
    notes += panel.labels.note(
        "plan_filled", missing.any(axis=1), f"{name} is missing for some dates ahead, which take typical values"
    )
    _fill(influencer, history, ahead, periods)

    if influencer.kind == "category":
        unseen = ~np.isin(ahead, np.unique(history)) & ~np.isnan(ahead)
        if names := tuple(influencer.categories[int(code)] for code in np.unique(ahead[unseen])):
            message = f"{name} has values ahead that the history lacks, which are treated as typical"
            notes.append(Note("unseen_category", message, len(names), names[:EXAMPLES]))
        ahead[unseen] = np.nan
    else:
        low, high = (bound[:, None] for bound in span(influencer, periods))
        if is_flag(influencer, periods):
            low, high = np.zeros_like(low), np.full_like(high, np.fmax.reduce(high, axis=None))
        low, high = low - MARGIN * (high - low), high + MARGIN * (high - low)
        beyond = ((ahead < low) | (ahead > high))[influencer.rows].any(axis=1)
        notes += panel.labels.note(
            "plan_bounded", beyond, f"{name} goes far outside its history, so its effect there is capped"
        )
        np.clip(ahead, low, high, out=ahead)
    return replace(influencer, table=table)


def _fill(influencer: Influencer, history: Floats, ahead: Floats, periods: int) -> None:
    """Give each unknown cell its date's typical value. For a price, that is the typical change on its own last."""
    if not (unknown := np.isnan(ahead)).any():
        return
    by_date = influencer.kind == "category" or is_flag(influencer, periods)
    base = np.zeros(len(history)) if by_date else history[np.arange(len(history)), last_true(~np.isnan(history))]
    others = (ahead - base[:, None])[influencer.rows].T
    typical = known_median(others, np.nan if by_date else 0)
    if influencer.kind == "category":
        counts = np.array([(others == code).sum(axis=1) for code in range(len(influencer.categories))])
        typical = np.where(counts.any(axis=0), counts.argmax(axis=0), np.nan)
    np.copyto(ahead, base[:, None] + typical, "same_kind", unknown)


def _is_copy(one: Influencer, other: Influencer, periods: int) -> bool:
    """Whether each is a linear function of the other: the same price in cents, say."""
    pairs = np.unique(one.rows.astype(np.int64) * len(other.table) + other.rows)
    first = one.window(0, periods)[pairs // len(other.table)].ravel()
    second = other.window(0, periods)[pairs % len(other.table)].ravel()
    known = ~np.isnan(first)
    if (one.kind == "category") != (other.kind == "category") or (known == np.isnan(second)).any():
        return False
    first, second = (values[known] - values[known].mean(dtype=np.float64) for values in (first, second))
    return bool((first * second).sum() ** 2 > (1 - 1e-9) * (first**2).sum() * (second**2).sum())
