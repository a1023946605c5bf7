"""The lengths of a period, and the facts that follow from each."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Step: TypeAlias = Literal["hour", "day", "week", "month", "quarter", "year"]
DAYS_A_YEAR = 365.2425


@dataclass(frozen=True)
class StepFacts:
    unit: Literal["h", "D", "M"]  # the NumPy date unit that the step is counted in
    stride: int  # units in a period
    days: float
    season: int  # periods in the strongest cycle
    horizon: int  # the default


STEPS: dict[Step, StepFacts] = {
    "hour": StepFacts("h", 1, 1 / 24, 168, 168),
    "day": StepFacts("D", 1, 1, 7, 30),
    "week": StepFacts("D", 7, 7, 52, 16),
    "month": StepFacts("M", 1, DAYS_A_YEAR / 12, 12, 12),
    "quarter": StepFacts("M", 3, DAYS_A_YEAR / 4, 4, 8),
    "year": StepFacts("M", 12, DAYS_A_YEAR, 1, 3),
}
