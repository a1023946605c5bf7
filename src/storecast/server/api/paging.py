"""Lists as JSON, narrowed by the query and given a page at a time."""

from collections.abc import Callable
from typing import Annotated, Any

import polars as pl
from fastapi import Path, Query, Request, Response
from fastapi.responses import JSONResponse
from pydantic_core import to_json

from storecast.core.arrays import Ints

PREFIX = "/api/v1"
PAGE_ROWS, MOST_LISTED = 50_000, 1000
FILTERS = "Any key or attribute narrows it, as in `?store=7`, and may be repeated."
ROWS = {"type": "array", "items": {"type": "object"}}
LISTED: Any = {
    200: {"description": "A `Link` header leads to any next page.", "content": {"application/json": {"schema": ROWS}}}
}
Number = Annotated[int, Path(ge=1, lt=2**31)]
Page = Annotated[int, Query(ge=1, lt=2**31)]
PageSize = Annotated[
    int, Query(ge=1, le=PAGE_ROWS, description="The most rows. A page holds whole series, and at least one.")
]


def filters(request: Request) -> list[tuple[str, str]]:
    own = {parameter.name for parameter in request.scope["route"].dependant.query_params}
    return [(name, value) for name, value in request.query_params.multi_items() if name not in own]


def paged(
    request: Request, rows: Ints, each: int, page: int, size: int, table: Callable[[Ints], pl.DataFrame]
) -> Response:
    """`each` is the most rows of one series."""
    count = max(size // max(each, 1), 1)
    some = rows[(page - 1) * count : page * count]
    return _linked(request, as_json(table(some)) if len(some) else JSONResponse([]), page, page * count < len(rows))


def listed(request: Request, items: list[Any], page: int) -> Response:
    body = to_json(items[(page - 1) * MOST_LISTED : page * MOST_LISTED])
    return _linked(request, Response(body, media_type="application/json"), page, page * MOST_LISTED < len(items))


def _linked(request: Request, response: Response, page: int, more: bool) -> Response:
    if more:
        response.headers["Link"] = f'<{request.url.include_query_params(page=page + 1)}>; rel="next"'
    return response


def as_json(frame: pl.DataFrame) -> Response:
    moments = pl.col(pl.Datetime).dt.to_string("%Y-%m-%dT%H:%M:%S")
    return Response(frame.with_columns(moments).write_json(), media_type="application/json")
