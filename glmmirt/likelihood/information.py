"""Second derivatives on the lattice: a cheap metric to search in, and the observed information.

Louis's identity gives the latter:

    observed = E[complete-data information] - sum over units of Var[score]

The score is smooth in the nodes, so it is expanded in polynomials that are orthonormal under
each unit's posterior. Its variance is then the sum of the coefficients' outer products.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import product

import numpy as np
from scipy import linalg, sparse

from glmmirt.arrays import Array, Matrix, dense, gram, indicator
from glmmirt.likelihood.laplace import cell_blocks
from glmmirt.likelihood.lattice import Lattice, Posterior, Sums
from glmmirt.likelihood.patterns import Chunk
from glmmirt.threads import all_cores, in_parallel


def has_louis(lattice: Lattice) -> bool:
    """Whether `observed` applies, and is quicker than differences of the gradient."""
    return lattice.dims <= 2 and lattice.prior.link is None and lattice.prior.density is None


def _complete(lattice: Lattice, sums: Sums, second: Callable[[int, int], Array]) -> Matrix:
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


def metric(lattice: Lattice, phi: Array, basis: Matrix) -> Array:
    """The complete-data information along `basis`, less what a relabelling of the nodes explains.

    Shifting or stretching the nodes, with the items moved to match, changes nothing. Those are
    the directions in which EM crawls, and profiling them out is its parameter expansion.
    """
    sums, p, prior = lattice.sums(phi), lattice.patterns, lattice.prior
    table, own = sums.table, lattice.problem.nested[-1].dims
    of_cells, of_means = lattice.jacobians(phi, basis)
    k = basis.shape[1]
    # A move is (d, e): node d gains a multiple of node e or, for e = None, a constant.
    moves: list[tuple[int, int | None]] = [(d, None) for d in range(own)]
    moves += [*product(range(own), repeat=2), *((d, d) for d in range(own, lattice.dims))]
    in_cells = np.zeros((*table.channels.shape, len(moves)))
    in_means = np.zeros((own, p.weight.size, len(moves)))
    for n, (d, e) in enumerate(moves):
        in_cells[0 if e is None else lattice.loadings[e], :, n] = table.channels[
            lattice.loadings[d]
        ]
        if d < own and (e is None or table.mean is not None):
            in_means[d, :, n] = -1.0 if e is None or table.mean is None else -table.mean[e]

    complete = _complete(lattice, sums, table.point.metric)
    in_cells = in_cells.reshape(-1, len(moves))
    total = _bordered(of_cells, in_cells, lambda m: complete @ m)
    for d in range(own):
        of_mean = of_means[d] if of_means else sparse.csr_array((p.weight.size, k))
        total += _bordered(of_mean, in_means[d], _mean_information(lattice, table.link, d))
    for (n, (d, e)), (m, other) in product(enumerate(moves), repeat=2):
        if e is not None:  # the prior's information about its covariance
            total[k + n, k + m] += p.weight.sum() * (((d, e) == other) + ((e, d) == other))
    if prior.link is not None and table.link is not None and p.cluster is not None:
        size, variance = np.bincount(p.cluster, p.weight) / 2, (table.link**2).sum() + 0.01
        worth = 2 * variance * ((size / (1 + size * variance)) ** 2).sum()
        total[:k, :k] += worth * gram(prior.link.jacobian(phi) @ basis)
    if prior.density is not None:
        log_weight, jacobian = prior.density.log_weights(phi, lattice.grid.z[0])
        scaled = jacobian * np.sqrt(p.weight.sum() * np.exp(log_weight) / 2)[:, None]
        total[:k, :k] += gram(scaled @ basis[prior.density.index])
    border = total[:k, k:]
    return total[:k, :k] - border @ np.linalg.pinv(total[k:, k:], 1e-10, hermitian=True) @ border.T


def _bordered(jacobian: Matrix, moves: Array, weigh: Callable[[Matrix], Matrix]) -> Array:
    """[J D]' I [J D], where `weigh` multiplies by I."""
    weighed = weigh(moves)
    border = jacobian.T @ weighed
    return np.block([[dense(jacobian.T @ weigh(jacobian)), border], [border.T, moves.T @ weighed]])


