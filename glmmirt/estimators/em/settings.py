"""What `control=` may say to EM."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from glmmirt.arguments import is_number, whole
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
        whole(self.max_iterations, "The control 'max_iterations'")
        if self.quadrature is not None:
            whole(self.quadrature, "The control 'quadrature'", 2, MOST_POINTS)
        if not is_number(gain := self.tolerance) or gain <= 0:
            raise GlmmirtError(f"The control 'tolerance' must be a positive number, not {gain!r}.")
        if not isinstance(on := self.accelerate, bool | np.bool_):
            raise GlmmirtError(f"The control 'accelerate' must be True or False, not {on!r}.")
