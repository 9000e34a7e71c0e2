"""One rule of integration for the abilities of many persons, whose priors may differ.

    E f(theta) = sum_p share_p E f(mean_p + root_p z) = sum_q weight_q f(theta_q)

The nodes move smoothly with the means and covariances, so the rule can be differenced in them.
"""

from __future__ import annotations

from contextlib import suppress

import numpy as np
from scipy import special

from glmmirt.arrays import Array
from glmmirt.likelihood.grid import Grid, Unsuitable
from glmmirt.measurement.items import Items
from glmmirt.measurement.sitting import Sitting

LATTICE = 1024  # nodes, among which a mixture on one trait is shared out
SOBOL = 15  # log2 of the number of quasi-random nodes, and of the largest grid in their place


class Nodes:
    """For persons of these populations and weights, and for products of the probabilities of
    `at_once` of these items."""

    def __init__(
        self, sitting: Sitting, population: Array, weight: Array, items: Items, at_once: int
    ) -> None:
        share = np.bincount(population, weight) / weight.sum()
        self.populations = np.flatnonzero(share)
        self.share = share[self.populations]
        self.sharpness = _sharpness(items, self._roots(sitting), at_once)
        self.theta, self.weight = self.of(sitting)

    def _roots(self, sitting: Sitting) -> Array:
        """The symmetric ones, which move smoothly even where eigenvalues are equal."""
        values, vectors = np.linalg.eigh(sitting.covariance[:, :, self.populations].T)
        return vectors * np.sqrt(np.maximum(values, 0))[:, None] @ vectors.swapaxes(1, 2)

    def of(self, sitting: Sitting) -> tuple[Array, Array]:
        """The nodes (dimensions x nodes) and their weights, under this sitting's priors."""
        mean, roots = sitting.mean[:, self.populations], self._roots(sitting)
        if sitting.dims == 1:
            z, weight = sitting.shape.nodes(self.sharpness[0])
            theta, weight = (mean.T + roots[:, 0] * z).ravel(), np.outer(self.share, weight).ravel()
            if self.share.size > 1 and theta.size > LATTICE:
                theta, weight = _on_lattice(theta, weight)
            return theta[None], weight
        with suppress(Unsuitable):
            grid = Grid.covering(self.sharpness, 0)
            if grid.size * self.share.size <= 2**SOBOL:
                theta = mean[:, :, None] + (roots @ grid.z).swapaxes(0, 1)
                weight = np.outer(self.share, special.softmax(grid.log_weight))
                return theta.reshape(sitting.dims, -1), weight.ravel()
        return self._quasi_random(mean, roots)

    def _quasi_random(self, mean: Array, roots: Array) -> tuple[Array, Array]:
        """The first coordinate picks a population, and the others an ability in it."""
        from scipy.stats import qmc  # slow to import, and seldom needed

        u = qmc.Sobol(len(mean) + 1, seed=0).random_base2(SOBOL) + 2.0**-31
        picked = np.searchsorted(self.share.cumsum()[:-1], u[:, 0])
        theta = mean[:, picked] + np.einsum("qde,qe->dq", roots[picked], special.ndtri(u[:, 1:]))
        return theta, np.full(len(u), 1 / len(u))


def _sharpness(items: Items, roots: Array, at_once: int) -> Array:
    """One over the width of the narrowest feature, in each standardised dimension."""
    eta = np.tile(np.linspace(-6, 6, 25), (items.offset.size, 1))
    most = items.family.information([eta, *items.extras[:, :, None]]).max(1)
    widest = roots[np.argmax((roots**2).sum((1, 2)))]
    information = np.sort((widest @ items.slopes) ** 2 * most)
    # A single steep curve needs finer nodes than its information suggests.
    return np.sqrt(1 + information[:, -at_once:].sum(1) + 4 * information[:, -1])


def _on_lattice(theta: Array, weight: Array) -> tuple[Array, Array]:
    """Share each weight between the two nearest of evenly spaced nodes, keeping its mean."""
    lattice, step = np.linspace(theta.min() - 1e-9, theta.max() + 1e-9, LATTICE, retstep=True)
    part, below = np.modf((theta - lattice[0]) / step)
    index = np.minimum(below.astype(np.intp), LATTICE - 2)
    lower, upper = weight * (1 - part), weight * part
    return lattice, np.bincount(index, lower, LATTICE) + np.bincount(index + 1, upper, LATTICE)
