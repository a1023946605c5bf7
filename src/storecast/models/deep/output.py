"""The distribution of a sale: Student's t on its square root, or for a slow mover a negative binomial."""

from math import erfc

import numpy as np

from storecast.core.arrays import Floats
from storecast.core.compiled import kernel

MOST_COUNT = 300.0  # the mean past which a count's distribution is only stretched


@kernel
def draw(means: Floats, scatters: Floats, tails: Floats, units: Floats, scores: Floats) -> Floats:
    """The (rows, steps, k) quantiles at normal scores. An axis of `scores` that has length 1 is broadcast.

    A row with `units` above 0 is counted, at that many to 1, and has the variance mean + scatter mean². In any other
    √y is c(1 + √scatter t/2), with `tails` degrees of freedom, and c such that the mean is right.
    """
    out = np.empty((means.shape[0], means.shape[1], scores.shape[2]))
    for row in range(means.shape[0]):
        for step in range(means.shape[1]):
            mean, scatter, freedom = means[row, step], scatters[row, step], tails[row, step]
            for k, score in enumerate(scores[row % scores.shape[0], step % scores.shape[1]]):
                if units[row]:
                    count = min(mean * units[row], MOST_COUNT)
                    out[row, step, k] = mean / count * _counted(count, scatter, score)
                else:
                    root = max(1 + np.sqrt(scatter) / 2 * _student(freedom, score), 0.0)
                    out[row, step, k] = mean * root * root / (1 + scatter / 4 * freedom / (freedom - 2))
    return out


@kernel
def _student(freedom: float, score: float) -> float:
    """Gaver and Kafadar's approximation to the quantile."""
    size = np.sqrt(freedom * np.expm1(min(score * score * (freedom - 1.5) / (freedom - 1) ** 2, 20.0)))
    return float(size if score > 0 else -size)


@kernel
def _counted(mean: float, scatter: float, score: float) -> float:
    """Each count above 0 is spread over the unit around it, which keeps the mean and rounds back to the count."""
    left, shape = min(erfc(-score / np.sqrt(2)) / 2, 1 - 1e-7), 1 / scatter
    odds, chance, count = mean / (mean + shape), np.exp(-shape * np.log1p(mean / shape)), 0
    while left > chance:
        left, chance, count = left - chance, chance * odds * (count + shape) / (count + 1), count + 1
        if count > 100 * MOST_COUNT:
            return count
    return count + 0.998 * (left / chance - 0.5) if count else 0.0
