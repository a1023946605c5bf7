"""`forecast` and `clean`, one partition at a time."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import Any

import polars as pl

from storecast.api.choosing import choose_first
from storecast.api.cleaning import cleaned
from storecast.api.fitting import fit_anew
from storecast.api.options import CleanOptions, ForecastOptions
from storecast.api.partitions import Done, parted
from storecast.cluster.job import Folder
from storecast.cluster.merging import Sorted, write_sorted
from storecast.cluster.partition import Partition
from storecast.cluster.totals import Bucket, Shares, buckets_of, series_of, summed, with_own_noise, write_shares
from storecast.core.panel import Panel
from storecast.core.protocols import Model
from storecast.hierarchy.levels import reconciled, rolled_up
from storecast.models.registry import DEFAULT
from storecast.results.forecast import forecast_blocks, forecast_sheets
from storecast.results.parted import Held, PartedResult
from storecast.tables.options import ReadOptions


@dataclass(frozen=True, eq=False)
class Tabled(Done):
    table: Sorted | None = None
    shares: Shares | None = None  # of a forecast's totals
    detected: str | None = None  # the file of the disruptions that `clean` found


def forecast(sales: Any, model: Any, run: ForecastOptions, reading: ReadOptions, client: Any, out: Any) -> PartedResult:
    chosen = choose_first(model or run.model or DEFAULT, run)
    with parted(sales, run, reading, [chosen], client, out) as work:
        finished = work.each(partial(_forecast, chosen, run, work.panels.series), Tabled, "Forecasting")
        sections = [[each.table for each in finished.done if each.table]]
        if shares := tuple(each.shares for each in finished.done if each.shares):
            buckets = work.job.once("buckets", buckets_of, shares)
            totals = zip(
                buckets, work.job.each("totals", partial(_totals, shares, run), buckets, "Summing"), strict=True
            )
            sections += [[each for _, each in some if each] for _, some in groupby(totals, lambda pair: pair[0].level)]
        return finished.result(work.table(sections, out, forecast_sheets))


def _forecast(
    model: Model, run: ForecastOptions, everywhere: int, folder: Folder, partition: Partition, panel: Panel
) -> Tabled:
    origin = fit_anew(model, panel, run).forecast().origin
    series = reconciled(with_own_noise(origin.forecast, partition.number), origin.panel, model, run)
    whole, keys = rolled_up(series, origin.panel, run), range(len(panel.labels.keys))
    table = write_sorted(folder, f"table-{partition.number}", forecast_blocks(series_of(whole), run.quantiles), keys)
    shares = write_shares(folder, f"shares-{partition.number}", whole, everywhere * len(series.dates), run.seed)
    return Tabled(len(origin.panel), whole.notes, table=table, shares=shares)


def _totals(shares: tuple[Shares, ...], run: ForecastOptions, folder: Folder, bucket: Bucket) -> Sorted | None:
    if not (totals := summed(folder, shares, bucket)):
        return None
    return write_sorted(folder, f"totals-{bucket}", forecast_blocks(totals.forecast, run.quantiles), totals.order)


def clean(sales: Any, run: CleanOptions, reading: ReadOptions, client: Any, out: Any) -> PartedResult:
    with parted(sales, run, reading, [], client, out) as work:
        finished = work.each(partial(_clean, run), Tabled, "Cleaning")
        found = [work.job.folder.scan(each.detected) for each in finished.done if each.detected]
        detected = pl.concat(found, how="diagonal").sort("start", maintain_order=True).collect()
        table = work.table([[each.table for each in finished.done if each.table]], out)
        own = "start", "end", "change"
        return finished.result(table, detected=Held(detected.select(pl.exclude(own), *own)))


def _clean(run: CleanOptions, folder: Folder, partition: Partition, panel: Panel) -> Tabled:
    result, number = cleaned(panel, run), partition.number
    names = tuple(result.panel.labels[name].name for name in partition.by)
    narrowed = [replace(each, names=(*each.names, *names)) for each in result.detected.disruptions]
    return Tabled(
        len(result.panel),
        result.notes,
        table=write_sorted(folder, f"table-{number}", result.blocks(), range(len(panel.labels.keys))),
        detected=folder.write(f"detected-{number}", replace(result.detected, disruptions=narrowed).blocks()),
    )
