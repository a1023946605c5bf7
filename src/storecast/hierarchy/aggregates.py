"""A panel of groups' totals, for a model to forecast."""

from dataclasses import replace

import numpy as np

from storecast.core.arrays import Floats, Ints, divide, known_mean, sum_rows
from storecast.core.influencers import Influencer
from storecast.core.labels import Label, Labels
from storecast.core.panel import Panel


def member_weights(panel: Panel, groups: Ints) -> Floats:
    """Each series' usual sales over the last year, allowing for the season in which it has them. 0 if it has none."""
    sales = np.abs(panel.sales[:, -max(round(panel.calendar.periods_a_year), 6) :])
    known, weights = ~np.isnan(sales), known_mean(sales, 0)
    for _ in range(2):
        index = _index(sales, weights, groups)
        weights = divide(np.nansum(sales, axis=1), (np.nan_to_num(index)[groups] * known).sum(axis=1), 0)
    return weights


def aggregate(panel: Panel, labels: Labels, groups: Ints, weights: Floats) -> Panel:
    """What each group would sell with all of today's members open, which does not jump when one opens or shuts."""
    whole = np.bincount(groups, weights, len(labels))
    sales = _index(panel.sales, weights, groups) * whole[:, None]
    closed = np.isnan(sales) & (sum_rows(panel.closed, groups, len(labels)) > 0)
    leader = np.lexsort((weights, groups))[np.cumsum(np.bincount(groups)) - 1]

    def averaged(influencer: Influencer) -> Influencer:
        if influencer.kind == "category" or len(influencer.table) == 1:
            return influencer.take(leader)
        values, weight = influencer.table[influencer.rows], weights[:, None] + 1e-300
        sums, counts = (
            sum_rows(each * weight, groups, len(labels)) for each in (np.nan_to_num(values), ~np.isnan(values))
        )
        return replace(influencer, table=divide(sums, counts).astype(np.float32), rows=np.arange(len(labels)))

    opening = panel.opening and averaged(panel.opening)
    country: Label | None = panel.country and panel.country.take(leader)
    return Panel(
        panel.calendar,
        labels,
        sales,
        closed,
        tuple(map(averaged, panel.influencers)),
        opening and replace(opening, table=np.sign(opening.table)),
        country,
    )


def _index(sales: Floats, weights: Floats, groups: Ints) -> Floats:
    """The known members' sales over their usual sales."""
    count, counted = int(groups.max()) + 1, ~np.isnan(sales) & (weights > 0)[:, None]
    return divide(
        sum_rows(np.where(counted, sales, 0), groups, count), sum_rows(counted * weights[:, None], groups, count)
    )
