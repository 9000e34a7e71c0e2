"""Pearson's chi-square for a table of ordered rows and categories, once sparse cells are pooled.

A table is an array of rows x categories x (observed, expected), so both are pooled alike. The rules
and their order are chosen to give mirt's tables: the statistic depends on every one of them.
"""

from __future__ import annotations

import math

import numpy as np

from glmmirt.arrays import Array

SMALLEST = 1.0  # expected count in a cell
OBSERVED, EXPECTED = 0, 1


def pearson(observed: Array, expected: Array) -> tuple[float, int]:
    """The statistic, and the number of cells that are free given the rows' totals."""
    table = np.stack([observed, np.maximum(expected, 1e-300)], axis=-1)[observed.any(1)]
    if not len(table):
        return 0.0, 0
    # mirt marks rows by their position before lone persons are pooled.
    marked = _sparse(table)
    table = _without_lone_persons(table)
    if table.shape[1] > 2:
        for row in np.flatnonzero(marked[: len(table)]):
            table[row] = _categories_pooled(table[row])
        table = _without_rare_columns(table)
    observed, expected = _rows_pooled(table).reshape(-1, 2).T
    cells = expected > 0
    rows = cells.size // table.shape[1]
    return float(((observed - expected)[cells] ** 2 / expected[cells]).sum()), cells.sum() - rows


def _sparse(table: Array) -> Array:
    expected = table[:, :, EXPECTED]
    return np.asarray(((expected > 0) & (expected < SMALLEST)).any(1))


def _merged(table: Array, source: int, target: int) -> Array:
    """Without one entry of the first axis, which is added to another."""
    table = table.copy()
    table[target] += table[source]
    return np.delete(table, source, axis=0)


def _neighbour(sizes: Array, position: int) -> int:
    """The smaller of the entries beside this one; the earlier if they are equal."""
    beside = [k for k in (position - 1, position + 1) if 0 <= k < len(sizes)]
    return min(beside, key=lambda k: sizes[k])


def _without_lone_persons(table: Array) -> Array:
    while len(table) > 1 and (lone := np.flatnonzero(table[..., OBSERVED].sum(1) == 1)).size:
        row = lone[0]
        table = _merged(table, row, row + 1 if row + 1 < len(table) else row - 1)
    return table


def _categories_pooled(row: Array) -> Array:
    """The rarest category joins a neighbour until none is sparse. Empty cells fill the row."""
    cells = row
    while len(cells) > 2 and (cells is row or cells[:, EXPECTED].min() < SMALLEST):
        rarest = len(cells) - 1 - int(cells[::-1, EXPECTED].argmin())
        cells = _merged(cells, rarest, _neighbour(cells[:, EXPECTED], rarest))
    return np.concatenate([cells, np.zeros((len(row) - len(cells), 2))])


def _without_rare_columns(table: Array) -> Array:
    """The last column joins the one before if it expects few persons or few rows still have it."""
    columns, rows = table.swapaxes(0, 1), len(table)
    while len(columns) > 2 and columns[-1, :, EXPECTED].sum() < SMALLEST * math.ceil(rows * 0.1):
        columns = _merged(columns, -1, -2)
    while len(columns) > 2 and np.count_nonzero(columns[-1, :, EXPECTED]) / rows < 0.05:
        columns = _merged(columns, -1, -2)
    return columns.swapaxes(0, 1)


def _rows_pooled(table: Array) -> Array:
    while len(table) > 1 and (sparse := np.flatnonzero(_sparse(table))).size:
        table = _merged(table, sparse[0], _neighbour(table[..., OBSERVED].sum(1), sparse[0]))
    return table
