"""Linear algebra for kernels, on small matrices whose rows are padded to whole vectors."""

from math import log, sqrt

import numpy as np

from storecast.core.arrays import Floats, Ints
from storecast.core.compiled import kernel
from storecast.core.lanes import LANES, add_scaled, load, store, zeros


@kernel
def aligned(rows: int, columns: int) -> Floats:
    """Zeros, with rows padded to whole vectors that do not straddle cache lines."""
    width = -(-columns // LANES) * LANES
    memory = np.zeros(rows * width + LANES)
    start = -(np.int64(memory.ctypes.data) // 8) % LANES
    return memory[start : start + rows * width].reshape(rows, width)


@kernel
def combine_rows(out: Floats, matrix: Floats, picks: Ints, factors: Floats, count: int) -> None:
    """out[0] = Σ factors[i] * matrix[picks[i]]."""
    width, last = matrix.shape[1], matrix.shape[1] - LANES
    for j in range(0, width, 4 * LANES):
        k, m, n = min(j + LANES, last), min(j + 2 * LANES, last), min(j + 3 * LANES, last)
        a = b = c = d = zeros()
        for i in range(count):
            row, factor = picks[i], factors[i]
            a, b = add_scaled(a, factor, load(matrix, row, j)), add_scaled(b, factor, load(matrix, row, k))
            c, d = add_scaled(c, factor, load(matrix, row, m)), add_scaled(d, factor, load(matrix, row, n))
        store(out, 0, j, a)
        store(out, 0, k, b)
        store(out, 0, m, c)
        store(out, 0, n, d)


@kernel
def subtract_products(out: Floats, top: int, bottom: int, left: Floats, right: Floats, first: int, last: int) -> None:
    """out[r, c] -= Σ left[i, r] * right[i, c] over i from `first` to `last`, for rows from `top` to `bottom` and from
    the diagonal on. Nearly all of the arithmetic is done here, on a tile of 4 rows by 2 vectors.
    """
    for row in range(top, bottom, 4):
        r0, r1, r2, r3 = np.uint64(row), np.uint64(row + 1), np.uint64(row + 2), np.uint64(row + 3)
        for j in range(row - row % LANES, out.shape[1], 2 * LANES):
            k = min(j + LANES, out.shape[1] - LANES)
            a = b = c = d = e = f = g = h = zeros()
            for i in range(np.uint64(first), np.uint64(last)):
                x, y = load(right, i, j), load(right, i, k)
                a, e = add_scaled(a, left[i, r0], x), add_scaled(e, left[i, r0], y)
                b, f = add_scaled(b, left[i, r1], x), add_scaled(f, left[i, r1], y)
                c, g = add_scaled(c, left[i, r2], x), add_scaled(g, left[i, r2], y)
                d, h = add_scaled(d, left[i, r3], x), add_scaled(h, left[i, r3], y)
            _subtract_pair(out, row, bottom, j, k, a, e)
            _subtract_pair(out, row + 1, bottom, j, k, b, f)
            _subtract_pair(out, row + 2, bottom, j, k, c, g)
            _subtract_pair(out, row + 3, bottom, j, k, d, h)


@kernel
def _subtract_pair(out: Floats, row: int, bottom: int, j: int, k: int, first: object, second: object) -> None:
    """The two vectors are one and the same at the end of an odd row, so both are read before either is written."""
    if row < bottom:
        x, y = add_scaled(load(out, row, j), -1.0, first), add_scaled(load(out, row, k), -1.0, second)
        store(out, row, j, x)
        store(out, row, k, y)


@kernel
def add_outer(gram: Floats, rows: Floats, weights: Floats) -> None:
    """The upper triangle of gram += X' diag(weights) X, at a cost in proportion to the weights that are not 0."""
    width, held = rows.shape[1], 0
    left, right = np.empty((32, width)), np.empty((32, width))
    for t in range(len(weights)):
        if weights[t] != 0:
            for j in range(0, width, LANES):
                store(right, held, j, load(rows, t, j))
                store(left, held, j, add_scaled(zeros(), -weights[t], load(rows, t, j)))
            held += 1
        if held == len(left) or (held and t == len(weights) - 1):
            subtract_products(gram, 0, width, left, right, 0, held)
            held = 0


@kernel
def factorise(system: Floats, first: int, last: int) -> None:
    """Cholesky's U'U for these rows. Columns to the right of the square become U'⁻¹ times themselves."""
    for top in range(first, last, 4):
        bottom = min(top + 4, last)
        subtract_products(system, top, bottom, system, system, first, top)
        for row in range(top, bottom):
            a, b, c = max(row - 1, 0), max(row - 2, 0), max(row - 3, 0)
            fa = system[a, row] if row - 1 >= top else 0.0
            fb = system[b, row] if row - 2 >= top else 0.0
            fc = system[c, row] if row - 3 >= top else 0.0
            pivot = sqrt(max(system[row, row] - fa**2 - fb**2 - fc**2, 1e-12))
            scale = 1 / pivot
            for j in range(row - row % LANES, system.shape[1], LANES):
                value = add_scaled(load(system, row, j), -fa, load(system, a, j))
                value = add_scaled(add_scaled(value, -fb, load(system, b, j)), -fc, load(system, c, j))
                store(system, row, j, add_scaled(zeros(), scale, value))
            system[row, row] = pivot


@kernel
def invert(matrix: Floats, size: int, unit: Floats) -> float:
    """Replace a positive definite matrix by its inverse, and return the log of its determinant. Gauss and Jordan."""
    log_determinant, product = 0.0, 1.0
    for k in range(size):
        pivot = matrix[k, k]
        product *= pivot
        if k % 16 == 15:
            log_determinant, product = log_determinant + log(product), 1.0
        for i in range(size):
            unit[size, i] = matrix[i, k]
        for j in range(0, matrix.shape[1], LANES):
            one = load(unit, k, j)
            row = add_scaled(zeros(), 1 / pivot, add_scaled(add_scaled(load(matrix, k, j), -pivot, one), 1.0, one))
            for i in range(size):
                factor = -unit[size, i]
                store(matrix, i, j, add_scaled(add_scaled(load(matrix, i, j), factor, one), factor, row))
            store(matrix, k, j, row)
    return log_determinant + log(product)
