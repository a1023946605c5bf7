"""How a workspace stands: what is published, its alerts, its accuracy so far, and whether the overrides helped."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sqlalchemy import func, select

from storecast.core.notes import Note, counted
from storecast.evaluation.blame import Alert
from storecast.evaluation.historical import group_limits
from storecast.evaluation.metrics import averages
from storecast.results.tabular import Tabular
from storecast.workspace import schema
from storecast.workspace.alerts import alert_of, open_alerts
from storecast.workspace.issued import Shape, read_checks
from storecast.workspace.overrides import subject
from storecast.workspace.store import Store

TYPES = {int: pl.Int64, float: pl.Float64, str: pl.String, bool: pl.Boolean}


@dataclass(frozen=True, eq=False)
class Listing(Tabular):
    frame: pl.DataFrame
    notes: tuple[Note, ...] = ()

    def blocks(self) -> Iterator[pl.DataFrame]:
        yield self.frame


@dataclass(frozen=True, eq=False, repr=False)
class Status:
    """Each table is a polars data frame, which is read when it is first asked for."""

    store: Store
    notes: tuple[Note, ...] = ()

    def __post_init__(self) -> None:
        _ = self.published, self.latest, self.held, self.alerts  # as they are now, whenever they are looked at

    def __repr__(self) -> str:
        return "\n".join(self.summary())

    @cached_property
    def published(self) -> Any:
        return self.store.published()

    @cached_property
    def latest(self) -> Any:
        return self.store.latest()

    @cached_property
    def held(self) -> bool:
        """Whether the last run waits to be released."""
        if not self.latest or self.latest.state != "held":
            return False
        return not self.store.database.one(
            schema.publications.select().where(schema.publications.c.run == self.latest.id)
        )

    @cached_property
    def alerts(self) -> list[Alert]:
        return [alert_of(row) for row in open_alerts(self.store)]

    def summary(self) -> list[str]:
        return [*self.headlines(), *(f"alert: {alert}" for alert in self.alerts)]

    def report(self, path: str | Path) -> None:
        """Write a web page that needs no network."""
        from storecast.workspace.overview import write_status_report

        write_status_report(self, Path(path))

    def headlines(self) -> list[str]:
        published, latest, batches = self.published, self.latest, self.store.batches()
        if not published:
            return ["Nothing is published yet." if batches else "There are no sales yet."]
        shape = Shape(**published.shape)
        span = f"{shape.calendar.date(0)} to {shape.calendar.date(shape.horizon - 1)}"
        model = " ".join([published.model, *published.fit["settings"]])
        lines = [f"Run {published.id} is published: {counted(shape.series, 'series')}, {span}, by {model}."]
        if latest.historical_wape is None:
            lines.append("The historical WAPE needs over a year of sales, so only the incoming sales are checked.")
        else:
            figures = f"historical WAPE is {latest.historical_wape:.1%}, and the limit {latest.wape_limit:.1%}"
            held = f"Run {latest.id} is held until it is released: its"
            whose = "Its" if latest.id == published.id else held if self.held else f"The last run is {latest.id}. Its"
            lines.append(f"{whose} {figures}.")
        if waiting := sum(batch.id > latest.batch for batch in batches):
            lines.append(f"{waiting:,} {'batch waits' if waiting == 1 else 'batches wait'} for the next run.")
        return lines

    @cached_property
    def runs(self) -> pl.DataFrame:
        runs, publications = schema.runs, schema.publications
        issued = select(func.max(publications.c.at)).where(publications.c.run == runs.c.id).scalar_subquery()
        names = ("state", "at", "by", "cutoff", "model", "batch", "historical_wape", "wape_limit")
        columns = (runs.c.id.label("run"), *runs.c[names], issued.label("issued_at"), runs.c.doing.label("remark"))
        return self._frame(select(*columns).order_by(runs.c.id))

    @cached_property
    def batches(self) -> pl.DataFrame:
        table, names = schema.batches, ("state", "kind", "name", "rows", "first", "last", "at", "by")
        query = select(table.c.id.label("batch"), *table.c[names]).where(table.c.state.in_(("kept", "removed")))
        return self._frame(query.order_by(table.c.id))

    @cached_property
    def alert_history(self) -> pl.DataFrame:
        table = schema.alerts
        return self._frame(
            select(*table.c["run", "kind", "subject", "figure", "finding", "cause"]).order_by(table.c.id)
        )

    @cached_property
    def tokens(self) -> pl.DataFrame:
        table = schema.tokens
        return self._frame(
            select(table.c.id.label("token"), *table.c["name", "role", "scope", "at", "revoked_at"]).order_by(
                table.c.id
            )
        )

    @cached_property
    def journal(self) -> pl.DataFrame:
        return self._frame(select(*schema.journal.c["at", "by", "change"]).order_by(schema.journal.c.id))

    @cached_property
    def accuracy(self) -> pl.DataFrame:
        """By step ahead. Skill is the share of the error of last year's values that the forecast saved."""
        table = schema.scores
        sums = (func.sum(table.c[name]).label(name) for name in schema.SUMS)
        frame = self._frame(select(table.c.ahead, func.count().label("dates"), *sums).group_by(table.c.ahead))

        def over(top: str, bottom: str) -> pl.Expr:
            return pl.when(pl.col(bottom) != 0).then(pl.col(top) / pl.col(bottom))

        return frame.sort("ahead").select(
            "ahead",
            "dates",
            wape=over("error", "sold"),
            bias=over("forecast", "net") - 1,
            coverage=over("inside", "cells"),
            skill=1 - over("ours", "last_year"),
            swing=over("swing", "swung"),
        )

    @cached_property
    def overrides(self) -> pl.DataFrame:
        """The errors are those of each override's own total, beside the last forecast that was issued for it."""
        table, verdicts = schema.overrides, schema.verdicts
        sums = [func.sum(verdicts.c[name]).label(name) for name in ("sold", "error", "model_error")]
        judged = (
            select(verdicts.c.override, func.count().label("dates"), *sums).group_by(verdicts.c.override).subquery()
        )
        own = table.c["first", "last", "value", "scale", "reason", "by", "at", "withdrawn_at"]
        query = select(table.c.id.label("override"), table.c.labels.label("series"), *own, *list(judged.c)[1:])
        frame = self._frame(query.outerjoin(judged, judged.c.override == table.c.id).order_by(table.c.id))
        sold = pl.when(pl.col("sold") > 0).then("sold")
        return frame.select(
            pl.exclude("sold", "error", "model_error"),
            wape=pl.col("error") / sold,
            model_wape=pl.col("model_error") / sold,
            helped=pl.col("error") < pl.col("model_error"),
        )

    @cached_property
    def checks(self) -> pl.DataFrame:
        """The last run's historical WAPE, averaged by every key and attribute."""
        kinds = {"by": pl.String, "group": pl.String, "series": pl.Int64}
        frames = [pl.DataFrame(schema=kinds | dict.fromkeys(("historical_wape", "usual", "limit"), pl.Float64))]
        if self.latest:
            labels, wapes, usual = read_checks(self.store, self.latest, self.store.known_layout())
            for label in (None, *labels.columns):
                groups, group_of = labels.grouped([label.name] if label else [])
                judged = np.bincount(group_of, ~np.isnan(wapes))
                now, before = (averages(each + 0 * wapes, group_of, len(groups)) for each in (wapes, usual))
                columns = {
                    "by": label.name if label else "all",
                    "group": groups.keys[0].texts() if label else [""],
                    "series": judged.astype(np.int64),
                    "historical_wape": now,
                    "usual": before,
                    "limit": group_limits(before, 1.0 * judged) if label else self.latest.wape_limit,
                }
                frames.append(pl.DataFrame(columns, nan_to_null=True))
        return pl.concat(frames)

    def _frame(self, query: Any) -> pl.DataFrame:
        kinds = {each.name: each.type.python_type for each in query.selected_columns}
        rows = [
            [subject(cell) if isinstance(cell, dict) else cell for cell in row]
            for row in self.store.database.all(query)
        ]
        types = {
            name: pl.String if name in ("series", "scope") else TYPES.get(kind, pl.Datetime("us"))
            for name, kind in kinds.items()
        }
        return pl.DataFrame(rows, types, orient="row").with_columns(pl.col(pl.Datetime).dt.truncate("1s"))
