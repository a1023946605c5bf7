"""Uploading sales, and reading them back."""

from codecs import BOM_UTF8
from datetime import date
from typing import Any

import numpy as np
import polars as pl
from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from pydantic_core import from_json, to_json
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from storecast.core.arrays import Ints
from storecast.core.errors import InputError
from storecast.server.actions import OF_ANY_FILE
from storecast.server.api.admission import Reader, admitted
from storecast.server.api.paging import (
    FILTERS,
    LISTED,
    PAGE_ROWS,
    PREFIX,
    ROWS,
    Page,
    PageSize,
    filters,
    paged,
)
from storecast.server.posted import Columns, names_of
from storecast.tables.options import ReadOptions
from storecast.tables.sources import Content
from storecast.workspace.rows import rows_of

MOST_JSON_BYTES = 10_000_000
AT_ONCE_BYTES = 100_000  # that are dealt with in the event loop itself
FILE = {"type": "string", "format": "binary"}
UPLOAD = {
    "parameters": [{"name": "Idempotency-Key", "in": "header", "schema": {"type": "string"}}],
    "requestBody": {
        "required": True,
        "content": {
            "application/json": {"schema": ROWS},
            "multipart/form-data": {"schema": {"type": "object", "properties": {"file": FILE}}},
            "application/octet-stream": {"schema": FILE},
        },
    },
}


router = APIRouter(prefix=PREFIX)


@router.post("/sales", openapi_extra=UPLOAD | {"security": [{"HTTPBearer": []}]})
async def post_sales(request: Request) -> Response:
    """Rows with the workspace's columns, or a file. They are stored for good before the answer, or refused whole."""
    desk, key = await admitted(request, "upload"), request.headers.get("idempotency-key")
    kind, known = request.headers.get("content-type", "").partition(";")[0].strip().lower(), desk.live.sales.form
    if kind == "multipart/form-data":
        async with request.form(max_files=1, max_fields=10) as fields:
            if not (file := next((each for each in fields.values() if isinstance(each, UploadFile)), None)):
                raise InputError("the form has no file.")
            name, body = file.filename or "the upload", await file.read()
    else:
        name, body = "the upload", await request.body()
    body = body.removeprefix(BOM_UTF8)
    if not known or not (
        kind == "application/json" or (kind != "multipart/form-data" and body[:20].lstrip()[:1] == b"[")
    ):
        spelling: dict[str, Any] = {name: text for name, text in request.query_params.items() if name in OF_ANY_FILE}
        count, new = await desk.upload_file(Content(name[:200].replace("\0", ""), body), ReadOptions(**spelling), key)
        return JSONResponse({"rows": count, "repeated": not new})
    if len(body) > MOST_JSON_BYTES:
        raise HTTPException(413, f"JSON may have {MOST_JSON_BYTES // 10**6} MB. Split it, or send a file.")

    def checked() -> tuple[Any, Columns, list[str]]:
        try:
            posted = from_json(body)
        except ValueError as error:
            raise InputError(f"the body is not JSON: {error}.") from None
        if not isinstance(posted, list):
            raise InputError("the body is not an array of rows.")
        form, directory = known
        rows, ignored = form.read(posted)
        if rows["date"]:
            directory.admit(rows, desk.caller, form.present - form.first)
        return posted, rows, ignored

    posted, rows, ignored = checked() if len(body) < AT_ONCE_BYTES else await run_in_threadpool(checked)
    new = await desk.upload(rows, key, posted)
    return Response(
        to_json({"rows": len(rows["date"]), "repeated": not new, "ignored": ignored}), media_type="application/json"
    )


@router.get("/sales", responses=LISTED, description=f"The sales as they were reported, uploads included. {FILTERS}")
def get_sales(
    request: Request,
    desk: Reader,
    page: Page = 1,
    page_size: PageSize = PAGE_ROWS,
    since: date | None = None,
    until: date | None = None,
) -> Response:
    desk.live.current()
    grid, layout = desk.live.sales.current(), desk.live.sales.layout
    if not grid or not layout:
        return JSONResponse([])
    panel = grid.reported
    rows = desk.caller.rows(panel.labels, desk.wanted(panel.labels, filters(request)))
    days = panel.calendar.dates(0, panel.periods).astype("M8[D]")
    within = (days >= np.datetime64(since or date.min)) & (days <= np.datetime64(until or date.max))

    def table(some: Ints) -> pl.DataFrame:
        frame = rows_of(panel.take(some), grid.present[some] & within, ["total"] * panel.periods, layout)
        names = {stored: name for name, stored in layout.columns.items()} | dict(
            zip(("date", "sales"), names_of(layout), strict=True)
        )
        names |= {"open": layout.open, "stockout": layout.stockout}
        keys = [layout.columns[key] for key in layout.keys]
        first = [*keys, "date", "sales"]
        ordered = [*first, *(name for name in frame.columns if name not in first and names.get(name))]
        return frame.sort(*keys, "date").select(
            pl.nth(frame.columns.index(name)).alias(names[name]) for name in ordered
        )

    return paged(request, rows, int(within.sum()), page, page_size, table)
