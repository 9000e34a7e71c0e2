"""A compiled model with its estimates, and the delta method on top of them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse, special

from glmmirt.arrays import Array, Matrix
from glmmirt.estimators.effects import Effects, conditional_modes
from glmmirt.estimators.estimate import Estimate
from glmmirt.formula.compiler import Compiled
from glmmirt.likelihood.coefficients import STEP
from glmmirt.threads import one_core

SINGULAR = 1e-4  # as in lme4's isSingular
HIDDEN = ("aliased", "structural", "location")  # reasons for which a coefficient is not shown


@dataclass(frozen=True)
class Reported:
    """The parameters on the scales that users read: SDs, correlations, logits of asymptotes."""

    values: Array
    jacobian: Matrix  # in the free parameters
    boundary: Array  # SDs of 0, and correlations that are 1 or mean nothing
    undefined: Array  # which have no standard error


@dataclass(frozen=True)
class Solution:
    """What a `Fit` is computed from."""

    compiled: Compiled
    estimate: Estimate

    @cached_property
    def theta(self) -> Array:
        """All parameters. Those that are infinite have a finite stand-in."""
        return self.compiled.parameters.theta(self.estimate.x)

    @cached_property
    def direction(self) -> Array:
        """The direction in theta that separation makes infinite."""
        separation = self.compiled.separation
        return np.zeros(self.theta.size) if separation is None else separation.direction

    @cached_property
    def modes(self) -> Effects:
        """The conditional modes of the random effects."""
        with one_core():
            return conditional_modes(self.compiled, self.estimate)

    def unreliable(self, jacobian: Matrix) -> Array:
        """Which functions depend on a parameter that is on a bound or is not identified."""
        return abs(jacobian) @ (self.estimate.bound | self.estimate.flat) > 0

    def variances(self, jacobian: Matrix) -> Array:
        """The delta method, for each row of a Jacobian in the free parameters."""
        return np.asarray((jacobian * (jacobian @ self.estimate.covariance)).sum(1))

    @cached_property
    def reported(self) -> Reported:
        """See `Reported`."""
        parameters, theta = self.compiled.parameters, self.theta
        values, slope, boundary = theta.copy(), np.ones(theta.size), np.zeros(theta.size, bool)
        p = theta[parameters.probability]
        values[parameters.probability] = special.logit(p)
        slope[parameters.probability] = 1 / np.maximum(p * (1 - p), 1e-300)
        entries = []
        for *_, block in self.compiled.design.blocks:
            factor, (i, j) = block.stepped(theta), np.tril_indices(block.dims, -1)
            scale = parameters.scale[block.index[: block.dims]]
            zero = np.sqrt((factor[0].real ** 2).sum(1)) * scale < SINGULAR
            covariance = factor @ factor.swapaxes(1, 2)
            sd = np.sqrt(np.where(zero, 1, np.einsum("kii->ki", covariance)))
            both = np.c_[sd, covariance[:, i, j] / (sd[:, i] * sd[:, j])]
            empty = np.r_[zero, zero[i] | zero[j]]
            values[block.index] = np.where(
                empty, np.r_[0 * zero, np.full(i.size, np.nan)], both[0].real
            )
            own = np.linalg.solve(block.transform, factor[0].real)
            dependent = np.abs(np.diag(own)) * scale < SINGULAR
            boundary[block.index] = empty | np.r_[0 * zero, dependent[i]].astype(bool)
            slope[block.index] = 0
            entries.append(
                (
                    both.imag.ravel() / STEP,
                    np.tile(block.index, len(both)),
                    np.repeat(block.index, len(both)),
                )
            )
        entries.append((slope, np.arange(theta.size), np.arange(theta.size)))
        data, row, column = map(np.concatenate, zip(*entries, strict=True))
        data[np.abs(data) < 1e-13] = 0
        jacobian = sparse.csr_array((data, (row, column)), (theta.size,) * 2) @ parameters.matrix

        lost = [k for hold in self.compiled.lost for k in (hold.parameter, *hold.partners)]
        values[lost] = np.nan
        values[self.direction != 0] = np.inf * self.direction[self.direction != 0]
        return Reported(
            values, jacobian, boundary, boundary | self.unreliable(jacobian) | ~np.isfinite(values)
        )

    @cached_property
    def shown(self) -> Array:
        """The positions of the parameters that tables list."""
        held = self.compiled.parameters.held
        return np.array([k for k in range(self.theta.size) if held.get(k) not in HIDDEN], np.intp)

    @cached_property
    def persons(self) -> float:
        """The number of persons, each counted as often as a frequency weight says."""
        design, copies = self.compiled.design, self.compiled.copies
        if design.roles.person is None:
            return design.sample.size
        units = design.sample.units(design.roles.person)
        return units.count if copies is None else float(copies[units.first].sum())
