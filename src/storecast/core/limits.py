"""Sizes past which input is refused. Each lies well above real use."""

from storecast.core.errors import InputError

MOST_SERIES = 2_000_000
MOST_PERIODS = 200_000  # 22 years of hours
MOST_CELLS = 1_000_000_000  # series x periods
MOST_ROWS = 500_000_000
MOST_BYTES = 8_000_000_000  # of what is held whole: JSON, a workbook, standard input
MOST_TEXT = 1_000_000_000_000  # of one CSV file
ANY_UNPACKED = 250_000_000  # bytes that even the smallest archive may hold
MOST_PARTITIONS = 100_000
MOST_HORIZON = 10_000
MOST_FORECAST_CELLS = 200_000_000  # series x horizon
MOST_CATEGORIES = 60  # of one influencer
MOST_EVENTS = 300  # distinct names
IN_PARTS = "Take a part at a time, with --partition-by country or another column."


def check_horizon(series: int, horizon: int) -> None:
    if not 1 <= horizon <= MOST_HORIZON:
        raise InputError(
            f"the horizon is {horizon:,}, and must be from 1 to {MOST_HORIZON:,}.",
            "It counts the data's own periods: --horizon 16 is 16 weeks of weekly sales.",
        )
    if series * horizon > MOST_FORECAST_CELLS:
        raise InputError(
            f"{series:,} series over {horizon:,} periods is more than the limit of {MOST_FORECAST_CELLS:,} forecasts.",
            f"Give a shorter --horizon. {IN_PARTS}",
        )


def most_unpacked(packed: int, most: int) -> int:
    """Sales shrink to no less than a fiftieth or so."""
    return min(max(200 * packed, ANY_UNPACKED), most)


def check_unpacked(name: str, size: int, most: int) -> None:
    if size > most:
        raise InputError(
            f"{name} holds over {most / 1e6:,.0f} MB of text, which is the limit for a file of its size.",
            "Split it, or save it as Parquet.",
        )
