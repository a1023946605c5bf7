"""The options that describe the data."""

from pathlib import Path
from typing import Annotated, Literal, TypeAlias

from pydantic import Field, SkipValidation

from storecast.core.settings import Names, Settings

# From Python, a data frame serves wherever a file does.
FileOrFrame: TypeAlias = Annotated[Path | None, SkipValidation]


class ReadOptions(Settings):
    date: str | None = Field(default=None, description="The date column.")
    target: str | None = Field(default=None, description="The sales column.")
    keys: Names | None = Field(default=None, description="The columns that identify a series: store,dept.")
    attributes: Names | None = Field(
        default=None, description="Columns that are constant within a series: country,store_type."
    )
    influencers: Names | None = Field(
        default=None, description="Numeric or categorical columns that are known ahead: promo,price."
    )
    open: str | None = Field(default=None, description="A column that is 0 where closed, and 1 where open.")
    future: FileOrFrame = Field(
        default=None, description="A file with the date, any keys, and the influencers and open days ahead."
    )
    country: str | None = Field(
        default=None, description="Whose public holidays count: a code such as DE or DE-BY, or a column of codes."
    )
    events: FileOrFrame = Field(
        default=None, description="A file with name,start,end, and any key or attribute columns to narrow an event."
    )
    absent: Literal["zero", "missing", "closed"] | None = Field(default=None, description="What a missing row means.")
