"""Training: Adam, an average of the weights, and early stopping on the last dates."""

from collections.abc import Iterator
from copy import deepcopy
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from storecast.core.arrays import Ints, Mask
from storecast.core.progress import collect
from storecast.core.tensors import device_for
from storecast.core.threads import map_blocks
from storecast.models.baseline.fitting import Baseline
from storecast.models.deep.network import Network, losses
from storecast.models.deep.sequences import Layout
from storecast.models.deep.windows import Pool, Windows

if TYPE_CHECKING:
    from storecast.models.deep.model import Recurrent

POOL_CELLS = 600_000
FEWEST_BATCHES, MOST_BATCHES = 20, 50  # from one pool
SHARD = 128  # windows, whose gradient one thread takes
HELD_SHARE, HELD_WINDOWS = 0.1, 1024
LEAST_GAIN = 1e-3  # in the log likelihood of a value
LUCK = 2.0  # the gain in the log likelihood of all held-out values that chance alone may bring
LAST_EPOCHS = 2  # on all dates
DECAY, EMBEDDING_DECAY = 0.7, 5.0
SETTLED_YEARS = 3.5
UNLABELLED = 0.2  # the chance that a label is hidden, so that the network also serves a value that it has not seen
WARM_UP, LONGEST_AVERAGE = 5, 500  # steps


class Trainer:
    def __init__(self, model: "Recurrent", baseline: Baseline, layout: Layout, network: Network) -> None:
        self.model, self.baseline, self.device = model, baseline, device_for(model.gpu)
        self.network, self.average = network.to(self.device), deepcopy(network).to(self.device).requires_grad_(False)
        self.average.recurrent.flatten_parameters()
        self.rng, self.codes = np.random.default_rng([model.seed, baseline.panel.periods]), layout.codes(baseline.panel)
        self.weights, self.steps = list[Tensor](self.network.parameters()), 0
        self.moments, self.squares = ([torch.zeros_like(each) for each in self.weights] for _ in range(2))
        self.counters = [torch.zeros((), device=self.device) for _ in self.weights]
        self.pool = self._pool()
        # Over few years the factors are less like those ahead, and what is learnt of them varies with the seed.
        years = baseline.panel.periods / baseline.panel.calendar.periods_a_year
        self.decay = DECAY * (1 if model.plain else float(np.clip((SETTLED_YEARS / years) ** 1.5, 1, 3)))

    def train(self) -> int:
        """Until the last dates, which are held out, gain no more. Returns the epochs that the best weights took."""
        panel, rate = self.baseline.panel, self.model.learning_rate
        split = panel.periods - max(round(panel.periods * HELD_SHARE), 1)
        if not (self.pool.count(0, split) and (count := self.pool.count(split, panel.periods))):
            return 0
        held = self.pool.cut(self.pool.draw(split, panel.periods, min(count, HELD_WINDOWS), self.rng), split)
        least, best, kept = _loss(self.average, held).item(), 0, deepcopy(self.average.state_dict())
        least -= LUCK / self.pool.count(split, panel.periods)
        pools = max(round((panel.sales.size / POOL_CELLS) ** 0.5), 1)

        def epochs() -> Iterator[None]:
            nonlocal least, best, kept
            for epoch in range(1, self.model.epochs + 1):
                for _ in range(pools):
                    self.epoch(split, rate)
                if (loss := _loss(self.average, held).item()) < least - LEAST_GAIN / pools:
                    least, best, kept = loss, epoch, deepcopy(self.average.state_dict())
                elif epoch - best >= self.model.patience:
                    return
                yield

        collect(epochs(), self.model.epochs, "Training")
        for network in (self.network, self.average):
            network.load_state_dict(kept)
        for _ in range(min(LAST_EPOCHS, best)):
            self.epoch(panel.periods, rate)
        return best

    def epoch(self, stop: int, rate: float) -> None:
        """On one pool's windows that end before `stop`: about twice over its values."""
        if self.steps and len(self.pool.chances) < len(self.baseline.panel):
            self.pool = self._pool()
        if not (count := self.pool.count(0, stop)):
            return
        size = min(self.model.batch, max(count // 8, 8))
        batches = int(np.clip(2 * count / (size * self.pool.length), FEWEST_BATCHES, MOST_BATCHES))
        for ends in self.pool.draw(0, stop, size * batches, self.rng).reshape(batches, size):
            self._step(self._gradient(ends, self.rng.random((size, self.codes.shape[1])) > UNLABELLED), rate)

    def _gradient(self, ends: Ints, labelled: Mask) -> list[Tensor]:
        """Of a batch, cut to a length of at most 1."""
        size = SHARD if self.device.type == "cpu" else len(ends)

        def of_shard(number: slice) -> tuple[Tensor, ...]:
            shard = slice(number.start * size, number.stop * size)
            windows = self.pool.cut(ends[shard])
            windows.labels.mul_(torch.as_tensor(labelled[shard], device=self.device))
            return torch.autograd.grad(_loss(self.network, windows) * (len(windows.labels) / len(ends)), self.weights)

        shards = map_blocks(of_shard, -(-len(ends) // size), 1)
        gradient = [torch.stack(parts).sum(0).nan_to_num(0, 0, 0) for parts in zip(*shards, strict=True)]
        factor = (1 / (torch.nn.utils.get_total_norm(gradient) + 1e-6)).clamp(max=1)
        return [each.mul_(factor) for each in gradient]

    @torch.no_grad()
    def _step(self, gradient: list[Tensor], rate: float) -> None:
        self.steps += 1
        rate *= min(self.steps / WARM_UP, 1)
        # The class torch.optim.Adam takes a second to import a compiler, which is not used.
        adam(
            self.weights,
            gradient,
            self.moments,
            self.squares,
            [],
            self.counters,
            fused=True,
            decoupled_weight_decay=True,
            amsgrad=False,
            maximize=False,
            lr=rate,
            beta1=0.9,
            beta2=0.99,
            eps=1e-8,
            weight_decay=self.decay,
        )
        self.network.embeddings.mul_(max(1 - rate * EMBEDDING_DECAY, 0))
        for mean, weights in zip(self.average.parameters(), self.weights, strict=True):
            mean.lerp_(weights, max(4 / (self.steps + 3), 1 / LONGEST_AVERAGE))

    def _pool(self) -> Pool:
        panel = self.baseline.panel
        rows = np.sort(self.rng.permutation(len(panel))[: max(POOL_CELLS // panel.periods, 1)])
        length = min(self.model.context, panel.periods)
        return Pool.of(self.baseline, rows, self.codes, length, self.model.plain, self.device)


def _loss(network: Network, windows: Windows) -> Tensor:
    ratio, noise, expected, teaches = windows.targets.unbind(-1)
    outputs = network(windows.inputs, network.embed(windows.labels))[0]
    return (losses(outputs, ratio, noise, expected, windows.counts) * teaches).sum() / teaches.sum().clamp(min=1)
