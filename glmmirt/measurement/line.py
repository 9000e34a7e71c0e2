"""Posteriors of one normal trait, on evenly spaced nodes that all persons share.

A bound on the information gives the nodes' spacing h, so one pass is enough. A draw is a node plus
triangular noise on (-h, h), with the node chosen by the weights w - (second differences of w) / 12.
That takes back what the noise adds: the first three moments are the posterior's, and the
distribution function is within 0.001 of it.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import accumulate

import numpy as np

from glmmirt.arrays import Array, by_rows, grouped
from glmmirt.likelihood.grid import Grid, Unsuitable, normalise
from glmmirt.measurement.evidence import Evidence
from glmmirt.measurement.priors import Priors, peak_information, steepness
from glmmirt.measurement.sitting import Sitting

MOST_NODES = 3000
FINER = 1.8  # the nodes for draws, beside those for moments

Summary = Callable[[Array, Array, slice], Array]  # of nodes, weights (nodes x persons), and persons


def _posteriors(sitting: Sitting, summary: Summary, finer: float = 1.0) -> Array:
    """The summaries of blocks of persons, joined on the last axis. Raises `Unsuitable`."""
    priors, normal = Priors.of(sitting), sitting.shape.density is None
    if sitting.dims > 1 or not normal or sitting.items.family.counts or priors.singular:
        raise Unsuitable
    evidence = Evidence.of(sitting.items, sitting.answers)
    mean, precision = sitting.mean[0], priors.precision[:, 0, 0]
    unit, items, answers = precision.max() ** -0.5, sitting.items, sitting.answers
    peaks = items.slopes[0] ** 2 * peak_information(items)
    information = np.bincount(answers.person, peaks.take(answers.item)).max(initial=0)
    steepest = steepness(evidence.items).max(initial=0)
    sharpness = np.array([max(np.sqrt(information + precision.max()), steepest)]) * unit * finer
    centre = mean.mean()

    def of_block(block: Evidence, rows: slice, widening: float = 1.0) -> Array:
        sd = widening * precision.min() ** -0.5
        z = unit * Grid.covering(sharpness, 1, (mean[None] - centre) / unit, sd / unit).z[0]
        if z.size > MOST_NODES:
            raise Unsuitable
        joint, own = block.loglik(centre + z[None]), sitting.population[rows]
        if mean.size == 1:
            joint -= (precision * z * z / 2)[:, None]
        else:
            natural = np.array([(mean[own] - centre) * precision[own], precision[own]])
            joint += np.c_[z, -z * z / 2] @ natural
        normalise(joint.T)
        if joint[[0, -1]].max() > 1e-7:  # answers far from what the prior expects
            return of_block(block, rows, 1.5 * widening)
        return summary(centre + z, joint, rows)

    return evidence.by_blocks(of_block)


def moments(sitting: Sitting) -> Array:
    """The posterior means and SDs: 2 x 1 x persons."""

    def summary(theta: Array, weights: Array, _: slice) -> Array:
        z = theta - theta.mean()
        first, second = np.array([z, z * z]) @ weights
        return np.array([[theta.mean() + first], [np.sqrt(np.maximum(second - first**2, 0))]])

    return _posteriors(sitting, summary)


def draws(sitting: Sitting, count: int, rng: np.random.Generator) -> Array:
    """Independent draws: count x persons."""
    pooled, group = sitting.pooled, sitting.alike
    order = grouped(group, len(pooled.persons))
    group, seed = group[order], int(rng.integers(2**63))

    def summary(theta: Array, weights: Array, rows: slice) -> Array:
        nodes, width = weights.shape
        first, last = np.searchsorted(group, [rows.start, rows.stop])
        below = weights[:-1] - weights[1:]  # becomes the sum of the altered weights up to each node
        below /= 12
        for row, total in zip(below, accumulate(weights), strict=False):
            row += total
        below[-1] = np.inf

        def draw(members: slice) -> Array:
            source = np.random.default_rng([seed, first + members.start])
            at = np.tile(group[first:last][members] - rows.start, (count, 1))
            share, up, down = source.random((3, *at.shape))
            for step in width << np.arange(nodes.bit_length())[::-1]:  # bisection, for all at once
                at += step * (below.take(at + (step - width), mode="clip") <= share)
            return theta[0] + (theta[1] - theta[0]) * (at // width + up - down)

        return by_rows(draw, last - first, count)

    found = np.empty((count, group.size))
    found[:, order] = _posteriors(pooled, summary, FINER)
    return found
