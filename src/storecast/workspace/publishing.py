"""What can be asked of runs: queueing one, releasing one that was held, and going back to an earlier one."""

from sqlalchemy import Connection

from storecast.core.errors import InputError
from storecast.workspace import schema
from storecast.workspace.database import now, record, set_fact
from storecast.workspace.store import Store


def publish(connection: Connection, run: int) -> None:
    connection.execute(schema.publications.insert().values(run=run, at=now().replace(microsecond=0)))


def release(store: Store, number: int | None, by: str) -> str:
    """By default the last run, if it is held."""
    run, published = store.latest() if number is None else store.run(number), store.published()
    if not run or run.state != "held" or run.id == published.id:
        problem = "no forecast is held." if number is None else f"run {number} is not held."
        raise InputError(problem, "To go back to an earlier run, use `storecast workspace restore`.")
    return restore(store, run.id, by, "Released")


def restore(store: Store, number: int, by: str, verb: str = "Restored") -> str:
    """Later runs go on from that one's model, with its settings if a challenger has been promoted since."""
    if not (run := store.run(number)) or not run.shape:
        raise InputError(f"there is no finished run {number}.", "`storecast workspace status` lists the runs.")
    change = f"{verb} run {number}, whose forecast from the sales to {run.cutoff} is now the published one."
    with store.database.transaction() as connection:
        publish(connection, number)
        set_fact(connection, "promoted", {name: run.fit[name] for name in ("configured", "settings")})
        record(connection, by, change)
    return change


def queue_run(store: Store, by: str) -> int:
    """One that waits already will see all that a second would."""
    runs = schema.runs
    with store.database.transaction() as connection:
        waiting = connection.scalar(runs.select().with_only_columns(runs.c.id).where(runs.c.state == "queued"))
        queue = runs.insert().values(state="queued", tries=0, at=now(), by=by).returning(runs.c.id)
        return int(waiting or connection.scalar(queue) or 0)
