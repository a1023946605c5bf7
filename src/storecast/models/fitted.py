"""A fitted model: what the model learnt, inside the care that every model needs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from storecast.cleaning.record import Reason
from storecast.core.arrays import Floats, Ints, Mask, Rows, divide
from storecast.core.closures import with_closures
from storecast.core.distributions import SHOCKS, Coupled, Prediction, standardised_shocks
from storecast.core.errors import InputError
from storecast.core.extras import require
from storecast.core.forecast import Forecast
from storecast.core.limits import check_horizon
from storecast.core.merging import common_past
from storecast.core.notes import Note
from storecast.core.panel import Panel
from storecast.core.plans import informative, off_normal, plan_ahead
from storecast.core.quantiles import QUANTILES, checked_levels
from storecast.core.workings import Draws
from storecast.explanation.breakdown import Breakdown
from storecast.explanation.origin import Origin
from storecast.hierarchy.settings import Totalling
from storecast.models.base import Learnt, Model, Normal
from storecast.models.saving import save
from storecast.models.triage import FEWEST_PERIODS, flat_forecast, triage
from storecast.results.difference import WhatIf
from storecast.results.explained import ExplanationResult
from storecast.results.forecast import ForecastResult
from storecast.tables.continuing import continued
from storecast.tables.options import ReadOptions
from storecast.tables.plans import with_future


@dataclass(frozen=True, eq=False)
class Outlook:
    """The horizon as a model may assume it."""

    panel: Panel  # with the influencers that count, filled in and bounded
    closed: Mask  # (series, horizon)
    others: Normal  # the forecast of the series that are not modelled
    widening: Floats  # (series,): for what is observed, and so may turn out otherwise


@dataclass(frozen=True, eq=False, repr=False)
class FittedModel:
    model: Model
    panel: Panel  # with its real sales
    set_aside: Ints  # (series, periods): the Reason for which cleaning did not believe a value
    horizon: int
    influencers: tuple[str, ...]  # those that the history can teach
    modelled: Mask  # (series,): those that `learnt` is about
    learnt: Learnt | None
    flat: Normal  # of the others, by their own sales alone
    new: Mask  # (series,): those of the others that follow their like
    signed: Mask  # (series,)
    widening: Floats  # (series,)
    notes: tuple[Note, ...]
    outlook: Outlook | None = None  # None while the influencers ahead are not known
    partition_by: tuple[str, ...] = ()  # if each partition has a fit of its own, and `learnt` joins them

    def __repr__(self) -> str:
        return f"<Fitted {self.model.name}: {len(self.panel):,} series, horizon {self.horizon}>"

    def forecast(self, future: Any = None, quantiles: Iterable[float] = QUANTILES) -> ForecastResult:
        """The horizon. `future` is a file or a data frame to lay over what the panel knew of it, with no new fit."""
        fitted = self._under(future)
        if fitted is not self:
            return fitted.forecast(quantiles=quantiles)
        outlook = self.outlook
        assert outlook
        parts: list[tuple[Ints, Prediction]] = [(np.flatnonzero(~self.modelled), outlook.others)]
        failed = np.zeros(len(self.panel), bool)
        if self.learnt and self.modelled.any():
            prediction = self.learnt.predict(_take(outlook.panel, self.modelled))
            failed[self.modelled] = ~np.isfinite(prediction.mean).all(axis=1)
            flat = flat_forecast(self.panel.sales[failed], self.horizon, self.panel.calendar.periods_a_year)
            parts += [(np.flatnonzero(self.modelled), prediction), (np.flatnonzero(failed), flat)]
        message = f"{self.model.name} gave no number, so the forecast is the average with a wide range"
        shocks = np.zeros((len(self.panel), SHOCKS), np.float32)
        for rows, prediction in parts:
            if prediction.dependence is None and self.panel.periods > 1 and len(rows):
                shocks[rows] = standardised_shocks(np.diff(self.panel.sales[rows, -SHOCKS - 1 :]))
        forecast = Forecast(
            self.model.name,
            self.panel.labels,
            self.panel.calendar.dates(self.panel.periods, self.panel.periods + self.horizon),
            Coupled(tuple(parts), outlook.closed, self.signed, shocks, self.widening * outlook.widening),
            outlook.panel.notes + self.notes + self.panel.labels.note("failed", failed, message),
        )
        origin = Origin(
            self.model, self.model.brief, self.panel, self.set_aside, forecast, self._break_down, self._draw
        )
        return ForecastResult.of(forecast, checked_levels(quantiles), origin)

    def explain(self, series: Mapping[str, Any] | None = None, future: Any = None) -> ExplanationResult:
        """The components of every series, or of those with these labels: `{"store": "007"}`."""
        return self.forecast(future).explain(series)

    def what_if(
        self, versus: Any, future: Any = None, *, totalling: Totalling | None = None, reading: ReadOptions | None = None
    ) -> WhatIf:
        """The forecast under the plan `versus`, beside that under `future` or else under what the panel knew."""
        totalling = totalling or Totalling()
        totalling = totalling.model_copy(update={"totals": (*(totalling.totals or ()), "all")})
        base = self._under(future, reading).forecast().totalled(totalling)
        try:
            return WhatIf(base, self._under(versus, reading).forecast().totalled(totalling))
        except InputError as error:
            raise InputError(f"under the other plan, {str(error).replace('--future', '--versus')}") from None

    def take(self, rows: Rows | Mask) -> Self:
        """The same fit, for some of its series, in the panel's order."""
        rows = np.unique(np.arange(len(self.panel))[rows])
        modelled, outlook = self.modelled[rows], self.outlook
        others = (np.cumsum(~self.modelled) - 1)[rows[~modelled]]
        return replace(
            self,
            panel=self.panel.take(rows),
            set_aside=self.set_aside[rows],
            modelled=modelled,
            learnt=self.learnt.take((np.cumsum(self.modelled) - 1)[rows[modelled]]) if self.learnt else None,
            flat=self.flat.take(others),
            new=self.new[rows],
            signed=self.signed[rows],
            widening=self.widening[rows],
            outlook=outlook
            and Outlook(
                outlook.panel.take(rows), outlook.closed[rows], outlook.others.take(others), outlook.widening[rows]
            ),
        )

    def update(self, sales: Any, horizon: int | None = None, **options: Any) -> "FittedModel":
        """The fit after new or corrected sales of some or all series, with what was pooled left as it is.

        A file or a data frame is read as the first sales were, unless `options` say otherwise.
        """
        return fit(self.model, continued(self.panel, sales, ReadOptions(**options)), horizon or self.horizon, self)

    def save(self, path: str | Path) -> None:
        save(self, Path(path))

    def looking_ahead(self, marked: Panel, closed: Mask) -> Self:
        try:
            return replace(self, outlook=self._outlook(marked, closed))
        except InputError:  # the plan may yet come with `forecast`, which raises this again if it does not
            return self

    def _under(self, future: Any, reading: ReadOptions | None = None) -> "FittedModel":
        """With an outlook, under this plan."""
        if future is None and self.outlook:
            return self
        panel = self.panel if future is None else with_future(self.panel, future, reading)
        if len(panel) > len(self.panel):  # the plan has new series
            return fit(self.model, panel, self.horizon, self)._under(None)
        return replace(self, panel=panel, outlook=self._outlook(*with_closures(panel, self.horizon)))

    def _break_down(self, rows: Ints, mean: Floats) -> Breakdown:
        from storecast.models.explaining import break_down

        return break_down(self.take(rows), mean)

    def _draw(self, row: int, count: int, seed: int) -> dict[str, Draws]:
        from storecast.models.explaining import draw

        return draw(self.take(np.array([row])), count, seed)

    def _unknown_weather(self, given: Panel, planned: Panel) -> Floats:
        """How much wider each series' range is for the observed influencers that were taken to be normal."""
        added, usual = np.zeros(len(given)), None
        for other in off_normal(given, planned, self.horizon) if self.learnt else ():
            assert self.learnt
            usual = usual or self.learnt.predict(_take(planned, self.modelled))
            moves = self.learnt.predict(_take(other, self.modelled)).mean - usual.mean
            spread = np.diff(usual.at(slice(None), np.array([[[-1.0, 1.0]]])))[..., 0] / 2
            added[self.modelled] += np.nan_to_num(divide((moves**2).sum(axis=1), (spread**2).sum(axis=1), 0))
        return np.sqrt(1 + added)

    def _outlook(self, given: Panel, closed: Mask) -> Outlook:
        panel = plan_ahead(_keeping(given, self.influencers), closed)
        others, followed = self.flat, np.zeros_like(self.new)
        if self.learnt and self.new.any():
            from storecast.models.newcomers import follow_like

            others, followed = follow_like(panel, self.modelled, self.learnt, self.new, self.flat)
        unsold = self.new.copy()
        unsold[self.new] = np.isnan(panel.sales[self.new]).all(axis=1)
        short = f"under {FEWEST_PERIODS} {panel.calendar.step}s of sales, so the forecast"
        notes = (
            *panel.labels.note("short", self.new & ~unsold & ~followed, f"{short} is flat, with a wide range"),
            *panel.labels.note("short", followed & ~unsold, f"{short} follows the group's, with a wide range"),
            *panel.labels.note("new", unsold & followed, "no sales yet, so the forecast is that of its like"),
            *panel.labels.note("new", unsold & ~followed, "no sales yet and nothing like it, so the forecast is 0"),
        )
        return Outlook(panel.noting(*notes), closed, others, self._unknown_weather(given, panel))


