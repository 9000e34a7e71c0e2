"""A family: which distribution each row follows, and what its channels mean."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate

import numpy as np
from scipy import special

from glmmirt.arrays import Array
from glmmirt.families.binomial import Asymptotic, Binomial, Logistic
from glmmirt.families.curves import OF_KIND, Curves, of_points
from glmmirt.families.links import LINKS, Logit
from glmmirt.families.ordinal import ABSENT, Adjacent, Cumulative
from glmmirt.families.point import Channels, Point
from glmmirt.families.poisson import Poisson

__all__ = ["ABSENT", "ORDINAL", "Family"]

ORDINAL = ("cumulative", "adjacent")
TINY = 1e-300


@dataclass(frozen=True)
class Family:
    """The distribution of a response given its channels.

    The channels are eta; `lower` and `upper`, if there are asymptotes; the thresholds; and, where
    items differ in kind, each row's position in `kinds`. The first axis of each runs over rows.
    """

    kinds: tuple[str, ...]
    link: str
    asymptotes: bool = False
    thresholds: int = 0

    @property
    def extras(self) -> list[str]:
        """The names of the channels after eta."""
        names = ["lower", "upper"] * self.asymptotes
        names += [f"threshold{k}" for k in range(1, self.thresholds + 1)]
        return names + ["kind"] * (len(self.kinds) > 1)

    @property
    def counts(self) -> bool:
        """Whether responses are counts, which have no highest category."""
        return "poisson" in self.kinds

    @property
    def canonical(self) -> bool:
        """Whether log P is y * eta plus terms that do not hold both y and eta."""
        simple = self.link in ("logit", "log") and not self.asymptotes
        return simple and "cumulative" not in self.kinds

    @property
    def logistic(self) -> bool:
        """Whether P(Y = 1) is the inverse logit of eta, whose density is then the information."""
        return self.canonical and self.kinds == ("binomial",)

    def at(self, y: Array, x: Channels) -> Point:
        """The distribution of responses `y` at channels `x`."""
        return self._of_kind(self.kinds[0], y, x) if len(self.kinds) == 1 else _Mixed(self, y, x)

    def _channels_of(self, kind: str) -> list[int]:
        first = 1 + 2 * self.asymptotes
        if kind in ORDINAL:
            return [0, *range(first, first + self.thresholds)]
        return list(range(first if kind == "binomial" else 1))

    def _of_kind(self, kind: str, y: Array, x: Channels) -> Point:
        if kind == "poisson":
            return Poisson(y, x[0])
        if kind == "adjacent":
            return Adjacent(y, x)
        link = LINKS[self.link]
        if kind == "cumulative":
            return Cumulative(y, x, link)
        if self.asymptotes:
            return Asymptotic(y, link(x[0]), x[1], x[2])
        return (Logistic if self.link == "logit" else Binomial)(y, link(x[0]))

    def categories(self, x: Channels) -> list[Point]:
        """The distribution at each possible response, 0 first. Not for counts."""
        return [self.at(np.array(float(k)), x) for k in range(max(self.thresholds, 1) + 1)]

    def curves(self, x: Channels) -> Curves:
        """The probabilities of all responses. Not for counts."""
        if len(self.kinds) > 1 or self.asymptotes:
            return of_points(self.categories(x))
        return OF_KIND[self.kinds[0]](x, LINKS[self.link])

    def probabilities(self, x: Channels) -> Array:
        """P(Y = k), with k on a new first axis. Not for counts."""
        return self.curves(x).p

    def mean(self, x: Channels) -> Array:
        """The expected response."""
        if self.counts:
            return np.exp(x[0])
        if self.logistic:
            return special.expit(x[0])
        p = self.probabilities(x)
        return np.tensordot(np.arange(float(len(p))), p, 1)

    def moments(self, x: Channels) -> tuple[Array, Array, Array]:
        """The mean of one response, its variance and its fourth central moment."""
        if self.counts:
            return (mean := np.exp(x[0])), mean, mean + 3 * mean**2
        p = self.probabilities(x)
        if len(p) == 2:
            return p[1], (variance := p[0] * p[1]), variance * (1 - 3 * variance)
        k = np.arange(float(len(p)))
        mean = np.tensordot(k, p, 1)
        squares = np.subtract.outer(k, mean) ** 2
        p = p * squares
        return mean, p.sum(0), np.einsum("k...,k...->...", p, squares)

    def information(self, x: Channels) -> Array:
        """The Fisher information about eta in one response."""
        if self.counts:
            return np.exp(x[0])
        if self.logistic:
            return Logit(x[0]).pdf
        p, slopes = self.curves(x)
        return ((slope := slopes()) / np.maximum(p, TINY) * slope).sum(0)

    def draw(self, x: Channels, rng: np.random.Generator, trials: Array | None = None) -> Array:
        """Random responses: a count, a category, or the successes among `trials`."""
        if self.counts:
            return rng.poisson(np.exp(x[0]))
        if trials is not None:
            return rng.binomial(trials.astype(np.int64), self.mean(x))
        return self.quantile(x, rng.random(np.broadcast(*x).shape)).astype(np.intp)

    def quantile(self, x: Channels, share: Array) -> Array:
        """The category at which the distribution function passes `share`. Not for counts."""
        passed = (share >= below for below in accumulate(self.probabilities(x)[:-1]))
        return reduce(np.add, (own.astype(np.int8) for own in passed))


class _Mixed(Point):
    """Rows of several kinds, each evaluated by its own distribution."""

    def __init__(self, family: Family, y: Array, x: Channels) -> None:
        self.shape = np.broadcast(y, *x).shape
        self.parts = []
        for code, kind in enumerate(family.kinds):
            rows, used = np.flatnonzero(x[-1].ravel() == code), family._channels_of(kind)
            own = [np.broadcast_to(x[0], self.shape)[rows], *(x[c][rows] for c in used[1:])]
            point = family._of_kind(kind, y[rows] if y.ndim else y, own)
            if kind == "binomial":
                point.log_prob = np.where((y[rows] if y.ndim else y) > 1, -np.inf, point.log_prob)
            self.parts.append((rows, used, point))
        self.log_prob = self._gather(lambda point: lambda: point.log_prob)
        self.weight_is_observed = all(point.weight_is_observed for *_, point in self.parts)

    def _gather(self, method: Callable[[Point], Callable[..., Array]], *channels: int) -> Array:
        out = np.zeros(self.shape)
        for rows, used, point in self.parts:
            if all(c in used for c in channels):
                out[rows] = method(point)(*map(used.index, channels))
        return out

    def score(self, c: int) -> Array:
        return self._gather(lambda point: point.score, c)

    def curvature(self, c: int, d: int) -> Array:
        return self._gather(lambda point: point.curvature, c, d)

    def metric(self, c: int, d: int) -> Array:
        return self._gather(lambda point: point.metric, c, d)

    def weight_slope(self, c: int) -> Array:
        return self._gather(lambda point: point.weight_slope, c)
