"""LightGBM's trees, run on vectors of rows. Its own `predict` walks a row at a time, which was most of a forecast."""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from storecast.core.arrays import Floats, Ints, Mask
from storecast.core.compiled import kernel

BLOCK = 512  # rows, whose features stay in the first cache
DEFAULT_LEFT, KNOWS_NAN = 2, 8  # bits of a split's decision_type


class Forest(NamedTuple):
    """The splits of all trees, each after its parent. A child is a split of the same tree, or ~leaf."""

    starts: Ints  # (trees + 1,): each one's first split. Its first leaf is at that plus its own number
    features: Ints
    thresholds: Floats
    nan_left: Mask
    left: Ints
    right: Ints
    leaves: Floats


@lru_cache(maxsize=4)
def forest_of(text: str) -> Forest:
    """From what LightGBM's `model_to_string` wrote."""

    def listed(name: str, dtype: type) -> np.ndarray:
        return np.array(" ".join(re.findall(rf"^{name}=(.*)", text, re.MULTILINE)).split(), dtype)

    exact, kinds = listed("threshold", np.float64).clip(-1e38, 1e38), listed("decision_type", np.int32)
    near = exact.astype(np.float32)
    return Forest(
        np.append(0, np.cumsum(listed("num_leaves", np.int64) - 1)),
        listed("split_feature", np.int32),
        np.where(near > exact, np.nextafter(near, -np.inf), near),
        np.where(kinds & KNOWS_NAN, kinds & DEFAULT_LEFT > 0, exact >= 0),  # a NaN that training never saw counts as 0
        listed("left_child", np.int32),
        listed("right_child", np.int32),
        listed("leaf_value", np.float64),
    )


@kernel
def scores(forest: Forest, rows: Floats) -> Floats:
    """The sum of each row's leaves. Every split is tried on all rows, and moves those that stand at it."""
    out, at, columns = np.zeros(len(rows)), np.empty(BLOCK, np.int32), np.zeros((rows.shape[1], BLOCK), np.float32)
    for first in range(0, len(rows), BLOCK):
        count = min(BLOCK, len(rows) - first)
        for i in range(count):
            for j in range(rows.shape[1]):
                columns[j, i] = rows[first + i, j]
        for tree in range(len(forest.starts) - 1):
            start, stop = forest.starts[tree], forest.starts[tree + 1]
            at[:] = 0 if stop > start else -1
            for split in range(start, stop):
                x, limit, here = columns[forest.features[split]], forest.thresholds[split], np.int32(split - start)
                left, right = forest.left[split], forest.right[split]
                if forest.nan_left[split]:
                    for i in range(count):
                        at[i] = (right if x[i] > limit else left) if at[i] == here else at[i]
                else:
                    for i in range(count):
                        at[i] = (left if x[i] <= limit else right) if at[i] == here else at[i]
            leaves, total = forest.leaves[start + tree :], out[first:]
            for i in range(count):
                total[i] += leaves[np.uint32(~at[i])]
    return out
