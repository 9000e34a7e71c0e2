"""Log densities, up to a constant, with their slopes.

SciPy takes longer over one `logpdf` than the lattice takes over a short test, so the common
distributions are written out in z = (x - loc) / scale.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from glmmirt.arrays import Array
from glmmirt.formula.priors import Prior

Kernel = Callable[[Array], tuple[Array, Array]]


def _normal(z: Array) -> tuple[Array, Array]:
    return -0.5 * z * z, -z


def _lognormal(z: Array, s: float) -> tuple[Array, Array]:
    log = np.log(z)
    return -log * (1 + log / (2 * s * s)), -(1 + log / (s * s)) / z


def _student(z: Array, df: float = 1.0) -> tuple[Array, Array]:
    return -(df + 1) / 2 * np.log1p(z * z / df), -(df + 1) * z / (df + z * z)


def _gamma(z: Array, a: float = 1.0) -> tuple[Array, Array]:
    return (a - 1) * np.log(z) - z, (a - 1) / z - 1


def beta(z: Array, a: Array | float = 1.0, b: Array | float = 1.0) -> tuple[Array, Array]:
    """The beta distribution's."""
    return (a - 1) * np.log(z) + (b - 1) * np.log1p(-z), (a - 1) / z - (b - 1) / (1 - z)


_STANDARD: dict[str, Callable[..., tuple[Array, Array]]] = {
    "norm": _normal,
    "halfnorm": _normal,
    "lognorm": _lognormal,
    "t": _student,
    "cauchy": _student,
    "halfcauchy": _student,
    "gamma": _gamma,
    "expon": _gamma,
    "beta": beta,
    "uniform": beta,
}


def arguments(density: Any) -> dict[str, Any]:
    """A frozen distribution's shapes, then its loc and scale."""
    names = [*(density.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
    given = {"loc": 0, "scale": 1} | dict(zip(names, density.args, strict=False)) | density.kwds
    return {name: given[name] for name in names}


def kernel(prior: Prior) -> Kernel:
    """The log density of a prior's distribution, inside its support."""
    name = getattr(getattr(prior.density, "dist", None), "name", None)
    if name not in _STANDARD:
        return lambda x: prior.derivatives(x)[:2]
    standard, (*shapes, loc, scale) = _STANDARD[name], arguments(prior.density).values()

    def scaled(x: Array) -> tuple[Array, Array]:
        value, slope = standard((x - loc) / scale, *shapes)
        return value, slope / scale

    return scaled
