"""Values that are mistakes."""

from math import log

import numpy as np

from storecast.cleaning.groups import Logs
from storecast.core.arrays import Floats, Ints, Mask, known_mean
from storecast.core.compiled import kernel
from storecast.core.holidays import public_holidays
from storecast.core.panel import Panel
from storecast.core.plans import is_flag, span
from storecast.core.robust import running_median, spread_of
from storecast.core.threads import map_blocks

SIGMAS = 6.0
LEAST_FACTOR = 2.0  # however steady a series is, a value within this factor of the usual one is no mistake
GROSS_FACTOR = 30.0  # and one beyond this factor is, whatever promotion or holiday it falls on
REGULAR_RETURNS = 0.05  # the share of negative values from which they are data


def sigma_outliers(sales: Floats) -> Mask:
    """The textbook rule. One huge value inflates the deviation, and so hides itself in a short history."""
    distance = np.abs(sales - known_mean(sales)[:, None])
    found: Mask = (distance > SIGMAS * np.sqrt(known_mean(distance**2))[:, None]) | stray_negatives(sales)
    return found


def stray_negatives(sales: Floats) -> Mask:
    negative = sales < 0
    if len(rows := np.flatnonzero(negative.any(axis=1))):
        count = negative[rows].sum(axis=1)
        regular = (count >= 3) & (count >= REGULAR_RETURNS * (~np.isnan(sales[rows])).sum(axis=1))
        negative[rows[regular | ~(sales[rows] > 0).any(axis=1)]] = False
    return negative


def robust_outliers(panel: Panel, logs: Logs, curves: Floats, groups: Ints) -> Mask:
    """Far from what the group's curve, the weekday and the neighbouring periods suggest, and not so every year."""
    week = panel.calendar.facts.season if panel.calendar.step in ("hour", "day") else 1
    lumpy, year = 3 * logs.zeros > logs.known, panel.calendar.periods_a_year
    found = stray_negatives(panel.sales)
    returns = (np.fmin.reduce(panel.sales, axis=1) < 0) & ~found.any(axis=1)

    def search(rows: slice) -> tuple[Ints, Ints, Floats]:
        distance = _distances(logs.z[rows], curves, groups[rows], lumpy[rows], week, round(year))
        distance[returns[rows]] *= (distance[returns[rows]] > log(GROSS_FACTOR)) & (
            panel.sales[rows][returns[rows]] > 0
        )
        series, periods = np.nonzero(distance)
        return series + rows.start, periods, distance[series, periods]

    parts = map_blocks(search, len(panel), max(100_000 // panel.periods, 1))
    series, periods, distance = map(np.concatenate, zip(*parts, strict=True))
    mistaken = (distance > log(GROSS_FACTOR)) | ~_special(panel, series, periods)
    found[series[mistaken], periods[mistaken]] = True
    return found


def _special(panel: Panel, series: Ints, periods: Ints) -> Mask:
    """Whether each cell has a promotion, an event or an unusual price, or lies around a holiday."""
    special = np.zeros(len(series), bool)
    for influencer in panel.influencers if len(series) else ():
        history, rows = influencer.window(0, panel.periods), influencer.rows[series]
        low, high = span(influencer, panel.periods)
        usual = 0 if is_flag(influencer, panel.periods) else np.median(np.nan_to_num(history), axis=1)[rows]
        special |= np.abs(history[rows, periods] - usual) > (
            0 if influencer.kind != "number" else 0.2 * (high - low)[rows]
        )
    country = panel.countries
    for code in np.unique(country.codes[series]):
        edges = panel.calendar.edges(0, panel.periods)
        holidays = [np.zeros(0, "M8[D]"), *public_holidays(country.values[code], edges[0], edges[-1]).values()]
        around = (np.concatenate(holidays)[:, None] + np.arange(-3, 2)).astype("M8[h]").ravel()
        days = np.unique(around.astype("M8[D]"))
        near = np.searchsorted(days, (edges[1:] - 1).astype("M8[D]"), "right") > np.searchsorted(
            days, edges[:-1].astype("M8[D]")
        )
        special |= near[periods] & (country.codes[series] == code) & (panel.calendar.facts.unit != "M")
    return special


@kernel
def _distances(z: Floats, curves: Floats, groups: Ints, lumpy: Mask, week: int, year: int) -> Floats:
    """The log of the factor by which each outlier is off, and 0 for every other value."""
    out, periods, slack = np.zeros(z.shape, np.float32), z.shape[1], 2 if year > 100 else 1 if year > 20 else 0
    values, own, medians, residuals = np.empty(periods), np.empty(periods), np.empty(periods), np.empty(periods)
    places, slots, counts = np.empty(periods, np.int64), np.empty(week), np.empty(week)
    for series in range(len(z)):
        count = 0
        for t in range(periods):
            own[count], values[count], places[count] = z[series, t], z[series, t] - curves[groups[series], t], t
            count += z[series, t] == z[series, t]
        if count < 6:
            continue
        if lumpy[series]:  # a rare large order is no mistake, so it is judged against the other orders
            total = orders = 0.0
            for i in range(count):
                total, orders = total + (own[i] if own[i] > -3 else 0.0), orders + (own[i] > -3)
            for i in range(count if orders >= 3 else 0):
                distance = own[i] - (total - own[i]) / (orders - 1)
                out[series, places[i]] = distance if distance > log(GROSS_FACTOR) else 0.0
            continue
        if week > 1:
            slots[:], counts[:] = 0, 1e-9
            for i in range(count):
                slots[places[i] % week] += values[i]
                counts[places[i] % week] += 1
            for i in range(count if count >= 8 * week else 0):
                values[i] -= slots[places[i] % week] / counts[places[i] % week]
        running_median(values, count, medians)
        residuals[:], largest = 0, 0.0
        for i in range(count):
            values[i] -= medians[i]
            residuals[places[i]], largest = values[i], max(largest, abs(values[i]))
        if largest <= log(LEAST_FACTOR):
            continue
        limit = max(SIGMAS * 1.25 * spread_of(values, count, False), log(LEAST_FACTOR))
        running_median(own, count, medians)
        for i in range(count):
            # A series that stands still while its group leaps has made no mistake.
            if abs(values[i]) > limit and (own[i] - medians[i]) / values[i] > 0.5:
                echo = False
                for then in (places[i] - year, places[i] + year):
                    for other in range(max(then - slack, 0), min(then + slack + 1, periods) if year > 1 else 0):
                        echo |= 0.4 < residuals[other] / values[i] < 2.5
                out[series, places[i]] = 0.0 if echo else abs(values[i])
    return out
