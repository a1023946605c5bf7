"""What a result says about the guesses, repairs and fallbacks behind it."""

from dataclasses import dataclass
from math import floor, log10

EXAMPLES = 3


@dataclass(frozen=True)
class Note:
    kind: str
    message: str
    count: int = 1
    examples: tuple[str, ...] = ()

    def __str__(self) -> str:
        if not self.examples:
            return self.message
        more = ", ..." if self.count > len(self.examples) else ""
        return f"{self.message} ({', '.join(self.examples)}{more})"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 or noun.endswith('s') else 's'}"


def figure(value: float) -> str:
    """At least three significant digits, with no exponent."""
    return f"{value:,.{max(2 - floor(log10(abs(value))), 0)}f}" if abs(value) > 1e-12 else "0"
