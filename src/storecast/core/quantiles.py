"""Quantile levels, and the names of their columns."""

from collections.abc import Iterable

from storecast.core.errors import InputError

QUANTILES = (0.1, 0.5, 0.9)
DECILES = tuple(tenth / 10 for tenth in range(1, 10))


def checked_levels(levels: Iterable[float]) -> tuple[float, ...]:
    levels = tuple(sorted(set(levels)))
    if not levels or not all(0 < level < 1 for level in levels):
        raise InputError("each quantile must lie between 0 and 1.", "For example: --quantiles 0.1,0.5,0.9")
    return levels


def quantile_name(level: float) -> str:
    return f"p{100 * level:.10g}"
