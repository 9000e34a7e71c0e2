"""One item's parameters in each group of persons, from a fit that lets them differ or a refit."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glmmirt.arrays import Array
from glmmirt.data.labels import label, sort_levels
from glmmirt.errors import GlmmirtError
from glmmirt.formula.items import observed_trait
from glmmirt.formula.model import name
from glmmirt.measurement import curves
from glmmirt.measurement.sitting import Instrument

if TYPE_CHECKING:
    from glmmirt.results.fit import Fit

MOST_GROUPS = 14


def by_group(fit: Fit, item: Any, group: str, refit: bool | None) -> dict[str, Instrument]:
    """The item in each group. By default it is refitted only if the fit has it alike in all."""
    if pd.api.types.is_list_like(item) or item is None or not isinstance(group, str):
        raise GlmmirtError("DIF curves need the label of one item, and the name of one column.")
    curves.shortened(fit._instrument(), item)
    found = _in_groups(fit, item, group)
    first, *others = (
        np.r_[o.items.offset, *o.items.extras, *o.items.slopes] for o in found.values()
    )
    alike = all(np.allclose(own, first, rtol=0, atol=1e-10) for own in others)
    if not (alike if refit is None else refit):
        return found
    if hasattr(fit._solution.compiled.request.model, "items"):
        return _split(fit, item, group)
    return _in_groups(_freed(fit, item, group), item, group)


def _rows(fit: Fit, item: Any, group: str) -> tuple[Array, dict[str, Array]]:
    """Which rows of the data are the item's, and which are in each group that answered it."""
    design = fit._solution.compiled.design
    assert design.roles.item is not None
    items, groups = design.sample.table[design.roles.item.value], design.sample.table[group]
    own = items.codes == curves.positions(items.values, item)[0]
    names = {label(groups.values[k]): k for k in np.unique(groups.codes[own]) if k >= 0}
    if not 2 <= len(names) <= MOST_GROUPS:
        raise GlmmirtError(
            f"DIF curves need 2 to {MOST_GROUPS} groups, but '{group}' has {len(names):,} among "
            f"the answers to item '{label(item)}'."
        )
    ordered = groups.categorical or groups.values.dtype.kind in "biuf"
    order = list(names) if ordered else sort_levels(names)
    return own, {level: groups.codes == names[level] for level in order}


def _in_groups(fit: Fit, item: Any, group: str) -> dict[str, Instrument]:
    """Each column of the model that the group decides for this item, such as an indicator of DIF,
    is set to the group's value."""
    design, (own, levels) = fit._solution.compiled.design, _rows(fit, item, group)
    nodes = [*design.nodes(), *(node for term in design.terms for node in term.group)]
    at: dict[str, dict[str, Any]] = {level: {} for level in levels}
    for column in dict.fromkeys(c for node in nodes for c in node.columns):
        values = design.sample.table[column]
        codes = [
            np.unique(values.codes[own & rows & (values.codes >= 0)]) for rows in levels.values()
        ]
        if all(code.size == 1 for code in codes) and np.ptp(codes):
            for level, code in zip(levels, codes, strict=True):
                at[level][column] = values.values[code[0]]
    return {level: curves.shortened(fit.bank(at=at[level])._instrument(), item) for level in levels}


def _freed(fit: Fit, item: Any, group: str) -> Fit:
    """The fit with a mean for each group, and for this item an intercept and any estimated slope
    for each group. The other items are the anchors."""
    compiled, (own, levels) = fit._solution.compiled, _rows(fit, item, group)
    table = compiled.design.sample.table
    unknown = np.where(table[group].codes < 0, np.nan, 0)
    at = curves.positions((slopes := fit.item_params("slope-intercept")).index, item)[0]
    estimated = slopes.filter(regex=r"^slope\d*_se$").iloc[at].notna().to_numpy()
    columns, terms = {}, {".": ["."]}
    for k, rows in enumerate(list(levels.values())[1:], 1):
        member, dif = _unused(f"group_{k}", table), _unused(f"dif_{k}", table)
        columns[member], columns[dif] = unknown + rows, unknown + (rows & own)
        for dimension, free in zip(compiled.dimensions.all, estimated, strict=False):
            trait = dimension.target.trait
            parts = [n.text for n in dimension.piece.nodes if n in compiled.dimensions.others]
            side = name(trait).text if trait else "."
            terms.setdefault(side, ["."]).append(":".join([*parts, member]))
            terms["."] += [f"{dif}:{name(trait).text}"] if trait and free else []
        terms["."].append(dif)
        if not compiled.dimensions.all:  # an observed trait
            trait_node = observed_trait(compiled.dimensions)
            terms["."] += [f"{dif}:{trait_node.text}"] if trait_node else []
    formula = "; ".join(f"{side} ~ {' + '.join(dict.fromkeys(t))}" for side, t in terms.items())
    return fit.update(formula, table.frame.assign(**columns))


def _split(fit: Fit, item: Any, group: str) -> dict[str, Instrument]:
    """With a model for each item no formula can name the trait, so the item becomes one item for
    each group, and all its parameters may differ."""
    compiled, (own, levels) = fit._solution.compiled, _rows(fit, item, group)
    assert compiled.design.roles.item is not None
    table, column = compiled.design.sample.table, compiled.design.roles.item.value
    known = [label(value) for value in table[column].values.tolist()]
    items = np.array([*known, None], object)[table[column].codes]
    members, copies = np.full(items.size, None), {}
    for k, (level, rows) in enumerate(levels.items()):
        copies[level] = _unused(f"{label(item)} in {level}", known) if k else label(item)
        items[own & rows], members[rows] = copies[level], level
    changes = {}
    for key in ("model", "family"):
        if hasattr(given := getattr(compiled.request, key), "items"):
            by_label = {label(k): value for k, value in given.items()}
            changes[key] = by_label | dict.fromkeys(copies.values(), by_label[label(item)])
    member = _unused("group", table)
    data = table.frame.assign(**{column: items, member: pd.Categorical(members, list(levels))})
    whole = fit.update(f". ~ . + {member}", data, **changes)._instrument()
    return {level: curves.shortened(whole, copy) for level, copy in copies.items()}


def _unused(text: str, taken: Any) -> str:
    while text in taken:
        text += "_"
    return text
