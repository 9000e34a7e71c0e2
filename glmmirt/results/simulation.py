"""New responses from a fitted model, in the coding of its data."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.arrays import Array
from glmmirt.families.family import ORDINAL
from glmmirt.formula.design import places
from glmmirt.formula.random_terms import RandomTerm
from glmmirt.results.rows import Rows
from glmmirt.seeds import generator_for


def simulate(rows: Rows, count: int, seed: Any) -> pd.DataFrame:
    """A column for each of `count` draws, with fresh effects for the terms that are not given."""
    rng = generator_for(count, "nsim", 1, seed)
    draws = {f"sim_{k + 1}": as_answers(rows, responses(rows, rng)) for k in range(count)}
    return pd.DataFrame(draws, rows.index.copy(), copy=False)


def with_fresh_effects(rows: Rows, rng: np.random.Generator) -> Rows:
    """The same rows, given a draw of every effect that was not given."""
    fresh = [term for term in rows.solution.compiled.design.terms if term not in rows.given]
    phi = np.concatenate([rows.phi, *(_effects(rows, term, rng).ravel() for term in fresh)])
    given = {**rows.given, **places(fresh, rows.sample, rows.phi.size)[0]}
    return replace(rows, phi=phi, given=given)


def responses(rows: Rows, rng: np.random.Generator) -> Array:
    """Categories from 0, counts, or numbers of successes."""
    family, trials = rows.design.family, rows.solution.compiled.observed.trials
    rows = with_fresh_effects(rows, rng)
    if family.counts or trials is not None:
        return family.draw(rows.channels(), rng, trials)
    share = rng.random(rows.sample.size)
    return rows.each(lambda own, x: family.quantile(x, share[own]))


def _effects(rows: Rows, term: RandomTerm, rng: np.random.Generator) -> Array:
    """Units x columns."""
    solution, size = rows.solution, (rows.sample.units(term.group).count, len(term.columns))
    factor = solution.compiled.design.factor(term, solution.theta)
    return solution.shape_of(term).draw(size, rng) @ factor.T


def as_answers(rows: Rows, y: Array, which: Array | slice = slice(None)) -> Any:
    """The categories of these rows as the labels, or numbers, that the data use for them."""
    compiled = rows.solution.compiled
    response = compiled.design.response
    if not response.codings or compiled.observed.trials is not None:
        return y
    binary, ordered = (
        response.codings[key].labels if key in response.codings else ()
        for key in ("binary", "ordered")
    )
    labels, position = np.array(binary + ordered, object), y
    if binary and ordered:
        position = (
            y + len(binary) * np.isin(response.kinds, ORDINAL)[response.kind(rows.sample)[which]]
        )
    if set(labels) == {"FALSE", "TRUE"}:
        return (labels == "TRUE")[position]
    if response.node.kind != "name":
        return labels[position]
    column = rows.sample.column(response.node.value)
    if column.values.dtype.kind in "iuf":
        labels = pd.to_numeric(labels)
    if column.categorical:  # the order of its levels says which are higher
        return pd.Categorical(labels[position], pd.unique(labels), column.ordered)
    return labels[position]
