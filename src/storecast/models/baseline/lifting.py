"""The factors of influencers and holidays, learnt with no model of the level."""

import numpy as np

from storecast.core.arrays import Floats, Ints, divide, einsum

EFFECT_VARIANCE, HOLIDAY_VARIANCE = 0.5, 0.03  # of the priors, in logs
ROUNDS = 3
MOST_LOG = 4.0


def fit_lifts(y: Floats, columns: Floats, effects: int, slots: Ints, lag: int) -> tuple[Floats, Floats]:
    """(series, columns): the log factors and their standard deviations.

    Each period is set against that `lag` before it, so the level drops out: y₁/(y₀ + y₁), weighted by y₀ + y₁, is a
    logistic regression on the change in the columns. That holds for zeros too. At a lag of 1, each place in the season
    has its own intercept.
    """
    (series, count), periods = columns.shape[:2], y.shape[1]
    coefficients = np.zeros((series, count))
    if not count * series or periods <= lag:
        return coefficients, coefficients
    columns, sales = columns[..., :periods], np.nan_to_num(y).clip(0)
    paired = ~np.isnan(y[:, lag:] + y[:, :-lag])
    weights = paired * (sales[:, lag:] + sales[:, :-lag])
    changes, freedom = columns[..., lag:] - columns[..., :-lag], (weights > 0).sum(axis=1) - 1.0
    member = np.eye(slots.max() + 1)[slots[lag:periods]] if lag == 1 and periods > 1.5 * (slots.max() + 1) else None
    if member is not None:
        repeated = (weights > 0) @ member > 1
        freedom -= repeated.sum(axis=1)
        shares = divide(weights, (repeated * (weights @ member)) @ member.T, 0)

    def unseasonal(values: Floats) -> Floats:
        if member is None:
            return values
        means = (values * shares[:, None]).reshape(-1, len(member)) @ member
        left: Floats = values - (means @ member.T).reshape(values.shape)
        return left

    changes = np.asarray(unseasonal(changes))
    roots = np.sqrt(weights)
    changes *= roots[:, None]
    gram, prior = changes @ changes.mT, np.where(np.arange(count) < effects, EFFECT_VARIANCE, HOLIDAY_VARIANCE)
    later, squares = divide(sales[:, lag:], weights, 0.5), np.diagonal(gram, axis1=1, axis2=2) + 1e-12
    chance: Floats = np.full(later.shape, 0.5)
    for done in range(ROUNDS):
        moves = unseasonal(4 * (later - chance)[:, None])[:, 0]
        noise = divide(np.vecdot(moves**2, weights), freedom.clip(1))[:, None] + 1e-9
        if done < 2:
            inverse = np.linalg.inv(gram + noise[..., None] * np.diag(1 / prior))
        pull = (changes @ (roots * moves)[..., None])[..., 0] - noise * coefficients / prior
        # The Gram matrix is that of even odds. Where an effect is large the slope is less, and the step longer.
        flatter = np.ones_like(pull)
        if done:
            flatter[:, :effects] = einsum("sjt,st->sj", changes[:, :effects] ** 2, 4 * chance * (1 - chance))
            flatter[:, :effects] = ((flatter + noise / prior) / (squares + noise / prior))[:, :effects].clip(0.1, 1)
        coefficients += (inverse @ (pull / flatter)[..., None])[..., 0]
        if done < ROUNDS - 1:
            lift = lifted(coefficients, columns)
            chance = lift[:, lag:] / (lift[:, lag:] + lift[:, :-lag])
    # Neighbouring pairs share a period, and with it its noise.
    spread = np.sqrt(1.5 * noise * np.diagonal(inverse, axis1=1, axis2=2)) / flatter
    return coefficients, spread * (squares > 2e-12)


def lifted(coefficients: Floats, columns: Floats) -> Floats:
    lift: Floats = np.exp((coefficients[:, None] @ columns)[:, 0].clip(-MOST_LOG, MOST_LOG))
    return lift
