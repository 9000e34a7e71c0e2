"""Parameters and random effects as labelled tables."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy import special

from glmmirt.arrays import Array, dense
from glmmirt.errors import GlmmirtError
from glmmirt.formula.random_terms import RandomTerm
from glmmirt.formula.sample import group_name
from glmmirt.results.solution import Solution

COEFFICIENTS = ("threshold", "base", "slope", "trait", "lower", "upper")
KINDS = {"base": "fixed", "trait": "regression"}
STATUS = {
    **dict.fromkeys(("fixed", "model"), "fixed"),
    **dict.fromkeys(("scale", "rotation", "covariance"), "held"),
    **dict.fromkeys(("equal", "sum"), "tied"),
}


def tidy(solution: Solution) -> pd.DataFrame:
    """One row for each parameter."""
    parameters, reported = solution.compiled.parameters, solution.reported
    variance = solution.variances(reported.jacobian)
    se = np.sqrt(np.where(reported.undefined | ~(variance > 0), np.nan, variance))
    z = np.where(np.isin(parameters.kinds, COEFFICIENTS), reported.values / se, np.nan)
    status = np.full(parameters.size, "free", object)
    status[list(parameters.held)] = [
        STATUS.get(reason, "free") for reason in parameters.held.values()
    ]
    status[(status == "fixed") & parameters.varying] = "tied"
    moves = np.isin(status, ("free", "tied"))
    status[moves & reported.undefined] = "unidentified"
    status[moves & (reported.boundary | (abs(parameters.matrix) @ solution.estimate.bound > 0))] = (
        "bound"
    )
    status[solution.direction != 0] = "infinite"
    columns = {
        "kind": [KINDS.get(kind, kind) for kind in parameters.kinds],
        "estimate": reported.values,
        "se": se,
        "z": z,
        "p": 2 * special.ndtr(-np.abs(z)),
        "status": status,
    }
    return pd.DataFrame(columns, pd.Index(parameters.names, name="term")).iloc[solution.shown]


def coefficients(solution: Solution) -> tuple[Array, pd.Index]:
    """The positions and names of the fixed effects."""
    parameters = solution.compiled.parameters
    own = solution.shown[np.isin(parameters.kinds[solution.shown], COEFFICIENTS)]
    return own, pd.Index([parameters.names[k] for k in own])


def vcov(solution: Solution, full: bool) -> pd.DataFrame:
    """The covariance of the fixed effects, or of all parameters."""
    own = solution.shown if full else coefficients(solution)[0]
    jacobian, names = solution.reported.jacobian[own], solution.compiled.parameters.names
    covariance = dense(jacobian @ (jacobian @ solution.estimate.covariance).T)
    undefined = solution.reported.undefined[own]
    covariance[undefined], covariance[:, undefined] = np.nan, np.nan
    index = pd.Index([names[k] for k in own])
    return pd.DataFrame(covariance, index, index, copy=False)


def wald_intervals(table: pd.DataFrame, level: float) -> pd.DataFrame:
    """Normal intervals: for an SD on the log scale, and for a correlation on Fisher's."""
    if not 0 < level < 1:
        raise GlmmirtError(f"level must lie between 0 and 1, not {level}.")
    tails = np.array([1 - level, 1 + level]) / 2
    value, kind = table["estimate"].to_numpy()[:, None], table["kind"].to_numpy()[:, None]
    reach = table["se"].to_numpy()[:, None] * special.ndtri(tails)
    with np.errstate(all="ignore"):  # each formula is kept only for its own kind
        sd, cor = value * np.exp(reach / value), np.tanh(np.arctanh(value) + reach / (1 - value**2))
    ends = np.select([kind == "sd", kind == "cor"], [sd, cor], value + reach)
    return pd.DataFrame(ends, table.index, [f"{100 * tail:.3g} %" for tail in tails])


def in_lme4_order(solution: Solution) -> list[RandomTerm]:
    """The random terms, those with most levels first."""
    design = solution.compiled.design
    return sorted(design.terms, key=lambda term: -design.sample.units(term.group).count)


def varcorr(solution: Solution) -> dict[str, pd.DataFrame]:
    """Each random term's covariance matrix."""
    found, design = {}, solution.compiled.design
    for term in in_lme4_order(solution):
        factor = design.factor(term, solution.theta)
        for owner, columns, block in design.blocks:
            if owner is term:
                factor[columns] *= solution.reported.values[block.index[: block.dims], None] > 0
        found[term.name] = pd.DataFrame(factor @ factor.T, term.columns, term.columns)
    return found


def ranef(solution: Solution, cond_sd: bool, add_fixed: bool = False) -> dict[str, pd.DataFrame]:
    """Each grouping's modes or, with `add_fixed`, its coefficients."""
    design, modes = solution.compiled.design, solution.modes
    sd = np.sqrt(np.maximum(modes.covariance.diagonal(), 0))
    own, names = coefficients(solution)
    found: dict[str, pd.DataFrame] = {}
    for term in in_lme4_order(solution):
        order, name = design.sample.level_order(term.group), group_name(term.group)
        index, at = design.sample.labels(term.group)[order], modes.positions(term)[order]
        if name not in found:
            fixed = np.tile(solution.reported.values[own], (len(index), 1)) if add_fixed else None
            found[name] = pd.DataFrame(fixed, index, names if add_fixed else None)
        table = found[name]
        as_fixed = [design.prefix(piece.target) + n for piece in term.pieces for n in piece.names]
        for k, column in enumerate(term.columns):
            if add_fixed:
                table[as_fixed[k]] = table.get(as_fixed[k], 0) + modes.phi[at[:, k]]
                continue
            column = as_fixed[k] if column in table else column
            table.insert(table.shape[1], column, modes.phi[at[:, k]], allow_duplicates=True)
            if cond_sd:
                table.insert(table.shape[1], f"{column}_sd", sd[at[:, k]], allow_duplicates=True)
    return found
