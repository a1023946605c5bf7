"""Naming the widest groups that a finding is true of: one country, and not each of its series."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from storecast.core.arrays import Floats, Ints, Mask
from storecast.core.labels import Label, Labels
from storecast.core.notes import EXAMPLES

MOST = 0.8  # of a group must show a finding, for it to be the group's
NEGLIGIBLE = 0.2  # of the size of its label's median group
Total: TypeAlias = Callable[[Floats | Mask], Floats]  # from a value for each series to each group's sum


class Alert(NamedTuple):
    kind: str
    subject: str
    labels: dict[str, list[str]]  # that mark out its series; none for all
    figure: float | None
    finding: str
    cause: str

    def __str__(self) -> str:
        return f"{self.subject}: {self.finding}. {self.cause}"


class Culprit(NamedTuple):
    subject: str
    labels: dict[str, list[str]]
    rows: Ints


@dataclass(frozen=True, eq=False)
class Inquiry:
    labels: Labels
    size: Floats  # (series,): the usual sales
    named: Mask  # (series,): those of the groups found so far, which no later finding is about

    def culprits(
        self, judged: Mask, shows: Mask, fails: Callable[[Total], Mask], confirmed: Callable[[Ints], bool] | None = None
    ) -> Iterator[Culprit]:
        """The groups of one label come together. `shows` marks the series that go the way of the finding.

        `confirmed` takes a closer look at the series of each group that is left.
        """
        if not (shows & judged & ~self.named).any():
            return
        whole, say = Label("", ("",), np.zeros(len(self.labels), np.int32)), np.sqrt(self.size)
        for label in (whole, *sorted(self.labels.columns, key=lambda each: len(np.unique(each.codes)))):
            counted = judged & ~self.named

            def total(values: Floats | Mask, label: Label = label, counted: Mask = counted) -> Floats:
                return np.bincount(label.codes[counted], values[counted], len(label.values)).astype(np.float64)

            sizes = np.bincount(label.codes, self.size, len(label.values))
            # What is left of a group that is mostly named already does not speak for it.
            weighty = (total(self.size) > NEGLIGIBLE * np.median(sizes[sizes > 0] if sizes.any() else 0)) & (
                total(say) >= np.bincount(label.codes, say * judged, len(label.values)) / 2
            )
            codes = np.flatnonzero(weighty & (total(say * shows) >= MOST * total(say)) & fails(total))
            if confirmed and len(codes):
                rows = np.flatnonzero(counted)[np.argsort(label.codes[counted], kind="stable")]
                starts, stops = (np.searchsorted(label.codes[rows], codes, side) for side in ("left", "right"))
                codes = codes[[confirmed(rows[start:stop]) for start, stop in zip(starts, stops, strict=True)]]
            if len(codes):
                members = np.isin(label.codes, codes)
                self.named[members] = True
                yield Culprit(*self._described(label, members), np.flatnonzero(members & counted))

    def _described(self, label: Label, members: Mask) -> tuple[str, dict[str, list[str]]]:
        """By one value of any label, if that marks out just these series."""
        if members.all():
            return "all series", {}
        label = next(
            (
                each
                for each in self.labels.columns
                if np.array_equal(each.codes == each.codes[members.argmax()], members)
            ),
            label,
        )
        sizes = np.bincount(label.codes, self.size * members)
        values = [label.values[code] for code in sorted(np.unique(label.codes[members]), key=lambda code: -sizes[code])]
        more = f" and {len(values) - EXAMPLES:,} more" if len(values) > EXAMPLES else ""
        return f"{label.name} {', '.join(value or '(blank)' for value in values[:EXAMPLES])}{more}", {
            label.name: values
        }
