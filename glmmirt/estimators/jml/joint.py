"""The joint log-likelihood, with a value u for each pool of persons in place of an integral.

l(x, u) = sum over rows of weight * log P(y | eta = offset(x) + loading(x) u, extras(x))
"""

from __future__ import annotations

from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from scipy import sparse

from glmmirt.arrays import Array, Matrix, dense, gram, scale_rows
from glmmirt.estimators.jml.pools import Pools
from glmmirt.families.point import Point
from glmmirt.likelihood.problem import Integrator, Problem
from glmmirt.likelihood.quadratic import cell_blocks

LONGEST_STEP = 1.0  # of an ability, in starting SDs
LEAST_WEIGHT = 1e-100


class Joint(Integrator):
    """The likelihood of the items' coefficients at the current `u`, and Newton's steps in `u`."""

    def __init__(self, problem: Problem, pools: Pools) -> None:
        self.problem, self.pools, self.weights = problem, pools, pools.weights
        self.u = np.zeros(pools.size.size)
        self._own = [0, *problem.live_extras]  # the family's channels that move

    def _rows(self, phi: Array) -> Array:
        return self.problem.channels(phi).take(self.pools.cell, axis=1)

    def _channels(self, rows: Array, u: Array) -> list[Array]:
        return [rows[0] + rows[-1] * u[self.pools.pool], *rows[1:-1]]

    def _point(self, rows: Array, u: Array) -> Point:
        return self.problem.family.at(self.pools.y, self._channels(rows, u))

    def _sources(self) -> list[tuple[int, int, Any]]:
        """Each moving channel of a cell, the family's channel that it enters, and its factor."""
        loading = self.problem.first_loading, 0, self.u[self.pools.pool]
        return [*((c, c, 1.0) for c in self._own), loading]

    def _by_cell(self, values: Array) -> Array:
        return np.bincount(self.pools.cell, self.weights * values, self.problem.channels.shape[1])

    def __call__(self, phi: Array) -> tuple[float, Array]:
        point, gradient = self._point(self._rows(phi), self.u), np.zeros(phi.size)
        if not np.isfinite(point.log_prob).all():
            return -np.inf, gradient
        by_channel = np.zeros(self.problem.channels.shape)
        for channel, c, factor in self._sources():
            by_channel[channel] = self._by_cell(point.score(c) * factor)
        return float(self.weights @ point.log_prob), self.problem.channels.pullback(phi, by_channel)

    def metric(self, phi: Array, basis: Matrix) -> Array:
        """The information along `basis`, given the abilities."""
        point = self._point(self._rows(phi), self.u)
        weight = {pair: point.metric(*pair) for pair in combinations_with_replacement(self._own, 2)}
        pairs = {
            (one, other): self._by_cell(weight[min(c, d), max(c, d)] * f * g)
            for (one, c, f), (other, d, g) in combinations_with_replacement(self._sources(), 2)
        }
        along = self.problem.channels.along(phi, basis)
        return dense(along.T @ (cell_blocks(pairs, along.shape[0]) @ along))

    def _by_pool(self, phi: Array, basis: Matrix, values: dict[int, Array]) -> Matrix:
        """Derivatives in the family's channels as derivatives along `basis`, summed by pool."""
        pools, (channels, cells), sources = self.pools, self.problem.channels.shape, self._sources()
        entries = np.concatenate([self.weights * values[c] * factor for _, c, factor in sources])
        column = np.concatenate([channel * cells + pools.cell for channel, *_ in sources])
        at, shape = (np.tile(pools.pool, len(sources)), column), (self.u.size, channels * cells)
        return sparse.csr_array((entries, at), shape) @ self.problem.channels.along(phi, basis)

    def unit_scores(self, phi: Array, basis: Matrix) -> Array:
        """The weighted gradient of each pool."""
        point = self._point(self._rows(phi), self.u)
        return dense(self._by_pool(phi, basis, {c: point.score(c) for c in self._own}))

    def coupling(self, phi: Array, basis: Matrix) -> tuple[Matrix, Array]:
        """The other blocks of the joint information: pools by `basis`, and the pools' diagonal."""
        rows = self._rows(phi)
        point = self._point(rows, self.u)
        cross = self._by_pool(phi, basis, {c: point.metric(0, c) * rows[-1] for c in self._own})
        own = self.pools.size * self.pools.total(point.metric(0, 0) * rows[-1] ** 2)
        return cross, np.maximum(own, LEAST_WEIGHT)

    def absorbed(self, phi: Array, basis: Matrix) -> Array:
        """The part of `metric` that is lost once the abilities are unknown."""
        cross, own = self.coupling(phi, basis)
        return gram(scale_rows(cross, own**-0.5))

    def errors(self, phi: Array) -> Array:
        """The standard error of one person's u, from the expected information."""
        rows = self._rows(phi)
        information = self.problem.family.information(self._channels(rows, self.u))
        return np.maximum(self.pools.total(information * rows[-1] ** 2), LEAST_WEIGHT) ** -0.5

    def best(self, phi: Array, moved: Array, limits: tuple[float, float], steps: int) -> Array:
        """Newton's steps from `u` towards the maximum for each pool, whose score is `moved`."""
        rows, total, u = self._rows(phi), self.pools.total, np.clip(self.u, *limits)
        loading = rows[-1]
        tilt = moved * total(np.abs(loading)) / total(np.ones(loading.size))
        point = self._point(rows, u)
        for _ in range(steps):
            value, weight = total(point.log_prob) + tilt * u, total(point.metric(0, 0) * loading**2)
            if not point.weight_is_observed:
                weight = np.maximum(total(point.curvature(0, 0) * loading**2), weight / 4)
            step = (total(point.score(0) * loading) + tilt) / np.maximum(weight, LEAST_WEIGHT)
            step = np.clip(u + np.clip(step, -LONGEST_STEP, LONGEST_STEP), *limits) - u
            if np.abs(step).max() < 1e-4:  # so short a step needs no check
                return u + step
            for _ in range(12):
                point = self._point(rows, u + step)
                worse = total(point.log_prob) + tilt * (u + step) < value - 1e-9
                if not worse.any():
                    break
                step[worse] /= 4
            u = u + step
        return u
