"""The commands. Whatever is slow to import is imported inside them, after the threads are capped."""

import gc
import logging
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, CycloptsError, Group, Parameter

from storecast import __version__
from storecast.api.options import BacktestOptions, ForecastOptions, RunOptions
from storecast.cli.messages import say
from storecast.core.atomic import check_destination
from storecast.core.errors import InputError
from storecast.core.threads import cap_libraries
from storecast.tables.formats import check_format
from storecast.tables.options import ReadOptions

if TYPE_CHECKING:
    from storecast.results.backtest import BacktestResult
    from storecast.results.forecast import ForecastResult

BAD_INPUT, FAILURE, INTERRUPTED = 2, 1, 130

app = App(
    name="storecast",
    help="Sales forecasts for every store and department of a chain. Start with `storecast demo`.",
    version=__version__,
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
_RUN, _DATA = Group.create_ordered("Options"), Group.create_ordered("Describing the data")
Files = Annotated[Path, Parameter(help="The sales: CSV or Parquet.")]
Reading = Annotated[ReadOptions | None, Parameter(name="*", group=_DATA)]
Out = Annotated[
    str | None,
    Parameter(
        group=_RUN, allow_leading_hyphen=True, help="Write the table to this .csv or .parquet file, or - for stdout."
    ),
]


@app.command
def forecast(
    *files: Files,
    out: Out = None,
    options: Annotated[ForecastOptions | None, Parameter(name="*", group=_RUN)] = None,
    reading: Reading = None,
) -> None:
    """Forecast every series of a file."""
    options, reading = options or ForecastOptions(), reading or ReadOptions()
    _prepare(options, [out], [*files, reading.future, reading.events, options.load], options.save)
    from storecast.api import verbs

    _deliver(verbs.forecast(files, **options.given(), **reading.given()), out)


@app.command
def backtest(
    *files: Files,
    out: Out = None,
    predictions: Annotated[
        str | None, Parameter(group=_RUN, help="Also write every forecast made, to this file.")
    ] = None,
    options: Annotated[BacktestOptions | None, Parameter(name="*", group=_RUN)] = None,
    reading: Reading = None,
) -> None:
    """Score models on past cutoffs, against what was then sold."""
    options, reading = options or BacktestOptions(), reading or ReadOptions()
    if predictions:
        check_format(Path(predictions))
    _prepare(options, [out, predictions], [*files, reading.future, reading.events])
    from storecast.api import verbs

    result = verbs.backtest(files, **options.given(), **reading.given())
    if predictions:
        result.predictions.write(predictions)
    _deliver(result, out)


@app.command
def models() -> None:
    """List the models and their settings."""
    from storecast.cli.show import show_models

    show_models()


@app.command
def demo(
    *,
    out: Annotated[Path, Parameter(help="The folder for the simulated sales and their forecasts.")] = Path("demo"),
    seed: Annotated[int, Parameter(help="Another seed simulates another chain.")] = 0,
) -> None:
    """Forecast a simulated sports chain and a few fuel stations."""
    from storecast.api.demo import run_demo
    from storecast.cli.show import show_demo

    show_demo(run_demo(out, abs(seed)))


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        app(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except (InputError, CycloptsError) as error:
        say("error", getattr(error, "exception_message", None) or error)
        return BAD_INPUT
    except BrokenPipeError:  # the reader, such as head, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (OSError, MemoryError) as error:
        say("error", str(error) or "out of memory")
        return FAILURE
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0


def run() -> None:
    # Most of a small job is imports, whose objects the collector would walk again and again, and once more at exit.
    gc.set_threshold(200_000)
    logging.basicConfig(format="note: %(message)s")
    status = main()
    gc.freeze()
    sys.exit(status)


def _prepare(options: RunOptions, tables: Iterable[str | None], inputs: list[Path | None], *more: Path | None) -> None:
    """Cap the threads, and refuse outputs that could not be written, before any long work."""
    if options.threads:
        cap_libraries(options.threads)
    outputs = [Path(table) for table in tables if table not in (None, "-")]
    for path in outputs:
        check_format(path)
        check_destination(path, filter(None, inputs))
    resolved = [path.resolve() for path in (*outputs, *more) if path]
    if len(set(resolved)) < len(resolved):
        raise InputError("two outputs name the same file.", "Give each its own.")


def _deliver(result: "ForecastResult | BacktestResult", out: str | None) -> None:
    for note in result.notes:
        say("note", note)
    if out not in (None, "-"):
        result.write(out)
    elif out is None and sys.stdout.isatty():
        from storecast.cli.show import show

        show(result)
    else:
        from storecast.tables.writing import write_csv

        write_csv(result.blocks(), sys.stdout.buffer)
