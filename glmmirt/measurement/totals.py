"""Total scores: what they say of ability, and their standard forms.

p(theta | s) is proportional to f(s | theta) p(theta), with f from Lord and Wingersky's recursion.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from glmmirt.arrays import Array, row_blocks
from glmmirt.errors import GlmmirtError
from glmmirt.measurement.items import Answers, Items
from glmmirt.measurement.priors import Priors
from glmmirt.measurement.scores import estimate, trait_columns, with_intervals
from glmmirt.measurement.sitting import Instrument, Sitting
from glmmirt.measurement.summed import summed_scores
from glmmirt.threads import in_parallel


def conversion_table(
    own: Instrument, priors: Priors, share: Array, method: str, level: float
) -> pd.DataFrame:
    """A row for each total that can occur, in the mixture of these populations."""
    items, dims = own.items, len(own.mean)
    nodes, weights = priors.nodes(items, "The score table")
    weight = share @ weights
    powers = weight * np.r_[np.ones((1, weight.size)), nodes, nodes**2]

    def moments(block: slice) -> Array:
        given = summed_scores(items.family.probabilities(items.channels(nodes[:, block])))
        return powers[:, block] @ given.T

    choice = _choices(items)
    totals = np.flatnonzero(choice[-1] >= 0)
    sums = sum(
        in_parallel(moments, row_blocks(weight.size, choice.shape[1], 200_000)), np.zeros(())
    )
    mass, first, second = np.split(sums[:, totals], [1, 1 + dims])
    if method == "EAP":
        divisor = np.where(mass > 1e-290, mass, np.nan)
        theta = first / divisor
        se = np.sqrt(np.maximum(second / divisor - theta**2, 0))
    else:
        if method == "MAP" and share.size > 1:
            raise GlmmirtError("A score table by MAP needs one population. Take it from bank().")
        sitting = _one_of_each(own, choice, totals, method)
        theta, se = estimate(replace(sitting, covariance=priors.covariance[0][..., None]), method)
    columns = with_intervals(theta, se, own.labels.traits, level)
    columns |= {"probability": mass[0], "percentile": 100 * (mass.cumsum() - mass[0] / 2)}
    return pd.DataFrame(columns, pd.Index(totals, name="total"))


def _choices(items: Items) -> Array:
    """Items x totals: a response with which the items so far can have that total, or -1."""
    possible = items.possible
    width = (len(possible) - 1) * possible.shape[1] + 1
    choice, reached = np.full((possible.shape[1], width), -1, np.int8), np.zeros(1, np.intp)
    for row, categories in zip(choice, possible.T, strict=True):
        for k in np.flatnonzero(categories):
            row[reached + k] = k
        reached = np.flatnonzero(row >= 0)
    return choice


def _one_of_each(own: Instrument, choice: Array, totals: Array, method: str) -> Sitting:
    """A person for each total, who stands for all with that total where it is sufficient."""
    slopes = own.items.slopes
    if not own.items.family.canonical or not np.allclose(slopes, slopes[:, :1], 1e-9, 0):
        raise GlmmirtError(
            f"A score table by {method} is not defined for this model: persons with one total "
            "have different likelihoods. Choose EAP."
        )
    y, left = np.empty((len(choice), totals.size)), totals.copy()
    for j in reversed(range(len(choice))):
        y[j] = choice[j, left]
        left -= choice[j, left]
    item, person = np.indices(y.shape).reshape(2, -1)
    answers = Answers(person, item, y.ravel(), np.full(totals.size, len(choice)))
    return own.taken_by(answers, pd.Index(totals))


def standard_scores(sitting: Sitting, theta: Array) -> pd.DataFrame:
    """Each person's total, in its standard forms, beside their ability."""
    answers, persons = sitting.answers, len(sitting.persons)
    answered = np.bincount(answers.person, minlength=persons) > 0
    total = np.where(answered, np.bincount(answers.person, answers.y, persons), np.nan)
    weight, z, percentile = sitting.weight * answered, total * np.nan, total * np.nan
    if (variance := weighted_covariance(total[None], weight)[0, 0]) > 0:
        z = (total - np.average(total[answered], weights=weight[answered])) / np.sqrt(variance)
    if weight.any():
        rank = np.unique(total[answered], return_inverse=True)[1]
        mass = np.bincount(rank, weight[answered]) / weight.sum()
        percentile[answered] = 100 * (mass.cumsum() - mass / 2)[rank]
    abilities = trait_columns(sitting.labels.traits, theta=theta)
    columns = {"total": total, "z": z, "t": 50 + 10 * z, "percentile": percentile}
    table = pd.DataFrame(columns | abilities | {"n_items": answers.n_items}, sitting.persons)
    table.attrs["correlation"] = {
        name: _correlation(total, ability, weight) for name, ability in abilities.items()
    }
    return table


def _correlation(first: Array, second: Array, weight: Array) -> float:
    (a, both), (_, b) = weighted_covariance(np.array([first, second]), weight)
    return float(both / np.sqrt(a * b)) if a * b > 0 else np.nan


def weighted_covariance(values: Array, weight: Array) -> Array:
    """That of the rows, over the persons whose values are finite, with the divisor n - 1."""
    used = np.isfinite(values).all(0) & (weight > 0)
    if (count := weight[used].sum()) <= 1:
        return np.full((len(values), len(values)), np.nan)
    centred = values[:, used] - (values[:, used] @ weight[used])[:, None] / count
    centred[np.ptp(values[:, used], axis=1) == 0] = 0  # and not rounding errors
    return centred * weight[used] @ centred.T / (count - 1)
