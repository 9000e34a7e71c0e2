"""The errors that a user can cause, and two helpers for wording them."""

from collections.abc import Iterable
from difflib import get_close_matches


class GlmmirtError(ValueError):
    """A fault in the data, the model or the arguments."""


class FormulaError(GlmmirtError):
    """A fault in a formula. The message points at the place."""


class GlmmirtWarning(UserWarning):
    """A result whose numbers are in doubt. Other findings are in `Fit.diagnostics`."""


def nearest(name: str, choices: Iterable[str]) -> str:
    """A sentence to append that suggests the closest choice, or "" if none is close.

    >>> nearest("gendr", ["item", "Gender"])
    " Did you mean 'Gender'?"
    """
    by_folded: dict[str, str] = {}
    for choice in map(str, choices):
        by_folded.setdefault(choice.casefold(), choice)
    matches = get_close_matches(str(name).casefold(), by_folded, n=1)
    return f" Did you mean '{by_folded[matches[0]]}'?" if matches else ""


def listing(labels: Iterable[object], most: int = 8) -> str:
    """The first `most` labels, and a count of the rest.

    >>> listing("abcde", most=3)
    'a, b, c and 2 more'
    """
    every = list(labels)
    shown = ", ".join(map(str, every[:most]))
    return shown if len(every) <= most else f"{shown} and {len(every) - most:,} more"


def require_among(names: Iterable[str], choices: list[str], what: str) -> None:
    """Refuse a name that is not one of the choices."""
    for name in names:
        if name not in choices:
            raise GlmmirtError(f"There is no {what} '{name}'.{nearest(name, choices)}")
