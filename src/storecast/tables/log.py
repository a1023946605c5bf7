"""What a reading guessed, and what it has to tell."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field

from storecast.core.notes import EXAMPLES, Note
from storecast.tables.options import ReadOptions


@dataclass
class Log:
    options: ReadOptions
    guesses: dict[str, str] = field(default_factory=dict)  # by option
    notes: list[Note] = field(default_factory=list)
    decimals: dict[str, str] = field(default_factory=dict)  # the mark of each column that has shown one

    def guess(self, option: str, value: str | Sequence[str]) -> None:
        if getattr(self.options, option) is None:
            self.guesses[option] = value if isinstance(value, str) else ",".join(value)

    def note(self, kind: str, message: str, examples: Sequence[str] = (), count: int | None = None) -> None:
        self.notes.append(Note(kind, message, count or len(examples) or 1, tuple(examples[:EXAMPLES])))

    def flags(self) -> str:
        """The guesses, as the flags that would repeat them."""
        order = [option for option in ReadOptions.model_fields if option in self.guesses]
        return shlex.join(word for option in order for word in (f"--{option.replace('_', '-')}", self.guesses[option]))

    def told(self) -> tuple[Note, ...]:
        guessed = [Note("guessed", f"read as {self.flags()}", len(self.guesses))] if self.guesses else []
        return (*guessed, *self.notes)
