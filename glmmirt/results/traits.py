"""Tables about a fit's traits: their correlations and their distribution."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd

from glmmirt.arrays import Array
from glmmirt.errors import GlmmirtError
from glmmirt.measurement.items import Items
from glmmirt.measurement.shape import density_table
from glmmirt.results.item_table import FittedItems
from glmmirt.results.population import Population
from glmmirt.results.reported import SINGULAR
from glmmirt.results.solution import Solution

At = Mapping[str, object] | None


def _population(solution: Solution, at: At) -> Population:
    population = Population(solution) if at is None else FittedItems(solution, at).population
    population.require_latent()
    return population


def density(solution: Solution, trait: str | None, at: At) -> pd.DataFrame:
    """One trait's distribution."""
    own = _population(solution, at)
    return density_table(own.shape, own.mean, own.covariance, own.traits, trait)


def _correlations(covariance: Array) -> Array:
    variance = np.diag(covariance)
    varies = variance.real >= SINGULAR**2
    sd = np.sqrt(np.where(varies, variance, 1))
    return np.where(np.outer(varies, varies), covariance / np.outer(sd, sd), np.nan)


def correlations(solution: Solution, rotation: str | None, at: At, se: bool) -> pd.DataFrame:
    """Traits x traits, with each column's errors after it if `se`."""
    population = _population(solution, at)
    names = population.traits
    if len(names) < 2:
        raise GlmmirtError("The fit has one trait, so there are no correlations.")
    if rotation is None and not se:
        return pd.DataFrame(_correlations(population.covariance), names, names)

    def entries(items: Items, covariance: Array) -> dict[str, Array]:
        values = _correlations(covariance).ravel()
        return {str(k): np.full(items.offset.size, value) for k, value in enumerate(values)}

    fitted = FittedItems(solution, at, rotation)
    table = pd.DataFrame(_correlations(fitted.measurement()[1]), names, names)
    if se:
        errors = np.reshape([e[0] for e in fitted.errors(entries).values()], table.shape)
        for k, name in enumerate(names):
            table.insert(2 * k + 1, f"{name}_se", errors[:, k])
    return table
