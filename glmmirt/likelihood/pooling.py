"""Units whose likelihoods differ only by a constant factor, and so need integrating only once.

Equal patterns always do. So do equal scores where the score is sufficient, as under Rasch: log P
is then linear in y, and the units' mean response stands for them all. Neither the log-likelihood
nor its derivatives change. Units are compared by a 64-bit sum of random marks over their rows.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from operator import imul

import numpy as np

from glmmirt.arrays import BLOCK, Array, Codes, combine, representatives, row_blocks
from glmmirt.likelihood.problem import Level, Problem

Marks = Callable[[slice], Array]  # of these rows


def random_marks(size: int, seed: int = 0) -> Array:
    """Odd 64-bit numbers."""
    return np.random.default_rng(seed).integers(0, 2**64, size, np.uint64) | np.uint64(1)


def row_marks(*columns: Codes) -> Marks:
    """Marks that are the same for rows with the same codes."""
    tables = [(codes, random_marks(count, 2 + k)) for k, (codes, count) in enumerate(columns)]
    return lambda rows: reduce(imul, (table.take(codes[rows]) for codes, table in tables))


def as_codes(y: Array) -> Codes:
    """Responses that are whole numbers from 0. Counts may be too large to serve as they are."""
    top = int(y.max(initial=0))
    return (y.astype(np.min_scalar_type(top), copy=False), top + 1) if top < 1000 else distinct(y)


def distinct(values: Array) -> Codes:
    """Each value's rank among the distinct ones, and their number."""
    found, codes = np.unique(values, return_inverse=True)
    return codes, found.size


def hashed(values: Array, seed: int) -> Array:
    """A mark for each value, the same for equal ones."""
    codes, count = distinct(values)
    return random_marks(count, seed)[codes]


def score_marks(problem: Problem, y: Array) -> Array | None:
    """Where a score is sufficient: a mark for each cell, the same if the loadings always are."""
    if not problem.family.canonical or problem.weights is not None or (y != np.rint(y)).any():
        return None
    rng, first = np.random.default_rng(0), problem.first_loading
    dims = sum(level.dims for level in problem.nested)
    loadings = problem.channels(rng.random(problem.moving.size))[first : first + dims]
    return hashed((rng.random((dims, 1)) * loadings).sum(0), seed=1)


def alike(level: Level, marks: Marks) -> Codes:
    """The units numbered by their fingerprints: the sums of their rows' marks."""
    sums = np.zeros(level.count, np.uint64)
    for rows in row_blocks(level.unit.size, 1, BLOCK):
        np.add.at(sums, level.unit[rows], marks(rows))
    return distinct(sums)


def pooled(problem: Problem) -> Problem:
    """The problem with one leaf for each set of alike ones, if that spares many rows."""
    (leaf, *above), crossed, y = problem.nested, problem.crossed, problem.y
    if problem.weights is not None or leaf.count == y.size:
        return problem
    places = [(problem.cell, problem.channels.shape[1]), *((k.unit, k.count) for k in crossed)]
    of_score = None if problem.family.thresholds else score_marks(problem, y)
    places += [as_codes(y)] if of_score is None else []
    of_places = row_marks(*places)

    def marks(rows: slice) -> Array:
        if of_score is None:
            return of_places(rows)
        return of_places(rows) + y[rows].astype(np.uint64) * of_score[problem.cell[rows]]

    keys = [alike(leaf, marks)]
    if above:
        keys.insert(0, (above[0].unit[representatives(leaf.unit, leaf.count)], above[0].count))
    group, count = combine(keys, leaf.count)
    if count > 0.8 * leaf.count:
        return problem

    row, rows = combine([(unit := group[leaf.unit], count), *places], y.size)
    first, weight = representatives(row, rows), np.bincount(group, leaf.copies).astype(float)
    each = None if leaf.copies is None else leaf.copies[leaf.unit]
    total = np.bincount(row, each)
    mean = (
        y[first] if of_score is None else np.bincount(row, y if each is None else each * y) / total
    )

    def kept(level: Level) -> Level:
        return replace(level, unit=level.unit[first])

    nested = (Level(unit[first], count, leaf.dims, weight), *map(kept, above))
    return replace(
        problem,
        y=mean,
        weights=total / weight[unit[first]],
        cell=problem.cell[first],
        nested=nested,
        crossed=tuple(map(kept, crossed)),
        members=group,
    )
