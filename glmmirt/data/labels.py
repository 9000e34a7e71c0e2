"""Values as the labels of levels, and the order of those labels, as in R."""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

# Unicode collation puts these before digits and letters, in this order.
_PUNCTUATION = "\t\n\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$"
_PRIMARY = str.maketrans(
    {char: chr(rank) for rank, char in enumerate(_PUNCTUATION)}
    | {chr(accent): "" for accent in range(0x300, 0x370)}
    | {"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "d"}
)
# Acute, grave, breve, circumflex, caron, ring, diaeresis, double acute, tilde.
_ACCENTS = "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303"
_SECONDARY = str.maketrans(_ACCENTS, "".join(sorted(_ACCENTS)))


def label(value: object) -> str:
    """A value as the name of a level. Whole numbers keep all their digits, whatever their type.

    >>> label(1.0), label(True), label(0.1 + 0.2), label(2**53 + 1)
    ('1', 'TRUE', '0.3', '9007199254740993')
    """
    if type(value) is str:  # a million ids pass through here
        return value
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, float | np.floating):
        number = float(str(value))  # Through text, so that a float32 gains no false digits.
        whole = number.is_integer() and abs(number) < 2**63
        return str(int(number)) if whole else format_number(number)
    return str(value)


def sort_levels(labels: Iterable[str]) -> list[str]:
    """Labels in R's order in an English locale: by letter, then accent, then lower case first.

    >>> sort_levels(["B", "a10", "b", "a2", "A1"])
    ['A1', 'a10', 'a2', 'b', 'B']
    """
    labels = list(labels)
    return [labels[k] for k in collated(labels)]


def collated(labels: Sequence[str]) -> list[int]:
    """The positions of the labels in that order."""
    folded = [unicodedata.normalize("NFD", text.casefold()) for text in labels]
    keys: list[Any] = [text.translate(_PRIMARY) for text in folded]
    if len(set(keys)) < len(keys):  # seldom among ids, which may be a million
        accents = (text.translate(_SECONDARY) for text in folded)
        keys = list(zip(keys, accents, map(str.swapcase, labels), labels, strict=True))
    return sorted(range(len(keys)), key=keys.__getitem__)


def format_number(number: float, digits: int = 15) -> str:
    """A number as R prints it: fixed notation unless scientific is shorter."""
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else "Inf" if number > 0 else "-Inf"
    mantissa, exponent = f"{number:.{digits - 1}e}".split("e")
    mantissa = mantissa.rstrip("0").rstrip(".")
    decimals = max(0, len(mantissa.partition(".")[2]) - int(exponent))
    return min(f"{number:.{decimals}f}", f"{mantissa}e{exponent}", key=len)
