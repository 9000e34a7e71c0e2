"""Persons' abilities from known items, and the table that reports them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from glmmirt.arrays import Array
from glmmirt.likelihood.adaptive import Adaptive
from glmmirt.likelihood.grid import Unsuitable, settled
from glmmirt.likelihood.laplace import Laplace
from glmmirt.likelihood.lattice import Lattice
from glmmirt.likelihood.problem import Level, Problem
from glmmirt.likelihood.quadratic import Form, Quadratic
from glmmirt.measurement.items import Items


@dataclass(frozen=True)
class Answers:
    """Responses in long form."""

    person: Array
    item: Array
    y: Array
    persons: int


def posterior_moments(
    items: Items, answers: Answers, mean: Array, covariance: Array
) -> tuple[Array, Array]:
    """Each person's posterior mean and SD (dimensions x persons) under a normal prior."""
    values, vectors = np.linalg.eigh(covariance)
    root, dims = vectors * np.sqrt(np.maximum(values, 0)), len(mean)
    theta = np.tile(mean[:, None], answers.persons)
    sd = np.tile(np.sqrt(np.diag(covariance))[:, None], answers.persons)
    answered = np.bincount(answers.person, minlength=answers.persons) > 0
    if not answered.any():
        return theta, sd

    channels = [items.offset + mean @ items.slopes, *items.extras, *(root.T @ items.slopes)]
    constants = Quadratic.of([[(Form.constant(c), None)] for c in channels], items.offset.size, 1)
    level = Level((np.cumsum(answered) - 1)[answers.person], int(answered.sum()), dims)
    problem = Problem(
        items.family, answers.y, None, answers.item, constants, np.zeros(1, bool), (level,)
    )
    phi = np.ones(1)
    integrator: Lattice | Laplace
    for build in [Lattice] * (dims <= 3) + [lambda p: Adaptive(p, None)]:
        try:
            integrator = settled(lambda k, b=build(problem): b.planned(phi, k), lambda r: r(phi)[0])  # type: ignore[misc,operator]
            break
        except Unsuitable:
            continue
    else:
        integrator = Laplace(problem)
    u, of_u = integrator.moments(phi)
    count = level.count
    blocks = [
        [of_u[i * count :, j * count :].diagonal()[:count] for j in range(dims)]
        for i in range(dims)
    ]
    theta[:, answered] += root @ u.reshape(dims, -1)
    sd[:, answered] = np.sqrt(np.einsum("di,ijp,dj->dp", root, np.array(blocks), root))
    return theta, sd


def score_table(
    theta: Array, se: Array, traits: Sequence[str], persons: pd.Index, n_items: Array, level: float
) -> pd.DataFrame:
    """Estimates with their errors and normal intervals. Several traits lend their names."""
    columns, reach = {}, special.ndtri((1 + level) / 2) * se
    for d, trait in enumerate(traits):
        names = ["theta", "se", "lower", "upper"]
        if len(traits) > 1:
            names = [trait, *(f"{trait}_{name}" for name in names[1:])]
        columns |= dict(
            zip(names, (theta[d], se[d], theta[d] - reach[d], theta[d] + reach[d]), strict=True)
        )
    return pd.DataFrame(columns | {"n_items": n_items}, index=persons)
