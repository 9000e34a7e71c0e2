"""The model's items: one row each, with what varies within an item at its reference value."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.arrays import Array
from glmmirt.data.table import Table
from glmmirt.errors import GlmmirtError, nearest
from glmmirt.formula.design import Design, Outer
from glmmirt.formula.dimensions import Dimensions
from glmmirt.formula.pieces import BASE, Piece, Target
from glmmirt.formula.sample import Sample
from glmmirt.formula.syntax import Node
from glmmirt.formula.variables import Variable
from glmmirt.likelihood.quadratic import Form, Product


def item_sample(design: Design, at: Mapping[str, object] | None = None) -> tuple[Sample, pd.Index]:
    """A row for each item, in the data's order, and the items' labels.

    It has the columns that are properties of the items, and those that `at` sets.
    """
    if design.roles.item is None:
        raise GlmmirtError("The fit does not know its items. Name their column with item=.")
    nodes = [design.roles.item, *design.nodes(), *(n for term in design.terms for n in term.group)]
    names = dict.fromkeys(name for node in nodes for name in node.columns)
    for name in at or ():
        if name not in names:
            raise GlmmirtError(f"at= names '{name}', which the model lacks.{nearest(name, names)}")
    items = design.learn("items", _items, design.sample, design.roles.item, names)
    labels = items["labels"].copy()
    given = {name: [value] * len(labels) for name, value in (at or {}).items()}
    table = Table(pd.DataFrame(given, index=range(len(labels))))
    for name in items["properties"].keys() - given.keys():
        table[name] = items["properties"][name]
    return Sample(table, None, design.sample.vocabulary, partial=True), labels


def _items(sample: Sample, item: Node, names: Iterable[str]) -> dict[str, Any]:
    """The items' labels, and those of the columns that are the same throughout each item."""
    items, order = sample.units((item,)), sample.data_order(item)
    properties = {
        name: column.take(items.first[order])
        for name in names
        if items.determines((column := sample.column(name)).codes)
    }
    return {"labels": sample.labels((item,))[order], "properties": properties}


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
    nodes = {node.text: node for piece in design.pieces(BASE) for node in piece.nodes}

    def numeric() -> list[str]:
        return [
            text
            for text, node in nodes.items()
            if sample.variable(node) == Variable()
            and sample.values(node).count > 2
            and not design.roles.of_items(node, sample)
        ]

    found = design.learn("numeric covariates", numeric)
    return nodes[found[0]] if len(found) == 1 else None
