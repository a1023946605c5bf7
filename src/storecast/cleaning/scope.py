"""Leaving out the series that sell too little to matter."""

import numpy as np

from storecast.core.arrays import Mask
from storecast.core.errors import NothingLeft
from storecast.core.notes import Note
from storecast.core.panel import Panel


def large_enough(panel: Panel, least: float) -> tuple[Mask, tuple[Note, ...]]:
    """The series that sold at least this much in the last year. One that has yet to open stays."""
    turnover = np.nansum(panel.sales[:, -max(round(panel.calendar.periods_a_year), 1) :], axis=1)
    kept = (turnover >= least) | ~panel.begun()
    if not kept.any():
        raise NothingLeft(
            f"no series sold {least:,g} in the last year; the most is {turnover.max():,g}.", "Lower --min-turnover."
        )
    return kept, panel.labels.note("small", ~kept, f"under {least:,g} sold in the last year, so there is no forecast")
