"""The skeleton: a few whole persons on whom a model compiles as it would on all the data.

Compiling asks what exists: a level, a category in a cell, a covariate that varies within a person,
two items that a person links. Each yes has a witness of one or two rows. Witnesses of the witnesses
serve as well, so they are thinned at each merge. A share of the persons, drawn by the hashes of
their ids, is added for the starting values.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree

from glmmirt.arrays import Array, Codes, representatives
from glmmirt.distributed.cluster import total
from glmmirt.distributed.partitions import ORDER, Partitions, unit_hashes
from glmmirt.distributed.reading import Reading, in_table, stacked
from glmmirt.errors import GlmmirtError
from glmmirt.estimators.starts import MOST_ROWS
from glmmirt.formula.compiler import Compiled, compile_model
from glmmirt.formula.model import name
from glmmirt.formula.sample import Group, Partition, Sample
from glmmirt.formula.syntax import Node
from glmmirt.limits import MAX_CATEGORIES, MAX_CORRELATED, MAX_PARAMETERS, MAX_SKELETON


@dataclass(frozen=True)
class Coded:
    """A variable in each row. One that is not discrete has `numbers` for each of its codes."""

    codes: Array
    count: int
    numbers: Array | None

    @classmethod
    def of(cls, sample: Sample, node: Node, few: int = 2) -> Coded:
        """Numbers with no more than `few` values count as discrete."""
        result, index = sample.evaluate(node)
        if isinstance(result, pd.Series):
            codes, values = pd.factorize(result, use_na_sentinel=False)
            if result.dtype.kind not in "iuf" or len(values) <= few:
                return cls(codes[index], len(values), None)
            return cls(codes[index], len(values), np.asarray(values, float)[:, None])
        return cls(index, len(result), result.to_numpy(float))

    def signs(self) -> Codes:
        """Each row's level or, for numbers, whether they are 0."""
        if self.numbers is None:
            return self.codes, self.count
        return np.where(self.numbers.any(1), 1, 0)[self.codes], 2


def _extremes(cells: Partition, values: Array) -> Iterator[Array]:
    """A row with the least value of each cell, and one with the greatest."""
    for pick in (np.fmin, np.fmax):
        best = values[cells.first]
        pick.at(best, cells.index, values)
        rows = np.flatnonzero((values == best[cells.index]) | (values != values))
        yield rows[np.unique(cells.index[rows], return_index=True)[1]]


def _differing(units: Partition, codes: Array) -> Array:
    """Two rows of one unit that have different codes, if there are such."""
    rows = np.flatnonzero(codes != codes[units.first][units.index])[:1]
    return np.r_[rows, units.first[units.index[rows]]]


def _meetings(units: Partition, levels: Partition) -> Iterator[Array]:
    """For each two levels that meet in some unit, a row of each from one such."""
    for level in range(levels.count):
        having, own = np.full(units.count, -1), np.flatnonzero(levels.index == level)
        having[units.index[own]] = own
        rows = np.flatnonzero(having[units.index] >= 0)
        rows = rows[np.unique(levels.index[rows], return_index=True)[1]]
        yield np.r_[rows, having[units.index[rows]]]


def _links(persons: Partition, items: Coded) -> Array:
    """Rows whose persons join the items wherever any persons do."""
    one = items.codes[persons.first][persons.index]
    rows = Partition(one, items.count).split((items.codes, items.count)).first
    edges = sparse.csr_array((rows + 1.0, (one[rows], items.codes[rows])), (items.count,) * 2)
    return minimum_spanning_tree(edges).data.astype(np.intp) - 1


