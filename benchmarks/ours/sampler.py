"""Seconds of the variational fit and of the sampler, and the latter's effective samples: sampler.py FILE STORES"""

import json
import sys
import time
from functools import partial

import numpy as np

import storecast as sc
from storecast.core.extras import arviz
from storecast.core.threads import limit_threads
from storecast.models.structural.fitting import Problem
from storecast.models.structural.inference import empty_posterior, infer
from storecast.models.structural.sampling import Sampler

options = {"keys": "store", "influencers": "promo,school_holiday", "open": "open", "country": "DE"}
panel = sc.read(sys.argv[1], target="sales", absent="missing", **options)
panel, few = panel.until(panel.periods - 30), panel.until(panel.periods - 30).take(slice(30))
models = sc.models.Structural(), sc.models.StructuralMCMC(draws=2500)


def timed(work, repeats=1):
    laps = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        laps.append(time.perf_counter() - start)
    return np.median(laps), result


def fits(some):
    return [timed(partial(model.fit, some, 30), n)[0] / len(some) for model, n in zip(models, (15, 1), strict=True)]


def posteriors(some):
    """Each from a cold start, under the same weights and priors."""
    solution = Problem(models[0], some, 30, None).solve(slice(None))
    shared, batch, rows = solution.regression.shared, solution.batch, solution.everyone
    batch = batch._replace(sums=batch.sums[:0])
    engines = infer, partial(Sampler(4, 2500, 0).infer, mixing=np.empty((len(some), 2)))
    return [
        timed(lambda engine=engine: engine(shared, batch, rows, empty_posterior(shared, batch)), n)[0] / len(some)
        for engine, n in zip(engines, (15, 1), strict=True)
    ]


def effective(row):
    """From the sales of one store to draws of every coefficient."""
    seconds, both = timed(lambda: models[0].fit(panel.take(slice(row, row + 1)), 30).explain().posteriors(10_000))
    sizes = arviz().ess(both.mcmc)
    sizes = np.concatenate([np.ravel(sizes[name]) for name in ("sigma", "m", "k", "delta", "beta")])
    return seconds, (sizes.min(), np.median(sizes))


with limit_threads(1):
    fits(few.take(slice(2))), effective(0)  # which loads the kernels
    seconds = {f"`fit`, {len(some)} stores": fits(some) for some in (panel, few)} | {"one posterior": posteriors(few)}
    raced = range(int(sys.argv[2]))
    stores = [panel.labels.identities()[row][0] for row in raced]
    print(json.dumps({"seconds": seconds, "stores": stores, "effective": [*map(effective, raced)]}))
