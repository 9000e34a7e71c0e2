"""What a fit's clusters add to each person's traits, for drawing plausible values."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from glmmirt.arrays import indicator
from glmmirt.formula.design import places
from glmmirt.measurement.plausible import Clusters
from glmmirt.results.population import Population
from glmmirt.results.sitting import FittedSitting


def clusters_of(fitted: FittedSitting) -> Clusters:
    """The clusters of a sitting's persons. A frequency weight counts as that many members."""
    solution, sitting, sample = fitted.solution, fitted.sitting, fitted.persons.data.sample
    design, dimensions = solution.compiled.design, solution.compiled.dimensions
    terms = [term for term in design.terms if term.side == "cluster" and term.additive]
    own, size = places(terms, sample, 0)
    pieces = {piece for term in terms for piece in term.pieces}
    factor = sparse.block_diag(
        [
            sparse.kron(
                sparse.eye_array(sample.units(term.group).count),
                design.factor(term, solution.theta),
            )
            for term in terms
        ],
        format="csr",
    )
    dims, rows = sitting.dims, fitted.units.first
    stacked = sparse.vstack(
        [dimensions.theta(d, sample, rows, own, pieces).matrix(size) for d in range(dims)]
    )
    position = (fitted.persons.position * dims + np.arange(dims)[:, None]).ravel()
    matrix = indicator(position, len(sitting.persons) * dims).T @ stacked @ factor

    within = Population(solution, sample, rows[fitted.populations.first])
    covariance = within.covariance_in(fitted.phi.size)(fitted.phi).T.reshape(-1, dims, dims)
    weight = sitting.weight
    whole = not solution.compiled.request.sampling_weights and np.allclose(weight, weight.round())
    copies = weight.round() if whole else weight > 0
    return Clusters(covariance, sparse.csr_array(matrix), copies.astype(np.intp))
