"""A fit's seasons and holidays over other dates, or for some of its series."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from storecast.core.arrays import Ints, Mask
from storecast.core.panel import Panel
from storecast.models.structural.design import Column, dated_columns

if TYPE_CHECKING:
    from storecast.models.structural.learnt import LearntStructural


def matched_columns(
    learnt: "LearntStructural", panel: Panel, first: int, horizon: int, wanted: Mask | bool = True
) -> Iterator[tuple[Ints, list[Column], Ints]]:
    """For each country: its `wanted` series, the columns from period `first` on, and their coefficients' places.

    The columns are built anew, and matched by name. One that the fit did not have is left out.
    """
    start = 0 if panel.calendar.facts.unit == "M" else first  # it takes many years to tell whether a holiday moves
    dated, country_of = dated_columns(panel, start, horizon, learnt.harmonics, learnt.plain)
    own = len(learnt.effects.kinds) + learnt.shifts.shape[1]
    for country, columns in enumerate(dated):
        if not len(rows := np.flatnonzero((country_of == country) & wanted)):
            continue
        places = {name: place for place, name in enumerate(learnt.names[learnt.country[rows[0]]]) if place >= own}
        columns = [replace(each, values=each.values[first - start :]) for each in columns if each.name in places]
        yield rows, columns, np.array([places[each.name] for each in columns], np.int64)
