"""The fluctuation: an autoregression of order 0, 1 or 2, on the remainder or, under the last value, on its changes."""

from math import log

from storecast.core.arrays import Floats
from storecast.core.compiled import kernel

ORDER_COST = 1.5  # on top of the Bayesian information criterion's
STABLE = 0.99


@kernel
def partials(values: Floats, count: int, changes: bool) -> tuple[float, float, float]:
    """The variance and the first two partial autocorrelations, each by least squares forward and backward (Burg)."""
    aa = ab = bb = ac = bc = cc = 0.0
    lag, keep = 1 * changes, 1.0 * changes
    for i in range(count - 2 - lag):
        a = values[i + 2 + lag] - keep * values[i + 2]
        b = values[i + 1 + lag] - keep * values[i + 1]
        c = values[i + lag] - keep * values[i]
        aa, ab, bb, ac, bc, cc = aa + a * a, ab + a * b, bb + b * b, ac + a * c, bc + b * c, cc + c * c
    rows = max(count - 2 - lag, 1)
    variance = (aa + 2 * bb + cc) / 4 / rows + 1e-12
    first = min(max((ab + bc) / 2 / rows / variance, -STABLE), STABLE)
    forward, backward = aa - 2 * first * ab + first**2 * bb, cc - 2 * first * bc + first**2 * bb
    second = 2 * (ac - first * (ab + bc) + first**2 * bb) / (forward + backward + 2e-12 * rows)
    return variance, first, min(max(second, -STABLE), STABLE)


@kernel
def innovation(values: Floats, count: int, changes: bool) -> float:
    """The variance that an autoregression of order 2 leaves."""
    variance, first, second = partials(values, count, changes)
    return variance * (1 - first**2) * (1 - second**2)


@kernel
def autoregress(values: Floats, count: int, changes: bool, freedom: float, weights: Floats) -> tuple[int, float]:
    """The order that pays, and the variance that it leaves. `weights` gets those of the last three values."""
    variance, first, second = partials(values, count, changes)
    cost = log(count) + ORDER_COST
    one = -freedom * log(1 - first**2) - cost
    two = one - freedom * log(1 - second**2) - cost
    order = 2 if two > max(one, 0.0) else int(one > 0)
    first, second = first * (order > 0), second * (order > 1)
    a, b = first * (1 - second), second
    weights[0], weights[1], weights[2] = (1 + a, b - a, -b) if changes else (a, b, 0.0)
    return order, variance * (1 - first**2) * (1 - second**2)


@kernel
def carry_on(values: Floats, count: int, weights: Floats, skipped: int, out: Floats) -> None:
    """The values that follow the first `count`, after `skipped` more that are unknown."""
    a, b, c = values[max(count - 1, 0)], values[max(count - 2, 0)], values[max(count - 3, 0)]
    for step in range(-min(skipped, 1000), len(out)):
        a, b, c = weights[0] * a + weights[1] * b + weights[2] * c, a, b
        a = a if abs(a) > 1e-30 else 0.0
        if step >= 0:
            out[step] = a
