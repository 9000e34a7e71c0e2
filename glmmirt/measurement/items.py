"""Items as arrays: eta = offset + slopes . theta, and the family's extras."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.arrays import Array, Codes, Matrix, tabulated
from glmmirt.data.responses import Coding
from glmmirt.families import ABSENT, Family
from glmmirt.families.family import ORDINAL
from glmmirt.likelihood.patterns import outcomes
from glmmirt.likelihood.pooling import alike, as_codes, row_marks
from glmmirt.likelihood.problem import Level


@dataclass(frozen=True)
class Labels:
    """What the user calls the items, the traits, the responses and the columns of long data."""

    items: pd.Index
    traits: list[str]
    codings: Mapping[str, Coding] = field(default_factory=dict)  # "binary" and "ordered"
    columns: Mapping[str, str] = field(default_factory=dict)  # for "id", "item" and "resp"
    left_out: Collection[Any] = ()  # items of the fit whose answers say nothing of ability
    elsewhere: Collection[str] = ()  # items that `subset` dropped and an attribute still names

    def column(self, role: str) -> str:
        """The name of the column for "id", "item" or "resp"."""
        return self.columns.get(role, role)


@dataclass(frozen=True)
class Items:
    """The last axis of each array runs over items."""

    family: Family
    offset: Array
    extras: Array  # in the family's order
    slopes: Array  # dimensions x items

    def channels(self, theta: Array) -> list[Array]:
        """The family's channels, items x abilities, at `theta` (dimensions x abilities)."""
        return [self.offset[:, None] + self.slopes.T @ theta, *self.extras[:, :, None]]

    def paired(self, theta: Array) -> list[Array]:
        """The family's channels, with each item at its own ability (dimensions x items)."""
        return [self.offset + np.einsum("dr,dr->r", self.slopes, theta), *self.extras]

    def take(self, items: Array) -> Items:
        """Some of the items."""
        parts = (own.take(items, axis=-1) for own in (self.offset, self.extras, self.slopes))
        return Items(self.family, *parts)

    @property
    def kinds(self) -> Array:
        """The name of each item's distribution."""
        if len(self.family.kinds) == 1:
            return np.full(self.offset.size, self.family.kinds[0])
        return np.array(self.family.kinds)[self.extras[-1].real.astype(np.intp)]

    @property
    def ordinal(self) -> Array:
        """Which items have thresholds."""
        return np.isin(self.kinds, ORDINAL)

    @property
    def thresholds(self) -> Array:
        """Thresholds x items."""
        first = 2 * self.family.asymptotes
        return self.extras[first : first + self.family.thresholds]

    @property
    def possible(self) -> Array:
        """Categories x items: which responses can occur. Not for counts."""
        if not self.family.thresholds:
            return np.ones((2, self.offset.size), bool)
        tau, edge = self.thresholds.real, np.full((1, self.offset.size), ABSENT)
        rising = np.diff(np.r_[-edge, tau, edge], axis=0) > 0
        logits = -np.r_[0 * edge, tau].cumsum(0)
        reached = logits > logits.max(0) - ABSENT / 2
        binary = np.arange(len(logits))[:, None] < 2
        return np.select(
            [self.kinds == "cumulative", self.kinds == "adjacent"], [rising, reached], binary
        )


@dataclass(frozen=True)
class Answers:
    """Responses in long form."""

    person: Array
    item: Array
    y: Array
    n_items: Array  # of each person, with any answers that are left out for telling nothing

    @cached_property
    def tally(self) -> tuple[Array, Array, Matrix]:
        """The item and the response of each outcome, and the counts of persons x outcomes."""
        outcome, item, y = outcomes(self.item, self.y)
        return item, y, tabulated(self.person, outcome, (self.n_items.size, y.size))

    @cached_property
    def patterns(self) -> Codes:
        """The persons, numbered alike where their answers are."""
        persons = Level(self.person, self.n_items.size, 1)
        marks = row_marks((self.item, int(self.item.max(initial=0)) + 1), as_codes(self.y))
        return alike(persons, marks)

    def of(self, persons: Array) -> Answers:
        """Those of these persons, who are all different, numbered in this order."""
        position = np.full(self.n_items.size, -1)
        position[persons] = np.arange(persons.size)
        rows = np.flatnonzero((position >= 0)[self.person])
        return Answers(
            position[self.person[rows]], self.item[rows], self.y[rows], self.n_items[persons]
        )
