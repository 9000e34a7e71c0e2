"""A sitting: persons' answers, with all that a model says about them before it sees those.

Scores, fit statistics and plots are all computed from one of these, whether it comes from a bank
and data or from a fit. An item has one cell, or several where its parameters depend on who takes
it, as under DIF. Persons with the same prior make a population.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.arrays import Array, combine, representatives
from glmmirt.errors import GlmmirtError
from glmmirt.measurement.items import Answers, Items, Labels
from glmmirt.measurement.shape import Shape

FEW_PERSONS = 1000  # with fewer, pooling them costs more than it saves


@dataclass(frozen=True)
class Instrument:
    """Items, and one population that takes them: all that a bank holds."""

    items: Items
    labels: Labels
    mean: Array
    covariance: Array
    shape: Shape

    def abilities(self, theta: Any) -> tuple[Array, pd.Index]:
        """The user's abilities as dimensions x abilities, and as the index of a table."""
        values, traits = finite(theta, "theta"), self.labels.traits
        width = values.shape[-1:] if len(traits) > 1 else values.shape[1:] or (1,)
        if values.ndim > 2 or width != (len(traits),):
            raise GlmmirtError(f"theta must have {len(traits)} value(s) for each ability.")
        values = values.reshape(-1, len(traits)).T
        if len(traits) == 1:
            return values, pd.Index(values[0], name="theta")
        return values, pd.MultiIndex.from_arrays(list(values), names=traits)

    def taken_by(self, answers: Answers, persons: pd.Index) -> Sitting:
        """The sitting in which these persons, all of its population, gave these answers."""
        return Sitting(
            self.items,
            np.arange(len(self.labels.items)),
            self.labels,
            answers,
            persons,
            np.ones(len(persons)),
            np.zeros(len(persons), np.intp),
            self.mean[:, None],
            self.covariance[:, :, None],
            self.shape,
        )


@dataclass(frozen=True)
class Sitting:
    """`answers.item` counts cells. Answers that tell nothing, to constant items, are left out."""

    items: Items  # one for each cell
    item: Array  # of each cell, as a position in `labels.items`
    labels: Labels
    answers: Answers
    persons: pd.Index
    weight: Array  # of each person
    population: Array  # of each person; -1 where covariates are missing
    mean: Array  # dimensions x populations
    covariance: Array  # dimensions x dimensions x populations, over clusters too
    shape: Shape
    hidden: tuple[str, ...] = ()  # random terms within persons that are no dimension of theta
    sampled: bool = False  # whether the weights are sampling weights, and not frequencies

    @property
    def dims(self) -> int:
        """The number of traits."""
        return len(self.mean)

    @property
    def frequency(self) -> Array:
        """The weights as numbers of persons: sampling weights add up to Kish's effective size."""
        weight = self.weight
        return weight * weight.sum() / (weight @ weight) if self.sampled else weight

    @cached_property
    def by_answer(self) -> tuple[Array, Array]:
        """The item of each answer, and its person's frequency."""
        return self.item.take(self.answers.item), self.frequency.take(self.answers.person)

    @cached_property
    def scores(self) -> dict[str, Array]:
        """By method, those found so far: checks, plots and reports ask for the same ones."""
        return {}

    @cached_property
    def alike(self) -> Array:
        """Each person's place in `pooled`."""
        everyone, lengths = len(self.persons), self.answers.n_items
        if everyone >= FEW_PERSONS:
            others = [(own, int(own.max()) + 1) for own in (self.population + 1, lengths)]
            index, count = combine([self.answers.patterns, *others], everyone)
            if count < everyone / 2:
                return index
        return np.arange(everyone)

    @property
    def pooled(self) -> Sitting:
        """The sitting in which one person stands for all with the same answers and prior."""
        return self._fewer or self

    @cached_property
    def _fewer(self) -> Sitting | None:
        if (count := int(self.alike.max(initial=-1)) + 1) == len(self.persons):
            return None
        first = representatives(self.alike, count)
        own = {"persons": self.persons[first], "population": self.population[first]}
        weight = np.bincount(self.alike, self.frequency)
        return replace(self, answers=self.answers.of(first), weight=weight, sampled=False, **own)

    def copies(self) -> tuple[Array, Array]:
        """Whom to draw for, and each one's weight. A frequency stands for that many persons, whose
        draws must be independent."""
        count = np.ones(self.weight.size, np.intp)
        if not self.sampled:
            count = np.ceil(self.weight - 1e-9).clip(1).astype(np.intp)
        return np.repeat(np.arange(count.size), count), np.repeat(self.weight / count, count)

    def expanded(self) -> Sitting:
        """The sitting of those copies."""
        (person, weight), answers = self.copies(), self.answers
        if person.size == len(self.persons):
            return self
        count = np.bincount(person)
        times = count[answers.person]
        row = np.repeat(np.arange(times.size), times)
        copy = np.arange(row.size) - (times.cumsum() - times)[row]
        who = (count.cumsum() - count)[answers.person[row]] + copy
        answers = Answers(who, answers.item[row], answers.y[row], answers.n_items[person])
        own = {"persons": self.persons[person], "population": self.population[person]}
        return replace(self, answers=answers, weight=weight, **own)

    def require(self, statistic: str, *, one_trait: bool = False, categories: bool = False) -> None:
        """Refuse, by its name, a statistic that this model does not have."""
        require_independence(self.hidden, statistic)
        if one_trait and self.dims > 1:
            reason = f"it needs one trait, and there are {self.dims}"
        elif categories and self.items.family.counts:
            reason = "counts have no highest category"
        else:
            return
        raise GlmmirtError(f"{statistic} is not defined for this model: {reason}.")

    def wide(self, statistic: str, blank: Any = np.nan) -> tuple[Array, Array]:
        """Persons x items: the responses in the type of `blank`, and their cells or -1."""
        shape = len(self.persons), len(self.labels.items)
        cell = np.full(shape, -1, np.min_scalar_type(-self.item.size - 1))
        at = self.answers.person * cell.shape[1]
        at += self.by_answer[0]
        y = np.full(cell.shape, blank)
        y.ravel()[at], cell.ravel()[at] = self.answers.y, self.answers.item
        if np.count_nonzero(cell >= 0) < self.answers.y.size:
            raise GlmmirtError(f"{statistic} is not defined where a person answers an item twice.")
        return y, cell


def require_independence(hidden: tuple[str, ...], statistic: str) -> None:
    """Refuse a statistic if any random term ties a person's responses together, given theta."""
    if hidden:
        raise GlmmirtError(
            f"{statistic} is not defined for this model: responses are not independent given "
            f"theta, because of {hidden[0]}."
        )


def finite(given: Any, name: str) -> Array:
    """An argument as an array of finite numbers."""
    try:
        values = np.array(given, float)
    except (TypeError, ValueError):
        values = np.array(np.nan)
    if not np.isfinite(values).all():
        raise GlmmirtError(f"{name} must hold finite numbers.")
    return values
