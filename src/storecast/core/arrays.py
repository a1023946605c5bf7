"""Names for the array types. Shapes are given where an array is declared."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]
Dates: TypeAlias = NDArray[np.datetime64]
Rows: TypeAlias = Ints | slice
P = TypeVar("P", bound="PerSeries")


@dataclass(frozen=True, eq=False)
class PerSeries:
    """A dataclass whose array fields have a row for each series. What series share goes in fields of other types."""

    def take(self, rows: Rows) -> Self:
        taken: dict[str, Any] = {}
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, np.ndarray | PerSeries):
                taken[field.name] = value[rows] if isinstance(value, np.ndarray) else value.take(rows)
        return replace(self, **taken)

    def with_rows(self, parts: Sequence[Self], places: Sequence[Ints] | None = None) -> Self:
        """The series of all the parts, with what they share from this one.

        They go in order, or each part to its `places`, where a later one overrules an earlier.
        """
        joined: dict[str, Any] = {}
        for field in fields(self):
            value, values = getattr(self, field.name), [getattr(part, field.name) for part in parts]
            if isinstance(value, PerSeries):
                joined[field.name] = value.with_rows(values, places)
            elif isinstance(value, np.ndarray) and places is None:
                joined[field.name] = np.concatenate(values)
            elif isinstance(value, np.ndarray) and places:
                count = 1 + max(int(rows.max(initial=-1)) for rows in places)
                joined[field.name] = whole = np.empty((count, *value.shape[1:]), np.result_type(*values))
                for rows, part in zip(places, values, strict=True):
                    whole[rows] = part
        return replace(self, **joined)


def joined(parts: Sequence[P]) -> P:
    return parts[0].with_rows(parts) if len(parts) > 1 else parts[0]


def divide(top: Floats | Ints, bottom: Floats | Ints, otherwise: float = np.nan) -> Floats:
    """`top / bottom`, and `otherwise` where the bottom is zero."""
    out = np.full(np.broadcast_shapes(top.shape, bottom.shape), otherwise, np.float64)
    return np.divide(top, bottom, out=out, where=bottom != 0)


def einsum(subscripts: str, first: Any, second: Any) -> Any:
    """Over an empty axis NumPy's gives 0 times whatever lies in memory there, which is now and then NaN."""
    result = np.einsum(subscripts, first, second)  # noqa: TID251
    return result if first.size and second.size else np.zeros_like(result)


def known_mean(values: Floats, otherwise: float = np.nan) -> Floats:
    """The mean of each row's known values, with no warning for a row that has none."""
    known = np.isfinite(values)
    return divide(np.where(known, values, 0).sum(axis=1, dtype=np.float64), known.sum(axis=1), otherwise)


def last_true(mask: Mask) -> Ints:
    """The position of each row's last true cell, or -1."""
    return np.where(mask.any(axis=1), mask.shape[1] - 1 - mask[:, ::-1].argmax(axis=1), -1)


def sum_rows(values: Floats | Mask, groups: Ints, count: int) -> Floats:
    """The sum of the rows of each of `count` groups."""
    order = np.argsort(groups, kind="stable")
    present, starts = np.unique(groups[order], return_index=True)
    sums = np.zeros((count, *values.shape[1:]))
    sums[present] = np.add.reduceat(values[order], starts, axis=0, dtype=np.float64)
    return sums


def known_median(values: Floats, otherwise: float = np.nan) -> Floats:
    """The median of each row's known values."""
    ordered, count, rows = np.sort(values, axis=1), (values == values).sum(axis=1), np.arange(len(values))
    return np.where(count > 0, (ordered[rows, (count - 1) // 2] + ordered[rows, count // 2]) / 2, otherwise)
