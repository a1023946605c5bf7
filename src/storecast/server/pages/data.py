"""Bringing data in: a file, which is shown as it was read before it counts, or an event or a disruption."""

import time
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any

from anyio import from_thread
from fastapi import APIRouter, HTTPException, Response
from starlette.datastructures import UploadFile

from storecast.api.options import WorkspaceOptions
from storecast.core.errors import InputError
from storecast.server.actions import LOCK_SECONDS, OF_ANY_FILE
from storecast.server.pages.frame import Chief, Planner, Visit, visiting
from storecast.server.pages.preview import first_file, shown
from storecast.server.pages.typed import typed_number
from storecast.tables.config_file import write_config
from storecast.tables.options import ReadOptions
from storecast.tables.sources import Content
from storecast.workspace import adding, publishing
from storecast.workspace.database import Busy
from storecast.workspace.overlaps import Overlap
from storecast.workspace.status import Status
from storecast.workspace.uploads import merge_uploads

HOLDS = {
    "sales": "Sales",
    "future": "Plans, such as promotions ahead",
    "events": "Events",
    "disruptions": "Disruptions",
}
OF_THE_FIRST = ("keys", "influencers", "observed", "open", "country", "step", "rows", "horizon")
KEPT_SECONDS, LAST_BATCHES, MOST_OFFERED = 24 * 3600, 15, 2000
Uploader = Annotated[Visit, visiting("upload")]
router = APIRouter()


@router.get("/data")
def data(visit: Uploader) -> Response:
    return _page(visit)


@router.post("/data/file")
def receive(visit: Uploader) -> Response:
    """Each token has one file waiting at most."""
    if not isinstance(file := visit.form.get("file"), UploadFile) or not file.filename:
        return _page(visit, "Choose a file.")
    (path := _waiting(visit)).parent.mkdir(exist_ok=True, mode=0o700)
    for old in path.parent.iterdir():
        if old.stat().st_mtime < time.time() - KEPT_SECONDS:
            old.unlink(missing_ok=True)
    path.write_bytes(content := file.file.read())
    return _preview(visit, Content(file.filename[:200].replace("\0", ""), content))


@router.post("/data/confirm")
def confirm(visit: Uploader) -> Response:
    """It is read again first if any option has been changed since it was shown."""
    path, store = _waiting(visit), visit.live.store
    if not path.is_file() or sha256(data := path.read_bytes()).hexdigest() != visit.field("digest"):
        raise HTTPException(409, "That file is no longer waiting. Upload it again.")
    content, typed = Content(visit.field("name")[:200], data), _typed(visit)
    if visit.field("do") != "confirm" or visit.field("shown") != repr(typed):
        return _preview(visit, content)
    try:
        if not visit.caller.may("plan", whole=True):
            count, new = from_thread.run(visit.upload_file, content, _flags(typed), None, _overlap(visit) == "add")
            said = f"{count:,} rows are stored." if new else "That file was stored before."
        else:
            if not store.layout():
                options = _first_options(typed)
                with store.writing(LOCK_SECONDS):
                    write_config(
                        store.config, {name: value for each in options for name, value in each.given().items()}
                    )
            sales, flags = _sources(visit, content, typed)
            said = " ".join(visit.add(sales, flags, _overlap(visit)).lines)
    except InputError as error:
        return _preview(visit, content, str(error))
    path.unlink(missing_ok=True)
    return visit.done("/runs" if visit.caller.may("plan", whole=True) else "/data", said)


@router.post("/data/declare")
def declare(visit: Planner) -> Response:
    kind = "events" if visit.field("kind") == "events" else "disruptions"
    pairs = [(name[3:], visit.field(name)) for name in visit.form if name.startswith("of-") and visit.field(name)]
    try:
        added = visit.declare(
            kind, visit.field("name")[:200], visit.field("start")[:30], visit.field("end")[:30], pairs
        )
    except InputError as error:
        return _page(visit, declaring=str(error).replace(", row 1:", ":"))
    return visit.done(
        "/data", "It is declared, and counts from the next run on." if added.batches else "That was declared before."
    )


@router.post("/data/remove")
def remove(visit: Chief) -> Response:
    store = visit.live.store
    with store.writing(LOCK_SECONDS):
        said = adding.remove(store, int(typed_number(visit.field("number"))), visit.caller.name)
    if store.batches("sales"):
        publishing.queue_run(store, visit.caller.name)
    visit.live.sync()
    return visit.done("/data", said)


