"""The record of what cleaning finds and changes."""

from dataclasses import dataclass
from enum import IntEnum

from storecast.core.arrays import Ints
from storecast.core.labels import Labels


class Reason(IntEnum):
    NONE = 0
    OUTLIER = 1
    GAP = 2
    DISRUPTION = 3
    BEFORE_OPENING = 4


@dataclass(frozen=True, eq=False)
class Disruption:
    names: tuple[str, ...]  # of the labels that mark out the group; none for the whole chain
    rows: Ints  # its series
    start: int
    stop: int
    depth: float  # the log of the sales over their norm

    def where(self, labels: Labels) -> str:
        return " / ".join(f"{name} {labels[name].take(self.rows[:1]).texts()[0]}" for name in self.names) or "all"
