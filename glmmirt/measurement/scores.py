"""Persons' abilities from known items, and the table that reports them.

EAP  the posterior's mean, with its SD
MAP  the posterior's highest mode, with the error from the curvature there
ML   the likelihood's highest mode, with the error 1 / sqrt(expected information)
WLE  the root of Warm's equation, with the same error
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache, partial
from numbers import Real

import numpy as np
import pandas as pd
from scipy import special

from glmmirt.arguments import choice
from glmmirt.arrays import Array, Matrix, combine, representatives
from glmmirt.errors import GlmmirtError
from glmmirt.estimators.paths import LATTICE_DIMS
from glmmirt.likelihood.adaptive import Adaptive
from glmmirt.likelihood.grid import Unsuitable, settled
from glmmirt.likelihood.laplace import Laplace
from glmmirt.likelihood.lattice import Lattice
from glmmirt.likelihood.problem import Level, Prior, Problem
from glmmirt.likelihood.quadratic import Form, Product, Quadratic
from glmmirt.measurement import line
from glmmirt.measurement.ascent import ascend
from glmmirt.measurement.evidence import Evidence
from glmmirt.measurement.priors import Priors
from glmmirt.measurement.roots import Equation
from glmmirt.measurement.shape import Shape
from glmmirt.measurement.sitting import Sitting
from glmmirt.threads import one_core

METHODS = ("EAP", "MAP", "ML", "WLE")
ASCENT_ROWS = 200_000  # answers in a block of persons


def require_method(method: str) -> str:
    """The scoring method's name in capitals, if there is such a method."""
    return choice(method, METHODS, "scoring method")


def tails_of(level: float) -> Array:
    """The probabilities below the two ends of a central interval."""
    if not isinstance(level, Real) or not 0 < level < 1:
        raise GlmmirtError(f"level must lie between 0 and 1, not {level!r}.")
    return np.array([1 - level, 1 + level]) / 2


def estimate(sitting: Sitting, method: str = "EAP") -> tuple[Array, Array]:
    """Abilities and their errors, each dimensions x persons.

    Every person is scored alone, so the prior's variance includes that of any clusters.
    """
    method = require_method(method)
    sitting.require(f"The {method} score")
    if method in ("ML", "WLE") and sitting.dims > 1:
        slopes = sitting.items.slopes
        if slopes.size and np.linalg.matrix_rank(slopes) < sitting.dims:
            raise GlmmirtError(
                f"The {method} score is not defined for this model: without a prior, the items "
                f"cannot tell the {sitting.dims} traits apart."
            )
    if sitting.answers.y.size:
        with one_core():
            found = _remembered(sitting.pooled, method).take(sitting.alike, axis=-1)
    else:
        found = _prior_moments(sitting) * (1 if method in ("EAP", "MAP") else np.nan)
    found[..., sitting.population < 0] = np.nan
    return found[0], found[1]


def _remembered(sitting: Sitting, method: str) -> Array:
    if method not in sitting.scores:
        sitting.scores[method] = _means(sitting) if method == "EAP" else modes(sitting, method)
    return sitting.scores[method]


def modes(sitting: Sitting, method: str) -> Array:
    """MAP, ML or WLE estimates and their errors: 2 x dimensions x persons."""
    evidence, priors = Evidence.of(sitting.items, sitting.answers), Priors.of(sitting)

    def solve(block: Evidence, rows: slice) -> Array:
        own = priors.take(sitting.population[rows])
        if sitting.dims == 1:
            return Equation(block, own, method).solve()[:, None]
        return ascend(block, own, method)

    if sitting.dims == 1:
        return evidence.by_blocks(solve)
    most = ASCENT_ROWS * len(evidence) // max(sitting.answers.y.size, 1)
    return evidence.by_blocks(solve, min(most, 2048))


def _prior_moments(sitting: Sitting) -> Array:
    sd = np.sqrt(np.einsum("ddp->dp", sitting.covariance))
    return np.array([sitting.mean, sd])[..., sitting.population]


