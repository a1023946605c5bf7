"""The formats in which a result can be written."""

from pathlib import Path

from storecast.core.errors import InputError

FORMATS = (".csv", ".parquet")


def check_format(path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"cannot tell the format of {path}.", f"End its name with {' or '.join(FORMATS)}.")
