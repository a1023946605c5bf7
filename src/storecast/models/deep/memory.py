"""What a series carries from period to period besides the network's state: its levels and its noise.

They scale the network's inputs and outputs, so that one network serves series of any size and roughness. A sale y is
measured against e, the level times the period's factors, as the surprise z = 2(√(y/e) - 1), and that against the noise.
The history and the sample paths run through the same two steps, `_recall` and `_observe`.
"""

import numpy as np

from storecast.core.arrays import Floats, Ints
from storecast.core.compiled import kernel

# A memory holds the fading sums of the sales and of the factors at four speeds, and then these.
MISSED, ZEROS, WEIGHT, SEEN, SILENCE, UNITS = range(8, 14)
RECALLED = 8  # inputs, before those of the lags
FAR = 6.0  # times the noise
LEAST_NOISE = 0.002


def blank(units: Floats) -> Floats:
    return np.column_stack([np.tile([1e-6] * MISSED + [0.06, 0, 0.3, 0, 0], (len(units), 1)), units])


@kernel
def _scales(memory: Floats) -> tuple[float, float]:
    """The level, which is the slower the more zeros there are, and the noise."""
    zeros, slow = memory[ZEROS] / memory[WEIGHT], memory[4] / memory[5]
    slow += zeros**8 * (memory[6] / memory[7] - slow)  # what rests on an order or two is mostly luck
    level = (1 - zeros) * memory[2] / memory[3] + zeros * slow + _floor(memory)
    return level, memory[MISSED] / memory[WEIGHT] + LEAST_NOISE


@kernel
def _floor(memory: Floats) -> float:
    return float(memory[ZEROS] / memory[WEIGHT] * (0.05 * memory[4] / memory[5] + 1e-3) + 1e-4)


@kernel
def _recall(memory: Floats, level: float, noise: float, surprises: Floats, t: int, lags: Ints, inputs: Floats) -> None:
    """Writes the inputs for period `t`. A surprise is NaN where unknown."""
    zeros, floor = memory[ZEROS] / memory[WEIGHT], _floor(memory)
    for i, other in enumerate((memory[0] / memory[1], memory[4] / memory[5])):
        inputs[i] = min(max(2 * (np.sqrt((other + floor) / level) - 1) / noise, -FAR), FAR)
    inputs[2], inputs[3], inputs[4] = 0.5 * np.log(noise) + 1, zeros, 3 / (3 + memory[SEEN])
    inputs[5], inputs[6] = np.log1p(memory[SILENCE]), np.isnan(surprises[t - lags[-1]])
    inputs[7] = 1 / np.sqrt(0.2 + level * memory[UNITS]) if memory[UNITS] else 0
    for i, lag in enumerate(lags):
        inputs[RECALLED + i] = 0 if np.isnan(surprises[t - lag]) else 0.5 * surprises[t - lag]


@kernel
def _observe(memory: Floats, y: float, exposure: float, level: float, noise: float, keep: Floats) -> float:
    """Takes in a sale, and returns its surprise over the noise."""
    memory[SILENCE] = memory[SILENCE] + 1 if np.isnan(y) else 0
    if np.isnan(y):
        return np.nan
    surprise = min(max(2 * (np.sqrt(y / (level * exposure)) - 1) / noise, -FAR), FAR) if memory[SEEN] else 0.0
    for i in range(4):
        memory[2 * i], memory[2 * i + 1] = keep[i] * memory[2 * i] + y, keep[i] * memory[2 * i + 1] + exposure
    if memory[SEEN]:
        memory[MISSED] = keep[4] * memory[MISSED] + abs(surprise) * noise
        memory[ZEROS], memory[WEIGHT] = keep[4] * memory[ZEROS] + (y == 0), keep[4] * memory[WEIGHT] + 1
    memory[SEEN] += 1
    return surprise


@kernel
def run_through(
    memories: Floats, y: Floats, exposure: Floats, lags: Ints, keep: Floats, inputs: Floats
) -> tuple[Floats, Floats, Floats]:
    """Over the history: fills `inputs` (series, the last periods, ...), and gives each period's level and noise.

    The surprises come last, after as many NaNs as the longest lag.
    """
    levels, noises, first = np.empty(y.shape), np.empty(y.shape), y.shape[1] - inputs.shape[1]
    surprises = np.full((len(y), lags[-1] + y.shape[1]), np.nan)
    for s in range(len(y)):
        memory, own = memories[s], surprises[s]
        for t in range(y.shape[1]):
            level, noise = levels[s, t], noises[s, t] = _scales(memory)
            if t >= first:
                _recall(memory, level, noise, own, lags[-1] + t, lags, inputs[s, t - first])
            own[lags[-1] + t] = _observe(memory, y[s, t], exposure[s, t], level, noise, keep)
    return levels, noises, surprises


@kernel
def recall_all(memories: Floats, surprises: Floats, t: int, lags: Ints, inputs: Floats) -> tuple[Floats, Floats]:
    levels, noises = np.empty(len(memories)), np.empty(len(memories))
    for s in range(len(memories)):
        levels[s], noises[s] = _scales(memories[s])
        _recall(memories[s], levels[s], noises[s], surprises[s], t, lags, inputs[s])
    return levels, noises


@kernel
def observe_all(memories: Floats, y: Floats, exposure: Floats, levels: Floats, noises: Floats, keep: Floats) -> Floats:
    surprises = np.empty(len(memories))
    for s in range(len(memories)):
        surprises[s] = _observe(memories[s], y[s], exposure[s], levels[s], noises[s], keep)
    return surprises
