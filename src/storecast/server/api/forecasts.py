"""The published forecast, its totals and its reasons."""

from typing import Literal

import polars as pl
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool

from storecast.core.arrays import Ints
from storecast.results.tabular import date_column
from storecast.server.api.admission import Reader
from storecast.server.api.paging import (
    FILTERS,
    LISTED,
    PAGE_ROWS,
    PREFIX,
    Page,
    PageSize,
    as_json,
    filters,
    paged,
)

MOST_EXPLAINED = 100
AT_ONCE_ROWS = 1000  # that are dealt with in the event loop itself

router = APIRouter(prefix=PREFIX)


@router.get(
    "/forecasts", responses=LISTED, description=f"The newest forecast of each series, overrides applied. {FILTERS}"
)
async def get_forecasts(request: Request, desk: Reader, page: Page = 1, page_size: PageSize = PAGE_ROWS) -> Response:
    if not (view := desk.live.view if desk.live.large else await run_in_threadpool(desk.live.current)):
        return JSONResponse([])
    rows = desk.caller.rows(view.issue.labels, desk.wanted(view.issue.labels, filters(request)))
    if len(rows) * view.issue.shape.horizon <= min(page_size, AT_ONCE_ROWS) and page == 1:
        # On a busy machine, a thread and a data frame would each take longer to get going than this does.
        columns = {name: values.tolist() for name, values in view.columns(rows).items()}
        cells = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        return Response(to_json(cells), media_type="application/json")
    return await run_in_threadpool(paged, request, rows, view.issue.shape.horizon, page, page_size, view.table)


@router.get("/totals", responses=LISTED, description=f"The sum of the forecasts, with its range. {FILTERS}")
def get_totals(request: Request, desk: Reader) -> Response:
    view, _, rows = desk.chosen(filters(request))
    if not len(rows):
        return JSONResponse([])
    (mean, ranges), window = view.total(rows), view.window(rows)
    columns = {
        "forecast": mean,
        "p10": ranges[:-1, 0],
        "p90": ranges[:-1, 1],
        "model_forecast": view.model[rows, window, 0].sum(axis=0),
    }
    return as_json(pl.DataFrame({"date": date_column("date", view.dates[window])} | columns | {"series": len(rows)}))


@router.get(
    "/explanations",
    responses=LISTED,
    description=f"Why: a table of `storecast explain`, by the model's numbers. {FILTERS}",
)
def get_explanations(
    request: Request,
    desk: Reader,
    table: Literal["components", "sentences", "impacts", "effects", "outliers"] = "components",
    page: Page = 1,
) -> Response:
    view, _, rows = desk.chosen(filters(request))
    if not view.issue.fitted:
        raise HTTPException(404, "The model of the published run has been pruned. The next run will have one.")

    def explained(some: Ints) -> pl.DataFrame:
        frames = (getattr(fitted.take(own).explain(), table).to_polars() for fitted, own in view.fits_of(some))
        return pl.DataFrame(pl.concat(frames, how="vertical_relaxed"))

    each = 6 * view.issue.panel.periods if table == "components" else 0
    return paged(request, rows, max(each, PAGE_ROWS // MOST_EXPLAINED), page, PAGE_ROWS, explained)
