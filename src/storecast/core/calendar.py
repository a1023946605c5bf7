"""The regular run of periods that all series of a panel share."""

from dataclasses import dataclass, replace

import numpy as np

from storecast.core.arrays import Dates, Ints
from storecast.core.steps import DAYS_A_YEAR, STEPS, Step, StepFacts

MONTH_END = 31


@dataclass(frozen=True)
class Calendar:
    """Maps positions to dates and back. Position 0 is the first period, and there is no last."""

    step: Step
    origin: int  # the date of period 0, in the step's unit since 1970
    day_of_month: int = 1  # on which months, quarters and years are dated
    dated_at_end: bool = False  # whether a period ends on its date, or starts on it

    @property
    def facts(self) -> StepFacts:
        return STEPS[self.step]

    @property
    def periods_a_year(self) -> float:
        return DAYS_A_YEAR / self.facts.days

    @property
    def year_lag(self) -> int:
        """The periods back to the same time last year, on the same weekday."""
        return 52 * self.facts.season if self.step in ("hour", "day") else round(self.periods_a_year)

    def dates(self, start: int, stop: int) -> Dates:
        """The dates of these periods, as the sales file would write them."""
        ticks = self._ticks(start, stop)
        if self.facts.unit != "M":
            return ticks
        last_days = (ticks + 1).astype("M8[D]") - 1
        dates: Dates = np.minimum(ticks.astype("M8[D]") + (self.day_of_month - 1), last_days)
        return dates

    def date(self, position: int) -> str:
        return written(self.dates(position, position + 1)[0])

    def edges(self, start: int, stop: int) -> Dates:
        """The hour at which each period begins, and that at which the last one ends."""
        return (self._ticks(start, stop + 1) - self._lead).astype("M8[h]")

    def positions(self, moments: Dates) -> Ints:
        """The period that holds each moment."""
        ticks = moments.astype(f"M8[{self.facts.unit}]").astype(np.int64)
        return (ticks - self.origin + self._lead) // self.facts.stride

    def periods_until(self, cutoff: np.datetime64) -> int:
        """How many periods are dated on or before the cutoff. A cutoff with no time of day takes its whole day."""
        last_moment = (cutoff + 1).astype("M8[us]") - 1 if cutoff.dtype == np.dtype("M8[D]") else cutoff
        position = int(self.positions(np.array([last_moment]))[0])
        return position + int(self.dates(position, position + 1)[0] <= last_moment)

    def starting_at(self, position: int) -> "Calendar":
        return replace(self, origin=self.origin + position * self.facts.stride)

    @property
    def _lead(self) -> int:
        return self.facts.stride - 1 if self.dated_at_end else 0

    def _ticks(self, start: int, stop: int) -> Dates:
        return (self.origin + self.facts.stride * np.arange(start, stop)).astype(f"M8[{self.facts.unit}]")


def weekdays(moments: Dates) -> Ints:
    """0 for Monday to 6 for Sunday."""
    return (moments.astype("M8[D]").astype(np.int64) + 3) % 7


def written(moment: np.datetime64) -> str:
    return str(moment).replace("T", " ") + ":00" * (moment.dtype == np.dtype("M8[h]"))
