"""A sampled posterior on the scales that users read.

Every summary of a function g is taken over g(x_s) for the draws x_s, and is not g at their mean.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from glmmirt.arrays import Array
from glmmirt.estimators.draws import Draws
from glmmirt.estimators.effects import Effects, joint_modes
from glmmirt.estimators.estimate import Estimate
from glmmirt.estimators.paths import Data
from glmmirt.extras import need
from glmmirt.formula.compiler import Compiled
from glmmirt.formula.design import Outer, places
from glmmirt.formula.random_terms import RandomTerm
from glmmirt.results.reported import rescaled_rows

ROUNDING = 1e-12  # draws that differ by less are those of a constant


def arviz() -> Any:
    """ArviZ, without the notice of its next version that it gives on import."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        return need("arviz", "bayes")


def varies(values: Array) -> Array:
    """Which columns of draws are finite and not constant."""
    with np.errstate(invalid="ignore"):
        return np.isfinite(values).all(0) & (np.ptp(values, axis=0) > ROUNDING)


def moments(values: Array) -> tuple[Array, Array]:
    """The mean and SD over the first axis. A constant keeps its exact value, and has no SD."""
    moving = varies(values)
    finite = np.where(moving, values, 0)
    with np.errstate(invalid="ignore"):
        others = np.where(np.isfinite(values).all(0), values[0], values.sum(0))
    return np.where(moving, finite.mean(0), others), np.where(moving, finite.std(0, ddof=1), np.nan)


def quantiles(values: Array, tails: Array) -> Array:
    """Columns x tails, missing for constants."""
    moving = varies(values)
    return np.where(moving, np.quantile(np.where(moving, values, 0), tails, axis=0), np.nan).T


@dataclass(frozen=True)
class Posterior:
    """Arrays have a row for each draw, chain after chain."""

    compiled: Compiled
    estimate: Estimate

    @property
    def record(self) -> Draws:
        """What the sampler kept."""
        return self.estimate.detail

    @property
    def count(self) -> int:
        """The number of draws in all chains."""
        return self.record.diverging.size

    @property
    def x(self) -> Array:
        """The free parameters."""
        return self.record.x.reshape(self.count, -1)

    @cached_property
    def theta(self) -> Array:
        """All parameters."""
        table = self.compiled.parameters
        return table.theta(np.zeros(table.free.size)) + (table.matrix @ self.x.T).T

    @cached_property
    def reported(self) -> Array:
        """All parameters as `tidy()` has them."""
        return rescaled_rows(self.compiled, self.theta)

    @cached_property
    def effects(self) -> dict[RandomTerm, Array]:
        """Of each term that was sampled: draws x units x columns."""
        sample, found = self.compiled.design.sample, {}
        flat = self.record.effects.reshape(self.count, -1)
        for term, place in places(self.estimate.path.outer, sample, 0)[0].items():
            shape = sample.units(term.group).count, len(term.columns)
            found[term] = flat[:, place.start :][:, : np.prod(shape)].reshape(-1, *shape)
        return found

    def effects_of(self, terms: Iterable[RandomTerm], draw: int) -> Array:
        """One draw of these terms' effects, one after another."""
        return np.concatenate([np.zeros(0), *(self.effects[term][draw].ravel() for term in terms)])

    def by_chain(self, values: Array) -> Array:
        """Draws as chains x draws."""
        return values.reshape(*self.record.diverging.shape, *values.shape[1:])

    def thinned(self, most: int) -> Array:
        """The positions of so many draws, evenly spread over the chains."""
        return np.linspace(0, self.count - 1, min(most, self.count)).round().astype(np.intp)

    @cached_property
    def _coefficients(self) -> Any:
        return self.compiled.design.coefficients()

    def phi(self, draw: int, size: int, given: Outer) -> Array:
        """One draw as `size` coefficients, with the effects of the given terms in their places."""
        own, phi = self._coefficients(self.theta[draw])[0], np.zeros(size)
        phi[: own.size] = own
        for term, place in given.items():
            effects = self.effects_of([term], draw)
            phi[place.start : place.start + effects.size] = effects
        return phi

    def covariance_of(self, term: RandomTerm) -> Array:
        """The posterior mean of a term's covariance matrix."""
        total = np.zeros((len(term.columns),) * 2)
        for owner, columns, block in self.compiled.design.blocks:
            if owner is term:
                factor = block.factor(self.theta[:, block.index])
                total[np.ix_(columns, columns)] = (factor @ factor.swapaxes(1, 2)).mean(0)
        return total

    def modes(self) -> Effects:
        """The sampled effects' means and variances, and the others' modes given those means."""
        means = np.concatenate([own.mean(0).ravel() for own in self.effects.values()])
        own = Data.of(self.compiled)
        data = Data(own.sample, own.observed, own.copies, tuple(self.effects), means)
        found = joint_modes(self.compiled, self.estimate.x, data)
        variances = np.zeros(found.phi.size)
        for term, values in self.effects.items():
            variances[found.positions(term)] = values.var(0, ddof=1)
        return Effects(found.phi, found.places, found.covariance + sparse.diags_array(variances))

    @cached_property
    def convergence(self) -> dict[str, Array]:
        """Rank-normalised split R-hat, and the bulk and tail ESS, of each reported parameter."""
        az, own = arviz(), varies(self.reported)
        found = {key: np.full(own.size, np.nan) for key in ("r_hat", "ess_bulk", "ess_tail")}
        chains, length = self.record.diverging.shape
        for k in np.flatnonzero(own) if length >= 4 else ():
            values = self.by_chain(self.reported[:, k])
            with np.errstate(all="ignore"):  # a chain that is stuck has no variance
                found["r_hat"][k] = az.rhat(values) if chains > 1 else np.nan
                found["ess_bulk"][k] = az.ess(values, method="bulk")
                found["ess_tail"][k] = az.ess(values, method="tail")
        return found
