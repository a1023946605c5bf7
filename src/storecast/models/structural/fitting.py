"""Fitting the structural model to a panel: scale each series, pool the groups, then fit each series by itself."""

from typing import TYPE_CHECKING

import numpy as np

from storecast.core.arrays import Floats
from storecast.core.distributions import Dependence
from storecast.core.panel import Panel
from storecast.core.threads import map_blocks
from storecast.models.effects import Effects
from storecast.models.scale import scale_panel
from storecast.models.structural.design import build_design
from storecast.models.structural.learnt import LearntStructural, Pool
from storecast.models.structural.pooling import group_priors, pool_groups, with_common_errors
from storecast.models.structural.projection import Projection, project
from storecast.models.structural.regression import Regression
from storecast.models.structural.solution import Series, Solution

if TYPE_CHECKING:
    from storecast.models.structural.model import Structural

BLOCK_CELLS = 600_000


def fit_panel(model: "Structural", panel: Panel, horizon: int, pool: Pool | None) -> LearntStructural:
    """`pool` is that of an earlier fit, to be kept."""
    scaled = scale_panel(panel, model.plain)
    effects = Effects.of(panel)
    design = build_design(panel, horizon, model.changepoints, model.harmonics, model.plain)
    regression = Regression.of(panel.calendar, design, scaled.z, effects, model.plain)
    if not model.plain:
        pool = pool or pool_groups(panel, scaled, effects, regression)
    group_of, group_means, absorbed = group_priors(pool, panel, regression)
    shapes = regression.shapes(group_means, design.country_of[np.unique(group_of, return_index=True)[1]])
    length = panel.periods + horizon

    def fit_block(rows: slice) -> tuple[Floats, ...]:
        groups, columns = group_of[rows], effects.columns(panel, rows, 0, length)
        group = group_means[groups], shapes[groups]
        series = Series(scaled.z[rows], scaled.floor[rows], columns, design.country_of[rows], *group)
        solution = Solution(regression, series)
        posterior = solution.posterior
        kept: tuple[Floats, ...] = (
            posterior.mean,
            np.sqrt(posterior.bend_variance),
            posterior.cross,
            posterior.covariance,
        )
        kept += solution.effect_variance(), solution.shifts
        return *kept, *project(
            solution,
            model.damping,
            scaled.scale.lumpy[rows],
            None if panel.repairs is None else panel.repairs[rows] > 0,
        )

    size = int(np.clip(BLOCK_CELLS // (length * (3 + len(effects.kinds))), 1, 256))
    parts = map_blocks(fit_block, len(panel), size, "Fitting")
    means, bend_spread, cross, covariance, effect_variance, shifts, *ahead = map(
        np.concatenate, zip(*parts, strict=True)
    )
    projection = Projection(*ahead)
    shocks = with_common_errors(projection.shocks, group_of, absorbed) if pool else projection.shocks
    gaussian = regression.own + design.fixed
    return LearntStructural(
        periods=panel.periods,
        harmonics=model.harmonics,
        plain=model.plain,
        scale=scaled.scale,
        effects=effects,
        pool=pool,
        names=regression.names,
        country=design.country_of,
        coefficients=means[:, :gaussian],
        effect_variance=effect_variance,
        shifts=shifts.astype(np.int32),
        knots=tuple(design.knots.tolist()),
        bends=means[:, gaussian:] / panel.periods,
        bend_spread=bend_spread / panel.periods,
        centre=projection.centre,
        variance=projection.variance,
        trend=projection.trend,
        dated=projection.dated,
        cross=cross,
        covariance=covariance,
        dependence=Dependence(shocks, projection.persistence.astype(np.float32)),
    )
