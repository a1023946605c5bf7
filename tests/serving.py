"""A real `storecast serve`, in a process of its own."""

import re
import subprocess
import sys
import time
from contextlib import contextmanager
from types import SimpleNamespace


@contextmanager
def served(folder, log):
    command = [sys.executable, "-m", "storecast", "serve", folder, "--port", "0"]
    with (
        log.open("a") as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True) as process,
    ):
        try:
            yield SimpleNamespace(process=process, url=re.search(r"http://\S+", process.stdout.readline())[0])
        finally:
            process.terminate()


def eventually(look, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline
        time.sleep(0.03)
    return found
