"""Responses as a matrix Y of units x outcomes, where an outcome is a (cell, response) pair.

Units whose likelihoods differ only by a constant factor are pooled into their mean row of Y: equal
patterns always, and equal scores where the score is sufficient, as under Rasch. That changes
neither the log-likelihood nor its derivatives.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from glmmirt.arrays import Array, Matrix, combine, representatives
from glmmirt.likelihood.problem import Level, Problem

DENSE_RESPONSES = 0.1  # above this share of non-zeros BLAS beats the sparse product


@dataclass(frozen=True)
class Chunk:
    """Whole clusters, or units, that are integrated together."""

    y: Matrix  # leaves x outcomes; a leaf is a unit, or one of its testlets
    units: slice
    leaves: Array | None  # how many each unit has, where they are testlets
    leaf_weight: Array
    members: Array | None  # the number of units in each cluster


class Patterns:
    """The pooled units of a problem, in chunks."""

    def __init__(
        self, problem: Problem, profile: Array, cluster: Level | None, pool: bool, size: int
    ) -> None:
        top, leaf, cells = problem.nested[-1], problem.nested[0], problem.channels.shape[1]
        outcome, count = combine([(problem.cell, cells), _codes(problem.y)], problem.y.size)
        first = representatives(outcome, count)
        self.cell, self.response = problem.cell[first], problem.y[first]

        key, kinds = np.arange(top.count), top.count
        if pool and leaf is top:
            key, kinds = _codes(self._fingerprints(problem, outcome), whole=False)
        keys = [(profile, int(profile.max()) + 1), (key, kinds)]
        self.group, groups = combine(
            [(cluster.unit, cluster.count), *keys] if cluster else keys, top.count
        )
        member = representatives(self.group, groups)
        self.profile, self.cluster = profile[member], cluster.unit[member] if cluster else None
        self.weight = np.bincount(self.group, top.copies, groups).astype(float)

        values, self.parent = problem.weights, np.arange(groups)
        if leaf is top:
            position, self.leaf_weight = self.group, self.weight
            if groups < top.count:
                share = (1.0 if top.copies is None else top.copies) / self.weight[self.group]
                values = share[top.unit] if values is None else share[top.unit] * values
        else:
            parent = self.group[top.unit[representatives(leaf.unit, leaf.count)]]
            order = np.argsort(parent, kind="stable")
            position, self.parent = np.argsort(order), parent[order]
            self.leaf_weight = np.ones(leaf.count) if leaf.copies is None else leaf.copies[order]
        self.position, self.nested = position, leaf is not top
        self.y = _matrix(position[leaf.unit], outcome, values, (self.parent.size, count))
        self.chunks = self._split(max(16, min(size, 10_000_000 // count)))

    def _fingerprints(self, problem: Problem, outcome: Array) -> Array:
        """A 64-bit sum over each unit's rows, equal for units that can be pooled."""
        rng = np.random.default_rng(0)

        def marks(codes: Array) -> Array:
            return (rng.integers(0, 2**64, codes.max() + 1, np.uint64) | np.uint64(1))[codes]

        mark = marks(np.arange(self.cell.size))
        whole = np.array_equal(self.response, self.response.round())
        if problem.family.canonical and problem.weights is None and whole:
            loadings = problem.channels(rng.random(problem.moving.size))[problem.first_loading :]
            alike = _codes(rng.random(len(loadings)) @ loadings, whole=False)[0]
            mark = marks(self.cell) + self.response.astype(np.uint64) * marks(alike)[self.cell]
        by_row = mark[outcome]
        if problem.weights is not None:
            by_row *= marks(_codes(problem.weights)[0])
        sums = np.zeros(problem.nested[0].count, np.uint64)
        np.add.at(sums, problem.nested[0].unit, by_row)
        return sums

    def _split(self, size: int) -> list[Chunk]:
        """Chunks of about `size` leaves that break no unit or cluster."""
        first_leaf = np.searchsorted(self.parent, np.arange(self.weight.size + 1))
        breaks = np.arange(self.weight.size + 1)
        if self.cluster is not None:
            breaks = np.searchsorted(self.cluster, np.arange(self.cluster[-1] + 2))
        targets = np.linspace(0, self.parent.size, -(-self.parent.size // size) + 1)
        chosen = np.unique(np.searchsorted(first_leaf[breaks], targets))
        chunks = []
        for a, b in zip(chosen[:-1], chosen[1:], strict=True):
            units = slice(breaks[a], breaks[b])
            leaves = slice(first_leaf[units.start], first_leaf[units.stop])
            sizes = np.diff(first_leaf[units.start : units.stop + 1]) if self.nested else None
            members = None if self.cluster is None else np.diff(breaks[a : b + 1])
            chunks.append(Chunk(self.y[leaves], units, sizes, self.leaf_weight[leaves], members))
        return chunks


def _codes(values: Array, whole: bool = True) -> tuple[Array, int]:
    """Small integers in place of the values; with `whole`, the values themselves if they are."""
    if whole and values.min() >= 0 and values.max() < 1000:
        codes = values.astype(np.intp)
        if np.array_equal(codes, values):
            return codes, int(values.max()) + 1
    distinct, codes = np.unique(values, return_inverse=True)
    return codes, distinct.size


def _matrix(row: Array, column: Array, values: Array | None, shape: tuple[int, int]) -> Matrix:
    if row.size > DENSE_RESPONSES * shape[0] * shape[1]:
        y = np.zeros(shape)
        np.add.at(y.ravel(), row * shape[1] + column, 1.0 if values is None else values)
        return y
    return sparse.csr_array((np.ones(row.size) if values is None else values, (row, column)), shape)
