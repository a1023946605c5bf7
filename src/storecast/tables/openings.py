"""Series that are only in the plan: shops that are yet to open."""

from dataclasses import replace

import numpy as np

from storecast.core.arrays import Ints
from storecast.core.influencers import Influencer
from storecast.core.labels import Label, Labels
from storecast.core.merging import merge
from storecast.core.panel import Panel
from storecast.tables.series import find_series, read_attribute
from storecast.tables.table import Table
from storecast.tables.words import TOTAL, says


def with_openings(panel: Panel, table: Table, periods: Ints) -> Panel:
    """The panel with the plan's new series, each closed until the first of its `periods`.

    Where the plan names only some keys, such as the store, a new one gets what half or more of the others have.
    """
    keys = panel.labels.keys
    named, rest = ([key.name for key in keys if bool(table.find(key.name)) == wanted] for wanted in (True, False))
    planned, group_of_row = find_series(table, named)
    known = panel.labels.grouped(named)[0]
    seen = set(known.identities())
    fresh = [
        group
        for group, identity in enumerate(planned.identities())
        if identity not in seen and all(text and not says(text, TOTAL) for text in identity)
    ]
    parts, part_of = panel.labels.grouped(rest)
    usual = np.flatnonzero(2 * np.bincount(part_of) >= len(known))
    if not fresh or not len(usual):
        return panel
    group, part = np.repeat(fresh, len(usual)), np.tile(usual, len(fresh))
    given = {ours: label.take(group) for ours, label in zip(named, planned.keys, strict=True)}
    given |= {label.name: label.take(part) for label in parts.keys}
    new_keys = tuple(replace(given[key.name], name=key.name) for key in keys)

    def described(label: Label) -> Label:
        """From the plan, or from a key that settles it, as a department does its universe."""
        if label.name and table.find(label.name):
            return replace(read_attribute(table, label.name, len(planned), group_of_row).take(group), name=label.name)
        texts = [label.values[0] if len(label.values) == 1 else ""] * len(group)
        for key, new in zip(keys, new_keys, strict=True):
            if len(pairs := set(zip(key.texts(), label.texts(), strict=True))) == len(settled := dict(pairs)):
                texts = [text or settled.get(value, "") for text, value in zip(texts, new.texts(), strict=True)]
        return Label.of(label.name, texts)

    first = np.full(len(planned), periods.max())
    np.minimum.at(first, group_of_row, periods)
    waiting = np.where(np.arange(first[fresh].max()) < first[group, None], 0, np.nan)
    waiting[:, : panel.periods] = np.nan
    newcomers = Panel(
        panel.calendar,
        Labels(len(group), new_keys, tuple(map(described, panel.labels.attributes))),
        np.full((len(group), 1), np.nan),
        np.zeros((len(group), 1), bool),
        opening=Influencer.of(panel.opening.name if panel.opening else "", waiting) if (waiting == 0).any() else None,
        country=panel.country and described(panel.country),
        notes=panel.notes,
    )
    return merge(panel, newcomers)
