"""Keeping a run's alerts, and posting the new ones to a webhook."""

from html import escape
from typing import Any

from sqlalchemy import Connection

from storecast.core.notes import Note
from storecast.evaluation.blame import Alert
from storecast.workspace import schema
from storecast.workspace.store import FINISHED, Store

RETRIES, BACKOFF, SECONDS = 4, 0.5, 10
MOST_AT_ONCE = 50


def raise_alerts(connection: Connection, run: int, alerts: list[Alert], known: list[Any], webhook: bool) -> None:
    """One that the last run had too is not posted again."""
    told = [(each.kind, each.labels) for each in known]
    for alert in alerts:
        unsent = webhook and (alert.kind, alert.labels) not in told
        connection.execute(schema.alerts.insert().values(run=run, unsent=unsent, **alert._asdict()))


def open_alerts(store: Store) -> list[Any]:
    """Those of the last finished run, and of the last run of all if that failed."""
    runs = [run.id for run in (store.latest(), store.latest(*FINISHED, "failed")) if run]
    return store.database.all(schema.alerts.select().where(schema.alerts.c.run.in_(runs)).order_by(schema.alerts.c.id))


def alert_of(row: Any) -> Alert:
    return Alert(*(getattr(row, name) for name in Alert._fields))


def send_alerts(store: Store, url: str | None) -> list[Note]:
    """What could not be posted waits for the next run. No message holds the URL, which is a secret."""
    table, runs = schema.alerts, schema.runs
    query = table.select().add_columns(runs.c.state).join(runs).where(table.c.unsent).order_by(table.c.id.desc())
    if not url or not (waiting := store.database.all(query.limit(MOST_AT_ONCE))[::-1]):
        return []
    import logging

    import urllib3

    logging.getLogger("urllib3").setLevel(logging.ERROR)  # its warnings of a retry quote the URL
    name = store.folder.resolve().name
    lines = [f"{name}, run {each.run}{' (held)' * (each.state == 'held')}: {alert_of(each)}" for each in waiting]
    listed = [
        {"id": each.id, "run": each.run, "held": each.state == "held"} | alert_of(each)._asdict() for each in waiting
    ]
    # Chat services read <...> in a text as a link or a mention.
    body = {"text": escape("\n".join(lines), quote=False), "workspace": name, "alerts": listed}
    retries = urllib3.Retry(
        RETRIES,
        allowed_methods=None,
        status_forcelist=(408, 429, 500, 502, 503, 504),
        backoff_factor=BACKOFF,
        raise_on_status=False,
        respect_retry_after_header=False,
    )
    try:
        status = urllib3.request("POST", url, json=body, retries=retries, redirect=False, timeout=SECONDS).status
    except urllib3.exceptions.HTTPError as error:
        problem = f"could not be reached ({type(getattr(error, 'reason', error)).__name__})"
    else:
        if 200 <= status < 300:
            store.database.write(table.update().where(table.c.id.in_(each.id for each in waiting)).values(unsent=False))
            return []
        problem = f"answered with status {status}"
    return [Note("webhook", f"the webhook {problem}; the next run will try again")]
