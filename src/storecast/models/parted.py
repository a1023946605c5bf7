"""A fit for each partition, joined into one that can do all that any other can."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from storecast.core.account import Account, gathered
from storecast.core.arrays import Floats, Ints, Mask, Rows
from storecast.core.closures import with_closures
from storecast.core.distributions import Dependence, Prediction
from storecast.core.labels import described
from storecast.core.notes import Note, merged
from storecast.core.panel import Panel
from storecast.core.workings import Draws
from storecast.models.base import Learnt, Model
from storecast.models.fitted import FittedModel, fit


@dataclass(frozen=True, eq=False)
class Part:
    """What is a partition's own."""

    key: tuple[str, ...]
    learnt: Learnt | None
    influencers: tuple[str, ...]
    grouping: tuple[str, ...] | None
    notes: tuple[Note, ...]


@dataclass(frozen=True, eq=False)
class Parted(Learnt):
    parts: tuple[Part, ...]
    part_of: Ints  # (series,)
    row_in: Ints  # (series,): in what its part learnt

    def predict(self, panel: Panel) -> Prediction:
        return Joined(tuple((rows, learnt.predict(own)) for rows, learnt, own in self._each(panel)), self.part_of)

    def account(self, panel: Panel) -> Account | None:
        accounts = [(rows, account) for rows, learnt, own in self._each(panel) if (account := learnt.account(own))]
        return gathered(len(panel), accounts) if accounts else None

    def draws(self, panel: Panel, count: int, seed: int) -> dict[str, Draws]:
        _, learnt, own = next(self._each(panel))
        return learnt.draws(own, count, seed)

    def _each(self, panel: Panel) -> Iterator[tuple[Ints, Learnt, Panel]]:
        for number in np.unique(self.part_of).tolist():
            part, rows = self.parts[number], np.flatnonzero(self.part_of == number)
            assert part.learnt
            influencers = tuple(each for each in panel.influencers if each.name in part.influencers)
            yield rows, part.learnt.take(self.row_in[rows]), replace(panel, influencers=influencers).take(rows)


@dataclass(frozen=True, eq=False)
class Joined:
    """Predictions, each for some rows."""

    parts: tuple[tuple[Ints, Prediction], ...]
    part_of: Ints

    @cached_property
    def mean(self) -> Floats:
        return _assembled([rows for rows, _ in self.parts], [each.mean for _, each in self.parts])

    @cached_property
    def dependence(self) -> Dependence | None:
        own = [dependence for _, each in self.parts if (dependence := each.dependence)]
        return own[0].with_rows(own, [rows for rows, _ in self.parts]) if len(own) == len(self.parts) else None

    @cached_property
    def whole(self) -> Mask:
        masks = [np.zeros(len(rows), bool) if each.whole is None else each.whole for rows, each in self.parts]
        return _assembled([rows for rows, _ in self.parts], masks)

    def at(self, rows: Rows, scores: Floats) -> Floats:
        wanted = np.arange(len(self.part_of))[rows]
        out, part_of = np.empty((len(wanted), self.mean.shape[1], scores.shape[-1])), self.part_of[wanted]
        for own, prediction in self.parts:
            if len(places := np.flatnonzero(part_of == self.part_of[own[0]])):
                out[places] = prediction.at(
                    np.searchsorted(own, wanted[places]), scores[places] if len(scores) > 1 else scores
                )
        return out


class Task(NamedTuple):
    """One partition's share of a fit."""

    key: tuple[str, ...]
    rows: Ints
    panel: Panel
    earlier: FittedModel | None


def tasks_of(panel: Panel, by: Sequence[str], earlier: FittedModel | None) -> Iterator[Task]:
    known = earlier.learnt if earlier and isinstance(earlier.learnt, Parted) else None
    parts, before = (
        ({part.key: part for part in known.parts}, earlier.panel.labels.partitioned(by))
        if known and earlier
        else ({}, {})
    )
    for key, rows in panel.labels.partitioned(by).items():
        own = _own(earlier.take(before[key]), parts[key]) if earlier and key in parts and key in before else None
        yield Task(key, rows, panel.apart(rows), own)


def fit_parts(model: Model, panel: Panel, horizon: int, by: Sequence[str], earlier: FittedModel | None) -> FittedModel:
    """One after another, in this process."""
    tasks = tasks_of(panel, by, earlier)
    return joined(panel, by, [(each.key, each.rows, fit(model, each.panel, horizon, each.earlier)) for each in tasks])


def joined(panel: Panel, by: Sequence[str], each: Sequence[tuple[tuple[str, ...], Ints, FittedModel]]) -> FittedModel:
    """From each partition's key, its rows in the panel, and its fit."""
    keys, places, fits = zip(*each, strict=True)

    def whole(name: str) -> Any:
        return _assembled(places, [attrgetter(name)(fitted) for fitted in fits])

    modelled = whole("modelled")
    part_of = _assembled(places, [np.full(len(rows), number) for number, rows in enumerate(places)])
    row_in = _assembled(places, [np.cumsum(fitted.modelled) - 1 for fitted in fits])
    parts = (Part(key, f.learnt, f.influencers, f.panel.grouping, f.notes) for key, f in zip(keys, fits, strict=True))
    others = np.cumsum(~modelled) - 1
    fitted = FittedModel(
        fits[0].model,
        replace(panel, sales=whole("panel.sales"), closed=whole("panel.closed"), unchanged=None),
        whole("set_aside"),
        fits[0].horizon,
        tuple(dict.fromkeys(name for fitted in fits for name in fitted.influencers)),
        modelled,
        Parted(tuple(parts), part_of[modelled], row_in[modelled]),
        fits[0].flat.with_rows([f.flat for f in fits], [others[rows[~modelled[rows]]] for rows in places]),
        whole("new"),
        whole("signed"),
        whole("widening"),
        merged([(described(by, key), f.notes) for key, f in zip(keys, fits, strict=True)], len(panel)),
        partition_by=tuple(by),
    )
    return fitted.looking_ahead(*with_closures(fitted.panel, fitted.horizon))


def _own(some: FittedModel, part: Part) -> FittedModel:
    """Some series of a joined fit, as their partition's fit had them."""
    assert isinstance(some.learnt, Parted)
    return replace(
        some,
        panel=replace(some.panel, grouping=part.grouping),
        learnt=part.learnt and part.learnt.take(some.learnt.row_in),
        influencers=part.influencers,
        notes=part.notes,
        outlook=None,
    )


def _assembled(places: Sequence[Ints], arrays: Sequence[Any]) -> NDArray[Any]:
    out = np.empty((sum(map(len, places)), *arrays[0].shape[1:]), np.result_type(*{each.dtype for each in arrays}))
    for rows, values in zip(places, arrays, strict=True):
        out[rows] = values
    return out
