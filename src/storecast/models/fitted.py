"""A fitted model: what the model learnt, inside the care that every model needs."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from storecast.core.arrays import Ints, Mask, Rows
from storecast.core.closures import with_closures
from storecast.core.distributions import SHOCKS, Coupled, Prediction, standardised_shocks
from storecast.core.errors import InputError
from storecast.core.limits import check_horizon
from storecast.core.merging import merge
from storecast.core.notes import Note
from storecast.core.panel import Panel
from storecast.core.plans import informative, plan_ahead
from storecast.core.quantiles import QUANTILES, checked_levels
from storecast.models.base import Learnt, Model, Normal
from storecast.models.saving import save
from storecast.models.triage import flat_forecast, triage
from storecast.results.forecast import ForecastResult
from storecast.tables.plans import with_future


@dataclass(frozen=True, eq=False)
class Outlook:
    """The horizon as a model may assume it."""

    panel: Panel  # with the influencers that count, filled in and bounded
    closed: Mask  # (series, horizon)


@dataclass(frozen=True, eq=False, repr=False)
class FittedModel:
    model: Model
    panel: Panel
    horizon: int
    influencers: tuple[str, ...]  # those that the history can teach
    modelled: Mask  # (series,): those that `learnt` is about
    learnt: Learnt | None
    others: Normal
    signed: Mask  # (series,)
    outlook: Outlook | None  # None while the influencers ahead are not known
    notes: tuple[Note, ...]

    def __repr__(self) -> str:
        return f"<Fitted {self.model.name}: {len(self.panel):,} series, horizon {self.horizon}>"

    def forecast(self, future: Any = None, quantiles: Iterable[float] = QUANTILES) -> ForecastResult:
        """The horizon. `future` is a file or a data frame to lay over what the panel knew of it, with no new fit."""
        outlook = self.outlook
        if future is not None or outlook is None:
            panel = self.panel if future is None else with_future(self.panel, future)
            outlook = _outlook(*with_closures(panel, self.horizon), self.influencers)
        parts: list[tuple[Ints, Prediction]] = [(np.flatnonzero(~self.modelled), self.others)]
        failed = np.zeros(len(self.panel), bool)
        if self.learnt:
            prediction = self.learnt.predict(_take(outlook.panel, self.modelled))
            failed[self.modelled] = ~np.isfinite(prediction.mean).all(axis=1)
            flat = flat_forecast(self.panel.sales[failed], self.horizon, self.panel.calendar.periods_a_year)
            parts += [(np.flatnonzero(self.modelled), prediction), (np.flatnonzero(failed), flat)]
        message = f"{self.model.name} gave no number, so the forecast is the average with a wide range"
        shocks = np.zeros((len(self.panel), SHOCKS), np.float32)
        for rows, prediction in parts:
            if prediction.dependence is None and self.panel.periods > 1:
                shocks[rows] = standardised_shocks(np.diff(self.panel.sales[rows, -SHOCKS - 1 :]))
        return ForecastResult(
            self.model.name,
            self.panel.labels,
            self.panel.calendar.dates(self.panel.periods, self.panel.periods + self.horizon),
            Coupled(tuple(parts), outlook.closed, self.signed, shocks),
            outlook.panel.notes + self.notes + self.panel.labels.note("failed", failed, message),
            checked_levels(quantiles),
        )

    def take(self, rows: Rows | Mask) -> Self:
        """The same fit, for some of its series, in the panel's order."""
        rows = np.unique(np.arange(len(self.panel))[rows])
        modelled = self.modelled[rows]
        return replace(
            self,
            panel=self.panel.take(rows),
            modelled=modelled,
            learnt=self.learnt.take((np.cumsum(self.modelled) - 1)[rows[modelled]]) if self.learnt else None,
            others=self.others.take((np.cumsum(~self.modelled) - 1)[rows[~modelled]]),
            signed=self.signed[rows],
            outlook=self.outlook and Outlook(self.outlook.panel.take(rows), self.outlook.closed[rows]),
        )

    def update(self, sales: Panel, horizon: int | None = None) -> "FittedModel":
        """The fit after new or corrected sales of some or all series, with what was pooled left as it is."""
        return fit(self.model, merge(self.panel, _checked(sales)), horizon or self.horizon, self.learnt)

    def save(self, path: str | Path) -> None:
        save(self, Path(path))


def fit(model: Model, panel: Panel, horizon: int | None, earlier: Learnt | None = None) -> FittedModel:
    horizon = _checked(panel).calendar.facts.horizon if horizon is None else horizon
    check_horizon(len(panel), horizon)
    if panel.disruptions:
        panel = replace(panel, sales=np.where(panel.disruptions.values(0, panel.periods) > 0, np.nan, panel.sales))
    marked, closed = with_closures(panel, horizon)
    influencers, notes = informative(marked)
    try:
        outlook = _outlook(marked, closed, influencers)
    except InputError:  # the plan may yet come with `forecast`, which raises this again if it does not
        outlook = None
    sorting, learnt = triage(marked, horizon), None
    if sorting.modelled.any():
        taught = _take(_keeping(marked, influencers), sorting.modelled)
        learnt = model.relearn(taught, horizon, earlier) if earlier else model.learn(taught, horizon)
    return FittedModel(
        model,
        replace(marked, notes=panel.notes),
        horizon,
        influencers,
        sorting.modelled,
        learnt,
        sorting.others,
        sorting.signed,
        outlook,
        notes + sorting.notes,
    )


def _outlook(panel: Panel, closed: Mask, influencers: tuple[str, ...]) -> Outlook:
    return Outlook(plan_ahead(_keeping(panel, influencers), closed), closed)


def _keeping(panel: Panel, influencers: tuple[str, ...]) -> Panel:
    return replace(panel, influencers=tuple(each for each in panel.influencers if each.name in influencers))


def _take(panel: Panel, wanted: Mask) -> Panel:
    return panel if wanted.all() else panel.take(np.flatnonzero(wanted))


def _checked(panel: Panel) -> Panel:
    if not isinstance(panel, Panel):
        raise InputError(f"a model takes a Panel, not a {type(panel).__name__}.", "Make one with storecast.read().")
    return panel
