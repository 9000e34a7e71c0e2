"""Ordered categories 0..K, with thresholds tau_1..tau_K as channels 1..K.

cumulative   P(Y < k) = F(tau_k - eta)
adjacent     log P(k) / P(k - 1) = eta - tau_k
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from glmmirt.arrays import Array
from glmmirt.families.links import Link
from glmmirt.families.point import Channels, Point

# A threshold this far out gives a category no probability at all. Items with fewer categories
# than others, and unused categories, therefore need no case of their own.
ABSENT = 1e4


def score_range(possible: Array) -> Array:
    """Each item's lowest category above its highest, from a mask of categories x items."""
    return np.array([possible.argmax(0), len(possible) - 1 - possible[::-1].argmax(0)])


def threshold_constants(used: Array, count: int, kind: str) -> Array:
    """What to add to `count` thresholds so that only the categories in `used` can occur.

    The thresholds between two used categories then all take the value of that one step.
    """
    constants = np.full(count, ABSENT)
    if used.size:
        constants[: used[0]], constants[used[0] : used[-1]] = -ABSENT, 0
    if kind == "adjacent":  # up into a gap, and out of it again
        gap = np.diff(used) > 1
        constants[used[:-1][gap]], constants[used[1:][gap] - 1] = ABSENT, -ABSENT
    return constants


class Cumulative(Point):
    """P(y) = F(a) - F(b), where a and b are the thresholds above and below y, less eta."""

    def __init__(self, y: Array, x: Channels, link: type[Link]) -> None:
        eta, *thresholds = x
        self.y = y
        above, below = np.array(ABSENT), np.array(-ABSENT)
        for k, tau in enumerate(thresholds, 1):
            above, below = np.where(y == k - 1, tau, above), np.where(y == k, tau, below)
        self.a, self.b = a, b = link(above - eta), link(below - eta)
        right = a.x + b.x > 0  # subtract the smaller pair of tails, to keep the digits
        large, small = np.where(right, b.log_sf, a.log_cdf), np.where(right, a.log_sf, b.log_cdf)
        with np.errstate(divide="ignore", invalid="ignore"):  # thresholds out of order
            self.log_prob = large + np.log(-np.expm1(small - large))

    @cached_property
    def _ratios(self) -> tuple[Array, Array]:
        """f(a) / P and f(b) / P; 0 for a category that cannot occur."""
        log_prob = np.where(self.log_prob > -np.inf, self.log_prob, np.inf)
        return np.exp(self.a.log_pdf - log_prob), np.exp(self.b.log_pdf - log_prob)

    @cached_property
    def _second(self) -> tuple[Array, Array, Array]:
        """Minus the second derivatives in (a, a), (a, b) and (b, b)."""
        up, down = self._ratios
        return up * (up - self.a.slope), -up * down, down * (down + self.b.slope)

    def _chain(self, c: int, in_a: Array, in_b: Array) -> Array:
        """A derivative in channel `c` from those in a and b."""
        return -(in_a + in_b) if c == 0 else (self.y == c - 1) * in_a + (self.y == c) * in_b

    def score(self, c: int) -> Array:
        up, down = self._ratios
        return self._chain(c, up, -down)

    def curvature(self, c: int, d: int) -> Array:
        aa, ab, bb = self._second
        return self._chain(d, self._chain(c, aa, ab), self._chain(c, ab, bb))

    @cached_property
    def _weight_slopes(self) -> tuple[Array, Array]:
        (up, down), (aa, ab, bb) = self._ratios, self._second
        by_up, by_down = 2 * (up - down) - self.a.slope, self.b.slope - 2 * (up - down)
        return (
            ab * by_down - aa * by_up - up * self.a.bend,
            bb * by_down - ab * by_up + down * self.b.bend,
        )

    def weight_slope(self, c: int) -> Array:
        return self._chain(c, *self._weight_slopes)


class Adjacent(Point):
    """An exponential family: Y is sufficient for eta, and -[Y >= k] for tau_k."""

    def __init__(self, y: Array, x: Channels) -> None:
        eta, *thresholds = x
        logits = np.zeros((len(x), *np.broadcast(y, *x[:2]).shape))
        below = np.zeros(())
        for k, tau in enumerate(thresholds, 1):
            below = below + tau
            logits[k] = k * eta - below
        logits -= logits.max(0)
        self.y, self.p = y, np.exp(logits)
        total = self.p.sum(0)
        self.p /= total
        self.categories = np.arange(len(x)).reshape(-1, *[1] * (logits.ndim - 1))
        self.log_prob = (logits * (self.categories == y)).sum(0) - np.log(total)
        self._means: dict[int, Array] = {}

    def _centred(self, c: int, y: Array) -> Array:
        """Channel `c`'s sufficient statistic at `y`, less its mean."""

        def statistic(y: Array) -> Array:
            return y if c == 0 else -1.0 * (y >= c)

        if c not in self._means:
            self._means[c] = (self.p * statistic(self.categories)).sum(0)
        return statistic(y) - self._means[c]

    def _moment(self, *channels: int) -> Array:
        product = self.p
        for c in channels:
            product = product * self._centred(c, self.categories)
        return product.sum(0)

    def score(self, c: int) -> Array:
        return self._centred(c, self.y)

    def curvature(self, c: int, d: int) -> Array:
        return self._moment(c, d)

    def weight_slope(self, c: int) -> Array:
        return self._moment(0, 0, c)
