"""What `control=` may say to EM."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from glmmirt.errors import GlmmirtError

MOST_POINTS = 500


@dataclass(frozen=True)
class Settings:
    """The settings of `method="em"`."""

    accelerate: bool = True
    quadrature: int | None = None  # Gauss-Hermite points in each dimension; None: the lattice
    tolerance: float = 1e-7  # the gain in an iteration at which to stop
    max_iterations: int = 2000

    def __post_init__(self) -> None:
        points, most, gain = self.quadrature, self.max_iterations, self.tolerance
        self._require("accelerate", isinstance(self.accelerate, bool | np.bool_), "True or False")
        self._require(
            "quadrature",
            points is None or (_is(points, Integral) and 2 <= points <= MOST_POINTS),
            f"a whole number of points from 2 to {MOST_POINTS}",
        )
        self._require("tolerance", _is(gain, Real) and 0 < gain < np.inf, "a positive number")
        self._require("max_iterations", _is(most, Integral) and most > 0, "a whole number above 0")

    def _require(self, name: str, holds: bool, wanted: str) -> None:
        if not holds:
            raise GlmmirtError(
                f"The control '{name}' must be {wanted}, not {getattr(self, name)!r}."
            )


def _is(value: object, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)
