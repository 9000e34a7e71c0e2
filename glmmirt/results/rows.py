"""Rows to evaluate a fit on, and the random terms to condition on there."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from glmmirt.arrays import Array
from glmmirt.data.frames import as_frame
from glmmirt.data.table import Table
from glmmirt.errors import GlmmirtError, listing, nearest
from glmmirt.families import ABSENT
from glmmirt.formula.design import Outer
from glmmirt.formula.pieces import BASE, Target
from glmmirt.formula.random_terms import RandomTerm
from glmmirt.formula.sample import Sample, group_name
from glmmirt.formula.syntax import Node, parse_expression
from glmmirt.formula.terms import expand
from glmmirt.results.solution import Solution

INFINITE = ABSENT / 4  # stands in for an infinite predictor, well inside any absent threshold


def chosen_terms(solution: Solution, re_form: Any) -> list[RandomTerm]:
    """The terms to condition on: all for None, none for False or "NA", or those that are named."""
    terms = solution.compiled.design.terms
    if re_form is None or re_form is True:
        return terms
    if pd.api.types.is_scalar(re_form) and (pd.isna(re_form) or re_form in (False, "NA")):
        return []
    if isinstance(re_form, str) and ("~" in re_form or "|" in re_form):
        return _terms_of_formula(terms, re_form)
    names = list(re_form) if pd.api.types.is_list_like(re_form) else [re_form]
    groups = [group_name(term.group) for term in terms]
    for name in map(str, names):
        if name not in groups:
            raise GlmmirtError(f"The model has no grouping '{name}'.{nearest(name, groups)}")
    return [term for term, group in zip(terms, groups, strict=True) if group in names]


def _terms_of_formula(terms: list[RandomTerm], formula: str) -> list[RandomTerm]:
    chosen = []
    for bar in expand(parse_expression(formula.strip().removeprefix("~"))).bars:
        same = [t for t in terms if set(t.group) == set(bar.group) and t.bar.terms == bar.terms]
        if not same:
            raise bar.node.error("The model has no such random term.")
        chosen += same
    return chosen


def complete_rows(table: Table, nodes: Iterable[Node]) -> Array:
    """Which rows have a value for each of these variables."""
    columns = [column for node in nodes for column in node.columns]
    if "(offset)" in columns and "(offset)" not in table:
        raise GlmmirtError(
            "The fit's offset= was an array, so new data have none. Fit with a column's name there."
        )
    complete = table.complete(columns)
    return np.ones(table.rows, bool) if complete is None else complete


def require_known(
    solution: Solution, sample: Sample, terms: Collection[RandomTerm], hint: str = ""
) -> None:
    """Refuse levels of these terms that the fit has no effects for."""
    if sample is solution.compiled.design.sample:
        return
    for term in terms:
        new = solution.modes.places[term].units(term, sample, sample.units(term.group).first) < 0
        if new.any():
            labels = listing(map(repr, sample.labels(term.group)[new].tolist()))
            raise GlmmirtError(f"The fit has no {group_name(term.group)} {labels}.{hint}")


@dataclass(frozen=True)
class Rows:
    """The complete rows of some data, with the coefficients that hold the effects given there."""

    solution: Solution
    sample: Sample
    index: pd.Index  # of the result, which may have further rows that are incomplete
    phi: Array
    given: Outer

    @classmethod
    def own(cls, solution: Solution, terms: list[RandomTerm]) -> Rows:
        """The rows that the fit used."""
        sample = solution.compiled.design.sample
        index = sample.table.frame.index
        index = index if sample.rows is None else index[sample.rows]
        return cls(solution, sample, index, *solution.given(terms))

    @classmethod
    def new(cls, solution: Solution, data: Any, terms: list[RandomTerm], marginal: bool) -> Rows:
        """Other data. Terms that are neither given nor averaged over need no columns there."""
        design, table = solution.compiled.design, Table(as_frame(data))
        unused = [] if marginal else [term for term in design.terms if term not in terms]
        nodes = design.nodes(skip=[piece for term in unused for piece in term.pieces])
        complete = complete_rows(table, nodes + [node for term in terms for node in term.group])
        if not complete.any():
            raise GlmmirtError("No row of the data has all the model's variables.")
        rows = None if complete.all() else np.flatnonzero(complete)
        sample = Sample(table, rows, design.sample.vocabulary)
        return cls(solution, sample, table.frame.index, *solution.given(terms))

    def predictor(self, target: Target) -> Array:
        """One of the model's linear predictors, with the given effects."""
        design, rows = self.solution.compiled.design, np.arange(self.sample.size)
        return design.form(target, self.sample, rows, self.given)(self.phi)

    def channels(self) -> list[Array]:
        """eta and the family's extras."""
        design, rows = self.solution.compiled.design, np.arange(self.sample.size)
        eta = self.predictor(BASE)
        for name in design.traits:
            eta = eta + self.predictor(Target("slope", name)) * self.predictor(
                Target("trait", name)
            )
        infinite = self.solution.infinite_sign(self.sample)
        channels = [np.where(infinite == 0, eta, infinite * INFINITE)]
        channels += [form(self.phi) for form in design.extras(self.sample, rows, self.given)]
        for channel in design.logistic:
            channels[channel] = special.expit(channels[channel])
        return channels

    def labelled(self, values: Array, columns: Iterable[Any] | None = None) -> Any:
        """Values for the sample's rows as a Series or frame, missing in the incomplete rows."""
        table = pd.Series(values) if columns is None else pd.DataFrame(values, columns=columns)
        if len(self.index) > self.sample.size:
            table = table.set_axis(self.sample.rows).reindex(range(len(self.index)))
        return table.set_axis(self.index.copy())
