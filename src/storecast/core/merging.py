"""Laying new or corrected sales over a panel."""

from dataclasses import replace

import numpy as np

from storecast.core.arrays import Floats, Ints
from storecast.core.errors import InputError
from storecast.core.influencers import Influencer
from storecast.core.labels import Label, Labels
from storecast.core.panel import Panel
from storecast.core.threads import map_blocks


def merge(older: Panel, newer: Panel) -> Panel:
    """Every series and period of either panel, from `newer` where that has a value."""
    offset = _offset(older, newer)
    start, stop = min(offset, 0), max(older.periods, offset + newer.periods)
    old_rows: Ints
    new_rows: Ints
    if ((places := rows_in(older.labels, newer.labels)) >= 0).all():
        old_rows, new_rows = np.arange(len(older)), np.full(len(older), -1)
        new_rows[places] = np.arange(len(newer))
    else:
        fresh = np.flatnonzero(places < 0)
        places[fresh] = len(older) + np.arange(len(fresh))
        order = np.argsort(_ranks(older.labels, newer.labels.take(fresh)))
        old_rows, new_rows = np.where(order < len(older), order, -1), np.full(len(order), -1)
        new_rows[np.argsort(order)[places]] = np.arange(len(newer))
    count = len(old_rows)

    sales, closed = np.empty((count, stop - start)), np.zeros((count, stop - start), bool)
    sales[:, :-start] = sales[:, older.periods - start :] = sales[old_rows < 0] = np.nan
    every = np.array_equal(old_rows, np.arange(len(older)))
    cells = np.s_[slice(None) if every else np.argsort(old_rows)[count - len(older) :], -start : older.periods - start]
    sales[cells], closed[cells] = older.sales, older.closed
    cells = np.s_[np.argsort(new_rows)[count - len(newer) :], offset - start : offset - start + newer.periods]
    given = ~np.isnan(newer.sales) | newer.closed
    sales[cells], closed[cells] = (
        np.where(given, newer.sales, sales[cells]),
        np.where(given, newer.closed, closed[cells]),
    )

    def label(old: Label, new: Label | None) -> Label:
        if every and not new:
            return old
        new = new or replace(old, codes=old.codes[:0])
        texts = np.array([*old.values, *new.values, ""], object)
        olds, news = np.append(old.codes, -1)[old_rows], np.append(new.codes, -1)[new_rows if len(new.codes) else -1]
        used, codes = np.unique(np.where(news >= 0, len(old.values) + news, olds), return_inverse=True)
        return Label.of(old.name, texts[used].tolist()).take(codes)

    def influencer(old: Influencer, new: Influencer | None) -> Influencer:
        if new is None:
            return old.shifted(start).overlaid(old.shifted(start), old_rows, old_rows)
        return old.shifted(start).overlaid(new.shifted(start - offset), new_rows, old_rows)

    def added(new: Influencer) -> Influencer:
        return new.shifted(start - offset).overlaid(new.shifted(start - offset), new_rows, new_rows)

    def either(old: Influencer | None, new: Influencer | None) -> Influencer | None:
        return influencer(old, new) if old else new and added(new)

    new_labels = {each.name: each for each in newer.labels.columns}
    new_influencers = {each.name: each for each in newer.influencers}
    keys, attributes = (
        tuple(label(old, new_labels.get(old.name)) for old in part)
        for part in (older.labels.keys, older.labels.attributes)
    )
    country = older.country and label(older.country, newer.country)
    if newer.country and not older.country:
        raise InputError("the model was fitted with no holidays.", "Leave out --country, or fit a new model.")
    if country and older.country and not newer.country and len(older.country.values) == 1:
        country = replace(older.country, codes=np.zeros(count, np.int32))
    return Panel(
        older.calendar.starting_at(start),
        Labels(count, keys, attributes),
        sales,
        closed,
        (
            *(influencer(old, new_influencers.pop(old.name, None)) for old in older.influencers),
            *map(added, new_influencers.values()),
        ),
        either(older.opening, newer.opening),
        country,
        newer.notes,
        older.source,
        either(older.disruptions, newer.disruptions),
        sold_out=either(older.sold_out, newer.sold_out),
        unchanged=np.full(count, max(min(offset, older.periods), 0)),
    )


