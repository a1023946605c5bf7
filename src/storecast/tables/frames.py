"""Data frames, polars' and pandas'."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from storecast.core.errors import InputError
from storecast.tables.headers import distinct_names
from storecast.tables.scan import Scan
from storecast.tables.table import Origin, Table, coded


def read_frame(source: Any, name: str = "the data frame", first_row: int = 0) -> Table:
    if type(source).__module__.startswith("pandas") and hasattr(source, "reset_index"):
        source = _from_pandas(source)
    if not isinstance(source, pl.DataFrame | pl.LazyFrame):
        raise InputError(f"cannot read a {type(source).__name__}.", "Give a path, or a polars or pandas data frame.")
    return Table(_flat(source.lazy()).collect(), (Origin(name, first_row),))


def scan_frame(lazy: pl.LazyFrame, name: str = "the data frame", first_row: int = 0, texts: Iterable[str] = ()) -> Scan:
    """`texts` are the columns that repeat."""
    flat = _flat(lazy.cast({column: coded() for column in texts}))
    form = Table(flat.collect_schema().to_frame(), (Origin(name, first_row),))
    return Scan(flat, form, lazy.select(pl.len().cast(pl.Int64)).collect().item())


def _flat(lazy: pl.LazyFrame) -> pl.LazyFrame:
    types = lazy.collect_schema().items()
    flat = {
        at: name for at, (name, kind) in enumerate(types) if not (kind.is_nested() or kind in (pl.Binary, pl.Object))
    }
    return lazy.select(pl.nth(at).alias(name) for at, name in zip(flat, distinct_names([*flat.values()]), strict=True))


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
