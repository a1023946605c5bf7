"""What the writer clears away once its work is safe: rows that do not count, small files and old models."""

from storecast.core.notes import Note
from storecast.core.places import remove_folder
from storecast.workspace import schema
from storecast.workspace.store import Store
from storecast.workspace.uploads import forget_keys


def tidy(store: Store) -> list[Note]:
    try:
        kept = [store.model_path(run.id) for run in (store.published(), store.latest()) if run]
        leftovers = (path for folder in ("models", "cache") for path in (store.folder / folder).glob(".*.part"))
        for path in (*leftovers, *(store.folder / "models").glob("run-*.npz")):
            if path not in kept:
                path.unlink()
        remove_folder(store.work)
        by_run = (store.forecasts, store.totals, store.checks)
        for table, states, bulks in (
            (schema.batches, ("removed", "abandoned"), (store.sales,)),
            (schema.runs, ("failed",), by_run),
        ):
            dead = [
                row.id for row in store.database.all(table.select().where(table.c.state.in_(states), ~table.c.purged))
            ]
            for bulk in bulks:
                bulk.delete(dead)
                bulk.tidy()
            if dead:
                store.database.write(table.update().where(table.c.id.in_(dead)).values(purged=True))
        forget_keys(store)
    except OSError as error:
        return [Note("untidy", f"old files could not be cleared away, which the next run will try again: {error}")]
    return []
