"""Score and likelihood-ratio tests of one item's DIF parameters t, beside open parameters n.

With the gradient g and the observed information I at the maximum under the null hypothesis,

    u = g_t - I_tn I_nn^-1 g_n,    S = I_tt - I_tn I_nn^-1 I_nt,    score = u' S^-1 u

Under sampling weights S gives way to the variance of u over persons. Either statistic is the sum
of a uniform part, and a non-uniform part that allows for uniform DIF.

The score statistic is twice the gain that a quadratic predicts for one Newton step. Where the
likelihood is far from quadratic it can be much too large, and the likelihood ratio takes its place.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from glmmirt.analysis.dif_fits import Fits, Maximum
from glmmirt.arrays import Array

ALIASED = 1e-3  # of a parameter's information, times the smallest group's share of the rows
TRUSTED = 0.8  # the share of the predicted gain that the step must bring
HARMLESS = 3.8  # a statistic that no test finds significant at 5%, so not worth checking


@dataclass(frozen=True)
class Result:
    """The uniform and the non-uniform part of an item's test."""

    chi2: Array
    df: Array
    x: Array  # estimates with the item's DIF
    method: str


class Statistics:
    """The tests. `testable` marks the DIF parameters that the baseline does not already imply."""

    def __init__(self, fits: Fits) -> None:
        self.fits, self.model = fits, fits.model
        sizes = np.bincount(self.model.row_group)
        self.least = ALIASED * sizes.min() / sizes.sum()
        self.testable = np.zeros(self.model.item.size, bool)
        for j in range(len(self.model.items)):
            self.testable |= self._distinct(fits.baseline, self.model.item == j)

    def of_items(self, items: Array) -> Array:
        """Which parameters are open when the marked items have DIF."""
        return (self.model.item < 0) | (self.testable & items[self.model.item])

    def _distinct(self, maximum: Maximum, tested: Array) -> Array:
        """The tested parameters that others cannot stand in for."""
        return self._pivots(maximum, tested, maximum.profile(tested)[1]) != 0

    def _pivots(self, maximum: Maximum, tested: Array, left: Array) -> Array:
        """Those of S, by parameter; 0 for one that is not tested, or is left no information."""
        pivots, least = np.zeros(tested.size), np.maximum(self.least * maximum.curvature, 1e-8)
        for k, position in enumerate(np.flatnonzero(tested)):
            if abs(left[k, k]) > least[position]:
                pivots[position] = left[k, k]
                left = left - np.outer(left[k], left[k]) / left[k, k]
        return pivots

    def _df(self, tested: Array) -> Array:
        return np.array([(tested & self.model.uniform).sum(), (tested & ~self.model.uniform).sum()])

    def quadratic(self, j: int, maximum: Maximum) -> Result | None:
        """The score test if the item's DIF is shut at this maximum, and Wald's if it is open.
        None where the likelihood is not concave, or the anchors leave the DIF unidentified."""
        tested = self.testable & (self.model.item == j)
        moves, variance = maximum.profile(tested)
        if not tested.any() or (self._pivots(maximum, tested, variance)[tested] <= 0).any():
            return None
        u = moves.T @ maximum.at.gradient
        x = maximum.at.x + moves @ np.linalg.solve(variance, u)
        u = u + variance @ maximum.at.x[tested]
        if self.fits.weighted:
            scores = maximum.unit_scores @ moves
            variance = scores.T @ scores * len(scores) / (len(scores) - 1)
        uniform, both = (
            u[own] @ np.linalg.lstsq(variance[np.ix_(own, own)], u[own])[0]
            for own in (self.model.uniform[tested], np.ones(u.size, bool))
        )
        return Result(np.array([uniform, both - uniform]), self._df(tested), x, "score")

    def test(self, j: int, anchored: Maximum, method: str) -> Result | None:
        """Test an item, with DIF in the others that have it at `anchored`."""
        if (j, method) not in anchored.tests:  # the search for anchors has made most of them
            anchored.tests[j, method] = self._test(j, anchored, method)
        return anchored.tests[j, method]

    def _test(self, j: int, anchored: Maximum, method: str) -> Result | None:
        tested, refit = self.testable & (self.model.item == j), self.fits.refit
        if not tested.any() or not np.array_equal(self._distinct(anchored, tested), tested):
            return None
        null = self.fits.without(tested, anchored)
        if method == "score":
            found = self.quadratic(j, null)
            if found is not None and (self.fits.weighted or _borne_out(found, null)):
                return found if null is anchored else replace(found, x=anchored.at.x)
            if self.fits.weighted:
                return None
        uniform = refit(null.open | (tested & self.model.uniform), null)
        both = refit(null.open | tested, uniform if null is anchored else anchored)
        values = np.maximum.accumulate([fit.at.value for fit in (null, uniform, both)])
        return Result(2 * np.diff(values), self._df(tested), both.at.x, "lr")


def _borne_out(found: Result, null: Maximum) -> bool:
    """Whether the step gains about what the score statistic promises."""
    if (promised := found.chi2.sum()) < HARMLESS:
        return True
    table = null.objective.parameters
    x = np.clip(found.x, table.lower[table.free], table.upper[table.free])
    return 2 * (null.objective(x)[0] - null.at.value) > TRUSTED * promised
