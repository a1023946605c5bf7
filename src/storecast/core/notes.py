"""What a result says about the guesses, repairs and fallbacks behind it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from math import floor, log10

EXAMPLES = 3
COUNTED = ("outlier", "disruption", "row")  # that begin a note, and take an s
SOME_SERIES = re.compile(r"[\d,]+ of [\d,]+ series: ")


@dataclass(frozen=True)
class Note:
    kind: str
    message: str
    count: int = 1
    examples: tuple[str, ...] = ()

    def __str__(self) -> str:
        if not self.examples:
            return self.message
        more = ", ..." if self.count > len(self.examples) else ""
        return f"{self.message} ({', '.join(self.examples)}{more})"


def merged(told: Iterable[tuple[str, tuple[Note, ...]]], series: int) -> tuple[Note, ...]:
    """Each partition's notes, by its name, as those of all `series` together."""
    alike: dict[tuple[str, str], list[tuple[str, Note]]] = {}
    for partition, own in told:
        for note in own:
            about_series = SOME_SERIES.sub("{}", note.message) if SOME_SERIES.search(note.message) else ""
            alike.setdefault((note.kind, re.sub(r"\d[\d,]*", "0", about_series)), []).append((partition, note))
    made = []
    for (_, about_series), pairs in alike.items():
        partition, notes = pairs[0][0], [note for _, note in pairs]
        count = sum(note.count for note in notes)
        examples = [
            name + each[3:] if each.startswith("all ") else each for name, note in pairs for each in note.examples
        ]
        most, shown = max(notes, key=lambda note: note.count), tuple(dict.fromkeys(examples))[:EXAMPLES]
        if len({SOME_SERIES.sub("", note.message) for note in notes}) == 1 and about_series:
            made.append(
                Note(most.kind, SOME_SERIES.sub(f"{count:,} of {series:,} series: ", most.message), count, shown)
            )
        elif all(note.message.startswith(f"{note.count:,} ") for note in notes):
            _, noun, *rest = most.message.split(" ", 2)
            start = counted(count, noun) if noun in COUNTED else f"{count:,} {noun}"
            made.append(Note(most.kind, " ".join([start, *rest]), count, shown))
        elif len(notes) > 1 and len({note.message for note in notes}) == 1:
            made.append(Note(most.kind, most.message, count, shown))
        else:
            others = len({name for name, _ in pairs}) - 1
            more = f", and likewise in {counted(others, 'more partition')}" * bool(others)
            made += [
                replace(note, message=f"in {partition}{more}: {note.message}")
                for name, note in pairs
                if name == partition
            ]
    return tuple(made)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 or noun.endswith('s') else 's'}"


def figure(value: float) -> str:
    """At least three significant digits, with no exponent."""
    return f"{value:,.{max(2 - floor(log10(abs(value))), 0)}f}" if abs(value) > 1e-12 else "0"
