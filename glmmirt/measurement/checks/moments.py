"""The first two moments of a stratum's answers: their residuals, covariance and derivatives.

A moment is a function of one item, or the product y_j y_k of two. Given theta, items are
independent, so two moments covary only through an item j that they share:

    Cov(m, m') = Cov(E[m | theta], E[m' | theta]) + sum_j E[g_jm g_jm']
                 + [m = m' = y_j y_k] E[v_j v_k],

where g_jm = E[m | theta, y_j] - E[m | theta] and v_j = Var(y_j | theta). The derivative of E[m] in
a parameter of item j is E[g_jm score_j].
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from scipy.linalg import blas

from glmmirt.arrays import Array, dense, representatives, row_blocks
from glmmirt.measurement.checks.estimated import Estimated
from glmmirt.measurement.checks.strata import Stratum
from glmmirt.measurement.sitting import Sitting

FEWEST_ANSWERS = 10  # behind a moment
STEP = 1e-4  # of central differences in the population's parameters


class Moments:
    """Of single items first: each category's share with `by_category`, or else the mean."""

    def __init__(self, stratum: Stratum, by_category: bool) -> None:
        self.stratum, self.seen = stratum, stratum.y >= 0
        together = (self.seen.T * stratum.weight) @ self.seen
        enough = together >= FEWEST_ANSWERS
        self.first, self.second = np.nonzero(np.triu(enough, 1))
        self.values = values = np.arange(float(stratum.sizes.max()))
        if by_category:
            wanted = (values > 0) & (values < stratum.sizes[:, None]) & enough.diagonal()[:, None]
            self.owner, category = np.nonzero(wanted)
            self.functions = np.eye(values.size)[category]  # single moments x categories
        else:
            self.owner = np.flatnonzero(enough.diagonal())
            self.functions = np.tile(values, (self.owner.size, 1))
        self.n = np.r_[together[self.owner, self.owner], together[self.first, self.second]]
        self.nodes = stratum.nodes(4)
        self.p = stratum.probabilities(self.nodes.theta)
        self.mean = np.tensordot(values, self.p, 1)
        self.variance = ((values[:, None, None] - self.mean) ** 2 * self.p).sum(0)

    def _expected(self, p: Array, weight: Array) -> Array:
        mean = np.tensordot(self.values, p, 1)
        single = (self.functions * (p @ weight).T[self.owner]).sum(1)
        return np.r_[single, (mean * weight @ mean.T)[self.first, self.second]]

    def residuals(self) -> Array:
        """Each moment's sum over those who answered its items, less its expectation."""
        weight, y = self.stratum.weight, self.stratum.y
        counts = np.array([weight @ (y == k) for k in range(self.values.size)])
        scores = np.maximum(y, 0).astype(float)
        single = (self.functions * counts.T[self.owner]).sum(1)
        observed = np.r_[single, (scores.T * weight @ scores)[self.first, self.second]]
        return observed - self.n * self._expected(self.p, self.nodes.weight)

    def correlations(self) -> Array:
        """The model's correlation of each pair's scores."""
        weight = self.nodes.weight
        centred = self.mean - (self.mean @ weight)[:, None]
        covariance = centred * weight @ centred.T
        sd = np.sqrt(covariance.diagonal() + self.variance @ weight)
        return (covariance / np.outer(sd, sd))[self.first, self.second]

    def _through(self, j: int) -> tuple[Array, Array]:
        """The moments that hold item j, and their g, as moments x categories x nodes."""
        single = np.flatnonzero(self.owner == j)
        pairs = np.flatnonzero((self.first == j) | (self.second == j))
        own, partner = self.functions[single], self.first[pairs] + self.second[pairs] - j
        g = [
            own[:, :, None] - (own @ self.p[:, j])[:, None],
            (self.values[:, None] - self.mean[j]) * self.mean[partner, None],
        ]
        return np.r_[single, self.owner.size + pairs], np.concatenate(g)

    def covariance(self) -> Array:
        """That of the residuals. Only the lower triangle is filled, in LAPACK's order."""
        weight = self.nodes.weight
        total = _gram(self._given_theta(), self.n.size)
        for j in range(self.stratum.cell.size):
            moments, g = self._through(j)
            g = (g * np.sqrt(self.p[:, j] * weight)).reshape(moments.size, self.p[:, j].size)
            total[np.ix_(moments, moments)] += g @ g.T
        pairs = np.arange(self.owner.size, self.n.size)
        total[pairs, pairs] += (self.variance * weight @ self.variance.T)[self.first, self.second]
        # Two residuals covary through the persons who answered all the items of both.
        total *= self.n[0] if self.seen.all() else _gram(self._answered(), self.n.size)
        return total

    def _given_theta(self) -> Iterator[Array]:
        weight = self.nodes.weight
        expected = self._expected(self.p, weight)
        for block in row_blocks(weight.size, self.n.size):
            single = np.einsum("mk,kmq->mq", self.functions, self.p[:, self.owner, block])
            given = np.r_[single, self.mean[self.first, block] * self.mean[self.second, block]]
            yield (given - expected[:, None]) * np.sqrt(weight[block])

    def _answered(self) -> Iterator[Array]:
        persons = np.bincount(self.stratum.booklet, self.stratum.weight)
        booklets = self.seen[representatives(self.stratum.booklet, persons.size)]
        for block in row_blocks(persons.size, self.n.size):
            seen = booklets[block].T
            answered = np.r_[seen[self.owner], seen[self.first] & seen[self.second]]
            yield answered * np.sqrt(persons[block])

    def jacobian(self, estimated: Estimated) -> Array:
        """Of the expected sums, in the estimated parameters and then in those of the density."""
        stratum, theta = self.stratum, self.nodes.theta
        points = stratum.items.family.categories(stratum.items.channels(theta))
        extras = len(stratum.items.extras)
        scores = [
            stratum.ranked(np.array([point.score(c) for point in points])) * self.p
            for c in range(1 + extras)
        ]
        total = np.zeros((self.n.size, estimated.channels.shape[1] + estimated.density.size))
        for j in range(stratum.cell.size):
            moments, g = self._through(j)
            own = [score[:, j] for score in scores] + [scores[0][:, j] * trait for trait in theta]
            in_channels = np.tensordot(g, np.array(own) * self.nodes.weight, ((1, 2), (1, 2)))
            chain = dense(estimated.of_cells(stratum.sitting, stratum.cell[[j]]))
            total[moments, : chain.shape[1]] += in_channels @ chain
        for column, step, ends in _nudged(stratum.sitting, estimated):
            rules = map(self.nodes.of, ends)
            up, down = (self._expected(stratum.probabilities(at), w) for at, w in rules)
            total[:, column] += (up - down) / (2 * step)
        return total * self.n[:, None]


