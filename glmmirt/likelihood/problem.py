"""What an integrator is given: responses, their cells, and the latent effects that they share.

    eta[r] = offset[cell r] + sum over levels l of loadings_l[cell r] . u_l[unit_l r],  u ~ N(0, I)

The channels of a cell are its offset, the family's extras, then each level's loadings.
"""

from __future__ import annotations

import copy
from dataclasses import dataclass
from typing import Self

from glmmirt.arrays import Array
from glmmirt.families import Family
from glmmirt.likelihood.density import Density
from glmmirt.likelihood.quadratic import Quadratic


@dataclass(frozen=True)
class Level:
    """Independent units, such as persons or items, each with `dims` standard normal effects."""

    unit: Array  # of each row
    count: int
    dims: int
    copies: Array | None = None  # how many identical units each one stands for


@dataclass(frozen=True)
class Prior:
    """How the top units' distribution, N(m + R v, I), departs from the standard normal."""

    mean: Quadratic | None = None  # m: dims x profiles
    profile: Array | None = None  # of each unit
    cluster: Level | None = None  # over units, not rows; its effects are v
    link: Quadratic | None = None  # R, by row: (dims * cluster dims) x 1
    density: Density | None = None


@dataclass(frozen=True)
class Problem:
    """A likelihood to integrate."""

    family: Family
    y: Array
    weights: Array | None  # multiply each row's log-probability
    cell: Array
    channels: Quadratic
    moving: Array  # the coefficients in which derivatives are wanted
    nested: tuple[Level, ...]  # a chain, finest first
    crossed: tuple[Level, ...] = ()
    members: Array | None = None  # after pooling: the leaf that stands for each former one

    @property
    def first_loading(self) -> int:
        """The position of the first loading among the channels."""
        return 1 + len(self.family.extras)

    @property
    def live_extras(self) -> list[int]:
        """The family's extra channels that depend on moving coefficients."""
        return [c for c in self.channels.varies(self.moving) if 0 < c < self.first_loading]


class Integrator:
    """A problem's log-likelihood as a function of the coefficients phi."""

    def __call__(self, phi: Array) -> tuple[float, Array]:
        """The log-likelihood and its gradient; -inf where a response is impossible."""
        raise NotImplementedError

    def planned(self, phi: Array, refinement: int) -> Self:
        """A copy whose nodes suit coefficients near `phi`. Each refinement is more accurate."""
        other = copy.copy(self)
        other._plan(phi, refinement)
        return other

    def _plan(self, phi: Array, refinement: int) -> None:
        """Choose the nodes, if there is a choice."""
