"""Items as the columns of a table.

    irt               P = c + (d - c) F(D a (theta - b));  b_k = (tau_k - intercept) / (D a)
    slope-intercept   F(slope * theta + intercept)
    factor            y* = loading * theta + error, of variance 1, cut at `threshold`

An ordinal item's b_k belongs to the step into category k. It is missing if that category is
unused, and -inf if it is the item's lowest. `columns` accepts complex input, for derivatives.
"""

from __future__ import annotations

from numbers import Real

import numpy as np
import pandas as pd

from glmmirt.arrays import Array
from glmmirt.errors import GlmmirtError, listing, nearest
from glmmirt.families import ABSENT
from glmmirt.families.links import OGIVE
from glmmirt.measurement.items import Items, Labels

FORMS = ("irt", "slope-intercept", "factor")


def require_scale(scale: float) -> None:
    """Refuse a D that is not a positive number."""
    if not isinstance(scale, Real) or not 0 < scale < np.inf:
        raise GlmmirtError(f"D must be a positive number, not {scale!r}.")


def numbered(name: str, values: Array, always: bool = False) -> dict[str, Array]:
    """Rows as the columns name1, name2, ...; a single one is plain `name` unless `always`."""
    if len(values) == 1 and not always:
        return {name: values[0]}
    return {f"{name}{k}": row for k, row in enumerate(values, 1)}


def length(slopes: Array) -> Array:
    """The length of each item's slopes; the slope itself, with its sign, if it has only one."""
    single = (slopes.real != 0).sum(0) <= 1
    return np.where(single, slopes.sum(0), np.sqrt((slopes**2).sum(0)))


def _steps(items: Items) -> tuple[Array, Array]:
    """The intercept of each step, and the number of categories that it climbs."""
    possible, tau = items.possible, items.thresholds
    lowest = possible.argmax(0)
    category = np.arange(len(possible))[:, None]
    climb = category[1:] - np.maximum.accumulate(np.where(possible, category, 0))[:-1]
    # A threshold beside an unused category carries a multiple of ABSENT.
    own = items.offset - (tau - ABSENT * np.round(tau.real / ABSENT))
    own = np.where(category[1:] == lowest, np.inf, own)
    return np.where(possible[1:] & items.ordinal, own, np.nan), climb


def columns(items: Items, form: str, scale: float, covariance: Array) -> dict[str, Array]:
    """The items in one of `FORMS`. `scale` is D, and `covariance` is the traits'."""
    if form not in FORMS:
        raise GlmmirtError(
            f"There is no form {form!r}.{nearest(form, FORMS)} Choose from {listing(FORMS)}."
        )
    require_scale(scale)
    family, intercepts = items.family, _intercepts(items, summed=form == "slope-intercept")
    if form == "irt":
        table = numbered("a", items.slopes / scale)
        table |= _locations("b", intercepts, length(items.slopes))
    elif form == "slope-intercept":
        table = numbered("slope", items.slopes)
        table |= {f"intercept{k}": values for k, values in intercepts.items()}
    else:
        table = _factor_form(items, intercepts, covariance)
    if "binomial" in family.kinds and (form == "irt" or family.asymptotes):
        names = ("c", "d") if form == "irt" else ("lower", "upper")
        asymptotes = items.extras[:2] if family.asymptotes else (0.0, 1.0)
        for name, values in zip(names, asymptotes, strict=True):
            table[name] = np.where(items.ordinal, np.nan, values)
    return table


def _intercepts(items: Items, summed: bool) -> dict[str, Array]:
    """By the suffix of their columns: "" for binary items and counts, and "1", "2", ... for steps.

    With `summed`, an adjacent item's are log P(k) / P(lowest) at theta = 0, as in mirt.
    """
    found = {} if items.ordinal.all() else {"": np.where(items.ordinal, np.nan, items.offset)}
    if not items.family.thresholds:
        return found
    steps, climb = _steps(items)
    if summed:
        finite = np.isfinite(steps)
        totals = (np.where(finite, steps, 0) * climb).cumsum(0)
        steps = np.where(finite & (items.kinds == "adjacent"), totals, steps)
    return found | numbered("", steps, always=True)


def _locations(name: str, intercepts: dict[str, Array], unit: Array) -> dict[str, Array]:
    """-intercept / unit. The mark of an item's lowest category stays -inf, whatever the sign."""
    with np.errstate(divide="ignore", invalid="ignore"):  # a slope may be 0
        return {name + k: np.where(np.isinf(v), -v.real, -v / unit) for k, v in intercepts.items()}


def _factor_form(items: Items, intercepts: dict[str, Array], covariance: Array) -> dict[str, Array]:
    family, slopes = items.family, items.slopes
    if family.link not in OGIVE or "adjacent" in family.kinds:
        raise GlmmirtError(
            "Only binary and graded items with a logit or probit link have a factor form."
        )
    common = np.einsum("di,de,ei->i", slopes, covariance, slopes)
    sd = np.sqrt(OGIVE[family.link] ** 2 + common)
    loadings = numbered("loading", slopes * np.sqrt(np.diag(covariance))[:, None] / sd)
    return loadings | _locations("threshold", intercepts, sd) | {"communality": common / sd**2}


def as_table(found: dict[str, Array], items: Items, labels: Labels, scale: float) -> pd.DataFrame:
    """Columns as a frame that remembers, in plain data, what `ItemBank` needs to read it back."""
    table, family = pd.DataFrame(found, labels.items.copy()), items.family
    table.attrs = {
        "link": family.link,
        "D": scale,
        "traits": list(labels.traits),
        "columns": dict(labels.columns),
        "codings": {key: [c.labels, c.also_last] for key, c in labels.codings.items()},
    }
    if len(family.kinds) > 1:
        table["family"] = items.kinds
    else:
        table.attrs["family"] = family.kinds[0]
    return table
