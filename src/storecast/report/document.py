"""Rendering a report to one HTML file."""

import json
import zlib
from base64 import b64encode
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from storecast.core.arrays import Ints
from storecast.core.atomic import replacing
from storecast.core.notes import Note
from storecast.report.blocks import Figure, Section, percent
from storecast.report.catalogue import Catalogue
from storecast.report.charts import TEMPLATE
from storecast.tables.formats import check_report


@dataclass(frozen=True, eq=False)
class Report:
    kind: str
    title: str
    subtitle: str
    sections: Sequence[Section]
    notes: Sequence[Note]
    catalogue: Catalogue
    detailed: Ints
    pages: Iterable[Sequence[Section]]  # of the detailed series, in their order


@dataclass
class _Packer:
    """Arrays as bytes, and each run of dates only once."""

    dates: dict[bytes, tuple[int, list[str]]] = field(default_factory=dict)

    def json(self, value: Any) -> str:
        return json.dumps(value, default=self._array, separators=(",", ":"))

    def _array(self, values: Any) -> Any:
        if values.dtype.kind != "M":
            return {"$floats": b64encode(values.astype("<f4").tobytes()).decode()}
        if (key := values.tobytes()) not in self.dates:
            self.dates[key] = (
                len(self.dates),
                np.datetime_as_string(values, "m" if values.dtype == "M8[h]" else "D").tolist(),
            )
        return {"$dates": self.dates[key][0]}


def write_report(report: Report, path: Path) -> None:
    check_report(path)
    packer, figures = _Packer(), list[Figure]()

    def number_of(figure: Figure) -> int:
        figures.append(figure)
        return len(figures) - 1

    loader = PackageLoader("storecast.report", "assets")
    templates = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.globals |= {"number_of": number_of, "percent": percent, "kind_of": lambda block: type(block).__name__}
    sections = templates.get_template("sections.html")

    def rendered(page: Sequence[Section]) -> tuple[str, list[Figure]]:
        figures.clear()
        return sections.render(sections=page), figures.copy()

    overview, charts = rendered(report.sections)
    pages = {
        row: _packed(packer.json(rendered(page)))
        for row, page in zip(report.detailed.tolist(), report.pages, strict=False)
    }
    shared = {"charts": charts, "index": report.catalogue.index(report.detailed), "hint": report.catalogue.hint}
    data = {"shared": _packed(packer.json(shared | {"template": TEMPLATE})), "pages": pages}
    data["dates"] = _packed(json.dumps([texts for _, texts in packer.dates.values()]))
    html = templates.get_template("report.html").render(
        report=report,
        overview=overview,
        scope=report.catalogue.scope(report.detailed),
        data=json.dumps(data),
        plotly=get_plotlyjs(),
        **{kind: loader.get_source(templates, f"report.{kind}")[0] for kind in ("css", "js")},
    )
    with replacing(path) as scratch:
        scratch.write_text(html, "utf-8")


def _packed(text: str) -> str:
    """As base 64, which cannot end the script that it stands in."""
    return b64encode(zlib.compress(text.encode(), 2)).decode()
