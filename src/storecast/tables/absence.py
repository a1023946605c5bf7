"""What a missing row means."""

from typing import Literal, TypeAlias

import numpy as np

from storecast.core.arrays import Floats, Mask

Absent: TypeAlias = Literal["zero", "missing", "closed"]


def absent_cells(present: Mask) -> Mask:
    """The cells with no row, from each series' first row on."""
    absent: Mask = np.logical_or.accumulate(present, axis=1) & ~present
    return absent


def guess_absent(sales: Floats, absent: Mask) -> Absent:
    """Zero if the file leaves its zeros out: it has hardly any, and its gaps lie where sales are small or erratic."""
    series, before = np.nonzero(absent[:, 1:-1] & ~absent[:, :-2] & ~absent[:, 2:])
    if not len(series) or (sales == 0).sum() > 0.1 * len(series):
        return "missing"
    sides = np.abs(np.stack([sales[series, before], sales[series, before + 2]]))
    few_units = (sides.min(axis=0) <= 3) & (sides % 1 == 0).all(axis=0)
    erratic = sides.max(axis=0) > 2 * sides.min(axis=0)
    return "zero" if (few_units | erratic).mean() > 0.4 else "missing"
