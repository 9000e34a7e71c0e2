"""Quadrature on one grid that all persons share.

log P(y | node) is a table T of outcomes x nodes, so the persons' log-likelihoods are Y T, and
the expected counts, from which every derivative follows, are Y' posterior. The tree is

    cluster v  ->  unit z ~ N(m + R v, I)  ->  leaf s ~ N(0, I)

A unit is usually a person, with a mean m from the latent regression. Leaves (testlets) are summed
out first, on the product of the two grids, and what is left of each is a row of the units' table.
Clusters (schools) are summed out last, by a convolution.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from glmmirt.arrays import Array, Matrix, indicator, row_blocks, sum_by
from glmmirt.families import Point
from glmmirt.likelihood.factor import covariance_matrix, positions
from glmmirt.likelihood.grid import FLOOR, Grid, normalise, normalise_window
from glmmirt.likelihood.patterns import Chunk, Patterns
from glmmirt.likelihood.planning import Grids, Needs, Planner
from glmmirt.likelihood.problem import Integrator, Prior, Problem
from glmmirt.likelihood.quadratic import Quadratic
from glmmirt.threads import in_parallel

FEW_NODES = 250  # in each dimension
NEGLIGIBLE = 25.0  # how far below a unit's highest log-weight a node adds nothing


@dataclass(frozen=True)
class Table:
    """Everything at given coefficients that does not depend on the person."""

    channels: Array
    point: Point  # outcomes x all nodes
    log_prob: Array  # the units' outcomes x their nodes
    log_weight: Array  # of the units' nodes
    mean: Array | None  # dims x units, from the grid's centre
    link: Array | None


@dataclass(frozen=True)
class Posterior:
    """A chunk's posterior weights (units x nodes, each row summing to 1)."""

    loglik: Array  # of each cluster, or each unit times its weight
    weights: Array
    residual: Array  # E[z - m - R v]: dims x units, where there is an m
    in_link: Array  # E[(z - m - R v) v'], summed over units, where there is an R
    window: slice = field(default_factory=lambda: slice(None))  # the nodes that have weight


@dataclass(frozen=True)
class Sums:
    """One pass over the data."""

    phi: Array
    table: Table
    loglik: float
    counts: Array  # outcomes x all nodes
    mass: Array  # on the units' nodes
    residual: Array
    in_link: Array


