"""The random effects given the data, at fitted parameters: modes, or posterior means."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import linalg, sparse

from glmmirt.arrays import Array, Matrix
from glmmirt.estimators.estimate import Estimate
from glmmirt.estimators.objective import Objective
from glmmirt.estimators.outer import OuterLaplace
from glmmirt.estimators.paths import Data, Path, accurate_paths, item_terms, objective_for
from glmmirt.formula.compiler import Compiled
from glmmirt.formula.design import Outer, places
from glmmirt.formula.random_terms import RandomTerm
from glmmirt.likelihood.grid import Unsuitable, settled
from glmmirt.likelihood.laplace import Laplace


@dataclass(frozen=True)
class Effects:
    """Coefficients that hold every term's effects, and the conditional covariance of those."""

    phi: Array
    places: Outer
    covariance: Matrix  # sparse; complete within a unit, and between a unit and those above it

    def positions(self, term: RandomTerm) -> Array:
        """Where in phi a term's effects are: units x columns."""
        place, width = self.places[term], len(term.columns)
        count = place.sample.units(term.group).count
        return place.start + np.arange(count * width).reshape(count, width)

    def of(self, terms: tuple[RandomTerm, ...]) -> Array:
        """The effects of these terms, one after another."""
        return np.concatenate([np.zeros(0), *(self.phi[self.positions(t)].ravel() for t in terms)])


def _conditional(objective: Objective, x: Array, covariance: bool = True) -> Effects:
    """The effects as the objective's integrator sees them."""
    layout = objective.layout
    inner = [term for term in layout.design.terms if term not in layout.outer]
    own, size = places(inner, layout.sample, layout.u_at)
    information = objective.find_mode(x) if isinstance(objective, OuterLaplace) else None
    phi = objective.phi(x)[0]
    if not covariance and isinstance(objective.integrator, Laplace):
        u, of_u = objective.integrator.mode(phi)[0].u, None
    else:
        u, of_u = objective.integrator.moments(phi)
    to_effects = layout.effects_matrix(phi, own, size)
    filled = to_effects @ u[: to_effects.shape[1]]
    filled[: layout.u_at] = phi[: layout.u_at]

    total = _zeros(size)
    if covariance and inner:
        # An effect that no row touches keeps its prior, so add to that what the data changed.
        change = of_u - sparse.eye_array(u.size)
        total = _prior_covariance(objective, x, inner) + to_effects @ change @ to_effects.T
    if covariance and isinstance(objective, OuterLaplace):
        to_outer = objective.effects.jacobian(phi)[:, layout.u_at :]
        of_outer = to_outer @ linalg.inv(information) @ to_outer.T
        before, after = _zeros(layout.outer_at), _zeros(size - layout.u_at)
        total = total + sparse.block_diag([before, sparse.csr_array(of_outer), after], format="csr")
    return Effects(filled, {**layout.outer, **own}, total)


def _zeros(size: int) -> Matrix:
    return sparse.csr_array((size, size))


def _prior_covariance(objective: Objective, x: Array, terms: list[RandomTerm]) -> Matrix:
    """The covariance of these terms' effects, which follow the coefficients in phi."""
    layout, theta = objective.layout, objective.parameters.theta(x)
    blocks = [_zeros(layout.u_at)]
    for term in terms:
        factor, count = layout.design.factor(term, theta), layout.sample.units(term.group).count
        blocks.append(sparse.kron(sparse.eye_array(count), sparse.csr_array(factor @ factor.T)))
    return sparse.block_diag(blocks, format="csr")


def _of_items(compiled: Compiled, estimate: Estimate) -> Objective:
    """The objective whose modes are the items' effects."""
    path = estimate.path if estimate.path.outer else Path("laplace")
    objective = objective_for(compiled, path, Data.of(compiled)).planned(estimate.x, 0)
    if isinstance(objective, OuterLaplace):  # the nodes must suit the effects, not their mean
        objective.find_mode(estimate.x)
        objective = objective.planned(estimate.x, 0).planned(estimate.x, 1)
    return objective


def conditional_modes(compiled: Compiled, estimate: Estimate) -> Effects:
    """Each effect's mode. Persons' are given the items', where those were integrated outside."""
    if len(compiled.design.blocks) == 1:  # the units are independent, so alike ones can be pooled
        return joint_modes(compiled, estimate.x, replace(Data.of(compiled), pool=True))
    first, outer = _conditional(_of_items(compiled, estimate), estimate.x), estimate.path.outer
    if not outer:
        return first
    data = replace(Data.of(compiled), known=outer, effects=first.of(outer))
    second = _conditional(objective_for(compiled, Path("laplace"), data), estimate.x)
    is_outer = np.zeros(first.phi.size)
    is_outer[np.concatenate([first.positions(term).ravel() for term in outer])] = 1
    return replace(second, covariance=second.covariance + first.covariance * is_outer)


def sensitivity(compiled: Compiled, estimate: Estimate, terms: tuple[RandomTerm, ...]) -> Array:
    """The derivative of these terms' modes in the free parameters."""
    objective, x = _of_items(compiled, estimate), estimate.x
    steps = 1e-4 / compiled.parameters.scale[compiled.parameters.free]
    centre = _conditional(objective, x, covariance=False).of(terms)
    moved = [_conditional(objective, x + s, covariance=False).of(terms) for s in np.diag(steps)]
    return (np.reshape(moved, (x.size, centre.size)) - centre).T / steps


def posterior_means(compiled: Compiled, x: Array, data: Data) -> tuple[Effects, Path]:
    """The persons' effects by the most accurate path, with the items' effects taken as known.

    Pieces that the path shifts are included in the effects that it returns.
    """
    for path in accurate_paths(compiled, item_terms(compiled)):
        try:
            objective = objective_for(compiled, path, data)
            if objective.checks_itself:
                objective = settled(partial(objective.planned, x), lambda rule: rule.value(x))
            return _conditional(objective, x), path
        except Unsuitable:
            continue
    return joint_modes(compiled, x, data), Path("laplace")


def joint_modes(compiled: Compiled, x: Array, data: Data) -> Effects:
    """The joint mode of the effects that `data` does not give."""
    return _conditional(objective_for(compiled, Path("laplace"), data), x)
