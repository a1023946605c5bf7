"""The commands. Whatever is slow to import is imported inside them, after the threads are capped."""

import gc
import logging
import os
import sys
from collections.abc import Iterable, Sequence
from io import TextIOWrapper
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import App, CycloptsError, Group, Parameter
from pydantic import ValidationError

from storecast import __version__
from storecast.api.config import read_config
from storecast.api.options import BacktestOptions, CleanOptions, ForecastOptions
from storecast.cli.messages import inert, say
from storecast.core.atomic import check_destination
from storecast.core.errors import InputError
from storecast.core.settings import Settings
from storecast.core.threads import cap_libraries
from storecast.tables.formats import check_format
from storecast.tables.options import ReadOptions

if TYPE_CHECKING:
    from storecast.results.backtest import BacktestResult
    from storecast.results.cleaned import CleanResult
    from storecast.results.forecast import ForecastResult
    from storecast.results.inspection import Inspection

INPUTS = ("future", "events", "disruptions", "load")
BAD_INPUT, FAILURE, INTERRUPTED = 2, 1, 130

app = App(
    name="storecast",
    help="Sales forecasts for every store and department of a chain. Start with `storecast demo`.",
    version=__version__,
    default_parameter=Parameter(negative_iterable=(), negative_none=()),
    result_action="return_value",
)
_RUN, _DATA = Group.create_ordered("Options"), Group.create_ordered("Describing the data")
Files = Annotated[Path, Parameter(help="The sales: files, folders or globs, or - for standard input.")]
Reading = Annotated[ReadOptions | None, Parameter(name="*", group=_DATA)]
Out = Annotated[
    str | None,
    Parameter(
        group=_RUN, allow_leading_hyphen=True, help="Write the table to a .csv, .parquet or .xlsx file, or to -."
    ),
]
Config = Annotated[Path | None, Parameter(group=_RUN, help="A TOML file with any of these options. Flags win.")]


@app.command
def inspect(*files: Files, out: Out = None, config: Config = None, reading: Reading = None) -> None:
    """Show how a file is read, and what is wrong with its sales."""
    given, _ = _prepare(files, config, [reading or ReadOptions()], {})
    _check_outputs([out], [], [*files, *map(given.get, INPUTS)])
    from storecast.api import verbs

    result = verbs.inspect(files, **given)
    if out or not sys.stdout.isatty():
        print(inert("\n".join(result.summary())), file=sys.stderr)
    _deliver(result, out)


@app.command
def forecast(
    *files: Files,
    out: Out = None,
    config: Config = None,
    options: Annotated[ForecastOptions | None, Parameter(name="*", group=_RUN)] = None,
    reading: Reading = None,
) -> None:
    """Forecast every series of a file."""
    given, outputs = _prepare(files, config, [options or ForecastOptions(), reading or ReadOptions()], {"out": out})
    from storecast.api import verbs

    _deliver(verbs.forecast(files, **given), outputs["out"])


@app.command
def backtest(
    *files: Files,
    out: Out = None,
    predictions: Annotated[str | None, Parameter(group=_RUN, help="Also write every forecast to this file.")] = None,
    config: Config = None,
    options: Annotated[BacktestOptions | None, Parameter(name="*", group=_RUN)] = None,
    reading: Reading = None,
) -> None:
    """Score models on past cutoffs, against what was then sold."""
    given, outputs = _prepare(
        files, config, [options or BacktestOptions(), reading or ReadOptions()], {"predictions": predictions}
    )
    _check_outputs([out], [outputs["predictions"]], [*files, *map(given.get, INPUTS)])
    from storecast.api import verbs

    result = verbs.backtest(files, **given)
    if outputs["predictions"]:
        result.predictions.write(outputs["predictions"])
    _deliver(result, out)


@app.command
def clean(
    *files: Files,
    out: Out = None,
    detected: Annotated[
        str | None, Parameter(group=_RUN, help="Write the disruptions found to this file, to edit for --disruptions.")
    ] = None,
    config: Config = None,
    options: Annotated[CleanOptions | None, Parameter(name="*", group=_RUN)] = None,
    reading: Reading = None,
) -> None:
    """Repair outliers, gaps and disruptions, with the reason for each change."""
    given, _ = _prepare(files, config, [options or CleanOptions(), reading or ReadOptions()], {})
    _check_outputs([out, detected], [], [*files, *map(given.get, INPUTS)])
    from storecast.api import verbs

    result = verbs.clean(files, **given)
    if detected:
        result.detected.write(detected)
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
        say("error", _cause(error))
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


def _prepare(
    files: Sequence[Path], config: Path | None, flags: list[Settings], outputs: dict[str, str | None]
) -> tuple[dict[str, Any], dict[str, str | None]]:
    """The verb's options and its output files, from the flags and the config. Also caps the threads."""
    given = read_config(config, [*outputs, *(name for each in flags for name in type(each).model_fields)])
    outputs = {name: path or given.get(name) for name, path in outputs.items()}
    given = {name: value for name, value in given.items() if name not in outputs}
    for each in flags:
        given |= each.given()
    if isinstance(threads := given.get("threads"), int) and threads > 0:
        cap_libraries(threads)
    _check_outputs(outputs.values(), [given.get("save")], [*files, *map(given.get, INPUTS)])
    return given, outputs


def _check_outputs(tables: Iterable[str | None], others: Iterable[Any], inputs: Iterable[Any]) -> None:
    """Refuse outputs that could not be written, or must not be, before any long work."""
    from storecast.tables.files import paths_in

    outputs = [Path(table) for table in tables if table not in (None, "-")]
    for path in outputs:
        check_format(path)
        check_destination(path, paths_in(*inputs))
    resolved = [Path(path).resolve() for path in (*outputs, *others) if path]
    if len(set(resolved)) < len(resolved):
        raise InputError("two outputs name the same file.", "Give each its own.")


def _deliver(result: "ForecastResult | BacktestResult | Inspection | CleanResult", out: str | None) -> None:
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
