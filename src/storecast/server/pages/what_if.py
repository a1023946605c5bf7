"""A what-if on one influencer, for some series and dates."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from storecast.core.arrays import Ints
from storecast.core.errors import InputError, suggest
from storecast.core.influencers import Influencer
from storecast.models.fitted import FittedModel

MOST_SERIES = 500


class Outcome(NamedTuple):
    change: float  # on the dates that differ, as a share
    notes: list[str]


def levers(fitted: FittedModel) -> list[Influencer]:
    return [each for each in fitted.panel.influencers if each.kind != "event" and each.name in fitted.influencers]


def what_if(fitted: FittedModel, rows: Ints, name: str, steps: slice, value: float | str, relative: bool) -> Outcome:
    """`value` is the influencer's on those steps ahead or, if `relative`, its change in percent."""
    notes = [f"From a random sample of {MOST_SERIES} series."] * (len(rows) > MOST_SERIES)
    some = fitted.take(np.random.default_rng(0).permutation(rows)[:MOST_SERIES])
    assert some.outlook
    if not (
        planned := next((each for each in levers(replace(some, panel=some.outlook.panel)) if each.name == name), None)
    ):
        raise InputError(f"{name} is not an influencer of this forecast.")
    table = planned.window(0, some.panel.periods + some.horizon)
    ahead = table[:, some.panel.periods :][:, steps]
    if isinstance(value, str):
        if value not in planned.categories:
            raise InputError(f"{name} has never been {value}.", suggest(value, planned.categories))
        ahead[:] = planned.categories.index(value)
    else:
        ahead[:] = ahead * (1 + value / 100) if relative else value
    influencers = tuple(replace(planned, table=table) if each.name == name else each for each in some.panel.influencers)
    other = replace(some, panel=replace(some.panel, influencers=influencers), outlook=None).forecast()
    before, after = (float(each.mean[:, steps].sum()) for each in (some.forecast(), other))
    notes += ["That is far outside its history, so its effect is capped."] * any(
        note.kind == "plan_bounded" for note in other.notes
    )
    return Outcome(after / before - 1 if before else 0.0, notes)
