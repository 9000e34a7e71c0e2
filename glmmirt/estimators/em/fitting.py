"""Marginal maximum likelihood by EM: choose the nodes, iterate, and finish as `marginal` does."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from glmmirt.arrays import Array
from glmmirt.errors import GlmmirtError
from glmmirt.estimators.centring import centred, centres, uncentred
from glmmirt.estimators.em.iteration import Climb, Trace
from glmmirt.estimators.em.settings import Settings
from glmmirt.estimators.estimate import Estimate
from glmmirt.estimators.marginal import concluded, first_position, interrupted, reported_loglik
from glmmirt.estimators.objective import Objective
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
from glmmirt.likelihood.grid import REFINEMENTS, Unsuitable
from glmmirt.progress import Progress

PILOT = Settings(tolerance=0.1, max_iterations=3)  # enough to know the slopes roughly


def fit(compiled: Compiled, progress: Progress) -> Estimate:
    """The maximum of the marginal likelihood, with its `Trace` as the detail."""
    settings = compiled.request.settings(Settings())
    if not (far := centres(compiled)):
        return _along_first_path(compiled, settings, progress)
    found = _along_first_path(centred(compiled, far), settings, progress)
    rows = [uncentred(compiled, far, replace(found, x=x)).x for x in found.detail.x]
    return replace(uncentred(compiled, far, found), detail=replace(found.detail, x=np.array(rows)))


def _paths(compiled: Compiled, points: int | None) -> list[Path]:
    """The lattices on which every effect has nodes of its own."""
    if crossed := item_terms(compiled):
        raise crossed[0].bar.node.error(
            "EM needs independent persons or clusters, and this term links them all. "
            "Use method='mml'."
        )
    paths = [p for p in accurate_paths(compiled) if p.kind == "lattice"]
    if not paths:
        raise GlmmirtError(
            "EM needs a random effect of persons, such as (1 | id). Use method='mml'."
        )
    if points is None:
        return [path for path in paths if not (path.outer or path.linked)]
    if compiled.design.density is not None:
        raise GlmmirtError(
            "A Gauss-Hermite rule is for a normal trait. Drop quadrature or density=."
        )
    return [Path("lattice", points=int(points))]  # unshifted, so it moves with each person's mean


def _along_first_path(compiled: Compiled, settings: Settings, progress: Progress) -> Estimate:
    paths, x = _paths(compiled, settings.quadrature), starting_values(compiled)
    for path in paths:
        try:
            objective = objective_for(compiled, path, Data.of(compiled))
            objective.report = progress
            return _maximise(objective, path, x, settings, progress)
        except Unsuitable:
            continue
    advice = "Use method='mml'."
    if settings.quadrature:
        advice = (
            "A fixed rule also needs a table for each value of the persons' covariates. Ask for "
            "fewer points, drop the control 'quadrature', or use method='mml'."
        )
    raise GlmmirtError(
        "EM needs a table of responses by nodes that all persons share, and this model's would be "
        f"too large: it allows {LATTICE_DIMS} dimensions, two nested levels, and no continuous "
        f"covariate that varies within persons. {advice}"
    )


def _maximise(
    objective: Objective, path: Path, x: Array, settings: Settings, progress: Progress
) -> Estimate:
    fixed, near = path.points is not None, x
    refinement = int(objective.layout.dims == 1)  # where nodes are cheaper than a second climb
    progress.stage = "EM: "
    if not fixed:
        objective = objective.planned(x, 0)
        near = Climb(objective, first_position(objective, x), PILOT).positions[-1].x
    for attempt in range(2 * REFINEMENTS):
        # Values on different nodes cannot be compared, so new nodes mean a new start.
        progress.stage = "EM: "
        objective = objective.planned(near, refinement)
        climb = Climb(objective, first_position(objective, x), settings)
        at = oriented(objective, climb.positions[-1])
        progress.stage = "standard errors: "
        if not climb.settled:
            return _described(interrupted(objective, path, at, refinement), climb, at.x, settings)
        last = fixed or refinement == REFINEMENTS or attempt == 2 * REFINEMENTS - 1
        end, estimate = concluded(objective, path, at, objective.metric(at), refinement, last)
        if estimate is not None:
            return _described(estimate, climb, at.x, settings)
        near, refinement = end.x, refinement + (attempt > 0)
    raise AssertionError("the last attempt is always accepted")


def _described(estimate: Estimate, climb: Climb, upright: Array, settings: Settings) -> Estimate:
    """The estimate with its trace, whose signs are made those of `upright`."""
    objective, positions = climb.objective, climb.positions
    priors = None
    if objective.compiled.priors:
        priors = np.array([objective.log_prior(at.x)[0] for at in positions])
    trace = Trace(
        np.array([at.x for at in positions]) * np.where(upright == positions[-1].x, 1, -1),
        np.array([reported_loglik(objective, at.x, at.value) for at in positions]),
        priors,
        np.array(climb.cycles),
    )
    count = len(positions) - 1
    course = f"EM took {count:,} iteration{'s' * (count != 1)}"
    course += f" ({climb.cycles[-1]:,} cycles, with SQUAREM)." if settings.accelerate else "."
    notes, findings = [course], []
    if climb.settled:
        change = estimate.loglik - trace.loglik[-1]
        notes[0] += f" Newton's method then moved the log-likelihood by {change:.1g}."
    elif not estimate.converged:
        findings.append(
            f"EM stopped at max_iterations={settings.max_iterations}, short of the maximum. "
            "The estimates and their errors are those of its last iteration."
        )
    if settings.quadrature:
        notes.append("The accuracy of the fixed rule was not checked.")
    return replace(estimate, notes=tuple(notes), findings=tuple(findings), detail=trace)
