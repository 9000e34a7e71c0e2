"""Marginal maximum likelihood: search, check the nodes, and finish by Newton's method."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import numpy as np
from scipy import linalg

from glmmirt.arrays import Array
from glmmirt.errors import GlmmirtError
from glmmirt.estimators.centring import centred, centres, uncentred
from glmmirt.estimators.estimate import FLAT, Estimate, invert, sandwich
from glmmirt.estimators.objective import Objective
from glmmirt.estimators.optimizer import Metric, Pairs, Position, Search, square_root
from glmmirt.estimators.orientation import oriented
from glmmirt.estimators.paths import (
    LATTICE_DIMS,
    Data,
    Path,
    accurate_paths,
    item_terms,
    objective_for,
)
from glmmirt.estimators.starts import starting_values
from glmmirt.formula.compiler import Compiled
from glmmirt.likelihood.grid import REFINEMENTS, Unsuitable, tolerance
from glmmirt.likelihood.lattice import Lattice
from glmmirt.progress import Progress

NEAR = 1e-6  # a decrement at which the information is as good as at the maximum
FEW_ROWS = 30_000
FEW_CELLS = 4000
CONVERGED = 1e-4  # estimates are then within a hundredth of a standard error
ADAPTIVE = Path("adaptive")

LayOut = Callable[[Compiled, Path, Data], Objective]


def fit_marginal(
    compiled: Compiled, progress: Progress, lay_out: LayOut = objective_for
) -> Estimate:
    """The maximum of the marginal likelihood, or the mode of the posterior under priors."""
    if not (far := centres(compiled)):
        return _along_first_path(compiled, progress, lay_out)
    return uncentred(compiled, far, _along_first_path(centred(compiled, far), progress, lay_out))


def _along_first_path(compiled: Compiled, progress: Progress, lay_out: LayOut) -> Estimate:
    """Fit along the first path that suits the model and stays accurate."""
    request, x = compiled.request, starting_values(compiled)
    if request.sampling_weights and item_terms(compiled):
        raise item_terms(compiled)[0].bar.node.error(
            "Sandwich errors need independent persons or clusters, and this term links them all."
        )
    for path, objective in _candidates(compiled, lay_out, x):
        with suppress(Unsuitable):
            return _maximise(objective, path, x, progress)
    raise GlmmirtError(
        "density= needs one trait on a lattice: only covariates with few distinct values "
        "can go with it."
    )


def _candidates(compiled: Compiled, lay_out: LayOut, x: Array) -> Iterator[tuple[Path, Objective]]:
    """The model laid out for each path that has its structure, in the order to try them."""
    request, data = compiled.request, replace(Data.of(compiled), pool=True)
    paths = [p for p in accurate_paths(compiled) if not (request.sampling_weights and p.outer)]
    if request.method == "laplace":
        paths = [Path("laplace") if request.nAGQ == 1 else Path("adaptive", points=request.nAGQ)]

    def laid_out(path: Path) -> Iterator[tuple[Path, Objective]]:
        try:
            objective = lay_out(compiled, path, data)
        except Unsuitable:
            return
        if path.kind == "lattice" and ADAPTIVE in paths and _wasteful(objective, path, x):
            yield from laid_out(ADAPTIVE)
        # In more dimensions, an adaptive rule fine enough to check would take minutes.
        if path != ADAPTIVE or objective.layout.dims <= LATTICE_DIMS:
            yield path, objective

    return chain.from_iterable(map(laid_out, paths))


def _wasteful(objective: Objective, path: Path, x: Array) -> bool:
    """Whether the lattice's table saves no work, as where most rows have a cell to themselves."""
    layout, cells = objective.layout, objective.layout.cells.count
    if len(layout.tiers) > 1 or path.linked or path.outer:
        return False
    if not path.shifted and cells > max(FEW_CELLS, layout.sample.size / 2):
        return True
    if layout.design.family.counts:
        with suppress(Unsuitable):
            lattice = objective.planned(x, 0).integrator
            return isinstance(lattice, Lattice) and lattice.too_fine
    return False


def search_of(objective: Objective) -> Search:
    """A search within the parameters' bounds."""
    table, free = objective.parameters, objective.parameters.free
    return Search(
        objective, table.lower[free], table.upper[free], table.stride[free], objective.noise
    )


def _maximise(objective: Objective, path: Path, x: Array, progress: Progress) -> Estimate:
    # Among few persons the errors of second derivatives do not average out, and nodes are cheap.
    layout, objective.report = objective.layout, progress
    refinement = int(layout.dims == 1 and layout.sample.size < FEW_ROWS and not path.outer)
    guide = Metric(lambda at: objective.metric(at))  # of whichever nodes are current
    objective = objective.planned(x, 0)
    at = first_position(objective, x)
    pairs: Pairs = []
    if objective.checks_itself:  # the nodes are chosen once the slopes are roughly known
        at = search_of(objective).run(at, guide, 1.0, 2, pairs)
    for attempt in range(2 * REFINEMENTS):
        progress.stage = "fitting: "
        if objective.checks_itself:
            objective = objective.planned(at.x, refinement)
            at = search_of(objective).at(at.x)
        at = oriented(objective, search_of(objective).run(at, guide, NEAR, 40, pairs))
        last = refinement == REFINEMENTS or attempt == 2 * REFINEMENTS - 1
        last = last or not objective.checks_itself
        progress.stage = "standard errors: "
        at, estimate = concluded(objective, path, at, guide.matrix, refinement, last)
        if estimate is not None:
            return estimate
        # Nodes that were chosen far from here get one more chance at the same fineness.
        refinement += attempt % 2 if attempt < 4 else 1
    raise AssertionError("the last attempt is always accepted")


