"""The probabilities of all categories at once, with k on a new first axis.

A `Point` for each category gives them for any family. The others here are many times quicker.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from glmmirt.arrays import Array
from glmmirt.families.links import Link
from glmmirt.families.ordinal import Adjacent
from glmmirt.families.point import Channels, Point


class Curves(NamedTuple):
    """P(Y = k), and on request its derivative in eta."""

    p: Array
    slopes: Callable[[], Array]


def of_points(points: list[Point]) -> Curves:
    """From the distribution at each response."""
    p = np.exp([point.log_prob for point in points])
    return Curves(p, lambda: p * [point.score(0) for point in points])


def binary(x: Channels, link: type[Link]) -> Curves:
    """P(Y = 1) = F(eta)."""
    at = link(x[0])
    return Curves(at.tails, lambda: np.multiply.outer([-1, 1], at.pdf))


def cumulative(x: Channels, link: type[Link]) -> Curves:
    """P(Y < k) = F(tau_k - eta). NaN where thresholds are out of order."""
    at = link(np.array([tau - x[0] for tau in x[1:]]))
    sf, cdf = at.tails
    # Subtract the smaller pair of tails, to keep the digits.
    inner = np.where(cdf[:-1] > 0.5, sf[:-1] - sf[1:], cdf[1:] - cdf[:-1])
    inner[inner < 0] = np.nan
    p = np.concatenate([cdf[:1], inner, sf[-1:]])
    return Curves(p, lambda: -np.diff(at.pdf, axis=0, prepend=0, append=0))


def adjacent(x: Channels, link: type[Link]) -> Curves:
    """log P(k) / P(k - 1) = eta - tau_k, whatever the link."""
    at = Adjacent(np.zeros(()), x)
    return Curves(at.p, lambda: at.p * (at.categories + at.score(0)))


OF_KIND = {"binomial": binary, "cumulative": cumulative, "adjacent": adjacent}
