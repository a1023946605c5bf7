"""The forecast as a file."""

from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Semaphore

import polars as pl
from fastapi import APIRouter, HTTPException, Response

from storecast.server.pages.frame import Reader
from storecast.tables.writing import write_table

KINDS = {"xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", "csv": "text/csv"}
LONG_ROWS = 100_000  # past which a workbook has only the sheet with a column for each date
WAIT_SECONDS = 60
router = APIRouter()
_turn = Semaphore()


@router.get("/download")
def download(visit: Reader) -> Response:
    (view, _, rows), kind = visit.chosen(visit.pairs), "csv" if visit.asked("as") == "csv" else "xlsx"
    if not len(rows):
        raise HTTPException(404, "No series has those labels.")

    def sheets(table: pl.DataFrame) -> dict[str, pl.DataFrame]:
        keys = table.columns[: len(view.issue.labels.keys)]
        dated = table.with_columns(pl.col("date").dt.to_string("%F" if table["date"].dtype == pl.Date else "%F %H:%M"))
        wide = dated.pivot("date", index=keys or ["model"], values="forecast", sort_columns=True)
        return ({"forecast": table} if len(table) <= LONG_ROWS else {}) | {"by period": wide}

    if not _turn.acquire(timeout=WAIT_SECONDS):
        raise HTTPException(429, "Other downloads are being made. Try again in a minute.", {"Retry-After": "60"})
    try:
        with TemporaryDirectory() as folder:
            write_table([view.table(rows)], path := Path(folder) / f"forecast.{kind}", sheets)
            named = {"Content-Disposition": f'attachment; filename="forecast-run-{view.issue.run.id}.{kind}"'}
            return Response(path.read_bytes(), headers=named, media_type=KINDS[kind])
    finally:
        _turn.release()
