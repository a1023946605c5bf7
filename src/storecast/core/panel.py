"""The one form of input: every series on one calendar."""

from dataclasses import dataclass, field, replace

import numpy as np

from storecast.core.arrays import Floats, Ints, Mask, Rows
from storecast.core.calendar import Calendar
from storecast.core.errors import InputError
from storecast.core.influencers import Influencer
from storecast.core.labels import Label, Labels
from storecast.core.notes import Note, counted


@dataclass(frozen=True)
class Source:
    """How the sales were written, so that a plan or newer sales can be read in the same way."""

    date: tuple[str, ...] = ("date",)
    target: tuple[str, ...] = ("sales",)
    date_order: str = ""  # dmy or mdy, if it mattered
    where: tuple[str, ...] = ()
    absent: str = ""  # what a missing row means, if that is known
    marked: tuple[str, ...] = ()  # the flags that are left empty where they are off
    open_ended: bool = False  # whether every column of numbers was taken for a series, as a new one then is


@dataclass(frozen=True, eq=False, repr=False)
class Panel:
    calendar: Calendar
    labels: Labels
    sales: Floats  # (series, periods), NaN where unknown or closed
    closed: Mask  # (series, periods)
    influencers: tuple[Influencer, ...] = ()
    opening: Influencer | None = None  # as the user declared it, and so known ahead: 1 open, 0 closed
    country: Label | None = None  # whose public holidays each series keeps
    notes: tuple[Note, ...] = ()
    source: Source = field(default_factory=Source)
    disruptions: Influencer | None = None  # as declared: the share of each period that was disrupted
    grouping: tuple[str, ...] | None = None  # the labels whose series move alike, once cleaning has chosen them
    repairs: Ints | None = None  # (series, periods), once cleaned: 0 where the sales are real
    sold_out: Influencer | None = None  # what was sold in declared stockouts, which says nothing of demand
    reported: Floats | None = None  # (series, periods), once cleaned: the sales as they were before
    unchanged: Ints | None = None  # (series,), in an update: the first periods that are as the earlier fit had them

    def __len__(self) -> int:
        return len(self.sales)

    def __repr__(self) -> str:
        return f"<Panel: {len(self):,} series, {self.span}>"

    @property
    def span(self) -> str:
        first, last = self.calendar.date(0), self.calendar.date(self.periods - 1)
        return f"{counted(self.periods, self.calendar.step)}, {first} to {last}"

    @property
    def periods(self) -> int:
        return int(self.sales.shape[1])

    @property
    def countries(self) -> Label:
        """Each series' country, which is the empty text where none was given."""
        return self.country or Label("", ("",), np.zeros(len(self), np.int32))

    def take(self, rows: Rows) -> "Panel":
        return replace(
            self,
            labels=self.labels.take(rows),
            sales=self.sales[rows],
            closed=self.closed[rows],
            influencers=tuple(influencer.take(rows) for influencer in self.influencers),
            opening=self.opening and self.opening.take(rows),
            disruptions=self.disruptions and self.disruptions.take(rows),
            sold_out=self.sold_out and self.sold_out.take(rows),
            repairs=None if self.repairs is None else self.repairs[rows],
            reported=None if self.reported is None else self.reported[rows],
            unchanged=None if self.unchanged is None else self.unchanged[rows],
            country=self.country and self.country.take(rows),
        )

    def apart(self, rows: Ints) -> "Panel":
        """These series as a partition, which knows nothing of the others."""
        some = self.take(rows)
        keys, attributes = (
            tuple(each.trimmed() for each in part) for part in (some.labels.keys, some.labels.attributes)
        )
        return replace(
            some, labels=Labels(len(rows), keys, attributes), country=some.country and some.country.trimmed(), notes=()
        )

    def until(self, periods: int) -> "Panel":
        """The first periods' sales. What is known ahead stays, and so do series that have not begun."""
        influencers = tuple(
            replace(each, table=each.table[:, :periods]) if each.observed and periods < self.periods else each
            for each in self.influencers
        )
        return replace(
            self,
            sales=self.sales[:, :periods],
            closed=self.closed[:, :periods],
            influencers=influencers,
            repairs=None if self.repairs is None else self.repairs[:, :periods],
        )

    def since(self, first: int) -> "Panel":
        """Without the first periods."""
        return replace(
            self,
            calendar=self.calendar.starting_at(first),
            sales=self.sales[:, first:],
            closed=self.closed[:, first:],
            influencers=tuple(influencer.shifted(first) for influencer in self.influencers),
            opening=self.opening and self.opening.shifted(first),
            disruptions=self.disruptions and self.disruptions.shifted(first),
            sold_out=self.sold_out and self.sold_out.shifted(first),
        )

    def periods_until(self, cutoff: np.datetime64) -> int:
        periods = self.calendar.periods_until(cutoff)
        if not 0 < periods <= self.periods:
            first, last = self.calendar.date(0), self.calendar.date(self.periods - 1)
            raise InputError(
                f"the cutoff {cutoff} lies outside the sales, which run from {first} to {last}.",
                "Give a cutoff between those dates.",
            )
        return periods

    def last_sold(self, steps: int) -> Floats:
        """(series, steps): the last sales as they were reported, stockouts too."""
        sales = self.sales[:, -steps:]
        if not self.sold_out:
            return sales
        return np.where(np.isnan(sales), self.sold_out.values(self.periods - steps, self.periods), sales)

    def last_year(self, horizon: int) -> Floats:
        """(series, horizon): the sales of the same periods a year earlier, 0 where closed and NaN where unknown."""
        source = self.periods - self.calendar.year_lag + np.arange(horizon)
        at = source.clip(0, self.periods - 1)
        return np.where(at == source, np.where(self.closed[:, at], 0, self.sales[:, at]), np.nan)

    def without(self, cells: Ints | Mask) -> "Panel":
        """With the sales unknown in these cells."""
        return replace(self, sales=np.where(cells, np.nan, self.sales))

    def begun(self) -> Mask:
        """The series of which anything is known."""
        return np.asarray((~np.isnan(self.sales) | self.closed).any(axis=1))

    def noting(self, *notes: Note) -> "Panel":
        return replace(self, notes=self.notes + notes)
