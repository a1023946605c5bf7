import pytest
from made import shops, weeks

import storecast as sc


@pytest.fixture
def space(tmp_path):
    """Makes a workspace, by default from the first 160 weeks of the shops, with a quick model."""

    def make(sales=None, name="w", **options):
        sales = weeks(shops(), 0, 160) if sales is None else sales
        return sc.Workspace.init(tmp_path / name, sales, **{"model": "theta", "horizon": 8, "trials": 0} | options)

    return make
