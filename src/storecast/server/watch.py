"""Around every request: the headers that keep a browser safe, the metrics and the log."""

import json
import logging
import time
from datetime import UTC, datetime

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Plotly styles its charts inline. No script is.
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
HEADERS = [
    (b"content-security-policy", POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
]
METHODS = {"GET", "HEAD", "POST", "DELETE"}
log = logging.getLogger("storecast.server")


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        names = ["method", "route", "status"]
        self.requests = Histogram("storecast_request_seconds", "Time to answer.", names, registry=registry)
        self.rows = Counter("storecast_uploaded_rows", "Rows of sales that were acknowledged.", registry=registry)
        self.refreshes = Histogram("storecast_refresh_seconds", "Time to refresh some forecasts.", registry=registry)
        self.errors = Counter("storecast_background_errors", "Failures outside of any request.", registry=registry)


class Watch:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self.app, self.metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        start, status = time.perf_counter(), 500

        async def sending(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, private = message["status"], not scope["path"].startswith("/assets/")
                message["headers"] = [*message["headers"], *HEADERS, *[(b"cache-control", b"no-store")] * private]
            await send(message)

        try:
            return await self.app(scope, receive, sending)
        finally:
            seconds, method = time.perf_counter() - start, scope["method"] if scope["method"] in METHODS else "other"
            self.metrics.requests.labels(method, getattr(scope.get("route"), "path", "other"), status).observe(seconds)
            # Without the query, which in a sign-in link holds a token.
            facts = {"method": method, "path": scope["path"][:200], "status": status, "ms": round(1e3 * seconds, 1)}
            log.info(
                "request", extra={"facts": facts | {"token": scope.get("token"), "from": (scope["client"] or [""])[0]}}
            )


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "event": record.getMessage(),
            **getattr(record, "facts", {}),
        }
        return json.dumps(line | ({"error": self.formatException(record.exc_info)} if record.exc_info else {}))