def _mean_information(lattice: Lattice, link: Array | None, d: int) -> Callable[[Matrix], Matrix]:
    """Multiplication by the information about the units' means, were their effects observed."""
    p = lattice.patterns
    weight = indicator(np.arange(p.weight.size), p.weight.size, p.weight)
    if link is None or p.cluster is None:
        return lambda m: weight @ m
    size, variance = np.bincount(p.cluster, p.weight), link[d] @ link[d]
    shrink = np.sqrt(variance / (1 + size * variance))
    shared = indicator(p.cluster, size.size, p.weight * shrink[p.cluster])
    return lambda m: weight @ m - shared @ (shared.T @ m)


class _Scores:
    """Integrals of the units' complete-data scores, along `basis`, against signed weights."""

    def __init__(self, lattice: Lattice, phi: Array, basis: Matrix) -> None:
        self.lattice, self.sums = lattice, lattice.sums(phi)
        self.of_cells, self.of_means = lattice.jacobians(phi, basis)
        cells, cell = lattice.problem.channels.shape[1], lattice.patterns.cell
        live = np.diff(self.of_cells.indptr).reshape(-1, cells).any(1)
        tables = lattice.scores(self.sums.table.point)
        self.channels = [(t, self.of_cells[c * cells + cell]) for c, t in tables.items() if live[c]]

    def of_responses(self, chunk: Chunk, weights: Array) -> Matrix:
        """Leaves x parameters."""
        y = chunk.y
        if sparse.issparse(y):
            at = np.repeat(np.arange(y.shape[0]) * y.shape[1], np.diff(y.indptr)) + y.indices
            total = sparse.csr_array((y.shape[0], self.of_cells.shape[1]))
            for table, jacobian in self.channels:
                values = y.data * (weights @ table.T).ravel()[at]
                total = total + sparse.csr_array((values, y.indices, y.indptr), y.shape) @ jacobian
            return total
        total = np.zeros((self.of_cells.shape[1], y.shape[0]))
        for table, jacobian in self.channels:
            values = table @ weights.T
            values *= y.T
            total += jacobian.T @ values
        return total.T

    def of_units(self, chunk: Chunk, by_leaf: Matrix, residual: Array | None) -> Matrix:
        """Sum the leaves of each unit, and add the score of its mean."""
        total = by_leaf
        if chunk.leaves is not None:
            parent = np.repeat(np.arange(chunk.leaves.size), chunk.leaves)
            copies = chunk.leaf_weight / self.lattice.patterns.weight[chunk.units][parent]
            total = indicator(parent, chunk.leaves.size, copies).T @ total
        for d, jacobian in enumerate(self.of_means):
            assert residual is not None
            total = total + _scale_rows(jacobian[chunk.units], residual[d])
        return total


def _scale_rows(matrix: Matrix, factor: Array) -> Matrix:
    if sparse.issparse(matrix):
        return indicator(np.arange(factor.size), factor.size, factor) @ matrix
    return matrix * factor[:, None]


def _polynomials(posterior: Array, z: Array, powers: list[tuple[int, ...]]) -> Array:
    """Orthonormal polynomials of each row's posterior, times that posterior: powers x rows x nodes.

    Each is an earlier one times a coordinate, less its projections on all earlier ones.
    """
    q = np.empty((len(powers), *posterior.shape))
    q[0] = np.sqrt(posterior)
    for n, power in enumerate(powers[1:], 1):
        d = int(np.argmax(power))
        new = q[powers.index((*power[:d], power[d] - 1, *power[d + 1 :]))] * z[d]
        earlier = q[max(0, n - 2) if len(z) == 1 else 0 : n]  # one dimension has a recurrence
        new -= np.einsum("mr,mrn->rn", np.einsum("mrn,rn->mr", earlier, new), earlier)
        length = np.sqrt(np.einsum("rn,rn->r", new, new))
        np.multiply(new, (length / (length**2 + 1e-16))[:, None], out=q[n])
    q[1:] *= q[0]
    return q


