"""How uncertain the constants are, and which anchors disagree with them.

sampling   G_new V_new G_new' + G_ref V_ref G_ref', with G the derivatives of (A, B) in the
           anchors' parameters and V their covariance: another sample of persons
linking    (n - 1) / n sum_i (x_(i) - mean)^2, with x_(i) the constants without anchor i:
           another sample of anchors
drift      d' W^-1 d, with d an anchor's linked a and b less the reference's, and W the
           covariance of d, which allows for the constants being estimated from it too
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy import special

from glmmirt.arrays import Array
from glmmirt.errors import GlmmirtError
from glmmirt.families.ordinal import score_range
from glmmirt.measurement.linking.constants import Gradient, Pair, columns, expected, rescaled
from glmmirt.measurement.uncertainty import Uncertainty

MOST_SINGLY, GROUPS = 100, 25  # more anchors than that are left out in this many groups


def aligned(gradient: Gradient, used: Array, uncertainty: Uncertainty, count: int) -> Array:
    """G, (A, B) x the rows of an uncertainty of `count` anchors, of which some were `used`."""
    found = np.zeros((2, uncertainty.item.size))
    for name, values in gradient.items():
        spread, own = np.zeros((2, count)), uncertainty.name == name
        spread[:, used] = values
        found[:, own] = spread[:, uncertainty.item[own]]
    return found


def sampling(jacobians: Sequence[Array], sides: Sequence[Uncertainty]) -> Array:
    """The covariance of A and B; NaN if neither calibration has errors."""
    parts = [G @ (V.covariance @ G.T) for G, V in zip(jacobians, sides, strict=True) if G.size]
    return np.sum(parts, axis=0) if parts else np.full((2, 2), np.nan)


def jackknife(pair: Pair, method: str, constants: Array) -> Array:
    """The linking errors of A and B; NaN where there are too few anchors."""
    count = pair.new.offset.size
    if (groups := count if count <= MOST_SINGLY else GROUPS) < 2:
        return np.full(2, np.nan)
    rests = (np.flatnonzero(np.arange(count) % groups != k) for k in range(groups))
    try:
        each = np.array([pair.take(rest).solve(method, constants) for rest in rests])
    except GlmmirtError:
        return np.full(2, np.nan)
    return np.sqrt((groups - 1) * each.var(0))


def gaps(pair: Pair, A: float, B: float) -> tuple[Array, Array]:
    """Linked less reference expected score, as a share of the item's range: its mean over the
    abilities, and its root mean square."""
    gap = expected(rescaled(pair.new, A, B), pair.theta) - expected(pair.reference, pair.theta)
    lowest, highest = score_range(pair.reference.possible)
    gap /= (highest - lowest)[:, None]
    return gap @ pair.weight, np.sqrt(gap**2 @ pair.weight)


def wald(
    pair: Pair, constants: Array, jacobians: Sequence[Array], sides: Sequence[Uncertainty]
) -> dict[str, Array]:
    """Each anchor's `chisq`, `df` and `p`; NaN unless it has errors in both calibrations."""
    (A, B), count = constants, pair.new.offset.size
    own, reference = columns(pair.new), columns(pair.reference)
    linked = columns(rescaled(pair.new, A, B))
    with_constants = [V.covariance @ G.T for G, V in zip(jacobians, sides, strict=True)]
    of_constants, found = sampling(jacobians, sides), np.full((2, count), np.nan)
    for item in np.intersect1d(sides[0].item, sides[1].item):
        names = [n for n in own if n[0] in "ab" and np.isfinite(own[n][item])]
        slope, values = np.array(names) == "a", np.array([own[n][item] for n in names])
        T = np.c_[np.where(slope, -values / A**2, values), ~slope]  # of d in A and B
        W = T @ of_constants @ T.T
        scale = np.zeros(len(names))
        for V, VG, direct in zip(
            sides, with_constants, (np.where(slope, 1 / A, A), -1), strict=True
        ):
            rows = np.flatnonzero(V.item == item)
            D = (np.array(names, object)[:, None] == V.name[rows]) * np.reshape(direct, (-1, 1))
            alone, shared = D @ V.covariance[rows][:, rows].toarray() @ D.T, D @ VG[rows] @ T.T
            W, scale = W + alone + shared + shared.T, scale + np.diag(alone)
        # A direction that the constants absorb, or in which nothing varies, tests nothing.
        unit = np.sqrt(np.where(scale > 0, scale, np.inf))
        sizes, axes = np.linalg.eigh(W / unit / unit[:, None])
        d = np.array([linked[n][item] - reference[n][item] for n in names]) / unit
        if (kept := sizes > 0.01).any():
            found[:, item] = ((d @ axes[:, kept]) ** 2 / sizes[kept]).sum(), kept.sum()
    return {"chisq": found[0], "df": found[1], "p": special.chdtrc(found[1], found[0])}
