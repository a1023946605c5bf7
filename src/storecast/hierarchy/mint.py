"""Minimum trace reconciliation, in its constraint form: nothing larger than totals by totals is ever formed.

With A summing series into totals and W the covariance of all errors, the series' forecasts move by

    b̃ - b = (W_b A' - W_ba) (C W C')⁻¹ (a - Ab),   C = [I, -A]

W is the sample covariance shrunk toward its diagonal, D + LL', so C W C' is sparse but for a term of low rank.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse import csr_array, diags_array
from scipy.sparse.linalg import splu

from storecast.core.arrays import Floats, Ints

SHRINKAGE = 0.9  # the share of each variance that is left on the diagonal
DENSE_TOTALS = 3000


def summing_matrix(memberships: Ints) -> csr_array:
    """From (groupings, series) positions among the totals."""
    series = np.tile(np.arange(memberships.shape[1]), len(memberships))
    return csr_array((np.ones(memberships.size), (memberships.ravel(), series)))


def mint(means: Floats, spreads: Floats, shocks: Floats, summing: csr_array, shrinkage: float = SHRINKAGE) -> Floats:
    """The series' reconciled (series, horizon) means.

    The rows of `means`, `spreads` and `shocks` are the totals, then the series. The product of two rows of shocks is
    their errors' correlation. A series with no spread, such as one that is closed, does not move.
    """
    count, shocks = summing.shape[0], shocks.astype(np.float64) * np.sqrt(1 - shrinkage)
    alone, out = 1 - (shocks**2).sum(axis=1), means[summing.shape[0] :].copy()
    gaps = means[:count] - summing @ means[count:]
    # W is the same for all dates up to a factor, as is usual, but for the series that stand still on some.
    alike: dict[bytes, list[int]] = {}
    for step, moving in enumerate(spreads.T > 0):
        alike.setdefault(moving.tobytes(), []).append(step)
    for steps in alike.values():
        spread = spreads[:, steps].mean(axis=1)
        diagonal, loadings = alone * spread**2, shocks * spread[:, None]
        sparse = (summing * diagonal[count:]) @ summing.T + diags_array(diagonal[:count])
        low_rank = loadings[:count] - summing @ loadings[count:]
        # Each total in units of its own error, since they may differ by many orders of magnitude.
        unit = np.sqrt(sparse.diagonal())
        scale = np.divide(1, unit, out=np.zeros(count), where=unit > 0)
        sparse = diags_array(scale) @ sparse @ diags_array(scale) + diags_array(np.where(unit > 0, 1e-10, 1.0))
        right = np.column_stack([low_rank, gaps[:, steps]]) * scale[:, None]
        dense = count <= DENSE_TOTALS
        solved = cho_solve(cho_factor(sparse.toarray()), right) if dense else splu(sparse.tocsc()).solve(right)
        # Woodbury's identity brings in the low rank.
        rank = low_rank.shape[1]
        products = right[:, :rank].T @ solved
        inner = np.linalg.solve(np.eye(rank) + products[:, :rank], products[:, rank:])
        multipliers = (solved[:, rank:] - solved[:, :rank] @ inner) * scale[:, None]
        out[:, steps] += diagonal[count:, None] * (summing.T @ multipliers) - loadings[count:] @ (
            low_rank.T @ multipliers
        )
    return out
