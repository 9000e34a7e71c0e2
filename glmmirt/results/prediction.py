"""Predictions, given random effects or averaged over them.

Effects that are averaged over add a normal amount to eta, so whatever their number,

    E g(eta) = integral of g(eta0 + sd z) phi(z) dz,   sd^2 = sum over terms of |z' Lambda|^2.

A trait with an estimated density adds a second integral, over that density.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from glmmirt.arrays import Array, row_blocks
from glmmirt.errors import GlmmirtError, listing
from glmmirt.formula.design import Design
from glmmirt.formula.pieces import BASE, Target
from glmmirt.formula.random_terms import RandomTerm
from glmmirt.likelihood.quadratic import Form
from glmmirt.measurement.shape import NORMAL, Shape
from glmmirt.results.rows import INFINITE, Rows


def predict(rows: Rows, kind: str, marginal: bool) -> Any:
    """The predictor, the mean response, or each category's probability."""
    design = rows.solution.compiled.design
    family = design.family
    kinds = ("link", "response") if family.counts else ("link", "response", "probability")
    if kind not in kinds:
        raise GlmmirtError(f"type must be one of {listing(kinds)}, not {kind!r}.")
    if kind == "link":
        return rows.labelled(rows.each(lambda _, x: _unbounded(x[0])))

    def outcome(x: list[Array]) -> Array:
        with np.errstate(over="ignore"):  # a count's mean may be infinite at extreme covariates
            return family.probabilities(x) if kind == "probability" else family.mean(x)[None]

    if not marginal:
        values = rows.each(lambda _, x: outcome(x))
    elif family.counts and design.density is None:  # the mean of a lognormal
        values = outcome([rows.channels()[0] + _spread(rows)[0] ** 2 / 2])
    else:
        values = _averaged(rows.solution.shape, outcome, rows.channels(), *_spread(rows))
    if kind == "response":
        return rows.labelled(values[0])
    return rows.labelled(values.T, _categories(design, len(values)))


def _unbounded(eta: Array) -> Array:
    return np.where(np.abs(eta) == INFINITE, np.copysign(np.inf, eta), eta)


def _categories(design: Design, count: int) -> Sequence[Any]:
    """The response's labels, or positions where binary and ordinal items label them differently."""
    codings = list(design.response.codings.values())
    return codings[0].labels if len(codings) == 1 else range(count)


def _spread(rows: Rows) -> tuple[Array, Array]:
    """Of the effects that are not given, or are of new levels: the SD that the normal ones add to
    eta, and the loading, with its sign, of one that has an estimated density."""
    design, every = rows.solution.compiled.design, np.arange(rows.sample.size)
    variance, loading = np.zeros((2, every.size))
    for term in design.terms:
        unknown = np.ones(every.size, bool)
        if term in rows.given:
            unknown = rows.given[term].units(term, rows.sample, every) < 0
        if not unknown.any():
            continue
        loadings = term_loadings(rows, term) * unknown[:, None]
        if rows.solution.shape_of(term).density is None:
            variance += (loadings**2).sum(1)
        else:
            loading += loadings.sum(1)  # a row meets only one such effect
    return np.sqrt(variance), loading


def term_loadings(rows: Rows, term: RandomTerm) -> Array:
    """Rows x effects: what each of a term's standardised effects adds to eta."""
    if not term.additive:
        raise GlmmirtError(
            f"Predictions cannot average over the slopes or asymptotes of {term.name}."
        )
    every, forms = np.arange(rows.sample.size), []
    for piece in term.pieces:
        z = term.columns_of(piece, piece.form(rows.sample, every))
        if piece.target != BASE:
            z = z.times(rows.predictor(Target("slope", piece.target.trait))(slice(None)))
        forms.append(z)
    factor = rows.solution.compiled.design.factor(term, rows.solution.theta)
    return Form.sum(forms, every.size).matrix(len(term.columns)) @ factor


def _nodes(shape: Shape, loading: Array) -> tuple[Array, Array]:
    if not loading.any():
        return np.zeros(1), np.ones(1)
    return shape.nodes(1 + 2 * np.abs(loading).max())


def _averaged(
    shape: Shape, outcome: Callable[[list[Array]], Array], x: list[Array], sd: Array, loading: Array
) -> Array:
    """The mean of `outcome` when eta has this spread. Rows that are alike are done once."""
    (z, of_z), (u, of_u) = _nodes(NORMAL, sd), _nodes(shape, loading)
    z, u, weights = z.repeat(u.size), np.tile(u, z.size), np.outer(of_z, of_u).ravel()
    distinct, position = np.unique(np.array([sd, loading, *x]), axis=1, return_inverse=True)
    means = []
    for block in row_blocks(distinct.shape[1], z.size):
        on_z, on_u, eta, *extras = distinct[:, block, None]
        means.append(outcome([eta + on_z * z + on_u * u, *extras]) @ weights)
    return np.hstack(means)[:, position.ravel()]
