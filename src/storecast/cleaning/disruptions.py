"""Lockdowns and bursts of stockpiling: stretches in which a group falls or surges together."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from storecast.cleaning.groups import FEWEST_MEMBERS, Logs, curves
from storecast.cleaning.record import Disruption
from storecast.cleaning.stretches import DEEP, find_stretches
from storecast.core.arrays import Dates, Floats, Ints, known_mean, known_median
from storecast.core.compiled import kernel
from storecast.core.holidays import easters, public_holidays
from storecast.core.panel import Panel
from storecast.core.threads import map_blocks

MEMBERS = 15  # that make a group's curve
ALIKE = 0.8
MOST_MEMBERS = 0.8  # from this share of a group on, the whole of it is taken to be disrupted


def detect(panel: Panel, logs: Logs) -> list[Disruption]:
    """From the widest groups to the narrowest, each only where it adds to those before it."""
    week = panel.calendar.facts.season if panel.calendar.step in ("hour", "day") else 1
    lead = panel.periods % week
    if panel.calendar.step in ("quarter", "year") or panel.periods // week < 12:
        return []
    z = logs.z
    if week > 1:
        z = np.concatenate(map_blocks(lambda rows: _weekly(logs.z[rows], lead, week), len(z), 300))
    year = panel.calendar.periods_a_year / week
    merit = (logs.known - 2 * logs.zeros) * logs.size**0.25
    steady = 7 * logs.zeros <= logs.known

    found: list[Disruption] = []
    covered = np.zeros(z.shape, bool)
    for names, groups in _groupings(panel):
        alone = groups.max() + 1 == len(panel)
        shapes = z[np.argsort(groups)] if alone else curves(z, merit, groups, MEMBERS)
        order = np.argsort(groups, kind="stable")
        members = np.split(order, np.cumsum(np.bincount(groups))[:-1]) if not alone else order[:, None]
        whole_shops = len(names) == 1 and names[0] in (key.name for key in panel.labels.keys)
        for group, start, stop, depth in _stretches(shapes, year, widest=not names):
            rows = members[group]
            if covered[rows, start:stop].mean() > 0.6 or 2 * steady[rows].sum() < len(rows):
                continue
            # Beside a lockdown, the same weeks of the one other year look like a surge.
            others = (covered[rows, max(start + lag, 0) : max(stop + lag, 0)] for lag in (-round(year), round(year)))
            if depth > 0 and z.shape[1] < 3 * year and any(each.size and each.mean() > 0.6 for each in others):
                continue
            own = np.full(len(rows), depth) if whole_shops else _depths(z[rows], start, stop, year)
            hit, own = rows[took_part := ~(own / depth < 0.3)], np.nan_to_num(own[took_part], nan=depth)
            bounds = lead + week * start, lead + week * stop
            bounds = bounds if week == 1 else _exact(logs.z[rows[:50]], *bounds, week, depth)
            disruption = Disruption(names, rows, *bounds, depth)
            if not len(hit) or _explained(panel, replace(disruption, rows=hit)):
                continue
            if len(hit) < MOST_MEMBERS * len(rows):
                keys = tuple(key.name for key in panel.labels.keys)
                found += [Disruption(keys, hit[i : i + 1], *bounds, float(own[i])) for i in range(len(hit))]
                covered[hit, start:stop] = True
            else:
                found.append(disruption)
                covered[rows, start:stop] = True
    return found


def _groupings(panel: Panel) -> Iterator[tuple[tuple[str, ...], Ints]]:
    """The chain, and each key and attribute. One series is a group too, unless there are groups to go by."""
    yield (), np.zeros(len(panel), np.int64)
    counts = {1}
    for label in sorted(panel.labels.columns, key=lambda label: len(label.values)):
        groups = np.unique(label.codes, return_inverse=True)[1]
        if groups.max() and (groups.max() + 1 < len(panel) or len(panel) not in counts):
            counts.add(int(groups.max()) + 1)
            yield (label.name,), groups


def _stretches(shapes: Floats, year: float, widest: bool) -> Iterator[tuple[int, int, int, float]]:
    """Against each curve's own other years and, for falls, against the other curves too."""
    shortest = 2 if year > 20 else 1

    def search(curves: Floats, unseen_too: bool) -> Floats:
        def block(rows: slice) -> Floats:
            found = find_stretches(curves[rows], year, shortest, unseen_too)
            found[:, 0] += rows.start
            return found

        return np.concatenate(map_blocks(block, len(curves), 200))

    found = search(shapes, widest)
    if len(shapes) >= FEWEST_MEMBERS and shapes.shape[1] < 2 * year:
        typical = curves(shapes, -np.arange(len(shapes)) % 7.0, np.zeros(len(shapes), np.int64), 61)
        # Stores resemble each other, and departments do not.
        moves, own_moves = (known_median(np.abs(np.diff(each)), 0) for each in (shapes, shapes - typical))
        if np.median(own_moves) < ALIKE * np.median(moves):
            relative = search(shapes - typical, True)
            found = np.concatenate([relative[relative[:, 3] < 0], found])
    for group, start, stop, depth in found.tolist():
        yield int(group), int(start), int(stop), depth


