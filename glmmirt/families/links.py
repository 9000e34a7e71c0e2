"""The distribution functions F that turn a predictor into a probability, in logs.

Each link is evaluated at an array x and gives log F, log S = log(1 - F), log f, and the first two
derivatives of log f. Working in logs keeps ratios such as f / F finite far into the tails.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy import special

from glmmirt.arrays import Array


class Link:
    """A distribution function evaluated at `x`."""

    log_cdf: Array
    log_sf: Array
    log_pdf: Array
    slope: Array  # (log f)'
    bend: Array  # (log f)''

    def __init__(self, x: Array) -> None:
        self.x = x

    @property
    def cdf(self) -> Array:
        """F itself."""
        return np.exp(self.log_cdf)

    @property
    def tails(self) -> Array:
        """S above F, on a new first axis."""
        return np.exp([self.log_sf, self.log_cdf])

    @property
    def pdf(self) -> Array:
        """f itself."""
        return np.exp(self.log_pdf)

    @staticmethod
    def quantile(p: Array) -> Array:
        """The inverse of F."""
        raise NotImplementedError


class Logit(Link):
    """F(x) = 1 / (1 + exp(-x))."""

    quantile = staticmethod(special.logit)

    @property
    def cdf(self) -> Array:
        return 1 / (1 + np.exp(np.minimum(-self.x, 700)))

    @cached_property
    def tails(self) -> Array:
        odds = np.empty((2, *self.x.shape))
        with np.errstate(over="ignore", divide="ignore"):  # infinite odds give 0 and 1 exactly
            np.exp(self.x, out=odds[0, ...])
            np.divide(1, odds[0], out=odds[1, ...])
        odds += 1
        return np.divide(1, odds, out=odds)

    @property
    def pdf(self) -> Array:
        return self.tails[0] * self.tails[1]

    @cached_property
    def log_cdf(self) -> Array:  # type: ignore[override]
        return np.minimum(self.x, 0) - np.log1p(np.exp(-np.minimum(np.abs(self.x), 700)))

    @cached_property
    def log_sf(self) -> Array:  # type: ignore[override]
        return self.log_cdf - self.x

    @cached_property
    def log_pdf(self) -> Array:  # type: ignore[override]
        return self.log_cdf + self.log_sf

    @cached_property
    def slope(self) -> Array:  # type: ignore[override]
        return -np.tanh(self.x / 2)

    @property
    def bend(self) -> Array:  # type: ignore[override]
        return -2 * self.pdf


class Probit(Link):
    """F is the standard normal distribution function."""

    quantile = staticmethod(special.ndtri)

    def __init__(self, x: Array) -> None:
        self.x = x
        self.log_cdf, self.log_sf = special.log_ndtr(x), special.log_ndtr(-x)
        self.log_pdf = -(x * x + np.log(2 * np.pi)) / 2
        self.slope, self.bend = -x, np.full(np.shape(x), -1.0)


class Cloglog(Link):
    """F(x) = 1 - exp(-exp(x))."""

    def __init__(self, x: Array) -> None:
        # Past 15, where log S is -3e6, f / S would lose its digits; so it stops growing there.
        self.x, capped, below = x, np.minimum(x, 15), x < 15
        hazard = np.exp(np.maximum(capped, -40))
        self.log_sf = -hazard * (1 + (x - capped))
        self.log_cdf = np.where(x > -40, np.log(-np.expm1(self.log_sf)), x)
        self.log_pdf, self.slope, self.bend = capped + self.log_sf, below - hazard, -hazard * below

    @staticmethod
    def quantile(p: Array) -> Array:
        return np.log(-np.log1p(-p))


LINKS: dict[str, type[Link]] = {"logit": Logit, "probit": Probit, "cloglog": Cloglog}
OGIVE = {"logit": 1.702, "probit": 1.0}  # the D that brings a link close to the normal ogive
