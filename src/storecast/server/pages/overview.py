"""The first page: the total ahead, the accuracy so far, the alerts, and who has not reported."""

from typing import NamedTuple

import numpy as np
from fastapi import APIRouter, Response

from storecast.core.arrays import last_true, sum_rows
from storecast.evaluation.habit import week_of
from storecast.report.blocks import Section, Tile
from storecast.server.pages.frame import Anyone, Visit
from storecast.server.pages.outlook import Outlook
from storecast.server.sales import last_period
from storecast.tables.absence import shop_label
from storecast.workspace.overrides import subject
from storecast.workspace.overview import accuracy_blocks

WEEKS_REMEMBERED, MOST_NAMED = 8, 24
router = APIRouter()


class Silence(NamedTuple):
    date: str
    label: str
    late: int
    of: int
    named: list[tuple[str, str]]  # each shop, and its last date


@router.get("/")
def overview(visit: Anyone) -> Response:
    caller, live = visit.caller, visit.live
    if not caller.may("read") or (not live.current() and not live.sales.layout and caller.may("upload")):
        return visit.done("/data")
    if not live.view and not caller.scope:
        return visit.done("/runs")
    view, _, rows = visit.chosen([])
    if not len(rows):
        return visit.page("error.html", message=f"{subject(caller.scope)} has no forecast yet.")
    outlook, alerts, status = Outlook(view, rows), visit.alerts(), live.status
    tiles = outlook.tiles(Tile("Open alerts", str(len(alerts)), "see below" if alerts else "all is as usual"))
    return visit.page(
        "overview.html",
        title=subject(caller.scope) if caller.scope else "All series",
        issue=view.issue,
        count=len(rows),
        held=status.held,
        outlook=[Section("", [tiles, outlook.chart(earlier=False)])],
        accuracy=[] if caller.scope else [Section("Accuracy so far", accuracy_blocks(status.accuracy))],
        alerts=alerts,
        silence=_silence(visit),
    )


def _silence(visit: Visit) -> Silence | None:
    """The shops that have sold lately, and have sent nothing for the newest date that any has."""
    if not (grid := visit.live.sales.grid) or not (panel := grid.reported).labels.keys:
        return None
    shop, last = shop_label(panel.labels) or panel.labels.keys[0], last_period(grid)
    rows, first = visit.caller.rows(panel.labels, {}), max(last - WEEKS_REMEMBERED * week_of(panel), 0)
    lasts = last_true(sum_rows(grid.present[rows, first : last + 1], shop.codes[rows], len(shop.values)) > 0)
    late = np.flatnonzero((lasts >= 0) & (lasts < last - first))
    named = [
        (shop.values[code], panel.calendar.date(first + int(lasts[code])))
        for code in late[np.argsort(lasts[late], kind="stable")][:MOST_NAMED]
    ]
    return Silence(panel.calendar.date(last), shop.name, len(late), int((lasts >= 0).sum()), named)
