"""The conditional log-likelihood, with g the elementary symmetric functions of a person's cells:

    sum over responses of log p[cell, y]  -  sum over persons of log g[total]

Persons who met the same cells share a booklet, and count only through their totals.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from glmmirt.arrays import Array, dense, row_blocks, sum_by, summed
from glmmirt.errors import GlmmirtError
from glmmirt.estimators.cml.model import Cells
from glmmirt.estimators.estimate import FLAT
from glmmirt.estimators.optimizer import Metric, Search
from glmmirt.families.ordinal import score_range
from glmmirt.formula.compiler import Compiled
from glmmirt.formula.room import excess
from glmmirt.likelihood.symmetric import Symmetric
from glmmirt.progress import Progress

SETTLED = 1e-10  # a decrement at which a direction that runs off has no curvature left
RIDGE = 1e-8  # keeps steps finite in such directions
PAIR_BYTES = 100  # for each pair of one person's categories, in the steps and the information
SHIFT = 1e-5  # the share of a common shift's curvature that keeps a metric definite


@dataclass(frozen=True)
class Booklets:
    """Booklets of one length, and their persons."""

    cells: Array  # length x booklets
    counts: Array  # totals x booklets
    persons: Array
    booklet: Array  # of each of those persons


@dataclass(frozen=True)
class Maximum:
    """Where the search ended."""

    x: Array
    loglik: float
    decrement: float
    information: Array
    flat: Array  # directions without curvature, in columns

    @property
    def rank(self) -> int:
        """The number of parameters that were estimated."""
        return self.x.size - self.flat.shape[1]


class Likelihood:
    """That of the rows marked in `rows`, less persons whose total allows only one pattern."""

    def __init__(self, compiled: Compiled, cells: Cells, rows: Array | bool = True) -> None:
        design, fitted, self.cells = compiled.design, compiled.fitted, cells
        units = design.sample.units(design.roles.person or ())
        self.weights = np.ones(units.count)
        if compiled.copies is not None:
            self.weights = compiled.copies[units.first]
        counted = np.ones(fitted.y.size, bool) if fitted.weights is None else fitted.weights > 0
        self.rows = np.flatnonzero(counted & rows)
        person, cell, y = units.index[self.rows], cells.index[self.rows], fitted.y[self.rows]

        ends = score_range(cells.possible.T)
        self.lowest, self.highest = (np.bincount(person, e[cell], units.count) for e in ends)
        self.totals = np.bincount(person, y, units.count).astype(np.intp)
        lengths = np.bincount(person, minlength=units.count)
        self.informative = (self.lowest < self.totals) & (self.totals < self.highest)
        self.informative &= (lengths > 1) & (self.weights > 1e-12)

        kept = self.informative[person]
        self.rows, self._person, cell = self.rows[kept], person[kept], cell[kept]
        self._slot = cell * cells.categories + y[kept].astype(np.intp)
        self.observed = np.bincount(
            self._slot, self.weights[self._person], cells.possible.size
        ).reshape(cells.possible.shape)
        self.booklets = list(self._booklets(cell, lengths * self.informative))

    def _booklets(self, cell: Array, lengths: Array) -> Iterator[Booklets]:
        longest = int(lengths.max())
        if fault := excess(PAIR_BYTES * (longest * (self.cells.categories - 1)) ** 2):
            raise GlmmirtError(
                f"With {longest:,} responses from one person, method='cml' {fault} "
                "Check person=, or use method='mml'."
            )
        in_order = np.sort(self._person * self.cells.count + cell) % self.cells.count
        starts = np.cumsum(lengths) - lengths
        for length in np.unique(lengths[lengths > 0]).tolist():
            persons = np.flatnonzero(lengths == length)
            met = in_order[starts[persons, None] + np.arange(length)]
            keys = met.view(f"V{length * met.itemsize}").ravel()
            _, first, booklet = np.unique(keys, return_index=True, return_inverse=True)
            totals = length * (self.cells.categories - 1) + 1
            for block in row_blocks(first.size, totals**2, 500_000):
                here = (block.start <= booklet) & (booklet < block.stop)
                own, at = persons[here], booklet[here] - block.start
                shape = totals, block.stop - block.start
                counts = dense(summed(self.weights[own], self.totals[own], at, shape))
                yield Booklets(met[first[block]].T, counts, own, at)

    def _functions(self, log_p: Array) -> Iterator[tuple[Booklets, Symmetric]]:
        for booklets in self.booklets:
            yield booklets, Symmetric(log_p[booklets.cells].transpose(0, 2, 1))

    def __call__(self, x: Array) -> tuple[float, Array]:
        log_p, residual = self.cells.log_p(x), self.observed.astype(float)
        value = float(np.vdot(self.observed, log_p))
        for booklets, functions in self._functions(log_p):
            value -= float(np.vdot(booklets.counts, functions.log_gamma))
            expected = functions.expected(booklets.counts).transpose(1, 0, 2)
            flat = expected.reshape(self.cells.categories, -1)
            residual -= sum_by(booklets.cells.ravel(), flat, self.cells.count).T
        return value, residual[:, 1:].ravel() @ self.cells.contrasts

    def _moments(self, x: Array) -> Iterator[tuple[Booklets, Array, Array, Array]]:
        """`Symmetric.moments`, after each indicator's row among the contrasts."""
        top = self.cells.categories - 1
        for booklets, functions in self._functions(self.cells.log_p(x)):
            at = booklets.cells.T[:, :, None] * top + np.arange(top)
            yield booklets, at.reshape(len(at), -1), *functions.moments(booklets.counts)

    def information(self, x: Array) -> Array:
        """Minus the Hessian."""
        total = np.zeros((x.size, x.size))
        for _, at, _, covariance in self._moments(x):
            used, local = np.unique(at, return_inverse=True)
            local, contrasts = local.reshape(at.shape), self.cells.contrasts[used]
            row, column = np.broadcast_arrays(local[:, :, None], local[:, None])
            pooled = summed(covariance.ravel(), row.ravel(), column.ravel(), (used.size,) * 2)
            total += dense(contrasts.T @ pooled @ contrasts)
        return total

    def unit_scores(self, x: Array) -> Array:
        """Each person's weighted gradient."""
        contrasts, count = self.cells.contrasts, self.weights.size
        cell, y = np.divmod(self._slot, self.cells.categories)
        given = self._person[y > 0], (cell * (self.cells.categories - 1) + y - 1)[y > 0]
        shape = count, contrasts.shape[0]
        scores = dense(summed(np.ones(given[0].size), *given, shape) @ contrasts)
        for booklets, at, means, _ in self._moments(x):
            own, columns = booklets.persons, at[booklets.booklet]
            values = means[booklets.booklet, self.totals[own]].ravel()
            row = np.repeat(np.arange(own.size), at.shape[1])
            expected = summed(values, row, columns.ravel(), (own.size, shape[1]))
            scores[own] -= dense(expected @ contrasts)
        return scores * self.weights[:, None]

    def _multinomial(self, counts: Array) -> Array:
        """The information in these counts of categories, were all abilities equal."""
        contrasts, top = self.cells.contrasts, self.cells.categories - 1
        weighted = sparse.diags_array(counts[:, 1:].ravel()) @ contrasts
        sums = sparse.kron(sparse.eye_array(len(counts)), np.ones((1, top))).tocsr() @ weighted
        shares = sparse.diags_array(1 / np.maximum(counts.sum(1), 1e-300))
        known = dense(contrasts.T @ weighted - sums.T @ shares @ sums)
        # The common ability absorbs a shift of all cells, such as a covariate's distance from 0.
        k = np.arange(top + 1)
        centred = counts * (k - (shares @ counts @ k)[:, None])
        cross, variance = centred[:, 1:].ravel() @ contrasts, (centred @ k).sum()
        return known - (1 - SHIFT) * np.outer(cross, cross) / max(variance, 1e-300)

    def maximise(self, x: Array, progress: Progress | None = None) -> Maximum:
        """Climb in a cheap metric, and finish by Newton's method. The function is concave."""

        def function(x: Array) -> tuple[float, Array]:
            value, gradient = self(x)
            if progress is not None:
                progress(f"conditional log-likelihood {value:,.3f}")
            return value, gradient

        if not x.size:
            return Maximum(x, self(x)[0], 0.0, np.zeros((0, 0)), np.zeros((0, 0)))
        # Curvature is judged against that of one person's response in each category.
        size = float(np.median(self.weights[self.informative])) if self.rows.size else 1.0
        size = min(size, 1.0)
        unit = self._multinomial(size * self.cells.possible)
        unit[np.diag_indices_from(unit)] += 1e-10 * np.diag(unit) + (np.diag(unit) == 0)
        search = Search(function, stride=5 * np.sqrt(size * self.cells.count / np.diag(unit)))
        guide = Metric(self._multinomial(self.observed) + unit / 10)
        at = search.run(search.at(x), guide, SETTLED * size / 100, 60)
        for _ in range(50):
            information, start = self.information(at.x), at
            at = search.run(at, Metric(information + RIDGE * unit), SETTLED * size, 5)
            if at.x is start.x:
                break
        values, vectors = linalg.eigh(information, unit)
        return Maximum(at.x, at.value, at.decrement, information, vectors[:, values < FLAT])
