import os
import shutil

import pytest


def lacking(reason):
    (pytest.fail if os.environ.get("STORECAST_NO_SKIPS") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def program():
    """The path of a program that a test needs. Where it is absent the test is skipped, but in CI it fails."""

    def find(name):
        if not (path := shutil.which(name)):
            lacking(f"{name} is not installed")
        return path

    return find


@pytest.fixture(scope="session")
def tiny_chronos(tmp_path_factory):
    """A folder with an untrained Chronos-2 of a few thousand weights."""
    import torch
    from chronos.chronos2 import Chronos2CoreConfig, Chronos2Model

    forecasting = {
        "context_length": 2048,
        "input_patch_size": 16,
        "input_patch_stride": 16,
        "output_patch_size": 16,
        "max_output_patches": 4,
        "quantiles": [0.01, *(tenth / 10 for tenth in range(1, 10)), 0.99],
        "use_reg_token": True,
    }
    config = Chronos2CoreConfig(d_model=16, d_kv=8, d_ff=16, num_layers=1, num_heads=2, initializer_factor=0.3)
    config.chronos_config, folder = forecasting, tmp_path_factory.mktemp("chronos")
    with torch.random.fork_rng():
        torch.manual_seed(0)
        Chronos2Model(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def real_chronos():
    """The published weights, 480 MB, from the Hub or its cache."""
    import storecast as sc

    try:
        sc.forecast(sc.simulate("fuel").head(60), 1, "chronos")
    except sc.InputError as error:
        lacking(str(error))
    return sc.models.Chronos()
