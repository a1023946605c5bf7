"""Putting each series, with what is known of its horizon, to the pretrained model."""

import warnings
from hashlib import blake2b
from statistics import NormalDist
from typing import Any

import numpy as np

from storecast.core.arrays import Floats, Ints
from storecast.core.panel import Panel
from storecast.core.tensors import one_thread
from storecast.core.threads import map_blocks
from storecast.models.chronos.loading import pipeline
from storecast.models.chronos.model import LearntChronos
from storecast.models.interpolation import interpolate
from storecast.models.pulses import THE_DAY, holiday_pulses
from storecast.models.tabled import SCORES, Tabled

BATCH_CELLS, GPU_BATCH_CELLS = 16_000, 500_000  # of history, over the sales and their covariates
MOST_VARIATES = 128  # in a batch, among which the attention is quadratic
EVENLY = np.array([[[NormalDist().inv_cdf((i + 0.5) / 200) for i in range(200)]]])


def ask(learnt: LearntChronos, panel: Panel) -> Tabled:
    model, answers = pipeline(learnt.source.checkpoint, learnt.source.gpu), learnt.source.answers
    length, horizon = learnt.context.shape[1], learnt.horizon
    covariates = _covariates(panel, learnt.periods - length, learnt.periods + horizon)
    knots = np.array([NormalDist().inv_cdf(level) for level in model.quantiles])
    keys = [
        blake2b(
            b"".join([sales.tobytes(), *(table[rows[i]].tobytes() for table, rows in covariates)]) + b"%d" % horizon
        ).digest()
        for i, sales in enumerate(learnt.context)
    ]
    first = (~np.isnan(learnt.context)).argmax(axis=1)
    # Series that began together share a batch, so that little is padded.
    new = sorted({key: i for i, key in enumerate(keys) if key not in answers}.values(), key=first.__getitem__)

    def question(i: int) -> dict[str, Any]:
        own = {str(name): table[rows[i]] for name, (table, rows) in enumerate(covariates)}
        past = {name: values[first[i] : length] for name, values in own.items()}
        ahead = {name: values[length:] for name, values in own.items()}
        return {"target": learnt.context[i, first[i] :], "past_covariates": past, "future_covariates": ahead}

    def answer(block: slice) -> None:
        found = model.predict([*map(question, new[block])], horizon, batch_size=MOST_VARIATES + len(covariates))
        quantiles = np.sort(np.stack([each[0].numpy().T for each in found]).astype(np.float64))
        answers.update(
            zip((keys[i] for i in new[block]), interpolate(quantiles, knots, SCORES[None, None]), strict=True)
        )

    cells = BATCH_CELLS if model.model.device.type == "cpu" else GPU_BATCH_CELLS
    with one_thread(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "We recommend keeping prediction length")
        size = max(min(cells // (length + horizon), MOST_VARIATES) // (1 + len(covariates)), 1)
        map_blocks(answer, len(new), size, "Asking Chronos-2")
    table, floor = np.stack([answers[key] for key in keys]), np.where(learnt.signed, -np.inf, 0)[:, None, None]

    def means(rows: slice) -> Floats:
        mean: Floats = np.maximum(interpolate(table[rows], SCORES, EVENLY), floor[rows]).mean(axis=2)
        return mean

    mean = np.concatenate(map_blocks(means, len(table), max(2000 // horizon, 1)))
    return Tabled(mean * learnt.size[:, None], table * learnt.size[:, None, None], learnt.whole, None)


def _covariates(panel: Panel, start: int, stop: int) -> list[tuple[Any, Ints]]:
    """Tables over these periods, each with every series' row in it. All events make one, and so do all holidays."""
    covariates: list[tuple[Any, Ints]] = []
    for each in panel.influencers:
        if each.kind == "number":
            covariates.append((each.window(start, stop), each.rows))
        elif each.kind == "category":
            codes = np.nan_to_num(each.window(start, stop), nan=-1).astype(np.int64)
            covariates.append((np.array([*each.categories, ""])[codes], each.rows))
    if events := [each for each in panel.influencers if each.kind == "event"]:
        distinct, rows = np.unique(np.column_stack([each.rows for each in events]), axis=0, return_inverse=True)
        covariates.append((sum(each.window(start, stop)[distinct[:, i]] for i, each in enumerate(events)), rows))
    if panel.country and panel.calendar.step in ("hour", "day"):
        edges, none = panel.calendar.edges(start, stop), np.zeros(stop - start)
        codes, rows = np.unique(panel.country.codes, return_inverse=True)
        pulses = (
            holiday_pulses(panel.country.values[code], panel.calendar, edges, len(none), THE_DAY) for code in codes
        )
        covariates.append((np.array([np.max([none, *each.values()], axis=0) for each in pulses], np.float32), rows))
    return covariates
