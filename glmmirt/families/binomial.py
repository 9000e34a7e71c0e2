"""Binomial responses: log P = y log p + (1 - y) log(1 - p) for each trial, y a proportion.

p = F(eta)                 without asymptotes
p = c + (d - c) F(eta)     with them; c and d are channels 1 and 2
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from glmmirt.arrays import Array
from glmmirt.families.links import Link
from glmmirt.families.point import Point

SMALLEST = 1e-100  # keeps 1 / p**2 finite where an asymptote sits on its bound


class Logistic(Point):
    """The canonical link, for which the observed and expected weights are one."""

    def __init__(self, y: Array, link: Link) -> None:
        self.y, self.link = y, link

    @cached_property
    def p(self) -> Array:
        """The probability of a success."""
        return self.link.cdf

    @cached_property
    def log_prob(self) -> Array:  # type: ignore[override]
        # The likelier response has log P = -log(1 + exp(-|x|)), so p spares a second exponential.
        x, p = self.link.x, self.p
        return np.log(np.maximum(p, 1 - p)) + (self.y * x - np.maximum(x, 0))

    @cached_property
    def _variance(self) -> Array:
        return self.p * (1 - self.p)

    def score(self, c: int) -> Array:
        return self.y - self.p

    def curvature(self, c: int, d: int) -> Array:
        return self._variance

    def weight_slope(self, c: int) -> Array:
        return self._variance * (1 - 2 * self.p)


class Binomial(Point):
    """Any link, through the ratios f / F and f / S."""

    weight_is_observed = False

    def __init__(self, y: Array, link: Link) -> None:
        self.y, self.slope = y, link.slope
        self.log_prob = y * link.log_cdf + (1 - y) * link.log_sf
        self.up = np.exp(link.log_pdf - link.log_cdf)
        self.down = np.exp(link.log_pdf - link.log_sf)

    def score(self, c: int) -> Array:
        return self.y * self.up - (1 - self.y) * self.down

    def curvature(self, c: int, d: int) -> Array:
        success, failure = self.up * (self.up - self.slope), self.down * (self.down + self.slope)
        return self.y * success + (1 - self.y) * failure

    def metric(self, c: int, d: int) -> Array:
        return self.up * self.down

    def weight_slope(self, c: int) -> Array:
        return self.metric(0, 0) * (2 * self.slope - self.up + self.down)


class Asymptotic(Point):
    """A lower and an upper asymptote, through the derivatives of p itself."""

    weight_is_observed = False

    def __init__(self, y: Array, link: Link, lower: Array, upper: Array) -> None:
        (sf, cdf), pdf = link.tails, link.pdf
        span = upper - lower
        self.y = y
        self.p = np.maximum(lower + span * cdf, SMALLEST)
        self.q = np.maximum(1 - upper + span * sf, SMALLEST)
        self.dp = (span * pdf, sf, cdf)
        self.dp_deta = (span * pdf * link.slope, -pdf, pdf)
        self.residual = y / self.p - (1 - y) / self.q
        log_prob = y * np.log(self.p) + (1 - y) * np.log(self.q)
        self.log_prob = np.where(span > 0, log_prob, np.nan)

    def score(self, c: int) -> Array:
        return self.residual * self.dp[c]

    def curvature(self, c: int, d: int) -> Array:
        outer = (self.y / self.p**2 + (1 - self.y) / self.q**2) * self.dp[c] * self.dp[d]
        return outer - self.residual * self.dp_deta[d] if c == 0 else outer

    def metric(self, c: int, d: int) -> Array:
        return self.dp[c] * self.dp[d] / (self.p * self.q)

    def weight_slope(self, c: int) -> Array:
        of_variance = self.metric(0, 0) * (self.q - self.p) * self.dp[c]
        return (2 * self.dp[0] * self.dp_deta[c] - of_variance) / (self.p * self.q)
