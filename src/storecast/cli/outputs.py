"""Where results go: checked before the work, and delivered after it."""

import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from storecast.api.config import read_config
from storecast.cli.messages import say
from storecast.core.atomic import check_destination
from storecast.core.errors import InputError
from storecast.core.places import place
from storecast.core.settings import Settings
from storecast.core.threads import cap_libraries
from storecast.tables.formats import check_format, check_report

INPUTS = ("future", "versus", "events", "disruptions", "load")


def prepare(
    files: Sequence[Path],
    config: Path | None,
    flags: list[Settings],
    outputs: dict[str, str | None],
    configured: Sequence[str] = (),
) -> tuple[dict[str, Any], dict[str, str | None]]:
    """The verb's options and its output files, of which the config may name the `configured`. Also caps the threads."""
    given = read_config(config, [*configured, *(name for each in flags for name in type(each).model_fields)])
    outputs = {name: path or given.get(name) for name, path in outputs.items()}
    given = {name: value for name, value in given.items() if name not in outputs}
    for each in flags:
        given |= each.given()
    if isinstance(threads := given.get("threads"), int) and threads > 0:
        cap_libraries(threads)
    from storecast.tables.sources import paths_in

    paths = {name: place(path) for name, path in outputs.items() if path and (path != "-" or name != "out")}
    for name, path in paths.items():
        (check_report if name == "report" else check_format)(path)
        check_destination(path, paths_in(*files, *map(given.get, INPUTS)))
    resolved = [place(path).resolve() for path in (*paths.values(), given.get("save")) if path]
    if len(set(resolved)) < len(resolved):
        raise InputError("two outputs name the same file.", "Give each its own.")
    return given, outputs


def deliver(result: Any, out: str | None, report: str | None = None, table: Any = None, written: bool = False) -> None:
    """`table` takes the place of the result's own. With a report and no --out, a pipe gets nothing."""
    for note in result.notes:
        say("note", note)
    if report:
        result.report(report)
    if out not in (None, "-") and not written:
        (table or result).write(out)
    if out is None and sys.stdout.isatty():
        from storecast.cli.show import show

        show(table or result)
    elif out == "-" or not (out or report):
        from storecast.tables.writing import write_csv

        write_csv((table or result).blocks(), sys.stdout.buffer)


def deliver_from(
    verb: Callable[..., Any], given: dict[str, Any], out: str | None, report: str | None, whole: bool = False
) -> Any:
    """Partitions write their table themselves. A terminal is shown its start, or a summary of the `whole` of it."""
    if not given.get("partition_by"):
        deliver(result := verb(**given), out, report)
        return result
    if report:
        raise InputError("a report needs all series in memory at once.", "For one partition's, give --where instead.")
    from storecast.tables.writing import write_csv

    shown: list[Any] = []

    def sink(blocks: Iterator[Any]) -> None:
        if out or not sys.stdout.isatty():
            write_csv(blocks, sys.stdout.buffer)
        else:
            shown.extend(blocks if whole else [next(blocks)])

    for note in (result := verb(**given, out=sink if out in (None, "-") else out)).notes:
        say("note", note)
    if shown:
        from storecast.cli.show import show_parted

        show_parted(result, shown, scores=whole)
    return result
