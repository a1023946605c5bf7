"""Blending the forecasts of series with those of their totals."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from storecast.core.arrays import Floats, divide
from storecast.core.distributions import Coupled
from storecast.core.errors import InputError
from storecast.core.forecast import Forecast
from storecast.core.panel import Panel
from storecast.core.protocols import Model
from storecast.core.sums import Scaled
from storecast.hierarchy.aggregates import aggregate, member_weights
from storecast.hierarchy.mint import mint, summing_matrix

MOST_CHANGE = 2.0  # the factor by which reconciling may move a series


def reconcile(forecast: Forecast, panel: Panel, model: Model, groupings: Sequence[tuple[str, ...]]) -> Forecast:
    """The series' forecast, each cell scaled to its MinT mean. Its sums are then the reconciled totals."""
    series = _coupled(forecast)
    parts: list[tuple[Floats, Floats, Floats]] = []
    memberships = []
    for names in groupings:
        labels, groups = panel.labels.grouped(names)
        weights = member_weights(panel, groups)
        totals = model.fit(aggregate(panel, labels, groups, weights), len(forecast.dates)).forecast()
        summing = summing_matrix(groups[None])
        trading = divide(summing @ (weights[:, None] * ~series.closed), summing @ weights[:, None], 0)
        # Series with no sales yet are no part of a total's history, and come on top of it.
        newcomers = summing @ (forecast.mean * (weights == 0)[:, None])
        memberships.append(groups + sum(len(means) for means, _, _ in parts))
        parts.append((totals.mean * trading + newcomers, _spread(totals) * trading, _coupled(totals).dependence.shocks))
    parts.append((forecast.mean, _spread(forecast), series.dependence.shocks))
    means, spreads, shocks = map(np.concatenate, zip(*parts, strict=True))
    # A total whose own forecast is certain, as a zero for too few sales is, has no say.
    count, summing = len(means) - len(panel), summing_matrix(np.array(memberships))
    means[:count] = np.where(spreads[:count] > 0, means[:count], summing @ forecast.mean)
    factors = divide(mint(means, spreads, shocks, summing), forecast.mean, 1).clip(1 / MOST_CHANGE, MOST_CHANGE)
    return replace(forecast, distribution=Scaled(series, factors))


def _coupled(forecast: Forecast) -> Coupled:
    if not isinstance(forecast.distribution, Coupled):
        raise InputError(f"{forecast.model} does not say how its errors move together.", "Leave out --reconcile.")
    return forecast.distribution


def _spread(forecast: Forecast) -> Floats:
    spread: Floats = np.diff(forecast.quantiles([0.16, 0.84]))[..., 0] / 2
    return spread
