"""The one error that is the user's to fix."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any


class InputError(ValueError):
    """Bad data or a bad option. The message says what is wrong and where, and the remedy what to do."""

    def __init__(self, problem: str, remedy: str = "") -> None:
        super().__init__(f"{problem}\n  {remedy}" if remedy else problem)
        self.problem = problem

    def __reduce__(self) -> Any:
        """From a worker it comes back as the plain kind, since others make their messages from other arguments."""
        return InputError, tuple(str(self).split("\n  ", 1))


class NothingLeft(InputError):
    """No sales are left to work on. For one partition among others, that is no fault."""


class NoRows(NothingLeft):
    """A table with a header at most: a fault in the sales, but a fair list of events or disruptions."""

    def __init__(self, name: str) -> None:
        super().__init__(f"{name} has no rows under its header.", "Check that the export finished.")


def suggest(name: str, choices: Iterable[str]) -> str:
    """The remedy for a name that is not among the choices."""
    by_spelling = {choice.casefold(): choice for choice in choices}
    if close := get_close_matches(name.casefold(), by_spelling, n=1):
        return f"Did you mean {by_spelling[close[0]]}?"
    names = list(by_spelling.values())
    if not names:
        return "There is none to choose from."
    return f"Choose from {', '.join(names[:20])}{', ...' if len(names) > 20 else '.'}"
