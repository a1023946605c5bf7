"""The search for settings, on Optuna, with a journal from which it can go on."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from storecast.core.progress import collect
from storecast.core.settings import Search, written_value
from storecast.evaluation.stability import Attempt, Score

RANDOM_TRIALS = 8
DONE = (TrialState.COMPLETE, TrialState.PRUNED)
Scores = Callable[[dict[str, str]], Iterator[Score]]


@dataclass(frozen=True)
class Budget:
    trials: int  # those of earlier runs included
    deadline: float  # on the monotonic clock


def search(
    ranges: Mapping[str, Search], scores: Scores, budget: Budget, seed: int, journal: Path | None, name: str
) -> tuple[list[Attempt], int]:
    """The present settings and then each trial, and how many of those the journal had under this name.

    `scores` gives the running scores of some changes to the present settings.
    """
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        storage = JournalStorage(JournalFileBackend(str(journal), _Unlocked())) if journal else None
        study = optuna.create_study(storage=storage, study_name=name, load_if_exists=True)
        for interrupted in study.get_trials(states=[TrialState.RUNNING]):
            study.tell(interrupted.number, state=TrialState.FAIL)
        resumed = len(study.get_trials(states=DONE))
        collect(_run(study, ranges, scores, budget, seed), budget.trials + 1 - resumed, "Tuning")
        return [_attempt(trial) for trial in study.get_trials(states=DONE)], max(resumed - 1, 0)
    finally:
        optuna.logging.set_verbosity(verbosity)


class _Unlocked(optuna.storages.journal.JournalFileOpenLock):
    """One search owns its journal, and a lock file that a kill left behind would stall the next."""

    def __init__(self) -> None:
        pass

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass


def _run(
    study: optuna.Study, ranges: Mapping[str, Search], scores: Scores, budget: Budget, seed: int
) -> Iterator[None]:
    distributions = {name: _distribution(each) for name, each in ranges.items()}
    combinations = math.prod(len(each.choices) or math.inf for each in ranges.values())
    while (count := len(done := study.get_trials(deepcopy=False, states=DONE))) <= budget.trials:
        tried = [trial.params for trial in done if trial.params]
        if (count > 1 and time.monotonic() > budget.deadline) or len(tried) >= combinations:
            return
        # A sampler for each trial, so that a search that was interrupted ends as one that was not.
        for again in range(200):
            fresh = (seed + 7919 * count + 104_729 * again) % 2**32
            study.sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS + 10**6 * again, seed=fresh)
            trial = study.ask(distributions if count else {})
            if trial.params not in tried:
                break
            study.tell(trial, state=TrialState.FAIL)
        else:
            return
        start, pruned = time.perf_counter(), False
        rivals = [each.intermediate_values for each in done if each.state == TrialState.COMPLETE]
        for step, score in enumerate(scores(_written(trial.params))):
            trial.report(score.loss, step)
            if pruned := _lags(score.loss, step, rivals):
                break
        trial.set_user_attr("figures", [*score, time.perf_counter() - start])
        study.tell(trial, *((None, TrialState.PRUNED) if pruned else (score.loss, TrialState.COMPLETE)))
        yield


def _lags(loss: float, step: int, rivals: list[dict[int, float]]) -> bool:
    """Whether a trial is behind the median of the finished ones, with cutoffs still to go. The first has no swing.

    Optuna's pruners judge a trial by its best step, which suits epochs, and not cutoffs that differ in difficulty.
    """
    return len(rivals) >= 3 and 0 < step < len(rivals[0]) - 1 and loss > median(each[step] for each in rivals)


def _distribution(searched: Search) -> BaseDistribution:
    if searched.choices:
        return CategoricalDistribution([written_value(choice) for choice in searched.choices])
    if isinstance(searched.low, int) and isinstance(searched.high, int):
        return IntDistribution(searched.low, searched.high, searched.log)
    return FloatDistribution(searched.low, searched.high, searched.log)


def _written(params: dict[str, Any]) -> dict[str, str]:
    return {name: f"{value:.3g}" if isinstance(value, float) else str(value) for name, value in params.items()}


def _attempt(trial: FrozenTrial) -> Attempt:
    wql, swing, seconds = trial.user_attrs["figures"]
    return Attempt(_written(trial.params), Score(wql, swing), trial.state == TrialState.PRUNED, seconds)