@kernel
def _weekly(z: Floats, lead: int, week: int) -> Floats:
    """The mean of each week, with the weekday's share taken out so that a missing Saturday is no slump."""
    out, usual = np.empty((len(z), z.shape[1] // week), np.float32), np.empty(week)
    for series in range(len(z)):
        for slot in range(week):
            total = count = 0.0
            for t in range(lead + slot, z.shape[1], week):
                value = z[series, t]
                total, count = total + (value if value == value else 0.0), count + (value == value)
            usual[slot] = total / count
        for number in range(out.shape[1]):
            total = count = 0.0
            for slot in range(week):
                value = z[series, lead + number * week + slot] - usual[slot]
                total, count = total + (value if value == value else 0.0), count + (value == value)
            out[series, number] = total / count
    return out


def _depths(z: Floats, start: int, stop: int, year: float) -> Floats:
    """How far each member moved, by its level in the stretch, beside its sides, beside other years'."""
    flank = max(stop - start, 3)

    def contrast(shift: int) -> Floats:
        first, last = max(start + shift, 0), max(stop + shift, 0)
        sides = np.hstack([z[:, max(first - flank, 0) : first], z[:, last : last + flank]])
        return known_mean(z[:, first:last]) - known_mean(sides)

    usual = known_mean(np.column_stack([contrast(round(years * year)) for years in (-2, -1, 1, 2)]), 0)
    return contrast(0) - usual


def _exact(z: Floats, start: int, stop: int, week: int, depth: float) -> tuple[int, int]:
    """The very day or hour at which a stretch of whole weeks begins and ends."""

    def turn(first: int, last: int, outside: Floats) -> Floats:
        usual = known_mean(outside.reshape(len(z), -1, week).swapaxes(1, 2).reshape(len(z) * week, -1)).reshape(
            len(z), week
        )
        moved = known_mean((z[:, first:last] - np.tile(usual, (last - first) // week)).T, 0.5 * depth) / depth
        return np.append(0, np.cumsum(moved.clip(0, 1) - 0.5))

    if start >= 3 * week:
        start += int(turn(start - week, start + week, z[:, start - 3 * week : start - week]).argmin()) - week
    if stop + 3 * week <= z.shape[1]:
        stop += int(turn(stop - week, stop + week, z[:, stop + week : stop + 3 * week]).argmax()) - week
    return start, max(stop, start + 1)


def _explained(panel: Panel, disruption: Disruption) -> bool:
    """Whether an influencer, an event or a holiday is the reason."""
    rows, start, stop = disruption.rows[:: -(-len(disruption.rows) // 50)], disruption.start, disruption.stop
    for influencer in panel.influencers:
        history = influencer.table[influencer.rows[rows], : panel.periods]
        extent = np.fmax.reduce(history, axis=1, initial=np.nan) - np.fmin.reduce(history, axis=1, initial=np.nan)
        if 2 * (
            np.abs(
                known_mean(history[:, start:stop], 0 if influencer.kind == "event" else np.nan) - known_mean(history)
            )
            > 0.4 * extent
        ).sum() > len(rows):
            return True
    first, last = (moment.astype("M8[D]") for moment in panel.calendar.edges(start, stop)[[0, -1]])
    days = np.arange(first, last)
    month, day = days.astype("M8[M]").astype(np.int64) % 12 + 1, (days - days.astype("M8[M]")).astype(np.int64) + 1
    christmas = (month == 12) | ((month == 11) & (day >= 20)) | ((month == 1) & (day <= 6))
    if disruption.depth < 0 and len(days) > 15:
        return bool(disruption.depth > -DEEP and christmas.mean() > 0.25)
    if christmas.any() or len(days) > 62:
        return bool(christmas.any())
    near = np.concatenate(_moving_holidays(panel, rows, first, last))
    return bool(((near >= first - 2) & (near < last + 3)).any())


def _moving_holidays(panel: Panel, rows: Ints, first: np.datetime64, last: np.datetime64) -> list[Dates]:
    """Easter, and the country's holidays that move by more than a week from year to year."""
    moving = [easters(int(str(first)[:4]), int(str(last)[:4]))]
    for code in np.unique(panel.countries.codes[rows]):
        for days in public_holidays(panel.countries.values[code], first - 1100, last).values():
            if 7 < np.ptp((days - days.astype("M8[Y]")).astype(np.int64)) < 300:
                moving.append(days)
    return moving
