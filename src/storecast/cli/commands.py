"""The commands. Whatever is slow to import is imported inside them, after the threads are capped."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter, validators

from storecast import __version__
from storecast.api.options import (
    BacktestOptions,
    CompareOptions,
    ExplainOptions,
    ForecastOptions,
    RepairOptions,
    TuneOptions,
    WhatIfOptions,
)
from storecast.cli.messages import inert, say
from storecast.cli.outputs import deliver, deliver_from, prepare
from storecast.cli.parameters import RUN, Config, Files, Out, Reading, Report
from storecast.core.settings import Settings
from storecast.tables.options import ReadOptions

MOST_TOLD = 1000  # series whose sentences are worth working out beside a table
PORT = 8000
Port = Annotated[int, Parameter(validator=validators.Number(gte=0, lt=2**16), help="To serve on. 0 takes a free one.")]

app = App(
    name="storecast",
    help="Sales forecasts for every store and department of a chain. Start with `storecast demo`.",
    version=__version__,
    default_parameter=Parameter(negative_iterable=(), negative_none=()),
    result_action="return_value",
)
app.command(
    "storecast.cli.workspace:app", name="workspace", help="Keep sales and forecasts in a folder, and run it every week."
)


@app.command
def inspect(*files: Files, out: Out = None, config: Config = None, reading: Reading = None) -> None:
    """Show how a file is read, and what is wrong with its sales."""
    given, _ = prepare(files, config, [reading or ReadOptions()], {"out": out})
    from storecast.api import verbs

    result = verbs.inspect(files, **given)
    if out or not sys.stdout.isatty():
        print(inert("\n".join(result.summary())), file=sys.stderr)
    deliver(result, out)


@app.command
def forecast(
    *files: Files,
    out: Out = None,
    report: Report = None,
    config: Config = None,
    options: Annotated[ForecastOptions | None, Parameter(name="*", group=RUN)] = None,
    reading: Reading = None,
) -> None:
    """Forecast every series of a file."""
    flags: list[Settings] = [options or ForecastOptions(), reading or ReadOptions()]
    given, outputs = prepare(files, config, flags, {"out": out, "report": report}, configured=("out", "report"))
    from storecast.api import verbs

    deliver_from(partial(verbs.forecast, files), given, outputs["out"], outputs["report"])


@app.command
def explain(
    *files: Files,
    out: Out = None,
    report: Report = None,
    table: Annotated[
        Literal[
            "components",
            "impacts",
            "sentences",
            "effects",
            "outliers",
            "leaderboard",
            "changepoints",
            "trend",
            "amplitudes",
            "elbo",
        ]
        | None,
        Parameter(group=RUN, help="The table to give. By default the components, or in a workbook the main ones."),
    ] = None,
    config: Config = None,
    options: Annotated[ExplainOptions | None, Parameter(name="*", group=RUN)] = None,
    reading: Reading = None,
) -> None:
    """Say why: the components of the sales and the forecast, their impacts, and a few sentences."""
    given, _ = prepare(
        files, config, [options or ExplainOptions(), reading or ReadOptions()], {"out": out, "report": report}
    )
    from storecast.api import verbs

    result = verbs.explain(files, **given)
    if (out or not sys.stdout.isatty()) and len(result.explanation.rows) <= MOST_TOLD:
        print(inert("\n".join(result.summary())), file=sys.stderr)
    if table == "leaderboard" and next(result.leaderboard.blocks()).is_empty():
        say("note", "this model holds no contest, as --model explainable does")
    if table in ("changepoints", "trend", "amplitudes", "elbo") and next(result.elbo.blocks()).is_empty():
        say("note", "this table is of the structural model, as --model auto, structural and structural-mcmc have it")
    deliver(result, out, report, table and getattr(result, table))


@app.command
def what_if(
    *files: Files,
    out: Out = None,
    config: Config = None,
    options: Annotated[WhatIfOptions | None, Parameter(name="*", group=RUN)] = None,
    reading: Reading = None,
) -> None:
    """Compare two plans, --future and --versus, by series and in total."""
    given, _ = prepare(files, config, [options or WhatIfOptions(), reading or ReadOptions()], {"out": out})
    from storecast.api import verbs

    result = verbs.what_if(files, **given)
    if out or not sys.stdout.isatty():
        print(*result.summary(), file=sys.stderr)
    deliver(result, out)


@app.command
def backtest(
    *files: Files,
    out: Out = None,
    report: Report = None,
    predictions: Annotated[str | None, Parameter(group=RUN, help="Also write every forecast to this file.")] = None,
    config: Config = None,
    options: Annotated[BacktestOptions | None, Parameter(name="*", group=RUN)] = None,
    reading: Reading = None,
) -> None:
    """Score models on past cutoffs, against what was then sold."""
    paths = {"out": out, "report": report, "predictions": predictions}
    given, outputs = prepare(
        files, config, [options or BacktestOptions(), reading or ReadOptions()], paths, ("predictions",)
    )
    from storecast.api import verbs

    deliver_from(partial(verbs.backtest, files, predictions=outputs["predictions"]), given, out, report, whole=True)


@app.command
def compare(
    actuals: Annotated[Path, Parameter(help="The actual sales.")],
    /,
    *forecasts: Annotated[Path, Parameter(help="A file for each forecast, with the same keys.")],
    out: Out = None,
    report: Report = None,
    config: Config = None,
    options: Annotated[CompareOptions | None, Parameter(name="*", group=RUN)] = None,
    reading: Reading = None,
) -> None:
    """Score anyone's forecasts against the actual sales, on the cells that all of them cover."""
    flags: list[Settings] = [options or CompareOptions(), reading or ReadOptions()]
    given, _ = prepare([actuals, *forecasts], config, flags, {"out": out, "report": report})
    from storecast.api import comparing

    deliver(comparing.compare(actuals, *forecasts, **given), out, report)


