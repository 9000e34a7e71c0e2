"""Quadrature on one grid that all persons share.

log P(y | node) is a table T of outcomes x nodes, so the persons' log-likelihoods are Y T, and
the expected counts, from which every derivative follows, are Y' posterior. The tree is

    cluster v  ->  unit z ~ N(m + R v, I)  ->  leaf s ~ N(0, I)

A unit is usually a person, with a mean m from the latent regression. Leaves (testlets) are
summed out on the product of the two grids, and clusters (schools) by a convolution.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from glmmirt.arrays import Array, Matrix, indicator, representatives
from glmmirt.families import Point
from glmmirt.likelihood.density import BINS, Density
from glmmirt.likelihood.factor import positions
from glmmirt.likelihood.grid import Grid, Unsuitable
from glmmirt.likelihood.laplace import covariance_matrix
from glmmirt.likelihood.patterns import Chunk, Patterns
from glmmirt.likelihood.problem import Integrator, Level, Problem
from glmmirt.likelihood.quadratic import Quadratic
from glmmirt.threads import in_parallel

FLOOR = -600.0  # of a log-weight, which keeps subnormal numbers, and their slow arithmetic, away
LARGEST_TABLE = 30_000_000  # outcomes x nodes
MOST_OUTCOMES = 30_000  # past it rows share too few cells for a common table to pay
LARGEST_PASS = 400_000_000  # leaves x nodes
LARGEST_SHIFT = 15.0  # in SDs; past it the person's variance is vanishing, and the grid with it


@dataclass(frozen=True)
class Prior:
    """How the units' distribution departs from the standard normal."""

    mean: Quadratic | None = None  # m: dims x profiles
    profile: Array | None = None  # of each unit
    cluster: Level | None = None  # over units, not rows
    link: Quadratic | None = None  # R, by row: (dims * cluster dims) x 1
    density: Density | None = None


@dataclass(frozen=True)
class Table:
    """Everything at given coefficients that does not depend on the person."""

    channels: Array
    point: Point  # outcomes x nodes
    log_weight: Array  # of the units' nodes
    mean: Array | None  # dims x units
    link: Array | None


@dataclass
class Posterior:
    """A chunk's log-likelihood and posterior weights, each row summing to 1."""

    loglik: float
    unit: Array  # units x their nodes
    leaf: Array  # leaves x all nodes
    residual: Array | None = None  # E[z - m - R v]: dims x units
    in_link: Array | None = None  # E[(z - m - R v) v']: (dims * cluster dims) x units


@dataclass
class Sums:
    """One pass over the data."""

    phi: Array
    table: Table
    loglik: float = 0.0
    counts: Array = field(default_factory=lambda: np.zeros(()))  # outcomes x nodes
    mass: Array = field(default_factory=lambda: np.zeros(()))  # on the units' nodes
    residual: list[Array] = field(default_factory=list)
    in_link: list[Array] = field(default_factory=list)


