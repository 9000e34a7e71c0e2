"""EAP scores that carry the uncertainty of the items and the population.

With m_s and v_s a person's posterior mean and variance given draw s, the score is the mean of m_s,
and its variance is mean(v_s) + var(m_s).
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from glmmirt.arrays import Array
from glmmirt.measurement.items import Items
from glmmirt.measurement.scores import estimate
from glmmirt.measurement.sitting import Sitting
from glmmirt.results.item_table import FittedItems
from glmmirt.results.person_scores import Persons, joint_scores
from glmmirt.results.posterior import Posterior
from glmmirt.results.sitting import FittedSitting
from glmmirt.results.solution import Solution

SCORED_DRAWS = 200


def _total(posterior: Posterior, given: Callable[[int], Iterable[Array]]) -> tuple[Array, Array]:
    """The law of total variance, from the scores and errors that are `given` each draw."""
    chosen, sums = posterior.thinned(SCORED_DRAWS), np.zeros(())
    for draw in chosen:
        mean, sd = given(draw)
        sums = sums + np.array([mean, mean**2 + sd**2])
    mean, square = sums / chosen.size
    return mean, np.sqrt(np.maximum(square - mean**2, 0))


class _DrawnSitting(FittedSitting):
    def at(self, posterior: Posterior, draw: int) -> Sitting:
        """The same answers, under one draw's items and populations."""
        own, places = self.sitting, self.solution.given(self.persons.data.known)[1]
        phi = posterior.phi(draw, self.phi.size, places)
        channels, dims = self._channels(phi)[:, self._used], own.dims
        return replace(
            own,
            items=Items(own.items.family, channels[0], channels[1:-dims], channels[-dims:]),
            mean=self._mean(phi),
            covariance=self._covariance(phi).reshape(dims, dims, -1),
            shape=replace(own.shape, phi=phi) if own.shape.density else own.shape,
        )


def of_data(solution: Solution, data: Any) -> tuple[Array, Array]:
    """For persons who are independent given the parameters."""
    posterior, drawn = solution.sampled("This score"), _DrawnSitting(solution, data)
    return _total(posterior, lambda draw: estimate(drawn.at(posterior, draw)))


def of_pattern(solution: Solution, sitting: Sitting) -> tuple[Array, Array]:
    """For answers that were given in the reference group."""
    posterior, fitted = solution.sampled("This score"), FittedItems(solution)
    cells = fitted.names.get_indexer(sitting.labels.items)[sitting.item]

    def given(draw: int) -> tuple[Array, Array]:
        items, covariance, phi = fitted.drawn(posterior, draw)
        own = replace(sitting, mean=of_mean(phi), covariance=covariance[:, :, None])
        shape = replace(sitting.shape, phi=phi) if sitting.shape.density else sitting.shape
        return estimate(replace(own, items=items.take(cells), shape=shape))

    of_mean = fitted.population.mean_in(fitted.phi.size)
    return _total(posterior, given)


def jointly(solution: Solution, persons: Persons) -> tuple[Array, Array]:
    """For persons who need the fit's own integrators, as those in schools do."""
    posterior, known = solution.sampled("This score"), persons.data.known

    def given(draw: int) -> tuple[Array, Array]:
        point = replace(solution.estimate, x=posterior.x[draw], detail=None)
        data = replace(persons.data, effects=posterior.effects_of(known, draw) if known else None)
        return joint_scores(Solution(solution.compiled, point), replace(persons, data=data), "EAP")

    return _total(posterior, given)
