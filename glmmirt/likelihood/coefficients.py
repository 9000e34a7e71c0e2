"""From the parameters theta to the coefficients phi that the channels are quadratic in.

    phi = [1, theta, each block's Lambda, each block's inverse of Lambda, the outer effects]

A block of correlated effects has Lambda = T diag(sd) L. Each row of L has length 1 and is built
from angles, whose sines are partial correlations. Nothing is bounded: a variance of 0 and a
correlation of 1 are ordinary stationary points, which Newton's method reaches quickly.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from glmmirt.arrays import Array, Matrix

STEP = 1e-30  # a complex step, which gives derivatives free of rounding


@dataclass(frozen=True)
class Block:
    """Correlated effects of one random term."""

    index: Array  # in theta: the SDs, then the angles of the lower triangle by row
    transform: Array  # T, which puts the term's columns on a common scale
    given: frozenset[int] = frozenset()  # positions in `index` that hold a correlation itself

    @property
    def dims(self) -> int:
        """The number of effects."""
        return len(self.transform)

    def factor(self, values: Array) -> Array:
        """Lambda for each row of `values`, which may be complex."""
        d = self.dims
        rows = np.zeros((len(values), d, d), values.dtype)
        at = d
        for i in range(d):
            left = np.ones(len(values), values.dtype)
            for j in range(i):
                if at in self.given:
                    known = (rows[:, i, :j] * rows[:, j, :j]).sum(1)
                    rows[:, i, j] = (values[:, at] - known) / rows[:, j, j]
                    rest = left**2 - rows[:, i, j] ** 2
                    left = np.sqrt(np.where(rest.real >= 0, rest, np.nan))
                else:
                    rows[:, i, j], left = left * np.sin(values[:, at]), left * np.cos(values[:, at])
                at += 1
            rows[:, i, i] = left
        return self.transform @ (values[:, :d, None] * rows)

    def stepped(self, theta: Array) -> Array:
        """Lambda with a complex step in each of the block's parameters in turn."""
        return self.factor(theta[self.index] + 1j * STEP * np.eye(self.index.size))


class Coefficients:
    """The map from theta to phi. It leaves room for `outer` effects, and inverts only the blocks
    that are asked for, since the others may be singular."""

    def __init__(
        self, parameters: int, blocks: list[Block], inverted: Collection[int] = (), outer: int = 0
    ) -> None:
        self.parameters, self.blocks, self.inverted = parameters, blocks, inverted
        self.factor_at: list[Array] = []
        self.inverse_at: list[Array] = []
        self._owner: list[tuple[Array, Array]] = []
        at = 1 + parameters
        for n, block in enumerate(blocks):
            factor, inverse = at + np.arange(2 * block.dims**2).reshape(2, block.dims, -1)
            self.factor_at.append(factor)
            self.inverse_at.append(inverse)
            self._owner += [
                (block.index, p.ravel()) for p in (factor, inverse)[: 1 + (n in inverted)]
            ]
            at += 2 * factor.size
        self.outer_at, self.size = at, at + outer

    def __call__(self, theta: Array) -> tuple[Array, list[Array]]:
        """phi, and the derivatives that `pullback` and `jacobian` take."""
        phi = np.zeros(self.size)
        phi[0], phi[1 : 1 + theta.size] = 1, theta
        stepped = []
        for n, block in enumerate(self.blocks):
            stepped.append(block.stepped(theta))
            if n in self.inverted:
                stepped.append(np.linalg.inv(stepped[-1]))
        for values, (_, place) in zip(stepped, self._owner, strict=True):
            phi[place] = values[0].real.ravel()
        return phi, [values.imag.reshape(len(values), -1) / STEP for values in stepped]

    def pullback(self, slopes: list[Array], gradient: Array) -> Array:
        """The gradient in theta, from that in phi."""
        total = gradient[1 : 1 + self.parameters].copy()
        for slope, (index, place) in zip(slopes, self._owner, strict=True):
            total[index] += slope @ gradient[place]
        return total

    def jacobian(self, slopes: list[Array]) -> Matrix:
        """The sparse derivative of phi in theta."""
        own = np.arange(self.parameters)
        row = [1 + own, *(np.tile(place, index.size) for index, place in self._owner)]
        column = [own, *(np.repeat(index, place.size) for index, place in self._owner)]
        values = np.concatenate([np.ones(own.size), *(slope.ravel() for slope in slopes)])
        entries = values, (np.concatenate(row), np.concatenate(column))
        return sparse.csr_array(entries, (self.size, self.parameters))

    def curvature(self, theta: Array, gradient: Array) -> Matrix:
        """The sum of the Hessians of phi in theta, weighted by `gradient`."""
        row, column, values = [np.zeros(0, np.intp)], [np.zeros(0, np.intp)], [np.zeros(0)]
        for j in range(max((block.index.size for block in self.blocks), default=0)):
            blocks = [block for block in self.blocks if j < block.index.size]
            step = np.zeros(theta.size)  # the blocks are independent, so all move at once
            for block in blocks:
                step[block.index[j]] = 1e-5 * (abs(theta[block.index[j]]) if j < block.dims else 1)
                step[block.index[j]] += 1e-9
            up, down = (self.pullback(self(theta + s)[1], gradient) for s in (step, -step))
            for block in blocks:
                row.append(block.index)
                column.append(np.full_like(block.index, block.index[j]))
                values.append((up - down)[block.index] / (2 * step[block.index[j]]))
        entries = np.concatenate(values), (np.concatenate(row), np.concatenate(column))
        return sparse.csr_array(entries, (theta.size, theta.size))
