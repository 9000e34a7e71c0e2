"""The log-likelihood f(x, u) - u'u / 2 on one fixed lattice, to be evaluated very many times."""

from __future__ import annotations

import copy
from dataclasses import replace

import numpy as np
from scipy import sparse

from glmmirt.arrays import Array, Matrix, dense
from glmmirt.estimators.objective import Objective
from glmmirt.estimators.outer import OuterLaplace
from glmmirt.likelihood.lattice import Lattice
from glmmirt.likelihood.quadratic import Quadratic

SMALL = 40_000  # entries; a dense product of this size takes less time than SciPy's dispatch
MOST_KEPT = 20_000_000  # counts of responses that are worth keeping as floats


def quickest(matrix: Matrix) -> Matrix:
    """The matrix in the form whose products with vectors take least time."""
    return dense(matrix) if np.prod(matrix.shape) < SMALL else sparse.csr_array(matrix)


def _quick(mapping: Quadratic) -> Quadratic:
    return replace(mapping, matrix=quickest(mapping.matrix))


def lean(objective: Objective) -> Objective:
    """A copy with state of its own and with small matrices dense, for values and gradients only."""
    other, lattice = copy.copy(objective), copy.copy(objective.integrator)
    assert isinstance(lattice, Lattice)
    lattice.problem = replace(lattice.problem, channels=_quick(lattice.problem.channels))
    lattice.to_cells = quickest(lattice.to_cells)
    if lattice.prior.mean is not None:
        lattice.prior = replace(lattice.prior, mean=_quick(lattice.prior.mean))
    if sum(chunk.counts.size for chunk in lattice.chunks) < MOST_KEPT:
        lattice.chunks = [replace(chunk, counts=chunk.y) for chunk in lattice.chunks]
    other.integrator, other.matrix = lattice, quickest(objective.matrix)
    other.transposed = other.matrix.T
    if isinstance(other, OuterLaplace):
        other.effects = _quick(other.effects)
    return other


def joint(objective: Objective, x: Array, u: Array) -> tuple[float, Array, Array]:
    """The value, and its gradients in x and in u, which is empty without outer terms."""
    if isinstance(objective, OuterLaplace):
        return objective.joint(x, u)
    return *objective.loglik(x), u


def planned(objective: Objective, x: Array, u: Array, refinement: int) -> Objective:
    """The objective on a lattice that suits this point."""
    objective = copy.copy(objective)
    if isinstance(objective, OuterLaplace):
        objective.u, objective.h = u, None
    return objective.planned(x, refinement)
