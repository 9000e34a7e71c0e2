"""Items as the columns of a table, and back.

    irt               P = c + (d - c) F(D a (theta - b));  b_k = (tau_k - intercept) / (D a)
    slope-intercept   F(slope * theta + intercept)
    factor            y* = loading * theta + error, of variance 1, cut at `threshold`

An ordinal item's b_k belongs to the step into category k. It is missing if that category is
unused, and -inf if it is the item's lowest. `columns` accepts complex input, for derivatives.
"""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from glmmirt.arrays import Array
from glmmirt.errors import GlmmirtError, listing, nearest
from glmmirt.families import ABSENT, Family
from glmmirt.families.family import ORDINAL
from glmmirt.families.ordinal import threshold_constants
from glmmirt.measurement.items import Items

FORMS = ("irt", "slope-intercept", "factor")
OGIVE = {"logit": 1.702, "probit": 1.0}  # the D that brings a link close to the normal ogive


def _numbered(name: str, values: Array, always: bool = False) -> dict[str, Array]:
    if len(values) == 1 and not always:
        return {name: values[0]}
    return {f"{name}{k}": row for k, row in enumerate(values, 1)}


def _length(slopes: Array) -> Array:
    """The length of each item's slopes; the slope itself, with its sign, if it has only one."""
    single = (slopes.real != 0).sum(0) <= 1
    return np.where(single, slopes.sum(0), np.sqrt((slopes**2).sum(0)))


def _steps(items: Items) -> tuple[Array, Array]:
    """The intercept of each step, and the number of categories that it climbs."""
    possible, tau = items.possible, items.thresholds
    lowest = possible.argmax(0)
    category = np.arange(len(possible))[:, None]
    climb = category[1:] - np.maximum.accumulate(np.where(possible, category, 0))[:-1]
    own = items.offset - (tau - ABSENT * np.round(tau.real / ABSENT))
    own = np.where(category[1:] == lowest, np.inf, own)
    return np.where(possible[1:] & items.ordinal, own, np.nan), climb


def columns(items: Items, form: str, scale: float, covariance: Array) -> dict[str, Array]:
    """The items in one of `FORMS`. `scale` is D, and `covariance` is the traits'."""
    if form not in FORMS:
        raise GlmmirtError(
            f"There is no form {form!r}.{nearest(form, FORMS)} Choose from {listing(FORMS)}."
        )
    family, slopes = items.family, items.slopes
    intercepts = (
        {"": np.where(items.ordinal, np.nan, items.offset)} if not items.ordinal.all() else {}
    )
    if family.thresholds:
        steps, climb = _steps(items)
        if form == "slope-intercept":  # an adjacent item's are log P(k) / P(lowest) at theta = 0
            finite = np.isfinite(steps)
            summed = np.where(finite, (np.where(finite, steps, 0) * climb).cumsum(0), steps)
            steps = np.where(items.kinds == "adjacent", summed, steps)
        intercepts |= _numbered("", steps, always=True)

    def divided(name: str, by: Array) -> dict[str, Array]:
        return {name + k: np.where(np.isinf(v), -v.real, -v / by) for k, v in intercepts.items()}

    with np.errstate(divide="ignore", invalid="ignore"):
        if form == "irt":
            table = _numbered("a", slopes / scale) | divided("b", _length(slopes))
        elif form == "slope-intercept":
            table = _numbered("slope", slopes) | {"intercept" + k: v for k, v in intercepts.items()}
        else:
            if family.link not in OGIVE or "adjacent" in family.kinds:
                raise GlmmirtError(
                    "Only binary and graded items with a logit or probit link have a factor form."
                )
            common = np.einsum("di,de,ei->i", slopes, covariance, slopes)
            sd = np.sqrt(OGIVE[family.link] ** 2 + common)
            table = _numbered("loading", slopes * np.sqrt(np.diag(covariance))[:, None] / sd)
            table |= divided("threshold", sd) | {"communality": common / sd**2}
    if "binomial" in family.kinds and (form == "irt" or family.asymptotes):
        names = "cd" if form == "irt" else ("lower", "upper")
        values = items.extras[:2] if family.asymptotes else np.array([[0.0], [1.0]])
        table |= {k: np.where(items.ordinal, np.nan, v) for k, v in zip(names, values, strict=True)}
    return table


