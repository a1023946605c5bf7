"""Continuous training: other settings for the model, which take its place only if they win a backtest."""

from typing import NamedTuple

import numpy as np

from storecast.api.options import TuneOptions, WorkspaceOptions
from storecast.api.tuning import tune
from storecast.core.errors import InputError
from storecast.core.panel import Panel
from storecast.evaluation.stability import Cutoffs, Score, running_scores
from storecast.models.base import Model

USUAL = TuneOptions()


class Challenge(NamedTuple):
    winner: Model | None
    verdict: str


def challenge(present: Model, panel: Panel, horizon: int, options: WorkspaceOptions) -> Challenge:
    """The search starts from the model's defaults if those are better, since a bad setting may have no range."""
    try:
        cutoffs = Cutoffs.of(panel, horizon, USUAL.windows)
    except InputError:
        return Challenge(None, "the history is too short to backtest a challenger")
    sample = panel.take(np.sort(np.random.default_rng(options.seed).permutation(len(panel))[: USUAL.sample]))

    def score(model: Model, lengths: list[int], scored: int = 0) -> Score:
        return list(running_scores(model, sample, lengths, horizon, scored))[-1]

    best, defaults = present, type(present)(cleaning=present.cleaning)
    if defaults != present and score(defaults, cutoffs.search).beats(score(present, cutoffs.search)):
        best = defaults
    if options.trials and best.searched():
        best = tune(sample, best, horizon=horizon, trials=options.trials, minutes=options.minutes).model
    if best == present:
        return Challenge(None, f"no other settings of {present.name} did better in a backtest, so it stays as it is")
    before, after = (score(model, cutoffs.check, 1) for model in (present, best))
    named = f"{best.name} with {' '.join(best.assignments()) or 'its default settings'}"
    losses = f"a loss of {after.loss:.3f} against {before.loss:.3f}"
    if not after.beats(before):
        return Challenge(None, f"the challenger, {named}, had {losses} in a backtest, and is not promoted")
    return Challenge(best, f"{named} won a backtest, with {losses}, and takes its place")
