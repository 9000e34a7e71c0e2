"""One cycle of Bock and Aitkin's EM algorithm.

The E-step is a pass over the lattice. It gives the expected count n of each outcome at each node,
the mass on each node, and each unit's posterior mean E z. With those held, the M-step maximises

    Q = sum n log P(outcome | node) + sum mass log w(node) - sum over units |E z - m|^2 / 2

plus any log prior, where m is the latent regression's mean. It never looks at a response.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from glmmirt.arrays import Array, dense, gram, scale_rows
from glmmirt.estimators.marginal import search_of
from glmmirt.estimators.objective import Objective
from glmmirt.estimators.optimizer import Metric, Position
from glmmirt.families import Point
from glmmirt.likelihood.information import complete_information, jacobians
from glmmirt.likelihood.lattice import Lattice, Sums, Table

SOLVED = 1e-13  # the M-step's decrement; extrapolation magnifies whatever is left
M_STEPS = 30


class Expected(Lattice):
    """A lattice whose counts stay those at `phi`, so that its value and gradient are Q's."""

    def __init__(self, lattice: Lattice, phi: Array) -> None:
        vars(self).update(vars(lattice))
        held = lattice.sums(phi)
        assert held is not None
        self.held, self._last = held, None

    def _of_units(self, point: Point) -> Array:
        return point.log_prob  # the counts are already on the leaves' nodes

    def _summed(self, phi: Array, table: Table) -> Sums:
        """The held counts, with Q in the place of the log-likelihood."""
        held = self.held
        value = np.vdot(held.counts, table.log_prob) + held.mass @ table.log_weight
        residual = held.residual
        if table.mean is not None:
            residual = residual + held.table.mean - table.mean
            value -= (residual**2).sum(0) @ self.patterns.weight / 2
        return replace(held, phi=phi, table=table, loglik=float(value), residual=residual)


class Complete(Objective):
    """Q as a function of the free parameters."""

    integrator: Expected

    def _data_metric(self, x: Array) -> Array:
        (phi, slopes), lattice = self.phi(x), self.integrator
        sums, basis, density = lattice.sums(phi), self.basis(slopes), lattice.prior.density
        assert sums is not None
        of_cells, of_means = jacobians(lattice, phi, basis)
        in_cells = complete_information(lattice, sums, sums.table.point.metric)
        total = dense(of_cells.T @ (in_cells @ of_cells))
        for jacobian in of_means:
            total += gram(scale_rows(jacobian, np.sqrt(lattice.patterns.weight)))
        if density is not None:
            jacobian = density.log_weights(phi, lattice.z[0])[1] @ basis[density.index]
            total += gram(scale_rows(jacobian, np.sqrt(sums.mass)))
        return total


def cycle(objective: Objective, at: Position) -> Position:
    """An E-step at `at`, the M-step, and the objective where that leads."""
    assert isinstance(objective.integrator, Lattice)
    expected = Expected(objective.integrator, objective.phi(at.x)[0])
    complete = Complete(objective.compiled, objective.layout, expected)
    search = search_of(complete)
    best = search.run(search.at(at.x), Metric(complete.metric), SOLVED, M_STEPS)
    return Position(best.x, *objective(best.x))
