"""The kernels behind sample paths."""

import numpy as np

from storecast.core.arrays import Floats, Ints
from storecast.core.compiled import kernel

POOL = 2**21


def own_noise(rng: np.random.Generator, series: int, length: int) -> tuple[Floats, Ints]:
    """Standard normals, and where each series' own begin.

    Drawing is most of the cost of a path. So many series share a pool, each from a random place: two that overlap do so
    in different paths, which ties them no more than chance does.
    """
    if series * length <= (size := POOL + 8 * length):
        return rng.standard_normal(series * length, np.float32), length * np.arange(series)
    pool = rng.standard_normal(size, np.float32)
    pool -= pool.mean(dtype=np.float64)  # or a large total would add it up once for each series
    return pool, rng.integers(size - length, size=series)


@kernel
def normal_scores(common: Floats, own: Floats, pool: Floats, starts: Ints, carried: Floats) -> Floats:
    """z_t = √c_t (e_1 + … + e_t) / √t + √(1 - c_t) f_t, where each e and f is a common part plus the series' own.

    `common` is (series, 2, horizon, paths), and `own` the size of what it leaves.
    """
    series, _, horizon, count = common.shape
    out, walk = np.empty((series, horizon, count)), np.empty(count, np.float32)
    for row in range(series):
        walk[:] = 0
        for step in range(horizon):
            lasting, passing = np.sqrt(carried[row, step] / (step + 1)), np.sqrt(1 - carried[row, step])
            first, second = pool[starts[row] + step * count :], pool[starts[row] + (horizon + step) * count :]
            e, f, z, size = common[row, 0, step], common[row, 1, step], out[row, step], own[row]
            for path in range(count):
                walk[path] += e[path] + size * first[path]
                z[path] = lasting * walk[path] + passing * (f[path] + size * second[path])
    return out


@kernel
def summed_rows(values: Floats, groups: Ints, count: int) -> Floats:
    """As `sum_rows`, for long rows."""
    out = np.zeros((count, values.shape[1]))
    for row in range(len(values)):
        total, each = out[groups[row]], values[row]
        for i in range(len(each)):
            total[i] += each[i]
    return out
