"""A fit's persons: posterior means and modes that respect covariates, groups and clusters."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.arrays import Array, inverse
from glmmirt.data.table import Table
from glmmirt.errors import GlmmirtError, listing
from glmmirt.estimators.effects import joint_modes, posterior_means
from glmmirt.estimators.paths import Data, Path, item_terms
from glmmirt.families.family import ORDINAL
from glmmirt.formula.compiler import open_table, person_copies
from glmmirt.formula.response import Observed
from glmmirt.formula.sample import Group, Sample
from glmmirt.results.rows import complete_rows, require_known, unreadable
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


def require_persons(solution: Solution) -> Group:
    """The grouping of those who can be scored."""
    person = solution.compiled.design.roles.person
    if person is None or not solution.compiled.dimensions.all:
        raise GlmmirtError("Scores need a trait: a random term for persons, such as (1 | id).")
    return person


def persons_of(solution: Solution, data: Any) -> Persons:
    """The fit's persons, or those of new data. One without answers has a row of no weight."""
    person, design = require_persons(solution), solution.compiled.design
    if data is None:
        table, complete = design.sample.table, design.sample.rows is None
    else:
        table = open_table(data, design.model, solution.compiled.request)
        needed = [*person, *design.model.variables, *design.nodes(), design.model.response]
        complete = bool(complete_rows(table, needed).all() and table.rows)
    if not complete:
        return _with_gaps(solution, table, person)
    sample = _sample(solution, table, every := np.ones(table.rows, bool))
    labels, position = _in_data_order(sample, person)
    n_items = np.bincount(sample.units(person).index)[inverse(position)]
    return Persons(labels, _to_score(solution, sample, every), position, n_items)


def _with_gaps(solution: Solution, table: Table, person: Group) -> Persons:
    """The same for a table with incomplete rows, which takes twice as long."""
    design = solution.compiled.design
    own = table is design.sample.table
    named = complete_rows(table, person)
    usable = named & complete_rows(table, design.model.variables + design.nodes())
    answered = usable & complete_rows(table, [design.model.response])
    if own and design.response.weights:
        answered &= table[design.response.weights].codes >= 0
    if not usable.any():
        raise GlmmirtError("No row has a person and all the model's variables, so none is scored.")

    everyone, who = _sample(solution, table, named), np.full(table.rows, -1)
    labels, position = _in_data_order(everyone, person)
    who[everyone.rows] = position[everyone.units(person).index]
    if own:
        fitted = np.bincount(who[design.sample.rows], minlength=len(labels)) > 0
        left_out = usable & (answered | ~fitted[who])  # other rows without an answer are not used
        left_out[design.sample.rows] = False
        usable &= ~_unseen(solution, left_out)
        answered &= usable
    n_items = np.bincount(who[answered], minlength=len(labels))
    idle = np.flatnonzero(usable & (n_items[who] == 0))
    rows = answered.copy()
    rows[idle[np.unique(who[idle], return_index=True)[1]]] = True
    sample = _sample(solution, table, rows)
    position = who[rows][sample.units(person).first]
    return Persons(labels, _to_score(solution, sample, answered[rows]), position, n_items)


def _sample(solution: Solution, table: Table, chosen: Array) -> Sample:
    """The chosen rows: the fit's own sample where possible, since it has been read already."""
    own = solution.compiled.design.sample
    if table is own.table and chosen.sum() == own.size and chosen[own.rows].all():
        return own
    return Sample(table, None if chosen.all() else np.flatnonzero(chosen), own.vocabulary)


def _in_data_order(sample: Sample, person: Group) -> tuple[pd.Index, Array]:
    """The persons as they first appear, and the position there of each of the sample's."""
    order = np.argsort(sample.units(person).first, kind="stable")
    return sample.labels(person)[order], inverse(order)


def _to_score(solution: Solution, sample: Sample, answered: Array) -> Data:
    """The rows to integrate over, with the effects of random items at their modes."""
    compiled, design = solution.compiled, solution.compiled.design
    observed, known = _responses(solution, sample, answered), item_terms(compiled)
    require_known(solution, sample, known)
    # A person's weight bears on scores only through what it says about a cluster.
    clustered = any(term.side == "cluster" for term in design.terms)
    copies = person_copies(compiled.request, design.roles, sample) if clustered else None
    return Data(sample, observed, copies, known, solution.modes.of(known) if known else None)


