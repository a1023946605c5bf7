"""Which totals are wanted."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from storecast.core.settings import Settings


def _groupings(value: Any) -> Any:
    listed = [value] if isinstance(value, str) else value or ()
    return [each if isinstance(each, str) else ",".join(each) or "all" for each in listed]


class Totalling(Settings):
    totals: Annotated[tuple[str, ...] | None, BeforeValidator(_groupings)] = Field(
        default=None, description="Also give the totals by these labels, or `all`. Repeat it for more groupings."
    )
    per: Literal["week", "month", "quarter", "year", "horizon"] | None = Field(
        default=None, description="Sum over time, counting the sales already made in a period that has begun."
    )
    reconcile: Literal["bottom-up", "mint"] = Field(
        default="bottom-up", description="Totals are the sum of the series; `mint` first blends in their own forecasts."
    )
    seed: int = Field(default=0, ge=0, description="Of the sample paths that give totals their ranges.")

    def groupings(self) -> list[tuple[str, ...]]:
        named = (() if each == "all" else tuple(name.strip() for name in each.split(",")) for each in self.totals or ())
        return list(dict.fromkeys(named))
