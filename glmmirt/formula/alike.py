"""Persons whose rows are the same but for their ids, so that one can stand for all in a refit."""

from __future__ import annotations

import numpy as np

from glmmirt.arrays import Array, representatives
from glmmirt.formula.compiler import Compiled
from glmmirt.likelihood.pooling import alike, mixed
from glmmirt.likelihood.problem import Level

COPIES = ".copies"  # a name for the column of the weights
FEW_ROWS = 50_000  # with fewer, the rows are not what takes the time


def alike_persons(compiled: Compiled, *columns: Array) -> tuple[Array, Array] | None:
    """The rows of one person from each set that agrees in the model's variables and in these
    columns of whole numbers, and the frequency weight of each. None unless that spares half."""
    design, sample, request = compiled.design, compiled.design.sample, compiled.request
    plain = compiled.observed.weights is None and not request.sampling_weights
    independent = len(design.blocks) == 1 and design.terms[0].side == "person"
    if sample.size < FEW_ROWS or not (
        plain and independent and request.method in ("mml", "laplace")
    ):
        return None
    persons, item = sample.units(design.terms[0].group), design.roles.item
    columns += (sample.cells(design.nodes()).index,)
    columns += () if item is None or item in design.nodes() else (sample.units((item,)).index,)
    level = Level(persons.index, persons.count, 1)
    group, count = alike(level, lambda rows: mixed(*(column[rows] for column in columns)))
    if count > persons.count / 2:
        return None
    copies = None if compiled.copies is None else compiled.copies[persons.first]
    chosen = np.zeros(persons.count, bool)
    chosen[representatives(group, count)] = True
    rows = np.flatnonzero(chosen.take(persons.index))
    return rows, np.bincount(group, copies)[group[persons.index[rows]]]
