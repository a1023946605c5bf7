"""A Gibbs sampler for the change points, on the equations that eliminating the Gaussian block leaves.

    σ² | ω ~ InvGamma(n/2, (s - r'm)/2)      δ | σ², ω ~ N(m, σ²S)      S = (A + diag ω)⁻¹,  m = Sr
    λ | δ, σ ~ Gamma(K + a, Σ|δ|/σ + b)      ωₖ | δ, σ, λ ~ InvGaussian(λσ/|δₖ|, λ²)

Where the sales say little, λ and all the ωₖ can only creep together. So each round also proposes (λ, ω) → (cλ, c²ω),
which Metropolis accepts by cᵃ exp(-bλ(c - 1)) times the ratio of |S|^½ ∏ω^½ (s - r'm)^(-n/2).
"""

from math import exp, log, sqrt

import numpy as np

from storecast.core.arrays import Floats
from storecast.core.compiled import kernel
from storecast.core.linear import aligned, factorise
from storecast.models.structural.inference import LEAST_VARIANCE, RATE_RATE, RATE_SHAPE

LEAP, LEAPS = 2.5, 3  # the standard deviation of log c, wide enough to cross between modes; and the proposals a round


@kernel
def _factor(schur: Floats, precision: Floats, scale: float, count: float, factor: Floats) -> tuple[float, float]:
    """Leaves U and U'⁻¹r in `factor`, for ω = scale * precision, and returns s - r'm and the log evidence."""
    bends = len(precision)
    for i in range(bends):
        for j in range(bends):
            factor[i, j] = schur[i, j]
        factor[i, i], factor[i, bends] = schur[i, i] + scale * precision[i], schur[bends, i]
    factorise(factor, 0, bends)
    squares, evidence, product = schur[bends + 1, 0], 0.0, 1.0
    for i in range(bends):
        squares, product = squares - factor[i, bends] ** 2, product * scale * precision[i] / factor[i, i] ** 2
        if i % 8 == 7 or i == bends - 1:
            evidence, product = evidence + log(product), 1.0
    squares = max(squares, count * LEAST_VARIANCE)
    return squares, (evidence - count * log(squares)) / 2


@kernel
def run_chain(schur: Floats, count: float, warm_up: int, rng: np.random.Generator, out: Floats) -> None:
    """Fills `out` (draws, K + 2) with δ, σ and λ."""
    bends = out.shape[1] - 2
    factor, other, delta = aligned(bends + 1, bends + 4), aligned(bends + 1, bends + 4), np.zeros(bends)
    rate, precision = exp(2 * rng.standard_normal()), np.empty(bends)
    for k in range(bends):
        precision[k] = rate**2 / (2 * rng.standard_exponential())
    for draw in range(-warm_up, len(out)):
        squares, evidence = _factor(schur, precision, 1.0, count, factor)
        scale = 1.0
        for _ in range(LEAPS):
            leap = exp(LEAP * rng.standard_normal())
            other_squares, other_evidence = _factor(schur, precision, (scale * leap) ** 2, count, other)
            odds = other_evidence - evidence + RATE_SHAPE * log(leap) - RATE_RATE * rate * (leap - 1)
            if -rng.standard_exponential() < odds:
                factor, other, squares, evidence = other, factor, other_squares, other_evidence
                rate, scale = rate * leap, scale * leap
        sigma, total = sqrt(squares / 2 / rng.standard_gamma(count / 2)), 0.0
        for i in range(bends - 1, -1, -1):
            value = factor[i, bends] + sigma * rng.standard_normal()
            for j in range(i + 1, bends):
                value -= factor[i, j] * delta[j]
            delta[i] = value / factor[i, i]
            total += abs(delta[i])
        rate = rng.standard_gamma(bends + RATE_SHAPE) / (total / sigma + RATE_RATE)
        for k in range(bends):
            precision[k] = rate**2 * _inverse_gaussian(sigma / (rate * abs(delta[k]) + 1e-100), rng)
        if draw >= 0:
            for k in range(bends):
                out[draw, k] = delta[k]
            out[draw, bends], out[draw, bends + 1] = sigma, rate


@kernel
def _inverse_gaussian(mean: float, rng: np.random.Generator) -> float:
    """With shape 1, after Michael, Schucany and Haas. `Generator.wald` loses every digit at a large mean."""
    half = mean * rng.standard_normal() ** 2 / 2
    ratio = 1 + half + sqrt(half * (half + 2))
    return float(mean / ratio if rng.random() * (1 + ratio) <= ratio else mean * ratio)
