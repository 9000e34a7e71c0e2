"""The Jacobian J of a model's means and covariances at a generic point, and its null space.

A row's mean is its offset, and the covariance of two rows that share a unit is the product of
their loadings. Only J'J is formed: parameters x parameters, from sums over cells and units.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import linalg, sparse

from glmmirt.arrays import Array, Matrix, add_to, cross, indicator
from glmmirt.families import ABSENT
from glmmirt.formula.design import Design
from glmmirt.formula.layout import Layout
from glmmirt.formula.parameters import Parameters
from glmmirt.formula.response import Observed
from glmmirt.formula.sample import Sample
from glmmirt.formula.tiers import folded
from glmmirt.likelihood.problem import Level
from glmmirt.threads import all_cores

DENSE_ENTRIES = 200_000  # below this, sparse matrices cost more in overhead than they save
ROUNDING = 2e-17  # of J'J, for each cell; sums of like terms gather up to a tenth of it
NEGLIGIBLE = 1e-5  # an entry of a null vector whose largest is 1


def jacobian_gram(
    design: Design, parameters: Parameters, sample: Sample, observed: Observed, strict: bool
) -> Array:
    """J'J in the free parameters. With `strict`, J leaves out each row's own variance."""
    outer = [term for term in design.terms if not term.additive]
    layout = Layout(design, parameters, sample, outer)
    if design.roles.person is not None:  # a person's testlets share one covariance matrix
        persons = sample.units(design.roles.person)
        for tier in layout.tiers:
            if tier.units.count == persons.count and tier.units.within(persons):
                layout.tiers = folded(layout.tiers, tier)
                break
    problem = layout.problem(observed, len(layout.tiers))
    phi, basis = _generic_point(layout, parameters)
    channels, jacobian = problem.channels(phi), problem.channels.jacobian(phi) @ basis
    if jacobian.shape[0] * jacobian.shape[1] < DENSE_ENTRIES:
        jacobian = jacobian.toarray()
    cells = channels.shape[1]
    derivatives = [jacobian[c * cells : (c + 1) * cells] for c in range(len(channels))]
    counts = np.bincount(problem.cell, minlength=cells).astype(float)

    total, start = None, problem.first_loading
    for level in problem.nested:
        own = slice(start, start + level.dims)
        part = _of_covariances(
            level, problem.cell, channels[own], derivatives[own], strict * counts
        )
        total, start = part if total is None else total + part, start + level.dims
    total = np.zeros((jacobian.shape[1],) * 2) if total is None else total
    for part in _of_means(["offset", *design.family.extras], channels, derivatives, counts):
        add_to(total, part)
    return total


def _generic_point(layout: Layout, parameters: Parameters) -> tuple[Array, Matrix]:
    """phi at a point with no special structure, and its derivative in the free parameters."""
    rng = np.random.default_rng(0)
    x = rng.uniform(0.5, 1, parameters.free.size) / parameters.scale[parameters.free]
    phi, slopes = layout.coefficients(parameters.theta(x))
    basis = layout.coefficients.jacobian(slopes) @ parameters.matrix
    if layout.integrated:
        effects, at = layout.outer_effects(), np.arange(layout.outer_at, layout.u_at)
        phi[layout.u_at :] = rng.normal(size=layout.size - layout.u_at)
        phi[at] = effects(phi)[0]
        basis = basis + indicator(at, layout.size).T @ (effects.jacobian(phi) @ basis)
    return phi, basis


def _product(left: Matrix, weights: Array, right: Matrix) -> Matrix:
    return left.T @ (right * weights[:, None])


def _stacked(blocks: list[Matrix]) -> Matrix:
    if len(blocks) == 1:
        return blocks[0]
    return sparse.vstack(blocks) if sparse.issparse(blocks[0]) else np.vstack(blocks)


def _of_means(
    names: list[str], channels: Array, derivatives: list[Matrix], counts: Array
) -> Iterator[Matrix]:
    """The parts of the offset and the family's extras."""
    offset, plain = derivatives[0], counts
    for name, value, derivative in zip(names[1:], channels[1:], derivatives[1:], strict=False):
        if name.startswith("threshold"):
            # An ordinal response sees only eta less each threshold that it has.
            has = (np.abs(value) < ABSENT / 2) | (abs(derivative).sum(1) > 0)
            yield _product(derivative - offset, counts * has, derivative - offset)
            plain = plain * ~has
        else:
            yield _product(derivative, counts, derivative)
    yield _product(offset, plain, offset)


