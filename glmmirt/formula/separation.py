"""Separation: cells whose responses are all at one end, and which the model can fit perfectly.

Their likelihood rises to 1 along a direction d of the fixed effects, with X d >= 0 where all
responses are highest, X d <= 0 where all are lowest, and X d = 0 elsewhere. Linear programming
finds it. The other estimates are then those of the data without these cells.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from glmmirt.arrays import Array, Matrix
from glmmirt.families.family import ORDINAL
from glmmirt.families.ordinal import score_range
from glmmirt.formula.design import Design
from glmmirt.formula.identify import is_discrete
from glmmirt.formula.parameters import Parameters
from glmmirt.formula.pieces import BASE, Piece
from glmmirt.formula.response import Observed
from glmmirt.formula.sample import Partition
from glmmirt.formula.syntax import Node
from glmmirt.likelihood.quadratic import Form


@dataclass(frozen=True)
class Separation:
    """The rows that tell nothing, and the direction in theta that is infinite."""

    rows: Array
    direction: Array


def _discrete(design: Design) -> list[Piece]:
    return [piece for piece in design.pieces(BASE) if is_discrete(piece, design.sample)]


def base_nodes(design: Design) -> list[Node]:
    """The variables whose combinations can be separated."""
    nodes = [node for piece in _discrete(design) for node in piece.nodes]
    return nodes + ([] if design.thresholds is None else design.thresholds.nodes)


def base_cells(design: Design) -> tuple[Partition, Matrix]:
    """The cells of the base's discrete pieces, and their columns there, as a matrix on theta."""
    sample, pieces = design.sample, _discrete(design)
    cells = sample.cells(base_nodes(design))
    forms = design.in_phi(
        lambda p: p.form(sample, cells.first) if p in pieces else None, sample, cells.first, {}
    )
    return cells, Form.sum(forms, cells.count).matrix(1 + len(design.names))[:, 1:]


def find_separation(
    design: Design, parameters: Parameters, observed: Observed
) -> Separation | None:
    """The separated rows, if there are any."""
    cells, columns = base_cells(design)
    lowest, highest = _extremes(design, cells)
    for rows in (slice(0, 300 * cells.count), slice(None)):  # the first rows usually settle it
        cell, y = cells.index[rows], observed.y[rows]
        counted = True if observed.weights is None else observed.weights[rows] > 0
        top = np.bincount(cell, counted & (y < highest[cell]), cells.count) == 0
        bottom = np.bincount(cell, counted & (y > lowest[cell]), cells.count) == 0
        if not (top | bottom).any():
            return None

    separated, direction = top & bottom, np.zeros(parameters.size)
    free = (columns @ parameters.matrix).tocsr()
    pure = np.flatnonzero(top ^ bottom)
    if pure.size and free.nnz:
        signed = sparse.diags_array(np.where(top[pure], 1.0, -1.0)) @ free[pure]
        reached, along = _direction(signed, free[np.flatnonzero(~(top | bottom))])
        separated[pure[reached]], direction = True, parameters.matrix @ along
    return Separation(separated[cells.index], direction) if separated.any() else None


def _extremes(design: Design, cells: Partition) -> tuple[Array, Array]:
    """The lowest and highest response that each cell can have."""
    thresholds = design.thresholds
    if thresholds is None:
        return np.zeros(cells.count), np.full(cells.count, np.inf if design.family.counts else 1)
    sets = thresholds.set_of(design.sample, cells.first)
    used, ordinal = thresholds.counts[sets] > 0, np.isin(thresholds.kinds, ORDINAL)[sets]
    first, last = score_range(used.T)
    return np.where(ordinal, first, 0), np.where(ordinal, last, 1)


def _direction(signed: Matrix, mixed: Matrix) -> tuple[Array, Array]:
    """The most rows of `signed` that a direction can make positive, and the shortest that does."""
    from scipy.optimize import linprog

    (cells, size), zeros = signed.shape, np.zeros(mixed.shape[0])
    widest = linprog(
        np.r_[np.zeros(size), -np.ones(cells)],
        A_ub=sparse.hstack([-signed, sparse.eye_array(cells)]),
        b_ub=np.zeros(cells),
        A_eq=sparse.hstack([mixed, sparse.csr_array((zeros.size, cells))]),
        b_eq=zeros,
        bounds=[(None, None)] * size + [(0, 1)] * cells,
    )
    reached = widest.x[size:] > 0.5
    if not reached.any():
        return reached, np.zeros(size)
    shortest = linprog(
        np.ones(2 * size),
        A_ub=sparse.hstack([-signed, signed]),
        b_ub=-1.0 * reached,
        A_eq=sparse.hstack([mixed, -mixed]),
        b_eq=zeros,
    )
    along = shortest.x[:size] - shortest.x[size:]
    return reached, np.where(np.abs(along) > 1e-9 * np.abs(along).max(), along, 0)
