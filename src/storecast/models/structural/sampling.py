"""The posterior by sampling: several chains for each series, their moments, and whether they have converged."""

from dataclasses import dataclass

import numpy as np

from storecast.core.arrays import Floats, Ints, einsum
from storecast.core.extras import arviz
from storecast.core.labels import Labels
from storecast.core.notes import Note
from storecast.models.structural.gibbs import run_chain
from storecast.models.structural.inference import (
    FLAT,
    Batch,
    Posterior,
    Shared,
    accumulate,
    conclude,
    eliminate,
    fit_values,
    workspace,
)

MOST_R_HAT, FEWEST_EFFECTIVE = 1.01, 400  # as Vehtari and others advise


@dataclass(frozen=True)
class Sampler:
    chains: int
    draws: int
    seed: int

    def __post_init__(self) -> None:
        arviz()  # on this thread, and before the long work

    def run(self, schur: Floats, count: float) -> Floats:
        """(chains, draws, K + 2): δ, σ and λ. Every series has the same seeds, so none depends on its place."""
        out = np.empty((self.chains, self.draws, len(schur)))
        for chain, draws in enumerate(out):
            run_chain(schur, max(count - FLAT, 3.0), self.draws // 5, np.random.default_rng([self.seed, chain]), draws)
        return out

    def infer(self, shared: Shared, batch: Batch, wanted: Ints, out: Posterior, mixing: Floats) -> None:
        """Given δ and σ the other coefficients are Gaussian, so their moments follow exactly from those of the draws.

        `mixing` takes each series' worst R-hat and effective sample size, over σ, λ and the sum of the bends.
        """
        system, schur, work = workspace(shared, batch)
        bends, size = shared.bends, out.mean.shape[1]
        block = slice(size - bends, size)
        for series in wanted.tolist():
            count = accumulate(system, shared, batch, series, work)
            eliminate(system, schur, shared, batch, series, out, work)
            draws = self.run(schur, count)
            deltas, sigma, rate = (
                draws[..., :bends].reshape(self.chains * self.draws, bends),
                draws[..., -2],
                draws[..., -1],
            )
            mean, noise = deltas.mean(axis=0), (sigma**2).mean()
            centred = deltas - mean
            covariance = einsum("dj,dk->jk", centred, centred) / len(deltas)
            precision = noise * np.linalg.pinv(covariance, hermitian=True)
            out.noise[series], out.rate[series] = noise, (noise / ((sigma / rate) ** 2).mean()) ** 0.5
            out.bend_variance[series] = np.diag(covariance)
            out.bend_precision[series] = np.diag(precision - schur[:bends, :bends]).clip(0)
            system[block, block], system[block, size] = precision, precision @ mean
            conclude(system, batch, series, out, work)
            fit_values(shared, batch, series, out, work)
            watched = [sigma, *[rate, draws[..., :bends].sum(axis=2)] * bool(bends)]
            mixing[series] = max(map(arviz().rhat, watched)), min(map(arviz().ess, watched))

    def notes(self, mixing: Floats, labels: Labels) -> tuple[Note, ...]:
        r_hat, effective = mixing.T
        figures = f"R-hat is at most {r_hat.max():.3f}, and the effective sample size at least {effective.min():,.0f}"
        astray = ~((r_hat <= MOST_R_HAT) & (effective >= FEWEST_EFFECTIVE))
        advice = f"the sampler has not converged to an R-hat of {MOST_R_HAT} with {FEWEST_EFFECTIVE} effective draws"
        return (
            Note("sampled", f"over {self.chains} chains of {self.draws:,} draws, {figures}"),
            *labels.note("not_converged", astray, f"{advice}; try --set draws={4 * self.draws}"),
        )
