"""The observed information on the lattice, by Louis's identity:

    observed = E[complete-data information] - sum over units of Var[score]

The score is smooth in the nodes, so it is expanded in polynomials that are orthonormal under
each unit's posterior. Its variance is then the sum of the coefficients' outer products.

A `basis` is a matrix of coefficients x directions, in which derivatives are wanted.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import product

import numpy as np
from scipy import linalg, sparse

from glmmirt.arrays import Array, Matrix, dense, gram, inverse_from_root, row_blocks, scale_rows
from glmmirt.likelihood.lattice import Lattice, Sums
from glmmirt.likelihood.pairs import Pairs
from glmmirt.likelihood.patterns import Chunk
from glmmirt.likelihood.quadratic import cell_blocks
from glmmirt.threads import all_cores, in_parallel

DEGREES = (4, 6, 8, 12, 18, 27, 40)
MOST_INFLATION = 1e4  # up to here, single precision leaves four digits of a standard error


def has_louis(lattice: Lattice) -> bool:
    """Whether the expansion applies, and is quicker than differences of the gradient."""
    flat = lattice.patterns.leaves is None and lattice.prior.link is None
    return flat and lattice.dims <= 2 and lattice.prior.density is None


def jacobians(lattice: Lattice, phi: Array, basis: Matrix) -> tuple[Matrix, list[Matrix]]:
    """The derivatives of the cells' channels, and of each dimension of the units' means."""
    mean, profile, of_means = lattice.prior.mean, lattice.patterns.profile, []
    if mean is not None:
        stacked = mean.along(phi, basis)
        of_means = [stacked[d * mean.shape[1] + profile] for d in range(mean.shape[0])]
    return lattice.problem.channels.along(phi, basis), of_means


def complete_information(
    lattice: Lattice, sums: Sums, second: Callable[[int, int], Array]
) -> Matrix:
    """The expected complete-data information in the cells' channels."""
    # Each channel is one of the family's, times 1 or times a coordinate of the node.
    one = np.ones(lattice.z.shape[1])
    parts = {c: (c, one) for c in [0, *lattice.extras]}
    parts |= {c: (0, z) for c, z in zip(lattice.loadings, lattice.z, strict=True)}
    tables: dict[tuple[int, int], Array] = {}
    pairs = {}
    for (c, (i, left)), (d, (j, right)) in product(parts.items(), repeat=2):
        if c <= d:
            key = min(i, j), max(i, j)
            if key not in tables:
                tables[key] = lattice.to_cells @ (sums.counts * second(*key))
            pairs[c, d] = tables[key] @ (left * right)
    return cell_blocks(pairs, sums.table.channels.size)


def _polynomials(posterior: Array, z: Array, powers: list[tuple[int, ...]]) -> list[Array]:
    """Each row's orthonormal polynomials under its posterior, times that posterior.

    Each is an earlier one times a coordinate, less its projections on those of the last two
    degrees; it is orthogonal to the others already.
    """
    found = {powers[0]: np.sqrt(posterior)}
    for power in powers[1:]:
        d = int(np.argmax(power))
        new = found[(*power[:d], power[d] - 1, *power[d + 1 :])] * z[d]
        for other, earlier in found.items():
            if sum(other) >= sum(power) - 2:
                new -= earlier * np.einsum("rn,rn->r", earlier, new)[:, None]
        length = np.sqrt(np.einsum("rn,rn->r", new, new))
        new *= (length / (length**2 + 1e-16))[:, None]  # a coarse grid runs out of polynomials
        found[power] = new
    return list(found.values())