@app.command
def tune(
    *files: Files,
    out: Annotated[
        str | None,
        Parameter(
            group=RUN,
            allow_leading_hyphen=True,
            help="Write the settings to a .toml file for --config, or the trials to a .csv, .parquet or .xlsx file.",
        ),
    ] = None,
    config: Config = None,
    options: Annotated[TuneOptions | None, Parameter(name="*", group=RUN)] = None,
    reading: Reading = None,
) -> None:
    """Search for better settings, and keep the present ones unless the winner also wins on later dates."""
    settings = Path(out) if out and out.lower().endswith(".toml") else None
    flags: list[Settings] = [options or TuneOptions(), reading or ReadOptions()]
    given, _ = prepare(files, config, flags, {"out": None if settings else out})
    from storecast.api import tuning

    result = tuning.tune(files, out=None if out == "-" else out, **given)
    if out or not sys.stdout.isatty():
        print(inert("\n".join(result.summary())), file=sys.stderr)
    deliver(result, out, written=True)


@app.command
def clean(
    *files: Files,
    out: Out = None,
    report: Report = None,
    detected: Annotated[
        str | None, Parameter(group=RUN, help="Write the disruptions found to this file, to edit for --disruptions.")
    ] = None,
    config: Config = None,
    options: Annotated[RepairOptions | None, Parameter(name="*", group=RUN)] = None,
    reading: Reading = None,
) -> None:
    """Repair outliers, gaps and disruptions, with the reason for each change."""
    paths = {"out": out, "report": report, "detected": detected}
    given, _ = prepare(files, config, [options or RepairOptions(), reading or ReadOptions()], paths)
    from storecast.api import verbs

    result = deliver_from(partial(verbs.clean, files), given, out, report)
    if detected:
        result.detected.write(detected)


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
    serve: Annotated[bool, Parameter(negative=(), help="Open the simulated chain in the browser's pages.")] = False,
    port: Port = PORT,
) -> None:
    """Forecast a simulated sports chain and a few fuel stations."""
    if serve:
        from storecast.server.demo import serve_demo

        return serve_demo(out / "workspace", abs(seed), port)
    from storecast.api.demo import run_demo
    from storecast.cli.show import show_demo

    return show_demo(run_demo(out, abs(seed)))


@app.command
def serve(
    folder: Annotated[Path, Parameter(help="A workspace, or a folder to make one in.")],
    /,
    *,
    host: Annotated[
        str, Parameter(help="The address to listen on. By default only this machine can connect.")
    ] = "127.0.0.1",
    port: Port = PORT,
) -> None:
    """Serve a workspace: pages for planners, and an HTTP API for uploads and forecasts."""
    from storecast.server.serving import serve

    serve(folder, host, port)
