"""The demo: simulated sales, forecast through the same door as a user's own."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from storecast.api.simulation import simulate
from storecast.api.verbs import forecast
from storecast.core.errors import InputError
from storecast.results.forecast import ForecastResult
from storecast.tables.writing import write_table

EXAMPLES: dict[Literal["chain", "fuel"], tuple[str, dict[str, str]]] = {
    "chain": ("A sports chain", {"influencers": "promo", "country": "country"}),
    "fuel": ("Fuel stations", {"influencers": "price,promo", "country": "DE"}),
}


@dataclass(frozen=True)
class Example:
    title: str
    sales: Path
    options: dict[str, str]
    out: Path
    result: ForecastResult


def run_demo(folder: Path, seed: int) -> Iterator[Example]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}.", "Choose another with --out.") from None
    for business, (title, options) in EXAMPLES.items():
        sales, out = folder / f"demo_{business}.csv", folder / f"demo_{business}_forecast.csv"
        write_table([simulate(business, seed)], sales)
        result = forecast(sales, None, None, partition_by=None, **options)
        result.write(out)
        result.report(out.with_suffix(".html"))
        yield Example(title, sales, options, out, result)
