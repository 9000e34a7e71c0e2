"""A Design laid out on a sample as arrays: cells, their channels, and levels of effects."""

from __future__ import annotations

from collections.abc import Collection, Iterator

import numpy as np
from scipy import sparse

from glmmirt.arrays import Array, Matrix
from glmmirt.errors import GlmmirtError
from glmmirt.formula.design import Design, Outer, places
from glmmirt.formula.parameters import Parameters
from glmmirt.formula.pieces import BASE, Piece, Target
from glmmirt.formula.random_terms import RandomTerm
from glmmirt.formula.response import Observed
from glmmirt.formula.sample import Partition, Sample
from glmmirt.formula.tiers import Slot, find_tiers
from glmmirt.likelihood.problem import Level, Problem
from glmmirt.likelihood.quadratic import Form, Product, Quadratic


class Layout:
    """`known` and `outer` terms have their effects among the coefficients, the latter followed by
    the standard normal u behind them. `shifted` pieces are left to the prior's mean. The other
    random terms make the `tiers`, which a caller arranges before it asks for the `problem`."""

    def __init__(
        self,
        design: Design,
        parameters: Parameters,
        sample: Sample,
        outer: Collection[RandomTerm] = (),
        known: Collection[RandomTerm] = (),
        shifted: Collection[Piece] = (),
    ) -> None:
        self.design, self.sample, self.shifted = design, sample, shifted
        start = design.coefficients().size
        self.known, self.outer_at = places(known, design.sample, start)
        self.integrated, self.u_at = places(outer, sample, self.outer_at)
        self.outer: Outer = {**self.known, **self.integrated}
        self.size = 2 * self.u_at - self.outer_at
        self.coefficients = design.coefficients(outer=self.size - start)
        self.moving = np.ones(self.size, bool)
        self.moving[: 1 + parameters.size] = np.r_[False, parameters.varying]
        self._zero = np.zeros(self.size, bool)
        self._zero[1 : 1 + parameters.size] = parameters.zero

        grouped = [t for t in self.outer if any(piece not in shifted for piece in t.pieces)]
        units = [sample.units(term.group) for term in grouped]
        self.cells = sample.cells(design.nodes(shifted)).split(*(u.codes for u in units))
        self._slope = {BASE: None} | {
            Target("trait", trait): self._form(Target("slope", trait)) for trait in design.traits
        }
        self._z = {
            (term, piece): term.columns_of(piece, piece.form(sample, self.cells.first))
            for term in design.terms
            for piece in (() if term in self.outer else term.pieces)
        }
        self.tiers = find_tiers(design, sample, self.cells, self._supports())

    @property
    def dims(self) -> int:
        """The effects that one row depends on, less the outer ones."""
        return sum(tier.dims for tier in self.tiers)

    def pruned(self, form: Form) -> Form:
        """A form less the coefficients that are fixed at 0."""
        return Form(form.index, np.where(self._zero[form.index], 0.0, form.value))

    def _form(self, target: Target) -> Form:
        form = self.design.form(target, self.sample, self.cells.first, self.outer, self.shifted)
        return self.pruned(form)

    def _supports(self) -> dict[int, Array]:
        """The cells that each block acts on."""
        supports: dict[int, Array] = {}
        for n, (term, columns, _) in enumerate(self.design.blocks):
            own = np.zeros(len(term.columns), bool)
            own[columns] = True
            for piece in () if term in self.outer else term.pieces:
                z, slope = self._z[term, piece], self._slope[piece.target]
                touched = (own[z.index] & (z.value != 0)).any(1)
                loaded = touched if slope is None else touched & slope.value.any(1)
                supports[n] = supports.get(n, loaded) | loaded
        return supports

    def lambda_column(self, blocks: list[int], term: RandomTerm, k: int, z: Form) -> Form:
        """A form in a term's columns, times column `k` of the Lambda of each of these blocks."""
        place = np.zeros(len(term.columns), np.intp)
        for n in blocks:
            owner, columns, block = self.design.blocks[n]
            if owner is term and k < block.dims:
                filled = (np.abs(block.transform) @ np.tri(block.dims))[:, k] > 0
                place[columns] = self.coefficients.factor_at[n][:, k] * filled
        return Form(place[z.index], z.value * (place[z.index] > 0))

    def problem(self, observed: Observed, chain: int, copies: Array | None = None) -> Problem:
        """The arrays for an integrator. The first `chain` tiers nest, and `copies` is each row's
        person weight."""
        design, slots = self.design, [slot for tier in self.tiers for slot in tier.slots]
        cells = self.cells.split(*((s.position, s.folds) for s in slots if s.position is not None))
        source = self.cells.index[cells.first]
        slope = {target: form and form[source] for target, form in self._slope.items()}
        channels: list[list[Product]] = [[(self._form(t)[source], slope[t]) for t in slope]]
        channels += [[(form, None)] for form in design.extras(self.sample, cells.first, self.outer)]
        for slot in slots:
            channels += self._loadings(slot, cells.first, source, slope)
        if not slots:
            channels.append([])

        levels, weights, chain = self._levels(chain, copies), observed.weights, max(chain, 1)
        if copies is not None and levels[0].copies is None:
            weights = copies if weights is None else weights * copies
        mapping = Quadratic.of(channels, cells.count, self.size, tuple(design.logistic))
        nested, crossed = tuple(levels[:chain]), tuple(levels[chain:])
        thresholds = design.thresholds
        y = observed.y if thresholds is None else thresholds.possible(self.sample, observed)
        return Problem(
            design.family, y, weights, cells.index, mapping, self.moving, nested, crossed
        )

    def _loadings(
        self, slot: Slot, rows: Array, source: Array, slope: dict[Target, Form | None]
    ) -> Iterator[list[Product]]:
        """The channel of each of a slot's dimensions, in cells that begin at these rows."""
        terms = {self.design.blocks[n][0] for n in slot.blocks}
        pieces = [(term, piece, z[source]) for (term, piece), z in self._z.items() if term in terms]
        for fold, k in np.ndindex(slot.folds, slot.dims):
            here = slot.position_in(rows) == fold
            yield [
                (self.lambda_column(slot.blocks, term, k, z).times(here), slope[piece.target])
                for term, piece, z in pieces
            ]

    def _levels(self, chain: int, copies: Array | None) -> list[Level]:
        person = self.design.roles.person
        persons = None if copies is None or person is None else self.sample.units(person)
        if not self.tiers:  # a model without random terms has one effect that nothing loads on
            units = persons or Partition(np.zeros(self.sample.size, np.intp), 1)
            return [Level(units.index, units.count, 1)]
        levels = []
        for depth, tier in enumerate(self.tiers):
            repeats = None
            if copies is not None and persons is not None and tier.units.within(persons):
                if depth >= chain:
                    raise GlmmirtError(
                        "With person weights, the effects inside a person must nest."
                    )
                repeats = copies[tier.units.first]
            levels.append(Level(tier.units.index, tier.units.count, tier.dims, repeats))
        return levels

    def outer_effects(self) -> Quadratic:
        """b = Lambda u for the outer terms that are integrated."""
        products: list[Product] = []
        count = self.u_at - self.outer_at
        for n, (term, columns, block) in enumerate(self.design.blocks):
            if term in self.integrated:
                width, first = len(term.columns), self.integrated[term].start - self.outer_at
                unit, column = np.divmod(np.arange(count)[:, None] - first, width)
                own = (unit >= 0) & (unit < self.sample.units(term.group).count)
                for k in range(block.dims):
                    u = Form((self.u_at + first + unit * width + columns[k]) * own, 1.0 * own)
                    products.append((self.lambda_column([n], term, k, Form(column, 1.0 * own)), u))
        return Quadratic.of([products], count, self.size)

    def effects_matrix(self, phi: Array, targets: Outer, size: int) -> Matrix:
        """B in b = B u: from the tiers' effects, by dimension then unit, to those of the terms."""
        total, start = [], 0
        for tier, slot in [(t, s) for t in self.tiers for s in t.slots]:
            for own, n in enumerate(slot.blocks):
                term, columns, block = self.design.blocks[n]
                rows = slot.units.first
                rows = rows if slot.which is None else rows[slot.which[rows] == own]
                unit = self.sample.units(term.group).index[rows]
                b = targets[term].start + len(term.columns) * unit + columns[:, None, None]
                dimension = slot.position_in(rows) * slot.dims + np.arange(block.dims)[:, None]
                u = start + dimension * tier.units.count + tier.units.index[rows]
                factor = phi[self.coefficients.factor_at[n], None]
                total.append([part.ravel() for part in np.broadcast_arrays(factor, b, u)])
            start += slot.dims * slot.folds * tier.units.count
        if not total:
            return sparse.csr_array((size, 1))
        values, b, u = map(np.concatenate, zip(*total, strict=True))
        return sparse.csr_array((values, (b, u)), (size, start))
