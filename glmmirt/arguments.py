"""Checks of the single numbers and words that users pass as arguments."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from glmmirt.errors import GlmmirtError, listing, nearest
from glmmirt.limits import MAX_MAGNITUDE


def is_number(value: Any) -> bool:
    """Whether this is a real number of a usable size. True and False are not."""
    if not isinstance(value, Real) or isinstance(value, bool):
        return False
    return abs(int(value) if isinstance(value, Integral) else float(value)) <= MAX_MAGNITUDE


def number(value: Any, name: str) -> float | None:
    """An argument that is a finite number, or absent."""
    if value is None:
        return None
    if not is_number(value):
        raise GlmmirtError(f"{name} must be a finite number, not {value!r}.")
    return float(value)


def whole(value: Any, name: str, least: int = 1, most: int | None = None, bound: str = "") -> int:
    """An argument that counts something. `bound` says where `most` comes from.

    >>> whole(40, "max_items", most=30, bound="the bank's size")
    Traceback (most recent call last):
    glmmirt.errors.GlmmirtError: max_items must be a whole number from 1 to 30 (the bank's size),
    not 40.
    """
    count = int(value) if is_number(value) and isinstance(value, Integral) else None
    if count is None or count < least or (most is not None and count > most):
        reach = f"of at least {least}" if most is None else f"from {least} to {most:,}"
        reach += f" ({bound})" if bound else ""
        raise GlmmirtError(f"{name} must be a whole number {reach}, not {value!r}.")
    return count


def choice(value: object, choices: Collection[str], what: str) -> str:
    """The one of `choices` that an argument names, in any letter case."""
    for own in choices:
        if own.casefold() == str(value).strip().casefold():
            return own
    raise GlmmirtError(
        f"There is no {what} '{value}'.{nearest(str(value), choices)} "
        f"Choose from {listing(choices, 9)}."
    )
