"""A fit's model, widened for DIF. For item j and a person of focal group g,

    eta = (what the fit has) + gamma_jg + delta_jg theta,    theta ~ N(mean_g, covariance_g)

gamma is uniform DIF and delta non-uniform. The model is identified with all of them at 0, which is
the baseline, and they are then released, so that one likelihood serves every hypothesis.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.arrays import Array
from glmmirt.data.labels import label
from glmmirt.data.table import Column, Table
from glmmirt.errors import GlmmirtError, listing
from glmmirt.formula.alike import COPIES, alike_persons
from glmmirt.formula.compiler import Compiled, compile_model, identified
from glmmirt.formula.design import Design
from glmmirt.formula.model import name
from glmmirt.formula.parameters import CONSTANT, Parameters
from glmmirt.formula.sample import Sample, group_name
from glmmirt.formula.syntax import Node, parse_expression
from glmmirt.formula.terms import Terms
from glmmirt.formula.variables import Vocabulary
from glmmirt.likelihood.pooling import as_codes
from glmmirt.results.item_table import FittedItems
from glmmirt.results.solution import Solution
from glmmirt.results.solving import own_rows

GROUP = name("(group)")


@dataclass(frozen=True)
class DifModel:
    """The last two arrays run over the free parameters of `released`."""

    baseline: Compiled
    released: Compiled
    items: pd.Index
    groups: list[str]  # the reference first
    row_item: Array
    row_group: Array
    loads: Array  # dimensions x items: which slopes are not 0 by structure
    item: Array  # whose DIF each parameter is; -1 for the baseline's own
    uniform: Array

    @cached_property
    def answered(self) -> Array:
        """Items x groups: where there are responses."""
        found = np.zeros((len(self.items), len(self.groups)), bool)
        found[self.row_item, self.row_group] = True
        return found


def indicator(group: int, use: str = "dif") -> Node:
    """The added column that is 1 in a focal group."""
    return name(f"({use} {group})")


def dif_model(solution: Solution, group: str, reference: Any) -> DifModel:
    """Compile the model on the fit's rows whose group is known."""
    if not isinstance(group, str):
        raise GlmmirtError("group must be the name of a column of the fit's data.")
    compiled = _pooled(solution.compiled, group)
    old, request = compiled.design, compiled.request
    item, person = old.roles.item, old.roles.person
    if person is None or not compiled.dimensions.all:
        raise GlmmirtError("DIF needs a trait: a random term for persons, such as (1 | id).")
    if item is None:
        raise GlmmirtError("DIF needs to know the items. Fit the model with item=.")
    sample, keep, groups = _grouped(compiled, group, reference)
    factor = item if sample.variable(item).levels else parse_expression(f"factor({item.text})")
    levels = sample.variable(factor).levels or ()
    fitted = FittedItems(solution)
    if len(levels) < len(fitted.names):
        gone = [own for own in fitted.names if label(own) not in levels]
        raise GlmmirtError(f"Nobody whose {group} is known answered {listing(gone)}.")
    position = {label(own): j for j, own in enumerate(fitted.names)}
    of_level = np.array([position[level] for level in levels])
    loads = fitted.measurement()[0].slopes != 0
    loads |= any(hold.reason == "rotation" for hold in compiled.holds)  # arbitrary zeros
    sloped = _own_slopes(compiled, list(position), loads)

    focal, model = range(1, len(groups)), old.model
    terms = [(factor, indicator(g), *t) for t in [(), *((t,) for t in sloped)] for g in focal]
    base = _by_group(model.base, compiled, group, focal)
    traits = tuple((n, _by_group(t, compiled, group, focal)) for n, t in model.traits)
    model = replace(model, base=replace(base, terms=(*base.terms, *terms)), traits=traits)
    observed = compiled.observed.take(keep)
    link = old.family.link
    design = Design(model, old.roles, old.response, link, sample, observed, request.density)

    owner, uniform = np.full(len(design.names), -1), np.zeros(len(design.names), bool)
    zeros: dict[str, float] = {}
    for piece, start in design.start.items():
        if any(indicator(g) in piece.nodes for g in focal):
            own, zeros = start + np.arange(len(levels)), zeros | dict.fromkeys(piece.names, 0.0)
            allowed = sloped[name(piece.target.trait)][of_level] if piece.target.trait else True
            owner[own], uniform[own] = np.where(allowed, of_level, -1), not piece.target.trait

    # What was said of the persons' SD now holds for the reference group's.
    renamed = {f"sd({group_name(person)})": f"sd({group_name(person)}: {GROUP.text}0)"}
    fixed, priors = (
        {key if key in design.names else renamed.get(key, key): v for key, v in given.items()}
        for given in map(request.by_name, ("fixed", "priors"))
    )
    request = replace(request, fixed=fixed | zeros, priors=priors, start=None)
    baseline = identified(request, design, observed, levels if request.needs_items else ("",))
    parameters = _released(baseline, (owner >= 0) & ~baseline.parameters.empty)
    return DifModel(
        baseline,
        replace(baseline, parameters=parameters),
        fitted.names,
        groups,
        of_level[sample.values(factor).codes],
        sample.values(GROUP).codes,
        loads,
        owner[parameters.free],
        uniform[parameters.free],
    )


