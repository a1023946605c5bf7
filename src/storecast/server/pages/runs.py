"""The runs: following one, starting one, and choosing which is published."""

from typing import Annotated

from fastapi import APIRouter, Response

from storecast.server.pages.frame import Chief, Visit, visiting
from storecast.server.pages.typed import typed_number
from storecast.workspace import publishing, schema

LAST = 20
STAGES = ("reading", "fitting", "forecasting", "checking")
router = APIRouter()


@router.get("/runs")
def runs(visit: Annotated[Visit, visiting("read", whole=True)]) -> Response:
    store, table = visit.live.store, schema.runs
    last = store.database.all(table.select().order_by(table.c.id.desc()).limit(LAST))
    visit.live.current()
    status, busy = visit.live.status, next((run for run in reversed(last) if not run.finished_at), None)
    issued = {
        each.run
        for each in store.database.all(
            schema.publications.select().where(schema.publications.c.run.in_(run.id for run in last))
        )
    }
    journal = schema.journal.select().order_by(schema.journal.c.id.desc()).limit(LAST)
    return visit.page(
        "runs.html",
        runs=last,
        busy=busy,
        stage=STAGES.index(busy.doing) + 1 if busy and busy.doing in STAGES else 0,
        stages=len(STAGES) + 1,
        published=status.published,
        issued=issued,
        headlines=status.headlines(),
        notes=[note["message"] for note in status.latest.notes] if status.latest else [],
        has_sales=bool(visit.live.sales.layout),
        schedule=store.settings()[0].schedule,
        journal=store.database.all(journal) if visit.caller.may("plan") else [],
    )


@router.post("/runs")
def act(visit: Chief) -> Response:
    store, name, action = visit.live.store, visit.caller.name, visit.field("do")
    if action not in ("release", "restore"):
        store.known_layout()
        publishing.queue_run(store, name)
        return visit.done("/runs")
    said = getattr(publishing, action)(store, int(typed_number(visit.field("number"))), name)
    visit.live.sync()
    return visit.done("/runs", said)
