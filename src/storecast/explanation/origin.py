"""Where a forecast came from, for the explanations, charts and reports that show more than its table."""

from collections.abc import Callable
from dataclasses import dataclass

from storecast.core.arrays import Floats, Ints
from storecast.core.forecast import Forecast
from storecast.core.panel import Panel
from storecast.core.protocols import Model
from storecast.core.workings import Draws
from storecast.explanation.breakdown import Breakdown


@dataclass(frozen=True, eq=False, repr=False)
class Origin:
    model: Model
    brief: Model  # the same, or a quicker one that is no better
    panel: Panel  # the real sales, with closures marked
    set_aside: Ints  # (series, periods): the Reason for which cleaning did not believe a value
    forecast: Forecast  # of each series and period, with no totals
    break_down: Callable[[Ints, Floats], Breakdown]  # some sorted rows, with their forecast
    draw: Callable[[int, int, int], dict[str, Draws]]  # from a row, a count and a seed
