"""A latent distribution other than the normal, as weights on the lattice.

    log w(z) = -z^2 / 2 + B(z) alpha + tilt . (1, z, z^2)

The tilt is solved so that the weights sum to 1 with mean 0 and variance 1, which keeps the trait's
location and scale with the parameters that have them under the normal.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from glmmirt.arrays import Array

BINS = np.linspace(-5, 5, 41)
BUMPS = np.linspace(-2.5, 2.5, 6)
BUMP_WIDTH = 0.8
SHAPES = {"histogram": BINS.size - 3, "smooth": BUMPS.size}  # how many parameters each has


@dataclass(frozen=True)
class Density:
    """A histogram, which is free at each of `BINS`, or a smooth curve of Gaussian bumps."""

    kind: str
    index: Array  # of alpha among the coefficients

    def log_weights(self, phi: Array, z: Array) -> tuple[Array, Array]:
        """log w at the nodes, and its Jacobian in alpha."""
        powers = np.vander(z, 3, increasing=True)
        if self.kind == "histogram":
            basis = linalg.qr(powers)[0][:, 3:]
        else:
            basis = np.exp(-(((z[:, None] - BUMPS) / BUMP_WIDTH) ** 2) / 2)
        log_w = basis @ phi[self.index] - z * z / 2
        log_w -= np.logaddexp.reduce(log_w)
        for _ in range(200):  # Newton's method on a convex function, with short steps
            weighted = powers.T * np.exp(log_w)
            step = powers @ linalg.solve(weighted @ powers, [1, 0, 1] - weighted.sum(1))
            log_w += step / max(1.0, step.max())
            if np.abs(step).max() < 1e-12:
                break
        return log_w, basis - powers @ linalg.solve(weighted @ powers, weighted @ basis)
