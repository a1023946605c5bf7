"""The network, its likelihood, and its weights as safetensors."""

from math import log, pi

import torch
from safetensors.torch import load, save
from torch import Tensor, nn

from storecast.models.deep.sequences import Layout

State = tuple[Tensor, Tensor]
MOST_LOG, MOST_NOISE, FEWEST_DEGREES = 3.0, 0.7, 4


class Network(nn.Module):
    """An LSTM with a straight path from its inputs to its outputs. Untrained, it forecasts level times factors."""

    def __init__(self, layout: Layout, seed: int = 0) -> None:
        super().__init__()
        generator, width = torch.Generator().manual_seed(seed), layout.inputs + layout.embedding
        # On the meta device nothing is drawn from the global generator, which is the user's.
        self.recurrent = nn.LSTM(width, layout.cells, layout.layers, device="meta").to_empty(device="cpu")
        self.embeddings = nn.Parameter(torch.zeros(layout.labels, layout.embedding))
        self.head = nn.Parameter(torch.zeros(layout.cells, 3))
        self.straight = nn.Parameter(torch.zeros(layout.inputs, 3))
        self.bias = nn.Parameter(torch.zeros(3))
        for weights in self.recurrent.parameters():
            nn.init.uniform_(weights, -(layout.cells**-0.5), layout.cells**-0.5, generator)

    @classmethod
    def of(cls, layout: Layout, weights: bytes) -> "Network":
        network = cls(layout)
        network.load_state_dict(load(weights))
        return network

    def weights(self) -> bytes:
        return save({name: each.cpu().clone() for name, each in self.state_dict().items()})

    def embed(self, labels: Tensor) -> Tensor:
        """The sum over each series' labels. Label 0, which stands for any that is unseen, adds nothing."""
        return (nn.functional.embedding(labels, self.embeddings) * (labels > 0)[..., None]).sum(1)

    def forward(self, inputs: Tensor, embedded: Tensor, state: State | None = None) -> tuple[Tensor, State]:
        """From (periods, series, inputs) to (periods, series, 3)."""
        hidden, state = self.recurrent(torch.cat([inputs, embedded.expand(len(inputs), -1, -1)], 2), state)
        assert state
        return hidden @ self.head + inputs @ self.straight + self.bias, state


def parameters(outputs: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The log of the centre over what was expected, the log of the scale, and the degrees of freedom."""
    shift, spread, tails = outputs.unbind(-1)
    return (
        (shift * noise.clamp(max=MOST_NOISE)).clamp(-MOST_LOG, MOST_LOG),
        noise.log() + spread.clamp(-MOST_LOG, MOST_LOG),
        FEWEST_DEGREES + 3 * tails.clamp(-MOST_LOG, MOST_LOG).exp(),
    )


def losses(outputs: Tensor, ratio: Tensor, noise: Tensor, expected: Tensor, counts: bool) -> Tensor:
    """The negative log likelihood of each ratio of sales to what was expected, less what the network cannot change.

    `expected` is in counts, and 0 for a series that is not counted.
    """
    shift, log_scale, freedom = parameters(outputs, noise)
    misses = 2 * (ratio.sqrt() * (-shift / 2).exp() - 1) * (-log_scale).exp()
    # log Γ(ν/2) - log Γ((ν+1)/2) + log(νπ)/2, to within 0.001 from ν = 4
    constant = log(2 * pi) / 2 + 1 / (4 * freedom)
    student = constant + log_scale + shift / 2 + (freedom + 1) / 2 * (misses * misses / freedom).log1p()
    if not counts:
        return student
    mean, count, shape = expected * shift.exp() + 1e-6, ratio * expected, inverse_scatter(log_scale)
    binomial = (
        shape.lgamma() - (count + shape).lgamma() + shape * (mean / shape).log1p() + count * (shape / mean).log1p()
    )
    return torch.where(expected > 0, binomial, student)


def inverse_scatter(log_scale: Tensor) -> Tensor:
    """The negative binomial's shape."""
    return (3 * (-2 * log_scale).exp()).clamp(0.02, 200)
