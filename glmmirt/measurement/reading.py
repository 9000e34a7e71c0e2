"""Items from a table in the "irt" form of `parametrization`, in mirt's, or of a factor."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.arguments import choice
from glmmirt.arrays import Array
from glmmirt.data.labels import label
from glmmirt.data.responses import Coding
from glmmirt.errors import GlmmirtError, listing
from glmmirt.families import ABSENT, Family
from glmmirt.families.family import ORDINAL
from glmmirt.families.links import LINKS, OGIVE
from glmmirt.families.ordinal import threshold_constants
from glmmirt.formula.request import FAMILIES
from glmmirt.measurement.bank_tables import MIRT_PARAMETER, PARAMETER, attributes, by_item
from glmmirt.measurement.factoring import to_ogive
from glmmirt.measurement.items import Items, Labels
from glmmirt.measurement.parametrization import length, numbered, require_scale
from glmmirt.measurement.uncertainty import Uncertainty

MODELS = {"grm": "cumulative", "gpcm": "adjacent", "pcm": "adjacent", "rsm": "adjacent"}


def read_table(table: pd.DataFrame, link: str, scale: float, family: Any) -> tuple[Items, Labels]:
    """The items and their labels. Without a column for them, a = 1, c = 0 and d = 1."""
    located = "b" in table or "b1" in table
    if "g" in table or "u" in table or ("a1" in table and not located):
        raise GlmmirtError(
            "These are mirt's columns, in which d is an intercept. Use ItemBank.from_mirt."
        )
    if not located:
        raise GlmmirtError("A bank needs a table in the layout of item_params(), with a column b.")
    if "a" in table and "a1" in table:
        raise GlmmirtError("The table has both a and a1. Several traits have a1, a2, ...")
    require_scale(scale)
    kinds = _kinds(table, family, _series(table, "b"))
    link = _link(link, kinds)
    for key, value in (("link", link), ("D", scale)):
        if table.attrs.get(key, value) != value:
            raise GlmmirtError(
                f"This table was made with {key}={table.attrs[key]!r}. Pass that here too."
            )
    items = _items(table, link, scale, kinds)
    return items, _labels(table, items)


def read_errors(table: pd.DataFrame, scale: float) -> Uncertainty:
    """What the columns `a_se`, `b_se`, ... say."""
    errors = {}
    for column in table.columns:
        if (found := PARAMETER.fullmatch(str(column))) and found[2]:
            own = _numbers(table, column)
            _refuse(table, (own < 0) | np.isinf(own), f"These items have an impossible {column}")
            own = np.where(np.isfinite(_numbers(table, found[1])), own, np.nan)
            errors[found[1]] = own * scale if column.startswith("a") else own
    return Uncertainty.of(errors)


def from_mirt(table: Any, family: str | None) -> pd.DataFrame:
    """mirt's columns in the "irt" form, with a column `family`, and any others as they are."""
    table = by_item(table)
    if "b" in table or "b1" in table:  # IRTpars = TRUE
        if "c" in table:
            raise GlmmirtError("mirt's rating scale items, with a column c, cannot be read.")
        table = table.rename(columns={"g": "c", "u": "d"})
        return table if family is None else table.assign(family=family)
    slopes, steps = _series(table, "a"), _series(table, "d")
    if not len(slopes) or not (len(steps) or "d" in table):
        raise GlmmirtError("mirt's table has the slope a1, and the intercept d or d1, d2, ...")
    partial_credit = ~np.isnan(_numbers(table, "ak0"))
    implied = dict(
        zip(table.index, np.where(partial_credit, "adjacent", "cumulative"), strict=True)
    )
    kinds = _kinds(table, family or implied, steps)
    scoring = _series(table, "ak")
    nominal = (np.abs(scoring - np.arange(1, len(scoring) + 1)[:, None]) > 0).any(0)
    _refuse(table, nominal, "Nominal items, whose ak are not 0, 1, 2, ..., cannot be read")
    unit = length(slopes)
    _refuse(table, unit == 0, "These items have a slope of 0, and so no difficulty")
    steps = np.where(kinds == "adjacent", np.diff(steps, axis=0, prepend=0), steps)
    columns = numbered("a", slopes) | numbered("b", -steps / unit, always=True)
    columns["b"] = -_numbers(table, "d") / unit
    columns |= {"c": _numbers(table, "g", 0.0), "d": _numbers(table, "u", 1.0), "family": kinds}
    return pd.DataFrame(columns, table.index).join(attributes(table, MIRT_PARAMETER))


