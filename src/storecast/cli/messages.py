"""Notes and errors, on stderr."""

import re
import sys


def inert(text: object) -> str:
    """Users' labels may hold control characters, which a terminal would obey."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "\ufffd", str(text))


def say(kind: str, message: object) -> None:
    print(f"{kind}: {inert(message)}", file=sys.stderr)
