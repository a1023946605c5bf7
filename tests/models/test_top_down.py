import numpy as np
import polars as pl
from made import ahead, chain, frame, noise
from numpy.testing import assert_allclose

import storecast as sc


def test_slow_movers_keep_their_usual_shares():
    sales = np.zeros((2, 156))
    sales[0, 5::17], sales[1, 3::11] = 300, 300
    assert_allclose(sc.forecast(chain(sales), 4, "top-down").mean.mean(axis=1), sales.mean(axis=1), rtol=0.25)


def test_a_lasting_shift_in_one_store_leaves_the_others_alone():
    sales = 100 * noise((4, 36), 0.02)
    sales[0, -3:] *= 3
    mean = sc.forecast(chain(sales, "month"), 12, "top-down").mean
    assert_allclose(mean, np.tile([[300], [100], [100], [100]], 12), rtol=0.07)


def test_a_promotion_lifts_only_the_store_that_has_it():
    promo = 1 * (np.random.default_rng(0).random((4, 122)) < 0.15)
    promo[:, -2:] = [[1, 0], [0, 0], [0, 0], [0, 0]]
    sales = 100 * (1 + promo) * noise(promo.shape, 0.03)
    table = pl.concat(frame(ahead(sales[i], 2), store=f"s{i}", promo=promo[i]) for i in range(4))
    mean = sc.forecast(table, 2, "top-down", influencers="promo").mean
    assert_allclose(mean, 100 * (1 + promo[:, -2:]), rtol=0.06)
