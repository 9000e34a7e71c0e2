"""Rows to evaluate a fit on, and the random terms to condition on there."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from glmmirt.arrays import Array, by_rows
from glmmirt.data.frames import as_frame
from glmmirt.data.table import Table
from glmmirt.errors import GlmmirtError, listing, nearest
from glmmirt.families import ABSENT
from glmmirt.formula.design import Design, Outer
from glmmirt.formula.model import name
from glmmirt.formula.pieces import BASE, Target
from glmmirt.formula.random_terms import RandomTerm
from glmmirt.formula.sample import Partition, Sample, group_name
from glmmirt.formula.syntax import Node, parse_expression
from glmmirt.formula.terms import expand
from glmmirt.likelihood.quadratic import Form
from glmmirt.results.solution import Solution

INFINITE = ABSENT / 4  # stands in for an infinite predictor, well inside any absent threshold

Lookup = Callable[[slice], Array]  # a value in each of these rows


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
    for own in map(str, names):
        if own not in groups:
            raise GlmmirtError(f"The model has no grouping '{own}'.{nearest(own, groups)}")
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


def unreadable(design: Design, table: Table, among: Array) -> Iterator[tuple[Node, Array]]:
    """Each variable that is undefined in some of the marked rows, or has a level there that the
    fit never met, and those rows."""
    vocabulary = design.sample.vocabulary

    def refused(node: Node, rows: Array) -> list[int]:
        # Only evaluating an expression, such as factor(g, labels = ...), tells what it accepts.
        try:
            Sample(table, rows, vocabulary).values(node)
        except GlmmirtError:
            halves = np.array_split(rows, 2)
            return [*rows] if rows.size == 1 else [k for own in halves for k in refused(node, own)]
        return []

    for node in dict.fromkeys(design.nodes()):
        rows = np.flatnonzero(among & complete_rows(table, [node]))
        alike = Sample(table, rows, vocabulary).units(tuple(map(name, node.columns)))
        if rows.size and (found := refused(node, first := rows[alike.first])):
            yield node, rows[np.isin(first, found)[alike.index]]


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


def _looked_up(parts: list[tuple[Array, Partition]]) -> Lookup:
    """The sum of values that are each constant within some sets of rows."""
    return lambda rows: reduce(np.add, (values.take(sets.index[rows]) for values, sets in parts))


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

    @property
    def design(self) -> Design:
        """The fit's model."""
        return self.solution.compiled.design

    def predictor(self, target: Target) -> Lookup:
        """One of the model's linear predictors, with the given effects."""
        design, sample, fixed = self.design, self.sample, self.design.pieces(target)
        nodes = [node for node in design.offsets.get(target, ()) if isinstance(node, Node)]
        cells = sample.cells([*(node for piece in fixed for node in piece.nodes), *nodes])
        parts = [(design.form(target, sample, cells.first, {})(self.phi), cells)]
        for term, place in self.given.items():
            if pieces := [piece for piece in term.pieces if piece.target == target]:
                own = sample.units(term.group).split(*sample.codes(term.nodes))
                forms = [
                    place.form(term, p, p.form(sample, own.first), sample, own.first)
                    for p in pieces
                ]
                parts.append((Form.sum(forms, own.count)(self.phi), own))
        return _looked_up([part for part in parts if part[0].any()] or parts[:1])

    def _extras(self) -> list[Lookup]:
        design, sample = self.design, self.sample
        if not design.family.extras:
            return []
        units = (sample.units(term.group) for term in self.given if not term.additive)
        cells = sample.cells(design.extra_nodes(self.given)).split(*(u.codes for u in units))
        values = [form(self.phi) for form in design.extras(sample, cells.first, self.given)]
        for channel in design.logistic:
            values[channel - 1] = special.expit(values[channel - 1])
        return [_looked_up([(own, cells)]) for own in values]

    def each(self, work: Callable[[slice, list[Array]], Array]) -> Array:
        """`work(rows, channels)` on blocks of rows, joined along the last axis. The channels are
        eta and the family's extras."""
        base, extras = self.predictor(BASE), self._extras()
        traits = [
            [self.predictor(Target(kind, trait)) for kind in ("slope", "trait")]
            for trait in self.design.traits
        ]
        infinite = (
            self.solution.infinite_sign(self.sample) if self.solution.direction.any() else None
        )

        def block(rows: slice) -> Array:
            eta = sum((slope(rows) * trait(rows) for slope, trait in traits), base(rows))
            if infinite is not None:
                eta = np.where(infinite[rows] == 0, eta, infinite[rows] * INFINITE)
            return work(rows, [eta, *(extra(rows) for extra in extras)])

        return by_rows(block, self.sample.size, 1 + len(extras))

    def channels(self) -> list[Array]:
        """The channels of all rows."""
        return list(self.each(lambda _, x: np.array(x)))

    def labelled(self, values: Array, columns: Iterable[Any] | None = None) -> Any:
        """Values for the sample's rows as a Series or frame, missing in the incomplete rows."""
        table = (
            pd.Series(values, copy=False)
            if columns is None
            else pd.DataFrame(values, columns=columns, copy=False)
        )
        if len(self.index) > self.sample.size:
            table = table.set_axis(self.sample.rows).reindex(range(len(self.index)))
        return table.set_axis(self.index.copy())
