"""The parameters on the scales that users read: SDs, correlations, logits of asymptotes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from glmmirt.arrays import Array, Matrix
from glmmirt.formula.compiler import Compiled
from glmmirt.likelihood.coefficients import STEP, Block

SINGULAR = 1e-4  # as in lme4's isSingular


@dataclass(frozen=True)
class Reported:
    """One entry for each of theta's."""

    values: Array
    jacobian: Matrix  # in the free parameters
    boundary: Array  # SDs of 0, and correlations that are 1 or mean nothing
    undefined: Array  # which have no standard error


def rescaled(compiled: Compiled, theta: Array) -> tuple[Array, Matrix, Array]:
    """The values, their Jacobian in the free parameters, and which are on the boundary."""
    parameters, size = compiled.parameters, theta.size
    values, slope, boundary = theta.copy(), np.ones(size), np.zeros(size, bool)
    p = theta[parameters.probability]
    values[parameters.probability] = special.logit(p)
    slope[parameters.probability] = 1 / np.maximum(p * (1 - p), 1e-300)
    entries = []
    for *_, block in compiled.design.blocks:
        at = block.index
        values[at], derivatives, boundary[at] = _block(block, theta, parameters.scale)
        slope[at] = 0
        entries.append((derivatives.ravel(), np.repeat(at, at.size), np.tile(at, at.size)))
    entries.append((slope, np.arange(size), np.arange(size)))
    data, row, column = map(np.concatenate, zip(*entries, strict=True))
    jacobian = sparse.csr_array((data, (row, column)), (size, size)) @ parameters.matrix
    return values, jacobian, boundary


def rescaled_rows(compiled: Compiled, theta: Array) -> Array:
    """The values alone, for each row of thetas."""
    values, own = theta.copy(), compiled.parameters.probability
    values[:, own] = special.logit(theta[:, own])
    for *_, block in compiled.design.blocks:
        factors = block.factor(theta[:, block.index])
        with np.errstate(invalid="ignore"):  # an SD that is fixed at 0 has no correlations
            values[:, block.index] = np.hstack(_spreads(factors, np.zeros(block.dims, bool)))
    return values


def _spreads(factors: Array, vanishes: Array) -> tuple[Array, Array]:
    """The SDs and correlations of each Lambda, with 1 for the SDs that vanish."""
    covariance, (i, j) = factors @ factors.swapaxes(1, 2), np.tril_indices(vanishes.size, -1)
    sd = np.sqrt(np.where(vanishes, 1, np.einsum("kii->ki", covariance)))
    return sd, covariance[:, i, j] / (sd[:, i] * sd[:, j])


def _block(block: Block, theta: Array, scales: Array) -> tuple[Array, Array, Array]:
    """A block's SDs and correlations, their derivatives, and which are on the boundary."""
    stepped, scale = block.stepped(theta), scales[block.index[: block.dims]]
    factor, (i, j) = stepped[0].real, np.tril_indices(block.dims, -1)
    vanishes = np.linalg.norm(factor, axis=1) * scale < SINGULAR
    # An effect with nothing of its own is a combination of the ones before it.
    dependent = np.abs(np.diag(np.linalg.solve(block.transform, factor))) * scale < SINGULAR
    meaningless = vanishes[i] | vanishes[j]

    sd, cor = _spreads(stepped, vanishes)
    values = np.r_[np.where(vanishes, 0, sd[0].real), np.where(meaningless, np.nan, cor[0].real)]
    derivatives = np.c_[sd, cor].imag.T / STEP
    # Rounding must not make one parameter seem to depend on another that is on a bound.
    derivatives[np.abs(derivatives) < 1e-13] = 0
    return values, derivatives, np.r_[vanishes, meaningless | dependent[i]]
