"""Parameters and random effects as labelled tables."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special

from glmmirt.arrays import Array, dense
from glmmirt.formula.random_terms import RandomTerm
from glmmirt.formula.sample import group_name
from glmmirt.results.posterior import moments, quantiles, varies
from glmmirt.results.solution import Solution

COEFFICIENTS = ("threshold", "base", "slope", "trait", "lower", "upper")
KINDS = {"base": "fixed", "trait": "regression"}
STATUS = {
    **dict.fromkeys(("fixed", "model"), "fixed"),
    **dict.fromkeys(("scale", "rotation", "covariance", "origin"), "held"),
    **dict.fromkeys(("equal", "sum"), "tied"),
}


def tidy(solution: Solution) -> pd.DataFrame:
    """One row for each parameter."""
    parameters, reported = solution.compiled.parameters, solution.reported
    columns = {
        "kind": [KINDS.get(kind, kind) for kind in parameters.kinds],
        "estimate": reported.values,
        **_uncertainty(solution),
        "status": _status(solution),
    }
    return pd.DataFrame(columns, pd.Index(parameters.names, name="term")).iloc[solution.shown]


def _uncertainty(solution: Solution) -> dict[str, Array]:
    """Errors and Wald tests, or the draws' SDs, central 95% intervals and convergence."""
    reported, posterior = solution.reported, solution.posterior
    if posterior is not None:
        lower, upper = quantiles(posterior.reported, np.array([0.025, 0.975])).T
        found = {"se": moments(posterior.reported)[1], "lower": lower, "upper": upper}
        found |= posterior.convergence
        return {key: np.where(reported.undefined, np.nan, own) for key, own in found.items()}
    variance = solution.variances(reported.jacobian)
    se = np.sqrt(np.where(reported.undefined | ~(variance > 0), np.nan, variance))
    tested = np.isin(solution.compiled.parameters.kinds, COEFFICIENTS)
    z = np.where(tested, reported.values / se, np.nan)
    return {"se": se, "z": z, "p": 2 * special.ndtr(-np.abs(z))}


def _status(solution: Solution) -> Array:
    """How each parameter came by its value."""
    parameters, reported = solution.compiled.parameters, solution.reported
    status = np.full(parameters.size, "free", object)
    for k, reason in parameters.held.items():
        status[k] = STATUS.get(reason, "free")
    status[np.isin(status, ("fixed", "held")) & parameters.varying] = "tied"
    estimated = np.isin(status, ("free", "tied"))
    on_bound = reported.boundary | solution.depending_on(solution.estimate.bound)
    status[estimated & reported.undefined] = "unidentified"
    status[estimated & on_bound] = "bound"
    status[estimated & solution.depending_on(solution.descriptive)] = "descriptive"
    status[solution.direction != 0] = "infinite"
    return status


def coefficients(solution: Solution) -> tuple[Array, pd.Index]:
    """The positions and names of the fixed effects."""
    parameters = solution.compiled.parameters
    own = solution.shown[np.isin(parameters.kinds[solution.shown], COEFFICIENTS)]
    return own, pd.Index([parameters.names[k] for k in own])


def vcov(solution: Solution, full: bool) -> pd.DataFrame:
    """The covariance of the fixed effects, or of all parameters."""
    own = solution.shown if full else coefficients(solution)[0]
    jacobian, names = solution.reported.jacobian[own], solution.compiled.parameters.names
    if solution.posterior is None:
        covariance = dense(jacobian @ (jacobian @ solution.estimate.covariance).T)
    else:
        values = solution.posterior.reported[:, own]
        values = np.where(varies(values), values, 0)
        centred = values - values.mean(0)
        covariance = centred.T @ centred / (len(values) - 1)
    undefined = solution.reported.undefined[own]
    covariance[undefined], covariance[:, undefined] = np.nan, np.nan
    index = pd.Index([names[k] for k in own])
    return pd.DataFrame(covariance, index, index, copy=False)


def intervals(ends: Array, names: list[str], tails: Array) -> pd.DataFrame:
    """The ends of intervals, under R's headings."""
    columns = [f"{100 * tail:.6g} %" for tail in tails]
    return pd.DataFrame(ends, pd.Index(names, name="term"), columns)


def in_lme4_order(solution: Solution) -> list[RandomTerm]:
    """The random terms, those with most levels first."""
    design = solution.compiled.design
    return sorted(design.terms, key=lambda term: -design.sample.units(term.group).count)


def varcorr(solution: Solution) -> dict[str, pd.DataFrame]:
    """Each random term's covariance matrix, or the posterior mean of that."""
    found, design = {}, solution.compiled.design
    for term in in_lme4_order(solution):
        factor = design.factor(term, solution.theta)
        for owner, columns, block in design.blocks:
            if owner is term:  # an SD that is reported as 0 is exactly 0 here too
                factor[columns] *= solution.reported.values[block.index[: block.dims], None] > 0
        posterior = solution.posterior
        covariance = factor @ factor.T if posterior is None else posterior.covariance_of(term)
        found[term.name] = pd.DataFrame(covariance, term.columns, term.columns)
    return found


def _modes(solution: Solution) -> Iterator[tuple[str, pd.Index, str, str, Array]]:
    """For each column of each term: its grouping, the levels in R's order, its name, its name as
    a fixed effect, and where its effects are among the modes."""
    design = solution.compiled.design
    for term in in_lme4_order(solution):
        order = design.sample.level_order(term.group)
        levels = design.sample.labels(term.group)[order]
        as_fixed = [design.prefix(piece.target) + n for piece in term.pieces for n in piece.names]
        positions = solution.modes.positions(term)[order].T
        for column in zip(term.columns, as_fixed, positions, strict=True):
            yield group_name(term.group), levels, *column


def ranef(solution: Solution, cond_sd: bool) -> dict[str, pd.DataFrame]:
    """Each grouping's modes, each followed by its conditional SD if that is asked for."""
    modes = solution.modes
    shown = {"": modes.phi}
    if cond_sd:
        shown["_sd"] = np.sqrt(np.maximum(modes.covariance.diagonal(), 0))
    found: dict[str, pd.DataFrame] = {}
    for group, levels, name, as_fixed, at in _modes(solution):
        table = found.setdefault(group, pd.DataFrame(index=levels))
        name = as_fixed if name in table else name  # two traits may each have an intercept
        for suffix, values in shown.items():
            table.insert(table.shape[1], name + suffix, values[at], allow_duplicates=True)
    return found


def coef(solution: Solution) -> dict[str, pd.DataFrame]:
    """Each grouping's modes plus the fixed effects. As in lme4, those without one come first."""
    own, names = coefficients(solution)
    found: dict[str, pd.DataFrame] = {}
    for group, levels, _, name, at in _modes(solution):
        if group not in found:
            fixed = np.tile(solution.reported.values[own], (len(levels), 1))
            found[group] = pd.DataFrame(fixed, levels, names)
        table = found[group]
        if name not in table:
            table.insert(table.shape[1] - len(names), name, 0.0)
        table[name] += solution.modes.phi[at]
    return found
