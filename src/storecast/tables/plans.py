"""What is known ahead: influencer columns, and the files of future values and of events."""

from dataclasses import replace

import numpy as np

from storecast.core.arrays import Floats, Ints, Mask
from storecast.core.errors import InputError
from storecast.core.influencers import Influencer
from storecast.core.labels import Labels
from storecast.core.limits import MOST_CATEGORIES, MOST_EVENTS, MOST_HORIZON
from storecast.core.notes import EXAMPLES, Note, counted
from storecast.core.panel import Panel
from storecast.tables.dates import read_dates
from storecast.tables.numbers import is_numeric, read_numbers
from storecast.tables.series import find_series
from storecast.tables.table import Table


def read_influencer(table: Table, name: str, categorical: bool | None = None) -> tuple[Floats, tuple[str, ...]]:
    """A value for each row, and the categories that the values stand for if the column is not numeric."""
    if not (categorical or (categorical is None and not is_numeric(table, name))):
        return read_numbers(table, name), ()
    label = table.label(name)
    if len(label.values) > MOST_CATEGORIES:
        raise InputError(
            f"the influencer {name} has {len(label.values):,} categories, and the limit is {MOST_CATEGORIES}.",
            "Merge the rare ones, or leave it out of --influencers.",
        )
    # An empty cell is a category too: a column of promotion names is empty where there was none.
    return label.codes.astype(np.float32), label.values


def read_open(table: Table, name: str) -> Floats:
    values = read_numbers(table, name)
    return np.where(np.isnan(values), np.nan, values != 0)


def with_future(panel: Panel, table: Table) -> Panel:
    """The panel with a plan laid over what it knew of the horizon. The history stays as it is."""
    columns = [each for each in (*panel.influencers, panel.opening) if each and each.kind != "event"]
    if not any(table.find(each.name) for each in columns):
        wanted = ", ".join(each.name for each in columns)
        raise InputError(
            f"{table.name} has none of the columns that are needed ahead{wanted and f' ({wanted})'}.",
            "Name its columns in --influencers or --open, and spell them as the sales file does.",
        )
    positions = read_dates(table, table.find(panel.date_name) or table.find("date") or panel.date_name).positions(
        panel.calendar
    )
    ahead = (positions >= panel.periods) & (positions < panel.periods + MOST_HORIZON)
    groups, group_of_row, group_of_series = _match(table, panel.labels)
    cells = group_of_row[ahead], positions[ahead]

    def planned(known: Influencer) -> Influencer:
        if known.kind == "event" or not table.find(known.name):
            return known
        values, categories = (
            (read_open(table, known.name), ())
            if known is panel.opening
            else read_influencer(table, known.name, known.kind == "category")
        )
        grid = np.full((groups, positions[ahead].max(initial=0) + 1), np.nan, np.float32)
        grid[cells] = values = values[ahead].astype(np.float32)
        if (differs := (grid[cells] != values) & ~np.isnan(values)).any():
            raise InputError(
                f"{table.place(int(np.flatnonzero(ahead)[differs.argmax()]))}: another row gives {known.name} "
                f"a different value for the same {panel.calendar.step}.",
                "Keep one of them, or add the key columns that tell them apart.",
            )
        plan = Influencer(known.name, known.kind, grid, np.arange(groups), categories)
        return known.overlaid(plan, group_of_series, np.arange(len(panel)))

    planned_panel = replace(
        panel, influencers=tuple(map(planned, panel.influencers)), opening=panel.opening and planned(panel.opening)
    )
    if unmatched := groups - len(np.unique(group_of_series[group_of_series >= 0])):
        message = f"{table.name} plans for {counted(unmatched, 'series')} with no sales, which get no forecast"
        return planned_panel.noting(Note("plan_unmatched", message, unmatched))
    return planned_panel


def read_events(table: Table, panel: Panel) -> Panel:
    """The panel with an influencer for each named event: the share of each period that it covers."""
    names = table.label("name")
    if len(names.values) > MOST_EVENTS:
        raise InputError(
            f"{table.name} names {len(names.values):,} events, and the limit is {MOST_EVENTS}.",
            "Give events of one kind the same name, so that each teaches the next.",
        )
    panel = replace(panel, influencers=tuple(each for each in panel.influencers if each.kind != "event"))
    if taken := {"", *(each.name for each in panel.influencers)} & {*names.values}:
        row = int((names.codes == names.values.index(min(taken))).argmax())
        raise InputError(f"{table.place(row)}: the name is empty or that of an influencer.", "Rename the event.")
    starts, ends = _spans(table)
    edges = panel.calendar.edges(0, panel.periods + MOST_HORIZON).astype(np.int64)
    edges = edges[: max(int(np.searchsorted(edges, ends.max())), 1) + 1]
    concerns = _narrowing(table, panel.labels)
    events = []
    for code, name in enumerate(names.values):
        rows = np.flatnonzero(names.codes == code)
        patterns, pattern_of = np.unique(np.packbits(concerns[rows], axis=0).T, axis=0, return_inverse=True)
        hours = np.minimum(ends[rows, None], edges[1:]) - np.maximum(starts[rows, None], edges[:-1])
        shares = np.unpackbits(patterns, axis=1, count=len(rows)) @ (hours.clip(0) / np.diff(edges))
        events.append(Influencer(name, "event", shares.clip(0, 1).astype(np.float32), pattern_of.astype(np.int32)))
    panel = replace(panel, influencers=(*panel.influencers, *events))
    if len(idle := np.flatnonzero(~concerns.any(axis=1))):
        examples = tuple(table.place(int(row)) for row in idle[:EXAMPLES])
        return panel.noting(Note("event_unmatched", "some events match no series", len(idle), examples))
    return panel


def _spans(table: Table) -> tuple[Ints, Ints]:
    """The hours at which each row begins and is over. An end with no time of day includes that day."""
    starts, ends = (
        column.moments.astype("M8[h]").astype(np.int64)[column.codes]
        for column in (read_dates(table, "start"), read_dates(table, "end"))
    )
    ends = np.where(ends % 24 == 0, ends + 24, ends)
    if (backward := ends <= starts).any():
        raise InputError(f"{table.place(int(backward.argmax()))}: the end is before the start.", "Correct the dates.")
    return starts, ends


def _narrowing(table: Table, labels: Labels) -> Mask:
    """(rows, series): whom each row concerns. An empty cell stands for all."""
    concerns = np.ones((len(table), len(labels)), bool)
    for label in labels.columns:
        if table.find(label.name):
            given = table.label(label.name)
            code_of = {value: code for code, value in enumerate(label.values)}
            wanted = np.array([code_of.get(text, -1) if text else -2 for text in given.texts()])[:, None]
            concerns &= (wanted == label.codes) | (wanted == -2)
    return concerns


def _match(table: Table, labels: Labels) -> tuple[int, Ints, Ints]:
    """Groups by the labels that the table has: their count, that of each row, and that of each series or -1."""
    names = [key.name for key in labels.keys if table.find(key.name)]
    if len(names) < len(labels.keys):
        names += [attribute.name for attribute in labels.attributes if table.find(attribute.name)]
    groups, group_of_row = find_series(table, names)
    group_of = {identity: group for group, identity in enumerate(groups.identities())}
    ours = Labels(len(labels), tuple(labels[name] for name in names)).identities()
    return len(groups), group_of_row, np.array([group_of.get(identity, -1) for identity in ours])
