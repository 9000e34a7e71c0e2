"""ML, MAP and WLE of several traits, by damped Newton steps on all persons at once.

With a_i an item's slopes, and I = sum I_i a_i a_i' the expected information,

    ML   sum l_i' a_i = 0
    MAP  sum l_i' a_i - S^-1 (theta - mean) = 0
    WLE  sum (l_i' + J_i a_i' I^-1 a_i / 2) a_i = 0

The last removes the bias of order 1 / n, and is Warm's equation for one trait.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from glmmirt.arrays import Array
from glmmirt.errors import GlmmirtError
from glmmirt.estimators.paths import LATTICE_DIMS
from glmmirt.likelihood.grid import Grid
from glmmirt.measurement.evidence import Evidence, Rows, warm_terms
from glmmirt.measurement.priors import Priors

MOST_STEPS = 1000
LONGEST = 2.0  # step in eta
RIDGE = 1e-13  # keeps the information invertible on the way to an infinite estimate
COLLAPSED = 1e5  # a variance this many times that from items of unit information is infinite


class State(NamedTuple):
    """The equation at some abilities. Persons come first in each array."""

    value: Array
    gradient: Array
    curvature: Array  # positive definite
    information: Array  # whose inverse is reported


def ascend(evidence: Evidence, priors: Priors, method: str) -> Array:
    """Estimates and errors: 2 x dimensions x persons."""
    gram = evidence.rows.outer(np.ones(evidence.rows.y.size))
    values, vectors = np.linalg.eigh(gram)
    unseen = (vectors * (values <= 1e-10 * values[:, -1:])[:, None]) @ vectors.swapaxes(1, 2)
    base = priors.precision if method == "MAP" else RIDGE * gram + unseen
    theta = _start(evidence, priors, method)
    state = _state(evidence.rows, theta, priors.mean, base, method)
    active, damping = np.arange(len(theta)), np.ones(len(theta))
    tolerance = 100 * RIDGE if method == "ML" else 1e-15  # stop before the ridge slows the steps
    for _ in range(MOST_STEPS):
        step = np.linalg.solve(state.curvature[active], state.gradient[active, :, None])[..., 0]
        moving = (step * state.gradient[active]).sum(1) * damping[active] > tolerance
        active, step = active[moving], step[moving]
        if not active.size:
            break
        rows, reach = evidence.take(active).rows, np.zeros(active.size)
        np.maximum.at(reach, rows.person, np.abs(rows.along(step.T)))
        # Far out, the items that have reached their limits must not hold the others back.
        longest = LONGEST + np.sqrt(np.einsum("pi,pij,pj->p", theta, gram, theta))[active] / 10
        step *= (damping[active] / np.maximum(reach / longest, 1))[:, None]
        new = _state(rows, theta[active] + step, priors.mean[active], base[active], method)
        if method == "WLE":  # which maximises nothing: refuse a step that far overshoots the root
            good = ((state.gradient[active] / 2 + new.gradient) * step).sum(1) >= 0
        else:
            good = new.value >= state.value[active] - 1e-13 * (1 + np.abs(new.value))
        theta[active[good]] += step[good]
        for old, part in zip(state, new, strict=True):
            old[active[good]] = part[good]
        damping[active] = np.where(good, np.minimum(2 * damping[active], 1), damping[active] / 4)
    else:
        raise GlmmirtError(f"{method} scores did not converge. Choose another method.")

    variance = _diagonal(np.linalg.inv(state.information))
    if method == "ML":
        infinite = variance > COLLAPSED * _diagonal(np.linalg.inv(gram + unseen))
        theta[infinite], variance[infinite] = np.copysign(np.inf, theta[infinite]), np.inf
    found = np.array([theta, np.sqrt(variance)])
    if method != "MAP":
        found[:, _diagonal(unseen) > 1e-8] = np.nan
    return found.swapaxes(1, 2)


def _diagonal(matrices: Array) -> Array:
    return np.einsum("pdd->pd", matrices).copy()


def _start(evidence: Evidence, priors: Priors, method: str) -> Array:
    """The prior mean or, where asymptotes allow several modes, the best node of a grid."""
    dims = priors.mean.shape[1]
    if not evidence.items.family.asymptotes or dims > LATTICE_DIMS:
        return priors.mean.copy()
    sd = np.sqrt(np.einsum("pdd->pd", priors.covariance).max(0))
    z = Grid.covering(np.full(dims, 8 / dims), 0, sd=0.6).z
    nodes = priors.mean.mean(0)[:, None] + sd[:, None] * z
    height = evidence.loglik(nodes)
    if method != "ML":
        precision = priors.precision
        height += nodes.T @ np.einsum("pij,pj->ip", precision, priors.mean)
        squares = (nodes[:, None] * nodes).reshape(dims * dims, -1)
        height -= squares.T @ precision.reshape(len(precision), -1).T / 2
    return nodes.T[height.argmax(0)]


def _state(rows: Rows, theta: Array, mean: Array, base: Array, method: str) -> State:
    family, x = rows.items.family, rows.channels(theta.T)
    point, (each, skew) = family.at(rows.y, x), warm_terms(family, x)
    value, gradient = rows.adder @ point.log_prob, rows.gradient(point.score(0))
    expected, curvature = rows.outer(each) + base, rows.outer(point.curvature(0, 0)) + base
    concave = np.linalg.eigvalsh(curvature)[:, 0] > 0
    curvature[~concave] = expected[~concave]
    if method == "MAP":
        pull = np.einsum("pij,pj->pi", base, theta - mean)
        value -= (pull * (theta - mean)).sum(1) / 2
        return State(value, gradient - pull, curvature, curvature.copy())
    if method == "WLE":
        slopes = rows.items.slopes
        spread = np.einsum("ir,rij,jr->r", slopes, np.linalg.inv(expected)[rows.person], slopes)
        gradient += rows.gradient(skew * spread / 2)
        curvature += rows.outer(each * each * spread)  # about what the correction adds to it
    return State(value, gradient, curvature, expected)
