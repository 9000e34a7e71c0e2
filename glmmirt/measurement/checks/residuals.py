"""Answers against their expectation at each person's estimated ability.

With residuals r, variances v and fourth central moments c, over an item's or a person's answers,

    outfit = mean(r^2 / v),    infit = sum(r^2) / sum(v).

A mean square m of variance q^2 has z = 3 (m^(1/3) - 1) / q + q / 3 (Wilson and Hilferty). Yen's Q3
is the correlation of two items' residuals.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from glmmirt.arrays import BLOCK, Array, by_rows, shares
from glmmirt.errors import GlmmirtError
from glmmirt.measurement.checks.chi_square import ratio
from glmmirt.measurement.plausible import plausible_values
from glmmirt.measurement.scores import estimate
from glmmirt.measurement.sitting import Sitting
from glmmirt.threads import in_parallel

LARGEST_Q = 2**0.5  # the transformation is meant for at least one degree of freedom
PLAUSIBLE = "PV"  # in place of a scoring method: one seeded draw from each posterior
MOST_DRAWN = 1_000_000  # persons that frequency weights may stand for; past it EAP serves
TINY = 1e-100


class Residuals:
    """The answers of the persons whose estimates are finite, in long form. At estimates, and not
    draws, the persons are those of the pooled sitting."""

    def __init__(self, sitting: Sitting, method: str, statistic: str) -> None:
        sitting.require(statistic)
        self.drawn = str(method).upper() == PLAUSIBLE
        if self.drawn and sitting.frequency.sum() > max(MOST_DRAWN, len(sitting.persons) + 1):
            self.drawn, method = False, "EAP"
        if self.drawn:
            sitting = sitting.expanded()
            self.theta = plausible_values(sitting, 1, np.random.default_rng(0))[0]
        else:
            sitting = sitting.pooled
            self.theta = estimate(sitting, method)[0]
        self.sitting, self._width = sitting, 2 + len(sitting.items.extras)
        answers, finite = sitting.answers, np.asarray(np.isfinite(self.theta).all(0))
        kept = slice(None) if finite.all() else finite[answers.person]
        self.person, self.cell = answers.person[kept], answers.item[kept]
        self.y, self.item, self.weight = (own[kept] for own in (answers.y, *sitting.by_answer))
        if not self.y.size:
            raise GlmmirtError(f"{statistic} needs answers from persons with finite abilities.")

    def channels(self, rows: slice) -> list[Array]:
        """The family's channels for some of the answers."""
        own = self.sitting.items.take(self.cell[rows])
        return own.paired(self.theta.take(self.person[rows], 1))

    def each(self, work: Callable[[Array, list[Array]], Array]) -> Array:
        """`work(y, channels)` for all answers, in blocks, joined along the last axis."""
        return by_rows(
            lambda rows: work(self.y[rows], self.channels(rows)), self.y.size, self._width
        )

    def total(self, work: Callable[[slice], Array], size: int) -> Array:
        """The sum of `work` over blocks of answers. Each result has rows of this size."""
        blocks = shares(self.y.size, max(BLOCK // self._width, size))
        return sum(in_parallel(work, blocks), np.zeros(()))

    def mean_squares(self, index: Array, count: int, weight: Array | None) -> dict[str, Array]:
        """Columns for the items or the persons that `index` gives."""

        def sums(rows: slice) -> Array:
            mean, v, c = self.sitting.items.family.moments(self.channels(rows))
            squares, v = (self.y[rows] - mean) ** 2, np.maximum(v, TINY)
            spread, own = c - v * v, np.ones(v.size) if weight is None else weight[rows]
            terms = (1, v, squares, squares / v, spread, spread / (v * v))
            return np.array([np.bincount(index[rows], own * term, count) for term in terms])

        n, information, squares, standardised, of_infit, of_outfit = self.total(sums, count)
        infit, outfit = ratio(squares, information), ratio(standardised, n)
        return {
            "infit": infit,
            "infit_z": _standardised(infit, ratio(of_infit, information**2)),
            "outfit": outfit,
            "outfit_z": _standardised(outfit, ratio(of_outfit, n**2)),
        }

    def q3(self) -> Array:
        """Items x items."""
        wide, family = np.full_like(self.sitting.wide("Q3")[0], np.nan), self.sitting.items.family
        wide[self.person, self.item] = self.each(lambda y, x: y - family.mean(x))
        return pairwise_correlations(wide, self.sitting.frequency)


def _standardised(mean_square: Array, variance: Array) -> Array:
    q = np.minimum(np.sqrt(np.maximum(variance, 0)), LARGEST_Q)
    return ratio(3 * (np.cbrt(mean_square) - 1), q) + q / 3


def pairwise_correlations(values: Array, weight: Array) -> Array:
    """Of each two columns, over the rows where neither is NaN; NaN where one is constant there."""
    seen = np.isfinite(values).astype(float)
    values = np.where(seen, values, 0)
    weighted = values.T * weight
    n, sums, squares = seen.T * weight @ seen, weighted @ seen, weighted * values.T @ seen
    spread = n * squares - sums**2
    spread[spread <= 1e-10 * n * squares] = 0
    return np.clip(
        ratio(n * (weighted @ values) - sums * sums.T, np.sqrt(spread * spread.T)), -1, 1
    )


def centred(q3: Array) -> Array:
    """Q3 less its mean over the pairs, which estimating abilities makes negative."""
    pairs = ~np.eye(len(q3), dtype=bool) & np.isfinite(q3)
    return np.where(pairs, q3 - ratio(q3[pairs].sum(), pairs.sum()), q3)
