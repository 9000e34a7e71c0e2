"""What a user should know about a fit, in plain words that name the item, person or term."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from glmmirt.arrays import Array, combine
from glmmirt.data.labels import label
from glmmirt.errors import listing
from glmmirt.estimators.paths import LATTICE_DIMS
from glmmirt.formula.identify import is_discrete
from glmmirt.formula.parameters import STEEPEST
from glmmirt.formula.pieces import BASE
from glmmirt.likelihood.grid import tolerance
from glmmirt.results.solution import Solution


def warnings_of(solution: Solution) -> Iterator[str]:
    """The findings that put the numbers themselves in doubt."""
    estimate = solution.estimate
    if not estimate.converged:
        yield (
            f"The fit did not converge: about {estimate.decrement / 2:.2g} of log-likelihood is "
            "left to gain. Simplify the model, or give priors= or start=."
        )
    if abs(estimate.error) >= tolerance(estimate.loglik):
        yield f"The integral is inexact: the finest nodes still moved the log-likelihood by {estimate.error:.2g}."


def findings(solution: Solution) -> tuple[str, ...]:
    """All findings, the gravest first."""
    checks = (warnings_of, _separation, _boundaries, _held, _formula, _design)
    return tuple(text for check in checks for text in check(solution))


def identification(solution: Solution) -> list[str]:
    """What was fixed to identify the model."""
    parameters = solution.compiled.parameters
    wording = {"location": "0", "scale": "1", "rotation": "0 (before rotation)"}
    lines = [
        f"{listing(names)} = {value}"
        for reason, value in wording.items()
        if (
            names := [
                parameters.names[k] for k, why in sorted(parameters.held.items()) if why == reason
            ]
        )
    ]
    if "sum" in parameters.held.values():
        lines.append("each set of thresholds sums to 0")
    if "scale" in parameters.held.values():
        lines.append("most slopes are positive")
    return lines


def _names(solution: Solution, chosen: Array) -> str:
    return listing(np.array(solution.compiled.parameters.names, object)[chosen])


def _separation(solution: Solution) -> Iterator[str]:
    compiled, design = solution.compiled, solution.compiled.design
    if compiled.separation is None:
        return
    sample, rows, item = design.sample, compiled.separation.rows, design.roles.item
    if item is not None:
        items = sample.units((item,))
        constant = np.bincount(items.index, ~rows) == 0
        if constant.any():
            yield (
                f"Everyone gave the same response to {listing(sample.labels((item,))[constant])}. The "
                "difficulty is infinite, and the other estimates are as if it were left out."
            )
        rows = rows & ~constant[items.index]
    if rows.any():
        nodes = dict.fromkeys(
            n for p in design.pieces(BASE) if is_discrete(p, sample) for n in p.nodes
        )
        first = sample.cells(nodes).first

        def describe(row: int) -> str:
            parts = []
            for node in nodes:
                values, levels = sample.values(node), sample.variable(node).levels
                own = levels[values.codes[row]] if levels else label(sample.number(node)[row])
                parts.append(f"{node.text} = {own}")
            return f"({', '.join(parts)})"

        yield (
            f"Separation: all responses are the same in {listing(map(describe, first[rows[first]]), 4)}. "
            f"So {_names(solution, solution.direction != 0)} is infinite, and has no Wald test."
        )


def _boundaries(solution: Solution) -> Iterator[str]:
    parameters, estimate, reported = (
        solution.compiled.parameters,
        solution.estimate,
        solution.reported,
    )
    kinds = parameters.kinds
    free = np.isin(np.arange(kinds.size), parameters.free)
    if (zero := reported.boundary & free & (kinds == "sd")).any():
        yield f"Singular fit: {_names(solution, zero)} is 0, on the boundary."
    if (full := reported.boundary & free & (kinds == "cor") & np.isfinite(reported.values)).any():
        yield f"Singular fit: the effects are perfectly correlated, on the boundary, in {_names(solution, full)}."
    bound, flat = (
        abs(parameters.matrix) @ marked > 0 for marked in (estimate.bound, estimate.flat)
    )
    for kind, text in (("lower", "c = 0"), ("upper", "d = 1")):
        if (own := bound & (kinds == kind)).any():
            yield f"On the bound {text}, with no standard error: {_names(solution, own)}."
    if (steep := bound & ~parameters.probability).any():
        yield f"On the bound of {STEEPEST:g} for a standardised slope, with no standard error: {_names(solution, steep)}."
    if (loose := flat & ~reported.boundary & (kinds != "density")).any():
        yield (
            f"Not identified by these data, with no standard error: {_names(solution, loose)}. "
            "The likelihood is flat there, as under separation or when a slope is near 0."
        )


def _held(solution: Solution) -> Iterator[str]:
    held = solution.compiled.parameters.held
    if aliased := sorted(k for k, reason in held.items() if reason == "aliased"):
        yield f"Dropped, as aliased with other terms: {_names(solution, np.array(aliased))}."
    uninformed = np.array(
        sorted(k for k, reason in held.items() if reason == "covariance"), np.intp
    )
    if (zero := uninformed[solution.theta[uninformed] == 0]).size:
        yield f"The data cannot inform {_names(solution, zero)}: it is held at 0, and not counted in df."
    if (one := uninformed[solution.theta[uninformed] != 0]).size:
        yield (
            f"The data cannot tell {_names(solution, one)} from the variances: it is held at 1 or -1, "
            "and not counted in df. For one variance in each group g, write diag(0 + g | id)."
        )


def _formula(solution: Solution) -> Iterator[str]:
    compiled, design = solution.compiled, solution.compiled.design
    item, sample = design.roles.item, design.sample
    as_term = any(item in piece.nodes for piece in design.start)
    if item is not None and as_term and sample.variable(item).levels is None:
        yield f"'{item.value}' holds numbers, so it has one slope, as in R. For a difficulty each, write factor({item.text})."
    for term in design.terms:
        if term.bar.split and any(sample.variable(node).levels for node in term.nodes):
            yield (
                f"As in lme4, || leaves the levels of a factor correlated in {term.bar.node.text}. "
                "For independent ones, write diag(... | ...)."
            )
    if (
        compiled.request.method == "mml"
        and solution.estimate.path.kind == "laplace"
        and design.terms
    ):
        yield (
            f"The persons' effects are too many for quadrature (over {LATTICE_DIMS} dimensions, or 2 "
            "beside random items), so this fit uses Laplace's approximation, which shrinks variances "
            "when each effect has few responses."
        )


def _design(solution: Solution) -> Iterator[str]:
    design = solution.compiled.design
    if design.roles.item is None or design.roles.person is None:
        return
    sample = design.sample
    persons, items = sample.units(design.roles.person), sample.units((design.roles.item,))
    pairs = combine([(persons.index, persons.count), (items.index, items.count)], sample.size)[1]
    if pairs < sample.size:
        yield f"{sample.size - pairs:,} rows repeat a person and item. They are kept, as further responses."
    if pairs < persons.count * items.count:
        one_each = items.index[persons.first][
            persons.index
        ]  # links each item to one of its person's
        links = sparse.coo_array(
            (np.ones(sample.size, bool), (one_each, items.index)), (items.count,) * 2
        )
        count, part = connected_components(links)
        if count > 1:
            labels = sample.labels((design.roles.item,))
            parts = listing((f"({listing(labels[part == k], 3)})" for k in range(count)), 4)
            yield (
                f"The items fall into {count} sets that no person links: {parts}. They share a scale "
                "only if the persons who took them come from equal populations."
            )
