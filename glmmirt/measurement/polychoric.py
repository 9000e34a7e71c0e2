"""Polychoric correlations, which for binary items are tetrachoric, in two steps.

Each item cuts a standard normal variable at the thresholds that reproduce its margin. A pair's
correlation then maximises the likelihood of its table, by Fisher scoring on all pairs at once.

    Phi2(h, k; rho) = Phi(h) Phi(k) + integral of phi2(h, k; r) over r from 0 to rho

Responses are persons x items, with NaN for none; each pair uses the persons who answered both.
"""

from __future__ import annotations

import numpy as np
from scipy import special

from glmmirt.arrays import Array, row_blocks

LARGEST = 0.999  # a table with an empty corner has its maximum at 1
OUTSIDE = 8.0  # stands in for an infinite threshold
_NODES, _WEIGHTS = special.roots_sh_legendre(32)


def polychoric(y: Array, weight: Array, correction: float = 0.0) -> tuple[Array, Array]:
    """The correlations, and the thresholds (items x steps). `correction` fills empty cells."""
    items, categories = y.shape[1], int(np.nanmax(y)) + 1
    tables = np.zeros((items * categories,) * 2)
    for rows in row_blocks(len(y), len(tables)):
        chosen = (y[rows, :, None] == np.arange(categories)).reshape(-1, len(tables))
        scaled = chosen * np.sqrt(weight[rows, None])
        tables += scaled.T @ scaled
    margins = np.diag(tables).reshape(items, categories)
    cumulative = margins.cumsum(1)
    thresholds = special.ndtri(cumulative[:, :-1] / cumulative[:, -1:])
    edges = np.pad(thresholds, ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
    edges = np.clip(edges, -OUTSIDE, OUTSIDE)

    rho, (first, second) = np.eye(items), np.triu_indices(items, 1)
    tables = tables.reshape(items, categories, items, categories)
    for pairs in row_blocks(first.size, _NODES.size * edges.shape[1] ** 2, 500_000):
        i, j = first[pairs], second[pairs]
        counts, possible = tables[i, :, j], margins[i, :, None] * margins[j, None] > 0
        met = counts.any((1, 2))
        counts = np.where(possible & (counts == 0), correction, counts)
        found = _maximise(counts, edges[i, :, None], edges[j, None])
        rho[i, j] = rho[j, i] = np.where(met, found, np.nan)
    return rho, thresholds


def _kernel(h: Array, k: Array, angle: Array) -> Array:
    """The derivative of Phi2 in the angle whose sine is rho, which has no pole at rho = 1."""
    exponent = (h * h + k * k - 2 * h * k * np.sin(angle)) / (2 * np.cos(angle) ** 2)
    return np.exp(-np.minimum(exponent, 600)) / (2 * np.pi)


def _in_cells(corners: Array) -> Array:
    return np.diff(np.diff(corners, axis=1), axis=2)


def _maximise(counts: Array, h: Array, k: Array) -> Array:
    """Each table's correlation. A step that leaves the bracket of the maximum halves it instead."""
    limit, total = np.arcsin(LARGEST), counts.sum((1, 2))
    angle, low, high = np.zeros(total.size), np.full(total.size, -limit), np.full(total.size, limit)
    open_ = np.flatnonzero(total)
    for _ in range(60):
        own, a, b = angle[open_, None, None], h[open_], k[open_]
        along = _kernel(a[..., None], b[..., None], own[..., None] * _NODES) @ _WEIGHTS
        p = np.maximum(_in_cells(special.ndtr(a) * special.ndtr(b) + own * along), 1e-15)
        slope = _in_cells(_kernel(a, b, own))
        score = (counts[open_] * slope / p).sum((1, 2))
        information = total[open_] * (slope**2 / p).sum((1, 2))
        low[open_] = np.where(score >= 0, angle[open_], low[open_])
        high[open_] = np.where(score <= 0, angle[open_], high[open_])
        new = angle[open_] + score / (information + 1e-300)
        inside = (low[open_] <= new) & (new <= high[open_])
        new = np.where(inside, new, (low[open_] + high[open_]) / 2)
        moved, angle[open_] = np.abs(new - angle[open_]), new
        if not (open_ := open_[moved > 1e-7]).size:
            break
    return np.sin(angle)
