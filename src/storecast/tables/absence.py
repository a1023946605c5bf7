"""What a missing row means."""

from dataclasses import dataclass

import numpy as np

from storecast.core.arrays import Floats, Ints, Mask, divide, last_true, sum_rows
from storecast.core.calendar import Calendar
from storecast.core.labels import Label, Labels
from storecast.tables.options import Absent
from storecast.tables.words import SHOP, says

CHANCE = 0.02  # that a shop which traded had no row at all, below which it did not trade or has not reported
LATE_DAYS = 14  # a shop that has been silent for longer, and for over two periods, is not merely late


def absent_cells(present: Mask) -> Mask:
    """The cells with no row, from each series' first row on."""
    absent: Mask = np.logical_or.accumulate(present, axis=1)
    absent ^= present
    return absent


@dataclass(frozen=True, eq=False)
class Gaps:
    """What the absent rows look like. Those of several partitions add up."""

    by_slot: Floats  # (2, slots): the absent and the known cells on each day or hour of the week
    counts: Floats  # the runs of absent rows, those of them beside small or erratic sales, and the zeros

    @classmethod
    def of(cls, sales: Floats, absent: Mask, calendar: Calendar) -> "Gaps":
        season = calendar.facts.season if calendar.step in ("hour", "day") else 1
        slots = (calendar.origin + np.arange(absent.shape[1])) % season
        by_slot = [np.bincount(slots, mask.sum(axis=0), season) for mask in (absent, sales == sales)]
        every = max(-(-sales.size // 2_000_000), 1)
        sales, absent = sales[::every], absent[::every]
        series, ends = np.nonzero(absent[:, :-1] & ~absent[:, 1:])
        before = np.maximum.accumulate(np.where(absent, 0, np.arange(absent.shape[1])), axis=1)[series, ends]
        sides = np.abs(np.stack([sales[series, before], sales[series, ends + 1]]))
        few_units = (sides.min(axis=0) <= 3) & (sides % 1 == 0).all(axis=0)
        erratic = sides.max(axis=0) > 2 * sides.min(axis=0)
        return cls(np.array(by_slot), every * np.array([len(series), (few_units | erratic).sum(), (sales == 0).sum()]))

    def __add__(self, other: "Gaps") -> "Gaps":
        return Gaps(self.by_slot + other.by_slot, self.counts + other.counts)

    def meaning(self, periods: int) -> Absent:
        """Closed if the gaps keep to the same days of the week. Zero if the file leaves its zeros out: it has hardly
        any, and its gaps lie where sales are small or erratic. Otherwise missing.
        """
        (gaps, rows), (runs, telling, zeros) = self.by_slot, self.counts
        if 1 < len(gaps) <= periods / 2 and gaps[rows <= 0.02 * gaps].sum() >= 0.8 * gaps.sum():
            return "closed"
        return "zero" if runs >= 3 and zeros <= 0.1 * runs and telling > 0.4 * runs else "missing"


def shop_label(labels: Labels) -> Label | None:
    named = next((label for label in labels.columns if says(label.name, SHOP)), None)
    return named or (labels.keys[0] if len(labels.keys) > 1 else None)


def unreported(present: Mask, labels: Labels, calendar: Calendar, lines: Ints | None) -> Mask:
    """The periods in which a whole shop has no row, though it nearly always has: it was shut, or is not in yet.

    `lines` is each series' number of transactions, if the rows are those.
    """
    shop = shop_label(labels)
    shops: Ints = np.zeros(len(labels), np.int64) if shop is None else np.unique(shop.codes, return_inverse=True)[1]
    count, periods = int(shops.max()) + 1, present.shape[1]
    traded = np.zeros((count, periods), bool)
    for period in range(periods):
        traded[shops[present[:, period]], period] = True
    span = last_true(traded) + 1 - traded.argmax(axis=1)
    rows = present.sum(axis=1)
    # The log of the chance that a series has no row in a period while its shop trades.
    silent = -divide(lines, span[shops], 0) if lines is not None else np.log1p(-rows / (span[shops] + 2))
    silent = sum_rows(silent[:, None], shops, count)
    surely = (silent < np.log(CHANCE)) & ((np.bincount(shops)[:, None] >= 3) | (lines is not None))
    behind = periods - 1 - last_true(traded)[:, None]
    lately = behind <= max(LATE_DAYS / calendar.facts.days, 2)
    trailing = np.arange(periods) >= periods - behind
    late = trailing & lately & (silent * behind < np.log(CHANCE))
    shut: Mask = ((~traded & ~trailing & surely) | late)[shops]
    return shut
