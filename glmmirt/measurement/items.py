"""Items as arrays: eta = offset + slopes . theta, and the family's extras."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from glmmirt.arrays import Array
from glmmirt.families import ABSENT, Family
from glmmirt.families.family import ORDINAL


@dataclass(frozen=True)
class Items:
    """The last axis of each array runs over items."""

    family: Family
    offset: Array
    extras: Array  # in the family's order
    slopes: Array  # dimensions x items

    def channels(self, theta: Array) -> list[Array]:
        """The family's channels, items x abilities, at `theta` (dimensions x abilities)."""
        return [self.offset[:, None] + self.slopes.T @ theta, *self.extras[:, :, None]]

    def take(self, items: Array) -> Items:
        """Some of the items."""
        return Items(self.family, self.offset[items], self.extras[:, items], self.slopes[:, items])

    @property
    def kinds(self) -> Array:
        """The name of each item's distribution."""
        mixed = len(self.family.kinds) > 1
        code = (
            self.extras[-1].real.astype(np.intp) if mixed else np.zeros(self.offset.size, np.intp)
        )
        return np.array(self.family.kinds)[code]

    @property
    def ordinal(self) -> Array:
        """Which items have thresholds."""
        return np.isin(self.kinds, ORDINAL)

    @property
    def thresholds(self) -> Array:
        """Thresholds x items."""
        first = 2 * self.family.asymptotes
        return self.extras[first : first + self.family.thresholds]

    @property
    def possible(self) -> Array:
        """Categories x items: which responses can occur. Not for counts."""
        if not self.family.thresholds:
            return np.ones((2, self.offset.size), bool)
        tau, edge = self.thresholds.real, np.full((1, self.offset.size), ABSENT)
        rising = np.diff(np.r_[-edge, tau, edge], axis=0) > 0
        logits = -np.r_[0 * edge, tau].cumsum(0)
        reached = logits > logits.max(0) - ABSENT / 2
        binary = np.arange(len(logits))[:, None] < 2
        return np.select(
            [self.kinds == "cumulative", self.kinds == "adjacent"], [rising, reached], binary
        )
