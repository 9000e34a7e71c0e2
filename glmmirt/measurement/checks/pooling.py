"""Pearson's chi-square for a table of ordered rows and categories, once sparse cells are pooled.

A cell is the complex number observed + i expected, so both counts are pooled alike. Tables are
small and change cell by cell, which lists do more quickly than arrays. The rules and their order
are chosen to give mirt's tables: the statistic depends on every one of them.
"""

from __future__ import annotations

import math
from operator import add

import numpy as np

from glmmirt.arrays import Array

SMALLEST = 1.0  # expected count in a cell

Row = list[complex]


def pearson(observed: Array, expected: Array) -> tuple[float, int]:
    """The statistic, and the number of cells that are free given the rows' totals."""
    kept = observed.any(1)
    table: list[Row] = (observed[kept] + 1j * np.maximum(expected[kept], 1e-300)).tolist()
    if not table:
        return 0.0, 0
    # mirt marks rows by their position before lone persons are pooled.
    marked = set(np.flatnonzero((expected[kept] < SMALLEST).any(1)).tolist())
    _pool_lone_persons(table)
    if len(table[0]) > 2:
        table = [_categories_pooled(row) if k in marked else row for k, row in enumerate(table)]
        table = _without_rare_columns(table)
    _pool_sparse_rows(table)
    cells = [cell for row in table for cell in row if cell.imag > 0]
    return sum((cell.real - cell.imag) ** 2 / cell.imag for cell in cells), len(cells) - len(table)


def _sparse(row: Row) -> bool:
    return any(0 < cell.imag < SMALLEST for cell in row)


def _merge(table: list[Row], source: int, target: int) -> None:
    """Add a row to another, and take it out."""
    table[target] = list(map(add, table[target], table[source]))
    del table[source]


def _beside(position: int, count: int) -> list[int]:
    """The neighbours, the earlier first, so that it wins a tie."""
    return [k for k in (position - 1, position + 1) if 0 <= k < count]


def _pool_lone_persons(table: list[Row]) -> None:
    k = 0
    while len(table) > max(k, 1):
        if sum(table[k]).real == 1:
            _merge(table, k, _beside(k, len(table))[-1])
        else:
            k += 1


def _categories_pooled(row: Row) -> Row:
    """The rarest category joins a neighbour until none is sparse. Empty cells fill the row."""
    cells = row.copy()
    while len(cells) > 2 and (len(cells) == len(row) or min(c.imag for c in cells) < SMALLEST):
        rarest = min(reversed(range(len(cells))), key=lambda k: cells[k].imag)
        cells[min(_beside(rarest, len(cells)), key=lambda k: cells[k].imag)] += cells[rarest]
        del cells[rarest]
    return cells + [0j] * (len(row) - len(cells))


def _without_rare_columns(table: list[Row]) -> list[Row]:
    """The last column joins the one before if it expects few persons or few rows still have it."""
    columns, rows = np.transpose(table).tolist(), len(table)
    while len(columns) > 2 and sum(columns[-1]).imag < SMALLEST * math.ceil(rows * 0.1):
        _merge(columns, -1, -2)
    while len(columns) > 2 and np.count_nonzero(np.imag(columns[-1])) / rows < 0.05:
        _merge(columns, -1, -2)
    return np.transpose(columns).tolist()


def _pool_sparse_rows(table: list[Row]) -> None:
    """Each joins the neighbour with fewer persons."""
    k = 0
    while len(table) > max(k, 1):
        if _sparse(table[k]):
            target = min(_beside(k, len(table)), key=lambda j: sum(table[j]).real)
            _merge(table, k, target)
            k = min(k, target)
        else:
            k += 1