class Louis:
    """The expansion at given coefficients."""

    def __init__(self, lattice: Lattice, phi: Array, basis: Matrix) -> None:
        sums = lattice.sums(phi)
        assert sums is not None
        self.lattice, self.sums, self.basis = lattice, sums, basis
        self.of_cells, self.of_means = jacobians(lattice, phi, basis)
        cells, cell = lattice.problem.channels.shape[1], lattice.patterns.cell
        self.channels = []
        self._by_type: dict[np.dtype, list[tuple[Array, Matrix]]] = {}
        for c, table in lattice.scores(sums.table.point).items():
            jacobian = sparse.csr_array(self.of_cells[c * cells + cell])
            self.channels += [(table, jacobian)] * bool(jacobian.nnz)

    def _typed(self, kind: np.dtype) -> list[tuple[Array, Matrix]]:
        if kind not in self._by_type:
            self._by_type[kind] = [(t.astype(kind), j.T.astype(kind)) for t, j in self.channels]
        return self._by_type[kind]

    def _integrals(
        self, chunk: Chunk, y: Matrix, weights: Array, of_mean: Array, nodes: slice = slice(None)
    ) -> Matrix:
        """Units x directions: the complete-data score summed over nodes with signed weights.
        `of_mean` is the same sum of the score of the unit's mean. Dense sums have y's type."""
        if sparse.issparse(y):
            at = np.repeat(np.arange(y.shape[0]) * y.shape[1], np.diff(y.indptr)) + y.indices
            total = sparse.csr_array((y.shape[0], self.basis.shape[1]))
            for table, jacobian in self.channels:
                values = y.data * (weights @ table[:, nodes].T).ravel()[at]
                total = total + sparse.csr_array((values, y.indices, y.indptr), y.shape) @ jacobian
        else:
            total, weights = (
                np.zeros((self.basis.shape[1], len(y)), y.dtype),
                weights.astype(y.dtype),
            )
            for table, across in self._typed(y.dtype):
                values = table[:, nodes] @ weights.T
                values *= y.T
                total += across @ values
            total = total.T
        for d, jacobian in enumerate(self.of_means):
            total = total + scale_rows(jacobian[chunk.units], of_mean[d])
        return total

    def complete(self) -> Array:
        """The first term of the identity."""
        lattice, sums, basis = self.lattice, self.sums, self.basis
        in_cells = complete_information(lattice, sums, sums.table.point.curvature)
        total = dense(self.of_cells.T @ (in_cells @ self.of_cells))
        for jacobian in self.of_means:
            total += dense(jacobian.T @ scale_rows(jacobian, lattice.patterns.weight))
        for channels, gradient in lattice.channel_gradients(sums):
            total -= dense(basis.T @ (channels.curvature(sums.phi, gradient) @ basis))
        return total

    def missing(self, lowest: int, highest: int, small: type = float) -> Array:
        """What these degrees add to the second term: all but the highest, and the highest.

        Degrees past the first are small, so their products may be taken in the type `small`.
        """
        lattice, size = self.lattice, self.basis.shape[1]
        z = lattice.grids.unit.z
        degrees = (range(min(highest + 1, np.unique(axis).size)) for axis in z)  # n nodes have n
        powers = sorted((k for k in product(*degrees) if sum(k) <= highest), key=sum)
        # An asymptote on its bound has scores beyond the range of short numbers.
        wild = any(np.abs(table).max() > 1e12 for table, _ in self.channels)

        def one(chunk: Chunk) -> Array:
            if sparse.issparse(chunk.counts):
                y = short = chunk.y
            else:
                counts = np.asfortranarray(chunk.counts)
                y, short = counts.astype(float), counts.astype(float if wild else small)
            posterior = lattice.posterior(self.sums.table, chunk, y)
            nodes = posterior.window
            q = _polynomials(posterior.weights[:, nodes], z[:, nodes], powers)
            root = q[0] * np.sqrt(lattice.patterns.weight[chunk.units, None])
            parts = np.zeros((2, size, size))
            for power, polynomial in zip(powers, q, strict=True):
                if sum(power) >= lowest:
                    own, kind = (short, small) if sum(power) > 1 else (y, float)
                    weights = polynomial * root
                    found = self._integrals(chunk, own, weights, z[:, nodes] @ weights.T, nodes)
                    parts[int(sum(power) == highest)] += gram(found.astype(kind, copy=False))
            return parts

        total = np.zeros((2, size, size))
        chunks = lattice.chunks
        if chunks[0].units.stop < min(size, 1000):  # each must be worth the squares that it adds
            chunks = lattice.chunked(long=True)
        with all_cores(lattice.patterns.weight.size * size**2 * (len(chunks) == 1)):
            for parts in in_parallel(one, chunks):
                total += parts
        return total

    def observed(self, degree: int) -> Array:
        """The information, with scores expanded to this degree."""
        return self.complete() - self.missing(1, degree).sum(0)

    def information(self, ridge: Matrix) -> Array:
        """The information, by pairs of responses or by the expansion, whichever is less work."""
        y, size = self.lattice.patterns.units.y, self.basis.shape[1]
        if sparse.issparse(y) and self.channels and self.lattice.dims == 1:
            units, pairs = self.workload()
            pairs += y.shape[1] ** 2 * len(self.channels)
            if 100 * pairs * len(self.channels) < units * size**2:
                return self.complete() - self.by_pairs()
        return self.settled(ridge)[0]

    def workload(self) -> Array:
        """The number of pooled units, and of their pairs of responses."""
        lengths = np.diff(sparse.csr_array(self.lattice.patterns.units.y).indptr)
        return np.array([lengths.size, (lengths**2.0).sum()])

    def by_pairs(self) -> Array:
        """The second term whole, for sparse responses in one dimension."""
        lattice, p, table = self.lattice, self.lattice.patterns, self.sums.table
        scores, jacobians = zip(*self.channels, strict=True)
        by_outcome = np.arange(len(scores) * p.cell.size).reshape(len(scores), -1).T.ravel()
        jacobian = sparse.vstack(jacobians, format="csr")[by_outcome]
        pairs = Pairs(np.stack(scores, axis=1), self.sums.counts, jacobian)
        total, z = np.zeros((self.basis.shape[1],) * 2), lattice.z[0]

        def posterior(chunk: Chunk) -> Array:
            return lattice.posterior(table, chunk, chunk.y).weights

        width = lattice.chunks[0].units.stop * z.size
        for chunks in (lattice.chunks[own] for own in row_blocks(len(lattice.chunks), width)):
            units = slice(chunks[0].units.start, chunks[-1].units.stop)
            weights = np.vstack(list(in_parallel(posterior, chunks)))
            y = sparse.csr_array(p.units.y[units], dtype=float)
            total += pairs.variance(y, weights, p.weight[units])

        def with_mean(chunk: Chunk) -> Array:
            """Half of what the score of the units' means adds: that score is z, less a constant."""
            weights = posterior(chunk)
            weights *= (z - (weights @ z)[:, None]) * p.weight[chunk.units, None]
            found = self._integrals(chunk, chunk.y, weights, (weights @ z / 2)[None])
            return dense(self.of_means[0][chunk.units].T @ found)

        for half in in_parallel(with_mean, lattice.chunks if self.of_means else []):
            total += half + half.T
        return total

    def settled(self, ridge: Matrix) -> tuple[Array, int]:
        """The information at the first degree that moves no standard error by 0.1%.

        `ridge` is whatever else will be added to it, such as a prior's information.
        """
        complete = self.complete()
        information, degree, inflation = self._settled(complete, ridge, np.float32)
        # Nearly collinear columns, such as 1 and a year, magnify the rounding of short numbers.
        if inflation > MOST_INFLATION:
            information, degree, _ = self._settled(complete, ridge, float)
        return information, degree

    def _settled(self, complete: Array, ridge: Matrix, small: type) -> tuple[Array, int, float]:
        """The information, its degree, and the largest factor by which a variance is inflated."""
        information, done = complete, 0
        for degree in DEGREES[: None if self.lattice.dims == 1 else 3]:
            lower, last = self.missing(done + 1, degree, small)
            information, done = information - lower, degree
            information -= last
            with all_cores(len(last) ** 3):
                root, failed = linalg.lapack.dpotrf(information + ridge, lower=True)
                if failed:  # further degrees only subtract, so this is no maximum
                    return information, done, np.inf
                covariance = inverse_from_root(root)
                # The variance of an item that is all guessing has no square among short numbers.
                kind = small if np.diag(covariance).max(initial=0) < 1e12 else float
                short: Array = covariance.astype(kind, copy=False)
                change = np.einsum("ij,ij->i", short @ last.astype(kind), short)
            if np.all(change < 2e-3 * np.diag(covariance)):
                break
        return information, done, (np.diag(covariance) * np.diag(complete)).max(initial=1)

    def unit_scores(self) -> Array:
        """Each unit's gradient, times its weight."""

        def one(chunk: Chunk) -> Array:
            found = self.lattice.posterior(self.sums.table, chunk, y := chunk.y)
            return dense(self._integrals(chunk, y, found.weights, found.residual))

        scores = np.vstack(list(in_parallel(one, self.lattice.chunks)))
        return scale_rows(scores, self.lattice.patterns.weight)
