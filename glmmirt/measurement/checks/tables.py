"""Tables of two items (Chen and Thissen) and of whole patterns, against the model's margins.

X2 = sum (O - E)^2 / E,    G2 = 2 sum O log(O / E),    E = n E[prod_j P_j(y_j | theta)]
"""

from __future__ import annotations

import math

import numpy as np
import pandas as pd
from scipy import special

from glmmirt.arrays import Array, distinct_rows, row_blocks
from glmmirt.errors import GlmmirtError
from glmmirt.measurement.checks.chi_square import p_value, ratio
from glmmirt.measurement.checks.estimated import Estimated, charged
from glmmirt.measurement.checks.strata import Stratum, gather_booklets, strata
from glmmirt.measurement.sitting import Sitting

TINY = 1e-300


def pair_tests(sitting: Sitting) -> tuple[Array, Array, dict[str, Array]]:
    """The pairs of items that someone answered, and columns for them. Strata share a table."""
    found, count = strata(sitting, "The pairwise chi-square"), len(sitting.labels.items)
    size = max(stratum.sizes.max() for stratum in found)
    observed, expected = np.zeros((2, size, size, count, count))
    sizes = np.zeros(count, int)
    for whole in found:
        sizes[whole.item] = np.maximum(sizes[whole.item], whole.sizes)
        for stratum in whole.booklets(rest=True) if whole.mixed else [whole]:
            nodes, at = stratum.nodes(2), np.ix_(stratum.item, stratum.item)
            p, seen = stratum.probabilities(nodes.theta), stratum.y >= 0
            n = seen.T * stratum.weight @ seen
            for a, b in np.ndindex(len(p), len(p)):
                observed[a, b][at] += (stratum.y == a).T * stratum.weight @ (stratum.y == b)
                expected[a, b][at] += n * (p[a] * nodes.weight @ p[b].T)
    first, second = np.nonzero(np.triu(observed.any((0, 1)), 1))
    observed, expected = observed[:, :, first, second], expected[:, :, first, second] + TINY
    x2, n = ((observed - expected) ** 2 / expected).sum((0, 1)), observed.sum((0, 1))
    df = (sizes[first] - 1) * (sizes[second] - 1)
    sign = np.sign(_covariance(observed) - _covariance(expected))
    columns = {
        "n": n,
        "x2": x2,
        "g2": 2 * special.rel_entr(observed, expected).sum((0, 1)),
        "df": df,
        "p": p_value(x2, df),
        "v": sign * np.sqrt(ratio(x2, n * (np.minimum(sizes[first], sizes[second]) - 1))),
    }
    return first, second, columns


def _covariance(tables: Array) -> Array:
    """That of the two scores, in categories x categories x pairs."""
    k, p = np.arange(len(tables)), tables / tables.sum((0, 1))
    return np.einsum("a,b,abm->m", k, k, p) - (k @ p.sum(1)) * (k @ p.sum(0))


def pattern_tests(sitting: Sitting, estimated: Estimated) -> pd.Series:
    """Each booklet of each stratum has a table, and their statistics add up."""
    name = "The chi-square over patterns"
    found = strata(sitting, name)
    booklets, everyone = gather_booklets(found, name), sum(s.weight.sum() for s in found)
    cells = sum(math.prod(booklet.sizes.tolist()) for booklet in booklets)
    n = float(sum(booklet.weight.sum() for booklet in booklets))
    reason = ""
    if any(booklet.mixed for booklet in booklets):
        reason = "covariates give the persons too many different distributions"
    elif cells > n:
        reason = f"there are more possible patterns than the {n:,.0f} persons; use model_fit()"
    elif (df := cells - len(booklets) - int(charged(estimated.count(), n, everyone))) <= 0:
        reason = "too few items leave it no degrees of freedom"
    if reason:
        raise GlmmirtError(f"{name} is not defined for this model: {reason}.")
    observed, expected = np.concatenate([_patterns(booklet) for booklet in booklets], axis=1)
    # Each pattern that nobody gave adds its expected count, and those make up the rest of n.
    x2 = ((observed - expected) ** 2 / expected).sum() + max(n - expected.sum(), 0)
    g2 = 2 * special.rel_entr(observed, expected).sum()
    values = {"x2": x2, "g2": g2, "df": df, "x2_p": p_value(x2, df), "g2_p": p_value(g2, df)}
    values |= {"n": n, "possible": cells, "observed": observed.size}
    return pd.Series({key: float(value) for key, value in values.items()})


def _patterns(booklet: Stratum) -> Array:
    """The observed and expected counts of the patterns that occur."""
    index, first = distinct_rows(booklet.y)
    nodes, columns = booklet.nodes(booklet.cell.size), np.arange(booklet.cell.size)
    p = booklet.probabilities(nodes.theta)
    probability = [
        p[booklet.y[first[block]], columns].prod(1) @ nodes.weight
        for block in row_blocks(first.size, p[0].size)
    ]
    expected = np.concatenate(probability) * booklet.weight.sum() + TINY
    return np.array([np.bincount(index, booklet.weight), expected])
