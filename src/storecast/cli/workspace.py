"""The `workspace` commands."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import App, Parameter

from storecast.api.config import read_config
from storecast.api.options import OverrideOptions, RunOptions, TokenOptions, WorkspaceOptions
from storecast.cli.messages import inert, say
from storecast.cli.outputs import deliver, prepare
from storecast.cli.parameters import RUN, Config, Files, Out, Reading, Report
from storecast.core.errors import InputError
from storecast.core.threads import cap_libraries
from storecast.tables.options import ReadOptions

if TYPE_CHECKING:
    from storecast.workspace.workspace import Workspace

ALERTED = 3
app = App(name="workspace", help="Keep sales and forecasts in a folder, and run it every week.")
Folder = Annotated[Path, Parameter(help="The workspace's folder.")]


@app.command
def init(
    folder: Folder,
    /,
    *files: Files,
    out: Annotated[
        str | None, Parameter(group=RUN, help="A file that each run writes the published forecast to.")
    ] = None,
    report: Annotated[
        str | None, Parameter(group=RUN, help="An .html file that each run writes its report to.")
    ] = None,
    config: Config = None,
    options: Annotated[WorkspaceOptions | None, Parameter(name="*", group=RUN)] = None,
    reading: Reading = None,
) -> None:
    """Make a workspace from the sales so far. It keeps the options."""
    given = (options or WorkspaceOptions()).given() | (reading or ReadOptions()).given()
    prepare(files, config, [options or WorkspaceOptions()], {})
    from storecast.workspace.workspace import Workspace

    _tell(Workspace.init(folder, files, out=out, report=report, config=config, **given).added)
    print(inert(f"Now: storecast workspace run {folder}"))


@app.command
def add(
    folder: Folder,
    /,
    *files: Files,
    overlap: Annotated[
        Literal["add", "replace"] | None,
        Parameter(
            group=RUN,
            help="For transactions on dates that have sales already: whether they add to those or replace them.",
        ),
    ] = None,
    reading: Reading = None,
) -> None:
    """Add new or corrected sales, or with --future, --events and --disruptions those."""
    _tell(opened(folder).add(files, overlap, **(reading or ReadOptions()).given()))


@app.command
def remove(folder: Folder, batch: Annotated[int, Parameter(help="Its number, as `add` and `status` give it.")]) -> None:
    """Take a mistaken batch back."""
    print(inert(opened(folder).remove(batch)))


@app.command
def run(
    folder: Folder,
    /,
    *,
    out: Out = None,
    report: Report = None,
    threads: Annotated[int | None, Parameter(group=RUN, help="The most threads to use.")] = None,
    options: Annotated[RunOptions | None, Parameter(name="*", group=RUN)] = None,
) -> int:
    """Forecast, check, and publish or hold. The exit status is 3 if there is an alert."""
    workspace = opened(folder, threads)
    from storecast.core.threads import limit_threads

    with limit_threads(threads):
        status = workspace.run(None if out == "-" else out, report, **(options or RunOptions()).given())
    for note in status.notes:
        say("note", note)
    print(inert(status), file=sys.stderr if out == "-" else sys.stdout)
    if out == "-":
        deliver(workspace.export(), out)
    return ALERTED if status.alerts else 0


@app.command
def status(
    folder: Folder,
    /,
    *,
    table: Annotated[
        Literal["runs", "batches", "alerts", "accuracy", "checks", "overrides", "journal", "tokens"] | None,
        Parameter(group=RUN, help="Give this table in full, as CSV or to --out."),
    ] = None,
    out: Out = None,
    report: Report = None,
) -> None:
    """Show what is published, the alerts, the accuracy so far, and whether the overrides helped."""
    prepare((), None, [], {"out": out, "report": report})
    found = opened(folder).status()
    if report:
        found.report(report)
    if table or out:
        from storecast.workspace.status import Listing

        deliver(Listing(getattr(found, {None: "runs", "alerts": "alert_history"}.get(table, table or ""))), out or "-")
    else:
        from storecast.cli.show import show_sections
        from storecast.workspace.overview import sections

        show_sections(sections(found))


@app.command
def export(
    folder: Folder,
    /,
    *,
    out: Out = None,
    run: Annotated[
        int | None, Parameter(group=RUN, help="Another run than the published one, such as one that is held.")
    ] = None,
) -> None:
    """Write the published forecast, with the overrides."""
    prepare((), None, [], {"out": out})
    result = opened(folder).export(run)
    if out is None and sys.stdout.isatty():
        from storecast.cli.show import show_forecast

        show_forecast(result.forecast, result.levels)
    else:
        deliver(result, out)


@app.command
def override(
    folder: Folder,
    /,
    *,
    withdraw: Annotated[int | None, Parameter(group=RUN, help="End the override with this number.")] = None,
    options: Annotated[OverrideOptions | None, Parameter(name="*", group=RUN)] = None,
) -> None:
    """Set or scale a series or a total for some dates. The model's number is kept beside it."""
    workspace, given = opened(folder), (options or OverrideOptions()).given()
    if withdraw is not None and given:
        raise InputError("--withdraw takes no other option.", "Withdraw the one, and then make the other.")
    if withdraw is not None:
        print(inert(workspace.withdraw(withdraw)))
        return
    from storecast.workspace.overrides import described, standing

    number = workspace.override(**given)
    print(
        inert(f"Override {number}: {described(next(each for each in standing(workspace.store) if each.id == number))}.")
    )


@app.command
def release(folder: Folder, run: Annotated[int | None, Parameter(help="By default, the last.")] = None) -> None:
    """Publish a forecast that was held."""
    print(opened(folder).release(run))


@app.command
def restore(folder: Folder, run: Annotated[int, Parameter(help="Its number, as `status` gives it.")]) -> None:
    """Publish an earlier run again."""
    print(opened(folder).restore(run))


@app.command
def token(
    folder: Folder,
    /,
    *,
    revoke: Annotated[
        int | None, Parameter(group=RUN, help="End the token that `status --table tokens` numbers so.")
    ] = None,
    options: Annotated[TokenOptions | None, Parameter(name="*", group=RUN)] = None,
) -> None:
    """Print a new token for `storecast serve`. Only its hash is kept."""
    workspace = opened(folder)
    print(inert(workspace.token(**(options or TokenOptions()).given()) if revoke is None else workspace.revoke(revoke)))


def opened(folder: Path, threads: int | None = None) -> "Workspace":
    if (folder / "storecast.toml").is_file():
        threads = threads or read_config(folder / "storecast.toml", ["threads"]).get("threads")
    if isinstance(threads, int) and threads > 0:
        cap_libraries(threads)
    from storecast.workspace.workspace import Workspace

    return Workspace(folder)


def _tell(added: Any) -> None:
    for note in added.notes:
        say("note", note)
    print(inert(added))