def _of_covariances(level: Level, cell: Array, a: Array, da: list[Matrix], unseen: Array) -> Array:
    """The part of one level's loadings `a`, less the variances of `unseen` rows in each cell.

    With A the loadings of a unit's rows, |d(A A')|^2 = 2 tr(dA'dA A'A) + 2 tr(A'dA A'dA).
    """
    shape = level.count, a.shape[1]
    members = sparse.csr_array((np.ones(cell.size), (level.unit, cell)), shape)
    if shape[0] * shape[1] < DENSE_ENTRIES:
        members = members.toarray()
    sums = [[(members * loading) @ derivative for derivative in da] for loading in a]
    left = [_stacked(row) for row in sums]
    right = [_stacked([row[i] for row in sums]) for i in range(len(da))]
    total = cross(_stacked(left), _stacked(right))
    gross = np.abs(np.diag(total))
    for i, own in enumerate(da):
        weights = (members @ (a[i] * a).T).T @ members - 2 * unseen * a[i] * a
        weighted = sum(other * w[:, None] for other, w in zip(da, weights, strict=True))
        add_to(total, own.T @ weighted)
    # Where units have one row each, all cancels but for rounding, which must not pass for a column.
    cancelled = np.diag(total) < 1e-10 * gross
    total[cancelled] = total[:, cancelled] = 0
    return total


def null_space(gram: Array, cells: int) -> list[tuple[int, Array]]:
    """Each column that earlier ones span, with the null vector that has no other such column.
    `gram`, a sum over so many `cells`, is overwritten."""
    null, found = _null_basis(gram, 1e-14 + ROUNDING * cells), []
    for n in range(len(null)):
        sizes = np.abs(null[n:]) / np.abs(null[n:]).max(1, keepdims=True)
        column = int(np.flatnonzero(sizes.max(0) > NEGLIGIBLE)[-1])
        best = n + int(sizes[:, column].argmax())
        null[[n, best]] = null[[best, n]]
        others = np.setdiff1d(np.flatnonzero(null[:, column]), n)
        null[others] -= np.outer(null[others, column] / null[n, column], null[n])
        found.append(column)
    return [(column, v / np.abs(v).max()) for column, v in zip(found, null, strict=True)][::-1]


def _null_basis(gram: Array, noise: float) -> Array:
    """Rows that span the null space of the columns at unit length, by pivoted Cholesky. An
    eigenvalue below `noise` is 0."""
    size, diagonal = len(gram), np.diag(gram)
    length, tolerance = np.sqrt(np.where(diagonal > 0, diagonal, 1)), 1e-14 * (size + 10)
    gram /= length
    gram /= length[:, None]
    with all_cores(size**3):
        factor, pivots, rank, _ = linalg.lapack.dpstrf(gram.T, tolerance, overwrite_a=True)
    while rank > 1 and factor[rank - 1, rank - 1] < 1e-2:
        # A pivot is an eigenvalue times the squared length of its vector, which may be hundreds.
        vector = linalg.solve_triangular(factor[:rank, :rank], 1.0 * (np.arange(rank) == rank - 1))
        if vector @ vector * noise < 1:
            break
        rank -= 1
    null = np.zeros((size - rank, size))
    null[:, pivots[rank:] - 1] = np.eye(size - rank)
    if 0 < rank < size:
        kept = factor[:rank, :rank]
        weights = linalg.solve_triangular(kept, factor[:rank, rank:]).T
        if kept[-1, -1] < 1e-2:
            # Nearly collinear columns pick up weights that cancel. One matters only if the part of
            # its column that no other spans, so weighted, exceeds the tolerance.
            inflation = (linalg.solve_triangular(kept, np.eye(rank)) ** 2).sum(1)
            weights[weights**2 < tolerance * inflation] = 0
        null[:, pivots[:rank] - 1] = -weights
    return null / np.abs(null).max(1, keepdims=True)
