import lightgbm
import numpy as np
import pytest
from numpy.testing import assert_allclose

from storecast.core.forest import forest_of, scores


@pytest.mark.parametrize(("leaves", "least"), [(2, 5), (48, 5), (300, 1), (48, 5000)], ids=str)
def test_the_trees_give_what_lightgbm_does(leaves, least):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(3000, 5)).round(2).astype(np.float32)
    target = np.exp(rows[:, 0] * rows[:, 1] / 3 + rows[:, 2] / 2)
    rows[:, 1:3][rng.random((3000, 2)) < 0.2] = np.nan
    settings = {"objective": "poisson", "num_leaves": leaves, "min_data_in_leaf": least, "verbosity": -1}
    trees = lightgbm.train(
        settings | {"feature_pre_filter": False, "num_threads": 1}, lightgbm.Dataset(rows, target), 20
    )
    rows[::7, 0] = np.nan  # which training did not see
    assert_allclose(scores(forest_of(trees.model_to_string()), rows), trees.predict(rows, raw_score=True), atol=1e-12)
