"""Andersen's test that the items are the same in several groups of persons:

LR = 2 (sum over groups of the group's own maximum - the common maximum)
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from glmmirt.arrays import Array
from glmmirt.errors import GlmmirtError
from glmmirt.estimators.cml.likelihood import Likelihood
from glmmirt.estimators.cml.model import Cells
from glmmirt.formula.compiler import Compiled


class Ratio(NamedTuple):
    """The statistic, its degrees of freedom, and the rows of the items that were left out."""

    lr: float
    df: int
    dropped: Array


def above_median(compiled: Compiled) -> Array:
    """Each row's group: 1 if its person's share of the possible score is above the median."""
    whole, design = Likelihood(compiled, Cells(compiled)), compiled.design
    span = whole.highest - whole.lowest
    share = (whole.totals - whole.lowest) / np.maximum(span, 1)
    median = np.quantile(share, 0.5, weights=whole.weights * (span > 0), method="inverted_cdf")
    return (share > median).astype(np.intp)[design.sample.units(design.roles.person or ()).index]


def likelihood_ratio(compiled: Compiled, x: Array, group: Array) -> Ratio:
    """The test for each row's `group`, which is -1 in rows to leave out."""
    cells, design = Cells(compiled), compiled.design
    item = design.sample.units((design.roles.item,)).index if design.roles.item else cells.index
    dropped = np.zeros(group.size, bool)
    while True:
        rows = (group >= 0) & ~dropped
        parts = [Likelihood(compiled, cells, rows & (group == g)) for g in np.unique(group[rows])]
        parts = [part for part in parts if part.informative.any()]
        if len(parts) < 2:
            raise GlmmirtError(
                "Andersen's test needs two or more groups with scores that are not extreme, on "
                "items whose categories occur in all of them."
            )
        whole = Likelihood(compiled, cells, rows)
        common, *own = (part.maximise(x[cells.own]) for part in [whole, *parts])
        # An estimate that is infinite in one group has no chi-squared theory.
        lacking = np.zeros(cells.count, bool)
        for part, found in zip(parts, own, strict=True):
            if found.rank < common.rank:
                unused = ((part.observed == 0) & cells.possible).any(1)
                lacking |= unused & part.observed.any(1)
        if not lacking.any():
            break
        dropped |= np.isin(item, item[lacking[cells.index]])
    df = sum(found.rank for found in own) - common.rank
    if df < 1:
        raise GlmmirtError("The groups share no free item parameter, so there is nothing to test.")
    return Ratio(max(2 * (sum(found.loglik for found in own) - common.loglik), 0.0), df, dropped)
