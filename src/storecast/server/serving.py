"""Starting the service."""

import gc
import logging
import signal
import socket
import sys
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import uvicorn

from storecast.api.options import TokenOptions
from storecast.core.errors import InputError
from storecast.server.app import create_app
from storecast.server.runner import next_time
from storecast.server.watch import JsonLines, log
from storecast.workspace import schema, tokens
from storecast.workspace.store import Store, is_workspace

GRACE_SECONDS = 20
SWITCH_SECONDS = 0.0002  # a page lets go of the interpreter at each call of NumPy, and must soon get it back


def serve(folder: Path, host: str, port: int, sign_in: bool = False) -> None:
    """It prints a link with a new admin's token if there is no such token, or to `sign_in` in any case."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise InputError(
            f"cannot listen on {host}, port {port}: {error.strerror}.", "Choose another --port or --host."
        ) from None
    with listener:
        store = Store(folder) if is_workspace(folder) else Store.create(folder, {})
        if schedule := store.settings()[0].schedule:
            next_time(schedule, datetime.now())
        shown = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
        address, table = f"http://{shown}:{listener.getsockname()[1]}", schema.tokens
        print(f"Serving {folder} at {address}", flush=True)
        if sign_in or not store.database.one(
            table.select().where(table.c.role == "admin", table.c.revoked_at.is_(None))
        ):
            token = tokens.create(store, TokenOptions(role="admin"), "the service")
            print(
                f"Sign in with this link, and keep it, since it is shown only now:\n  {address}/signin?token={token}",
                flush=True,
            )

        handler = logging.StreamHandler()
        handler.setFormatter(JsonLines())
        logging.basicConfig(handlers=[handler], force=True)
        log.setLevel(logging.INFO)
        sys.setswitchinterval(SWITCH_SECONDS)
        app = create_app(store)
        gc.freeze()
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        # Uvicorn raises a signal again once it has shut down, which would make a clean stop look like a failure.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])
