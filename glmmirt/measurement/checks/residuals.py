"""Answers against their expectation at each person's estimated ability.

With residuals r, variances v and fourth central moments c, over an item's or a person's answers,

    outfit = mean(r^2 / v),    infit = sum(r^2) / sum(v).

A mean square m of variance q^2 has z = 3 (m^(1/3) - 1) / q + q / 3 (Wilson and Hilferty). Yen's Q3
is the correlation of two items' residuals.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np

from glmmirt.arrays import Array, row_blocks
from glmmirt.errors import GlmmirtError
from glmmirt.measurement.checks.chi_square import ratio
from glmmirt.measurement.plausible import plausible_values
from glmmirt.measurement.scores import estimate, require_method
from glmmirt.measurement.sitting import Sitting
from glmmirt.threads import in_parallel

LARGEST_Q = 2**0.5  # the transformation is meant for at least one degree of freedom
PLAUSIBLE = "PV"  # in place of a scoring method: one seeded draw from each posterior
MOST_DRAWN = 1_000_000  # persons that frequency weights may stand for; past it EAP serves
TINY = 1e-100


class Residuals:
    """The answers of the persons whose estimates are finite, in long form."""

    def __init__(self, sitting: Sitting, method: str, statistic: str) -> None:
        sitting.require(statistic)
        self.drawn = str(method).upper() == PLAUSIBLE
        if self.drawn and sitting.frequency.sum() > max(MOST_DRAWN, len(sitting.persons) + 1):
            self.drawn, method = False, "EAP"
        if self.drawn:
            sitting = sitting.expanded()
            self.theta = plausible_values(sitting, 1, np.random.default_rng(0))[0]
        else:
            require_method(method)
            self.theta = estimate(sitting, method)[0]
        self.sitting = sitting
        answers, finite = sitting.answers, np.asarray(np.isfinite(self.theta).all(0))
        kept = slice(None) if finite.all() else finite[answers.person]
        self.person, self.cell = answers.person[kept], answers.item[kept]
        self.y, self.item = answers.y[kept], sitting.item[self.cell]
        if not self.y.size:
            raise GlmmirtError(f"{statistic} needs answers from persons with finite abilities.")
        self.weight = sitting.frequency[self.person]

    def each(self, work: Callable[[Array, list[Array]], Array]) -> Array:
        """`work(y, channels)` for all answers, in blocks, joined along the last axis."""
        items = self.sitting.items

        def block(rows: slice) -> Array:
            own = items.take(self.cell[rows])
            eta = own.offset + (own.slopes * self.theta[:, self.person[rows]]).sum(0)
            return work(self.y[rows], [eta, *own.extras])

        blocks = row_blocks(self.y.size, 2 + len(items.extras), 100_000)
        return np.concatenate(list(in_parallel(block, blocks)), axis=-1)

    @cached_property
    def probabilities(self) -> Array:
        """Categories x answers."""
        return self.each(lambda _, x: self.sitting.items.family.probabilities(x))

    @cached_property
    def moments(self) -> tuple[Array, Array, Array]:
        """Each answer's r, v and c."""
        family = self.sitting.items.family
        if family.counts:
            mean = self.each(lambda _, x: family.moments(x)[0])
            return self.y - mean, np.maximum(mean, TINY), mean + 3 * mean**2
        p = self.probabilities
        k = np.arange(float(len(p)))
        mean = k @ p
        squares = (k[:, None] - mean) ** 2
        weighted = p * squares
        return self.y - mean, np.maximum(weighted.sum(0), TINY), (weighted * squares).sum(0)

    def mean_squares(self, index: Array, count: int, weight: Array | float) -> dict[str, Array]:
        """Columns for the items or the persons that `index` gives."""

        def total(values: Array) -> Array:
            return np.bincount(index, weight * values, count)

        r, v, c = self.moments
        n, information = total(np.ones(r.size)), total(v)
        infit, outfit = ratio(total(r * r), information), ratio(total(r * r / v), n)
        return {
            "infit": infit,
            "infit_z": _standardised(infit, ratio(total(c - v * v), information**2)),
            "outfit": outfit,
            "outfit_z": _standardised(outfit, ratio(total(c / (v * v) - 1), n**2)),
        }

    def q3(self) -> Array:
        """Items x items."""
        wide = np.full_like(self.sitting.wide("Q3")[0], np.nan)
        wide[self.person, self.item] = self.moments[0]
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
