"""What is wrong with a history."""

from dataclasses import dataclass, replace
from math import expm1

import numpy as np

from storecast.cleaning.disruptions import detect
from storecast.cleaning.groups import FEWEST_MEMBERS, choose_grouping, curves, logs
from storecast.cleaning.outliers import robust_outliers, sigma_outliers
from storecast.cleaning.record import Disruption
from storecast.cleaning.settings import Cleaning
from storecast.cleaning.typos import without_typos
from storecast.core.arrays import Mask
from storecast.core.notes import EXAMPLES, Note, counted, figure
from storecast.core.panel import Panel


@dataclass(frozen=True, eq=False)
class Faults:
    sound: Panel  # with outliers and disruptions unknown, and with its grouping
    outliers: Mask
    disrupted: Mask
    detected: list[Disruption]  # with any that are still going on, which are left as they are
    notes: tuple[Note, ...]


def find_faults(panel: Panel, cleaning: Cleaning) -> Faults:
    influencers, typos = (panel.influencers, ()) if cleaning.outliers == "none" else without_typos(panel)
    panel = replace(panel, influencers=influencers)
    disrupted, logged = np.zeros(panel.sales.shape, bool), logs(panel.sales)
    if panel.disruptions:
        disrupted |= (panel.disruptions.window(0, panel.periods) > 0)[panel.disruptions.rows]
        logged.z[disrupted] = np.nan
    detected = detect(panel, logged) if cleaning.detect or (cleaning.detect is None and not panel.disruptions) else []
    for each in detected:
        if each.stop < panel.periods:
            disrupted[each.rows, each.start : each.stop] = True
            logged.z[each.rows, each.start : each.stop] = np.nan

    grouping = cleaning.group
    if grouping is None:
        grouping = choose_grouping(panel.labels, logged.z, panel.calendar.facts.season)
    groups = panel.labels.grouped(grouping)[1]
    if cleaning.outliers == "robust":
        shapes = curves(logged.z, logged.known * logged.size**0.25, groups, 15)
        shapes[np.bincount(groups) < FEWEST_MEMBERS] = 0
        outliers = robust_outliers(panel, logged, np.nan_to_num(shapes), groups)
    else:
        outliers = sigma_outliers(panel.sales) if cleaning.outliers == "sigma" else np.zeros_like(disrupted)
    outliers &= ~disrupted
    sales = panel.sales
    if (faulty := outliers | disrupted).any():
        sales = sales.copy()
        sales[faulty] = np.nan
    notes = (*typos, *_outlier_notes(panel, outliers), *_disruption_notes(panel, detected))
    return Faults(replace(panel, sales=sales, grouping=grouping), outliers, disrupted, detected, notes)


def _outlier_notes(panel: Panel, outliers: Mask) -> tuple[Note, ...]:
    if not len(cells := np.flatnonzero(outliers)):
        return ()
    worst = cells[np.argsort(-np.abs(panel.sales[np.divmod(cells, panel.periods)]), kind="stable")[:EXAMPLES]]
    examples = tuple(
        f"{panel.labels.describe(row)} {panel.calendar.date(period)}: {figure(panel.sales[row, period])}".strip()
        for row, period in (divmod(int(cell), panel.periods) for cell in worst)
    )
    return (Note("outliers", f"{counted(len(cells), 'outlier')} set aside", len(cells), examples),)


def _disruption_notes(panel: Panel, detected: list[Disruption]) -> tuple[Note, ...]:
    def described(each: Disruption) -> str:
        dates = f"{panel.calendar.date(each.start)} to {panel.calendar.date(each.stop - 1)}"
        return f"{each.where(panel.labels)} {expm1(each.depth):+.0%} from {dates}"

    messages = {
        "disruptions": "found and set aside; `storecast clean --detected FILE` lists them, to edit for --disruptions",
        "disruption_ongoing": "may be going on, and the forecast stays at the new level. "
        "If it is over, give its start and end in a file for --disruptions",
    }
    notes = []
    for (kind, message), ongoing in zip(messages.items(), (False, True), strict=True):
        some = [each for each in detected if (each.stop == panel.periods) == ongoing]
        some.sort(key=lambda each: -len(each.rows) * (each.stop - each.start))
        if some:
            notes.append(
                Note(
                    kind,
                    f"{counted(len(some), 'disruption')} {message}",
                    len(some),
                    tuple(map(described, some[:EXAMPLES])),
                )
            )
    if panel.disruptions and panel.disruptions.window(panel.periods, panel.periods + 1).any():
        notes.append(
            Note("disruption_ahead", "a declared disruption runs into the horizon, whose forecast is of normal sales")
        )
    return tuple(notes)
