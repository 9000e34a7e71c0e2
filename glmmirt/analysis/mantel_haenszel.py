"""Mantel-Haenszel statistics. In stratum s, group g has n_sg of the n_s persons, whose responses
have mean m_s and sum of squares Q_s about it. With F_sg the sum of the group's responses,

    d_g = sum_s (F_sg - n_sg m_s),    V_gh = sum_s Q_s n_sg ([g = h] - n_sh / n_s) / (n_s - 1)

and d' V^- d is chi-square. That is Mantel's test, and for binary items Mantel and Haenszel's
without a continuity correction. The ETS delta is -2.35 times the log of their common odds ratio.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import special

from glmmirt.arrays import Array
from glmmirt.likelihood.pooling import random_marks

ETS_SCALE = 2.35


@dataclass(frozen=True)
class Matching:
    """Persons are matched if they answered the same anchors, and have the same total."""

    booklet: Array
    total: Array

    @classmethod
    def on(cls, person: Array, item: Array, y: Array, anchor: Array) -> Matching:
        """From responses in long form."""
        marks = np.zeros(person.max() + 1, np.uint64)
        np.add.at(marks, person, (random_marks(anchor.size) * anchor)[item])
        return cls(np.unique(marks, return_inverse=True)[1], np.bincount(person, y * anchor[item]))

    def strata(self, person: Array, extra: Array) -> Array:
        """The strata of these persons, with `extra` added to their totals."""
        total = (self.total[person] + extra).astype(np.intp)
        return np.unique(self.booklet[person] * (total.max() + 1) + total, return_inverse=True)[1]


class Strata:
    """One item's responses, as strata x groups. Group 0 is the reference."""

    def __init__(self, y: Array, stratum: Array, group: Array, weight: Array, groups: int) -> None:
        shape = stratum.max() + 1, groups
        self.n, self.sums, self.squares = (
            np.bincount(stratum * groups + group, weight * y**k, np.prod(shape)).reshape(shape)
            for k in range(3)
        )

    def test(self) -> tuple[float, float]:
        """The statistic and its p-value; NaN if no stratum compares groups."""
        used = self.n.sum(1) > 1
        n, sums = self.n[used], self.sums[used]
        size = n.sum(1)
        mean = sums.sum(1) / size
        spread = (self.squares[used].sum(1) - size * mean**2) / (size - 1)
        d, variance = sums.sum(0) - mean @ n, np.diag(spread @ n) - (n.T * spread / size) @ n
        values, vectors = np.linalg.eigh(variance)
        kept = values > 1e-10 * max(1.0, spread @ size)
        if not kept.any():
            return np.nan, np.nan
        chi2 = ((d @ vectors)[kept] ** 2 / values[kept]).sum()
        return chi2, special.chdtrc(kept.sum(), chi2)

    def _pair(self, focal: int) -> tuple[Array, Array]:
        n, sums = self.n.T[[0, focal]], self.sums.T[[0, focal]]
        return n[:, n.all(0)], sums[:, n.all(0)]

    def mean_difference(self, focal: int) -> float:
        """Focal less reference mean response, with strata weighted as the focal group has them."""
        n, sums = self._pair(focal)
        return (sums[1] - n[1] * sums[0] / n[0]).sum() / n[1].sum() if n.size else np.nan

    def delta(self, focal: int) -> tuple[float, float]:
        """A binary item's ETS delta, and its error as Robins, Breslow and Greenland give it."""
        n, right = self._pair(focal)
        size, wrong = n.sum(0), n - right
        r, s = right[0] * wrong[1] / size, wrong[0] * right[1] / size
        if not (r.any() and s.any()):
            return np.inf if s.any() else -np.inf if r.any() else np.nan, np.nan
        p = (right[0] + wrong[1]) / size
        variance = (p / r.sum() + (1 - p) / s.sum()) @ (r / r.sum() + s / s.sum()) / 2
        return -ETS_SCALE * np.log(r.sum() / s.sum()), ETS_SCALE * np.sqrt(variance)


def ets_class(delta: float, se: float) -> str | None:
    """A is negligible DIF, B moderate and C large.

    >>> ets_class(0.9, 0.1), ets_class(-1.6, 0.5), ets_class(-1.6, 0.2)
    ('A', 'B', 'C')
    """
    if np.isnan(se):
        return None
    if abs(delta) < max(1, special.ndtri(0.975) * se):
        return "A"
    return "C" if abs(delta) >= max(1.5, 1 + special.ndtri(0.95) * se) else "B"