class Past(NamedTuple):
    """An earlier fit, beside the panel that goes on from it."""

    fitted: FittedModel
    rows: Ints  # each series' in that fit, or -1
    unchanged: Ints  # its first periods that are as they were


def fit(model: Model, panel: Panel, horizon: int | None, earlier: FittedModel | None = None) -> FittedModel:
    horizon = _checked(panel).calendar.facts.horizon if horizon is None else horizon
    check_horizon(len(panel), horizon)
    for extra in model.extras:
        require(extra, model.name)
    if earlier and earlier.partition_by:
        from storecast.models.parted import fit_parts

        return fit_parts(model, panel, horizon, earlier.partition_by, earlier)
    marked, closed = with_closures(panel if earlier else replace(panel, unchanged=None), horizon)
    influencers, notes = informative(marked)
    past = Past(earlier, *common_past(earlier.panel, marked)) if earlier else None
    sound, taught, set_aside, cleaning_notes = _cleaned(model, marked, past)
    sorting, learnt, widening = triage(sound, horizon), None, np.ones(len(panel))
    if taught.repairs is not None and not model.takes_gaps:
        real = (~np.isnan(taught.sales) & (taught.repairs == 0)).sum(axis=1)
        widening[sorting.modelled] = np.sqrt(divide((~np.isnan(taught.sales)).sum(axis=1), real, 1))[sorting.modelled]
    if sorting.modelled.any():
        taught = _take(_keeping(taught, influencers), sorting.modelled)
        if past and past.fitted.learnt and past.fitted.modelled.any():
            before, modelled = past.fitted.learnt, past.fitted.modelled
            places = np.where(modelled, np.cumsum(modelled) - 1, -1)[past.rows[sorting.modelled]]
            taught = replace(taught, unchanged=past.unchanged[sorting.modelled] * (places >= 0))
            same = np.array_equal(places, np.arange(modelled.sum()))
            learnt = model.relearn(taught, horizon, before if same else before.take(places))
        else:
            learnt = model.learn(taught, horizon)
    marked = replace(marked, grouping=sound.grouping, unchanged=None)
    fitted = FittedModel(
        model,
        replace(marked, notes=panel.notes),
        set_aside,
        horizon,
        influencers,
        sorting.modelled,
        learnt,
        sorting.others,
        sorting.new,
        sorting.signed,
        widening,
        cleaning_notes + notes + sorting.notes + (learnt.notes if learnt else ()),
    )
    return fitted.looking_ahead(marked, closed)


