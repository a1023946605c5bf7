"""Numbers as they are typed into the pages, which write them with a decimal point."""

import re

from storecast.core.errors import InputError


def typed_number(text: str) -> float:
    plain = re.sub(r"[\s']", "", text).replace("−", "-")
    if re.fullmatch(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?", plain):
        plain = plain.replace(",", "")
    elif re.fullmatch(r"[+-]?\d+,\d+", plain):
        plain = plain.replace(",", ".")
    elif re.fullmatch(r"[+-]?[1-9]\d{0,2}\.\d{3}", plain):
        raise InputError(f"{text} could be thousands or decimals.", f"Write {plain.replace('.', '')} or {plain}0.")
    if not re.fullmatch(r"[+-]?(\d{1,18}\.?\d*|\.\d+)", plain):
        raise InputError(f"{text or 'Nothing'} is not a number.", "Write one such as 1200 or 1.5.")
    return float(plain)