def _page(visit: Visit, problem: str = "", declaring: str = "") -> Response:
    visit.live.current()
    grid, chief, labels = visit.live.sales.grid, visit.caller.may("plan", whole=True), {}
    if grid and visit.caller.may("plan"):
        own = grid.reported.labels.take(visit.caller.rows(grid.reported.labels, {}))
        labels = {
            label.name: [label.values[code] for code in sorted({*label.codes.tolist()})[:MOST_OFFERED]]
            for label in own.columns
        }
    batches = (
        Status(visit.live.store).batches.filter(state="kept").tail(LAST_BATCHES).reverse().to_dicts() if chief else []
    )
    if not grid and not problem and (layout := visit.live.store.layout()):
        kept = ", ".join([*layout.keys, *layout.source.date, *layout.source.target])
        problem = f"This workspace keeps the columns of its first file: {kept}. For others, serve a new folder."
    holds = HOLDS if grid and chief else {}
    values = {"first": not grid, "holds": holds, "labels": labels, "batches": batches, "typed": visit.field}
    return visit.page("data.html", 422 if problem or declaring else 200, problem=problem, declaring=declaring, **values)


def _waiting(visit: Visit) -> Path:
    return visit.live.store.folder / "incoming" / str(visit.caller.id)


def _names(visit: Visit) -> tuple[str, ...]:
    if not visit.live.store.layout():
        return (*OF_ANY_FILE[:2], *OF_THE_FIRST, *OF_ANY_FILE[2:])
    return OF_ANY_FILE if visit.field("holds") in ("", "sales") else OF_ANY_FILE[-2:]


def _typed(visit: Visit) -> dict[str, str]:
    return {name: text[:1000] for name in _names(visit) if (text := visit.field(f"set-{name}"))}


def _overlap(visit: Visit) -> adding.Overlapping:
    return "add" if visit.field("overlap") == "add" else "replace" if visit.field("overlap") == "replace" else None


def _flags(typed: dict[str, Any]) -> ReadOptions:
    return ReadOptions(**{name: value for name, value in typed.items() if name in ReadOptions.model_fields})


def _first_options(typed: dict[str, Any]) -> tuple[ReadOptions, WorkspaceOptions]:
    return _flags(typed), WorkspaceOptions(
        **{name: value for name, value in typed.items() if name not in ReadOptions.model_fields}
    )


def _sources(visit: Visit, content: Content, typed: dict[str, str]) -> tuple[Content | None, ReadOptions]:
    holds = visit.field("holds") if visit.field("holds") in HOLDS else "sales"
    return (content, _flags(typed)) if holds == "sales" else (None, _flags(typed | {holds: content}))


def _preview(visit: Visit, content: Content, problem: str = "") -> Response:
    store, typed, sections, first = visit.live.store, _typed(visit), [], not visit.live.store.layout()
    if first:
        visit.caller.need("plan", whole=True)
    try:
        if not visit.caller.may("plan", whole=True):
            sections = shown(visit.read_file(content, _flags(typed), _overlap(visit) == "add")[0], store.known_layout())
        elif first:
            sections = first_file(content, store.settings(), *_first_options(typed))
        else:
            with suppress(Busy), store.writing(0):  # so that it is set beside the uploads too
                merge_uploads(store)
            sales, flags = _sources(visit, content, typed)
            delivery = adding.receive(store, sales, store.settings()[1], flags, _overlap(visit))
            sections = shown(delivery.intakes[0], delivery.layout)
    except InputError as error:
        problem = f"{error.problem} Say below what to do." if isinstance(error, Overlap) else str(error)
    fields = ReadOptions.model_fields | WorkspaceOptions.model_fields
    layout = store.layout()
    return visit.page(
        "preview.html",
        422 if problem else 200,
        problem=problem,
        name=content.name,
        digest=sha256(content.data).hexdigest(),
        shown=repr(typed),
        holds=visit.field("holds"),
        first=first,
        overlaps=["add", *["replace"] * visit.caller.may("plan", whole=True)] if layout and layout.transactions else [],
        overlap=_overlap(visit),
        options=[(name, typed.get(name, ""), fields[name].description) for name in _names(visit)],
        read=[] if problem else sections,
    )
