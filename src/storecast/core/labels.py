"""The keys that identify each series, and the attributes that describe it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from storecast.core.arrays import Ints, Mask, Rows
from storecast.core.errors import InputError, suggest
from storecast.core.notes import EXAMPLES, Note


@dataclass(frozen=True, eq=False)
class Label:
    """One column of text, with a value for each series."""

    name: str
    values: tuple[str, ...]  # distinct and sorted
    codes: Ints  # (series,), into `values`

    @classmethod
    def of(cls, name: str, texts: Sequence[str]) -> "Label":
        values = tuple(sorted(set(texts)))
        code_of = {value: code for code, value in enumerate(values)}
        return cls(name, values, np.array([code_of[text] for text in texts], np.int32))

    def texts(self) -> list[str]:
        return [self.values[code] for code in self.codes.tolist()]

    def take(self, rows: Rows) -> "Label":
        return replace(self, codes=self.codes[rows])

    def trimmed(self) -> "Label":
        """With only the values that it uses, as if it had been read alone."""
        used, codes = np.unique(self.codes, return_inverse=True)
        return Label(self.name, tuple(self.values[code] for code in used.tolist()), codes.astype(np.int32))


@dataclass(frozen=True, eq=False)
class Labels:
    count: int
    keys: tuple[Label, ...] = ()
    attributes: tuple[Label, ...] = ()
    stacked: bool = False  # whether totals stand beside their series, with a last key for the level

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, name: str) -> Label:
        by_name = {label.name: label for label in self.columns}
        if found := by_name.get(name) or next((v for k, v in by_name.items() if k.casefold() == name.casefold()), None):
            return found
        raise InputError(f"{name} is not one of the keys or attributes.", suggest(name, by_name))

    @property
    def columns(self) -> tuple[Label, ...]:
        return self.keys + self.attributes

    def take(self, rows: Rows) -> "Labels":
        keys, attributes = (tuple(label.take(rows) for label in part) for part in (self.keys, self.attributes))
        return Labels(len(np.arange(self.count)[rows]), keys, attributes, self.stacked)

    def identities(self) -> list[tuple[str, ...]]:
        """The values of each series' keys."""
        return list(zip(*(key.texts() for key in self.keys), strict=True)) if self.keys else [()] * self.count

    def grouped(self, names: Sequence[str]) -> tuple["Labels", Ints]:
        """The distinct combinations of these columns, sorted, and the one that each series is in."""
        groups = np.zeros(self.count, np.int64)
        for label in map(self.__getitem__, names):
            groups = np.unique(groups * len(label.values) + label.codes, return_inverse=True)[1]
        first = np.unique(groups, return_index=True)[1]
        return Labels(len(first), tuple(self[name].take(first) for name in names)), groups

    def partitioned(self, names: Sequence[str]) -> dict[tuple[str, ...], Ints]:
        """The rows of each combination of these columns."""
        groups, group_of = self.grouped(names)
        rows = np.split(np.argsort(group_of, kind="stable"), np.bincount(group_of).cumsum()[:-1])
        return dict(zip(groups.identities(), rows, strict=True))

    def matching(self, wanted: Mapping[str, object]) -> Ints:
        """The series with these values of their keys or attributes. A list stands for any of its values."""
        kept = np.ones(self.count, bool)
        for name, given in wanted.items():
            label, texts = self[name], [str(each) for each in (given if isinstance(given, list | tuple) else [given])]
            held = [label.values[code] for code in np.unique(label.codes)]
            texts = [
                one.strip() if one not in held else one
                for text in texts
                for one in ([text] if text in held else text.split(","))
            ]
            if (unknown := next((text for text in texts if text not in held), None)) is not None:
                raise InputError(f"no series has {label.name}={unknown}.", suggest(unknown, held))
            kept &= np.isin(label.codes, [label.values.index(text) for text in texts])
        if not kept.any():
            conditions = " and ".join(f"{name}={given}" for name, given in wanted.items())
            raise InputError(f"no series has {conditions}.", "Name fewer labels.")
        return np.flatnonzero(kept)

    def describe(self, row: int) -> str:
        return " / ".join(f"{key.name} {key.values[key.codes[row]]}" for key in self.keys)

    def note(self, kind: str, concerned: Mask | np.bool_, message: str) -> tuple[Note, ...]:
        """A note on the series concerned, or none if there are none. `message` goes on from "3 of 40 series: "."""
        rows = np.flatnonzero(concerned)
        if not len(rows):
            return ()
        if not self.keys:
            return (Note(kind, message),)
        examples = tuple(self.describe(row) for row in rows[:EXAMPLES])
        return (Note(kind, f"{len(rows):,} of {self.count:,} series: {message}", len(rows), examples),)


def described(names: Sequence[str], values: Sequence[str]) -> str:
    return ",".join(f"{name}={value or '(empty)'}" for name, value in zip(names, values, strict=True))
