"""Posterior predictive checks: statistics T of the data, beside those of replicates.

Each replicate has one draw's parameters and random items, fresh persons and clusters, and the
data's covariates and gaps. p = P(T(replicate) > T(data)) + P(T(replicate) = T(data)) / 2.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.arrays import Array, combine
from glmmirt.errors import GlmmirtError
from glmmirt.estimators.paths import Path
from glmmirt.measurement.scores import tails_of
from glmmirt.results.drawn_persons import given_items, persons_and_copies, phi_of
from glmmirt.results.solution import Solution
from glmmirt.seeds import generator_for

WHAT = "A posterior predictive check"
EXTREME = 0.025  # in either tail


@dataclass(frozen=True, eq=False, repr=False)
class PredictiveChecks:
    """Each frame has `observed`, the replicates' `mean`, `lower` and `upper`, and `p`.

    Attributes
    ----------
    item_means : DataFrame
        By item, with categories counted from 0.
    total_scores : DataFrame
        The number of persons with each sum of the answers that they gave.
    odds_ratios : DataFrame
        By pair of items, with 0.5 added to each cell. An ordinal item is cut nearest its median.
    total_scores_p : float
        That of Pearson's distance of all the totals' counts from the replicates' means.
    """

    item_means: pd.DataFrame
    total_scores: pd.DataFrame
    odds_ratios: pd.DataFrame
    total_scores_p: float
    nsim: int

    def __repr__(self) -> str:
        lines = [f"Posterior predictive checks on {self.nsim:,} replicates"]
        for name in ("item_means", "total_scores", "odds_ratios"):
            p = getattr(self, name)["p"]
            extreme = ((p < EXTREME) | (p > 1 - EXTREME)).sum()
            lines.append(f"{name:>13}: {extreme} of {p.size} p outside [{EXTREME}, {1 - EXTREME}]")
        return "\n".join([*lines, f"The total scores as a whole: p = {self.total_scores_p:.3f}"])


class _Statistics:
    """Functions of the responses in given rows. A row's `person` counts copies apart."""

    def __init__(self, person: Array, item: Array, items: int, y: Array, highest: int) -> None:
        self.person, self.item = person, item
        self.answered = np.zeros((person.max() + 1, items))
        self.answered[person, item] = 1
        if self.answered.sum() < y.size:
            raise GlmmirtError(f"{WHAT} is not defined where a person answers an item twice.")
        self.counts, self.both = self.answered.sum(0), self.answered.T @ self.answered
        self.pairs = np.nonzero(np.triu(self.both, 1))
        self.size = int(self.answered.sum(1).max()) * highest + 1
        above = [np.bincount(item, y > k, items) for k in range(highest)]
        self.cut = np.abs(np.array(above) - self.counts / 2).argmin(0)[item]

    def __call__(self, y: Array) -> tuple[Array, Array, Array]:
        means = np.bincount(self.item, y, self.counts.size) / self.counts
        totals = np.bincount(np.bincount(self.person, y).astype(np.intp), minlength=self.size)
        high = np.zeros_like(self.answered)
        high[self.person, self.item] = y > self.cut
        together, margin = (high.T @ high)[self.pairs], high.T @ self.answered
        first, second = margin[self.pairs] - together, margin.T[self.pairs] - together
        neither = self.both[self.pairs] - together - first - second
        return means, totals, (together + 0.5) * (neither + 0.5) / ((first + 0.5) * (second + 0.5))


def _replicates(
    solution: Solution, row: Array, person: Array, nsim: int, rng: np.random.Generator
) -> Iterator[Array]:
    """Responses in these rows of the fit. Those that separation sets aside stay as they are."""
    posterior, compiled = solution.sampled(WHAT), solution.compiled
    objective = given_items(solution, Path("laplace"))
    problem, levels = objective.integrator.problem, []
    for level in (*problem.nested, *problem.crossed):
        codes = [(level.unit[row], level.count)]
        codes += [(person, int(person.max()) + 1)] * (level.copies is not None)
        levels.append((*combine(codes, row.size), level.dims))
    cell, first = problem.cell[row], problem.first_loading
    aside = False if compiled.separation is None else compiled.separation.rows[row]
    for draw in np.resize(posterior.thinned(nsim), nsim):
        x = problem.channels(phi_of(objective, posterior, draw))[:, cell]
        u = np.vstack([rng.normal(size=(dims, count))[:, unit] for unit, count, dims in levels])
        y = problem.family.draw([x[0] + (x[first:] * u).sum(0), *x[1:first]], rng)
        yield np.where(aside, compiled.observed.y[row], y)


def _require_single_answers(solution: Solution) -> None:
    compiled, design = solution.compiled, solution.compiled.design
    if design.roles.item is None:
        raise GlmmirtError(f"{WHAT} needs to know the items. Give item=.")
    if design.family.counts or compiled.observed.weights is not None:
        raise GlmmirtError(f"{WHAT} needs binary or ordinal answers, without trials or weights=.")
    if design.density is not None:
        raise GlmmirtError(f"{WHAT} needs a normal trait, not density=.")


def _p(replicated: Array, observed: Array) -> Array:
    return ((replicated > observed).mean(0) + (replicated >= observed).mean(0)) / 2


def predictive_checks(solution: Solution, nsim: int, seed: Any, level: float) -> PredictiveChecks:
    """The three checks, on `nsim` replicates."""
    solution.sampled("posterior_predictive()")
    rng, tails = generator_for(nsim, "nsim", 2, seed), tails_of(level)
    _require_single_answers(solution)
    design, (persons, copies) = solution.compiled.design, persons_and_copies(solution, WHAT)
    assert design.roles.item is not None
    times = copies[persons.index]
    row = np.repeat(np.arange(times.size), times)
    copy = np.arange(row.size) - (times.cumsum() - times)[row]
    person = (copies.cumsum() - copies)[persons.index[row]] + copy
    items, order = (
        design.sample.units((design.roles.item,)),
        design.sample.data_order(design.roles.item),
    )
    names, y = design.sample.labels((design.roles.item,))[order], solution.compiled.observed.y[row]
    item = np.argsort(order)[items.index[row]]
    statistics = _Statistics(person, item, items.count, y, max(int(y.max()), 1))

    observed = statistics(y)
    found = map(statistics, _replicates(solution, row, person, nsim, rng))
    replicated = [np.array(own) for own in zip(*found, strict=True)]
    indices = (
        names,
        pd.RangeIndex(statistics.size, name="total"),
        pd.MultiIndex.from_arrays([names[k] for k in statistics.pairs], names=["item1", "item2"]),
    )
    means, totals, ratios = (
        pd.DataFrame(
            {"observed": seen, "mean": own.mean(0)}
            | dict(zip(("lower", "upper"), np.quantile(own, tails, axis=0), strict=True))
            | {"p": _p(own, seen)},
            index,
        )
        for seen, own, index in zip(observed, replicated, indices, strict=True)
    )
    # The data count towards the means, so that they and the replicates are treated alike.
    counts = np.vstack([observed[1], replicated[1]])
    occurs = counts.any(0)
    expected = counts[:, occurs].mean(0)
    distance = ((counts[:, occurs] - expected) ** 2 / expected).sum(1)
    overall = float(_p(distance[1:], distance[0]))
    return PredictiveChecks(means, totals[occurs], ratios, overall, nsim)
