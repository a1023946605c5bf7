"""Prophet's draws for each store, as (parameters, chains, draws), and its seconds: prophet_mcmc.py FILE OUT"""

import logging
import sys
import time

import numpy as np
import polars as pl
from prophet import Prophet

logging.getLogger("cmdstanpy").disabled = logging.getLogger("prophet").disabled = True
out = {}
for (store,), rows in pl.read_parquet(sys.argv[1]).drop_nulls("sales").group_by("store"):
    frame = rows.sort("date").select("promo", "school_holiday", ds="date", y="sales").to_pandas()[:-26]
    model = Prophet(mcmc_samples=600, n_changepoints=15).add_country_holidays("DE")
    model.add_regressor("promo").add_regressor("school_holiday")
    start = time.perf_counter()
    model.fit(frame, chains=4, parallel_chains=1, show_progress=False, seed=0)
    out[f"{store} seconds"] = time.perf_counter() - start
    fit = model.stan_backend.stan_fit
    wanted = [name.partition("[")[0] in ("sigma_obs", "m", "k", "delta", "beta") for name in fit.column_names]
    out[str(store)] = fit.draws()[..., wanted].T
np.savez(sys.argv[2], **out)
