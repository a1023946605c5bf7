"""Setting a run's forecast and the newest sales beside what the earlier runs left."""

from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np

from storecast.core.arrays import Floats
from storecast.core.influencers import Influencer
from storecast.core.merging import rows_in
from storecast.core.notes import counted
from storecast.core.panel import Panel
from storecast.evaluation.arrivals import Expected
from storecast.evaluation.blame import Alert
from storecast.evaluation.checks import Checks, check
from storecast.evaluation.historical import YEARS
from storecast.models.fitted import FittedModel
from storecast.workspace import schema
from storecast.workspace.database import now
from storecast.workspace.issued import Shape, read_checks, read_values
from storecast.workspace.layout import Layout
from storecast.workspace.store import Store

GRACE_DAYS = 2.5  # beyond a period, for a weekend


def checked(
    store: Store, layout: Layout, fitted: FittedModel, mean: Floats, base: Any, threshold: float | None
) -> Checks:
    """`base` is the published run, if there is one."""
    panel, usual = fitted.panel, np.full(len(mean), np.nan)
    start = base and Shape(**base.shape).start_in(panel.calendar)
    if start is not None:
        labels, wapes, before = read_checks(store, base, layout)
        before = np.fmax(before, wapes) if base.state == "held" else before  # whoever released it found it right
        usual = np.append(before, np.nan)[rows_in(labels, panel.labels)]
    assert fitted.outlook
    means = [np.where(fitted.outlook.closed, np.nan, each) for each in (mean, *_under_past_plans(fitted))]
    learn = start is not None and start < panel.periods
    checks = check(panel, fitted.set_aside, means, usual, _expected(store, layout, panel), threshold, learn)
    return replace(checks, alerts=[*_stale(store, panel), *checks.alerts])


def _under_past_plans(fitted: FittedModel) -> list[Floats]:
    """The forecast with the promotions and prices of past years, which the baseline has in it."""
    panel, year = fitted.panel, fitted.panel.calendar.year_lag
    if not fitted.influencers or panel.periods <= year:
        return []

    def as_before(influencer: Influencer) -> Influencer:
        table = influencer.window(0, panel.periods + fitted.horizon)
        years = 1 if influencer.kind == "category" else min(panel.periods // year, YEARS)
        past = np.stack(
            [table[:, panel.periods - back * year + np.arange(fitted.horizon) % year] for back in range(1, years + 1)]
        )
        known = np.sort(past, axis=0)[((past == past).sum(axis=0) - 1).clip(0) // 2, *np.indices(past.shape[1:])]
        np.copyto(table[:, panel.periods :], known, where=known == known)
        return replace(influencer, table=table)

    influencers = tuple(map(as_before, panel.influencers))
    return [replace(fitted, panel=replace(panel, influencers=influencers), outlook=None).forecast().mean]


def _expected(store: Store, layout: Layout, panel: Panel) -> Expected | None:
    """The last forecast that had not seen the newest sales, however often the run is repeated."""
    cutoff = panel.calendar.date(panel.periods - 1)
    earlier = next((run for run in reversed(store.issued()) if run.cutoff < cutoff), None)
    if not earlier or not (first := Shape(**earlier.shape).start_in(panel.calendar)):
        return None
    dates = panel.calendar.dates(max(first, 0), panel.periods)
    found = read_values(store.forecasts, [earlier.id], panel.labels, dates, (0.1, 0.9), layout)
    return next((Expected(*np.moveaxis(values, 2, 0)) for _, values in found), None)


def _stale(store: Store, panel: Panel) -> list[Alert]:
    runs, cutoff = schema.runs, panel.calendar.date(panel.periods - 1)
    first = store.database.one(
        runs.select().where(runs.c.cutoff == cutoff, runs.c.state != "replay").order_by(runs.c.id)
    )
    if not first or (age := now() - first.finished_at) < timedelta(panel.calendar.facts.days + GRACE_DAYS):
        return []
    finding = f"the sales still end on {cutoff}, as they did {counted(age.days, 'day')} ago"
    return [Alert("stale", "all series", {}, float(age.days), finding, "The job that adds them has probably stopped.")]