def _nudged(sitting: Sitting, estimated: Estimated) -> Iterator[tuple[int, float, list[Sitting]]]:
    """For each parameter of the population: a step, and the sitting that far up and down."""
    for column in np.flatnonzero(estimated.of_population).tolist():
        mean = dense(estimated.mean[:, [column]]).reshape(sitting.mean.shape)
        covariance = dense(estimated.covariance[:, [column]]).reshape(sitting.covariance.shape)
        size = max(abs(mean).max(), abs(covariance).max())  # covariates come in any unit
        steps = (STEP / size, -STEP / size)
        moved = [(sitting.mean + h * mean, sitting.covariance + h * covariance) for h in steps]
        yield column, steps[0], [replace(sitting, mean=m, covariance=c) for m, c in moved]
    for column, position in enumerate(estimated.density, estimated.channels.shape[1]):
        step = STEP * (np.arange(sitting.shape.phi.size) == position)
        shapes = [replace(sitting.shape, phi=sitting.shape.phi + h) for h in (step, -step)]
        yield column, STEP, [replace(sitting, shape=shape) for shape in shapes]


def _gram(blocks: Iterable[Array], size: int) -> Array:
    """The lower triangle of the sum of B B', with no second matrix of that size."""
    total = np.zeros((size, size), order="F")
    for block in blocks:
        total = blas.dsyrk(1.0, block.T, 1.0, total, trans=1, lower=1, overwrite_c=1)
    return total
