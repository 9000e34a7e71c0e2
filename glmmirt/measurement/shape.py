"""The shape of a trait's distribution: theta = mean + sd z, where z has mean 0 and variance 1."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import special

from glmmirt.arrays import Array
from glmmirt.errors import GlmmirtError, listing
from glmmirt.likelihood.density import BINS, Density
from glmmirt.likelihood.grid import Grid

BUMP_SHARPNESS = 4.0  # resolves a smooth density's own features
TABLE_SHARPNESS = 18.0  # nodes 0.05 apart
DRAWING_SHARPNESS = 90.0  # nodes 0.01 apart


@dataclass(frozen=True)
class Shape:
    """The normal distribution, or an estimated one."""

    density: Density | None = None
    phi: Array = field(default_factory=lambda: np.ones(1))  # holds the density's parameters
    sign: float = 1.0  # -1 where the trait falls as the fit's standardised effect rises

    def nodes(self, sharpness: float) -> tuple[Array, Array]:
        """Rising, evenly spaced values of z, and weights that sum to 1.

        They resolve features of width 1 / `sharpness`, but a histogram has only its own bins.
        """
        if self.density is None:
            grid = Grid.covering(np.array([sharpness]), 1)
            return grid.z[0], special.softmax(grid.log_weight)
        z = BINS
        if self.density.kind != "histogram":
            z = Grid.covering(np.array([max(sharpness, BUMP_SHARPNESS)]), 1).z[0]
        weights = special.softmax(self.density.log_weights(self.phi, z)[0])
        return z, weights if self.sign > 0 else weights[::-1]  # the nodes are symmetric about 0

    def draw(self, size: tuple[int, ...], rng: np.random.Generator) -> Array:
        """Independent values of z."""
        if self.density is None:
            return rng.standard_normal(size)
        z, weights = self.nodes(DRAWING_SHARPNESS)
        return rng.choice(z, size, p=weights)


NORMAL = Shape()


def density_table(
    shape: Shape, mean: Array, covariance: Array, traits: list[str], trait: str | None
) -> pd.DataFrame:
    """One trait's values, the probability of each, and that probability per unit of theta."""
    if trait is None and len(traits) == 1:
        trait = traits[0]
    if trait not in traits:
        raise GlmmirtError(f"trait= must name one of the traits: {listing(traits)}.")
    d = traits.index(trait)
    if covariance[d, d] < 1e-8:
        raise GlmmirtError(f"The SD of {trait} is 0, so it has no density.")
    z, weight = shape.nodes(TABLE_SHARPNESS)
    theta = mean[d] + np.sqrt(covariance[d, d]) * z
    density = weight / (theta[1] - theta[0])
    return pd.DataFrame({"theta": theta, "weight": weight, "density": density})
