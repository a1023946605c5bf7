"""Runs, their alerts, and which of them is published."""

from collections.abc import Callable
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import JSONResponse

from storecast.server.actions import Desk
from storecast.server.api.admission import Chief, Overseer, Reader
from storecast.server.api.paging import (
    LISTED,
    MOST_LISTED,
    PREFIX,
    Number,
    Page,
    listed,
)
from storecast.workspace import publishing, schema

router = APIRouter(prefix=PREFIX)


@router.get("/alerts", responses=LISTED)
def get_alerts(desk: Reader) -> Response:
    """The open ones."""
    return JSONResponse([alert._asdict() for alert in desk.alerts()])


@router.get("/runs", responses=LISTED)
def get_runs(request: Request, desk: Overseer, page: Page = 1) -> Response:
    """The newest first."""
    newest = schema.runs.select().order_by(schema.runs.c.id.desc()).limit(page * MOST_LISTED + 1)
    desk.live.current()
    return listed(request, [_run(desk, run) for run in desk.live.store.database.all(newest)], page)


@router.post("/runs", status_code=202)
def post_run(desk: Chief, response: Response) -> dict[str, Any]:
    """Start a full run, or join the one that waits."""
    if not desk.live.store.layout():
        raise HTTPException(409, "There are no sales yet.")
    number = publishing.queue_run(desk.live.store, desk.caller.name)
    response.headers["Location"] = f"{router.prefix}/runs/{number}"
    return get_run(desk, number)


@router.get("/runs/{number}")
def get_run(desk: Overseer, number: Number) -> dict[str, Any]:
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
