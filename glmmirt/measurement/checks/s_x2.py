"""S-X2 (Orlando and Thissen; Kang and Chen for ordinal items): item fit given the total score.

With f_j the distribution of the total of the other items, and f that of all,

    P(Y_j = k | total s) = E[P_j(k | theta) f_j(s - k | theta)] / E[f(s | theta)].
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from glmmirt.arrays import Array
from glmmirt.errors import GlmmirtError, GlmmirtWarning
from glmmirt.measurement.checks.chi_square import p_value, rmsea
from glmmirt.measurement.checks.estimated import Estimated, charged
from glmmirt.measurement.checks.pooling import pearson
from glmmirt.measurement.checks.strata import Stratum, gather_booklets, strata
from glmmirt.measurement.sitting import Sitting
from glmmirt.measurement.summed import summed_scores
from glmmirt.progress import Progress


def s_x2(sitting: Sitting, estimated: Estimated, required: bool = True) -> dict[str, Array]:
    """Columns by item. Each booklet of each stratum has a table, and their statistics add up.

    Data that have no table are refused if the statistic is `required`, and otherwise give NaN.
    """
    statistic, free, n, answers = np.zeros((4, len(sitting.labels.items)))
    try:
        booklets = gather_booklets(found := strata(sitting, "S-X2"), "S-X2")
    except GlmmirtError as error:
        if required:
            raise
        warnings.warn(f"{error} Its columns are empty.", GlmmirtWarning, stacklevel=3)
        booklets = found = []
    for stratum in found:
        answers[stratum.item] += stratum.weight @ (stratum.y >= 0)
    with Progress(None) as progress:
        for booklet in booklets:
            for j, table in zip(booklet.item, _tables(booklet), strict=True):
                progress(f"S-X2 of item {j + 1:,}")
                value, cells = pearson(*table)
                statistic[j] += value
                free[j] += cells
            n[booklet.item] += booklet.weight.sum()
    df = np.maximum(free - charged(estimated.by_item(sitting), n, answers), 0).astype(int)
    statistic[df == 0] = np.nan
    return {
        "s_x2": statistic,
        "df": df,
        "p": p_value(statistic, df),
        "rmsea": rmsea(statistic, df, n),
        "s_x2_n": n,
    }


def _tables(booklet: Stratum) -> Iterator[tuple[Array, Array]]:
    """Each item's observed and expected counts, as totals x categories."""
    nodes = booklet.nodes(booklet.cell.size)
    p, top = booklet.probabilities(nodes.theta), int((booklet.sizes - 1).sum())
    total = booklet.y.sum(1, dtype=np.intp)
    persons = np.bincount(total, booklet.weight, top + 1)
    for j, rest in enumerate(_leaving_out(nodes.weight[None], p)):
        size = booklet.sizes[j]
        observed = np.bincount(total * size + booklet.y[:, j], booklet.weight, (top + 1) * size)
        joint, k = np.zeros((top + 1, size)), np.arange(size)
        joint[np.arange(top + 2 - size)[:, None] + k, k] = rest[: top + 2 - size] @ p[:size, j].T
        expected = joint * persons[:, None] / np.maximum(joint.sum(1, keepdims=True), 1e-300)
        yield _inner(observed.reshape(-1, size)), _inner(expected)


def _inner(table: Array) -> Array:
    """Without the extreme totals, which fix every answer. Totals that rule out a category join
    the nearest that rules out none."""
    reach = table.shape[1] - 1
    low, high = reach, len(table) - 1 - reach
    if low > high:
        return table[:0]
    inner = table[low : high + 1].copy()
    inner[0] += table[1:low].sum(0)
    inner[-1] += table[high + 1 : -1].sum(0)
    return inner


def _leaving_out(outside: Array, p: Array) -> Iterator[Array]:
    """For each item, the distribution of `outside` plus the total of the others.

    Halving the items takes log J passes of the recursion, where one for each item would take J.
    """
    if p.shape[1] == 1:
        yield outside
        return
    halves = np.array_split(p, 2, axis=1)
    for own, other in (halves, halves[::-1]):
        added = summed_scores(other)
        padded = np.pad(outside, [(len(added) - 1,) * 2, (0, 0)])
        both = np.einsum("snw,wn->sn", sliding_window_view(padded, len(added), 0), added[::-1])
        yield from _leaving_out(both, own)
