"""Wald tests of contrasts L g = v among named quantities g, by the delta method.

With C = L J V J' L', the statistic is (L g - v)' C^+ (L g - v), chi-square on the rank of C.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, special

from glmmirt.arrays import Array
from glmmirt.errors import GlmmirtError
from glmmirt.results.estimands import Estimand, estimands
from glmmirt.results.solution import Solution

REDUNDANT = 1e-10  # an eigenvalue of the contrasts' correlations that is 0 but for rounding


@dataclass(frozen=True)
class Contrast:
    """The hypothesis that a weighted sum of quantities has a value."""

    name: str
    terms: list[tuple[float, Estimand]]
    value: float = 0.0


def wald_table(solution: Solution, hypotheses: Any) -> pd.DataFrame:
    """A row for each contrast and, if there are several, a last one for them jointly."""
    contrasts = list(_contrasts(solution, hypotheses))
    if not contrasts:
        raise GlmmirtError("wald needs a hypothesis, such as 'x = 0' or 'b[q1] = b[q2]'.")
    found = [_evaluated(solution, contrast) for contrast in contrasts]
    estimate, jacobian = (np.array(part) for part in zip(*found, strict=True))
    covariance = jacobian @ solution.estimate.covariance @ jacobian.T
    gap, se = estimate - [c.value for c in contrasts], np.sqrt(np.maximum(np.diag(covariance), 0))
    for contrast, own, spread in zip(contrasts, gap, se, strict=True):
        if not spread > 0 and (abs(own) > 1e-8 or not se.any()):
            raise GlmmirtError(f"'{contrast.name}' has no Wald test: the model fixes its value.")
    free = se > 0
    se = np.where(free, se, np.nan)
    z = gap / se
    columns = {"estimate": estimate, "se": se, "z": z, "chisq": z**2, "df": free.astype(int)}
    table = pd.DataFrame(columns, pd.Index([c.name for c in contrasts], name="hypothesis"))
    if len(contrasts) > 1:
        joint = _joint(z[free], (covariance / se / se[:, None])[np.ix_(free, free)])
        table = pd.concat([table, pd.DataFrame(joint, pd.Index(["joint"], name="hypothesis"))])
    return table.assign(p=special.chdtrc(table["df"], table["chisq"]))


def wald_intervals(solution: Solution, wanted: dict[str, Estimand], tails: Array) -> Array:
    """Normal intervals, on a scale that has no limits: log, Fisher's z or logit."""
    ends = np.full((len(wanted), 2), np.nan)
    for row, estimand in enumerate(wanted.values()):
        if estimand.fault(solution):
            continue
        value, gradient = estimand.ratio(solution.estimate.x)
        own = np.flatnonzero(gradient)
        variance = gradient[own] @ solution.estimate.covariance[np.ix_(own, own)] @ gradient[own]
        if not variance > 0:
            continue
        reach = np.sqrt(variance) * special.ndtri(tails)
        with np.errstate(all="ignore"):  # near a limit the other end is infinite
            if estimand.kind == "sd" or (estimand.kind, estimand.quantity.steps) == (
                "real",
                ("log",),
            ):
                ratio = value * np.exp(reach / value)
            elif estimand.kind == "cor":
                ratio = np.tanh(np.arctanh(value) + reach / (1 - value**2))
            elif estimand.kind == "probability":
                ratio = special.logit(value) + reach / (value * (1 - value))
                if estimand.quantity.steps == ("logit",):  # the way back would lose its digits
                    ends[row] = ratio
                    continue
                ratio = special.expit(ratio)
            else:
                ratio = value + reach
        ends[row] = estimand.scaled(ratio)[0]
    return ends


def _joint(z: Array, correlation: Array) -> dict[str, float]:
    values, vectors = linalg.eigh(correlation)
    kept, along = values > REDUNDANT, z @ vectors
    if (np.abs(along[~kept]) > 1e-4 * (1 + np.abs(z).max())).any():
        raise GlmmirtError("The hypotheses contradict one another, or the model's constraints.")
    return {"chisq": (along[kept] ** 2 / values[kept]).sum(), "df": int(kept.sum())}


