"""Persons' log-likelihoods as functions of ability, with the items taken as known.

An outcome is a cell and a response to it. With N the persons x outcomes matrix of counts,

    log L_p(theta) = sum_o N_po log P(o | theta),

so abilities that all persons share cost one table and one matrix product.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from glmmirt.arrays import Array, Matrix, shares
from glmmirt.families import Family, Point
from glmmirt.families.links import Logit
from glmmirt.families.point import Channels
from glmmirt.measurement.items import Answers, Items
from glmmirt.threads import in_parallel, one_core

BLOCK_PERSONS = 4096
BLOCK_OUTCOMES = 20_000  # more arise only where items vary by person, so blocks share few


@dataclass(frozen=True)
class Evidence:
    """What some persons answered."""

    items: Items  # one for each outcome
    y: Array  # of each outcome
    counts: Matrix  # persons x outcomes

    @classmethod
    def of(cls, items: Items, answers: Answers) -> Evidence:
        """Count the answers by outcome."""
        item, y, counts = answers.tally
        return cls(items.take(item), y, counts)

    def __len__(self) -> int:
        return int(self.counts.shape[0])

    def take(self, persons: Array | slice) -> Evidence:
        """Some of the persons."""
        counts = self.counts[persons]
        if not sparse.issparse(counts):
            return Evidence(self.items, self.y, counts.astype(float, copy=False))
        used = np.flatnonzero(np.bincount(counts.indices, minlength=self.y.size))
        if used.size == self.y.size:
            return Evidence(self.items, self.y, counts)
        return Evidence(self.items.take(used), self.y[used], counts[:, used])

    def blocks(self, most: int = BLOCK_PERSONS) -> list[slice]:
        """Slices of persons whose tables stay small."""
        if self.y.size > BLOCK_OUTCOMES:
            most = min(most, BLOCK_OUTCOMES * len(self) // self.y.size)
        return shares(len(self), most)

    def by_blocks(
        self, work: Callable[[Evidence, slice], Array], most: int = BLOCK_PERSONS
    ) -> Array:
        """The results of `work` on blocks of persons, joined on the last axis."""
        with one_core():
            found = in_parallel(lambda rows: work(self.take(rows), rows), self.blocks(most))
            return np.concatenate(list(found), axis=-1)

    def table(self, nodes: Array) -> Point:
        """Outcomes x nodes, at abilities that all share (dimensions x nodes)."""
        return self.items.family.at(self.y[:, None], self.items.channels(nodes))

    def loglik(self, nodes: Array) -> Array:
        """Nodes x persons, without the log y! of counts."""
        return self.total(self.table(nodes).log_prob)

    def total(self, table: Array) -> Array:
        """Outcomes x nodes -> nodes x persons: each person's sum over their answers."""
        if sparse.issparse(self.counts):
            return np.ascontiguousarray((self.counts @ table).T)
        return table.T @ self.counts.T

    @cached_property
    def rows(self) -> Rows:
        """The same answers, for abilities that differ by person."""
        counts = sparse.coo_array(self.counts)
        items, y = self.items.take(counts.col), self.y[counts.col]
        adder = counts.data, (counts.row, np.arange(counts.nnz))
        return Rows(items, y, counts.row, sparse.csr_array(adder, (len(self), counts.nnz)))


@dataclass(frozen=True)
class Rows:
    """A row for each person and outcome."""

    items: Items
    y: Array
    person: Array
    adder: Matrix  # persons x rows

    @cached_property
    def _loadings(self) -> Matrix:
        """Rows x (dimensions x persons). An item often loads on few of the traits."""
        dims, persons = len(self.items.slopes), self.adder.shape[0]
        column = self.person[:, None] + persons * np.arange(dims)
        entries = self.items.slopes.T.flatten(), column.ravel(), dims * np.arange(self.y.size + 1)
        matrix = sparse.csr_array(entries, (self.y.size, dims * persons))
        matrix.eliminate_zeros()
        return matrix

    def along(self, theta: Array) -> Array:
        """Each row's slopes times its person's vector (dimensions x persons)."""
        return self._loadings @ theta.ravel()

    def channels(self, theta: Array) -> list[Array]:
        """The family's channels, at each person's own ability."""
        return [self.along(theta) + self.items.offset, *self.items.extras]

    def loglik(self, theta: Array) -> Array:
        """Each person's, without the log y! of counts."""
        return self.adder @ self.items.family.at(self.y, self.channels(theta)).log_prob

    def gradient(self, in_eta: Array) -> Array:
        """Persons x dimensions: sums of this value times the slopes."""
        return self.adder @ (self.items.slopes * in_eta).T

    def outer(self, in_eta: Array) -> Array:
        """Persons x dimensions x dimensions: sums of this value times the slopes' products."""
        return np.stack([self.gradient(in_eta * slope) for slope in self.items.slopes], axis=1)


def warm_terms(family: Family, x: Channels) -> tuple[Array, Array]:
    """Warm's I = sum P'^2 / P and J = sum P' P'' / P over a response's values, in eta."""
    if family.counts:
        mean = np.exp(np.minimum(x[0], 200))
        return mean, mean
    if family.logistic:
        density = family.information(x)
        return density, density * Logit(x[0]).slope
    information = skew = np.zeros(())
    for point in family.categories(x):
        score = point.score(0)
        slope = np.exp(point.log_prob) * score
        information = information + slope * score
        skew = skew + slope * (score * score - point.curvature(0, 0))
    return information, skew
