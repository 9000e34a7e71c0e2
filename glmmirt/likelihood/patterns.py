"""Responses as a matrix Y of units x outcomes, where an outcome is a (cell, response) pair.

Alike units (see `pooling`) share one row, their mean.

Where units have leaves, such as testlets, the same is done twice: leaves have outcomes, and the
outcomes of a unit are its leaves' patterns.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from glmmirt.arrays import (
    Array,
    Codes,
    Matrix,
    by_rows,
    combine,
    inverse,
    narrow,
    renumber,
    representatives,
    shares,
    tabulated,
)
from glmmirt.likelihood.grid import Unsuitable
from glmmirt.likelihood.pooling import alike, hashed, random_marks, score_marks
from glmmirt.likelihood.problem import Level, Problem

MOST_OUTCOMES = 30_000  # past it rows share too few cells for a common table to pay


@dataclass(frozen=True)
class Pooled:
    """The distinct rows of Y."""

    y: Matrix  # dense counts are kept in the smallest type that holds them
    group: Array  # the row of each unit
    weight: Array  # the units in each row

    def by_mean(self, response: Array) -> Pooled:
        """In the order of their mean responses, so that a chunk's posteriors share few nodes."""
        both = np.c_[response, np.ones(response.size)]
        total, count = by_rows(lambda rows: (self.y[rows] @ both).T, self.weight.size, 16)
        order = np.argsort(total / np.maximum(count, 1e-300), kind="stable")
        return Pooled(self.y[order], inverse(order)[self.group], self.weight[order])


@dataclass(frozen=True)
class Chunk:
    """Whole clusters, or units, that are integrated together."""

    counts: Matrix
    units: slice
    members: Array | None = None  # the number of units in each cluster

    @property
    def y(self) -> Matrix:
        """The chunk's rows of Y."""
        return self.counts.astype(float, copy=False)


class Patterns:
    """The pooled units of a problem. Units are pooled only within a profile and a cluster."""

    def __init__(
        self, problem: Problem, profile: Array | None, cluster: Level | None, pool: bool
    ) -> None:
        leaf, top = problem.nested[0], problem.nested[-1]
        if problem.channels.shape[1] > MOST_OUTCOMES:
            raise Unsuitable
        outcome, self.cell, self.response = outcomes(problem.cell, problem.y)
        if self.cell.size > MOST_OUTCOMES:
            raise Unsuitable
        profile = np.zeros(top.count, np.intp) if profile is None else profile
        keys = [(profile, int(profile.max()) + 1)]
        keys = keys if cluster is None else [(cluster.unit, cluster.count), *keys]
        ordered = pool and cluster is None and leaf is top
        pool = pool and (leaf is not top or keys[-1][1] < 0.9 * top.count)
        marks = self._marks(problem) if pool else None
        self.leaves, self.parent = None, np.arange(top.count)
        rows, columns, values = top, (outcome, self.cell.size), problem.weights
        if leaf is not top:
            self.leaves = _pooled(leaf, columns, values, marks, [])
            self.parent = top.unit[representatives(leaf.unit, leaf.count)]
            rows = Level(self.parent, top.count, top.dims, top.copies)
            columns = self.leaves.group, self.leaves.weight.size
            values = leaf.copies if top.copies is None else None
            marks = random_marks(self.leaves.weight.size) if pool else None
        self.units = _pooled(rows, columns, values, marks, keys)
        if ordered:
            self.units = self.units.by_mean(self.response)
        self.weight = self.units.weight
        member = representatives(self.units.group, self.weight.size)
        self.profile = profile[member]
        self.cluster = None if cluster is None else cluster.unit[member]

    def _marks(self, problem: Problem) -> Array:
        """A random number for each outcome, whose sums are equal for units that can be pooled."""
        if (of_score := score_marks(problem, self.response)) is None:
            return random_marks(self.cell.size)
        return hashed(self.cell, seed=0) + self.response.astype(np.uint64) * of_score[self.cell]

    def chunks(self, size: int) -> list[Chunk]:
        """About `size` units at a time, with no cluster broken."""
        breaks = np.arange(self.weight.size + 1)
        if self.cluster is not None:
            breaks = np.searchsorted(self.cluster, np.arange(self.cluster[-1] + 2))
        targets = [0, *(own.stop for own in shares(self.weight.size, size))]
        chunks = []
        for a, b in pairwise(np.unique(np.searchsorted(breaks, targets))):
            units = slice(breaks[a], breaks[b])
            members = None if self.cluster is None else np.diff(breaks[a : b + 1])
            chunks.append(Chunk(self.units.y[units], units, members))
        return chunks


def outcomes(cell: Array, y: Array) -> tuple[Array, Array, Array]:
    """Each row's outcome, in a small type, and each outcome's cell and response."""
    top = y.max(initial=0)
    if top < 1000 and by_rows(lambda rows: y[rows] == np.rint(y[rows]), y.size).all():
        codes, values = y, np.arange(top + 1.0)
    else:
        values, codes = np.unique(y, return_inverse=True)
    size = (int(cell.max(initial=0)) + 1) * values.size

    def keys(rows: slice) -> Array:
        key = cell[rows].astype(np.intp) * values.size + codes[rows].astype(np.intp)
        return key.astype(np.min_scalar_type(-size))

    outcome, found = renumber(by_rows(keys, y.size), size)
    own, response = np.divmod(found.astype(np.intp), values.size)
    return outcome, own, values[response].astype(float)


def _pooled(
    level: Level, columns: Codes, values: Array | None, marks: Array | None, keys: list[Codes]
) -> Pooled:
    """Sum `values` by unit and column, and pool the units whose marks have the same sum."""
    column, width = columns
    key = np.arange(level.count), level.count
    if marks is not None:
        factor = np.ones(level.unit.size, bool) if values is None else hashed(values, seed=2)
        found = alike(level, lambda rows: marks.take(column[rows]) * factor[rows])
        if found[1] < 0.9 * level.count:  # else rows are better kept in order
            key = found
    group, count = combine([*keys, key], level.count)
    weight = np.bincount(group, level.copies, count).astype(float)
    if count < level.count:
        share = ((1.0 if level.copies is None else level.copies) / weight[group])[level.unit]
        values = share if values is None else share * values
    unit = narrow(group)[level.unit]
    return Pooled(tabulated(unit, column, (count, width), values), group, weight)
