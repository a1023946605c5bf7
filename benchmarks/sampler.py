import json

import numpy as np
import polars as pl

import storecast as sc
from benchmarks.stations import DAYS, daily_panels
from benchmarks.track import table
from storecast.core.extras import arviz

RACED = 3  # series that Prophet samples


def agreement(panel):
    """The share of coefficients within a quarter of a standard deviation, and the ratios of the ranges' widths."""
    history, near = panel.until(panel.periods - DAYS), []
    fits = [model.fit(history, DAYS) for model in (sc.models.Structural(), sc.models.StructuralMCMC(draws=2500))]
    for identity in history.labels.identities():
        labels = {key.name: value for key, value in zip(history.labels.keys, identity, strict=True)}
        both = fits[0].explain().posteriors(10_000, **labels)
        ours, exact = both.variational.posterior, both.mcmc.posterior
        distances = abs(ours.mean(("chain", "draw")) - exact.mean(("chain", "draw"))) / exact.std(("chain", "draw"))
        near += [value < 0.25 for name in ("m", "k", "delta", "beta") for value in np.ravel(distances[name])]
    widths = [np.diff(fit.forecast().quantiles([0.1, 0.9]))[..., 0] for fit in fits]
    by_series, by_day = (
        widths[0].sum(axis=1) / widths[1].sum(axis=1),
        widths[0][widths[1] > 0] / widths[1][widths[1] > 0],
    )
    return (
        f"{np.mean(near):.1%}",
        f"{by_series.min():.3f} to {by_series.max():.3f}",
        f"{(abs(by_day - 1) < 0.1).mean():.1%}",
    )


def race(track):
    """The variational fit beside 10,000 draws of our sampler, and that beside Prophet's. One thread each."""
    header = ["", "means within 0.25 sd", "a series' range over the sampler's", "days within 10%"]
    table(header, [[name, *agreement(panel)] for name, panel in daily_panels(track).items()])
    print()
    path = track.data / "data" / "rossmann.parquet"
    ours = json.loads(track.ours("sampler.py", path, RACED, threads=1).output)
    rows = [[name, f"{1e3 * a:.3f}", f"{1e3 * b:.1f}", f"{b / a:.0f}"] for name, (a, b) in ours["seconds"].items()]
    table(["milliseconds a series", "variational", "10,000 draws", "ratio"], rows)
    print()
    stores = pl.read_parquet(path).filter(pl.col("store").cast(str).is_in(ours["stores"]), pl.col("open") == 1)
    stores.write_parquet(track.scratch / "stores.parquet")
    track.peer("prophet_mcmc.py", "stores.parquet", "draws.npz", threads=1)
    theirs = np.load(track.scratch / "draws.npz")
    rows = []
    for store, (seconds, effective) in zip(ours["stores"], ours["effective"], strict=True):
        their_seconds, sizes = theirs[f"{store} seconds"], [arviz().ess(each) for each in theirs[store]]
        rates = (
            effective[0] / seconds,
            min(sizes) / their_seconds,
            effective[1] / seconds,
            np.median(sizes) / their_seconds,
        )
        rows.append([store, *(f"{x:,.{int(x < 100)}f}" for a, b in (rates[:2], rates[2:]) for x in (a, b, a / b))])
    table(["effective samples a second, store", "least", "Prophet's", "ratio", "median", "Prophet's", "ratio"], rows)
