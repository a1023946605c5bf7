"""The HTTP API."""

from codecs import BOM_UTF8
from collections.abc import Callable
from datetime import date
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl
from fastapi import APIRouter, Depends, HTTPException, Path, Query, Request, Response
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import from_json, to_json
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from storecast.api.options import OverrideOptions
from storecast.core.arrays import Ints
from storecast.core.errors import InputError
from storecast.results.tabular import date_column
from storecast.server.actions import OF_ANY_FILE, Desk
from storecast.server.live import Live
from storecast.server.posted import Columns, names_of
from storecast.tables.options import ReadOptions
from storecast.tables.sources import Content
from storecast.workspace import publishing, schema
from storecast.workspace.rows import rows_of

PAGE_ROWS, MOST_EXPLAINED, MOST_LISTED = 50_000, 100, 1000
MOST_JSON_BYTES = 10_000_000
AT_ONCE_BYTES, AT_ONCE_ROWS = 100_000, 1000  # that are dealt with in the event loop itself
BEARER = HTTPBearer(auto_error=False, description="From `storecast workspace token`.")
FILTERS = "Any key or attribute narrows it, as in `?store=7`, and may be repeated."
ROWS = {"type": "array", "items": {"type": "object"}}
LISTED: Any = {
    200: {"description": "A `Link` header leads to any next page.", "content": {"application/json": {"schema": ROWS}}}
}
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

router = APIRouter(prefix="/api/v1")


async def admitted(request: Request, right: str, whole: bool = False) -> Desk:
    live: Live = request.app.state.live
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    caller = await live.door.caller(
        token.strip() if scheme.lower() == "bearer" else None, request.client.host if request.client else ""
    )
    if not caller:
        raise HTTPException(
            401, "This needs a valid token, as Authorization: Bearer TOKEN.", {"WWW-Authenticate": "Bearer"}
        )
    request.scope["token"] = caller.id
    caller.need(right, whole)
    return Desk(live, caller)


def needing(right: str, whole: bool = False) -> Any:
    async def desk(request: Request, _: Annotated[Any, Depends(BEARER)]) -> Desk:
        return await admitted(request, right, whole)

    return Depends(desk)


Reader = Annotated[Desk, needing("read")]
Planner = Annotated[Desk, needing("plan")]
Chief = Annotated[Desk, needing("plan", whole=True)]
Number = Annotated[int, Path(ge=1, lt=2**31)]
Page = Annotated[int, Query(ge=1, lt=2**31)]
PageSize = Annotated[
    int, Query(ge=1, le=PAGE_ROWS, description="The most rows. A page holds whole series, and at least one.")
]
Text = Annotated[str, Field(max_length=200, pattern=r"^[^\x00]*$")]


