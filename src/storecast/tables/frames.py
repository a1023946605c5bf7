"""Data frames, polars' and pandas'."""

from typing import Any

import polars as pl

from storecast.core.errors import InputError
from storecast.tables.headers import distinct_names
from storecast.tables.table import Origin, Table


def read_frame(source: Any, name: str = "the data frame", first_row: int = 0) -> Table:
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        frame = source.lazy().collect(engine="streaming")
    elif type(source).__module__.startswith("pandas") and hasattr(source, "reset_index"):
        frame = _from_pandas(source)
    else:
        raise InputError(f"cannot read a {type(source).__name__}.", "Give a path, or a polars or pandas data frame.")
    flat = [column for column in frame if not column.dtype.is_nested() and column.dtype not in (pl.Binary, pl.Object)]
    names = distinct_names([column.name for column in flat])
    return Table(pl.DataFrame([c.alias(n) for c, n in zip(flat, names, strict=True)]), (Origin(name, first_row),))


def _from_pandas(source: Any) -> pl.DataFrame:
    """Column by column, since polars.from_pandas needs pyarrow and pandas does not."""
    frame = source.to_frame(source.name or "sales") if source.ndim == 1 else source
    columns = [
        (" ".join(map(str, name)) if isinstance(name, tuple) else str(name), data) for name, data in frame.items()
    ]
    for level, name in reversed(list(enumerate(frame.index.names))):
        index = frame.index.get_level_values(level)
        dated = index.inferred_type in ("datetime64", "datetime", "date", "period")
        if (name is not None or index.dtype.kind not in "iu") and name not in frame.columns:
            columns.insert(0, (str(name or ("date" if dated else "index")), index))
    names = distinct_names([name for name, _ in columns])
    return pl.DataFrame([_series(name, data) for name, (_, data) in zip(names, columns, strict=True)])


def _series(name: str, data: Any) -> pl.Series:
    if data.dtype.kind in "biufM" and (values := data.to_numpy()).dtype != object:
        return pl.Series(name, values.astype("M8[us]") if values.dtype.kind == "M" else values, nan_to_null=True)
    codes, distinct = data.factorize()
    if hasattr(distinct, "to_timestamp"):  # periods
        distinct = distinct.to_timestamp()
    return pl.Series(name, [*distinct.tolist(), None], strict=False).gather(codes)
