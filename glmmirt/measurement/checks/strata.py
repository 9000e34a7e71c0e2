"""Persons whose answers can share a table, because their items have the same parameters.

Groups with their own distribution of ability are strata too. Where covariates make too many such
groups, a stratum's distribution is the mixture of its persons' priors. A booklet is a set of
answered items.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from glmmirt.arrays import Array, distinct_rows
from glmmirt.errors import GlmmirtError
from glmmirt.measurement.checks.nodes import Nodes
from glmmirt.measurement.items import Items
from glmmirt.measurement.sitting import Sitting

FEWEST_PERSONS = 50  # in a group or a booklet that gets its own table
MOST_GROUPS = 12
MOST_VERSIONS = 50  # of the items' parameters, among the persons of one group


@dataclass(frozen=True)
class Stratum:
    """Responses count an item's possible categories from 0, so an unused one leaves no gap."""

    sitting: Sitting
    cell: Array  # of each column
    y: Array  # persons x columns; -1 where there is no answer
    weight: Array
    population: Array

    @property
    def item(self) -> Array:
        """Each column's position among the items' labels."""
        return self.sitting.item[self.cell]

    @cached_property
    def items(self) -> Items:
        """The columns' parameters."""
        return self.sitting.items.take(self.cell)

    @cached_property
    def sizes(self) -> Array:
        """The number of each column's categories."""
        return self.items.possible.sum(0)

    def nodes(self, at_once: int) -> Nodes:
        """The persons' abilities, finely enough for this many items at once."""
        return Nodes(self.sitting, self.population, self.weight, self.items, at_once)

    def ranked(self, values: Array) -> Array:
        """Categories x columns x nodes, with the possible categories first and 0 after them."""
        possible = self.items.possible
        order = np.argsort(~possible, axis=0, kind="stable")[: self.sizes.max(), :, None]
        return np.take_along_axis(np.where(possible[:, :, None], values, 0), order, 0)

    def probabilities(self, theta: Array) -> Array:
        """Categories x columns x nodes."""
        return self.ranked(self.items.family.probabilities(self.items.channels(theta)))

    def take(self, persons: Array) -> Stratum:
        """Some of the persons, and the items that they answered."""
        y = self.y[persons]
        kept = (y >= 0).any(0)
        weight, population = self.weight[persons], self.population[persons]
        return replace(
            self, cell=self.cell[kept], y=y[:, kept], weight=weight, population=population
        )

    @cached_property
    def booklet(self) -> Array:
        """A number for each person's set of answered items."""
        seen = self.y >= 0
        return distinct_rows(np.packbits(seen[:, ~seen.all(0)], axis=1))[0]

    def booklets(self, rest: bool = False) -> list[Stratum]:
        """The booklets with enough persons, or the only one. With `rest`, all others as one."""
        if not self.booklet.any():
            return [self]
        large = np.bincount(self.booklet, self.weight) >= FEWEST_PERSONS
        chosen = [self.booklet == k for k in np.flatnonzero(large)]
        if rest and not large.all():
            chosen.append(~large[self.booklet])
        return [self.take(persons) for persons in chosen]

    @property
    def mixed(self) -> bool:
        """Whether the persons' priors differ."""
        return bool(np.ptp(self.population))


def strata(sitting: Sitting, statistic: str) -> list[Stratum]:
    """The persons who have answers and weight. `statistic` is for the wording of refusals."""
    sitting.require(statistic, categories=True)
    sitting = sitting.pooled
    codes, cell = sitting.wide(statistic, np.int8(-1))
    weight, possible = sitting.frequency, sitting.items.possible
    if not possible.all():
        codes = np.where(cell < 0, -1, (possible.cumsum(0, np.int8) - 1)[codes, cell])
    active = np.flatnonzero((codes.max(1) >= 0) & (weight > 1e-9))
    if not active.size:
        raise GlmmirtError(f"{statistic} needs answers, and there are none.")
    sizes = np.bincount(sitting.population[active], weight[active])
    groups = [active]
    if 1 < np.count_nonzero(sizes) <= MOST_GROUPS and sizes[sizes > 0].min() >= FEWEST_PERSONS:
        groups = [active[sitting.population[active] == p] for p in np.flatnonzero(sizes)]
    found, varied = [], np.unique(sitting.item).size < sitting.item.size
    for group in groups:
        versions = _versions(cell, group, statistic) if varied else [(group, cell[group].max(0))]
        for persons, version in versions:
            kept = version >= 0
            own = (
                codes.take(persons, 0).compress(kept, 1),
                weight[persons],
                sitting.population[persons],
            )
            found.append(Stratum(sitting, version[kept].astype(np.intp), *own))
    return found


def gather_booklets(found: list[Stratum], statistic: str) -> list[Stratum]:
    """Every stratum's booklets, for a statistic that needs whole patterns."""
    booklets = [booklet for stratum in found for booklet in stratum.booklets()]
    if not booklets:
        raise GlmmirtError(
            f"{statistic} is not defined for these data: it needs {FEWEST_PERSONS} persons who "
            "answered the same items."
        )
    return booklets


def _versions(cell: Array, persons: Array, statistic: str) -> Iterator[tuple[Array, Array]]:
    """Sets of persons who agree on each item's cell where they answered it, and those cells."""
    for _ in range(MOST_VERSIONS):
        own = cell[persons]
        version, agree = np.full(own.shape[1], -1), np.ones(persons.size, bool)
        top = own.max(0)
        if ((own == top) | (own < 0)).all():
            yield persons, top
            return
        # Growing from the fullest rows keeps a group's cells together when answers are missing.
        while (new := ((own >= 0) & (version < 0)).sum(1) * agree).any():
            shared = ((own >= 0) & (version >= 0)).sum(1)
            chosen = np.lexsort((new, shared, new > 0))[-1]
            version = np.maximum(version, own[chosen])
            agree &= ((own == version) | (own < 0) | (version < 0)).all(1)
        yield persons[agree], version
        persons = persons[~agree]
    raise GlmmirtError(
        f"{statistic} is not defined for this model: the items' parameters differ from person to "
        "person, so the answers share no table."
    )
