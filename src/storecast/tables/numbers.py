"""Columns of numbers, however they are punctuated."""

import re
import unicodedata

import numpy as np
import polars as pl

from storecast.core.arrays import Floats
from storecast.core.errors import InputError
from storecast.tables.log import Log
from storecast.tables.table import Table

EMPTY = frozenset(
    {"", "-", "--", "–", "—", ".", "..", "?", "n/a", "n.a.", "na", "nan", "null", "none", "missing", "k.a.", "\\n"}
    | {"#n/a", "#nv", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
YES_NO = dict.fromkeys(("true", "yes", "y", "ja", "oui", "si", "wahr", "vrai", "open"), "1") | dict.fromkeys(
    ("false", "no", "n", "nein", "non", "falsch", "faux", "closed"), "0"
)
# Any other letters beside a number, as in 12O or 5k, are a mistake or a multiplier, and are not passed over.
_UNIT = (
    r"[a-z]{0,3}[$€£¥₹₩₽₺₪฿₫₱]|%|eur|usd|gbp|chf|jpy|cny|inr|idr|brl|cad|aud|nzd|sek|nok|dkk|pln|czk|huf|ron|mxn|zar"
    r"|kr\.?|zł|kč|ft|rp\.?|rs\.?|fr\.?|円|元|kg|g|t|lbs?|l|ltr|litres?|liters?|gal|m3|pcs?\.?|units?|stk\.?|ea"
)
_NUMBER = (
    rf"^(?P<open>\()?(?P<sign>[-+])? ?(?P<before>{_UNIT})? ?(?P<inner>[-(])? ?"
    r"(?P<digits>\d(?:[\d.,' ]*\d)?[.,]?|[.,]\d+)(?P<power>e[-+]?\d+)?"
    rf"(?P<close>\))? ?(?P<after>{_UNIT})?(?P<end>[-)])?$"
)


def is_empty(text: str) -> bool:
    return text.strip().casefold() in EMPTY


def looks_like_number(text: str) -> bool:
    plain = unicodedata.normalize("NFKC", text).strip().casefold().replace("−", "-").replace("’", "'")
    found = re.match(_NUMBER, plain)
    return bool(found and any(re.match(_grouped(mark), found["digits"]) for mark in ".,"))


def is_numeric(table: Table, name: str, yes_no: bool = False) -> bool:
    dtype = table.column(name).dtype
    if dtype.is_numeric() or dtype == pl.Boolean or dtype.is_temporal():
        return dtype.is_numeric() or (dtype == pl.Boolean and yes_no)
    cells = [text for text in table.sample(name) if not is_empty(text)]
    numeric = sum(looks_like_number(text) or (yes_no and text.casefold() in YES_NO) for text in cells)
    return numeric > len(cells) / 2 or not cells


def read_numbers(table: Table, name: str, log: Log, yes_no: bool = False, infinite: bool = False) -> Floats:
    """A value for each row, NaN where the cell is empty. `infinite` lets infinities pass."""
    column = table.column(name)
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        numbers, wrong = column.cast(pl.Float64), column.cast(pl.Float64).is_infinite()
    elif column.dtype == pl.String:
        numbers, wrong = _parse(column, _decimal(table, column.name, log), yes_no)
    else:
        texts, codes = table.distinct(name)
        numbers, wrong = (
            each.gather(codes) for each in _parse(texts.cast(pl.String), _decimal(table, name, log), yes_no)
        )
    if infinite:
        wrong &= ~numbers.is_infinite().fill_null(False)
    if wrong.any():
        row = int(wrong.arg_true()[0])
        header = table.headers.values[table.headers.codes[row]] if table.headers and not yes_no else column.name
        raise InputError(
            f"{table.place(row)}, column {header}: '{str(column[row])[:40]}' is not a number like the others.",
            "Correct it, or leave the cell empty.",
        )
    return np.asarray(numbers.to_numpy())


def _parse(texts: pl.Series, decimal: str, yes_no: bool) -> tuple[pl.Series, pl.Series]:
    """The numbers, and which cells are neither a number nor empty."""
    text = pl.col("text")
    plain = text if decimal == "." else pl.when(~text.str.contains(".", literal=True)).then(text.str.replace(",", "."))
    numbers = _streamed(texts, plain.cast(pl.Float64, strict=False)).to_series()
    wrong = numbers.is_infinite().fill_null(False)
    if numbers.null_count() == texts.null_count():
        return numbers, wrong

    rows = (numbers.is_null() & texts.is_not_null()).arg_true()
    plain = text.str.normalize("NFKC").str.strip_chars().str.to_lowercase().str.replace_many({"−": "-", "’": "'"})
    # 12,- is twelve and no cents, and a currency's sign with a dash is an accountant's zero.
    plain = plain.str.replace(r"(\d)[.,][-–]+", "$1").str.replace(r"^(?:\p{Sc} *-|- *\p{Sc})$", "0")
    plain = plain.replace(YES_NO) if yes_no else plain
    parts = _streamed(texts.gather(rows), plain.is_in(EMPTY).alias("empty"), plain.str.extract_groups(_NUMBER)).unnest(
        "text"
    )
    digits, unit = pl.col("digits"), pl.coalesce("before", "after")
    bare = digits.str.replace_all(rf"[^\d{decimal}]", "").str.replace(",", ".") + pl.col("power").fill_null("")
    negative = pl.any_horizontal(pl.col("open", "inner", "end").is_not_null(), pl.col("sign").eq_missing("-"))
    value = bare.cast(pl.Float64, strict=False) * (1 - 2 * negative) / (1 + 99 * unit.eq_missing("%"))
    same_unit = (unit == unit.drop_nulls().mode().sort().first()).fill_null(True)
    parsed = parts.select(pl.when(digits.str.contains(_grouped(decimal)) & same_unit).then(value)).to_series()
    return numbers.scatter(rows, parsed), wrong.scatter(rows, ~parsed.is_finite().fill_null(False) & ~parts["empty"])


def _streamed(texts: pl.Series, *columns: pl.Expr) -> pl.DataFrame:
    return texts.to_frame("text").lazy().select(columns).collect(engine="streaming")


def _grouped(decimal: str) -> str:
    """Digits with this decimal mark, in thousands, or in India's lakhs."""
    group = f"[{',' if decimal == '.' else '.'}' ]"
    return rf"^(?:\d*|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}})(?:[{decimal}]\d*)?$"


def _decimal(table: Table, name: str, log: Log) -> str:
    """The decimal mark, which is in doubt only if every punctuated number is like 1.234 or 1,234."""
    column = table.column(name)
    if known := log.options.decimal or log.decimals.get(column.name):
        return known
    mark = _shown(pl.Series(table.sample(name), dtype=pl.String))
    if mark is None:
        texts = column if column.dtype == pl.String else table.distinct(name)[0].cast(pl.String)
        if not len(punctuated := texts.filter(texts.str.contains(r"\d[.,]|[.,]\d"))):
            return "."
        if not (mark := _shown(punctuated)):
            log.guess("decimal", mark := _implied(table, column.name, punctuated))
    if mark == ",":
        log.guess("decimal", mark)
    log.decimals[column.name] = mark
    return mark


def _shown(texts: pl.Series) -> str | None:
    """The mark under which more of these are well formed."""
    digits = texts.str.extract(r"([.,]?\d(?:[\d.,]*\d)?)")
    point, comma = (int(digits.str.contains(_grouped(mark)).sum()) for mark in ".,")
    return None if point == comma else "." if point > comma else ","


def _implied(table: Table, name: str, punctuated: pl.Series) -> str:
    seen, other = (".", ",") if punctuated.str.contains(".", literal=True).any() else (",", ".")
    # Beside 987, 1.234 is over a thousand. Beside 2, it is not.
    bare = [int(text) for text in table.sample(name) if text.isdecimal() and int(text)]
    if len(bare) >= 3 and max(bare) < 1000:
        leading = punctuated.str.extract(r"(\d+)").cast(pl.Int64, strict=False).median()
        if (typical := float(np.median(bare))) >= 100 or typical <= 3 * float(str(leading)):
            return other if typical > 3 * float(str(leading)) else seen
    for column in table.names:
        cells = [text for text in table.sample(column) if looks_like_number(text)]
        if not table.column(column).dtype.is_numeric() and (mark := _shown(pl.Series(cells, dtype=pl.String))):
            return mark
    if table.usual_decimal and not (seen == "." and punctuated.str.contains(r"\p{Sc}").any()):  # money has no mills
        return table.usual_decimal
    raise InputError(
        f"in {table.name}, {name} has numbers like {punctuated[0].strip()}, with decimals or thousands.",
        f"Give the decimal mark: --decimal {seen} or --decimal {other}",
    )
