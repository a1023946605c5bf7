"""How the history is repaired."""

from typing import Literal

from pydantic import Field

from storecast.core.settings import Names, Settings


class Cleaning(Settings):
    outliers: Literal["robust", "sigma", "none"] = Field(
        default="robust",
        description="What is an outlier: far from season and level, 6 standard deviations from the mean, or nothing.",
    )
    detect: bool | None = Field(
        default=None, description="Look for disruptions. By default, only if --disruptions declares none."
    )
    group: Names | None = Field(
        default=None, description="The labels whose series stand in for each other. By default, the most telling."
    )
