import numpy as np
import pytest
from made import chain, noise

import storecast as sc
from storecast.core import distributions


def width(result):
    low, high = result.quantiles([0.1, 0.9]).T
    return (high - low).T


def test_the_range_of_a_total_follows_how_the_stores_move_together():
    apart, together = 100 * noise((16, 150), 0.1), 100 * noise(150, 0.1) * noise((16, 150), 0.005, 1)
    for sales, share in ((apart, 0.25), (together, 1)):
        result = sc.forecast(chain(sales), 4)
        assert width(result.sum([])).mean() / width(result).sum(axis=0).mean() == pytest.approx(share, rel=0.25)


def test_the_range_of_a_sum_over_time_follows_how_errors_last():
    steady, wandering = 100 * noise(200, 0.05), 100 * noise(200, 0.05).cumprod()
    # Sixteen independent errors sum to a quarter of their widths, and a random walk's to 0.87.
    for sales, least, most in ((steady, 0.25, 0.45), (wandering, 0.7, 1)):
        result = sc.forecast(chain([sales]), 16)
        assert least < width(result.sum(periods=[0] * 16)).item() / width(result).sum() < most


def test_sums_keep_their_groups_and_periods():
    table = chain(100 * noise((4, 30))).with_columns(region=np.repeat(["south", "north", "south", "north"], 30))
    result = sc.forecast(table, 4, keys="store", attributes="region")
    summed = result.sum(["region"], ["b", "b", "b", "a"])
    assert summed.to_polars().select("region", "date").rows() == [
        (region, result.dates[i].item()) for region in ("north", "south") for i in (0, 3)
    ]
    assert summed.mean[0] == pytest.approx([result.mean[1::2, :3].sum(), result.mean[1::2, 3].sum()])
    assert summed.sum([]).mean.sum() == pytest.approx(result.mean.sum())


def test_paths_repeat_with_their_seed():
    result = sc.forecast(chain(100 * noise((2, 30))), 3)
    first, again, other = (next(result.paths(10, seed))[1] for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).all()


def test_totals_are_the_sums_of_the_paths_across_blocks(monkeypatch):
    monkeypatch.setattr(distributions, "PATH_CELLS", 100)
    table = chain(100 * noise((7, 30))).with_columns(region=np.repeat(list("bacabdd"), 30))
    result = sc.forecast(table, 2, keys="store", attributes="region")
    parts, totals = (np.concatenate([p for _, p in each.paths(20)]) for each in (result, result.sum("region")))
    assert totals == pytest.approx(np.array([parts[rows].sum(axis=0) for rows in ([1, 3], [0, 4], [2], [5, 6])]))
