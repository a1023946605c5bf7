"""The application: its routes, its limits, and how errors are answered."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime
from importlib.resources import files
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, Gauge, generate_latest
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import ClientDisconnect

from storecast import __version__
from storecast.core.errors import InputError
from storecast.server import api, pages
from storecast.server.api.admission import Overseer
from storecast.server.live import Live
from storecast.server.pages.frame import error_page
from storecast.server.posted import BadRows
from storecast.server.watch import Watch, log
from storecast.workspace.database import Busy
from storecast.workspace.overlaps import Overlap
from storecast.workspace.store import Store

MOST_BYTES, MOST_FORM_BYTES = 200_000_000, 1_000_000
EPOCH = datetime(1970, 1, 1)
LARGE_BODIES = ("/api/v1/sales", "/data/file")
ASSETS = {
    "plotly.js": files("plotly") / "package_data" / "plotly.min.js",
    "report.css": files("storecast.report") / "assets" / "report.css",
    **{name: files("storecast.server") / "assets" / name for name in ("service.css", "service.js", "icon.svg")},
}


def create_app(store: Store) -> FastAPI:
    live = Live(store)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        await run_in_threadpool(live.start)
        yield
        await run_in_threadpool(live.stop)

    # The interactive docs would load their scripts from elsewhere.
    app = FastAPI(
        title="storecast", version=__version__, lifespan=lifespan, docs_url=None, redoc_url=None, redirect_slashes=False
    )
    app.state.live = live
    for router in api.ROUTERS:
        app.include_router(router)
    for router in pages.ROUTERS:
        app.include_router(router, include_in_schema=False)
    app.add_middleware(_Limited)
    app.add_middleware(Watch, metrics=live.metrics)
    for kind in (HTTPException, RequestValidationError, InputError, OSError, ClientDisconnect):
        app.add_exception_handler(kind, _answer)
    _gauges(live)

    @app.get("/healthz")
    def healthz() -> dict[str, str]:
        """Whether the database answers. It needs no token."""
        store.database.last_change()
        return {"status": "ok"}

    @app.get("/metrics", response_class=Response)
    def metrics(_: Overseer) -> Response:
        """For Prometheus."""
        return Response(generate_latest(live.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/api/v1/openapi.json", include_in_schema=False)
    def openapi() -> dict[str, Any]:
        return app.openapi()

    @app.get("/assets/{name}", include_in_schema=False)
    def asset(name: str) -> Response:
        if name not in ASSETS:
            raise HTTPException(404)
        return FileResponse(str(ASSETS[name]), headers={"Cache-Control": "max-age=86400"})

    return app


class _Limited:
    """Only the routes that check the token before they read take a large body."""

    def __init__(self, app: Any) -> None:
        self.large, self.small = (RequestBodyLimitMiddleware(app, most) for most in (MOST_BYTES, MOST_FORM_BYTES))

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        await (self.large if scope.get("path") in LARGE_BODIES else self.small)(scope, receive, send)


async def _answer(request: Request, error: Exception) -> Response:
    status, headers, body = 422, None, dict[str, Any](error=" ".join(str(error).split()))
    if isinstance(error, HTTPException):
        status, headers, body = error.status_code, error.headers, {"error": error.detail}
    elif isinstance(error, RequestValidationError):
        faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:5])
        body = {"error": "; ".join(faults)}
    elif isinstance(error, BadRows):
        body["rows"] = error.named
    elif isinstance(error, Overlap):
        status, body = 409, {"error": f"{error.problem} If they are further sales, send an Idempotency-Key."}
    elif isinstance(error, Busy):
        status, headers = 409, {"Retry-After": "10"}
    elif isinstance(error, OSError):
        log.error("storage failed", extra={"facts": {"problem": str(error)}})
        status, headers, body = 503, {"Retry-After": "5"}, {"error": "The storage failed, and nothing was changed."}
    body["error"] = body["error"].encode(errors="replace").decode()  # which may repeat half of a surrogate pair
    if request.url.path.startswith(("/api/", "/healthz", "/metrics")):
        return JSONResponse(body, status, headers)
    return error_page(request, status, body["error"], headers)


def _gauges(live: Live) -> None:
    figures = {
        "open_alerts": ("Alerts of the last run.", lambda: len(live.status.alerts)),
        "held": ("1 while the last run is held.", lambda: live.status.held),
        "published_run": ("Its number.", lambda: live.status.published.id if live.status.published else 0),
        "published_timestamp_seconds": (
            "When it was published.",
            lambda: (live.status.published.issued_at - EPOCH).total_seconds() if live.status.published else 0,
        ),
    }
    for name, (meaning, value) in figures.items():
        Gauge(f"storecast_{name}", meaning, registry=live.metrics.registry).set_function(value)
