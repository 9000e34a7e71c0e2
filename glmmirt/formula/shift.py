"""The latent regression as the mean of the person's prior, in standard units: m = Lambda^-1 mu.

Covariates and schools then stay out of the cells, which all persons can share.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from glmmirt.arrays import Array
from glmmirt.formula.dimensions import Dimensions
from glmmirt.formula.layout import Layout
from glmmirt.formula.parameters import Parameters
from glmmirt.formula.pieces import Piece
from glmmirt.formula.sample import Partition
from glmmirt.formula.tiers import Tier
from glmmirt.likelihood.grid import Unsuitable
from glmmirt.likelihood.problem import Level, Prior
from glmmirt.likelihood.quadratic import Form, Product, Quadratic


def shiftable(dimensions: Dimensions, parameters: Parameters) -> set[Piece]:
    """The pieces that make up the persons' means, and are not 0."""
    design, zero = dimensions.design, parameters.zero

    def vanishes(piece: Piece) -> bool:
        return piece in design.start and all(zero[design.start[piece] :][: len(piece.names)])

    return {p for p in dimensions.along if p not in dimensions.own and not vanishes(p)}


def shifted_prior(dimensions: Dimensions, layout: Layout, cluster: Tier | None) -> Prior:
    """The prior of the layout's top tier. `cluster` is the tier above it, if on a lattice."""
    design, sample, tier = layout.design, layout.sample, layout.tiers[-1]
    targets = {piece.target for piece in layout.shifted}
    primary = {dimensions.primary[target] for target in targets}
    inverted = [n for n, (term, *_) in enumerate(design.blocks) if term in primary]
    present = {n for slot in tier.slots for n in slot.blocks}
    assert design.roles.person is not None
    if not present.issuperset(inverted) or not tier.units.within(sample.units(design.roles.person)):
        raise Unsuitable
    layout.coefficients = design.coefficients(inverted, layout.size - layout.coefficients.outer_at)

    pieces = [*layout.shifted, *(piece for term in primary for piece in term.pieces)]
    nodes = dict.fromkeys(n for piece in pieces for n in piece.nodes if n in dimensions.of_persons)
    codes = sample.codes(nodes)
    codes += [(s.which, len(s.blocks)) for s in tier.slots if s.which is not None]
    codes += [sample.units(t.group).codes for t in layout.outer if t.side == "cluster"]
    first = tier.units.first
    profiles = Partition(np.zeros(first.size, np.intp), 1).split(*((c[first], n) for c, n in codes))
    rows = first[profiles.first]

    def mean(d: int) -> Form:
        return layout.pruned(dimensions.theta(d, sample, rows, layout.outer, layout.shifted))

    whiten = _whitener(dimensions, layout, tier, rows)
    prior = Prior(Quadratic.of(whiten(mean), rows.size, layout.size), profiles.index)
    if cluster is None:
        return prior

    def loading(blocks: list[int], k: int, d: int) -> Form:
        forms = [
            layout.lambda_column(blocks, term, k, term.columns_of(piece, part))
            for term in dict.fromkeys(design.blocks[n][0] for n in blocks)
            for piece in term.pieces
            if (part := dimensions.first_parts(piece, d, sample, rows)) is not None
        ]
        return Form.sum(forms, rows.size)

    columns = [
        whiten(lambda d, slot=slot, k=k: loading(slot.blocks, k, d))  # type: ignore[misc]
        for slot in cluster.slots
        for k in range(slot.dims)
    ]
    link = Quadratic.of(
        [c for row in zip(*columns, strict=True) for c in row], rows.size, layout.size
    )
    generic = link(np.random.default_rng(0).random(layout.size))
    if not np.allclose(generic, generic[:, :1]):  # persons differ in how far a cluster moves them
        raise Unsuitable
    link = replace(link, matrix=link.matrix[:: rows.size], shape=(link.shape[0], 1))
    level = Level(cluster.units.index[first], cluster.units.count, len(columns))
    return replace(prior, cluster=level, link=link)


def _whitener(
    dimensions: Dimensions, layout: Layout, tier: Tier, rows: Array
) -> Callable[[Callable[[int], Form]], list[list[Product]]]:
    """A function from the mean of each dimension of theta to that of each of the tier's effects.

    In each row, a dimension's mean goes to the first of the person's columns that is not 0 there.
    """
    design, share = layout.design, {}
    for d in range(len(dimensions.all)):
        if not any(dimensions.along[piece][:, d].any() for piece in layout.shifted):
            continue
        term, open_rows = dimensions.primary[dimensions.all[d].target], np.ones(rows.size, bool)
        parts = [(p, dimensions.first_parts(p, d, layout.sample, rows)) for p in term.pieces]
        z = Form.sum([term.columns_of(p, part) for p, part in parts if part is not None], rows.size)
        for column in np.unique(z.index[z.value != 0]):
            value = (z.value * (z.index == column)).sum(1) * open_rows
            share[term, column] = d, np.divide(1, value, np.zeros(rows.size), where=value != 0)
            open_rows &= value == 0
        if open_rows.any():
            raise Unsuitable

    def whiten(mean: Callable[[int], Form]) -> list[list[Product]]:
        means = {d: mean(d) for d in {d for d, _ in share.values()}}
        channels = []
        for slot in tier.slots:
            for k in range(slot.dims):
                products: list[Product] = []
                for own, n in enumerate(slot.blocks):
                    term, columns, block = design.blocks[n]
                    active = np.ones(rows.size) if slot.which is None else slot.which[rows] == own
                    for i, column in enumerate(columns if k < block.dims else ()):
                        if (term, column) in share:
                            d, factor = share[term, column]
                            at = np.full((rows.size, 1), layout.coefficients.inverse_at[n][k, i])
                            products.append((means[d], Form(at, (factor * active)[:, None])))
                channels.append(products)
        return channels

    return whiten
