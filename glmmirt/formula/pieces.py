"""A term's columns, with R's contrasts and names, evaluated only on the rows that are asked for."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from glmmirt.arrays import Array
from glmmirt.formula.sample import Sample
from glmmirt.formula.syntax import Node
from glmmirt.formula.terms import Terms, full_coding, polynomial_contrasts
from glmmirt.likelihood.quadratic import Form
from glmmirt.limits import MAX_PARAMETERS


class Target(NamedTuple):
    """A linear predictor: the base, a trait's slope, a trait, or an asymptote."""

    kind: str
    trait: str = ""


BASE = Target("base")


@dataclass(frozen=True)
class Part:
    """One variable of a term. A factor's `coding` has a row for each level."""

    node: Node
    names: tuple[str, ...]
    coding: Form | None = None
    full: bool = False  # whether it is a factor with all its indicators


@dataclass(frozen=True, eq=False)
class Piece:
    """A term of one linear predictor. A trait in the term shows only in the names."""

    target: Target
    parts: tuple[Part, ...]
    names: tuple[str, ...]

    @cached_property
    def nodes(self) -> list[Node]:
        """The variables."""
        return [part.node for part in self.parts]

    @property
    def spans_constant(self) -> bool:
        """Whether each row has a 1 in one column, and nothing else."""
        return all(part.full for part in self.parts)

    def positions(self) -> list[Array]:
        """For each part, which of its own columns goes into each of the term's."""
        widths = [len(part.names) for part in self.parts]
        return list(np.unravel_index(np.arange(len(self.names)), widths, "F")) if widths else []

    def form(self, sample: Sample, rows: Array, ones: Collection[Node] = ()) -> Form:
        """The columns in these rows. The variables in `ones` are 1 in each of their columns."""
        index, value, stride = np.zeros((rows.size, 1), np.intp), np.ones((rows.size, 1)), 1
        for part in self.parts:
            width = len(part.names)
            own = Form(np.arange(width)[None], np.ones((1, width)))
            if part.node not in ones:
                values = sample.values(part.node)
                if part.coding is not None:
                    own = part.coding[values.codes[rows]]
                elif values.numbers is not None:
                    own = Form(own.index, values.numbers[values.codes[rows]])
            index = (index[:, None] + stride * own.index[:, :, None]).reshape(rows.size, -1)
            value = (value[:, None] * own.value[:, :, None]).reshape(rows.size, -1)
            stride *= width
        return Form(index, value)


def column_squares(form: Form, width: int) -> tuple[Array, Array]:
    """Each column's sum of squares, and its number of entries that are not 0."""
    index, value = form.index.ravel(), form.value.ravel()
    return np.bincount(index, value**2, width), np.bincount(index, value != 0, width)


def pieces_of(terms: Terms, target: Target, sample: Sample, traits: list[Node]) -> list[Piece]:
    """The intercept and terms of a formula. Those that hold a trait belong to its slope."""

    def is_factor(node: Node) -> bool:
        return node not in traits and sample.variable(node).levels is not None

    pieces = [Piece(target, (), ("(Intercept)",))] * terms.intercept
    for term, full in zip(terms.terms, full_coding(terms, is_factor), strict=True):
        trait = next((node for node in term if node in traits), None)
        parts = [
            Part(node, (node.text,)) if node == trait else _part(node, whole, sample, trait)
            for node, whole in zip(term, full, strict=True)
        ]
        if (width := math.prod(len(part.names) for part in parts)) > MAX_PARAMETERS:
            raise term[-1].error(
                f"This term has {width:,} columns; the limit is {MAX_PARAMETERS:,}. "
                "A factor with so many levels can be a random term, as in (1 | id)."
            )
        names = (":".join(row[::-1]) for row in product(*(part.names for part in parts[::-1])))
        own = target if trait is None else Target("slope", trait.value)
        pieces.append(Piece(own, tuple(part for part in parts if part.node != trait), tuple(names)))
    return pieces


def _part(node: Node, full: bool, sample: Sample, trait: Node | None) -> Part:
    variable = sample.variable(node)
    if variable.levels is None:
        return Part(node, tuple(node.text + suffix for suffix in variable.suffixes))
    level = np.arange(len(variable.levels))[:, None]
    contrasts = Form(np.maximum(level - 1, 0), (level > 0).astype(float))
    if variable.logical and trait is not None:
        return Part(node, (node.text,), contrasts)
    names = tuple(node.text + text for text in variable.levels)
    if full:
        return Part(node, names, Form(level, np.ones(level.shape)), full=True)
    if len(names) < 2:
        raise node.error(f"This has only the level '{variable.levels[0]}', so it has no contrasts.")
    if not variable.ordered:
        return Part(node, names[1:], contrasts)
    suffixes, matrix = polynomial_contrasts(node, len(names))
    coding = Form(np.broadcast_to(np.arange(len(suffixes)), matrix.shape), matrix)
    return Part(node, tuple(node.text + suffix for suffix in suffixes), coding)
