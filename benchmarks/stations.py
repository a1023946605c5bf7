"""The daily series on which the structural model is set beside its sampler and the classics."""

import storecast as sc
from benchmarks.tasks import load_tasks

DAYS = 30


def daily_panels(track) -> dict[str, sc.Panel]:
    stores = load_tasks(track)["rossmann"].panel
    return {
        "30 rossmann stores": stores.take(slice(0, 30 * (step := len(stores) // 30), step)),
        "the simulated fuel stations": sc.read(sc.simulate("fuel"), influencers="promo,price"),
    }
