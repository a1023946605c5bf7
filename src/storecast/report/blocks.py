"""What a page is made of. Every text is plain, and is escaped when the page is rendered."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from storecast.core.notes import figure

Figure: TypeAlias = dict[str, Any]  # as Plotly takes it


@dataclass(frozen=True)
class Link:
    text: str
    series: int  # its row in the panel


Row: TypeAlias = Sequence[str | Link]


@dataclass(frozen=True)
class Tile:
    label: str
    value: str
    remark: str = ""


@dataclass(frozen=True)
class Tiles:
    tiles: Sequence[Tile]


@dataclass(frozen=True)
class Chart:
    figure: Figure
    description: str


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Row]
    texts: int = 1  # the leading columns that are not figures
    marked: int = -1  # a row to stress


@dataclass(frozen=True)
class Bars:
    title: str
    shares: dict[str, float]
    muted: Sequence[str] = ()


@dataclass(frozen=True)
class Lines:
    lines: Sequence[str]


@dataclass(frozen=True)
class Aside:
    text: str


@dataclass(frozen=True)
class Beside:
    """Side by side, where there is room."""

    blocks: Sequence["Block"]


Block: TypeAlias = Tiles | Chart | Table | Bars | Lines | Aside | Beside


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


def amount(value: float) -> str:
    return figure(value) if np.isfinite(value) else "–"


def short(value: float) -> str:
    """For a tile, which has room for a few digits."""
    for size, word in ((1e12, "trillion"), (1e9, "billion"), (1e6, "million")):
        if abs(value) >= size:
            return f"{figure(value / size)} {word}"
    return amount(value)


def percent(share: float, signed: bool = False) -> str:
    return f"{share:{'+' * signed},.{int(abs(share) < 0.995)}%}".replace("-", "−") if np.isfinite(share) else "–"
