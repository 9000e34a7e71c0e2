"""The fit's persons under each draw, for the checks that treat them one by one."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from glmmirt.arrays import Array
from glmmirt.errors import GlmmirtError
from glmmirt.estimators.objective import Objective
from glmmirt.estimators.paths import Data, Path, item_terms, objective_for
from glmmirt.formula.sample import Partition
from glmmirt.results.posterior import Posterior
from glmmirt.results.solution import Solution


def persons_and_copies(solution: Solution, what: str) -> tuple[Partition, Array]:
    """The persons, and how many each stands for."""
    compiled, person = solution.compiled, solution.compiled.design.roles.person
    if person is None:
        raise GlmmirtError(f"{what} needs to know the persons. Give person=.")
    persons = compiled.design.sample.units(person)
    copies = np.ones(persons.count) if compiled.copies is None else compiled.copies[persons.first]
    if compiled.request.sampling_weights or np.abs(copies - copies.round()).max() > 1e-9:
        raise GlmmirtError(f"{what} counts persons, so their weights must be whole frequencies.")
    return persons, copies.round().astype(np.intp)


def given_items(solution: Solution, path: Path) -> Objective:
    """The likelihood along a path, with random items known and at first at their means."""
    compiled, known = replace(solution.compiled, priors=[]), item_terms(solution.compiled)
    effects = solution.modes.of(known) if known else None
    data = replace(Data.of(compiled), known=known, effects=effects)
    return objective_for(compiled, replace(path, outer=()), data)


def phi_of(objective: Objective, posterior: Posterior, draw: int) -> Array:
    """One draw as the coefficients of such a likelihood, which may hold inverted blocks."""
    layout, phi = objective.layout, objective.phi(posterior.x[draw])[0]
    phi[layout.coefficients.outer_at : layout.outer_at] = posterior.effects_of(layout.known, draw)
    return phi
