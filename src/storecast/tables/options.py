"""The options that describe the data."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BeforeValidator, Field, SkipValidation

from storecast.core.settings import Moment, Names, Settings
from storecast.core.steps import Step

# From Python, a data frame serves wherever a file does.
FileOrFrame: TypeAlias = Annotated[Path | None, SkipValidation]
Absent: TypeAlias = Literal["zero", "missing", "closed"]
RowKind: TypeAlias = Literal["totals", "transactions"]


def conditions(value: Any) -> Any:
    """`col=value` texts, from a mapping or from texts that may each hold several."""
    if isinstance(value, dict):
        listed = {name: each if isinstance(each, list | tuple) else [each] for name, each in value.items()}
        return [f"{name}={one}" for name, each in listed.items() for one in each]
    texts = [value] if isinstance(value, str) else value or ()
    if any("=" not in text for text in texts):
        raise ValueError("it should be name=value")
    return [part for text in texts for part in re.split(r",(?=[^,=]+=)", text)]


Conditions: TypeAlias = Annotated[tuple[str, ...] | None, BeforeValidator(conditions)]


class ReadOptions(Settings):
    date: Names | None = Field(default=None, description="The date column, or its parts: year,month or year,week.")
    target: Names | None = Field(default=None, description="The sales column. Several make a series each.")
    keys: Names | None = Field(default=None, description="The columns that identify a series: store,dept.")
    attributes: Names | None = Field(
        default=None, description="Columns that are constant within a series: country,store_type."
    )
    where: Conditions = Field(default=None, description="Keep only the rows with column=value.")
    influencers: Names | None = Field(
        default=None, description="Numeric or categorical columns that are known ahead: promo,price."
    )
    observed: Names | None = Field(
        default=None, description="Influencers that are not known ahead: weather. They take their seasonal normal."
    )
    open: str | None = Field(default=None, description="A column that is 0 where closed, and 1 where open.")
    stockout: str | None = Field(default=None, description="A column that is 1 where there was nothing to sell.")
    start: Moment | None = Field(default=None, description="Leave out the sales before this date.")
    future: FileOrFrame = Field(
        default=None, description="A file with the date, any keys, and the influencers and open days ahead."
    )
    country: str | None = Field(
        default=None, description="Whose public holidays count: a code such as DE or DE-BY, or a column of codes."
    )
    events: FileOrFrame = Field(
        default=None, description="A file with name,start,end, and any key or attribute columns to narrow an event."
    )
    disruptions: FileOrFrame = Field(
        default=None, description="A file with start,end, and any key or attribute columns: lockdowns, building works."
    )
    step: Step | None = Field(default=None, description="The length of a period. Finer sales are summed.")
    week_dates: Literal["start", "end"] | None = Field(
        default=None, description="Whether a week starts or ends on its date. By default only Mondays start one."
    )
    absent: Absent | None = Field(default=None, description="What a missing row means.")
    rows: RowKind | None = Field(
        default=None, description="Whether a row is a period's total, or one of the transactions that add up to it."
    )
    sheet: str | None = Field(default=None, coerce_numbers_to_str=True, description="The sheet's name or number.")
    date_format: str | None = Field(default=None, description="How dates are written: %d/%m/%Y or %m/%d/%Y.")
    time_zone: str | None = Field(
        default=None, description="The shops' time zone, such as Europe/Paris, for times that are given in another."
    )
    decimal: Literal[".", ","] | None = Field(default=None, description="The decimal mark.")
    encoding: str | None = Field(default=None, description="The text's encoding, such as cp1250 or shift_jis.")
