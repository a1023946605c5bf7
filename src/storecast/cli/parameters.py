"""The parameters that several commands have."""

from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter

from storecast.tables.options import ReadOptions

RUN, DATA = Group.create_ordered("Options"), Group.create_ordered("Describing the data")
Files = Annotated[Path, Parameter(help="The sales: files, folders or globs, or - for standard input.")]
Reading = Annotated[ReadOptions | None, Parameter(name="*", group=DATA)]
Out = Annotated[
    str | None,
    Parameter(group=RUN, allow_leading_hyphen=True, help="Write the table to a .csv, .parquet or .xlsx file, or to -."),
]
Report = Annotated[str | None, Parameter(group=RUN, help="Write a report to this .html file, which needs no network.")]
Config = Annotated[Path | None, Parameter(group=RUN, help="A TOML file with any of these options. Flags win.")]
