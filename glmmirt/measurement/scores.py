"""Persons' abilities from known items, and the table that reports them."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from numbers import Real

import numpy as np
import pandas as pd
from scipy import special

from glmmirt.arrays import Array, Matrix
from glmmirt.errors import GlmmirtError
from glmmirt.estimators.paths import LATTICE_DIMS
from glmmirt.likelihood.adaptive import Adaptive
from glmmirt.likelihood.grid import Unsuitable, settled
from glmmirt.likelihood.laplace import Laplace
from glmmirt.likelihood.lattice import Lattice
from glmmirt.likelihood.problem import Level, Prior, Problem
from glmmirt.likelihood.quadratic import Form, Product, Quadratic
from glmmirt.measurement.items import Answers, Items
from glmmirt.measurement.shape import NORMAL, Shape


def require_method(method: str) -> None:
    """Refuse a scoring method that does not exist."""
    if str(method).upper() != "EAP":
        raise GlmmirtError(f"There is no scoring method {method!r}. Choose EAP.")


def tails_of(level: float) -> Array:
    """The probabilities below the two ends of a central interval."""
    if not isinstance(level, Real) or not 0 < level < 1:
        raise GlmmirtError(f"level must lie between 0 and 1, not {level!r}.")
    return np.array([1 - level, 1 + level]) / 2


def posterior_moments(
    items: Items, answers: Answers, mean: Array, covariance: Array, shape: Shape = NORMAL
) -> tuple[Array, Array]:
    """Each person's posterior mean and SD (dimensions x persons) under this prior."""
    values, vectors = np.linalg.eigh(covariance)
    root, dims = vectors * np.sqrt(np.maximum(values, 0)), len(mean)
    if shape.density is not None:
        root = shape.sign * np.abs(root)
    persons = answers.n_items.size
    theta = np.tile(mean[:, None], persons)
    sd = np.tile(np.sqrt(np.diag(covariance))[:, None], persons)
    answered = np.bincount(answers.person, minlength=persons) > 0
    if not answered.any():
        return theta, sd

    # With theta = mean + root u, the integrators see standardised effects u.
    channels = [items.offset + mean @ items.slopes, *items.extras, *(root.T @ items.slopes)]
    forms: list[list[Product]] = [[(Form.constant(c), None)] for c in channels]
    constants = Quadratic.of(forms, items.offset.size, shape.phi.size)
    level = Level((np.cumsum(answered) - 1)[answers.person], int(answered.sum()), dims)
    moving = np.zeros(shape.phi.size, bool)
    problem = Problem(items.family, answers.y, None, answers.item, constants, moving, (level,))
    u, of_u = _moments(problem, dims, shape)
    count = level.count
    blocks = [
        [of_u[i * count :, j * count :].diagonal()[:count] for j in range(dims)]
        for i in range(dims)
    ]
    theta[:, answered] += root @ u.reshape(dims, -1)
    sd[:, answered] = np.sqrt(np.einsum("di,ijp,dj->dp", root, np.array(blocks), root))
    return theta, sd


def _moments(problem: Problem, dims: int, shape: Shape) -> tuple[Array, Matrix]:
    """The posterior mean and covariance of u, by the most accurate integrator that suits."""
    phi, prior = shape.phi, Prior(density=shape.density)
    if dims <= LATTICE_DIMS:
        with suppress(Unsuitable):
            planned = partial(Lattice(problem, prior).planned, phi)
            return settled(planned, lambda rule: rule(phi)[0]).moments(phi)
    if shape.density is not None:  # the other integrators know only the normal
        raise GlmmirtError("These are too many items to score at once with an estimated density.")
    with suppress(Unsuitable):
        adaptive = settled(partial(Adaptive(problem, None).planned, phi), lambda rule: rule(phi)[0])
        return adaptive.moments(phi)
    return Laplace(problem).moments(phi)


def score_table(
    theta: Array, se: Array, traits: Sequence[str], persons: pd.Index, n_items: Array, level: float
) -> pd.DataFrame:
    """Estimates with their errors and normal intervals. Several traits lend their names."""
    columns, reach = {}, special.ndtri(tails_of(level)[1]) * se
    for d, trait in enumerate(traits):
        name, prefix = (trait, f"{trait}_") if len(traits) > 1 else ("theta", "")
        columns[name], columns[f"{prefix}se"] = theta[d], se[d]
        columns[f"{prefix}lower"] = theta[d] - reach[d]
        columns[f"{prefix}upper"] = theta[d] + reach[d]
    return pd.DataFrame(columns | {"n_items": n_items}, index=persons)
