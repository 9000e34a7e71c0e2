"""New responses from a fitted model, in the coding of its data."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from glmmirt.arrays import Array
from glmmirt.errors import GlmmirtError
from glmmirt.families.family import ORDINAL
from glmmirt.formula.design import places
from glmmirt.formula.random_terms import RandomTerm
from glmmirt.likelihood.density import BINS
from glmmirt.results.rows import Rows

SMOOTH_POINTS = np.linspace(-7, 7, 1401)  # the values at which a smooth density is drawn


def simulate(rows: Rows, count: int, seed: Any) -> pd.DataFrame:
    """A column for each of `count` draws, with fresh effects for the terms that are not given."""
    if not isinstance(count, int | np.integer) or count < 1:
        raise GlmmirtError(f"nsim must be a whole number of at least 1, not {count!r}.")
    try:
        rng = np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise GlmmirtError(
            f"seed must be a whole number from 0, or a NumPy Generator, not {seed!r}."
        ) from None
    draws = {f"sim_{k + 1}": _as_answers(rows, _responses(rows, rng)) for k in range(count)}
    return pd.DataFrame(draws, rows.index.copy())


def _responses(rows: Rows, rng: np.random.Generator) -> Array:
    """Categories from 0, counts, or numbers of successes."""
    compiled = rows.solution.compiled
    fresh = [term for term in compiled.design.terms if term not in rows.given]
    phi = np.concatenate([rows.phi, *(_effects(rows, term, rng).ravel() for term in fresh)])
    given = {**rows.given, **places(fresh, rows.sample, rows.phi.size)[0]}
    channels = replace(rows, phi=phi, given=given).channels()
    return compiled.design.family.draw(channels, rng, compiled.observed.trials)


def _effects(rows: Rows, term: RandomTerm, rng: np.random.Generator) -> Array:
    """Units x columns."""
    design = rows.solution.compiled.design
    shape = rows.sample.units(term.group).count, len(term.columns)
    if design.density is None:
        u = rng.standard_normal(shape)
    else:
        z = BINS if design.density.kind == "histogram" else SMOOTH_POINTS
        u = rng.choice(z, shape, p=special.softmax(design.density.log_weights(rows.phi, z)[0]))
    return u @ design.factor(term, rows.solution.theta).T


def _as_answers(rows: Rows, y: Array) -> Any:
    """Categories as the labels, or numbers, that the data use for them."""
    compiled = rows.solution.compiled
    response = compiled.design.response
    if not response.codings or compiled.observed.trials is not None:
        return y
    binary, ordered = (
        response.codings[key].labels if key in response.codings else ()
        for key in ("binary", "ordered")
    )
    is_ordinal = np.isin(response.kinds, ORDINAL)[response.kind(rows.sample)]
    labels, position = np.array(binary + ordered, object), y + is_ordinal * len(binary)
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
