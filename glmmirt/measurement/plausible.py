"""Draws from the joint posterior of all persons' abilities, with the parameters taken as known.

    theta_p = mean_p + R_p (z_p + B_p v),    z_p and v standard normal

v holds the effects of the clusters. A Gibbs sampler alternates two steps. Each z_p is proposed from
a t distribution around its approximate posterior, and accepted by Metropolis and Hastings's rule.
Then v given the abilities is normal, so a school's effect is drawn once for all its pupils.
One normal trait without clusters needs no sampler, and is drawn by `line`.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from glmmirt.arrays import Array, Matrix, shares
from glmmirt.errors import GlmmirtError
from glmmirt.likelihood.grid import Unsuitable
from glmmirt.measurement import line
from glmmirt.measurement.evidence import Evidence, Rows
from glmmirt.measurement.interpolation import Interpolant
from glmmirt.measurement.priors import Priors
from glmmirt.measurement.scores import modes
from glmmirt.measurement.shape import DRAWING_SHARPNESS, NORMAL
from glmmirt.measurement.sitting import Sitting
from glmmirt.progress import Progress
from glmmirt.threads import in_parallel, one_core

TAIL_DF = 5  # heavier tails than any posterior has, so that no person sticks far out
REACH = 5  # posterior SDs, within which the likelihood of one trait is interpolated
MOST_SWEEPS = 3000
MOST_COPIES = 2_000_000


@dataclass(frozen=True)
class Clusters:
    """What the persons of a sitting share."""

    within: Array  # populations x dimensions x dimensions: the covariance given the clusters
    design: Matrix  # (persons * dimensions) x standardised effects
    copies: Array  # how many members of their cluster each person stands for


def plausible_values(
    sitting: Sitting,
    count: int,
    rng: np.random.Generator,
    clusters: Clusters | None = None,
    progress: bool | None = None,
) -> Array:
    """Draws x dimensions x persons."""
    sitting.require("A plausible value")
    with one_core(), Progress(progress) as report:
        found = _draws(sitting, count, rng, clusters, report)
    found[..., sitting.population < 0] = np.nan
    return found


def _draws(
    sitting: Sitting,
    count: int,
    rng: np.random.Generator,
    clusters: Clusters | None,
    report: Progress,
) -> Array:
    if clusters is None:
        with suppress(Unsuitable):
            return line.draws(sitting, count, rng)[:, None]
    found = np.empty((count, sitting.dims, len(sitting.persons)))
    chain = _Chain(sitting, clusters, rng)
    for k in range(-1, count):  # the first round only forgets the start
        for _ in range(chain.sweeps):
            chain.sweep()
            report(f"plausible value {max(k, 0) + 1} of {count}")
        found[max(k, 0)] = chain.theta(chain.z)[chain.first].T
    return found


def _times(matrices: Array, vectors: Array) -> Array:
    """Each person's product. It is quickest with the persons last in memory."""
    return np.einsum("pij,pj->pi", np.asfortranarray(matrices), np.asfortranarray(vectors))


