"""Summing series over the labels that the keys leave out."""

from dataclasses import replace

import numpy as np

from storecast.core.arrays import divide, known_mean, last_true, sum_rows
from storecast.core.coarsening import ENOUGH
from storecast.core.influencers import Influencer
from storecast.core.panel import Panel
from storecast.tables.absence import LATE_DAYS
from storecast.tables.log import Log


def summed_to(panel: Panel, keys: list[str], log: Log) -> Panel:
    """A part that is unknown, and has neither stopped nor yet to begin, is estimated and not taken for 0."""
    labels, groups = panel.labels.grouped(keys)
    count, known, periods = len(labels), ~np.isnan(panel.sales), np.arange(panel.periods)
    last = last_true(known)[:, None]
    late = panel.periods - 1 - last <= max(LATE_DAYS / panel.calendar.facts.days, 2)
    due = np.logical_or.accumulate(known, axis=1) & ((periods <= last) | late) & ~panel.closed
    usual = known_mean(np.abs(panel.sales), 0)[:, None] + 1e-300
    share = divide(sum_rows(usual * known, groups, count), sum_rows(usual * due, groups, count), 0)
    sales = np.where(share >= ENOUGH, divide(sum_rows(np.nan_to_num(panel.sales), groups, count), share), np.nan)
    log.note(
        "summed", f"the rows were summed over {', '.join(k.name for k in panel.labels.keys if k.name not in keys)}"
    )
    message = "some sums lack a part: a small one was estimated, and without a large one the sum is unknown"
    log.notes += labels.note("estimated", ((share > 0) & (share < 1 - 1e-9)).any(axis=1), message)

    first = np.unique(groups, return_index=True)[1]
    constant = tuple(each for each in panel.labels.attributes if (each.codes == each.codes[first][groups]).all())

    def averaged(influencer: Influencer) -> Influencer:
        if influencer.kind == "category":
            return influencer.take(first)
        values = influencer.table[influencer.rows]
        total, known = (sum_rows(x, groups, count) for x in (np.nan_to_num(values), values == values))
        return Influencer.of(influencer.name, divide(total, known))

    opening = panel.opening and averaged(panel.opening)
    return replace(
        panel,
        labels=replace(labels, attributes=tuple(each.take(first) for each in constant)),
        sales=sales,
        closed=(sum_rows(panel.closed, groups, count) > 0) & (sum_rows(due, groups, count) == 0),
        influencers=tuple(map(averaged, panel.influencers)),
        opening=opening and replace(opening, table=np.sign(opening.table)),
        country=panel.country and panel.country.take(first),
        sold_out=None,
    )
