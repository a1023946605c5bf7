"""The program: its set-up, its errors and its exit status."""

import gc
import logging
import os
import sys
from collections.abc import Sequence
from io import TextIOWrapper

from cyclopts import CycloptsError
from pydantic import ValidationError

from storecast.cli.commands import app
from storecast.cli.messages import say
from storecast.core.errors import InputError
from storecast.core.limits import IN_PARTS

BAD_INPUT, FAILURE, INTERRUPTED = 2, 1, 130


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        status = app(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
        return status or 0
    except (InputError, CycloptsError) as error:
        say("error", _cause(error))
        return BAD_INPUT
    except BrokenPipeError:  # the reader, such as head, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (OSError, MemoryError) as error:
        say(
            "error", str(error) if "\n" in str(error) or isinstance(error, OSError) else f"out of memory.\n  {IN_PARTS}"
        )
        return FAILURE
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0


def run() -> None:
    # Most of a small job is imports, whose objects the collector would walk again and again, and once more at exit.
    gc.set_threshold(200_000)
    logging.basicConfig(format="note: %(message)s")
    logging.root.handlers[0].setLevel(logging.WARNING)  # Dask's loggers set a lower level of their own
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a summary may hold names that the terminal has no letters for
    status = main()
    gc.freeze()
    sys.exit(status)


def _cause(error: Exception) -> object:
    """A setting's own message, out of the two libraries' wrappings."""
    if isinstance(error.__cause__, ValidationError):
        fault = error.__cause__.errors()[0]
        return fault.get("ctx", {}).get("error") or fault["msg"]
    return error