def first_position(objective: Objective, x: Array) -> Position:
    """The objective at the starting values, which must make the data possible."""
    at = search_of(objective).at(x)
    if not np.isfinite(at.value):
        raise GlmmirtError(
            "Some responses are impossible at the starting values. Check that fixed=, start= and "
            "priors= keep thresholds in order, lower below upper, and correlations consistent."
        )
    return at


def concluded(
    objective: Objective, path: Path, at: Position, metric: Array, refinement: int, last: bool
) -> tuple[Position, Estimate | None]:
    """Check the nodes near a maximum, and finish there. Returns the point reached, and the
    estimate unless finer nodes are needed and this is not the `last` try."""
    finer, checked = _check(objective, at, refinement)
    if not (last or abs(checked.value - at.value) < tolerance(at.value)):
        return at, None
    start, (at, information, metric) = at, _finish(objective, at, metric)
    if at.x is not start.x:
        finer, checked = _check(objective, at, refinement)
    # The last digits come from the finer nodes, which were evaluated anyway. Where the
    # likelihood is nearly flat, even a tolerable error can have moved its maximum far.
    error, inside = checked.value - at.value, search_of(objective).inside(at)
    at = search_of(finer).run(checked, information, NEAR, 4)
    stayed = at.decrement < NEAR and at.value - checked.value < 5 * CONVERGED
    if not (last or (abs(error) < tolerance(at.value) and stayed)):
        return at, None
    return at, _estimate(finer, path, at, error, inside, information, metric)


def interrupted(objective: Objective, path: Path, at: Position, refinement: int) -> Estimate:
    """The estimate at a point where a search was cut short, with no further step."""
    search, metric = search_of(objective), objective.metric(at)
    inside, error = search.inside(at), _check(objective, at, refinement)[1].value - at.value
    information = Metric(objective.information(at, inside, metric))
    at = search.run(at, information, NEAR, 0)
    return _estimate(objective, path, at, error, inside, information, metric)


def reported_loglik(objective: Objective, x: Array, value: float) -> float:
    """The log-likelihood in a value of the objective: without priors, and with all constants."""
    if objective.compiled.priors:
        value -= objective.log_prior(x)[0]
    return value + objective.constant()


def _estimate(
    objective: Objective,
    path: Path,
    at: Position,
    error: float,
    inside: Array,
    information: Metric,
    metric: Array,
) -> Estimate:
    compiled, search, x, loglik = objective.compiled, search_of(objective), at.x, at.value
    if at.decrement < NEAR:  # so short a step needs no check
        x = np.clip(at.x + at.direction, search.lower, search.upper)
        loglik += at.decrement / 2
    loglik = reported_loglik(objective, x, loglik)

    covariance, flat = invert(information, metric, inside)
    if compiled.request.sampling_weights:
        covariance = sandwich(covariance, objective.score_products(at.x))
    scale = objective.parameters.scale[objective.parameters.free]
    flat |= inside & (np.diag(information.matrix) < 1e-4 * scale**2)
    nodes, converged = objective.integrator.describe(), at.decrement < CONVERGED
    return Estimate(
        x, loglik, covariance, ~inside, flat, at.decrement, path, nodes, error, converged
    )


def _check(objective: Objective, at: Position, refinement: int) -> tuple[Objective, Position]:
    """The objective on finer and wider nodes, and the same point on it."""
    if not objective.checks_itself:
        return objective, at
    finer = objective.planned(at.x, refinement + 1)
    return finer, search_of(finer).at(at.x)


def _finish(objective: Objective, at: Position, metric: Array) -> tuple[Position, Metric, Array]:
    """Newton's method, until the information is taken at a maximum. Returns it and the metric."""
    search = search_of(objective)
    for _ in range(40):
        information = Metric(objective.information(at, search.inside(at), metric))
        new = search.run(at, information, 10 * NEAR, 12)
        if new.value - at.value < NEAR:
            if (uphill := _leave_saddle(search, new, information, metric)) is None:
                return new, information, metric
            new = uphill
        at = oriented(objective, new)
        metric = objective.metric(at)
    return at, information, metric


def _leave_saddle(
    search: Search, at: Position, information: Metric, metric: Array
) -> Position | None:
    """A higher point along a direction of negative curvature, if there is one."""
    inside = search.inside(at)
    if not inside.any() or information.definite(inside):
        return None
    block, direction = np.ix_(inside, inside), np.zeros_like(at.x)
    root = square_root(metric[block])
    least, vector = linalg.eigh(information.matrix[block], root @ root.T, subset_by_index=[0, 0])
    if least[0] > -FLAT:
        return None
    direction[inside] = vector[:, 0]
    for length in (1, -1, 0.1, -0.1):
        trial = search.at(np.clip(at.x + length * direction, search.lower, search.upper))
        if trial.value > at.value + NEAR + search.noise:
            return trial
    return None
