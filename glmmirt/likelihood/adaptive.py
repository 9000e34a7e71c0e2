"""Adaptive Gauss-Hermite quadrature for one level of vector effects, with its exact gradient.

Each unit's nodes are z_k = u + F' x_k, where u is its mode, F'F = H^-1, and x_k is a product
rule for the standard normal. The nodes move with the parameters, so the gradient passes back
through u and F, by the same route as Laplace's, which is the rule with one node.
"""

from __future__ import annotations

import numpy as np
from scipy import special

from glmmirt.arrays import Array, Matrix, row_blocks
from glmmirt.errors import GlmmirtError
from glmmirt.likelihood.factor import Factor, covariance_matrix
from glmmirt.likelihood.grid import Unsuitable, normalise
from glmmirt.likelihood.laplace import Laplace, Mode
from glmmirt.likelihood.problem import Problem
from glmmirt.limits import MAX_NODE_WORK, MAX_NODES
from glmmirt.threads import in_parallel

AFFORDABLE = 30_000_000  # rows x nodes, in several dimensions, when the user has not asked for it


def hermite_rule(points: int, dims: int) -> tuple[Array, Array]:
    """Nodes (dims x nodes) and weights of the product rule for a standard normal vector."""
    x, w = special.roots_hermitenorm(points)
    index = np.indices((points,) * dims).reshape(dims, points**dims)
    return x[index], (w / w.sum())[index].prod(0)


class Adaptive(Laplace):
    """The log-likelihood by `points` adaptive nodes in each dimension."""

    def __init__(self, problem: Problem, points: int | None) -> None:
        super().__init__(problem)
        self.fixed, self.copies = points, self.pattern.copies[self.pattern.path[0]]

    def _plan(self, phi: Array, refinement: int) -> None:
        """Use the user's number of points, or one that grows with `refinement`."""
        dims, rows = self.pattern.depth, self.y.size
        self.points = self.fixed or round((9, 7, 5, 4, 3)[min(dims, 5) - 1] * 1.5**refinement)
        work = float(self.points) ** dims * rows
        if self.fixed and (self.points**dims > MAX_NODES or work > MAX_NODE_WORK):
            raise GlmmirtError(
                f"nAGQ={self.points} in {dims} dimensions is {self.points**dims:,} nodes for "
                f"each of {rows:,} rows. The limits are {MAX_NODES:,} nodes, and "
                f"{MAX_NODE_WORK:,} in all."
            )
        # Past three dimensions the rule serves only for scores, and stays at its first size, so
        # that a person's score does not depend on how many others are scored.
        affordable = (
            work <= AFFORDABLE * 4**refinement if dims <= 3 else dims <= 6 and not refinement
        )
        if not (self.fixed or dims == 1 or affordable):
            raise Unsuitable
        nodes, weights = hermite_rule(self.points, dims)
        self.nodes = nodes[:, weights > 0]
        self.log_weights = np.log(weights[weights > 0]) + (self.nodes**2).sum(0) / 2
        self.blocks = row_blocks(self.copies.size, weights.size * rows // self.copies.size, 100_000)

    def describe(self) -> str:
        return f"Adaptive Gauss-Hermite Quadrature, nAGQ = {self.points}"

    def moments(self, phi: Array) -> tuple[Array, Matrix]:
        """The effects' posterior means and covariances."""
        self._by_row(phi)
        return self.mean.ravel(), covariance_matrix(
            self.pattern.path, self.covariance, self.mean.size
        )

    def _integrate(self, at: Mode, factor: Factor) -> tuple[float, Array, Array | float, Array]:
        p, f = self.pattern, factor.f * np.sqrt(self.copies)
        sums = in_parallel(lambda units: self._block(at, f, units), self.blocks)
        log_sum, direct, in_mode, in_f, self.mean, self.covariance = (
            np.concatenate(parts, axis=-1) for parts in zip(*sums, strict=True)
        )
        # dF = -lower(F dH F') F, where lower() keeps a triangle and halves its diagonal.
        dims = p.depth
        inner = np.einsum("iku,jku->iju", in_f, f) * (np.tri(dims) - np.eye(dims) / 2)[:, :, None]
        inner = inner + inner.swapaxes(0, 1) + np.eye(dims)[:, :, None]
        v = factor.selected(at.a, np.einsum("kiu,klu,lju->iju", f, inner, f))
        return (
            self.copies @ log_sum - factor.log_det / 2,
            direct,
            (in_mode * self.copies).ravel(),
            v,
        )

    def _block(self, at: Mode, f: Array, units: slice) -> tuple[Array, ...]:
        """The sums over nodes for a block of units. Every result has units or rows last."""
        sizes = self.pattern.sizes[units]
        starts = np.cumsum(sizes) - sizes
        rows = slice(
            self.pattern.starts[units.start], self.pattern.starts[units.start] + sizes.sum()
        )
        weights = np.ones(sizes.sum()) if self.weights is None else self.weights[rows]
        of_one_copy = (weights / np.repeat(self.copies[units], sizes))[:, None]
        x, a = at.x[:, rows, None], at.a[:, rows, None]

        z = at.u[self.pattern.path[:, units], None] + f[:, :, units].transpose(1, 2, 0) @ self.nodes
        z_rows = np.repeat(z, sizes, axis=1)
        point = self.problem.family.at(self.y[rows, None], [x[0] + (a * z_rows).sum(0), *x[1:]])
        posterior = np.add.reduceat(point.log_prob * of_one_copy, starts) - (z * z).sum(0) / 2
        posterior += self.log_weights
        log_sum = normalise(posterior)

        mass = np.repeat(posterior, sizes, axis=0) * of_one_copy
        score = mass * point.score(0)
        direct = np.zeros((len(x) + len(a), sizes.sum()))
        direct[0], direct[len(x) :] = score.sum(1), np.einsum("rn,krn->kr", score, z_rows)
        for c in self.extras:
            direct[c] = (mass * point.score(c)).sum(1)
        in_nodes = np.add.reduceat(a * score, starts, axis=1) - z * posterior
        mean = (z * posterior).sum(2)
        centred = z - mean[:, :, None]
        return (
            log_sum,
            direct * np.repeat(self.copies[units], sizes),
            in_nodes.sum(2),
            np.einsum("in,jun->iju", self.nodes, in_nodes),
            mean,
            np.einsum("iun,jun->iju", centred * posterior, centred),
        )
