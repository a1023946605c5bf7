"""Files and data frames, loaded as tables."""

from pathlib import Path
from typing import Any

import polars as pl

from storecast.core.errors import InputError
from storecast.tables.table import Table


def load(source: Any) -> Table:
    if isinstance(source, list | tuple):
        tables = [load(each) for each in source]
        if len(tables) == 1:
            return tables[0]
        frame = pl.concat([table.frame for table in tables], how="diagonal_relaxed")
        return Table(frame, " + ".join(table.name for table in tables))
    table = _file(Path(source)) if isinstance(source, str | Path) else Table(_frame(source), "the data frame", 0)
    if not len(table):
        raise InputError(f"{table.name} has no rows.", "Check that the export finished.")
    return table


def paths_in(*sources: Any) -> list[Path]:
    """The files among these sources."""
    each = [one for source in sources for one in (source if isinstance(source, list | tuple) else [source])]
    return [Path(one) for one in each if isinstance(one, str | Path)]


def _file(path: Path) -> Table:
    if not path.is_file():
        raise InputError(f"there is no file {path}.", "Check its name and folder.")
    try:
        if path.suffix.lower() == ".parquet":
            scan = pl.scan_parquet(path, glob=False)
            texts = [name for name, dtype in scan.collect_schema().items() if dtype == pl.String]
            coded = scan.cast({name: pl.Categorical(pl.Categories.random()) for name in texts})
            return Table(coded.collect(engine="streaming"), path.name)
        return Table(pl.read_csv(path, infer_schema=False, glob=False), path.name, 2)
    except pl.exceptions.PolarsError as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"{path.name} cannot be read: {reason}.", "Save it as CSV or Parquet.") from None


def _frame(source: Any) -> pl.DataFrame:
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source.lazy().collect()
    if not type(source).__module__.startswith("pandas"):
        raise InputError(f"cannot read a {type(source).__name__}.", "Give a path, or a polars or pandas data frame.")
    # polars.from_pandas needs pyarrow, which pandas does not.
    return pl.DataFrame([_from_pandas(str(name), column) for name, column in source.items()])


def _from_pandas(name: str, column: Any) -> pl.Series:
    if column.dtype.kind in "biufM" and (values := column.to_numpy()).dtype != object:
        return pl.Series(name, values.astype("M8[us]") if values.dtype.kind == "M" else values, nan_to_null=True)
    codes, distinct = column.factorize()
    return pl.Series(name, [*distinct.tolist(), None], strict=False).gather(codes)