def from_factors(table: Any, link: str | None) -> pd.DataFrame:
    """One factor's loadings and thresholds in the "irt" form, with the link among its `attrs`."""
    table = by_item(table)
    link = choice(link or table.attrs.get("link", "logit"), OGIVE, "link with a factor form")
    cuts = table.filter(regex=r"^threshold\d*$").columns
    if "loading" not in table or cuts.empty:
        raise GlmmirtError("The table needs the columns loading and threshold, of one factor.")
    loadings = _numbers(table, "loading")
    _refuse(table, ~(np.abs(loadings) < 1), "These items need a loading between -1 and 1")
    a, b = to_ogive(loadings, np.column_stack([_numbers(table, name) for name in cuts]))
    items = pd.DataFrame(b, table.index, cuts.str.replace("threshold", "b")).assign(
        a=a * OGIVE[link], c=_numbers(table, "lower", 0.0), d=_numbers(table, "upper", 1.0)
    )
    items.attrs = {**table.attrs, "link": link, "D": 1.0}
    return items


def _refuse(table: pd.DataFrame, faulty: Array | np.bool_, fault: str) -> None:
    if np.any(faulty):
        raise GlmmirtError(f"{fault}: {listing(table.index[faulty])}.")


def _numbers(table: pd.DataFrame, name: str, default: float = np.nan) -> Array:
    """A column, with `default` where it is absent or has gaps."""
    if name not in table:
        return np.full(len(table), default)
    try:
        return table[name].to_numpy(float, na_value=default)
    except (TypeError, ValueError):
        words = table[name].notna() & pd.to_numeric(table[name].astype(str), errors="coerce").isna()
        raise GlmmirtError(
            f"The column '{name}' must hold numbers. See the items {listing(table.index[words])}."
        ) from None


def _series(table: pd.DataFrame, stem: str) -> Array:
    """The columns stem1, stem2, ... as rows."""
    found = {name for name in table.columns if re.fullmatch(stem + "[1-9][0-9]*", str(name))}
    names = [f"{stem}{k + 1}" for k in range(len(found))]
    if found != set(names):
        raise GlmmirtError(f"The columns {stem}1, {stem}2, ... must be numbered without gaps.")
    return np.array([_numbers(table, name) for name in names]).reshape(-1, len(table))


def _kinds(table: pd.DataFrame, family: Any, steps: Array) -> Array:
    """The name of each item's distribution. Those with any `steps` are ordinal."""
    stepped = np.any(~np.isnan(steps), axis=0)
    if family is None:
        family = table["family"] if "family" in table else table.attrs.get("family")
    if hasattr(family, "items"):
        by_label = {label(item): own for item, own in family.items()}
        given = [by_label.get(label(item)) for item in table.index]
    else:
        given = [family] * len(table)
    names = ["binomial" if pd.isna(own) is True else str(own).casefold() for own in given]
    kinds = np.array([MODELS.get(name, name) for name in names])
    for kind in kinds[~np.isin(kinds, FAMILIES)]:
        raise GlmmirtError(f"There is no family '{kind}'. Choose from {listing(FAMILIES)}.")
    _refuse(
        table,
        stepped & ~np.isin(kinds, ORDINAL),
        "Graded and partial-credit items have the same columns. Give family='cumulative' or "
        "family='adjacent' for these",
    )
    return np.where(stepped | (kinds == "poisson"), kinds, "binomial")


