"""The explanation of any number of series, made a block at a time."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from storecast.core.arrays import Floats, Ints
from storecast.core.threads import blocks
from storecast.explanation.breakdown import Breakdown, impacts
from storecast.explanation.facts import Facts, facts_of, summed
from storecast.explanation.origin import Origin
from storecast.explanation.sentences import expected_error, sentences

BLOCK_CELLS = 200_000


class Total(NamedTuple):
    components: dict[str, Floats]  # each (periods + horizon,), as `Breakdown.believed` has them
    impacts: dict[str, float]
    sentences: list[str]


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    origin: Origin
    rows: Ints  # the series that are explained, sorted

    def matching(self, labels: Mapping[str, object]) -> "Explanation":
        rows = self.rows[self.origin.panel.labels.take(self.rows).matching(labels)]
        return self if len(rows) == len(self.rows) else Explanation(self.origin, rows)

    def breakdowns(self) -> Iterator[Breakdown]:
        mean = self.origin.forecast.mean
        for block in blocks(len(self.rows), max(BLOCK_CELLS // (self.origin.panel.periods + mean.shape[1]), 1)):
            yield self.origin.break_down(self.rows[block], mean[self.rows[block]])

    @cached_property
    def total(self) -> Total:
        """Of the series together."""
        components: dict[str, Floats] = {}
        facts: Facts = {}
        lines: list[str] = []
        for breakdown in self.breakdowns():
            for name, part in breakdown.believed.items():
                components[name] = part.sum(axis=0) + components.get(name, 0)
            facts = summed(facts_of(breakdown), facts)
            lines = told(breakdown)[0] if len(self.rows) == 1 else lines
        shares = {name: float(share) for name, share in impacts(components).items()}
        return Total(components, shares, lines or sentences(facts, self.origin.panel, len(self.origin.forecast.dates)))


def told(breakdown: Breakdown) -> list[list[str]]:
    """The sentences of each series."""
    facts, account = facts_of(breakdown), breakdown.account
    return [
        [
            *sentences({key: values[row] for key, values in facts.items()}, breakdown.panel, breakdown.mean.shape[1]),
            *filter(None, [account.methods[row]]),
            *expected_error(account.leaderboards[row]),
        ]
        for row in range(len(breakdown.mean))
    ]
