"""Sample paths: the context is read once, and only then does each series fan out."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from storecast.core.arrays import Floats, Mask
from storecast.core.distributions import Dependence
from storecast.core.panel import Panel
from storecast.core.tensors import one_thread
from storecast.core.threads import map_blocks
from storecast.models.baseline.circumstances import circumstances_ahead
from storecast.models.deep.learnt import LearntNetwork, Marginals
from storecast.models.deep.memory import RECALLED, observe_all, recall_all
from storecast.models.deep.network import Network, inverse_scatter, parameters
from storecast.models.deep.output import draw
from storecast.models.deep.sequences import keep_of, known_inputs, lags_of

BLOCK_PATHS = 2048
FARTHEST = 30.0  # times the level at the origin, which keeps a path that feeds on itself finite


def sample(learnt: LearntNetwork, panel: Panel) -> Marginals:
    frame, ahead = learnt.factors.frame, learnt.factors.ahead(panel)
    network, scores = Network.of(learnt.trained.layout, learnt.trained.weights), _scores(learnt, frame.horizon)
    closed = learnt.closed
    if panel.opening:
        declared = panel.opening.values(frame.periods, frame.periods + frame.horizon)
        closed = np.where(np.isnan(declared), closed, declared == 0)

    def run(rows: slice) -> Floats:
        known = circumstances_ahead(learnt.factors, panel, rows, ahead[rows], learnt.with_opening)
        known = known_inputs(known, panel.calendar, frame.periods, learnt.trained.layout.plain)
        return _fan_out(network, learnt.take(rows), panel, known, ahead[rows], closed[rows], scores)

    with one_thread():
        moments = np.concatenate(
            map_blocks(run, len(panel), max(BLOCK_PATHS // scores.shape[1], 1), "Sampling"), axis=1
        )
    mean, between, within, tails = moments
    counted, lasting = learnt.units[:, None] > 0, between / mean**2
    scatter = within / mean**2 + lasting * np.where(counted, 1, (tails - 2) / tails)
    total = np.where(counted, scatter + 1 / (mean * learnt.units[:, None] + 1e-9), scatter * tails / (tails - 2))
    dependence = Dependence(learnt.shocks, (lasting / total).clip(0.1, 0.95).astype(np.float32))
    return Marginals(learnt.factors, mean, scatter, tails, learnt.units, dependence)


def _scores(learnt: LearntNetwork, horizon: int) -> Floats:
    """(horizon, paths), the same for every series. Paths come in mirrored pairs, and steps are orthogonal as far as
    there are pairs, so that a few paths give the mean and the variance almost exactly.
    """
    pairs, rng = -(-learnt.paths // 2), np.random.default_rng(learnt.seed)
    q, r = np.linalg.qr(rng.standard_normal((-(-horizon // pairs), pairs, pairs)))
    half = np.sqrt(pairs) * (q * np.sign(np.diagonal(r, axis1=1, axis2=2))[:, None]).reshape(-1, pairs)[:horizon]
    return np.hstack([half, -half])


@torch.inference_mode()
def _fan_out(
    network: Network, learnt: LearntNetwork, panel: Panel, known: Floats, ahead: Floats, closed: Mask, scores: Floats
) -> Floats:
    """(4, series, horizon), over the paths: the mean, its variance, the mean of scatter times mean², and the tails."""
    (horizon, paths), lags, keep = (
        scores.shape,
        lags_of(panel.calendar, learnt.trained.layout.plain),
        keep_of(panel.calendar),
    )

    def fanned(values: NDArray[Any]) -> NDArray[Any]:
        return np.repeat(values, paths, axis=0)

    memories, units, embedded = fanned(learnt.memories), fanned(learnt.units), torch.as_tensor(fanned(learnt.embedded))
    surprises = fanned(np.pad(learnt.surprises.astype(np.float64), ((0, 0), (0, horizon))))
    hidden, cell = torch.as_tensor(fanned(learnt.state)).permute(1, 2, 0, 3).contiguous()
    state, out = (hidden, cell), np.empty((4, *ahead.shape))
    inputs = np.empty((len(ahead), paths, RECALLED + len(lags) + known.shape[2]), np.float32)
    flat = inputs.reshape(len(units), -1)
    for step in range(horizon):
        inputs[..., RECALLED + len(lags) :] = known[:, None, step]
        levels, noises = recall_all(memories, surprises, lags[-1] + step, lags, flat)
        outputs, state = network(torch.as_tensor(flat)[None], embedded, state)
        shift, log_scale, freedom = parameters(outputs[0].double(), torch.as_tensor(noises))
        exposure, tails = fanned(ahead[:, step]), freedom.numpy()
        scatter = np.where(units > 0, 1 / inverse_scatter(log_scale).numpy(), np.exp(2 * log_scale.numpy()).clip(0, 2))
        mean = levels * exposure * np.exp(shift.numpy()) * np.where(units > 0, 1, 1 + scatter / 4 * tails / (tails - 2))
        if not step:
            ceiling = FARTHEST * levels
        mean = np.minimum(mean, ceiling * exposure)
        drawn = draw(
            mean[:, None], scatter[:, None], tails[:, None], units, np.tile(scores[step], len(ahead))[:, None, None]
        )
        sales = np.where(fanned(closed[:, step]), np.nan, drawn.ravel())
        surprises[:, lags[-1] + step] = observe_all(memories, sales, exposure, levels, noises, keep)
        mean, scatter, tails = (each.reshape(-1, paths) for each in (mean, scatter, tails))
        out[..., step] = mean.mean(axis=1), mean.var(axis=1), (scatter * mean**2).mean(axis=1), tails.mean(axis=1)
    return out
