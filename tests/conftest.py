import os
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path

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


@pytest.fixture(scope="session")
def postgres():
    """Makes an empty database on a real server, and gives its URL."""
    import psycopg

    debian = os.pathsep.join(map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)))
    if not (control := shutil.which("pg_ctl") or shutil.which("pg_ctl", path=debian)):
        lacking("PostgreSQL is not installed")
    with tempfile.TemporaryDirectory() as folder:
        owner = {"user": "nobody"} if os.geteuid() == 0 else {}  # it refuses to run as root
        if owner:
            shutil.chown(folder, **owner)

        def pg_ctl(*arguments):
            command = [control, "-D", f"{folder}/data", "-s", "-l", f"{folder}/log", *arguments]
            subprocess.run(command, check=True, cwd=folder, stdout=subprocess.DEVNULL, **owner)

        def create():
            with psycopg.connect(host=folder, user="storecast", dbname="postgres", autocommit=True) as connection:
                connection.execute(f"CREATE DATABASE {(name := 'w' + secrets.token_hex(4))}")
            return f"postgresql://storecast@/{name}?host={folder}"

        pg_ctl("initdb", "-o", "-A trust -U storecast -E UTF8 --no-locale --no-sync")
        pg_ctl("start", "-w", "-o", f"-c listen_addresses='' -k {folder}")
        yield create
        pg_ctl("stop", "-m", "immediate")


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request):
    return request.getfixturevalue("postgres")() if request.param == "postgresql" else None