def _offset(older: Panel, newer: Panel) -> int:
    """Where the newer panel starts on the older one's calendar, if the two fit together."""
    old_keys, new_keys = (", ".join(key.name for key in panel.labels.keys) or "none" for panel in (older, newer))
    if old_keys != new_keys:
        raise InputError(
            f"the model was fitted with the keys {old_keys}, and the new sales have {new_keys}.",
            "Read them with the same --keys.",
        )
    offset = int(older.calendar.positions(newer.calendar.dates(0, 1))[0])
    if older.calendar.starting_at(offset) != newer.calendar:
        raise InputError(
            f"the model was fitted on {older.calendar.step}s dated like {older.calendar.date(0)}, "
            f"and the new sales are {newer.calendar.step}s dated like {newer.calendar.date(0)}.",
            "Date them in the same way. If their step was misread, give `update` the file or data frame itself.",
        )
    return offset


def _same_series(older: Labels, newer: Labels) -> bool:
    pairs = zip(older.keys, newer.keys, strict=True)
    return len(older) == len(newer) and all(a.values == b.values and np.array_equal(a.codes, b.codes) for a, b in pairs)


def _ranks(older: Labels, newer: Labels) -> Ints:
    """The series of the one and then of the other, numbered in the order of their keys. Equal ones share a number."""
    ranks = np.zeros(len(older) + len(newer), np.int64)
    for pair in zip(older.keys, newer.keys, strict=True):
        code_of = {value: code for code, value in enumerate(sorted({*pair[0].values, *pair[1].values}))}
        codes = [np.array([code_of[value] for value in key.values], np.int64)[key.codes] for key in pair]
        ranks = np.unique(ranks * len(code_of) + np.concatenate(codes), return_inverse=True)[1]
    return ranks


def rows_in(older: Labels, newer: Labels) -> Ints:
    """The row in `older` of each series of `newer`, or -1."""
    if _same_series(older, newer):
        return np.arange(len(newer))
    ranks = _ranks(older, newer)
    rows = np.full(len(ranks), -1)
    rows[ranks[: len(older)]] = np.arange(len(older))
    return rows[ranks[len(older) :]]


def common_past(older: Panel, newer: Panel) -> tuple[Ints, Ints]:
    """For each series of `newer`: its row in `older` or -1, and how many first periods are just as they were there."""
    same = _same_series(older.labels, newer.labels)
    rows = rows_in(older.labels, newer.labels)
    periods = min(older.periods, newer.periods)
    before = {each.name: each for each in (*older.influencers, older.disruptions) if each}
    after = {each.name: each for each in (*newer.influencers, newer.disruptions) if each}
    if older.calendar != newer.calendar:
        return rows, np.zeros(len(newer), np.int64)

    first = 0 if newer.unchanged is None else min(newer.unchanged.min(), periods)  # as `merge` left it

    def of_sales(block: slice) -> Ints:
        old = block if same else rows[block]
        return first + _agreeing(older.sales[old, first:periods], newer.sales[block, first:periods])

    common = np.concatenate(map_blocks(of_sales, len(newer), max(100_000 // (periods - first + 1), 1))) * (rows >= 0)
    countries = (np.array(each.countries.values)[each.countries.codes] for each in (older, newer))
    common *= next(countries)[rows] == next(countries)
    for name, new in after.items():
        old = before.get(name) or replace(new, table=new.table[:1, :0], rows=np.zeros(len(older), np.int32))
        pairs, pair_of = np.unique(old.rows[rows].astype(np.int64) * len(new.table) + new.rows, return_inverse=True)
        tables = (
            each.window(0, periods)[at] for each, at in zip((old, new), np.divmod(pairs, len(new.table)), strict=True)
        )
        common = np.minimum(common, _agreeing(*tables)[pair_of] * (old.categories == new.categories))
    return rows, common


def _agreeing(old: Floats, new: Floats) -> Ints:
    differs = np.pad((old != new) & ~(np.isnan(old) & np.isnan(new)), ((0, 0), (0, 1)), constant_values=True)
    return np.asarray(differs.argmax(axis=1))
