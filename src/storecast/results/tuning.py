"""A search for settings as users hold it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from storecast.core.notes import Note, counted
from storecast.evaluation.stability import Attempt, Score
from storecast.results.tabular import Tabular
from storecast.tables.config_file import open_config, write_config
from storecast.tables.options import conditions


@dataclass(frozen=True, eq=False, repr=False)
class TuningResult(Tabular):
    """A row for each trial. Trial 0 is the present settings."""

    model: Any  # with the settings to use from now on
    present: dict[str, str]  # the searched settings, as they were
    attempts: tuple[Attempt, ...]
    winner: int  # of the search
    check: tuple[Score, Score] | None  # of the present settings and the winner, on the dates that it did not see
    checked_from: str
    options: dict[str, Any]  # those of the run that a forecast takes too
    notes: tuple[Note, ...]

    def __repr__(self) -> str:
        return "\n".join(self.summary())

    @property
    def changed(self) -> bool:
        return self.check is not None and self.check[1].beats(self.check[0])

    def summary(self) -> list[str]:
        present, winner = self.attempts[0], self.attempts[self.winner]
        pruned = sum(attempt.pruned for attempt in self.attempts)
        lines = [f"{self.model.name}: {counted(len(self.attempts) - 1, 'trial')}, of which {pruned} were cut short."]
        if self.check is None:
            return [
                *lines,
                f"None beat the present settings, which have a loss of {present.score.loss:.4f}. They stay.",
            ]
        before, after = (score.loss for score in self.check)
        return [
            *lines,
            f"The winner is {' '.join(f'{name}={value}' for name, value in winner.changes.items())}.",
            f"Its loss is {winner.score.loss:.4f}, and that of the present settings {present.score.loss:.4f}.",
            f"After {self.checked_from}, which the search did not see, they have {after:.4f} and {before:.4f}.",
            "The winner takes their place." if self.changed else "That is no clear gain, so the present settings stay.",
        ]

    def blocks(self) -> Iterator[pl.DataFrame]:
        chosen = self.winner if self.changed else 0
        yield pl.DataFrame(
            {"trial": number, "state": "chosen" if number == chosen else "pruned" if attempt.pruned else "done"}
            | (self.present | attempt.changes)
            | {"loss": attempt.score.loss, **attempt.score._asdict(), "seconds": attempt.seconds}
            for number, attempt in enumerate(self.attempts)
        )

    def best_trials(self, count: int) -> pl.DataFrame:
        """With the present settings among them. A pruned trial's score is of fewer cutoffs, so it is left out."""
        table = (
            self.to_polars()
            .filter(pl.col("state") != "pruned")
            .drop("wql", "seconds")
            .sort("loss", maintain_order=True)
        )
        return table.filter((pl.int_range(pl.len()) < count) | (pl.col("trial") == 0))

    def write(self, path: str | Path) -> None:
        """The settings, for --config, if the path ends in .toml, and otherwise the trials."""
        if (path := Path(path)).suffix.lower() != ".toml":
            return super().write(path)
        document = open_config(path)
        keys = {key.replace("-", "_").lower(): key for key in document}
        models, assignments = [self.model.name], self.model.assignments()
        if isinstance(listed := document.get(keys.get("model", "")), list):  # a backtest's, whose other models stay
            models += [other for other in listed if other != self.model.name]
            theirs = conditions(document.get(keys.get("set", ""), []))
            assignments += [each for each in theirs if each.partition("=")[0] not in type(self.model).model_fields]
        return write_config(path, self.options | {"model": tuple(models), "set": assignments})
