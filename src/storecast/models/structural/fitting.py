"""Fitting the structural model to a panel: scale each series, pool the groups, then fit each series by itself."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from storecast.core.arrays import Ints, joined
from storecast.core.distributions import Dependence
from storecast.core.panel import Panel
from storecast.core.threads import map_blocks
from storecast.models.effects import Effects
from storecast.models.scale import scale_panel
from storecast.models.structural.anchor import spare_periods
from storecast.models.structural.design import build_design
from storecast.models.structural.inference import Engine, infer
from storecast.models.structural.learnt import LearntStructural, Pool
from storecast.models.structural.minibatch import infer_in_minibatches
from storecast.models.structural.pooling import group_priors, pool_groups, with_common_errors
from storecast.models.structural.projection import project
from storecast.models.structural.regression import Regression
from storecast.models.structural.solution import Series, Solution

if TYPE_CHECKING:
    from storecast.models.structural.model import Structural
    from storecast.models.structural.sampling import Sampler

BLOCK_CELLS, SAMPLED_TOGETHER = 600_000, 8


class Problem:
    """What the series of a panel share. `rows` are some of them, to be fitted with the columns of all."""

    def __init__(
        self, model: "Structural", panel: Panel, horizon: int, pool: Pool | None, rows: Ints | None = None
    ) -> None:
        effects, design = (
            Effects.of(panel),
            build_design(panel, horizon, model.changepoints, model.harmonics, model.plain),
        )
        if rows is not None:
            panel, effects, design = (
                panel.take(rows),
                effects.take(rows),
                replace(design, country_of=design.country_of[rows]),
            )
        self.panel, self.effects, self.design, self.scaled = panel, effects, design, scale_panel(panel, model.plain)
        self.regression = Regression.of(
            panel.calendar, design, self.scaled.z, effects, model.plain, not model.minibatch
        )
        self.engine: Engine = partial(infer_in_minibatches, size=model.minibatch) if model.minibatch else infer
        self.pool = None if model.plain else pool or pool_groups(panel, self.scaled, effects, self.regression)
        self.group_of, self.means, self.absorbed = group_priors(self.pool, panel, self.regression)
        self.shapes = self.regression.shapes(
            self.means, design.country_of[np.unique(self.group_of, return_index=True)[1]]
        )

    def solve(self, rows: slice) -> Solution:
        scaled, groups = self.scaled, self.group_of[rows]
        columns = self.effects.columns(self.panel, rows, 0, self.design.matrix.shape[1])
        series = Series(
            scaled.z[rows],
            scaled.floor[rows],
            columns,
            self.design.country_of[rows],
            self.means[groups],
            self.shapes[groups],
        )
        return Solution(self.regression, series, engine=self.engine)


def fit_panel(
    model: "Structural",
    panel: Panel,
    horizon: int,
    pool: Pool | None,
    anchored: bool = True,
    sampler: "Sampler | None" = None,
    rows: Ints | None = None,
) -> LearntStructural:
    """`pool` is that of an earlier fit, to be kept. An `anchored` fit can be updated online."""
    problem = Problem(model, panel, horizon, pool, rows)
    panel, design, periods = problem.panel, problem.design, panel.periods
    gaussian, spare = problem.regression.own + design.fixed, spare_periods(panel.calendar, periods) * anchored
    mixing = np.empty((len(panel), 2))

    def fit_block(block: slice) -> LearntStructural:
        solution, scale = problem.solve(block), problem.scaled.scale.take(block)
        if sampler:
            solution.redo(partial(sampler.infer, mixing=mixing[block]))
        posterior, invented = solution.posterior, None if panel.repairs is None else panel.repairs[block] > 0
        projection, shocks, anchor = project(solution, model.damping, scale.lumpy, invented, spare)
        return LearntStructural(
            periods=periods,
            changepoints=model.changepoints,
            harmonics=model.harmonics,
            plain=model.plain,
            scale=scale,
            effects=problem.effects.take(block),
            pool=problem.pool,
            names=problem.regression.names,
            country=design.country_of[block],
            coefficients=posterior.mean[:, :gaussian],
            effect_variance=solution.effect_variance(),
            shifts=solution.shifts.astype(np.int32),
            knots=np.tile(design.knots, (len(shocks), 1)),
            bends=posterior.mean[:, gaussian:] / periods,
            bend_spread=np.sqrt(posterior.bend_variance) / periods,
            centre=projection.centre,
            variance=projection.variance,
            trend=projection.trend,
            dated=projection.dated,
            cross=posterior.cross,
            covariance=posterior.covariance,
            dependence=Dependence(shocks, projection.persistence.astype(np.float32)),
            elbo=solution.first_elbo.astype(np.float32),
            anchor=anchor,
        )

    size = int(np.clip(BLOCK_CELLS // ((periods + horizon) * (3 + len(problem.effects.kinds))), 1, 256))
    learnt = joined(map_blocks(fit_block, len(panel), min(size, SAMPLED_TOGETHER) if sampler else size, "Fitting"))
    if problem.pool:
        shocks = with_common_errors(learnt.dependence.shocks, problem.group_of, problem.absorbed)
        learnt = replace(learnt, dependence=replace(learnt.dependence, shocks=shocks))
    return replace(learnt, told=sampler.notes(mixing, panel.labels)) if sampler else learnt
