"""The model's items: one row each, with what varies within an item at its reference value."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pandas as pd

from glmmirt.arrays import Array
from glmmirt.data.table import Table
from glmmirt.errors import GlmmirtError, nearest
from glmmirt.formula.design import Design, Outer
from glmmirt.formula.dimensions import Dimensions
from glmmirt.formula.pieces import BASE, Piece, Target
from glmmirt.formula.sample import Sample, Variable
from glmmirt.formula.syntax import Node
from glmmirt.likelihood.quadratic import Form, Product


def item_sample(design: Design, at: Mapping[str, object] | None = None) -> tuple[Sample, pd.Index]:
    """A row for each item, in the data's order, and the items' labels.

    It has the columns that are properties of the items, and those that `at` sets.
    """
    sample, item = design.sample, design.roles.item
    if item is None:
        raise GlmmirtError("The fit does not know its items. Name their column with item=.")
    items = sample.units((item,))
    order = sample.data_order(item)
    nodes = [item, *design.nodes(), *(node for term in design.terms for node in term.group)]
    names = dict.fromkeys(name for node in nodes for name in node.columns)
    for name in at or ():
        if name not in names:
            raise GlmmirtError(f"at= names '{name}', which the model lacks.{nearest(name, names)}")
    given = {name: [value] * items.count for name, value in (at or {}).items()}
    table = Table(pd.DataFrame(given, index=range(items.count)))
    for name in names:
        if name not in given and items.determines((column := sample.column(name)).codes):
            table[name] = column.take(items.first[order])
    return Sample(table, None, sample.vocabulary, partial=True), sample.labels((item,))[order]


def measurement_channels(
    dimensions: Dimensions, sample: Sample, rows: Array, outer: Outer
) -> tuple[list[Product], list[Form], list[Form]]:
    """In eta = offset + slopes . theta: the offset, the family's extras and the slopes."""
    design, skip = dimensions.design, dimensions.along
    slope = {t: design.form(Target("slope", t), sample, rows, outer) for t in design.traits}
    offset: list[Product] = [(design.form(BASE, sample, rows, outer, skip), None)]
    offset += [
        (slope[t], design.form(Target("trait", t), sample, rows, outer, skip)) for t in slope
    ]
    slope[""] = Form.constant(np.ones(rows.size))
    slopes = [
        slope[dimension.target.trait].times(dimensions.second_part(d, sample, rows))
        for d, dimension in enumerate(dimensions.all)
    ]
    if (trait := observed_trait(dimensions)) is not None:

        def on_trait(piece: Piece) -> Form | None:
            holds = piece.target == BASE and trait in piece.nodes
            return piece.form(sample, rows, [trait]) if holds else None

        slopes = [Form.sum(design.in_phi(on_trait, sample, rows, outer), rows.size)]
    return offset, design.extras(sample, rows, outer), slopes


def observed_trait(dimensions: Dimensions) -> Node | None:
    """In a model without a latent trait, the one numeric variable that stands in for it."""
    if dimensions.all:
        return None
    design, sample = dimensions.design, dimensions.design.sample
    numeric = [
        node
        for node in dict.fromkeys(node for piece in design.pieces(BASE) for node in piece.nodes)
        if sample.variable(node) == Variable()
        and sample.values(node).count > 2
        and not design.roles.of_items(node, sample)
    ]
    return numeric[0] if len(numeric) == 1 else None
