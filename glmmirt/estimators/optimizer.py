"""The one optimiser: L-BFGS within bounds, in a metric that knows the problem.

It stops on the Newton decrement g' M^-1 g, about twice the log-likelihood that is left to gain.
That has no units, so the scale of a covariate never matters.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from glmmirt.arrays import Array
from glmmirt.threads import all_cores

MEMORY = 30

Solver = Callable[[Array], Array]


@dataclass(frozen=True)
class Position:
    """A point, with the objective and its gradient there."""

    x: Array
    value: float
    gradient: Array
    decrement: float = np.inf


def square_root(matrix: Array) -> Array:
    """A lower triangular L with L L' equal to the matrix or, where that is not positive definite,
    to the matrix with the absolute values of its eigenvalues."""
    scale = np.sqrt(np.maximum(np.abs(np.diag(matrix)), 1e-12))
    scaled = matrix / scale / scale[:, None]
    scaled[np.diag_indices_from(scaled)] += 1e-13
    with all_cores(len(matrix) ** 3):
        root, failed = linalg.lapack.dpotrf(scaled, lower=True)
        if failed:
            values, vectors = linalg.eigh(scaled)
            floor = 1e-9 * max(1.0, np.abs(values).max())
            root = linalg.cholesky(
                vectors * np.maximum(np.abs(values), floor) @ vectors.T, lower=True
            )
    return root * scale[:, None]


@dataclass
class Search:
    """Maximises `function`, which returns a value and a gradient."""

    function: Callable[[Array], tuple[float, Array]]
    lower: Array | float = -np.inf
    upper: Array | float = np.inf
    stride: Array | float = np.inf  # the longest step in each coordinate
    noise: float = 0.0  # a loss that is within the accuracy of the function

    def at(self, x: Array) -> Position:
        """Evaluate the function."""
        return Position(x, *self.function(x))

    def inside(self, at: Position) -> Array:
        """Which coordinates are not pressed against a bound."""
        pressed = (at.x <= self.lower) & (at.gradient <= 0) | (at.x >= self.upper) & (
            at.gradient >= 0
        )
        return ~pressed

    def run(
        self,
        at: Position,
        metric: Callable[[Array], Array] | Array,
        tolerance: float,
        steps: int,
        pairs: list[tuple[Array, Array]] | None = None,
    ) -> Position:
        """Climb until the decrement is below `tolerance`. A callable metric is refreshed after
        large gains. `pairs` is the memory, which a later run may take over."""
        pairs = [] if pairs is None else pairs
        matrix, free, root = metric, None, np.zeros((0, 0))
        refreshed = -np.inf
        for step in range(steps + 1):
            inside = self.inside(at)
            if callable(metric) and at.value - refreshed > 2 and step & (step - 1) == 0:
                matrix, refreshed, free = metric(at.x), at.value, None
            if not inside.any():
                return Position(at.x, at.value, at.gradient, 0.0)
            assert not callable(matrix)
            while True:
                if free is None or not np.array_equal(free, inside):
                    free = inside
                    root = square_root(matrix if free.all() else matrix[np.ix_(free, free)])
                direction = np.zeros_like(at.x)
                direction[free] = _two_loop(
                    at.gradient[free], root, [(s[free], y[free]) for s, y in pairs]
                )
                outward = (at.x <= self.lower) & (direction < 0) | (at.x >= self.upper) & (
                    direction > 0
                )
                if not outward.any() or not (free & ~outward).any():
                    break
                inside = free & ~outward
            at = Position(at.x, at.value, at.gradient, float(direction @ at.gradient))
            if at.decrement < tolerance or step == steps:
                break
            if (new := self.along(at, direction)) is None:
                if not pairs:
                    break
                pairs.clear()
                continue
            pairs[:] = [*pairs[-MEMORY:], (new.x - at.x, at.gradient - new.gradient)]
            at = new
        return at

    def along(self, at: Position, direction: Array) -> Position | None:
        """The first point on the projected ray, backing off, that gains enough."""
        length = 1 / max(1.0, (np.abs(direction) / self.stride).max())
        slack = max(self.noise, 1e-13 * (1 + abs(at.value)))
        for _ in range(25):
            new = self.at(np.clip(at.x + length * direction, self.lower, self.upper))
            expected, gain = at.gradient @ (new.x - at.x), new.value - at.value
            if gain >= 1e-4 * max(expected, 0) - slack:
                return new
            parabola = (
                expected / (2 * (expected - gain)) if gain > -np.inf and expected > 0 else 0.3
            )
            length *= min(max(parabola, 0.1), 0.5)
        return None


def _two_loop(gradient: Array, root: Array, pairs: list[tuple[Array, Array]]) -> Array:
    """The inverse of the metric, updated by each pair of a step and the gradient's fall."""
    curved = [(s, y, s @ y) for s, y in pairs if s @ y > 1e-10 * np.abs(s * y).sum()]
    q, weights = gradient.copy(), []
    for s, y, sy in reversed(curved):
        weights.append(s @ q / sy)
        q -= weights[-1] * y
    r = linalg.lapack.dpotrs(root, q, lower=True)[0]
    for (s, y, sy), weight in zip(curved, reversed(weights), strict=True):
        r += (weight - y @ r / sy) * s
    return r
