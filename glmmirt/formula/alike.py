"""Persons whose rows are the same but for their ids, so that one can stand for all in a refit."""

from __future__ import annotations

import numpy as np

from glmmirt.arrays import Array, Codes, representatives
from glmmirt.formula.compiler import Compiled
from glmmirt.likelihood.pooling import alike, row_marks
from glmmirt.likelihood.problem import Level

COPIES = ".copies"  # a name for the column of the weights
FEW_ROWS = 50_000  # with fewer, the rows are not what takes the time


def alike_persons(
    compiled: Compiled, *columns: Codes, fewest: int = 2
) -> tuple[Array, Array] | None:
    """The rows of one person from each set that agrees in the model's variables and these columns,
    and the frequency weight of each. None unless the sets have `fewest` persons on average."""
    design, sample, request = compiled.design, compiled.design.sample, compiled.request
    plain = compiled.observed.weights is None and not request.sampling_weights
    independent = len(design.blocks) == 1 and design.terms[0].side == "person"
    marginal = request.method in ("mml", "laplace")
    if sample.size < FEW_ROWS or not (plain and independent and marginal):
        return None
    persons, item = sample.units(design.terms[0].group), design.roles.item
    sets = [sample.cells(design.nodes())]
    sets += [] if item is None or item in design.nodes() else [sample.units((item,))]
    marks = row_marks(*columns, *(own.codes for own in sets))
    group, count = alike(Level(persons.index, persons.count, 1), marks)
    if count > persons.count / fewest:
        return None
    copies = None if compiled.copies is None else compiled.copies[persons.first]
    chosen = np.zeros(persons.count, bool)
    chosen[representatives(group, count)] = True
    rows = np.flatnonzero(chosen.take(persons.index))
    return rows, np.bincount(group, copies)[group[persons.index[rows]]]