class _Chain:
    """The sampler's state. Persons come first in each array."""

    def __init__(self, sitting: Sitting, clusters: Clusters | None, rng: np.random.Generator):
        self.rng, dims, priors = rng, sitting.dims, Priors.of(sitting)
        copies = np.ones(len(sitting.persons), np.intp)
        if clusters is not None:
            priors, copies = replace(priors, covariance=clusters.within), clusters.copies.clip(1)
            _require_sampler(priors, copies)
        who, self.first = np.repeat(np.arange(copies.size), copies), copies.cumsum() - copies
        own = sitting.population[who]
        self.mean, self.root = priors.mean[own], np.asfortranarray(priors.root[own])
        evidence = Evidence.of(sitting.items, sitting.answers).take(who)
        blocks = shares(who.size, 100_000 * copies.size // max(sitting.answers.y.size, 1))
        self.blocks = [(evidence.take(rows).rows, rows) for rows in blocks]
        self.bins = None if priors.shape.density is None else priors.shape.nodes(DRAWING_SHARPNESS)

        # The proposal takes the likelihood for normal, with its slope and information at the mode.
        mode = modes(replace(sitting, shape=NORMAL), "MAP")[0].T[who]
        parts = in_parallel(lambda block: _expansion(block[0], mode[block[1]]), self.blocks)
        slope, information = map(np.concatenate, zip(*parts, strict=True))
        across = self.root.swapaxes(1, 2)
        self.pull = _times(across, slope + _times(information, mode - self.mean))
        information = across @ information @ self.root
        variance = np.linalg.inv(information + np.eye(dims))
        bin_width = 0 if self.bins is None else self.bins[0][1] - self.bins[0][0]
        scale = np.linalg.cholesky(variance + bin_width**2 * np.eye(dims))
        self.information, self.variance, self.scale, self.unscale = map(
            np.asfortranarray, (information, variance, scale, np.linalg.inv(scale))
        )
        self.shift, self.z = np.zeros(mode.shape), _times(self.variance, self.pull)
        self.interpolant = None
        if dims == 1 and evidence.y.size:
            sd = float(np.median(self.root * self.scale))
            self.interpolant = Interpolant(evidence, mode[:, 0], REACH * max(sd, 1e-3))
        self.loglik = self._loglik(self.z)
        self.sweeps, self.link = (8 + 4 * dims) * (1 if self.bins is None else 3), None
        if clusters is not None:
            self._join(clusters, who)

    def _join(self, clusters: Clusters, who: Array) -> None:
        """Set up the clusters' step, and run long enough for their effects to be forgotten."""
        dims = self.z.shape[1]

        def diagonal(blocks: Array) -> Matrix:
            return sparse.bsr_array((blocks, np.arange(who.size), np.arange(who.size + 1))).tocsr()

        rows = (who[:, None] * dims + np.arange(dims)).ravel()
        self.link = diagonal(np.linalg.inv(self.root)) @ clusters.design[rows]
        self.told = sparse.diags_array(1.0 * np.repeat(clusters.copies[who] > 0, dims)) @ self.link
        precision = sparse.eye_array(self.link.shape[1]) + self.told.T @ self.told
        self.solve = splu(sparse.csc_array(precision)).solve
        # A sweep forgets the share of an effect's information that the answers have.
        lost = (self.told * (diagonal(self.variance) @ self.told)).sum(0) / precision.diagonal()
        self.sweeps = max(self.sweeps, int(7 / (1 - lost.max())))
        if self.sweeps > MOST_SWEEPS:
            raise _too_alike()

    def theta(self, z: Array) -> Array:
        """The abilities at these standardised values."""
        if self.bins is not None:
            z = self.bins[0][self._bin(z)]
        return self.mean + _times(self.root, z + self.shift)

    def _bin(self, z: Array) -> Array:
        assert self.bins is not None
        nodes = self.bins[0]
        return np.rint((z - nodes[0]) / (nodes[1] - nodes[0])).clip(0, nodes.size - 1).astype(int)

    def _log_prior(self, z: Array) -> Array:
        if self.bins is None:
            return -(z * z).sum(1) / 2
        nodes, weight = self.bins
        inside = np.abs(z[:, 0]) <= nodes[-1] + (nodes[1] - nodes[0]) / 2
        return np.where(inside, np.log(np.maximum(weight, 1e-300))[self._bin(z[:, 0])], -1e300)

    def _loglik(self, z: Array) -> Array:
        theta = self.theta(z)
        if self.interpolant is not None:
            return self.interpolant(theta[:, 0])
        parts = in_parallel(lambda block: block[0].loglik(theta[block[1]].T), self.blocks)
        return np.concatenate(list(parts))

    def sweep(self) -> None:
        """Update every person, and then every cluster."""
        rng, (persons, dims) = self.rng, self.z.shape
        centre = _times(self.variance, self.pull - _times(self.information, self.shift))

        def excess(z: Array) -> Array:
            """The log of the prior over the proposal."""
            distance = (_times(self.unscale, z - centre) ** 2).sum(1)
            return self._log_prior(z) + (TAIL_DF + dims) / 2 * np.log1p(distance / TAIL_DF)

        z = centre + _times(self.scale, rng.standard_normal((persons, dims))) * np.sqrt(
            TAIL_DF / rng.chisquare(TAIL_DF, (persons, 1))
        )
        loglik = self._loglik(z)
        gain = loglik + excess(z) - self.loglik - excess(self.z)
        accept = gain > -rng.standard_exponential(persons)
        self.z = np.where(accept[:, None], z, self.z)
        self.loglik = np.where(accept, loglik, self.loglik)
        if self.link is not None:
            total = self.z + self.shift
            noisy = self.told.T @ (total.ravel() + rng.standard_normal(total.size))
            effects = self.solve(noisy + rng.standard_normal(noisy.size))
            self.shift = (self.link @ effects).reshape(total.shape)
            self.z = total - self.shift


def _expansion(rows: Rows, theta: Array) -> tuple[Array, Array]:
    """The log-likelihood's gradient, and the expected information."""
    family, x = rows.items.family, rows.channels(theta.T)
    return rows.gradient(family.at(rows.y, x).score(0)), rows.outer(family.information(x))


def _require_sampler(within: Priors, copies: Array) -> None:
    if within.shape.density is not None:
        raise GlmmirtError("Plausible values with clusters need a normal trait, not density=.")
    if within.singular:
        raise _too_alike()
    if copies.sum() > max(MOST_COPIES, copies.size):
        raise GlmmirtError(
            f"Plausible values with clusters allow weights that add up to {MOST_COPIES:,}."
        )


def _too_alike() -> GlmmirtError:
    return GlmmirtError(
        "Plausible values cannot be drawn: the persons of a cluster hardly differ in some trait."
    )