def _cleaned(model: Model, panel: Panel, past: Past | None = None) -> tuple[Panel, Panel, Ints, tuple[Note, ...]]:
    """The sales that can be believed, those that the model is to learn from, and why the others were set aside."""
    set_aside = np.zeros(panel.sales.shape, np.uint8)
    if not model.cleans or not model.cleaning:
        ignored = Note("not_cleaned", f"{model.name} runs with no cleaning, so it learns from the disruptions too")
        return panel, panel, set_aside, (ignored,) if panel.disruptions and not model.cleaning else ()
    from storecast.cleaning.faults import find_faults
    from storecast.cleaning.recent import due_for_search, find_recent_faults, reopened
    from storecast.cleaning.repair import bridge, repair

    start = reopened(panel, past.fitted.panel.periods) if past else 0
    # A new series has nothing to clean before its first sale.
    if past and start and not np.any(~np.isnan(panel.sales[past.unchanged < start, :start])):
        set_aside[:, :start] = past.fitted.set_aside[past.rows, :start] * (past.unchanged >= start)[:, None]
        earlier, cleaning = past.fitted, model.cleaning
        if not panel.disruptions and not due_for_search(panel, earlier.panel.periods, earlier.notes):
            cleaning = cleaning.model_copy(update={"detect": False})
            lasting = (earlier.set_aside[past.rows, start:] == Reason.DISRUPTION) & (past.rows >= 0)[:, None]
            set_aside[:, start : earlier.panel.periods][lasting] = Reason.DISRUPTION
        faults = find_recent_faults(replace(panel, grouping=earlier.panel.grouping), cleaning, set_aside, start)
    else:
        faults = find_faults(panel, model.cleaning)
        set_aside[faults.outliers], set_aside[faults.disrupted] = Reason.OUTLIER, Reason.DISRUPTION
    taught = bridge(faults) if model.takes_gaps else repair(panel, faults)
    reported = None if past and past.fitted.learnt else panel.sales  # for a first fit's own backtest
    return faults.sound, replace(taught, reported=reported), set_aside, faults.notes


def _keeping(panel: Panel, influencers: tuple[str, ...]) -> Panel:
    return replace(panel, influencers=tuple(each for each in panel.influencers if each.name in influencers))


def _take(panel: Panel, wanted: Mask) -> Panel:
    return panel if wanted.all() else panel.take(np.flatnonzero(wanted))


def _checked(panel: Panel) -> Panel:
    if not isinstance(panel, Panel):
        raise InputError(f"a model takes a Panel, not a {type(panel).__name__}.", "Make one with storecast.read().")
    return panel
