"""Settings, declared once as typed fields. Flags, keywords and reference docs all come from the declaration."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Annotated, Any, TypeAlias

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from storecast.core.errors import InputError, suggest

DEFAULT_WORD = "default"


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, arbitrary_types_allowed=True)

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            fault = error.errors()[0]
            name, fields = str(fault["loc"][0]), type(self).model_fields
            if name not in fields:
                raise InputError(f"there is no setting called {name}.", suggest(name, fields)) from None
            reason = fault["msg"].removeprefix("Value error, ").replace("Input should", "it should")
            raise InputError(f"{name} cannot be {fault['input']}: {reason}.", fields[name].description or "") from None

    @classmethod
    def searched(cls) -> dict[str, "Search"]:
        fields = cls.model_fields.items()
        return {name: each for name, field in fields for each in field.metadata if isinstance(each, Search)}

    def given(self) -> dict[str, Any]:
        """The values that were set, as against left to their defaults."""
        return {name: getattr(self, name) for name in self.model_fields_set}


@dataclass(frozen=True)
class Search:
    """What `tune` tries for a setting, in its annotation: a range of numbers, or some choices."""

    low: float = 0
    high: float = 1
    log: bool = False
    choices: tuple[Any, ...] = ()

    def __str__(self) -> str:
        return " | ".join(map(written_value, self.choices)) if self.choices else f"{self.low:g} to {self.high:g}"


def written_value(value: Any) -> str:
    """As --set takes it."""
    if isinstance(value, tuple | list):
        return ",".join(map(written_value, value)) or DEFAULT_WORD
    return DEFAULT_WORD if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def split_commas(value: Any) -> Any:
    """Lets `"a,b"`, `["a,b"]` and `["a", "b"]` all mean the same."""
    if value is None:
        return None
    items = value if isinstance(value, list | tuple) else [value]
    parts = [part for item in items for part in (item.split(",") if isinstance(item, str) else [item])]
    return tuple(part.strip() if isinstance(part, str) else part for part in parts if part != "")


def _iso(value: Any) -> Any:
    """A date or a time as ISO text, whatever it came as."""
    text = value.isoformat() if isinstance(value, date) else str(value)
    try:
        moment = datetime.fromisoformat(text).replace(tzinfo=None)
    except ValueError:
        raise ValueError("it should be a date such as 2024-03-31") from None
    return moment.date().isoformat() if len(text) <= 10 else moment.isoformat()


Moment: TypeAlias = Annotated[str, BeforeValidator(_iso)]
Names: TypeAlias = Annotated[tuple[str, ...], BeforeValidator(split_commas)]
