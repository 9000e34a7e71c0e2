"""Residuals of the fit's own rows, where w is a row's weight or its number of trials.

response   y - mu
pearson    (y - mu) sqrt(w / V(mu))
deviance   sign(y - mu) sqrt(2 w (log P(y | y) - log P(y | mu)))
"""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy import special

from glmmirt.arrays import Array
from glmmirt.errors import GlmmirtError, listing
from glmmirt.families import Family
from glmmirt.results.rows import Rows
from glmmirt.results.solution import Solution, from_data

KINDS = ("deviance", "pearson", "response")


def residuals(solution: Solution, kind: str) -> pd.Series:
    """One of `KINDS`, at the conditional modes."""
    if kind not in KINDS:
        raise GlmmirtError(f"type must be one of {listing(KINDS)}, not {kind!r}.")
    design, observed = solution.compiled.design, solution.compiled.observed
    family = design.family

    def of_block(rows: slice, x: list[Array]) -> Array:
        y, weights = observed.y[rows], 1.0 if observed.weights is None else observed.weights[rows]
        mean, variance, _ = family.moments(x)
        if kind == "response":
            return y - mean
        if kind == "pearson":  # a separated row has neither a residual nor a variance
            return (y - mean) * np.sqrt(weights / np.maximum(variance, 1e-200))
        # A row of no weight may have a category that the fit gives no probability.
        gap = np.where(weights, _saturated(family, y) - family.at(y, x).log_prob, 0)
        return np.sign(y - mean) * np.sqrt(np.maximum(2 * weights * gap, 0))

    own = Rows.own(solution, design.terms)
    return own.labelled(own.each(of_block))


@from_data("residual_quartiles")
def quartiles(solution: Solution) -> Array | None:
    """Those of the Pearson residuals, with their range, where lme4's summary shows them."""
    if solution.compiled.request.irt or solution.compiled.design.thresholds is not None:
        return None
    return np.quantile(residuals(solution, "pearson"), np.linspace(0, 1, 5))


def _saturated(family: Family, y: Array) -> Array:
    """log P(y) at a perfect fit, less the constants that the family leaves out too."""
    if family.counts:
        return special.xlogy(y, y) - y
    if family.thresholds:
        return np.zeros(y.size)
    return special.xlogy(y, y) + special.xlogy(1 - y, 1 - y)
