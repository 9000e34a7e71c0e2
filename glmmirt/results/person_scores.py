"""A fit's persons: posterior means that respect covariates, groups and clusters."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.arrays import Array, representatives
from glmmirt.errors import GlmmirtError, listing
from glmmirt.estimators.effects import posterior_means
from glmmirt.estimators.paths import Data, item_terms
from glmmirt.formula.compiler import open_table, person_copies
from glmmirt.formula.response import Observed
from glmmirt.formula.sample import Sample
from glmmirt.formula.syntax import Node
from glmmirt.results.prediction import require_known, separated_push
from glmmirt.results.solution import Solution
from glmmirt.threads import one_core


@dataclass(frozen=True)
class Persons:
    """Everyone in some data, in the data's order, and the rows to score them by."""

    labels: pd.Index
    data: Data
    position: Array  # in `labels`, of each of the sample's persons
    n_items: Array

    def spread(self, values: Array) -> Array:
        """Values for the sample's persons, on the last axis, as values for everyone."""
        out = np.full((*values.shape[:-1], len(self.labels)), np.nan)
        out[..., self.position] = values
        return out


def persons_of(solution: Solution, data: Any) -> Persons:
    """The fit's persons, or those of new data. One without answers has a row of no weight."""
    compiled, design = solution.compiled, solution.compiled.design
    person = design.roles.person
    if person is None or not compiled.dimensions.all:
        raise GlmmirtError("Scores need a trait: a random term for persons, such as (1 | id).")
    table = (
        design.sample.table if data is None else open_table(data, design.model, compiled.request)
    )
    vocabulary = design.sample.vocabulary

    def rows_with(nodes: list[Node]) -> Array:
        complete = table.complete(column for node in nodes for column in node.columns)
        return np.ones(table.rows, bool) if complete is None else complete

    def sample_of(rows: Array) -> Sample:
        if data is None and rows.sum() == design.sample.size and rows[design.sample.rows].all():
            return design.sample
        return Sample(table, None if rows.all() else np.flatnonzero(rows), vocabulary)

    named = rows_with(list(person))
    usable = named & rows_with(design.model.variables + design.nodes())
    answered = usable & rows_with([design.model.response])
    if data is None and design.response.weights:
        answered &= table[design.response.weights].codes >= 0
    if not usable.any():
        raise GlmmirtError(
            "No row has a person and all the model's variables, so none can be scored."
        )
    everyone = sample_of(named)
    units = everyone.units(person)
    who = np.full(table.rows, -1)
    who[named] = units.index
    n_items = np.bincount(who[answered], minlength=units.count)
    idle = np.flatnonzero(usable & (n_items[who] == 0))
    if data is None:  # one whose group has no answers at all has no prior
        idle = idle[_seen(solution, idle)]
    rows = answered.copy()
    rows[idle[np.unique(who[idle], return_index=True)[1]]] = True
    sample = sample_of(rows)
    observed = _responses(solution, sample, answered[rows])

    known = item_terms(compiled)
    require_known(solution, sample, known)
    order = np.argsort(units.first)
    own = sample.units(person)
    position = np.argsort(order)[who[rows][representatives(own.index, own.count)]]
    copies = person_copies(compiled.request, design.roles, sample)
    clustered = any(term.side == "cluster" for term in design.terms)
    effects = solution.modes.of(known) if known else None
    scored = Data(sample, observed, copies if clustered else None, known, effects)
    return Persons(everyone.labels(person)[order], scored, position, n_items[order])


def _seen(solution: Solution, rows: Array) -> Array:
    """Which of these rows of the fit's table have only levels that the fit has."""
    sample, seen = solution.compiled.design.sample, np.ones(rows.size, bool)
    for node in solution.compiled.design.nodes() if rows.size else ():
        for name in node.columns if sample.variable(node).levels else ():
            column = sample.table[name]
            seen &= column.values.isin(sample.column(name).values)[column.codes[rows]]
    return seen


def _responses(solution: Solution, sample: Sample, answered: Array) -> Observed:
    """The sample's responses. Rows without one, and those that tell nothing, get no weight."""
    compiled, design = solution.compiled, solution.compiled.design
    if sample is design.sample:
        return compiled.fitted
    rows, y, weights = np.arange(sample.size), np.zeros(sample.size), answered * 1.0
    if answered.any():
        read = design.response.read(
            sample if answered.all() else sample.take(np.flatnonzero(answered))
        )
        y[answered], weights[answered] = read.y, 1.0 if read.weights is None else read.weights
    ignored = ~answered | (separated_push(solution, sample, rows) != 0)
    if design.thresholds is not None:
        sets = design.thresholds.set_of(sample, rows)
        counts = design.thresholds.counts
        ignored |= ((counts > 0).sum(1) == 1)[sets]
        binary = (np.array(design.thresholds.kinds) == "binomial")[sets]
        if (unseen := ~ignored & ~binary & (counts[sets, y.astype(np.intp)] == 0)).any():
            labels = design.response.codings["ordered"].labels
            item = design.roles.item
            where = (
                ""
                if item is None
                else f" to {listing(sample.labels((item,))[np.unique(sample.units((item,)).index[unseen])])}"
            )
            raise GlmmirtError(
                f"The response {listing(labels[int(k)] for k in np.unique(y[unseen]))}{where} did "
                "not occur in the fit's data, so the fit gives it no probability."
            )
        y = np.where(ignored & ~binary, counts.argmax(1)[sets], y)
    return Observed(y, None if (weights == 1).all() else weights).ignoring(ignored)


def eap(solution: Solution, persons: Persons) -> tuple[Array, Array]:
    """The posterior mean and SD of each dimension for each person."""
    compiled, dimensions, sample = (
        solution.compiled,
        solution.compiled.dimensions,
        persons.data.sample,
    )
    with one_core():
        effects, path = posterior_means(
            replace(compiled, priors=[]), solution.estimate.x, persons.data
        )
    assert compiled.design.roles.person is not None
    rows, pieces = (
        sample.units(compiled.design.roles.person).first,
        set(dimensions.along) - path.shifted,
    )
    mean, variance = [], []
    for d in range(len(dimensions.all)):
        form = dimensions.theta(d, sample, rows, effects.places, pieces).matrix(effects.phi.size)
        mean.append(form @ effects.phi)
        variance.append((form * (form @ effects.covariance)).sum(1))
    return persons.spread(np.array(mean)), persons.spread(np.sqrt(np.maximum(variance, 0)))
