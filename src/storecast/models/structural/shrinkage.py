"""How far each series' seasons and holidays may depart from its group's, learnt from a first fit.

The amplitudes of a block, with their prior taken back out, are bⱼ ~ N(κμⱼ, v/orderⱼᵈ + sⱼ): the group's μ at the
series' own strength κ, a departure of variance v that fades with the harmonic's order, and the noise s of the
estimate. The amplitude test drops the departure if v = 0 is more probable than all other (v, d) together. Otherwise
each coefficient keeps the share of its estimate that they give it on average.
"""

from math import exp, log
from typing import NamedTuple

import numpy as np

from storecast.core.arrays import Floats, Ints
from storecast.core.compiled import kernel

DROPPED = 1e12  # a precision that holds a coefficient to its prior mean
SIZES = (0.1, 0.4, 1.5, 6.0, 25.0, 150.0, 2e3, 1e5)  # v, in units of the block's least noise
NULL_ODDS = 1.0  # the prior odds of v = 0 against all the rest
STRENGTH_SPREAD = 0.25  # the prior of κ is N(1, this²)
WIDEST = 0.25  # the variance of any prior


class Blocks(NamedTuple):
    edges: Ints  # (blocks + 1,), among the coefficients
    order: Floats  # (coefficients,)
    smoothness: Floats  # (coefficients,): each column's correlation with itself a period later


class Fit(NamedTuple):
    mean: Floats  # (series, coefficients)
    information: Floats  # (series, coefficients)
    noise: Floats  # (series,)
    correlation: Floats  # (series,), of the residuals from one period to the next


@kernel
def _weigh(estimate: Floats, error: Floats, group: Floats, order: Floats, kept: Floats) -> tuple[float, bool]:
    """Returns κ and the verdict of the amplitude test, and leaves each coefficient's share in `kept`."""
    size, least, highest = len(estimate), np.inf, 1.0
    for j in range(size):
        least, highest, kept[j] = min(least, error[j]), max(highest, order[j]), 0
    options = len(SIZES) * (3 if highest > 3 else 1)
    shape, lost = np.ones(size), np.empty(size)
    total, strength, top, null = 0.0, 0.0, -np.inf, 0.0
    for option in range(-1, options):
        if option > 0 and option % len(SIZES) == 0:
            for j in range(size):
                shape[j] *= highest**0.5 / order[j]
        v = SIZES[option % len(SIZES)] * least if option >= 0 else 0.0
        squares, along, norm = 0.0, 0.0, STRENGTH_SPREAD**-2
        for j in range(size):
            precision = 1 / (v * shape[j] + error[j])
            lost[j] = error[j] * precision
            squares += estimate[j] ** 2 * precision
            along += estimate[j] * group[j] * precision
            norm += group[j] ** 2 * precision
        score = along**2 / norm - squares - log(norm)
        for first in range(0, size, 32):  # one logarithm for as many factors as cannot underflow
            product = 1.0
            for j in range(np.uint64(first), np.uint64(min(first + 32, size))):
                product *= lost[j]
            score += log(product)
        score /= 2
        if option < 0:
            null = score = score + log(NULL_ODDS * options)
        fade, likelihood, top = exp(min(top - score, 0.0)), exp(min(score - top, 0.0)), max(top, score)
        total, strength = total * fade + likelihood, strength * fade + likelihood * along / norm
        for j in range(size):
            kept[j] = kept[j] * fade + likelihood * (1 - lost[j])
    for j in range(size):
        kept[j] /= total
    return 1 + strength / total, exp(null - top) > total / 2


@kernel
def shrink(fit: Fit, blocks: Blocks, trust: Floats, mean: Floats, precision: Floats) -> None:
    """Rewrite the prior's `precision`, and its `mean`, which comes in as the group's.

    `trust` is the greatest share, for each series and block, that may be taken from the series' own sales.
    """
    size = len(blocks.order)
    data, estimate, error, kept = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    for series in range(len(mean)):
        noise, rho = fit.noise[series], fit.correlation[series]
        for j in range(size):
            information, informed = fit.information[series, j], precision[series, j] < DROPPED
            data[j] = max(information - precision[series, j], 1e-9) if informed else 1e-9
            estimate[j] = (fit.mean[series, j] - mean[series, j]) * information / data[j] if data[j] > 1e-6 else 0.0
            # Correlated residuals make a slow wave harder to tell from noise: this is their spectrum at its frequency.
            error[j] = noise / data[j] * max((1 - rho**2) / (1 + rho**2 - 2 * rho * blocks.smoothness[j]), 1.0)
        for block in range(len(blocks.edges) - 1):
            first, last, most = blocks.edges[block], blocks.edges[block + 1], trust[series, block]
            strength, dropped = _weigh(
                estimate[first:last],
                error[first:last],
                mean[series, first:last],
                blocks.order[first:last],
                kept[first:last],
            )
            for j in range(first, last):
                mean[series, j] *= max(1 + most * (strength - 1), 0.0)
                share = min(kept[j], most)
                if dropped or share < 1e-6 or data[j] <= 1e-6:
                    precision[series, j] = DROPPED
                else:
                    precision[series, j] = max(data[j] * (1 - share) / share, noise / WIDEST)
