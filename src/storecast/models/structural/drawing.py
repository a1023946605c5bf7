"""Draws of every coefficient of one series, by both methods, for ArviZ."""

import numpy as np
from scipy.linalg import solve_triangular

from storecast.core.arrays import Floats
from storecast.core.panel import Panel
from storecast.core.workings import Draws
from storecast.models.structural.fitting import Problem
from storecast.models.structural.inference import (
    FLAT,
    RATE_SHAPE,
    Batch,
    Posterior,
    Shared,
    accumulate,
    conclude,
    eliminate,
    vary,
    workspace,
)
from storecast.models.structural.learnt import NO_POOL, LearntStructural
from storecast.models.structural.model import Structural
from storecast.models.structural.sampling import Sampler
from storecast.models.structural.shrinkage import DROPPED
from storecast.models.structural.solution import Solution

CHAINS = 4


def draw_both(learnt: LearntStructural, panel: Panel, count: int, seed: int) -> dict[str, Draws]:
    """The series is fitted anew, under the priors of its group."""
    model = Structural(changepoints=learnt.changepoints, harmonics=learnt.harmonics, plain=learnt.plain)
    solution = Problem(model, panel, 1, learnt.pool or NO_POOL).solve(slice(1))
    draws = draws_of(
        solution.regression.shared, solution.batch, solution.posterior, Sampler(CHAINS, -(-count // CHAINS), seed)
    )
    return {method: _named(solution, panel, each) for method, each in draws.items()}


def draws_of(shared: Shared, batch: Batch, out: Posterior, sampler: Sampler) -> dict[str, Floats]:
    """Of the first series: (chains, draws, the coefficients and then σ and λ)."""
    (system, schur, work), size, bends = workspace(shared, batch), out.mean.shape[1], shared.bends
    count, rng, gaussian = accumulate(system, shared, batch, 0, work), np.random.default_rng(sampler.seed), size - bends
    eliminate(system, schur, shared, batch, 0, out, work)
    sampled = sampler.run(schur, count).reshape(-1, bends + 2)
    vary(system, schur, count, batch.settled, 0, out)
    conclude(system, batch, 0, out, work)
    factor, mean, freedom = np.triu(system[:size, :size]), out.mean[0], max(count - FLAT, 1)

    sigma = np.sqrt(out.noise[0] * freedom / rng.chisquare(freedom, len(sampled)))
    rate = rng.gamma(bends + RATE_SHAPE, out.rate[0] / (bends + RATE_SHAPE), len(sampled))
    varied = mean + solve_triangular(factor, sigma * rng.standard_normal((size, len(sigma)))).T
    # β | δ, σ = mean + U₁₁⁻¹(σε - U₁₂(δ - m))
    pull = sampled[:, -2] * rng.standard_normal((gaussian, len(sigma)))
    pull -= factor[:gaussian, gaussian:] @ (sampled[:, :bends] - mean[gaussian:]).T
    given = mean[:gaussian] + solve_triangular(factor[:gaussian, :gaussian], pull).T
    both = {"variational": np.column_stack([varied, sigma, rate]), "mcmc": np.hstack([given, sampled])}
    return {method: each.reshape(sampler.chains, sampler.draws, -1) for method, each in both.items()}


def _named(solution: Solution, panel: Panel, draws: Floats) -> Draws:
    """As in g(t) = (k + Σδ)t + m - Σsδ, with t in years from the first period."""
    regression, year = solution.regression, panel.calendar.periods_a_year
    own, names, knots = regression.own, regression.names[0], regression.design.knots
    slope, delta = draws[..., own + 1] / panel.periods, draws[..., len(names) : -2] / panel.periods
    free = solution.batch.prior_precision[0] < DROPPED
    free[regression.effects : own], free[own : own + 2] = solution.shifts[0] > 0, False
    values = {
        "sigma": draws[..., -2],
        "tau": draws[..., -2] / draws[..., -1] / panel.periods * year,
        "m": draws[..., own] - slope * (panel.periods - 1) + delta @ knots,
        "k": (slope - delta.sum(axis=2)) * year,
        "delta": delta * year,
        "beta": draws[..., np.flatnonzero(free)],
    }
    labels = {
        "delta": ("changepoint", [panel.calendar.date(round(knot)) for knot in knots]),
        "beta": ("coefficient", [names[place] for place in np.flatnonzero(free)]),
    }
    return Draws({name: each for name, each in values.items() if each.size}, labels)
