"""What a user should know about a fit, in plain words that name the item, person or term."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from glmmirt.arrays import Array
from glmmirt.data.labels import label
from glmmirt.errors import listing
from glmmirt.estimators.links import unlinked
from glmmirt.estimators.paths import LATTICE_DIMS
from glmmirt.formula.identify import is_discrete
from glmmirt.formula.parameters import STEEPEST
from glmmirt.formula.pieces import BASE
from glmmirt.formula.sample import Sample
from glmmirt.formula.syntax import Node
from glmmirt.likelihood.grid import tolerance
from glmmirt.results.solution import Solution, from_data


def warnings_of(solution: Solution) -> Iterator[str]:
    """The findings that put the numbers themselves in doubt."""
    estimate = solution.estimate
    if not estimate.converged and solution.posterior is not None:
        yield estimate.findings[0]  # the sampler's, which names the worst R-hat
    elif not estimate.converged:
        yield (
            f"The fit did not converge: about {estimate.decrement / 2:.2g} of log-likelihood is "
            "left to gain. Simplify the model, or give priors= or start=."
        )
    if abs(estimate.error) >= tolerance(estimate.loglik):
        yield (
            "The integral is inexact: the finest nodes still moved the log-likelihood by "
            f"{estimate.error:.2g}."
        )


def findings(solution: Solution) -> tuple[str, ...]:
    """All findings, the gravest first."""
    return tuple(dict.fromkeys([*_general(solution), *solution.estimate.findings]))


@from_data("findings")
def _general(solution: Solution) -> list[str]:
    """Those that do not depend on the estimator."""
    checks = (
        warnings_of,
        _constant_items,
        _separation,
        _singular,
        _bounds,
        _unidentified,
        _held,
        _formula,
        _approximation,
        _linkage,
    )
    return [text for check in checks for text in check(solution)]


def identification(solution: Solution) -> list[str]:
    """What was fixed to identify the model."""
    parameters = solution.compiled.parameters
    wording = {"location": "0", "scale": "1", "rotation": "0 (before rotation)"}
    lines = [
        f"{_names(solution, held)} = {value}"
        for reason, value in wording.items()
        if (held := _held_for(solution, reason)).size
    ]
    if "sum" in parameters.held.values():
        lines.append("each set of thresholds sums to 0")
    if "scale" in parameters.held.values():
        lines.append("most slopes are positive")
    return lines


def _names(solution: Solution, chosen: Array) -> str:
    return listing(np.array(solution.compiled.parameters.names, object)[chosen])


def _held_for(solution: Solution, reason: str) -> Array:
    held = solution.compiled.parameters.held
    return np.array(sorted(k for k, why in held.items() if why == reason), np.intp)


def _constant_units(solution: Solution) -> Array:
    design = solution.compiled.design
    assert design.roles.item is not None
    return solution.constant_items[np.argsort(design.sample.data_order(design.roles.item))]


def _constant_items(solution: Solution) -> Iterator[str]:
    design = solution.compiled.design
    if design.roles.item is None or not solution.constant_items.any():
        return
    item, sample, constant = (design.roles.item,), design.sample, _constant_units(solution)
    infinite = solution.infinite_sign(sample)[sample.units(item).first] != 0
    outcomes = {
        "The difficulty is infinite": constant & infinite,
        "With one category there is no step to estimate": constant & ~infinite,
    }
    for outcome, chosen in outcomes.items():
        if chosen.any():
            yield (
                f"Everyone gave the same response to {listing(sample.labels(item)[chosen])}. "
                f"{outcome}, and the other estimates are as if it were left out."
            )


def _separation(solution: Solution) -> Iterator[str]:
    """The separated cells, but for those of constant items."""
    design, separation = solution.compiled.design, solution.compiled.separation
    if separation is None:
        return
    sample, rows = design.sample, separation.rows
    if design.roles.item is not None:
        rows = rows & ~_constant_units(solution)[sample.units((design.roles.item,)).index]
    if not rows.any():
        return
    discrete = [piece for piece in design.pieces(BASE) if is_discrete(piece, sample)]
    nodes = list(dict.fromkeys(node for piece in discrete for node in piece.nodes))
    first = sample.cells(nodes).first
    cells = listing((_cell(sample, nodes, row) for row in first[rows[first]]), 4)
    yield (
        f"Separation: all responses are the same in {cells}. "
        f"So {_names(solution, solution.direction != 0)} is infinite, and has no Wald test."
    )


def _cell(sample: Sample, nodes: list[Node], row: int) -> str:
    parts = []
    for node in nodes:
        values, levels = sample.values(node), sample.variable(node).levels
        code = values.codes[row]
        if levels:
            parts.append(f"{node.text} = {levels[code]}")
        elif values.numbers is not None:
            parts.append(f"{node.text} = {' '.join(map(label, values.numbers[code]))}")
    return f"({', '.join(parts)})"


def _singular(solution: Solution) -> Iterator[str]:
    parameters, reported = solution.compiled.parameters, solution.reported
    reached = reported.boundary & np.isin(np.arange(parameters.size), parameters.free)
    if (zero := reached & (parameters.kinds == "sd")).any():
        yield f"Singular fit: {_names(solution, zero)} is 0, on the boundary."
    if (perfect := reached & (parameters.kinds == "cor") & np.isfinite(reported.values)).any():
        yield (
            "Singular fit: the effects are perfectly correlated, on the boundary, in "
            f"{_names(solution, perfect)}."
        )


def _bounds(solution: Solution) -> Iterator[str]:
    parameters = solution.compiled.parameters
    bound = solution.depending_on(solution.estimate.bound)
    reached = {
        "c = 0": bound & (parameters.kinds == "lower"),
        "d = 1": bound & (parameters.kinds == "upper"),
        f"of {STEEPEST:g} for a standardised slope": bound & ~parameters.probability,
    }
    for text, chosen in reached.items():
        if chosen.any():
            yield f"On the bound {text}, with no standard error: {_names(solution, chosen)}."


def _unidentified(solution: Solution) -> Iterator[str]:
    flat = solution.depending_on(solution.estimate.flat) & ~solution.reported.boundary
    flat &= solution.compiled.parameters.kinds != "density"
    if flat.any():
        yield (
            f"Not identified by these data, with no standard error: {_names(solution, flat)}. "
            "The likelihood is flat there, as under separation or when a slope is near 0."
        )


def _held(solution: Solution) -> Iterator[str]:
    if (aliased := _held_for(solution, "aliased")).size:
        yield f"Dropped, as aliased with other terms: {_names(solution, aliased)}."
    uninformed = _held_for(solution, "covariance")
    at_zero = solution.theta[uninformed] == 0
    if at_zero.any():
        yield (
            f"The data cannot inform {_names(solution, uninformed[at_zero])}: it is held at 0, "
            "and not counted in df."
        )
    if not at_zero.all():
        yield (
            f"The data cannot tell {_names(solution, uninformed[~at_zero])} from the variances: "
            "it is held at 1 or -1, and not counted in df. For one variance in each group g, "
            "write diag(0 + g | id)."
        )


def _formula(solution: Solution) -> Iterator[str]:
    design = solution.compiled.design
    item, sample = design.roles.item, design.sample
    as_term = any(item in piece.nodes for piece in design.start)
    if item is not None and as_term and sample.variable(item).levels is None:
        yield (
            f"'{item.value}' holds numbers, so it has one slope, as in R. For a difficulty each, "
            f"write factor({item.text})."
        )
    for term in design.terms:
        if term.bar.split and any(sample.variable(node).levels for node in term.nodes):
            yield (
                f"As in lme4, || leaves the levels of a factor correlated in {term.bar.node.text}. "
                "For independent ones, write diag(... | ...)."
            )


def _approximation(solution: Solution) -> Iterator[str]:
    compiled = solution.compiled
    fell_back = compiled.request.method == "mml" and solution.estimate.path.kind == "laplace"
    if fell_back and compiled.design.terms:
        yield (
            f"The model is too large for quadrature, which takes {LATTICE_DIMS} effects for each "
            "person, or 2 beside random items and few distinct rows. So this fit uses Laplace's "
            "approximation, which shrinks variances when each effect has few responses."
        )


def _linkage(solution: Solution) -> Iterator[str]:
    """Persons who meet an item twice, and items that no person connects."""
    roles, sample = solution.compiled.design.roles, solution.compiled.design.sample
    if roles.item is None or roles.person is None:
        return
    persons, items = sample.units(roles.person), sample.units((roles.item,))
    pairs = persons.split(items.codes).count
    if repeats := solution.compiled.design.learnt.get("repeats", sample.size - pairs):
        yield f"{repeats:,} rows repeat a person and item. They are kept, as further responses."
    if pairs < persons.count * items.count and (parts := unlinked(solution.compiled)):
        yield (
            f"{parts} They share a scale only if the persons who took them come from equal "
            "populations."
        )
