"""Response patterns: their likelihoods and posteriors, and how often each is expected.

expected count of y = sum_p w_p integral P(y | theta, p's items) p_p(theta) dtheta,

over the persons p who answered the same items as y does.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse, special

from glmmirt.arrays import Array, dense, distinct_rows
from glmmirt.errors import GlmmirtError
from glmmirt.likelihood.grid import Grid, Unsuitable
from glmmirt.limits import MAX_PATTERN_WORK
from glmmirt.measurement.evidence import Evidence
from glmmirt.measurement.items import Answers
from glmmirt.measurement.priors import Priors, log_density
from glmmirt.measurement.scores import modes
from glmmirt.measurement.shape import NORMAL
from glmmirt.measurement.sitting import Sitting

MOST_PAIRS = 50_000_000  # answers of all patterns, under each version of the items
NAME = "The table of patterns"


def log_likelihood(sitting: Sitting, theta: Array) -> Array:
    """That of the one person, with all constants, at these abilities (dimensions x abilities)."""
    evidence = Evidence.of(sitting.items, sitting.answers)
    parts = np.array_split(theta, 1 + theta.shape[1] * evidence.y.size // 1_000_000, axis=1)
    return np.concatenate([evidence.loglik(part)[:, 0] for part in parts]) - _constants(evidence)


def _constants(evidence: Evidence) -> Array:
    return evidence.counts @ (special.gammaln(evidence.y + 1) * evidence.items.family.counts)


def log_posterior(sitting: Sitting, theta: Array) -> Array:
    """The log of the one person's posterior density."""
    priors, dims = Priors.of(sitting), sitting.dims
    if priors.singular:
        raise GlmmirtError("The posterior has no density: a trait has no variance of its own.")
    precision = priors.precision[0]
    departure = None if priors.shape.density is None else log_density(priors.shape, "The posterior")

    def joint(at: Array) -> Array:
        centred = at - sitting.mean
        value = log_likelihood(sitting, at) - (centred * (precision @ centred)).sum(0) / 2
        if departure is not None:
            value += departure(np.clip(centred[0] * precision[0, 0] ** 0.5, *departure.x[[0, -1]]))
        return value

    # The nodes follow the posterior, which may be far narrower than the prior, and far from it.
    mode, rows = (
        modes(replace(sitting, shape=NORMAL), "MAP")[0],
        Evidence.of(sitting.items, sitting.answers).rows,
    )
    information = rows.outer(rows.items.family.information(rows.channels(mode)))[0]
    root = np.linalg.cholesky(np.linalg.inv(information + precision))
    sharpness, reach = {1: (12.0, 20.0), 2: (3.0, 5.0), 3: (2.0, 2.0)}.get(dims, (1.0, 1.2))
    try:
        grid = Grid.covering(np.full(dims, sharpness), 0, sd=reach)
    except Unsuitable:
        raise GlmmirtError(f"The posterior would need too many nodes for {dims} traits.") from None
    volume = grid.log_weight + ((grid.z**2).sum(0) + dims * np.log(2 * np.pi)) / 2
    total = special.logsumexp(joint(mode + root @ grid.z) + volume) + np.log(np.diag(root)).sum()
    return joint(theta) - total


def pattern_counts(sitting: Sitting) -> tuple[pd.MultiIndex, Array, Array, Array]:
    """The distinct patterns, which of them each person has, and observed and expected counts."""
    sitting.require(NAME)
    y, cell = sitting.wide(NAME)
    pattern, first = distinct_rows(np.nan_to_num(y, nan=-1))
    form, first_of_form = distinct_rows(cell)  # persons of one form took the same cells
    taken = distinct_rows(cell >= 0)[0]
    pairs = pd.DataFrame({"taken": taken[first], "pattern": np.arange(first.size)})
    forms = pd.DataFrame({"taken": taken[first_of_form], "form": np.arange(first_of_form.size)})
    count, priors = np.bincount(pairs["taken"]) @ np.bincount(forms["taken"]), Priors.of(sitting)
    if count * y.shape[1] > MOST_PAIRS:
        raise GlmmirtError(f"{NAME} is too large: the items' parameters differ by person.")
    nodes, weights = priors.nodes(sitting.items, NAME, (cell >= 0).sum(1).max())
    if count * nodes.shape[1] > MAX_PATTERN_WORK:
        raise GlmmirtError(
            f"{NAME} is too large: {count:,} patterns, counting each version of the items, at "
            f"{nodes.shape[1]:,} nodes. The limit on their product is {MAX_PATTERN_WORK:,}."
        )
    # In the order of the forms, so that the pairs of a block share one small table.
    of_pattern, of_form = forms.merge(pairs)[["pattern", "form"]].to_numpy().T
    cells = cell[first_of_form[of_form]]
    pair, item = np.nonzero(cells >= 0)
    answers = Answers(pair, cells[pair, item], y[first[of_pattern[pair]], item], of_form * 0)
    evidence = Evidence.of(sitting.items, answers)

    weight = sitting.weight * (sitting.population >= 0)
    shape = first_of_form.size, len(priors.mean)
    members = sparse.csr_array((weight, (form, sitting.population.clip(0))), shape)

    def expected(block: Evidence, rows: slice) -> Array:
        likelihood = np.exp(block.loglik(nodes) - _constants(block))
        used, which = np.unique(of_form[rows], return_inverse=True)
        return np.einsum("np,pn->p", likelihood, dense(members[used] @ weights)[which])

    counts = evidence.by_blocks(expected, 4_000_000 // nodes.shape[1])
    shown = np.flatnonzero((cell >= 0).any(0)) if (cell >= 0).any() else np.arange(y.shape[1])
    index = pd.MultiIndex.from_arrays(
        [pd.array(y[first, j], "Int64") for j in shown], names=sitting.labels.items[shown]
    )
    return index, pattern, np.bincount(pattern, weight), np.bincount(of_pattern, counts)