def _witnesses(reading: Reading, sample: Sample, persons: Partition) -> Iterator[Array]:
    """Rows of the sample that show everything about it that compiling asks."""
    everything = Partition(np.zeros(sample.size, np.intp), 1)
    variables = {node: Coded.of(sample, node) for node in reading.variables}
    discrete = [own for own in variables.values() if own.numbers is None]
    if reading.item is not None:  # which glmer lets be missing
        column = sample.table[reading.item]
        codes = column.codes if sample.rows is None else column.codes[sample.rows]
        discrete.append(Coded(codes + 1, len(column.values) + 1, None))
    response = Coded.of(sample, reading.model.response, MAX_CATEGORIES)
    signs = [own.signs() for own in [*discrete, response]]
    if reading.request.weights:
        signs.append(variables[name(reading.request.weights)].signs())
    cells = everything.split(*signs)
    yield cells.first
    for own in [*variables.values(), response]:
        if own.numbers is not None:
            yield representatives(own.codes, own.count)[:3]  # that it has more than two
            for column in own.numbers.T:
                yield from _extremes(cells, column[own.codes])

    columns = dict.fromkeys(node for group in reading.groups for node in group)
    singles = [(node,) for node in columns]
    groups = dict.fromkeys([persons, *map(sample.units, [*reading.groups, *singles])])
    for node in columns:  # whether it is a property of the items, and has a second level
        hashes = unit_hashes(sample.table, (node,))
        yield from _extremes(cells, hashes if sample.rows is None else hashes[sample.rows])
    for units, codes in product(
        groups, [*(g.index for g in groups), *(v.codes for v in variables.values())]
    ):
        yield _differing(units, codes)
    for bar in (bar for terms in reading.model.formulas for bar in terms.bars):
        nodes = [node for term in bar.terms.terms for node in term if node in variables]
        levels = everything.split(*(variables[node].signs() for node in nodes))
        if 1 < levels.count <= MAX_CORRELATED**2 and not bar.diagonal:
            yield from _meetings(sample.units(bar.group), levels)
    for own in discrete:
        if 2 < own.count <= MAX_PARAMETERS:
            yield _links(persons, own)


def _thinned(reading: Reading, whole: Group, share: float, *frames: pd.DataFrame) -> pd.DataFrame:
    """The witnesses among these rows and the drawn share, with all other rows of their persons."""
    frame = stacked(*frames).sort_values(ORDER, ignore_index=True) if frames[1:] else frames[0]
    if share >= 1 or frame.empty:
        return frame
    sample, keep = reading.sample(frame), np.zeros(len(frame), bool)
    if sample.size:
        persons = sample.units(whole)
        hashes = unit_hashes(sample.table, whole)[in_table(sample, persons.first)]
        chosen = hashes < share * 2.0**64
        for rows in _witnesses(reading, sample, persons):
            chosen[persons.index[rows]] = True
        keep[in_table(sample, np.flatnonzero(chosen[persons.index]))] = True
    if sample.rows is not None:  # the order of the items counts incomplete rows too
        for own in {column for node in reading.variables for column in node.columns}:
            if len((column := sample.table[own]).values) <= MAX_PARAMETERS:
                keep[np.unique(column.codes, return_index=True)[1]] = True
    if keep.sum() > MAX_SKELETON:
        raise GlmmirtError(
            f"It takes over {MAX_SKELETON:,} rows to show each combination of the model's factors "
            "once, which is the limit on a cluster. Drop a factor, or merge its levels."
        )
    return frame[keep]


def _person(reading: Reading, data: Partitions) -> Group:
    """Columns whose units hold whole persons, and lie within partitions."""
    if reading.person is not None:
        return (*data.top, name(reading.person))
    finest = max(reading.groups, key=data.survey.count, default=(name(ORDER),))
    return (*data.top, finest[0])


def _telling(
    reading: Reading, rows: pd.DataFrame, held: dict[int, str], frame: pd.DataFrame
) -> pd.DataFrame | None:
    """The skeleton with a partition, if that tells apart what the skeleton alone cannot."""
    both = stacked(rows, frame).drop_duplicates(ORDER).sort_values(ORDER, ignore_index=True)
    compiled = compile_model(reading.request, both, reading.transforms)
    return None if compiled.parameters.held == held else both


def compiled_on_skeleton(
    client: Any, reading: Reading, data: Partitions, report: Callable[[str], None]
) -> Compiled:
    """The model with the levels, roles and identification that the whole data give it."""
    share = MOST_ROWS / data.survey.rows  # as many as give the starting values in memory
    thin = partial(_thinned, reading, tuple(dict.fromkeys(_person(reading, data))), share)
    rows = total(client, thin, data.pieces, thin, report)
    while True:
        compiled = compile_model(reading.request, rows, reading.transforms)
        if share >= 1 or all(h.reason not in ("aliased", "covariance") for h in compiled.holds):
            return compiled
        # A few persons can show that parameters are identified, but not that they are aliased.
        check = partial(_telling, reading, rows, compiled.parameters.held)
        if (rows := total(client, check, data.pieces, lambda *found: found[0], report)) is None:
            return compiled
