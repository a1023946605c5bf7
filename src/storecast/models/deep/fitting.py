"""From a baseline to a trained network, and the state in which the history leaves each series."""

from typing import TYPE_CHECKING

import numpy as np
import torch

from storecast.core.arrays import joined
from storecast.core.closures import with_closures
from storecast.core.distributions import SHOCKS, standardised_shocks
from storecast.core.tensors import one_thread
from storecast.core.threads import map_blocks
from storecast.models.baseline.fitting import Baseline
from storecast.models.deep.learnt import LearntNetwork, Trained
from storecast.models.deep.network import Network
from storecast.models.deep.sequences import Layout, Vocabulary, labels_of, lags_of, sequences_of
from storecast.models.deep.training import Trainer

if TYPE_CHECKING:
    from storecast.models.deep.model import Recurrent

BLOCK_CELLS = 100_000
WARM_RATE = 0.2  # of the learning rate, so that a year of updates does not overtrain


def fit_network(model: "Recurrent", baseline: Baseline, earlier: Trained | None) -> LearntNetwork:
    with one_thread():
        return _encode(model, baseline, _train(model, baseline, earlier))


def _train(model: "Recurrent", baseline: Baseline, earlier: Trained | None) -> Trained:
    panel, inputs = baseline.panel, sequences_of(baseline, slice(1), model.plain, 1).inputs.shape[2]
    until = int(panel.calendar.edges(panel.periods, panel.periods)[0].astype(np.int64))
    reporting = int((~np.isnan(panel.sales[:, -1]) | panel.closed[:, -1]).sum())
    if earlier and earlier.layout.inputs == inputs:
        # Corrections, and news of a few series, leave the weights as they are.
        if until <= earlier.until or 2 * reporting < earlier.series or not earlier.epochs:
            return earlier
        layout, epochs = earlier.layout, earlier.epochs
        trainer = Trainer(model, baseline, layout, Network.of(layout, earlier.weights))
        trainer.epoch(panel.periods, WARM_RATE * model.learning_rate)
    else:
        vocabularies = tuple(map(Vocabulary.of, labels_of(panel))) if model.embedded else ()
        layout = Layout(inputs, model.cells, model.layers, model.embedded, vocabularies, model.plain)
        trainer = Trainer(model, baseline, layout, Network(layout, model.seed))
        epochs = trainer.train()
    return Trained(layout, trainer.average.weights(), epochs, until, reporting, trainer.device.type)


def _encode(model: "Recurrent", baseline: Baseline, trained: Trained) -> LearntNetwork:
    panel, horizon = baseline.panel, baseline.factors.frame.horizon
    network, codes = Network.of(trained.layout, trained.weights), trained.layout.codes(panel)
    fine, reach = panel.calendar.step in ("hour", "day"), lags_of(panel.calendar, model.plain)[-1]
    closed = with_closures(panel, horizon)[1] if fine else np.zeros((len(panel), horizon), bool)

    @torch.inference_mode()
    def encode(rows: slice) -> LearntNetwork:
        found, embedded = (
            sequences_of(baseline, rows, model.plain, model.context),
            network.embed(torch.as_tensor(codes[rows])),
        )
        context = torch.as_tensor(found.inputs).transpose(0, 1)
        state = torch.stack(network(context, embedded)[1]).permute(2, 0, 1, 3)
        return LearntNetwork(
            baseline.factors.take(rows),
            trained,
            state.numpy(),
            embedded.numpy(),
            found.memories,
            found.surprises[:, -reach:].astype(np.float32),
            found.units,
            closed[rows],
            standardised_shocks(found.surprises[:, -SHOCKS:]),
            bool(panel.opening),
            model.paths,
            model.seed,
        )

    return joined(map_blocks(encode, len(panel), max(BLOCK_CELLS // panel.periods, 1)))
