"""How a job is split, and where it runs."""

from pathlib import Path

from pydantic import Field

from storecast.core.settings import Names, Settings


class Partitioning(Settings):
    partition_by: Names | None = Field(
        default=None, description="Work on one value of these columns at a time, for input that is larger than memory."
    )
    cluster: str | None = Field(
        default=None, description="Run the partitions on Dask: a scheduler's address, or `local` for a worker a core."
    )
    work_dir: Path | None = Field(
        default=None,
        description="A folder or S3 URL for the partitions, which all workers reach. By default, by --out.",
    )