def _pooled(compiled: Compiled, group: str) -> Compiled:
    """The model on one person for each set of alike ones in a group, if that spares much."""
    sample = compiled.design.sample
    column = sample.table[group]
    codes = column.codes[slice(None) if sample.rows is None else sample.rows]
    # The code of a missing group, -1, takes the last of one more mark.
    groups = codes, len(column.values) + 1
    if (alike := alike_persons(compiled, as_codes(compiled.observed.y), groups)) is None:
        return compiled
    changes, frame = own_rows(compiled, alike[0])
    request = replace(compiled.request, person_weights=COPIES, **changes)
    return compile_model(request, frame.assign(**{COPIES: alike[1]}))


def _grouped(compiled: Compiled, group: str, reference: Any) -> tuple[Sample, Array, list[str]]:
    """The sample with columns for the groups, which of the fit's rows it has, and the groups."""
    old, roles = compiled.design.sample, compiled.design.roles
    assert roles.item is not None
    assert roles.person is not None
    source = old.table[group]
    rows = np.arange(old.size) if old.rows is None else old.rows
    if not old.units(roles.person).determines(source.codes[rows]):
        person = group_name(roles.person)
        raise GlmmirtError(f"'{group}' must be the same in all rows of one {person}.")
    keep = np.flatnonzero(source.codes[rows] >= 0)
    rows, node = rows[keep], name(group)
    known = Sample(old.table, rows, Vocabulary({group}))
    groups = list(known.variable(node).levels or ()) if keep.size else []
    if len(groups) < 2:
        raise GlmmirtError(f"DIF needs two groups or more, and '{group}' has {len(groups)}.")
    codes, persons = known.values(node).codes, known.units(roles.person)
    copies = None if compiled.copies is None else compiled.copies[keep[persons.first]]
    sizes = np.bincount(codes[persons.first], copies if compiled.request.person_weights else None)
    if sizes.min() < 5:
        raise GlmmirtError(
            f"DIF needs at least 5 persons in each group, and {group} = {groups[sizes.argmin()]} "
            f"has {sizes.min():g}. Merge small groups, or cut a continuous variable into a few."
        )
    if reference is not None and label(reference) not in groups:
        raise GlmmirtError(f"reference= must be one of the groups: {listing(groups)}.")
    first = 0 if reference is None else groups.index(label(reference))
    order = np.argsort(np.arange(len(groups)) != first, kind="stable")
    whole = np.zeros(old.table.rows, np.intp)
    whole[rows] = np.argsort(order)[codes]

    table = Table(old.table.frame)
    further = [column for node in (roles.item, *roles.person) for column in node.columns]
    for column in [*compiled.design.model.columns, *further]:
        table[column] = old.table[column]
    table[GROUP.value] = Column(whole, pd.RangeIndex(len(groups)), True, categorical=True)
    for g in range(1, len(groups)):
        # Two names, or R's rules would drop an item's DIF column beside the group's mean.
        ones = Column((whole == g).astype(np.intp), pd.Index([0.0, 1.0]), True)
        table[indicator(g).value] = table[indicator(g, "mean").value] = ones
    chosen = None if rows.size == table.rows else rows
    sample = Sample(table, chosen, Vocabulary(set(old.vocabulary.factors)), old.copies)
    return sample, keep, [groups[k] for k in order]


def _by_group(terms: Terms, compiled: Compiled, group: str, focal: range) -> Terms:
    """A right side in which the persons' effects have each group's own means and covariance."""
    design, of_persons = compiled.design, compiled.dimensions.of_persons
    bars, dimensions = [], []
    for bar in terms.bars:
        own = ((),) * bar.terms.intercept + bar.terms.terms
        personal = design.roles.side(bar.group, design.sample) == "person"
        if personal:
            dimensions += [tuple(node for node in term if node not in of_persons) for term in own]
        if personal and not any(name(group) in term for term in own):
            bar = replace(bar, terms=Terms(False, tuple((*term, GROUP) for term in own)))
        bars.append(bar)
    # Means that the formula already has come earlier, so identification holds these at 0.
    means = [(*term, indicator(g, "mean")) for term in dict.fromkeys(dimensions) for g in focal]
    return replace(terms, terms=(*terms.terms, *means), bars=tuple(bars))


def _own_slopes(compiled: Compiled, items: list[str], loads: Array) -> dict[Node, Array]:
    """For each trait whose slopes are by item, which items have one of their own."""
    design, request, found = compiled.design, compiled.request, {}
    assert design.roles.item is not None
    free = np.ones(len(items), bool)
    if hasattr(request.model, "items"):
        free = np.array([model.slope == "item" for model in request.models(items)])
    traits = np.array([dimension.target.trait for dimension in compiled.dimensions.all])
    for piece in design.start:
        by_item = any(design.roles.item.value in node.columns for node in piece.nodes)
        if piece.target.kind == "slope" and by_item:
            found[name(piece.target.trait)] = free & loads[traits == piece.target.trait].any(0)
    return found


def _released(compiled: Compiled, release: Array) -> Parameters:
    """The table of parameters, with the marked ones free again."""
    old = compiled.parameters
    new = Parameters(compiled.design, bounded=compiled.request.irt)
    new.scale, new.anchored_slope = old.scale, old.anchored_slope
    base, matrix = old.theta(np.zeros(old.free.size)), old.matrix
    for k in np.setdiff1d(np.flatnonzero(~release), old.free).tolist():
        row = slice(*matrix.indptr[k : k + 2])
        ties = dict(zip(old.free[matrix.indices[row]].tolist(), matrix.data[row], strict=True))
        new.define(k, ties | {CONSTANT: base[k]}, old.held[k])
    return new