def _evaluated(solution: Solution, contrast: Contrast) -> tuple[float, Array]:
    """The weighted sum and its gradient."""
    total, gradient = 0.0, np.zeros(solution.estimate.x.size)
    for weight, estimand in contrast.terms:
        (value, slope), fault = estimand.at(solution), estimand.fault(solution)
        if fault is None and not np.isfinite(value):
            fault = "is not finite on this scale"
        if fault:
            raise GlmmirtError(
                f"'{estimand.quantity.key}' {fault}, so it has no Wald test. Compare fits with "
                "anova(), or use confint(method='profile')."
            )
        total, gradient = total + weight * value, gradient + weight * slope
    varying = [(w, e) for w, e in contrast.terms if e.varies]
    if len(varying) == 1:
        weight, estimand = varying[0]
        tested = estimand.at(solution)[0] + (contrast.value - total) / weight
        low, high = estimand.scaled(estimand.limits)[0]
        if tested <= low + 1e-12 or tested >= high - 1e-12:
            raise GlmmirtError(
                f"'{contrast.name}' is at or beyond a boundary, where a Wald test is not valid. "
                "Compare fits with anova()."
            )
    return total, gradient


def _contrasts(solution: Solution, given: Any) -> Iterator[Contrast]:
    """Read text, a mapping of weights, a frame of them, or a list of any of these."""
    if isinstance(given, str):
        yield from _equalities(solution, given)
    elif isinstance(given, pd.DataFrame):
        for name, row in given.iterrows():
            yield _weighted(solution, row.fillna(0), str(name))
    elif hasattr(given, "items"):
        yield _weighted(solution, given)
    elif pd.api.types.is_list_like(given):
        for own in given:
            yield from _contrasts(solution, own)
    else:
        raise GlmmirtError(
            f"A hypothesis is text such as 'x = 0', or weights as in {{'x': 1, 'z': -1}}, "
            f"not {given!r}."
        )


def _weighted(solution: Solution, weights: Any, name: str | None = None) -> Contrast:
    """The key 1 holds a constant, and a name with several rows stands for their sum."""
    terms, constant, text = [], 0.0, ""
    for key, weight in weights.items():
        if not isinstance(weight, Real) or not np.isfinite(own := float(weight)):
            raise GlmmirtError(f"The weight of '{key}' must be a finite number, not {weight!r}.")
        if key == 1:
            constant = -own
        elif (found := estimands(solution, str(key))) and own:
            terms += [(own, estimand) for estimand in found.values()]
            text += f" {'-' if own < 0 else '+'} {f'{abs(own):g} ' * (abs(own) != 1)}{key}"
    return Contrast(
        name or f"{text.removeprefix(' +').strip()} = {constant + 0:g}", terms, constant
    )


def _equalities(solution: Solution, text: str) -> Iterator[Contrast]:
    """Names and numbers joined by =. Names with several rows are paired row by row."""
    whole = text.strip() in solution.compiled.parameters.names
    parts = [text] if whole else text.split(" = " if " = " in text else "=")
    sides = [_number(part) or estimands(solution, part) for part in parts]
    for left, right in pairwise(sides if len(sides) > 1 else [*sides, (0.0,)]):
        left, right = (right, left) if isinstance(left, tuple) else (left, right)
        if isinstance(left, tuple):
            raise GlmmirtError(f"'{text}' has a number where a parameter's name is needed.")
        if isinstance(right, tuple):
            for name, own in left.items():
                yield Contrast(f"{name} = {right[0]:g}", [(1.0, own)], right[0])
            continue
        if len(left) != len(right) and min(len(left), len(right)) > 1:
            raise GlmmirtError(f"'{text}' equates {len(left)} parameters with {len(right)}.")
        for one, other in np.broadcast(np.array([*left], object), np.array([*right], object)):
            yield Contrast(f"{one} = {other}", [(1.0, left[one]), (-1.0, right[other])])


def _number(text: str) -> tuple[float] | None:
    """The finite number that the text is, in a tuple so that 0 is true."""
    try:
        return (float(text),) if np.isfinite(float(text)) else None
    except ValueError:
        return None
