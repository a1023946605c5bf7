"""Summing a panel to a longer step."""

from dataclasses import dataclass, replace

import numpy as np

from storecast.core.arrays import Floats, Ints, divide, known_mean
from storecast.core.calendar import Calendar, weekdays
from storecast.core.closures import with_closures
from storecast.core.errors import InputError
from storecast.core.influencers import Influencer
from storecast.core.notes import Note
from storecast.core.panel import Panel
from storecast.core.steps import STEPS, Step

ENOUGH = 0.7  # of a period's usual sales must be known for the rest to be estimated


@dataclass(frozen=True)
class Overlap:
    """Short periods cut where the long ones begin. A week that straddles two months is split by its days."""

    short: Ints  # (pieces,): the short period of each
    share: Floats  # (pieces,): how much of it
    starts: Ints  # (long periods,): the first piece of each

    @classmethod
    def of(cls, short: Calendar, long: Calendar, count: int) -> "Overlap":
        bounds = long.edges(0, count)
        first, last = short.positions(bounds[[0, -1]])
        edges = short.edges(int(first), int(last) + 1)
        cuts = np.union1d(bounds, edges[(edges > bounds[0]) & (edges < bounds[-1])])
        periods = short.positions(cuts[:-1])
        return cls(periods, np.diff(cuts) / np.diff(edges)[periods - first], np.searchsorted(cuts, bounds[:-1]))

    def sum(self, values: Floats) -> Floats:
        """Of (rows, short periods from 0), with NaN and whatever lies outside them as 0."""
        inside = (self.short >= 0) & (self.short < values.shape[1])
        pieces = np.nan_to_num(values[:, self.short.clip(0, values.shape[1] - 1)]) * (self.share * inside)
        return np.add.reduceat(pieces, self.starts, axis=1)


def longer_calendar(calendar: Calendar, step: Step, weeks_end: bool, option: str = "--step") -> Calendar:
    """Weeks run from Monday to Sunday."""
    facts, first = STEPS[step], calendar.edges(0, 0)
    if facts.days < calendar.facts.days:
        raise InputError(
            f"the sales are by {calendar.step}, which cannot be split into {step}s.", f"Leave out {option}."
        )
    origin = int(first.astype(f"M8[{facts.unit}]").astype(np.int64)[0])
    if step == "week":
        return Calendar(step, origin - int(weekdays(first)[0]) + 6 * weeks_end, dated_at_end=weeks_end)
    if facts.unit == "M" and calendar.facts.unit == "M" and calendar.day_of_month == 31:
        return Calendar(step, origin - origin % facts.stride + facts.stride - 1, 31, dated_at_end=True)
    return Calendar(step, origin - origin % facts.stride)


def coarsen(panel: Panel, calendar: Calendar) -> Panel:
    """The panel on a calendar of longer periods. One that the sales cover only in part is no part of the history."""
    short, step = panel.calendar, calendar.step
    count = int(calendar.positions(short.edges(panel.periods, panel.periods) - 1)[0]) + 1
    overlap = Overlap.of(short, calendar, count)
    # Closed days at either end, such as a last Sunday, do not make their period incomplete.
    before, after = max(-int(overlap.short[0]), 0), int(overlap.short[-1]) + 1 - panel.periods
    marked, closed_ahead = with_closures(panel, max(after, 1))
    shut = np.hstack([marked.closed, closed_ahead[:, :after]])
    season = short.facts.season if short.step in ("hour", "day") else 1
    slots = np.arange(shut.shape[1]) % season
    by_slot = np.column_stack([known_mean(np.abs(marked.sales[:, slot::season])) for slot in range(season)])
    ever_shut = np.column_stack([marked.closed[:, slot::season].any(axis=1) for slot in range(season)])
    usual = np.where(np.isnan(by_slot), known_mean(by_slot, 0)[:, None] * ~ever_shut, by_slot)
    weight = (usual + 1e-300)[:, slots] * ~shut
    lead = np.zeros((len(panel), count))
    lead[:, 0] = usual[:, np.arange(-before, 0) % season].sum(axis=1) * overlap.share[0]
    expected = overlap.sum(weight) + lead
    known = divide(overlap.sum(weight[:, : panel.periods] * ~np.isnan(marked.sales)), expected, 0)

    begins = overlap.sum(np.cumsum(~np.isnan(marked.sales) | marked.closed, axis=1) == 0) > 0
    begins[:, 0] |= lead[:, 0] > 0
    complete = (known > 1 - 1e-9) | ((known >= ENOUGH) & ~begins)
    complete[:, -1] &= known[:, -1] > 1 - 1e-9
    sales = np.where(complete, overlap.sum(marked.sales) / np.where(known > 1 - 1e-9, 1, known + 1e-300), np.nan)
    closed = (overlap.sum(~shut) == 0) & ~begins
    whole = np.flatnonzero(complete.any(axis=0))
    if not len(whole):
        raise InputError(f"the sales do not cover one whole {step}.", "Give a shorter --step.")
    first, stop = int(whole[0]), int(whole[-1]) + 1
    notes = panel.labels.note(
        "estimated",
        (complete & (known < 1 - 1e-9)).any(axis=1),
        f"some {step}s lack a few {short.step}s, which were estimated from the rest",
    )
    if first:
        message = f"the sales begin within the {step} of {calendar.date(0)}, so that {step} is left out"
        notes += (Note("incomplete_first", message),)
    if stop < count:
        message = f"the {step} of {calendar.date(stop)} is incomplete, so it is the first of the horizon"
        notes += (Note("incomplete", message),)
    calendar = calendar.starting_at(first)
    return replace(
        panel,
        calendar=calendar,
        sales=sales[:, first:stop],
        closed=closed[:, first:stop],
        influencers=tuple(coarse_influencer(each, short, calendar) for each in panel.influencers),
        sold_out=None,
        disruptions=panel.disruptions and coarse_influencer(panel.disruptions, short, calendar),
        opening=panel.opening and _opened(coarse_influencer(panel.opening, short, calendar)),
    ).noting(*notes)


def coarse_influencer(influencer: Influencer, short: Calendar, long: Calendar) -> Influencer:
    """A number becomes its mean, and so a flag its share. A category becomes its commonest value but the usual one."""
    table = influencer.table
    count = int(long.positions(short.edges(table.shape[1], table.shape[1]) - 1)[0]) + 1
    overlap = Overlap.of(short, long, max(count, 1))
    known = overlap.sum(~np.isnan(table))
    if influencer.kind != "category":
        return replace(influencer, table=divide(overlap.sum(table), known).astype(np.float32), before=None)
    shares = np.array([overlap.sum(table == code) for code in range(len(influencer.categories))])
    shares[shares.sum(axis=(1, 2)).argmax()] *= 1e-6
    return replace(influencer, table=np.where(known > 0, shares.argmax(axis=0), np.nan).astype(np.float32))


def _opened(share: Influencer) -> Influencer:
    return replace(share, table=np.sign(share.table))
