"""Stochastic variational inference, for a very long series.

The posterior's natural parameters are G = [X z]'W[X z]. A minibatch of M of the N rows gives N/M times its own G as an
unbiased estimate, and a natural-gradient step of size ρ is G ← (1 - ρ)G + ρ(N/M)G'. With ρ = 1/t and rows drawn without
replacement, a whole pass ends at the full fit. The change points are solved exactly at each step.
"""

import numpy as np

from storecast.core.arrays import Ints
from storecast.models.structural.inference import (
    Batch,
    Posterior,
    Shared,
    accumulate,
    conclude,
    eliminate,
    fit_values,
    vary,
    workspace,
)

NEAR = 0.003  # of the series' size: the expected distance of the fitted values from the full fit's, at which to stop


def infer_in_minibatches(shared: Shared, batch: Batch, wanted: Ints, out: Posterior, size: int) -> None:
    system, schur, work = workspace(shared, batch)
    for series in wanted.tolist():
        known = np.random.default_rng(0).permutation(np.flatnonzero(batch.weight[series]))
        natural, count, seen = np.zeros_like(system), batch.weight[series].sum(), 0
        # A promotion or a holiday is in few rows, and may be in none of those seen so far.
        marks = np.hstack([batch.own[series, :, : len(batch.z[0])].T != 0, shared.rows[batch.country[series]] != 0])
        marked, met = np.maximum(marks[known].sum(axis=0), 1), np.zeros(marks.shape[1]) + ~marks[known].any(axis=0)
        for rows in map(np.sort, np.array_split(known, -(-len(known) // size))):
            design = shared._replace(rows=shared.rows[batch.country[series], rows][None], weight=np.zeros(len(rows)))
            z, weight, own = (each[series].take(rows, axis=-1)[None] for each in (batch.z, batch.weight, batch.own))
            accumulate(
                system, design, batch._replace(z=z, weight=weight, own=own, country=np.zeros(1, np.int64)), 0, work
            )
            seen, met = seen + len(rows), met + marks[rows].sum(axis=0)
            natural += len(rows) / seen * (len(known) / len(rows) * system - natural)
            system[:] = natural
            eliminate(system, schur, shared, batch, series, out, work)
            vary(system, schur, count, batch.settled, series, out)
            conclude(system, batch, series, out, work)
            doubt = (
                max(len(system) * (1 / seen - 1 / len(known)), (1 / met - 1 / marked).max()) if met.all() else np.inf
            )
            if out.noise[series] * doubt < NEAR**2:
                break
        fit_values(shared, batch, series, out, work)