def _read(table: pd.DataFrame, letter: str) -> Array:
    """The columns letter1, letter2, ... as rows."""
    found = sorted(
        int(c[1:]) for c in table.columns if re.fullmatch(letter + "[1-9][0-9]*", str(c))
    )
    if found != list(range(1, len(found) + 1)):
        raise GlmmirtError(f"The columns {letter}1, {letter}2, ... must be numbered without gaps.")
    return np.array([_numbers(table, f"{letter}{k}", np.nan) for k in found]).reshape(
        -1, len(table)
    )


def _numbers(table: pd.DataFrame, name: str, default: float) -> Array:
    if name not in table:
        return np.full(len(table), default)
    try:
        return table[name].to_numpy(float, na_value=default)
    except (TypeError, ValueError):
        raise GlmmirtError(f"The column '{name}' must hold numbers.") from None


def from_table(table: pd.DataFrame, link: str, scale: float, kinds: Array) -> Items:
    """Items from the "irt" form. Without a column for them, a = 1, c = 0 and d = 1."""

    def refuse(bad: Array, fault: str) -> None:
        if bad.any():
            raise GlmmirtError(f"{fault}: {listing(table.index[bad])}.")

    slopes = _read(table, "a")
    slopes = scale * (
        slopes if len(slopes) else _numbers(table, "a", np.nan if "a" in table else 1.0)[None]
    )
    b, steps, ordinal = _numbers(table, "b", np.nan), _read(table, "b"), np.isin(kinds, ORDINAL)
    lower, upper = _numbers(table, "c", 0.0), _numbers(table, "d", 1.0)
    refuse(~np.isfinite(slopes).all(0), "These items need a finite a")
    refuse(
        np.where(ordinal, ~np.isfinite(steps).any(0), ~np.isfinite(b)),
        "These items need a finite b",
    )
    refuse(~((lower >= 0) & (lower < upper) & (upper <= 1)), "These items lack 0 <= c < d <= 1")
    asymptotes = bool((lower > 0).any() or (upper < 1).any())
    refuse(
        (kinds != "binomial") & ((lower > 0) | (upper < 1)),
        "Only binary items have asymptotes, not",
    )

    length = _length(slopes)
    tau = np.full(steps.shape, ABSENT)
    for item in np.flatnonzero(ordinal):
        high = 1 + np.flatnonzero(np.isfinite(steps[:, item]))
        lowest = 1 + np.flatnonzero(steps[:, item] == -np.inf).max(initial=-1)
        tau[:, item] = threshold_constants(np.r_[lowest, high], len(steps), kinds[item])
        own = steps[high - 1, item] * length[item]
        tau[lowest : high[-1], item] += np.repeat(own, np.diff(np.r_[lowest, high]))
        if kinds[item] == "cumulative":
            refuse(
                (np.arange(len(table)) == item) & (np.diff(own) <= 0).any(),
                "A graded item's a * b must rise",
            )
    distinct = tuple(dict.fromkeys(kinds.tolist()))
    family = Family(distinct, link, asymptotes, len(steps) * bool(ordinal.any()))
    extras = [lower, upper] * asymptotes + list(tau[: family.thresholds])
    extras += [np.array([distinct.index(kind) for kind in kinds], float)] * (len(distinct) > 1)
    return Items(
        family, np.where(ordinal, 0, -b * length), np.reshape(extras, (-1, len(table))), slopes
    )


def from_mirt(table: pd.DataFrame, kind: str) -> pd.DataFrame:
    """mirt's slope-intercept columns in the "irt" form."""
    slopes, steps = _read(table, "a"), _read(table, "d")
    if not len(slopes) or not (len(steps) or "d" in table):
        raise GlmmirtError("mirt's table has the slope a1, and the intercept d or d1, d2, ...")
    if kind == "adjacent":
        steps = np.diff(steps, axis=0, prepend=0)
    length = _length(slopes)
    found = _numbered("a", slopes) | _numbered("b", -steps / length, always=True)
    if "d" in table:
        found["b"] = -_numbers(table, "d", np.nan) / length
    return pd.DataFrame(
        found | {"c": _numbers(table, "g", 0.0), "d": _numbers(table, "u", 1.0)}, table.index
    )


def as_table(
    found: dict[str, Array], items: Items, labels: pd.Index, traits: list[str], scale: float
) -> pd.DataFrame:
    """Columns as a frame that remembers what `ItemBank` needs to read it back."""
    table, family = pd.DataFrame(found, labels), items.family
    table.attrs = {"link": family.link, "D": scale, "traits": traits}
    if len(family.kinds) > 1:
        table["family"] = items.kinds
    else:
        table.attrs["family"] = family.kinds[0]
    return table
