"""Runs a command, and kills it just before its Nth write: dying.py N ARGUMENT..."""

import os
import pathlib
import signal
import sys

from sqlalchemy.engine.default import DefaultDialect

from storecast.cli.main import main
from storecast.workspace import bulk

left = int(sys.argv[1])


def step():
    global left
    if (left := left - 1) < 0:
        os.kill(os.getpid(), signal.SIGKILL)


def watch(owner, name):
    original = getattr(owner, name)

    def watched(*arguments, **keywords):
        step()
        return original(*arguments, **keywords)

    setattr(owner, name, watched)


for owner, name in ((DefaultDialect, "do_commit"), (bulk, "write_deltalake"), (pathlib.Path, "replace")):
    watch(owner, name)
status = main(sys.argv[2:])
step()
sys.exit(status)