def _unseen(solution: Solution, left_out: Array) -> Array:
    """Which of these rows of the fit's table have a value, or a random item, that it cannot use."""
    design, unseen = solution.compiled.design, np.zeros(left_out.size, bool)
    if not left_out.any():
        return unseen
    for _, rows in unreadable(design, design.sample.table, left_out):
        unseen[rows] = True
    sample = _sample(solution, design.sample.table, left_out)
    for term in item_terms(solution.compiled):
        new = solution.modes.places[term].units(term, sample, np.arange(sample.size)) < 0
        unseen[left_out] |= new
    return unseen


def _responses(solution: Solution, sample: Sample, answered: Array) -> Observed:
    """The sample's responses. Rows without one, and those that tell nothing, get no weight."""
    compiled, design = solution.compiled, solution.compiled.design
    if sample is design.sample:
        return compiled.fitted
    y, weights = np.zeros(sample.size), answered.astype(float)
    if answered.any():
        with_answers = sample if answered.all() else sample.take(np.flatnonzero(answered))
        read = design.response.read(with_answers)
        y[answered] = read.y
        weights[answered] = 1.0 if read.weights is None else read.weights
    ignored = ~answered | (solution.infinite_sign(sample) != 0)
    if design.thresholds is not None:
        sets = design.thresholds.set_of(sample, np.arange(sample.size))
        occurred = design.thresholds.counts > 0
        ordinal = np.isin(design.thresholds.kinds, ORDINAL)[sets]
        ignored |= ordinal & (occurred.sum(1) == 1)[sets]
        unseen = ordinal & ~ignored & ~occurred[sets, y.astype(np.intp)]
        if unseen.any():
            raise _unseen_response(solution, sample, y, unseen)
    return Observed(y, None if (weights == 1).all() else weights).ignoring(ignored)


def _unseen_response(solution: Solution, sample: Sample, y: Array, rows: Array) -> GlmmirtError:
    design = solution.compiled.design
    labels = design.response.codings["ordered"].labels
    text = listing(labels[int(k)] for k in np.unique(y[rows]))
    if design.roles.item is not None and sample.has(item := (design.roles.item,)):
        text += f" to {listing(sample.labels(item)[np.unique(sample.units(item).index[rows])])}"
    return GlmmirtError(
        f"The response {text} did not occur in the fit's data, so the fit gives it no probability."
    )


def needs_joint_scores(solution: Solution, method: str) -> bool:
    """Whether scores need the fit's own integrators, and not only each person's items and prior."""
    compiled = solution.compiled
    if method in ("ML", "WLE"):
        return False
    if method == "EAP" and (len(compiled.dimensions.all) > 1 or solution.shape.density is not None):
        return True  # they exploit the structure of bifactor models and of latent regressions
    known, own = item_terms(compiled), compiled.dimensions.own
    shared = any(p not in own for t in compiled.design.terms if t not in known for p in t.pieces)
    return shared or solution.weighted or compiled.design.roles.item is None


def joint_scores(
    solution: Solution, persons: Persons, method: str, rotation: Array | None = None
) -> tuple[Array, Array]:
    """EAP or MAP, with its error, of each dimension for each person, after any rotation W.

    MAP is the joint mode of the persons' and the clusters' effects, as in lme4.
    """
    if method == "MAP" and solution.shape.density is not None:
        raise GlmmirtError("The MAP score of this model needs a normal trait, not density=.")
    compiled, sample = replace(solution.compiled, priors=[]), persons.data.sample
    with one_core():
        if method == "MAP":
            effects, path = (
                joint_modes(compiled, solution.estimate.x, persons.data),
                Path("laplace"),
            )
        else:
            effects, path = posterior_means(compiled, solution.estimate.x, persons.data)
    dimensions, rows = compiled.dimensions, sample.units(require_persons(solution)).first
    pieces = set(dimensions.along) - path.shifted  # the effects include the shifted ones already
    forms = [
        dimensions.theta(d, sample, rows, effects.places, pieces).matrix(effects.phi.size)
        for d in range(len(dimensions.all))
    ]
    if rotation is not None:
        inverse = np.linalg.inv(rotation)
        forms = [sum(form * w for form, w in zip(forms, row, strict=True)) for row in inverse]
    mean, variance = [], []
    for form in forms:
        mean.append(form @ effects.phi)
        variance.append((form * (form @ effects.covariance)).sum(1))
    return persons.spread(np.array(mean)), persons.spread(np.sqrt(np.maximum(variance, 0)))
