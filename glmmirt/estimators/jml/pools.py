"""Persons who must have the same ability, as one.

They took the same items, and have the same score where that is sufficient, or else the same
pattern. A pool keeps one row for each item and response, weighted by its share of the pool.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from glmmirt.arrays import Array, combine, representatives
from glmmirt.formula.sample import Partition
from glmmirt.likelihood.pooling import alike, distinct, random_marks
from glmmirt.likelihood.problem import Level, Problem


@dataclass(frozen=True)
class Pools:
    """Pools of persons, and their rows."""

    of_person: Array  # -1 for a person who is in none
    size: Array  # the persons' total weight in each
    pool: Array  # of each row
    cell: Array
    y: Array
    share: Array  # the row's weight for one person of the pool

    @property
    def weights(self) -> Array:
        """Each row's weight for its whole pool."""
        return self.share * self.size[self.pool]

    def total(self, values: Array) -> Array:
        """The sum over the rows of one person of each pool."""
        return np.bincount(self.pool, self.share * values, self.size.size)

    def only(self, kept: Array) -> Pools:
        """The marked pools."""
        number, rows = np.r_[np.where(kept, np.cumsum(kept) - 1, -1), -1], kept[self.pool]
        own = {name: getattr(self, name)[rows] for name in ("cell", "y", "share")}
        pool, of_person = number[self.pool[rows]], number[self.of_person]
        return replace(self, of_person=of_person, size=self.size[kept], pool=pool, **own)


def pool_persons(problem: Problem, persons: Partition, copies: Array | None, by: str) -> Pools:
    """Pool by "score", by "pattern", or by "person", which keeps everyone apart."""
    person, cell, y, weights = persons.index, problem.cell, problem.y, problem.weights
    copies = np.ones(persons.count) if copies is None else copies[persons.first]
    if weights is not None:
        used = weights > 0
        person, cell, y, weights = person[used], cell[used], y[used], weights[used]
    codes = [(cell, problem.channels.shape[1])]
    if weights is None or (weights == 1).all():
        codes.append((y.astype(np.intp), max(problem.family.thresholds, 1) + 1))
    if len(codes) == 1 or (codes[1][0] != y).any():
        codes[1:] = [distinct(y)] + ([] if weights is None else [distinct(weights)])
        by = "pattern" if by == "score" else by
    kind, kinds = combine(codes, y.size)

    group, count = np.arange(persons.count), persons.count
    if by != "person":
        marks = random_marks(kinds)
        if by == "score":
            first = representatives(kind, kinds)
            of_cell = random_marks(codes[0][1] + 1)
            marks = of_cell[cell[first]] + of_cell[-1] * y[first].astype(np.uint64)
        group, count = alike(Level(person, persons.count, 1), lambda rows: marks[kind[rows]])

    pool = group[person]
    row, rows = combine([(pool, count), (kind, kinds)], y.size)
    first, size = representatives(row, rows), np.bincount(group, copies, count)
    total = np.bincount(row, copies[person] if weights is None else copies[person] * weights)
    pools = Pools(group, size, pool[first], cell[first], y[first], total / size[pool[first]])
    return pools.only(np.bincount(pools.pool, minlength=count) > 0)
