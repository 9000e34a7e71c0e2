"""Binary items' normal-ogive parameters from classical statistics, with no iteration.

With p the proportion correct and r the biserial correlation of item and total,

    a = r / sqrt(1 - r^2),    b = -Phi^-1(p) / r,    so that  -a b = Phi^-1(p) sqrt(1 + a^2).

Guessing weakens that correlation, so items with asymptotes take the upper-lower index as their a.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from glmmirt.arrays import Array
from glmmirt.formula.compiler import Compiled

LARGEST_R = 0.99  # a biserial correlation can pass 1, which has no slope


@dataclass(frozen=True)
class Statistics:
    """By the fit's units of items. A person's total is the mean of the answers given."""

    p: Array
    biserial: Array
    upper_lower: Callable[[], Array]

    def slopes(self, asymptotes: bool) -> Array:
        """a."""
        r = np.clip(self.biserial, -LARGEST_R, LARGEST_R)
        return self.upper_lower() if asymptotes else r / np.sqrt(1 - r * r)


def intercepts(p: Array, a: Array) -> Array:
    """-a b."""
    return special.ndtri(p) * np.sqrt(1 + a * a)


def thirds(total: Array, weight: Array) -> Array:
    """Each person's share in the lowest and the highest third. Equal totals share alike."""
    rank = np.unique(total.round(12), return_inverse=True)[1]
    mass = np.maximum(np.bincount(rank, weight), 1e-300)
    beyond = np.array([mass.cumsum() - mass, mass.sum() - mass.cumsum()])
    return np.clip((mass.sum() / 3 - beyond) / mass, 0, 1)[:, rank]


def statistics(compiled: Compiled, rows: slice | Array = slice(None)) -> Statistics:
    """The statistics of these rows. An item that they say nothing about has p = 0.5 and r = 0."""
    design, observed = compiled.design, compiled.fitted
    assert design.roles.person is not None
    assert design.roles.item is not None
    persons, items = (design.sample.units(g) for g in (design.roles.person, (design.roles.item,)))
    person, item, y = persons.index[rows], items.index[rows], observed.y[rows]
    counted = np.ones(y.size) if observed.weights is None else observed.weights[rows]
    weights = counted if compiled.copies is None else counted * compiled.copies[rows]
    answers = np.maximum(np.bincount(person, counted, persons.count), 1e-300)
    total = np.bincount(person, counted * y, persons.count) / answers

    def mean(values: Array, share: Array | float = 1.0) -> Array:
        own = weights * share
        sums = np.bincount(item, own * values, items.count)
        return sums / np.maximum(np.bincount(item, own, items.count), 1e-300)

    p, spread = mean(y), total[person] - mean(total[person])[item]
    p = np.where((p > 0) & (p < 1), p, 0.5)
    ordinate = np.exp(-(special.ndtri(p) ** 2) / 2) / np.sqrt(2 * np.pi)
    biserial = mean(y * spread) / np.sqrt(mean(spread**2) + 1e-20) / ordinate

    def upper_lower() -> Array:
        shares = thirds(total, np.bincount(person, weights, persons.count) / answers)
        lower, upper = (mean(y, share[person]) for share in shares)
        return upper - lower

    return Statistics(p, biserial, upper_lower)
