"""From the partitions' tables to the one that the user asked for."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from secrets import token_hex
from shutil import copyfile
from typing import TypeAlias

import polars as pl

from storecast.cluster.job import Folder, Job
from storecast.cluster.merging import Sorted, merged_blocks
from storecast.core.atomic import replacing
from storecast.core.places import DELTA, Place, make_folder, on_disk, size_of
from storecast.tables.delta import commit, new_part
from storecast.tables.formats import check_rows
from storecast.tables.writing import Sheets, plain_sheets, write_table

Sink: TypeAlias = Callable[[Iterator[pl.DataFrame]], object]


def deliver(job: Job, sections: Sequence[Sequence[Sorted]], to: Place | Sink, sheets: Sheets = plain_sheets) -> None:
    """The tables of a section are merged. Only a `Sink` gets the rows in this process."""
    stage, sections = f"deliver-{token_hex(4)}", [each for each in sections if each]  # which a later try does anew
    if callable(to):
        to(_blocks(job.folder, sections))
    elif to.suffix.lower() == DELTA:
        make_folder(to := to.resolve())
        names = {new_part(): each.file for section in sections for each in section}
        sizes = job.each(stage, partial(_copy, to), [*names.items()], "Writing")
        commit(to, dict(zip(names, sizes, strict=True)), job.folder.scan(sections[0][0].file).collect_schema())
    else:
        check_rows(to, sum(each.rows for section in sections for each in section))
        job.once(stage, partial(_write, sections, sheets), to.resolve())


def _write(sections: Sequence[Sequence[Sorted]], sheets: Sheets, folder: Folder, to: Place) -> None:
    write_table(_blocks(folder, sections), to, sheets)


def _copy(table: Place, folder: Folder, names: tuple[str, str]) -> int:
    with on_disk(folder.file(names[1])) as source, replacing(table / names[0]) as scratch:
        copyfile(source, scratch)
    return size_of(table / names[0])


def _blocks(folder: Folder, sections: Sequence[Sequence[Sorted]]) -> Iterator[pl.DataFrame]:
    for section in sections:
        yield from merged_blocks(folder, section)