class Lattice(Integrator):
    """The log-likelihood on a grid. It has none until it is `planned`."""

    def __init__(self, problem: Problem, prior: Prior | None = None, pool: bool = True) -> None:
        self.problem, self.prior = problem, prior or Prior()
        top = problem.nested[-1]
        self.dims = sum(level.dims for level in problem.nested)
        profile = np.zeros(top.count, np.intp) if self.prior.profile is None else self.prior.profile
        size = 2048 if self.dims == 1 else 256
        self.patterns = p = Patterns(problem, profile, self.prior.cluster, pool, size)
        if p.cell.size > MOST_OUTCOMES:
            raise Unsuitable
        self.to_cells = indicator(p.cell, problem.channels.shape[1]).T.tocsr()
        first = problem.first_loading
        self.extras = problem.live_extras
        # The unit's dimensions come first among the nodes, and last among the channels.
        self.loadings = np.roll(np.arange(first, first + self.dims), top.dims).tolist()
        self._longest = self._sample(p.y, np.arange(p.parent.size), np.ones(p.parent.size))
        self._longest_units = self._longest
        if p.nested:
            self._longest_units = self._sample(p.y, p.parent, p.leaf_weight / p.weight[p.parent])
        self._last: Sums | None = None

    @staticmethod
    def _sample(y: Matrix, owner: Array, copies: Array) -> Matrix:
        """The responses of the owners who have most of them, and of a spread of others."""
        length = np.bincount(owner, copies * (y @ np.ones(y.shape[1])))
        chosen = np.union1d(
            np.argsort(-length)[:50], np.arange(0, length.size, length.size // 50 + 1)
        )
        leaves = np.flatnonzero(np.isin(owner, chosen))
        gather = indicator(np.searchsorted(chosen, owner[leaves]), chosen.size, copies[leaves])
        return gather.T @ y[leaves]

    def _prior_at(self, phi: Array) -> tuple[Array | None, Array | None]:
        prior, dims = self.prior, self.problem.nested[-1].dims
        mean = None if prior.mean is None else prior.mean(phi)[:, self.patterns.profile]
        return mean, None if prior.link is None else prior.link(phi).reshape(dims, -1)

    def _plan(self, phi: Array, refinement: int = 0) -> None:
        """Choose the grids for coefficients near `phi`."""
        p, family, own = self.patterns, self.problem.family, self.problem.nested[-1].dims
        mean, link = self._prior_at(phi)
        if not all(np.abs(m).max() < LARGEST_SHIFT for m in (mean, link) if m is not None):
            raise Unsuitable
        x = self.problem.channels(phi)[:, p.cell, None]
        a, y = x[self.loadings], p.response[:, None]
        line = np.linspace(-3, 3, 13) + (0 if mean is None else mean.mean())
        along = [x[0] + a.sum(0) * line, *x[1 : self.problem.first_loading]]
        w = y + 1 if family.counts else np.nan_to_num(family.at(y, along).metric(0, 0))
        longest = [self._longest_units] * own + [self._longest] * (self.dims - own)
        information = np.array([(longest[d] @ (w * a[d] ** 2)).max() for d in range(self.dims)])
        # A logistic curve has poles at a distance of pi / slope; the others are sharper still.
        steepest = np.abs(a).max((1, 2)) * (0.8 if family.link == "logit" else 1.5)
        sharpness = np.maximum(np.sqrt(1 + information), steepest)

        sd = 1.0 if link is None else np.sqrt(1 + (link**2).sum(1))
        density = self.prior.density
        if density is not None:
            sharpness = np.maximum(sharpness, 4.0)
        self.grid = Grid.covering(sharpness[:own], refinement, mean, sd)
        if density is not None and density.kind == "histogram":
            self.grid = Grid.on(BINS[None], BINS[1] - BINS[0])
        self.z = self.grid.z
        if p.nested:
            self.leaf_grid = inner = Grid.covering(sharpness[own:], refinement)
            if self.grid.size * inner.size * p.cell.size > LARGEST_TABLE:
                raise Unsuitable
            self.z = np.r_[np.repeat(self.z, inner.size, 1), np.tile(inner.z, self.grid.size)]
        nodes = self.z.shape[1]
        if (
            nodes * p.cell.size > LARGEST_TABLE
            or nodes * p.parent.size > LARGEST_PASS * 4**refinement
        ):
            raise Unsuitable
        if link is not None and p.cluster is not None:
            reliable = (1 - sharpness[:own] ** -2.0) @ link**2
            largest = np.bincount(p.cluster, p.weight).max()
            self.cluster_grid = Grid.covering(np.sqrt(1 + largest * reliable), refinement)
            if self.cluster_grid.size * self.grid.size > LARGEST_TABLE:
                raise Unsuitable
        self._last = None

    def describe(self) -> str:
        """The rule, in words."""
        text = f"a lattice of {self.z.shape[1]:,} nodes"
        if self.prior.link is not None:
            text += f", nested in one of {self.cluster_grid.size:,}"
        return text

    def table(self, phi: Array) -> Table:
        """Evaluate the family at every outcome and node."""
        p, channels = self.patterns, self.problem.channels(phi)
        x = channels[:, p.cell]
        eta = x[0][:, None] + x[self.loadings].T @ self.z
        extras = x[1 : self.problem.first_loading, :, None]
        point = self.problem.family.at(p.response[:, None], [eta, *extras])
        log_weight = self.grid.log_weight
        if self.prior.density is not None:
            log_weight = self.prior.density.log_weights(phi, self.grid.z[0])[0]
        return Table(channels, point, log_weight, *self._prior_at(phi))

    def posterior(self, table: Table, chunk: Chunk) -> Posterior:
        """Sum a chunk's likelihood up the tree, and pass the weights back down."""
        log_prob, weight = table.point.log_prob, self.patterns.weight[chunk.units]
        # Units last in memory, where BLAS allows it, makes the sums over nodes vector operations.
        joint = chunk.y @ log_prob if sparse.issparse(chunk.y) else (log_prob.T @ chunk.y.T).T
        if chunk.leaves is not None:
            given = joint.reshape(len(joint), self.grid.size, -1) + self.leaf_grid.log_weight
            copies = chunk.leaf_weight / np.repeat(weight, chunk.leaves)
            starts = np.cumsum(chunk.leaves) - chunk.leaves
            joint = np.add.reduceat(_normalise(given) * copies[:, None], starts)
        z, loglik = self.grid.z, 0.0
        mean = None if table.mean is None else table.mean[:, chunk.units]
        if mean is not None:
            joint += (z.T @ mean).T
            loglik -= weight @ (mean * mean).sum(0) / 2
        if chunk.members is not None:
            found = self._convolve(table, chunk.members, joint, mean, weight)
        else:
            joint += table.log_weight
            found = Posterior(weight @ _normalise(joint), joint, joint)
            found.residual = None if mean is None else z @ joint.T - mean
        found.loglik += loglik
        if chunk.leaves is not None:
            given *= np.repeat(found.unit, chunk.leaves, axis=0)[:, :, None]
            found.leaf = given.reshape(len(given), -1)
        return found

    def _convolve(
        self, table: Table, members: Array, joint: Array, mean: Array | None, weight: Array
    ) -> Posterior:
        """Integrate the clusters. With t = R v, the normal density of z - m - t factors into a
        kernel in z - t, which all units share, and terms in z . m and m . t."""
        assert table.link is not None
        z, v = self.grid.z, self.cluster_grid.z
        t = table.link @ v
        mean = np.zeros((len(z), weight.size)) if mean is None else mean
        exponent = table.log_weight[:, None] + z.T @ t - (t * t).sum(0) / 2
        kernel = np.exp(np.maximum(exponent, FLOOR / 2))
        loglik = weight @ _normalise(joint, FLOOR / 2)
        given = joint @ kernel
        starts = np.cumsum(members) - members
        cluster = np.add.reduceat((np.log(given) - mean.T @ t) * weight[:, None], starts)
        cluster += self.cluster_grid.log_weight
        loglik += _normalise(cluster).sum()

        of_unit = np.repeat(cluster, members, axis=0)
        ratio = of_unit / given
        unit = joint * (ratio @ kernel.T)
        v_mean = v @ of_unit.T
        in_link = [
            z @ (joint * ((ratio * v[k]) @ kernel.T)).T - mean * v_mean[k] - (t * v[k]) @ of_unit.T
            for k in range(len(v))
        ]
        residual = z @ unit.T - mean - table.link @ v_mean
        return Posterior(
            loglik, unit, unit, residual, np.stack(in_link, 1).reshape(-1, weight.size)
        )

    def sums(self, phi: Array) -> Sums:
        """The log-likelihood and the expected counts."""
        if self._last is not None and np.array_equal(self._last.phi, phi):
            return self._last
        table = self.table(phi)
        total = self._last = Sums(phi.copy(), table)
        if not np.isfinite(table.point.log_prob.sum()):
            total.loglik = -np.inf
            return total

        def one(chunk: Chunk) -> tuple[Posterior, Array, Array]:
            found = self.posterior(table, chunk)
            mass = self.patterns.weight[chunk.units] @ found.unit
            found.leaf *= chunk.leaf_weight[:, None]
            return found, chunk.y.T @ found.leaf, mass

        for found, counts, mass in in_parallel(one, self.patterns.chunks):
            total.loglik += found.loglik
            total.counts, total.mass = total.counts + counts, total.mass + mass
            total.residual += [found.residual] * (found.residual is not None)
            total.in_link += [found.in_link] * (found.in_link is not None)
        return total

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
            to_profiles = indicator(p.profile, prior.mean.shape[1], p.weight)
            parts.append((prior.mean, np.hstack(sums.residual) @ to_profiles))
        if prior.link is not None:
            parts.append((prior.link, np.hstack(sums.in_link) @ p.weight[:, None]))
        return parts

    def __call__(self, phi: Array) -> tuple[float, Array]:
        """The log-likelihood and its gradient; -inf where a response is impossible."""
        sums, density = self.sums(phi), self.prior.density
        if not np.isfinite(sums.loglik):
            return -np.inf, np.zeros_like(phi)
        gradient = np.sum([f.pullback(phi, g) for f, g in self.channel_gradients(sums)], axis=0)
        if density is not None:
            gradient[density.index] += sums.mass @ density.log_weights(phi, self.grid.z[0])[1]
        return sums.loglik, gradient

    def jacobians(self, phi: Array, basis: Matrix) -> tuple[Matrix, list[Matrix]]:
        """Along `basis`, the derivatives of the cells' channels, and of each unit's mean."""
        mean, profile = self.prior.mean, self.patterns.profile
        of_means = []
        if mean is not None:
            stacked = mean.jacobian(phi) @ basis
            of_means = [stacked[d * mean.shape[1] + profile] for d in range(mean.shape[0])]
        return self.problem.channels.jacobian(phi) @ basis, of_means

    def moments(self, phi: Array) -> tuple[Array, Matrix]:
        """The effects' posterior means, by level, dimension and unit, and their covariances."""
        table, z = self.table(phi), self.z[np.argsort(self.loadings)]
        powers = np.r_[z, (z[:, None] * z).reshape(-1, z.shape[1])]
        parts = in_parallel(
            lambda c: powers @ self.posterior(table, c).leaf.T, self.patterns.chunks
        )
        mean, second = np.split(np.hstack(list(parts))[:, self.patterns.position], [self.dims])
        levels = list(self.problem.nested)
        first = representatives(levels[0].unit, levels[0].count)
        path, size = positions(levels, [level.unit[first] for level in levels])
        u = np.empty(size)
        u[path] = mean
        blocks = second.reshape(self.dims, self.dims, -1) - mean[:, None] * mean
        return u, covariance_matrix(path, blocks, size)


def _normalise(joint: Array, floor: float = FLOOR) -> Array:
    """Turn log-weights into probabilities along the last axis, in place; return the log-sums."""
    top = joint.max(-1, keepdims=True)
    joint -= top
    np.exp(np.maximum(joint, floor, out=joint), out=joint)
    total = joint.sum(-1, keepdims=True)
    joint *= 1 / total
    return (top + np.log(total))[..., 0]
