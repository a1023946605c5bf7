import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from urllib.request import Request, urlopen

import pytest
from made import shops

KEY, SECRET = "AKIDOFTHETESTS", "the-secret-of-the-tests"


@pytest.fixture
def sales():
    return shops(120)


@pytest.fixture
def file(sales, tmp_path):
    sales.write_parquet(path := tmp_path / "sales.parquet")
    return path


@contextmanager
def started(*command, **settings):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **settings) as process:
        try:
            yield process
        finally:
            process.kill()


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@pytest.fixture(scope="session")
def scheduler(tmp_path_factory):
    """A client of a scheduler in a process of its own, and a way to bring its workers up to two."""
    from distributed import Client

    folder, (port,) = tmp_path_factory.mktemp("dask"), free_ports(1)
    dask, address = [sys.executable, "-m", "dask"], f"tcp://127.0.0.1:{port}"
    quiet = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    settings = {"cwd": folder, "env": os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}}
    with ExitStack() as stack:
        stack.enter_context(started(*dask, "scheduler", "--port", str(port), *quiet, **settings))
        client = stack.enter_context(Client(address, timeout=60, set_as_default=False))

        def with_two_workers():
            for _ in range(2 - len(client.nthreads())):
                command = *dask, "worker", address, "--nthreads", "1", "--no-nanny", "--death-timeout", "30", *quiet
                stack.enter_context(started(*command, **settings))
            client.wait_for_workers(2, timeout=60)
            return client

        yield with_two_workers


@pytest.fixture
def client(scheduler):
    return scheduler()


@pytest.fixture(scope="session")
def seaweed(program, tmp_path_factory):
    """The environment for a real S3 server, which has the bucket `chain`."""
    folder, names = (
        tmp_path_factory.mktemp("s3"),
        [f"{a}.port{b}" for a in ("master", "volume", "filer", "s3") for b in ("", ".grpc")],
    )
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    identity = {"name": "tests", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    flags = {"dir": folder, "ip": "127.0.0.1", "s3.config": folder / "s3.json", "s3.port.iceberg": 0, **ports}
    flags |= {"master.telemetry": "false", "master.volumeSizeLimitMB": 64, "volume.max": 100, "volume.minFreeSpace": 0}
    with started(
        program("weed"), "server", "-s3", *(f"-{name}={value}" for name, value in flags.items()), cwd=folder
    ) as server:
        while server.poll() is None:
            with suppress(OSError):
                urlopen(
                    Request(f"http://127.0.0.1:{ports['filer.port']}/buckets/chain/first", b"0", method="PUT")
                ).close()
                urlopen(f"http://127.0.0.1:{ports['s3.port']}/status").close()
                break
            time.sleep(0.2)
        yield {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
        }


@pytest.fixture
def bucket(seaweed, monkeypatch, tmp_path):
    """An empty prefix."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in seaweed.items():
        monkeypatch.setenv(name, value)
    return f"s3://chain/{tmp_path.name}"
