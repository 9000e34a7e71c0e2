"""The random effects given the data, at fitted parameters: modes, or posterior means."""

from __future__ import annotations

from dataclasses import dataclass, replace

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
    layout, design = objective.layout, objective.layout.design
    inner = [term for term in design.terms if term not in layout.outer]
    own, size = places(inner, layout.sample, layout.u_at)
    h = objective.find_mode(x) if isinstance(objective, OuterLaplace) else None
    phi = objective.phi(x)[0]
    to_effects = layout.effects_matrix(phi, own, size)
    if not covariance and isinstance(objective.integrator, Laplace):
        u, of_u = objective.integrator.mode(phi)[0].u, None
    else:
        u, of_u = objective.integrator.moments(phi)
    filled = to_effects @ u[: to_effects.shape[1]]
    filled[: layout.u_at] = phi[: layout.u_at]
    total = sparse.csr_array((size, size))
    if covariance and inner:
        # An effect that no row touches keeps its prior, so start from that.
        theta, priors = objective.parameters.theta(x), [sparse.csr_array((layout.u_at,) * 2)]
        for term in inner:
            factor, count = design.factor(term, theta), layout.sample.units(term.group).count
            priors.append(sparse.kron(sparse.eye_array(count), sparse.csr_array(factor @ factor.T)))
        learnt = of_u - sparse.eye_array(u.size)
        total = sparse.block_diag(priors, format="csr") + to_effects @ learnt @ to_effects.T
    if covariance and h is not None and isinstance(objective, OuterLaplace):
        b = objective.effects.jacobian(phi)[:, layout.u_at :]
        blocks = [(layout.outer_at,) * 2, b @ linalg.inv(h) @ b.T, (size - layout.u_at,) * 2]
        total = total + sparse.block_diag(list(map(sparse.csr_array, blocks)), format="csr")
    return Effects(filled, {**layout.outer, **own}, total)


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
    centre, *moved = (_conditional(objective, x + s, False).of(terms) for s in [0, *np.diag(steps)])
    return (np.reshape(moved, (x.size, centre.size)) - centre).T / steps


def posterior_means(compiled: Compiled, x: Array, data: Data) -> tuple[Effects, Path]:
    """The persons' effects by the most accurate path, with the items' effects taken as known.

    Pieces that the path shifts are included in the effects that it returns.
    """
    for path in accurate_paths(compiled, item_terms(compiled)):
        try:
            objective = objective_for(compiled, path, data)
            if objective.checks_itself:
                objective = settled(lambda k, o=objective: o.planned(x, k), lambda o: o.value(x))  # type: ignore[misc]
            return _conditional(objective, x), path
        except Unsuitable:
            continue
    return _conditional(objective_for(compiled, Path("laplace"), data), x), Path("laplace")
