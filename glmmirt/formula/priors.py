"""Priors: a density for a named quantity on its own scale, with no Jacobian."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse, special

from glmmirt.arrays import Array, Matrix
from glmmirt.errors import GlmmirtError, listing
from glmmirt.formula.parameters import Parameters
from glmmirt.formula.quantities import Quantity
from glmmirt.formula.syntax import parse_expression

# Each with R's or Stan's arguments, as SciPy's name and arguments.
_DISTRIBUTIONS: dict[str, Any] = {
    "normal": lambda mean, sd: ("norm", mean, sd),
    "lognormal": lambda meanlog, sdlog: ("lognorm", sdlog, 0, np.exp(meanlog)),
    "halfnormal": lambda sd: ("halfnorm", 0, sd),
    "student_t": lambda df, location, scale: ("t", df, location, scale),
    "cauchy": lambda location, scale: ("cauchy", location, scale),
    "beta": lambda a, b: ("beta", a, b),
    "gamma": lambda shape, rate: ("gamma", shape, 0, 1 / rate),
    "exponential": lambda rate: ("expon", 0, 1 / rate),
}


def distribution(given: Any, key: str) -> Any:
    """A frozen SciPy distribution, from one, from "normal(0, 1)" or from ("normal", 0, 1)."""
    from scipy import stats

    try:
        if isinstance(given, str):
            call = parse_expression(given)
            given = (call.value, *(arg.text for arg in call.args if not any(call.keywords)))
        with np.errstate(all="ignore"):  # impossible arguments show in the density
            if isinstance(given, tuple | list):
                name, *arguments = _DISTRIBUTIONS[given[0]](*map(float, given[1:]))
                given = getattr(stats, name)(*arguments)
            if np.isfinite(given.logpdf(given.ppf(0.5))):
                return given
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, ZeroDivisionError):
        pass
    raise GlmmirtError(
        f"The prior of '{key}' must be a frozen scipy.stats distribution, or text such as "
        f"'normal(0, 1)' with one of {listing(_DISTRIBUTIONS)}."
    )


def change_of_scale(name: str, x: Array) -> tuple[Array, Array, Array]:
    """A change of scale, and its first two derivatives."""
    if name == "log":
        return np.log(x), 1 / x, -1 / x**2
    if name == "logit":
        return special.logit(x), 1 / (x * (1 - x)), (2 * x - 1) / (x * (1 - x)) ** 2
    if name == "abs":
        return np.abs(x), np.sign(x), 0 * x
    p = special.expit(x)
    return p, p * (1 - p), p * (1 - p) * (1 - 2 * p)


class Prior:
    """One density for each distinct row of a quantity that is not fixed."""

    def __init__(self, quantity: Quantity, density: Any, parameters: Parameters) -> None:
        self.key, self.density = quantity.key, density
        tops, bottoms = (quantity.expressions(form) for form in (quantity.top, quantity.bottom))
        distinct = {}
        for row, pair in enumerate(zip(tops, bottoms, strict=True)):
            reduced = tuple(frozenset(parameters.reduce(e).items()) for e in pair)
            if any(k >= 0 for expression in reduced for k, _ in expression):
                distinct[reduced] = row
        rows = np.array(list(distinct.values()), np.intp)
        self.top, self.bottom = (
            f[rows].matrix(1 + parameters.size) for f in (quantity.top, quantity.bottom)
        )
        is_sd = any(parameters.kinds[k] == "sd" for k in quantity.parameters)
        self.steps = ("abs",) * is_sd + quantity.steps
        self.spread = float(np.diff(density.ppf([0.25, 0.75]))[0])

    def __call__(self, theta: Array) -> tuple[float, Array, Matrix, Matrix]:
        """The log density, its gradient, minus its Hessian, and a positive stand-in for that."""
        phi = np.r_[1, theta]
        with np.errstate(all="ignore"):  # outside the support the value is not finite
            bottom = self.bottom @ phi
            value = ratio = self.top @ phi / bottom
            first, second = np.ones_like(ratio), np.zeros_like(ratio)
            for step in self.steps:
                value, slope, bend = change_of_scale(step, value)
                first, second = slope * first, bend * first**2 + slope * second
            log_density, slope, bend = self.derivatives(value)
            if not np.isfinite([log_density, slope, bend, first]).all():
                nothing = sparse.csr_array((theta.size, theta.size))
                return -np.inf, np.zeros_like(theta), nothing, nothing
        scaled = sparse.diags_array
        jacobian = (scaled(1 / bottom) @ (self.top - scaled(ratio) @ self.bottom))[:, 1:]
        cross = self.bottom[:, 1:].T @ scaled(slope * first / bottom) @ jacobian
        exact = cross + cross.T - jacobian.T @ scaled(bend * first**2 + slope * second) @ jacobian
        positive = jacobian.T @ scaled(np.abs(bend) * first**2) @ jacobian
        return log_density.sum(), (slope * first) @ jacobian, exact, positive

    def derivatives(self, x: Array) -> tuple[Array, Array, Array]:
        """The log density and two derivatives, by differences that stay inside the support."""
        step, centre = np.full(x.size, 1e-4 * self.spread), x
        for end, inward in zip(self.density.support(), (1, -1), strict=True):
            if np.isfinite(end) and np.isfinite(self.density.logpdf(end)):
                centre = np.where(inward * (centre - end) < step, end + inward * step, centre)
            else:
                step = np.minimum(step, 1e-4 * np.abs(x - end))
        own, down, middle, up = self.density.logpdf([x, centre - step, centre, centre + step])
        bend = (up - 2 * middle + down) / step**2
        return own, (up - down) / (2 * step) + bend * (x - centre), bend