def _means(sitting: Sitting) -> Array:
    with suppress(Unsuitable):
        return line.moments(sitting)
    return _means_by_integrator(sitting)


def _means_by_integrator(sitting: Sitting) -> Array:
    """With theta = mean + root u, the integrators see standardised effects u."""
    answers, shape, dims = sitting.answers, sitting.shape, sitting.dims
    found, root = _prior_moments(sitting), Priors.of(sitting).root * shape.sign
    population = sitting.population[answers.person]
    codes = [(answers.item, sitting.items.offset.size), (population, len(root))]
    cell, cells = combine(codes, answers.y.size)
    first = representatives(cell, cells)
    items, of_cell = sitting.items.take(answers.item[first]), population[first]
    loadings = np.einsum("cij,ic->jc", root[of_cell], items.slopes)
    channels = [*items.paired(sitting.mean[:, of_cell]), *loadings]
    forms: list[list[Product]] = [[(Form.constant(c), None)] for c in channels]
    constants = Quadratic.of(forms, cells, shape.phi.size)

    answered = np.bincount(answers.person, minlength=len(sitting.persons)) > 0
    count = int(answered.sum())
    level = Level((np.cumsum(answered) - 1)[answers.person], count, dims)
    moving = np.zeros(shape.phi.size, bool)
    problem = Problem(items.family, answers.y, None, cell, constants, moving, (level,))
    u, of_u = _moments(problem, dims, shape)
    blocks = [
        [of_u[i * count :, j * count :].diagonal()[:count] for j in range(dims)]
        for i in range(dims)
    ]
    own = root[sitting.population[answered]]
    found[0][:, answered] += np.einsum("pdi,ip->dp", own, u.reshape(dims, -1))
    found[1][:, answered] = np.sqrt(np.einsum("pdi,ijp,pdj->dp", own, np.array(blocks), own))
    return found


def _moments(problem: Problem, dims: int, shape: Shape) -> tuple[Array, Matrix]:
    """The posterior mean and covariance of u, by the most accurate integrator that suits."""
    phi, prior = shape.phi, Prior(density=shape.density)
    if dims <= LATTICE_DIMS:
        with suppress(Unsuitable):
            planned = lru_cache(1)(partial(Lattice(problem, prior).planned, phi))
            if shape.density is not None or not planned(0).too_fine:
                return settled(planned, lambda rule: rule(phi)[0]).moments(phi)
    if shape.density is not None:  # the other integrators know only the normal
        raise GlmmirtError("These are too many items to score at once with an estimated density.")
    with suppress(Unsuitable):
        adaptive = settled(partial(Adaptive(problem, None).planned, phi), lambda rule: rule(phi)[0])
        return adaptive.moments(phi)
    return Laplace(problem).moments(phi)


def trait_columns(traits: Sequence[str], **values: Array) -> dict[str, Array]:
    """Named rows of arrays that have a row for each trait. Several traits lend their names."""
    if len(traits) == 1:
        return {name: value[0] for name, value in values.items()}
    return {
        trait if name == "theta" else f"{trait}_{name}": value[d]
        for d, trait in enumerate(traits)
        for name, value in values.items()
    }


def with_intervals(
    theta: Array, se: Array, traits: Sequence[str], level: float
) -> dict[str, Array]:
    """Estimates with their errors and normal intervals, which an infinite estimate lacks."""
    reach = special.ndtri(tails_of(level)[1]) * np.where(np.isfinite(theta), se, np.nan)
    return trait_columns(traits, theta=theta, se=se, lower=theta - reach, upper=theta + reach)


def person_table(
    theta: Array, se: Array, traits: Sequence[str], persons: pd.Index, n_items: Array, level: float
) -> pd.DataFrame:
    """The table that `scores` returns."""
    return pd.DataFrame(with_intervals(theta, se, traits, level) | {"n_items": n_items}, persons)
