"""Persons' priors, and nodes on which to average over them.

theta = mean + R z,    R R' = covariance,    z standard normal, or of an estimated shape
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse, special

from glmmirt.arrays import Array, Matrix
from glmmirt.errors import GlmmirtError
from glmmirt.families import ABSENT
from glmmirt.likelihood.grid import MOST_NODES, Grid, Unsuitable
from glmmirt.measurement.items import Items
from glmmirt.measurement.shape import DRAWING_SHARPNESS, Shape
from glmmirt.measurement.sitting import Sitting

if TYPE_CHECKING:
    from scipy.interpolate import CubicSpline

LEAST_VARIANCE = 1e-12  # stands in for a variance of 0 wherever it is inverted
SINGULAR = 1e-8
MOST_WEIGHTS = 50_000_000  # populations x nodes


def root_of(covariance: Array) -> Array:
    """R with R R' = covariance, on the last two axes. It may be singular."""
    values, vectors = np.linalg.eigh(covariance)
    return vectors * np.sqrt(np.maximum(values, 0))[..., None, :]


@dataclass(frozen=True)
class Priors:
    """Distributions of theta, one for each person or population. Those come first in each array."""

    mean: Array
    covariance: Array
    shape: Shape

    @classmethod
    def of(cls, sitting: Sitting) -> Priors:
        """Those of a sitting's populations."""
        return cls(sitting.mean.T, np.moveaxis(sitting.covariance, -1, 0), sitting.shape)

    def take(self, which: Array | slice) -> Priors:
        """Some of them."""
        return Priors(self.mean[which], self.covariance[which], self.shape)

    @property
    def root(self) -> Array:
        """R, which is positive for one trait."""
        return root_of(self.covariance)

    @property
    def precision(self) -> Array:
        """The inverse of each covariance."""
        if self.mean.shape[1] == 1:
            return 1 / np.maximum(self.covariance, LEAST_VARIANCE)
        sd = np.sqrt(np.maximum(np.einsum("pdd->pd", self.covariance), LEAST_VARIANCE))
        scale, diagonal = sd[:, :, None] * sd[:, None], np.eye(sd.shape[1], dtype=bool)
        # The floor keeps digits at a correlation of 1. On correlations, no trait's units matter.
        values, vectors = np.linalg.eigh(np.where(diagonal, 1, self.covariance / scale))
        return vectors / np.maximum(values, SINGULAR)[:, None] @ vectors.swapaxes(1, 2) / scale

    @property
    def singular(self) -> bool:
        """Whether any leaves a direction without variance."""
        return bool(np.linalg.eigvalsh(self.covariance).min() < SINGULAR)

    def total_covariance(self, share: Array) -> Array:
        """That of their mixture in these shares."""
        centred = self.mean - share @ self.mean
        return np.tensordot(share, self.covariance, 1) + centred.T * share @ centred

    def nodes(self, items: Items, statistic: str, length: float = np.inf) -> tuple[Array, Matrix]:
        """Abilities (dimensions x nodes), and each prior's weights on them, fine enough for the
        likelihood of `length` of these items."""
        try:
            if len(self.mean) > 1 and self.shape.density is None and not self.singular:
                return self._shared_nodes(items, length)
            return self._own_nodes(items, length)
        except Unsuitable:
            raise GlmmirtError(
                f"{statistic} would need too many nodes for these {self.mean.shape[1]} trait(s)."
            ) from None

    def _grid(self, sharpness: Array, means: Array | None = None, sd: Array | float = 1.0) -> Grid:
        if len(sharpness) == 1:  # nodes are cheap, and extreme scores lie far out
            return Grid.covering(sharpness, 3, means, sd)
        return Grid.covering(sharpness, int(len(sharpness) == 2), means, sd)

    def _shared_nodes(self, items: Items, length: float) -> tuple[Array, Array]:
        root = np.linalg.cholesky(self.covariance.mean(0))
        inverse = np.linalg.inv(root)
        mean, covariance = self.mean @ inverse.T, inverse @ self.covariance @ inverse.T
        precision = np.linalg.inv(covariance)
        sharp = np.hypot(
            sharpness(items, root, length), np.einsum("pdd->pd", precision).max(0) ** 0.5
        )
        grid = self._grid(sharp, mean.T, np.sqrt(np.einsum("pdd->pd", covariance).max(0)))
        if grid.size * len(mean) > MOST_WEIGHTS:
            raise Unsuitable
        squares = (grid.z[:, None] * grid.z).reshape(-1, grid.size)
        log_weight = np.einsum("pij,pj->pi", precision, mean) @ grid.z
        log_weight -= precision.reshape(len(mean), -1) @ squares / 2
        return root @ grid.z, special.softmax(log_weight, axis=1)

    def _own_nodes(self, items: Items, length: float) -> tuple[Array, Matrix]:
        root = self.root
        widest = root[np.argmax(np.einsum("pdd->p", self.covariance))]
        sharp = np.hypot(sharpness(items, widest, length), 1)
        if self.shape.density is None:
            grid = self._grid(sharp)
            z, weight = grid.z, special.softmax(grid.log_weight)
        else:
            z, weight = self.shape.nodes(sharp[0])
        if weight.size * len(root) > MOST_NODES:
            raise Unsuitable
        theta = np.hstack(list(self.mean[:, :, None] + root @ np.atleast_2d(z)))
        return theta, sparse.kron(sparse.eye_array(len(root)), weight[None], format="csr")


def steps(items: Items) -> tuple[Array, Array]:
    """The lowest and highest eta at which each item passes from a category to the next."""
    used = items.ordinal & (np.abs(items.thresholds) < ABSENT / 2)
    return (
        np.where(used, items.thresholds, 0).min(0, initial=0),
        np.where(used, items.thresholds, 0).max(0, initial=0),
    )


def steepness(items: Items) -> Array:
    """Dimensions x items: the largest slope of a log odds between two categories."""
    return np.abs(items.slopes) * np.where(items.kinds == "adjacent", items.family.thresholds, 1)


def peak_information(items: Items) -> Array:
    """About the most that each item tells of eta; for counts, at twice the usual log rate."""
    if items.family.counts:
        return np.exp(np.minimum(items.offset + 2 * np.abs(items.slopes).sum(0), 20))
    low, high = steps(items)
    eta = np.linspace(low - 0.5, high + 0.5, 9, axis=1)
    return items.family.information([eta, *items.extras[:, :, None]]).max(1)


def sharpness(items: Items, root: Array, length: float = np.inf) -> Array:
    """One over the width of the narrowest likelihood of `length` items, along each of z's axes."""
    slopes = np.abs(root.T @ items.slopes)
    each = np.sort(slopes**2 * peak_information(items), axis=1)[:, ::-1]
    test = each[:, : int(min(length, each.shape[1]))].sum(1)
    return np.maximum(np.sqrt(test), slopes.max(1, initial=0))


def log_density(shape: Shape, statistic: str) -> CubicSpline:
    """log f(z) + z^2 / 2 + log(2 pi) / 2: how far an estimated shape is from the normal."""
    from scipy.interpolate import CubicSpline  # slow to import, and seldom needed

    assert shape.density is not None
    if shape.density.kind == "histogram":
        raise GlmmirtError(
            f"{statistic} is not defined for this model: a histogram has mass only at its bins."
        )
    z, weight = shape.nodes(DRAWING_SHARPNESS)
    departure = np.log(np.maximum(weight, 1e-300) / (z[1] - z[0])) + (z * z + np.log(2 * np.pi)) / 2
    return CubicSpline(z, departure, bc_type="natural")
