from dataclasses import replace

import numpy as np

import storecast as sc
from benchmarks.stations import DAYS, daily_panels
from benchmarks.track import table

MODELS = {
    "MCMC, 10,000 draws": sc.models.StructuralMCMC(draws=2500),
    "variational": sc.models.Structural(),
    "ARIMA(1,1,1)": sc.models.Arima(order=(1, 1, 1), plain=True),
    "GARCH(1,1)": sc.models.Garch(plain=True),
    "LSTM": sc.models.LSTM(),
    "`arima` as it comes": sc.models.Arima(),
}
SCORES = {"mape": "{:.2%}", "mae": "{:,.0f}", "rmse": "{:,.0f}", "r2": "{:.2f}"}


def scores(panel, model):
    """Each series' own, averaged."""
    keys = [key.name for key in panel.labels.keys]
    return sc.backtest(panel, [model], DAYS, windows=1, by=keys).to_polars().select(*SCORES).mean().row(0)


def spoilt(panel, seed):
    """A fifth of the history's days removed, and 2% of the rest made 3 to 10 times too large or too small."""
    rng, sales = np.random.default_rng(seed), panel.sales.copy()
    history = sales[:, :-DAYS]
    factors = rng.uniform(3, 10, history.shape) ** rng.choice([-1, 1], history.shape)
    history *= np.where(rng.random(history.shape) < 0.02, factors, 1)
    history[rng.random(history.shape) < 0.2] = np.nan
    return replace(panel, sales=sales)


def race(track):
    """The last 30 days, forecast from the day before them. Closed days are masked for every model."""
    for name, panel in daily_panels(track).items():
        found = {label: scores(panel, model) for label, model in MODELS.items()}
        damaged = [scores(spoilt(panel, seed), MODELS["variational"]) for seed in range(5)]
        found["variational, with gaps and outliers"] = np.mean(damaged, axis=0)
        rows = [
            [label, *map(str.format, SCORES.values(), each), f"{found['variational'][0] / each[0]:.3f}"]
            for label, each in found.items()
        ]
        table([name, "MAPE", "MAE", "RMSE", "R²", "the variational MAPE over it"], rows)
        print()
