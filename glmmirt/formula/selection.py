"""The rows that a fit uses, and the roles of their columns."""

from __future__ import annotations

from typing import Any

import numpy as np

from glmmirt.arrays import Array
from glmmirt.data.table import Table
from glmmirt.errors import GlmmirtError, listing
from glmmirt.formula.model import Model
from glmmirt.formula.request import Request
from glmmirt.formula.roles import Roles, find_roles
from glmmirt.formula.sample import Sample
from glmmirt.formula.variables import Vocabulary


def needed_columns(
    request: Request, model: Model, table: Table, weights: str | None
) -> tuple[list[str], str | None, str | None]:
    """The columns in which a row must be complete, and any that name the items and the persons."""
    _check_names(model, table)
    item, person = request.item or ("item" if "item" in table else None), request.person
    if person is None and request.by_person and not any(terms.bars for terms in model.formulas):
        person = "id"
    further = [weights, request.by_person, person, item if request.irt else request.item]
    return list(dict.fromkeys([*model.columns, *filter(None, further)])), item, person


def select(
    request: Request, model: Model, table: Table, weights: str | None, transforms: dict[str, Any]
) -> tuple[Sample, Roles]:
    """The rows that are complete in every column that the fit needs."""
    needed, item, person = needed_columns(request, model, table, weights)
    rows = _complete_rows(table, needed, request.person_weights)
    if item is not None and item not in needed and not table[item].complete:
        # glmer drops no row for a column that it does not use, so it does without the items.
        codes = table[item].codes
        item = item if (codes if rows is None else codes[rows]).min() >= 0 else None

    def sample_with(factor: str | None) -> Sample:
        factors = {factor} if factor and request.needs_items else set()
        return Sample(
            table, rows, Vocabulary(factors, {}, dict(transforms)), request.person_weights
        )

    sample = sample_with(item)
    roles = find_roles(model, sample, item, person, request.needs_items)
    if request.needs_items and item is None and roles.item is not None:
        sample = sample_with(roles.item.value)
    return sample, roles


def _check_names(model: Model, table: Table) -> None:
    """Every variable is a column, and no trait is."""
    for trait in model.trait_nodes:
        if trait.value in table:
            raise trait.error(
                f"The data have a column '{trait.value}'. Give the trait another name."
            )
    for variable in [model.response, *model.variables]:
        for node in variable.walk():
            if node.kind == "name" and node.value not in table:
                hint = " A trait needs a formula of its own." * node.value.startswith("theta")
                raise node.error(table.absent(node.value) + hint)


def counted(table: Table, copies: str) -> Array:
    """Which rows belong to a person who stands for somebody."""
    return np.append(table[copies].values != 0, False)[table[copies].codes]


def _complete_rows(table: Table, names: list[str], copies: str | None) -> Array | None:
    """The rows with a value in each column, less persons who stand for nobody; None for all."""
    complete = table.complete(names)
    if not table.rows:
        raise GlmmirtError("The data have no rows.")
    if complete is not None and not complete.any():
        if empty := [f"'{name}'" for name in names if not len(table[name].values)]:
            raise GlmmirtError(f"No rows are left: {listing(empty)} is all missing.")
        gaps = [f"'{name}'" for name in names if not table[name].complete]
        raise GlmmirtError(f"No rows are left: each has a gap in {listing(gaps)}.")
    if copies:
        complete = counted(table, copies) & (True if complete is None else complete)
        if not complete.any():
            raise GlmmirtError(f"No rows are left: '{copies}' is 0 for everyone.")
    return None if complete is None or complete.all() else np.flatnonzero(complete)
