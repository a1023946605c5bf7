"""The options of each verb."""

from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import AfterValidator, BeforeValidator, Field

from storecast.cleaning.settings import Cleaning
from storecast.cluster.settings import Partitioning
from storecast.core.quantiles import QUANTILES, checked_levels
from storecast.core.settings import Moment, Names, Settings, split_commas
from storecast.hierarchy.settings import Totalling
from storecast.models.registry import DEFAULT
from storecast.tables.options import Conditions, FileOrFrame


def _first(value: Any) -> Any:
    """One storecast.toml may list the models to backtest, and forecast with the first."""
    return value[0] if isinstance(value, list) and value else value


def _share(value: Any) -> Any:
    return float(value.strip()[:-1]) / 100 if isinstance(value, str) and value.strip().endswith("%") else value


Levels: TypeAlias = Annotated[tuple[float, ...], BeforeValidator(split_commas), AfterValidator(checked_levels)]


class Threads(Settings):
    threads: int | None = Field(default=None, ge=1, description="The most threads to use. By default, every core.")


class CleanOptions(Threads, Cleaning):
    min_turnover: float | None = Field(default=None, description="Leave out series that sold less in the last year.")

    def cleaning(self) -> Cleaning:
        return Cleaning(**{name: value for name, value in self.given().items() if name in Cleaning.model_fields})


class RepairOptions(Partitioning, CleanOptions):
    """Those of `clean`."""


class FitOptions(CleanOptions):
    horizon: int | None = Field(
        default=None, description="How many periods ahead. By default 30 days, 16 weeks, 12 months and the like."
    )
    set: Conditions = Field(
        default=None, description="A model's setting, as name=value. `storecast models` lists them."
    )
    clean: bool = Field(default=True, description="Repair outliers, gaps and disruptions before any model.")
    seed: int = Field(
        default=0,
        ge=0,
        lt=2**32,
        description="Of a network's training, of tuning, and of the paths that give totals their ranges.",
    )


class RangeOptions(Totalling):
    quantiles: Levels = Field(default=QUANTILES, description="The quantiles to give, each between 0 and 1.")


class ModelOptions(FitOptions):
    model: Annotated[str | None, BeforeValidator(_first)] = Field(
        default=None, description=f"The model's name. By default, {DEFAULT}."
    )
    cutoff: Moment | None = Field(
        default=None, description="The last date of the history. By default, the last one with sales."
    )


class OneFitOptions(ModelOptions):
    load: Path | None = Field(default=None, description="Start from this saved model, updated with any sales given.")


class ForecastOptions(Partitioning, OneFitOptions, RangeOptions):
    save: Path | None = Field(default=None, description="Save the fitted model to this file.")


def by_name(conditions: tuple[str, ...] | None) -> dict[str, list[str]]:
    chosen: dict[str, list[str]] = {}
    for name, _, value in (condition.partition("=") for condition in conditions or ()):
        chosen.setdefault(name.strip(), []).append(value.strip())
    return chosen


class Choice(Settings):
    series: Conditions = None

    def chosen(self) -> dict[str, list[str]]:
        return by_name(self.series)


class ExplainOptions(OneFitOptions, Choice):
    series: Conditions = Field(
        default=None, description="The series to explain, by keys or attributes: store=7,dept=3. By default, all."
    )


class WhatIfOptions(OneFitOptions, Totalling):
    versus: FileOrFrame = Field(default=None, description="The other plan, laid out as for --future.")


class BacktestOptions(Partitioning, FitOptions, RangeOptions):
    model: Names = Field(default=(DEFAULT, "seasonal-naive"), description="The models to compare.")
    windows: int = Field(default=5, ge=1, description="How many cutoffs, a horizon apart, up to the last sales.")
    cutoffs: Annotated[tuple[Moment, ...] | None, BeforeValidator(split_commas)] = Field(
        default=None, description="The last date of history of each window, in place of --windows."
    )
    by: Names | None = Field(default=None, description="Score by these keys or attributes, or by `ahead`.")


class CompareOptions(Threads):
    by: Names | None = Field(default=None, description="Score by these keys or attributes.")


class TuneOptions(FitOptions):
    model: Annotated[str, BeforeValidator(_first)] = Field(default=DEFAULT, description="The model's name.")
    trials: int | None = Field(
        default=None,
        ge=1,
        le=10_000,
        description="How many settings to try. By default 30, or as many as --minutes allows.",
    )
    minutes: float | None = Field(default=None, gt=0, description="Start no trial after this long.")
    only: Names | None = Field(default=None, description="The settings to search. By default, all that have a range.")
    windows: int = Field(
        default=4, ge=2, le=100, description="The cutoffs, half a horizon apart, on which a trial is scored."
    )
    sample: int = Field(default=3000, ge=1, description="The most series to search on. The last check takes them all.")
    study: Path | None = Field(
        default=None,
        description="A file that keeps the trials, to go on from. By default beside --out, until the search ends.",
    )


class WorkspaceOptions(Partitioning, ModelOptions, RangeOptions):
    threshold: Annotated[float | None, BeforeValidator(_share)] = Field(
        default=None,
        gt=0,
        le=1,
        description="The historical WAPE past which a forecast is held: 0.3. By default that, moved by what is usual.",
    )
    trials: int = Field(default=10, ge=0, le=10_000, description="How many settings to try for a challenger.")
    minutes: float = Field(default=10, gt=0, description="Start no trial of a challenger after this long.")
    webhook: str | None = Field(default=None, pattern=r"^https?://[^/\s]+\S*$", description="A URL to post alerts to.")
    schedule: str | None = Field(default=None, description="When `serve` makes a run, as cron has it: 0 6 * * MON.")
    database: str | None = Field(
        default=None, description="A PostgreSQL URL, such as postgresql://host/name. By default, SQLite in the folder."
    )
    tables: str | None = Field(
        default=None, description="The folder or S3 URL of the Delta tables. By default, in the workspace."
    )


class RunOptions(Partitioning):
    cutoff: Moment | None = Field(default=None, description="Use only the sales up to this date, as in a replay.")
    refit: bool = Field(default=False, description="Fit from nothing, and do not update the last fit.")


class OverrideOptions(Choice):
    series: Conditions = Field(
        default=None,
        description="The series, by keys or attributes: store=7,dept=3. Several make a total. By default, all.",
    )
    start: Moment | None = Field(default=None, description="The first date.")
    end: Moment | None = Field(default=None, description="The last date. By default, the first.")
    value: float | None = Field(default=None, ge=0, le=1e18, description="The forecast for each of those dates.")
    scale: float | None = Field(default=None, ge=0, le=100, description="Or a factor for it: 1.2 is a fifth more.")
    reason: str | None = Field(default=None, max_length=500, pattern=r"^[^\x00]*$", description="Why.")


class TokenOptions(Settings):
    role: Literal["viewer", "planner", "uploader", "admin"] = Field(default="viewer", description="What it may do.")
    scope: Conditions = Field(
        default=None, description="The only series that it may see and write: store=7. By default, all."
    )
    name: str | None = Field(
        default=None, max_length=100, pattern=r"^[^\x00]*$", description="Who has it, for the journal."
    )


VERB_OPTIONS = (
    ForecastOptions,
    ExplainOptions,
    WhatIfOptions,
    BacktestOptions,
    CompareOptions,
    TuneOptions,
    WorkspaceOptions,
)
