"""Columns of numbers, and short names, as R prints them."""

from __future__ import annotations

from typing import Any

import numpy as np

from glmmirt.arrays import Array
from glmmirt.data.labels import format_number

LEGEND = "Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"
_STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))


def with_decimals(values: Any, decimals: int, style: str = "f") -> list[str]:
    """Each value to this many places."""
    return [
        f"{value:z.{decimals}{style}}" if np.isfinite(value) else format_number(value)
        for value in np.asarray(values, float)
    ]


def with_digits(values: Any, digits: int = 4) -> list[str]:
    """Like R's `format`: one layout for all, in which each has `digits` significant digits.

    >>> with_digits([1.79436, 0.24526]), with_digits([1.0, 2.5]), with_digits([1.0, 2e-9])
    (['1.7944', '0.2453'], ['1.0', '2.5'], ['1e+00', '2e-09'])
    """
    values, places, decimals = np.asarray(values, float), 0, 0
    for value in np.abs(values[np.isfinite(values)]):
        mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
        own = len(mantissa[2:].rstrip("0"))
        places, decimals = max(places, own), max(decimals, own - int(exponent))
    layouts = with_decimals(values, decimals), with_decimals(values, places, "e")
    return min(layouts, key=lambda texts: max(map(len, texts), default=0))


def estimates_and_errors(estimates: Array, errors: Array) -> tuple[list[str], list[str]]:
    """Both in one layout, with four digits in the smallest of them."""
    both = np.r_[estimates, errors]
    smallest = np.abs(both[np.isfinite(both) & (both != 0)]).min(initial=1e3)
    texts = with_digits(both.round(max(1, 3 - int(np.floor(np.log10(smallest))))))
    return texts[: len(estimates)], texts[len(estimates) :]


def p_values(p: Array) -> list[str]:
    """Like R's `format.pval`, which lays out the small ones apart from the rest.

    >>> p_values(np.array([0.623243, 0.000629, 3.81e-05, 1e-30]))
    ['0.623243', '0.000629', '3.81e-05', '< 2e-16']
    """
    texts, tiny = np.full(p.size, "", object), p < np.finfo(float).eps
    for group in (p >= 1e-4, (p < 1e-4) & ~tiny):
        texts[group] = with_digits(p[group], 3)
    texts[tiny] = "< 2e-16" if max(map(len, texts), default=0) > 6 else "<2e-16"
    return texts.tolist()


def stars(p: float) -> str:
    """The code of `LEGEND`."""
    return next((code for level, code in _STARS if p <= level), "")


def abbreviated(name: str, length: int) -> str:
    """Drop vowels, then other small letters, then the rest, from the right.

    >>> abbreviated("(Intercept)", 6), abbreviated("btypescold", 6)
    ('(Intr)', 'btypsc')
    """
    letters = list(name)
    for spare in (lambda c: c in "aeiou", str.islower, lambda c: True):
        for at in range(len(letters) - 1, 0, -1):
            if len(letters) > length and spare(letters[at]):
                del letters[at]
    return "".join(letters)
