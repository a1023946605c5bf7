import numpy as np

from storecast.core.arrays import einsum


def test_a_sum_over_no_columns_is_zero_whatever_lies_in_memory():
    columns = np.ndarray((300, 0, 20), buffer=np.full(10, np.nan), strides=(0, 0, 0))
    assert np.array_equal(einsum("sj,sjt->st", np.ones((300, 9))[:, :0], columns), np.zeros((300, 20)))