def observed(lattice: Lattice, phi: Array, basis: Matrix, degree: int) -> tuple[Array, Array]:
    """The observed information with scores expanded to `degree`, and the last degree's share."""
    scores, p = _Scores(lattice, phi, basis), lattice.patterns
    sums, own = scores.sums, lattice.problem.nested[-1].dims
    # Polynomials in the unit's own nodes come first: its leaves have those in common.
    powers = [k for k in product(range(degree + 1), repeat=lattice.dims) if sum(k) <= degree]
    powers.sort(key=lambda k: (any(k[own:]), sum(k)))

    def missing(chunk: Chunk) -> Array:
        q = _polynomials(lattice.posterior(sums.table, chunk).leaf, lattice.z, powers)
        parts = np.zeros((2, basis.shape[1], basis.shape[1]))
        for power, weights in zip(powers[1:], q[1:], strict=True):
            coefficients, weight = scores.of_responses(chunk, weights), chunk.leaf_weight
            if not any(power[own:]):
                first = slice(None) if chunk.leaves is None else np.cumsum(chunk.leaves) - 1
                in_mean = lattice.z[:own] @ weights[first].T
                coefficients = scores.of_units(chunk, coefficients, in_mean)
                weight = p.weight[chunk.units]
            parts[int(sum(power) == degree)] += gram(_scale_rows(coefficients, np.sqrt(weight)))
        return parts

    complete = _complete(lattice, sums, sums.table.point.curvature)
    total = scores.of_cells.T @ (complete @ scores.of_cells)
    for jacobian in scores.of_means:
        total = total + jacobian.T @ _scale_rows(jacobian, p.weight)
    for channels, gradient in lattice.channel_gradients(sums):
        total = total - basis.T @ (channels.curvature(phi, gradient) @ basis)
    with all_cores(p.weight.size * basis.shape[1] ** 2):
        lower, last = sum(in_parallel(missing, p.chunks), np.zeros((2, 1, 1)))
    return dense(total) - lower - last, last


def settled_degree(lattice: Lattice, phi: Array, basis: Matrix, ridge: Matrix) -> tuple[Array, int]:
    """The observed information at the first degree that moves no standard error by 0.1%.

    `ridge` is whatever else the information will have added to it, such as a prior's.
    """
    for degree in (3, 5, 8, 12, 18) if lattice.dims == 1 else (3, 5, 8):
        information, last = observed(lattice, phi, basis, degree)
        try:
            with all_cores(len(last) ** 3):
                covariance = linalg.cho_solve(
                    linalg.cho_factor(information + ridge), np.eye(len(last))
                )
                change = np.einsum("ij,ij->i", covariance @ last, covariance)
        except linalg.LinAlgError:
            break  # further degrees only subtract, so this is no maximum
        if np.all(change < 2e-3 * np.diag(covariance)):
            break
    return information, degree


def unit_scores(lattice: Lattice, phi: Array, basis: Matrix) -> Array:
    """The gradient of each independent unit or cluster, times its weight. Needs `pool=False`."""
    scores, p, prior = _Scores(lattice, phi, basis), lattice.patterns, lattice.prior

    def one(chunk: Chunk) -> Array:
        found: Posterior = lattice.posterior(scores.sums.table, chunk)
        by_leaf = scores.of_responses(chunk, found.leaf)
        total = dense(scores.of_units(chunk, by_leaf, found.residual))
        if prior.link is not None and found.in_link is not None:
            total = total + found.in_link.T @ (prior.link.jacobian(phi) @ basis)
        if prior.density is not None:
            jacobian = prior.density.log_weights(phi, lattice.grid.z[0])[1]
            total = total + found.unit @ jacobian @ basis[prior.density.index]
        return total * p.weight[chunk.units, None]

    total = np.vstack(list(in_parallel(one, p.chunks)))
    return total if p.cluster is None else indicator(p.cluster, p.cluster[-1] + 1).T @ total