class Lattice(Integrator):
    """The log-likelihood on a grid. It has none until it is `planned`.

    With `points` the grid is a Gauss-Hermite rule of that many in each dimension, whatever the
    coefficients and the refinement.
    """

    grids: Grids
    points: int | None = None
    agreed: Needs | None = None  # with other parts of the data, in place of this one's own

    def __init__(self, problem: Problem, prior: Prior | None = None, pool: bool = True) -> None:
        self.problem, self.prior = problem, prior or Prior()
        self.patterns = p = Patterns(problem, self.prior.profile, self.prior.cluster, pool)
        self.own = problem.nested[-1].dims
        self.dims = sum(level.dims for level in problem.nested)
        self.chunks = self.chunked(long=sparse.issparse(p.units.y))
        self.to_cells = indicator(p.cell, problem.channels.shape[1]).T.tocsr()
        self.extras, first = problem.live_extras, problem.first_loading
        # The unit's dimensions come first among the nodes, and last among the channels.
        self.loadings = np.roll(np.arange(first, first + self.dims), self.own).tolist()
        self._planner = Planner(problem, self.prior, p)
        self._last: Sums | None = None
        # An asymptote on its bound, or a density, has derivatives wherever the weights are least.
        self._negligible = np.inf if problem.family.asymptotes or self.prior.density else NEGLIGIBLE

    def chunked(self, long: bool) -> list[Chunk]:
        """Chunks whose responses stay in the cache or, if `long`, only take moderate memory."""
        units = (10**7 if long else 2**19) // self.patterns.cell.size
        return self.patterns.chunks(max(16, min(4096 if self.own == 1 else 256, units)))

    def _link_at(self, phi: Array) -> Array | None:
        return None if self.prior.link is None else self.prior.link(phi).reshape(self.own, -1)

    def _mean_at(self, phi: Array) -> Array | None:
        return None if self.prior.mean is None else self.prior.mean(phi)[:, self.patterns.profile]

    def mean_totals(self, phi: Array) -> Array:
        """The number of units, and then the sum of their prior means in each dimension."""
        mean, weight = self._mean_at(phi), self.patterns.weight
        return np.r_[weight.sum(), np.zeros(self.own) if mean is None else mean @ weight]

    def needs(self, phi: Array, totals: Array) -> Needs:
        """What these units ask of a grid that is centred on the mean of `totals`."""
        x = self.problem.channels(phi)[:, self.patterns.cell]
        family, loadings = x[: self.problem.first_loading], x[self.loadings]
        centre = totals[1:, None] / totals[0]
        return self._planner.needs(family, loadings, self._mean_at(phi), centre)

    def _plan(self, phi: Array, refinement: int) -> None:
        if self.points is None:
            needs = self.agreed or self.needs(phi, self.mean_totals(phi))
            self.grids = self._planner.grids(needs, self._link_at(phi), refinement)
        else:
            self.grids = self._planner.hermite(self.points, self.dims)
        self.z, self._last = self.grids.nodes(), None

    @property
    def too_fine(self) -> bool:
        """Whether counts are so large that adaptive nodes are less work than these first ones."""
        return self.problem.family.counts and self.z.shape[1] > FEW_NODES**self.dims

    def describe(self) -> str:
        """The rule, in words."""
        if self.points is not None:
            each = f" in each of {self.dims} dimensions" * (self.dims > 1)
            return f"a fixed Gauss-Hermite rule of {self.points} points{each}"
        cluster = self.grids.cluster
        nested = "" if cluster is None else f", nested in one of {cluster.size:,}"
        return f"a lattice of {self.z.shape[1]:,} nodes{nested}"

    def table(self, phi: Array) -> Table:
        """Evaluate the family at every outcome and node, and sum out any leaves."""
        p, channels = self.patterns, self.problem.channels(phi)
        x = channels[:, p.cell]
        eta = x[0][:, None] + x[self.loadings].T @ self.z
        extras = x[1 : self.problem.first_loading, :, None]
        point = self.problem.family.at(p.response[:, None], [eta, *extras])
        log_prob, log_weight = self._of_units(point), self.grids.unit.log_weight
        if self.prior.density is not None:
            log_weight = self.prior.density.log_weights(phi, self.grids.unit.z[0])[0]
        mean, link = self._mean_at(phi), self._link_at(phi)
        mean = None if mean is None else mean - self.grids.centre
        return Table(channels, point, log_prob, log_weight, mean, link)

    def _of_units(self, point: Point) -> Array:
        if self.patterns.leaves is None or not np.isfinite(point.log_prob.sum()):
            return point.log_prob
        sums = in_parallel(lambda rows: self._leaves(point, rows)[1], self._leaf_blocks())
        return np.vstack(list(sums))

    def _leaf_blocks(self) -> list[slice]:
        assert self.patterns.leaves is not None
        width = self.z.shape[1]
        return row_blocks(self.patterns.leaves.weight.size, width, max(200_000, 64 * width))

    def _leaves(self, point: Point, rows: slice) -> tuple[Array, Array]:
        """Given each of the unit's nodes: the leaves' posterior weights and log-likelihoods."""
        assert self.patterns.leaves is not None
        assert self.grids.leaf is not None
        joint = self.patterns.leaves.y[rows].astype(float) @ point.log_prob
        given = joint.reshape(len(joint), self.grids.unit.size, -1)
        given += self.grids.leaf.log_weight
        return given, normalise(given)

    def posterior(self, table: Table, chunk: Chunk, y: Matrix) -> Posterior:
        """Sum a chunk's likelihood over the nodes. `y` is the chunk's."""
        # Units last in memory, where BLAS allows it, makes the sums over nodes vector operations.
        joint = y @ table.log_prob if sparse.issparse(y) else (table.log_prob.T @ y.T).T
        z, weight = self.grids.unit.z, self.patterns.weight[chunk.units]
        mean = np.zeros((0, weight.size)) if table.mean is None else table.mean[:, chunk.units]
        if mean.size:
            joint += np.dot(z.T, mean).T  # matmul is slow with one dimension
        constant = -(mean * mean).sum(0) / 2
        if chunk.members is not None:
            return self._convolve(table, chunk, joint, constant)
        joint += table.log_weight
        log_sum, window = normalise_window(joint, self._negligible)
        residual = z[: len(mean), window] @ joint[:, window].T - mean
        return Posterior(weight * (log_sum + constant), joint, residual, np.zeros(0), window)

    def _convolve(self, table: Table, chunk: Chunk, joint: Array, constant: Array) -> Posterior:
        """Integrate the clusters. With t = R v, the normal density of z - m - t factors into a
        kernel in z - t, which all units share, and terms in z . m and m . t."""
        members, grid, link, mean = chunk.members, self.grids.cluster, table.link, table.mean
        assert members is not None
        assert isinstance(grid, Grid)
        assert link is not None
        assert mean is not None
        z, v, t, mean = self.grids.unit.z, grid.z, link @ grid.z, mean[:, chunk.units]
        weight = self.patterns.weight[chunk.units]
        exponent = table.log_weight[:, None] + z.T @ t - (t * t).sum(0) / 2
        kernel = np.exp(np.maximum(exponent, FLOOR / 2))
        constant = constant + normalise(joint, FLOOR / 2)
        given = joint @ kernel
        messages = (np.log(given) - mean.T @ t + constant[:, None]) * weight[:, None]
        cluster = np.add.reduceat(messages, np.cumsum(members) - members) + grid.log_weight
        loglik = normalise(cluster)

        of_unit = np.repeat(cluster, members, axis=0)
        ratio = of_unit / given
        weights = joint * (ratio @ kernel.T)
        v_mean = v @ of_unit.T
        both = kernel * (joint.T @ (ratio * weight[:, None]))  # the mass on each pair of nodes
        in_link = (z @ both - t * both.sum(0)) @ v.T - (mean * weight) @ v_mean.T
        return Posterior(loglik, weights, z @ weights.T - mean - link @ v_mean, in_link)

    def sums(self, phi: Array) -> Sums | None:
        """The log-likelihood and the expected counts; None where a response is impossible."""
        if self._last is None or not np.array_equal(self._last.phi, phi):
            self._last = None  # its tables are large
            if np.isfinite((table := self.table(phi)).log_prob.sum()):
                self._last = self._summed(phi.copy(), table)
        return self._last

    def _summed(self, phi: Array, table: Table) -> Sums:
        leaves = self.patterns.leaves

        def one(chunk: Chunk) -> tuple[Array, Array, Array, Array, Array]:
            found = self.posterior(table, chunk, y := chunk.y)
            mass, counts = found.weights[:, found.window], np.zeros(table.log_prob.shape)
            mass *= self.patterns.weight[chunk.units, None]
            counts[:, found.window] = y.T @ mass
            return found.residual, found.loglik.sum(), counts, found.weights.sum(0), found.in_link

        def down(rows: slice) -> Array:
            assert leaves is not None
            mass = self._leaves(table.point, rows)[0] * counts[rows, :, None]
            return leaves.y[rows].T.astype(float) @ mass.reshape(len(mass), -1)

        residuals, totals = [], [np.zeros(())] * 4
        for residual, *parts in in_parallel(one, self.chunks):
            residuals.append(residual)
            totals = [total + part for total, part in zip(totals, parts, strict=True)]
        loglik, counts, mass, in_link = totals
        if leaves is not None:
            counts = sum(in_parallel(down, self._leaf_blocks()), np.zeros(()))
        return Sums(phi, table, float(loglik), counts, mass, np.hstack(residuals), in_link)

    def scores(self, point: Point) -> dict[int, Array]:
        """The derivative of the table in each channel that can move."""
        found = {c: point.score(c) for c in [0, *self.extras]}
        return found | {c: found[0] * z for c, z in zip(self.loadings, self.z, strict=True)}

    def channel_gradients(self, sums: Sums) -> list[tuple[Quadratic, Array]]:
        """The gradient in the cells' channels, the prior means and the link, each with its map."""
        p, prior = self.patterns, self.prior
        gradient = np.zeros(self.problem.channels.shape)
        for c, score in self.scores(sums.table.point).items():
            gradient[c] = self.to_cells @ np.einsum("on,on->o", sums.counts, score)
        parts = [(self.problem.channels, gradient)]
        if prior.mean is not None:
            in_means = sum_by(p.profile, sums.residual * p.weight, prior.mean.shape[1])
            parts.append((prior.mean, in_means))
        if prior.link is not None:
            parts.append((prior.link, sums.in_link.reshape(-1, 1)))
        return parts

    def __call__(self, phi: Array) -> tuple[float, Array]:
        sums, density = self.sums(phi), self.prior.density
        if sums is None:
            return -np.inf, np.zeros_like(phi)
        gradient = np.sum([f.pullback(phi, g) for f, g in self.channel_gradients(sums)], axis=0)
        if density is not None:
            gradient[density.index] += sums.mass @ density.log_weights(phi, self.z[0])[1]
        return sums.loglik, gradient

    def posteriors(self, table: Table) -> list[Posterior]:
        """Every chunk's posterior."""
        return list(in_parallel(lambda chunk: self.posterior(table, chunk, chunk.y), self.chunks))

    def moments(self, phi: Array) -> tuple[Array, Matrix]:
        """The effects' posterior means, by level, dimension and unit, and their covariances."""
        table, p, z = self.table(phi), self.patterns, self.z[np.argsort(self.loadings)]
        powers = np.r_[z, (z[:, None] * z).reshape(-1, z.shape[1])]

        def of_units(chunk: Chunk) -> Array:
            weights = self.posterior(table, chunk, chunk.y).weights
            return weights if p.leaves is not None else weights @ powers.T

        found = np.vstack(list(in_parallel(of_units, self.chunks)))[p.units.group[p.parent]]
        if p.leaves is not None:
            grid = powers.reshape(len(powers), self.grids.unit.size, -1)
            blocks = (self._leaves(table.point, rows)[0] for rows in self._leaf_blocks())
            given = np.hstack([np.einsum("lgs,kgs->klg", block, grid) for block in blocks])
            found = np.column_stack([(k[p.leaves.group] * found).sum(1) for k in given])
        mean, second = np.split(found.T, [self.dims])
        units = [np.arange(p.parent.size), p.parent][: len(self.problem.nested)]
        path, size = positions(list(self.problem.nested), units)
        u = np.empty(size)
        u[path] = mean
        covariance = second.reshape(self.dims, self.dims, -1) - mean[:, None] * mean
        return u, covariance_matrix(path, covariance, size)
