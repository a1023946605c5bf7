"""The checks of a new forecast, and of the sales that have come in since the last one."""

from dataclasses import dataclass

import numpy as np

from storecast.core.arrays import Floats, Ints, Mask, divide, known_mean
from storecast.core.panel import Panel
from storecast.evaluation.arrivals import DECLARE, Expected, arrival_alerts
from storecast.evaluation.blame import Alert, Culprit, Inquiry, Total
from storecast.evaluation.habit import Habit
from storecast.evaluation.historical import group_limits, historical_wape, natural_wape, overall_limit

LEARNING, GETTING_USED = 0.3, 0.04  # the share of a run's figure in what is usual, and the same under an alert
WORSE = 0.05  # than usual, from which a series shares in its group's trouble


@dataclass(frozen=True, eq=False)
class Checks:
    wapes: Floats  # (series,)
    usual: Floats  # (series,), for the next run
    overall: float  # NaN while there is no year to go by
    limit: float
    alerts: list[Alert]

    @property
    def failed(self) -> bool:
        return self.overall > self.limit


def check(
    panel: Panel,
    set_aside: Ints,
    forecasts: list[Floats],
    usual: Floats,
    expected: Expected | None,
    threshold: float | None,
    learn: bool = True,
) -> Checks:
    """`usual` is each series' historical WAPE in earlier runs, NaN if it had none.

    `forecasts` may hold the same under other plans, since one that is odd only for its plans is sound.
    """
    wapes, usual = np.fmin.reduce([historical_wape(panel, set_aside, each) for each in forecasts]), usual.copy()
    if (fresh := np.isnan(usual) & ~np.isnan(wapes)).any():
        rows = np.flatnonzero(fresh)
        usual[rows] = natural_wape(panel.take(rows), set_aside[rows], forecasts[0].shape[1])
    judged, year = ~np.isnan(wapes + usual), min(panel.calendar.year_lag, 400)
    size = known_mean(np.abs(np.where(set_aside[:, -year:], np.nan, panel.sales[:, -year:])), 0)
    inquiry = Inquiry(panel.labels, size, np.zeros(len(panel), bool))
    alerts = arrival_alerts(panel, expected, inquiry)

    def fails(total: Total) -> Mask:
        members = total(judged)
        return divide(total(wapes), members) > group_limits(divide(total(usual), members), members)

    def alert(culprit: Culprit) -> Alert:
        now, before = (float(each[culprit.rows].mean()) for each in (wapes, usual))
        finding = f"the forecast is {now:.0%} from the pattern of past years, where {before:.0%} is usual"
        cause = _cause(panel.take(culprit.rows), not culprit.labels)
        return Alert("unusual", culprit.subject, culprit.labels, now, finding, cause)

    overall, before = (float(each[judged].mean()) if judged.any() else np.nan for each in (wapes, usual))
    limit = overall_limit(before, threshold)
    found = inquiry.culprits(
        judged, wapes > usual + WORSE, fails, lambda rows: Habit.of(panel, rows, panel.periods).steady
    )
    alerts += map(alert, found)
    # The groups that have been named may be all that is wrong with the whole.
    rest = judged & ~inquiry.named
    whole = not alerts or (rest.any() and wapes[rest].mean() > overall_limit(float(usual[rest].mean()), threshold))
    if overall > limit and whole:
        alerts.append(alert(Culprit("all series", {}, np.flatnonzero(judged))))
        inquiry.named[:] = True
    pace = np.where(inquiry.named, GETTING_USED * learn, np.where(fresh, 1, LEARNING * learn))
    learnt = np.where(judged, usual + pace * (wapes - usual), np.where(np.isnan(usual), wapes, usual))
    return Checks(wapes, learnt, overall, limit, alerts)


def _cause(panel: Panel, whole: bool) -> str:
    """Whether the sales themselves have lately left their course, which the forecast would only follow."""
    year = panel.calendar.year_lag
    lately = min(max(year // 13, 1), panel.periods - year)

    def growth(start: int, stop: int) -> float:
        now, before = panel.sales[:, start:stop], panel.sales[:, start - year : stop - year]
        both = ~np.isnan(now + before)
        return float(divide(now[both].sum(keepdims=True), before[both].sum(keepdims=True))[0])

    last, usual = (
        growth(panel.periods - lately, panel.periods),
        growth(max(panel.periods - year, year), panel.periods - lately),
    )
    if usual > 0 and abs(change := last / usual - 1) > 0.2:
        moved = f"{abs(change):.0%} {'below' if change < 0 else 'above'}"
        return f"The last sales are {moved} their course, and the forecast follows them. If that will pass, {DECLARE}."
    suspect = "the model's settings, or plans" if whole else "plans, a holiday that has moved, or last year's sales"
    return f"The last sales are on course, so look at {suspect}."