def _link(link: str, kinds: Array) -> str:
    if "poisson" in kinds:
        if (kinds != "poisson").any():
            raise GlmmirtError("Counts cannot be mixed with categories in one bank.")
        return "log"
    allowed = ["logit"] if "adjacent" in kinds else list(LINKS)
    if link not in allowed:
        raise GlmmirtError(f"These items have no link {link!r}. Choose from {listing(allowed)}.")
    return link


def _items(table: pd.DataFrame, link: str, scale: float, kinds: Array) -> Items:
    slopes = _series(table, "a")
    if not len(slopes):
        slopes = _numbers(table, "a", np.nan if "a" in table else 1.0)[None]
    _refuse(table, ~np.isfinite(slopes).all(0), "These items need a finite a")
    slopes, ordinal = scale * slopes, np.isin(kinds, ORDINAL)
    b, steps = _numbers(table, "b"), _series(table, "b")
    located = np.where(ordinal, np.isfinite(steps).any(0), np.isfinite(b))
    _refuse(table, ~located, "These items need a finite b")
    _refuse(table, ordinal & np.isfinite(b), "An item has either b or b1, b2, ..., but both are in")

    asymptotes = _asymptotes(table, kinds)
    thresholds = _thresholds(table, steps, length(slopes), kinds) if ordinal.any() else []
    distinct = tuple(dict.fromkeys(kinds.tolist()))
    extras = [*asymptotes, *thresholds]
    if len(distinct) > 1:
        extras.append(np.array([distinct.index(kind) for kind in kinds], float))
    family = Family(distinct, link, bool(asymptotes), len(thresholds))
    offset = -np.where(ordinal, 0, b) * length(slopes)
    return Items(family, offset, np.reshape(extras, (-1, len(table))), slopes)


def _asymptotes(table: pd.DataFrame, kinds: Array) -> list[Array]:
    """c and d, or nothing if no item has either."""
    lower, upper = _numbers(table, "c", 0.0), _numbers(table, "d", 1.0)
    _refuse(table, (lower < 0) | (lower >= upper) | (upper > 1), "These items lack 0 <= c < d <= 1")
    present = (lower > 0) | (upper < 1)
    _refuse(table, present & (kinds != "binomial"), "Only binary items have asymptotes, not")
    return [lower, upper] if present.any() else []


def _thresholds(table: pd.DataFrame, steps: Array, unit: Array, kinds: Array) -> list[Array]:
    """Each threshold of every item, with the constants that rule out unused categories."""
    tau, disordered = np.full(steps.shape, ABSENT), np.zeros(len(table), bool)
    for item in np.flatnonzero(np.isin(kinds, ORDINAL)):
        b = steps[:, item]
        lowest = 1 + np.flatnonzero(b == -np.inf).max(initial=-1)
        used = np.r_[lowest, 1 + np.flatnonzero(np.isfinite(b))]
        own = b[np.isfinite(b)] * unit[item]
        falling = kinds[item] == "cumulative" and (np.diff(own) <= 0).any()
        disordered[item] = falling or used[1] < lowest
        if not disordered[item]:
            tau[:, item] = threshold_constants(used, len(b), kinds[item])
            tau[lowest : used[-1], item] += np.repeat(own, np.diff(used))
    _refuse(table, disordered, "A graded item's a * b must rise")
    return list(tau)


def _labels(table: pd.DataFrame, items: Items) -> Labels:
    """The labels, with what a table from a fit remembers as far as its columns still fit that."""
    dims, traits = len(items.slopes), table.attrs.get("traits", ())
    if len(traits) != dims:
        traits = ["theta"] if dims == 1 else [f"theta{d + 1}" for d in range(dims)]
    codings = {key: Coding(*map(tuple, own)) for key, own in table.attrs.get("codings", {}).items()}
    if "ordered" in codings and len(codings["ordered"].labels) != items.family.thresholds + 1:
        del codings["ordered"]
    columns, left_out = dict(table.attrs.get("columns", {})), table.attrs.get("left_out", ())
    elsewhere = table.attrs.get("elsewhere", ())
    return Labels(table.index.copy(), list(traits), codings, columns, left_out, elsewhere)
