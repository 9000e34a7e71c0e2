"""Answers in groups of like ability: the observed curves, and Yen's chi-square on them.

A group's expected count of a category is the sum of its persons' probabilities, each at the
person's own ability. With several traits, that is measured along the item's slopes.

A plausible value has the same joint distribution with the answers as the true ability, so only
then is the statistic chi-square. At estimates it rejects most items of a true model.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pandas as pd

from glmmirt.arguments import whole
from glmmirt.arrays import Array, sum_by
from glmmirt.measurement.checks.chi_square import p_value
from glmmirt.measurement.checks.estimated import Estimated
from glmmirt.measurement.checks.pooling import pearson
from glmmirt.measurement.checks.residuals import Residuals
from glmmirt.measurement.sitting import Sitting

MOST_GROUPS = 1000


class Grouped:
    """`observed` and `expected` are items x groups x categories; `n` and `theta` lack the last."""

    sitting: Sitting
    observed: Array
    expected: Array
    n: Array
    theta: Array
    possible: Array  # items x categories
    drawn: bool  # whether the abilities are plausible values

    def __init__(self, residuals: Residuals, groups: int) -> None:
        groups = whole(groups, "groups", 2, MOST_GROUPS)
        self.sitting, self.drawn = residuals.sitting, residuals.drawn
        items, shape = self.sitting.items, (len(self.sitting.labels.items), groups)
        size, of_rows = shape[0] * groups, _groups(residuals, groups)

        def sums(rows: slice) -> Array:
            """For each item and group: of ability, of each probability, and of each response."""
            (theta, group), weight = of_rows(rows), residuals.weight[rows]
            p = items.family.probabilities(residuals.channels(rows))
            index, y = residuals.item[rows] * groups + group, residuals.y[rows].astype(np.intp)
            seen = np.bincount(y * size + index, weight, size * len(p)).reshape(-1, size)
            return np.r_[sum_by(index, np.r_[theta[None], p] * weight, size), seen]

        total = residuals.total(sums, size).T.reshape(*shape, -1)
        self.expected, self.observed = np.split(total[..., 1:], 2, axis=2)
        self.n = self.observed.sum(2)
        self.theta = total[..., 0] / np.maximum(self.n, 1e-300)
        self.possible = sum_by(self.sitting.item, self.sitting.items.possible, shape[0]).T > 0

    def table(self) -> pd.DataFrame:
        """A row for each item, group with persons, and possible category."""
        item, group, category = at = np.nonzero((self.n > 1e-9)[..., None] & self.possible[:, None])
        n = self.n[item, group]
        return pd.DataFrame(
            {
                "item": self.sitting.labels.items[item],
                "group": group + 1,
                "theta": self.theta[item, group],
                "category": category,
                "n": n,
                "observed": self.observed[at] / n,
                "expected": self.expected[at] / n,
            }
        )

    def chi_square(self, estimated: Estimated) -> dict[str, Array]:
        """Columns by item."""
        tables = zip(self.observed, self.expected, self.possible, strict=True)
        statistic, free = np.array([pearson(o[:, kept], e[:, kept]) for o, e, kept in tables]).T
        df = np.maximum(free - estimated.by_item(self.sitting), 0).astype(int)
        statistic[df == 0] = np.nan
        tested = {"x2_p": p_value(statistic, df)} if self.drawn else {}
        return {"x2": statistic, "x2_df": df} | tested


def _groups(residuals: Residuals, groups: int) -> Callable[[slice], tuple[Array, Array]]:
    """A function from some of the answers to their abilities and groups."""
    sitting, person = residuals.sitting, residuals.person
    if sitting.dims == 1:
        answered = np.bincount(person, minlength=len(sitting.persons)) > 0
        theta = np.where(answered, residuals.theta[0], 0)
        group = _quantile(theta, sitting.frequency * answered, groups)
        return lambda rows: (theta.take(person[rows]), group.take(person[rows]))
    direction = sum_by(sitting.item, sitting.items.slopes, len(sitting.labels.items))
    direction /= np.maximum(np.linalg.norm(direction, axis=0), 1e-300)
    theta = (direction[:, residuals.item] * residuals.theta[:, person]).sum(0)
    group, order = np.zeros(theta.size, np.intp), np.argsort(residuals.item)
    for rows in np.split(order, np.flatnonzero(np.diff(residuals.item[order])) + 1):
        group[rows] = _quantile(theta[rows], residuals.weight[rows], groups)
    return lambda rows: (theta[rows], group[rows])


def _quantile(theta: Array, weight: Array, groups: int) -> Array:
    """Groups of about equal weight. Abilities that differ only by rounding stay together."""
    index = np.unique(theta.round(8), return_inverse=True)[1]
    mass = np.bincount(index, weight)
    middle = (mass.cumsum() - mass / 2) / mass.sum()
    return np.minimum((middle * groups).astype(np.intp), groups - 1)[index]