class Labelled(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
    series: dict[Text, Text | Annotated[list[Text], Field(min_length=1, max_length=100)]] = Field(
        default={}, max_length=4, description="Keys or attributes. By default, all series."
    )
    start: Text
    end: Text | None = None

    def pairs(self) -> list[tuple[str, str]]:
        return [
            (name, one) for name, each in self.series.items() for one in ([each] if isinstance(each, str) else each)
        ]


class Override(Labelled):
    value: float | None = Field(default=None, description=OverrideOptions.model_fields["value"].description)
    scale: float | None = Field(default=None, description=OverrideOptions.model_fields["scale"].description)
    reason: str


class Event(Labelled):
    name: Text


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
    rows = desk.caller.rows(panel.labels, desk.wanted(panel.labels, _pairs(request)))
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

    return _paged(request, rows, int(within.sum()), page, page_size, table)


@router.get(
    "/forecasts", responses=LISTED, description=f"The newest forecast of each series, overrides applied. {FILTERS}"
)
async def get_forecasts(request: Request, desk: Reader, page: Page = 1, page_size: PageSize = PAGE_ROWS) -> Response:
    if not (view := desk.live.view if desk.live.large else await run_in_threadpool(desk.live.current)):
        return JSONResponse([])
    rows = desk.caller.rows(view.issue.labels, desk.wanted(view.issue.labels, _pairs(request)))
    if len(rows) * view.issue.shape.horizon <= min(page_size, AT_ONCE_ROWS) and page == 1:
        # On a busy machine, a thread and a data frame would each take longer to get going than this does.
        columns = {name: values.tolist() for name, values in view.columns(rows).items()}
        listed = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        return Response(to_json(listed), media_type="application/json")
    return await run_in_threadpool(_paged, request, rows, view.issue.shape.horizon, page, page_size, view.table)


@router.get("/totals", responses=LISTED, description=f"The sum of the forecasts, with its range. {FILTERS}")
def get_totals(request: Request, desk: Reader) -> Response:
    view, _, rows = desk.chosen(_pairs(request))
    if not len(rows):
        return JSONResponse([])
    (mean, ranges), window = view.total(rows), view.window(rows)
    columns = {
        "forecast": mean,
        "p10": ranges[:-1, 0],
        "p90": ranges[:-1, 1],
        "model_forecast": view.model[rows, window, 0].sum(axis=0),
    }
    return _json(pl.DataFrame({"date": date_column("date", view.dates[window])} | columns | {"series": len(rows)}))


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
    view, _, rows = desk.chosen(_pairs(request))
    if not view.issue.fitted:
        raise HTTPException(404, "The model of the published run has been pruned. The next run will have one.")

    def explained(some: Ints) -> pl.DataFrame:
        frames = (getattr(fitted.take(own).explain(), table).to_polars() for fitted, own in view.fits_of(some))
        return pl.DataFrame(pl.concat(frames, how="vertical_relaxed"))

    each = 6 * view.issue.panel.periods if table == "components" else 0
    return _paged(request, rows, max(each, PAGE_ROWS // MOST_EXPLAINED), page, PAGE_ROWS, explained)


@router.get("/overrides", responses=LISTED)
def get_overrides(request: Request, desk: Reader, page: Page = 1) -> Response:
    """Those that stand, and reach the published forecast's dates or later ones."""
    if not desk.live.current():
        return JSONResponse([])
    view, _, rows = desk.chosen(_pairs(request))
    return _listed(request, [_override(each) for each in desk.overrides(view, rows)], page)


@router.post("/overrides", status_code=201)
def post_override(desk: Planner, override: Override) -> dict[str, int]:
    """Set or scale a series, or a total that is then shared out. A token's scope narrows it."""
    return {"id": desk.override(override.pairs(), [OverrideOptions(**override.model_dump(exclude={"series"}))])[0]}


@router.delete("/overrides/{number}", status_code=204)
def delete_override(desk: Planner, number: Number) -> None:
    try:
        desk.withdraw(number)
    except InputError as error:
        raise HTTPException(404, error.problem) from None


@router.post("/events", status_code=201)
def post_event(desk: Planner, event: Event) -> dict[str, list[int]]:
    """It counts from the next run on."""
    return {"batches": list(desk.declare("events", event.name, event.start, event.end, event.pairs()).batches)}


@router.post("/disruptions", status_code=201)
def post_disruption(desk: Planner, span: Labelled) -> dict[str, list[int]]:
    """It counts from the next run on."""
    return {"batches": list(desk.declare("disruptions", "", span.start, span.end, span.pairs()).batches)}


@router.get("/alerts", responses=LISTED)
def get_alerts(desk: Reader) -> Response:
    """The open ones."""
    return JSONResponse([alert._asdict() for alert in desk.alerts()])


@router.get("/runs", responses=LISTED)
def get_runs(request: Request, desk: Annotated[Desk, needing("read", whole=True)], page: Page = 1) -> Response:
    """The newest first."""
    newest = schema.runs.select().order_by(schema.runs.c.id.desc()).limit(page * MOST_LISTED + 1)
    desk.live.current()
    return _listed(request, [_run(desk, run) for run in desk.live.store.database.all(newest)], page)


@router.post("/runs", status_code=202)
def post_run(desk: Chief, response: Response) -> dict[str, Any]:
    """Start a full run, or join the one that waits."""
    if not desk.live.store.layout():
        raise HTTPException(409, "There are no sales yet.")
    number = publishing.queue_run(desk.live.store, desk.caller.name)
    response.headers["Location"] = f"{router.prefix}/runs/{number}"
    return get_run(desk, number)


@router.get("/runs/{number}")
def get_run(desk: Annotated[Desk, needing("read", whole=True)], number: Number) -> dict[str, Any]:
    """Its `status` is queued, running, done or failed. Once it is done, reads have its forecast unless it is held."""
    if not (run := desk.live.store.run(number)):
        raise HTTPException(404, f"There is no run {number}.")
    if run.finished_at:
        desk.live.sync()
    return _run(desk, run) | {"notes": [note["message"] for note in run.notes or ()]}


def _publishing(action: Callable[..., str]) -> Callable[..., Any]:
    def route(desk: Chief, number: Number) -> dict[str, Any]:
        action(desk.live.store, number, desk.caller.name)
        return get_run(desk, number)

    return route


for _action, _does in (
    (publishing.release, "Publish a run that was held."),
    (publishing.restore, "Publish an earlier run again."),
):
    router.post(f"/runs/{{number}}/{_action.__name__}", name=_action.__name__, description=_does)(_publishing(_action))


def _run(desk: Desk, run: Any) -> dict[str, Any]:
    published = bool(desk.live.status.published and desk.live.status.published.id == run.id)
    issued = schema.publications.select().where(schema.publications.c.run == run.id)
    return {
        "id": run.id,
        "status": "done" if run.state in ("passed", "held") else run.state,
        "held": run.state == "held" and not desk.live.store.database.one(issued),
        "published": published,
        "error" if run.state == "failed" else "doing": run.doing,
        **{
            name: getattr(run, name)
            for name in ("by", "at", "finished_at", "cutoff", "model", "historical_wape", "wape_limit")
        },
    }


def _override(row: Any) -> dict[str, Any]:
    own = {name: getattr(row, name) for name in ("value", "scale", "reason", "by", "at")}
    return {"id": row.id, "series": row.labels, "start": row.first, "end": row.last} | own


def _pairs(request: Request) -> list[tuple[str, str]]:
    own = {parameter.name for parameter in request.scope["route"].dependant.query_params}
    return [(name, value) for name, value in request.query_params.multi_items() if name not in own]


def _paged(
    request: Request, rows: Ints, each: int, page: int, size: int, table: Callable[[Ints], pl.DataFrame]
) -> Response:
    """`each` is the most rows of one series."""
    count = max(size // max(each, 1), 1)
    some = rows[(page - 1) * count : page * count]
    return _linked(request, _json(table(some)) if len(some) else JSONResponse([]), page, page * count < len(rows))


def _listed(request: Request, items: list[Any], page: int) -> Response:
    body = to_json(items[(page - 1) * MOST_LISTED : page * MOST_LISTED])
    return _linked(request, Response(body, media_type="application/json"), page, page * MOST_LISTED < len(items))


def _linked(request: Request, response: Response, page: int, more: bool) -> Response:
    if more:
        response.headers["Link"] = f'<{request.url.include_query_params(page=page + 1)}>; rel="next"'
    return response


def _json(frame: pl.DataFrame) -> Response:
    moments = pl.col(pl.Datetime).dt.to_string("%Y-%m-%dT%H:%M:%S")
    return Response(frame.with_columns(moments).write_json(), media_type="application/json")
