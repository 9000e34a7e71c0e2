"""A Design laid out on a sample as arrays: cells, their channels, and levels of effects.

Blocks that never meet in a row, such as the testlets of diag(0 + testlet | id), share a slot whose
units are (person, block). So a row touches few effects, however many columns a term has, and the
tree of a bifactor model shows in the nesting of the slots.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field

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
from glmmirt.likelihood.problem import Level, Problem
from glmmirt.likelihood.quadratic import Form, Product, Quadratic
from glmmirt.limits import MAX_CORRELATED, MAX_CROSSED


@dataclass(eq=False)
class Slot:
    """Blocks of which each row has at most one."""

    blocks: list[int]
    support: Array  # for each cell: the position of its block, or -1
    units: Partition = field(init=False)
    which: Array | None = None  # the same for each row, where there are several blocks
    position: Array | None = None  # of each row's unit in a coarser one that it is folded into
    dims: int = 0


@dataclass(eq=False)
class Tier:
    """Slots that are integrated as one vector for each unit."""

    units: Partition
    slots: list[Slot]

    @property
    def widths(self) -> list[int]:
        """The dimensions that each slot takes."""
        return [
            s.dims * (1 if s.position is None else int(s.position.max()) + 1) for s in self.slots
        ]


class Layout:
    """`outer` terms have their effects among the coefficients, followed by the standard normal
    u behind those that are not `known`. `shifted` pieces are left to the prior's mean."""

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
        self.cells = sample.cells(design.nodes(shifted)).split(*((u.index, u.count) for u in units))
        self._slope = {BASE: None} | {
            Target("trait", trait): self._form(Target("slope", trait)) for trait in design.traits
        }
        self._z = {
            (term, piece): term.columns_of(piece, piece.form(sample, self.cells.first))
            for term in design.terms
            for piece in (() if term in self.outer else term.pieces)
        }
        self.tiers = self._tiers(self._slots())

    @property
    def dims(self) -> int:
        """The effects that one row depends on, less the outer ones."""
        return sum(sum(tier.widths) for tier in self.tiers)

    def pruned(self, form: Form) -> Form:
        """A form less the coefficients that are fixed at 0."""
        return Form(form.index, np.where(self._zero[form.index], 0.0, form.value))

    def _form(self, target: Target) -> Form:
        form = self.design.form(target, self.sample, self.cells.first, self.outer, self.shifted)
        return self.pruned(form)

    def _slots(self) -> list[Slot]:
        """Put each block in the first slot of its grouping that has room in all its cells."""
        supports: dict[int, Array] = {}
        for n, (term, columns, _) in enumerate(self.design.blocks):
            for piece in () if term in self.outer else term.pieces:
                z, slope = self._z[term, piece], self._slope[piece.target]
                own = np.zeros(len(term.columns), bool)
                own[columns] = True
                touched = (own[z.index] & (z.value != 0)).any(1)
                loaded = touched if slope is None else touched & slope.value.any(1)
                supports[n] = supports.get(n, loaded) | loaded
        slots: dict[frozenset[object], list[Slot]] = {}
        for n in sorted(supports, key=lambda n: -supports[n].sum()):
            own_slots = slots.setdefault(frozenset(self.design.blocks[n][0].group), [])
            slot = next((s for s in own_slots if (s.support[supports[n]] < 0).all()), None)
            if slot is None:
                own_slots.append(slot := Slot([], np.full(self.cells.count, -1)))
            slot.support[supports[n]] = len(slot.blocks)
            slot.blocks.append(n)
            slot.dims = max(slot.dims, self.design.blocks[n][2].dims)
        found = [slot for own_slots in slots.values() for slot in own_slots]
        for slot in found:
            slot.units = group = self.sample.units(self.design.blocks[slot.blocks[0]][0].group)
            if len(slot.blocks) > 1:
                which = slot.support[self.cells.index]
                if which.min() < 0:  # a row with no block joins any that its group has
                    some = np.zeros(group.count, np.intp)
                    some[group.index[which >= 0]] = which[which >= 0]
                    which = np.where(which < 0, some[group.index], which)
                slot.which, slot.units = which, group.split((which, len(slot.blocks)))
        return found

    @staticmethod
    def _tiers(slots: list[Slot]) -> list[Tier]:
        """Join the slots that have the same units. The finest come first."""
        tiers: list[Tier] = []
        for slot in sorted(slots, key=lambda s: (-s.units.count, s.blocks[0])):
            same = (t for t in tiers if t.units.count == slot.units.count)
            if tier := next((t for t in same if t.units.within(slot.units)), None):
                tier.slots.append(slot)
            else:
                tiers.append(Tier(slot.units, [slot]))
        return tiers

    def arrange(self, persons: Partition | None = None, single: bool = False) -> int:
        """Order the tiers as a nested chain, then the crossed rest; return the chain's length.

        A tier that lies inside one of the chain without fitting into it is folded into that one,
        as several dimensions. With `single` all are, where they can be. The tiers inside
        `persons` have the first claim on the chain.
        """
        tiers = sorted(
            self.tiers, key=lambda t: persons is not None and not t.units.within(persons)
        )
        chain: list[Tier] = []
        rest: list[Tier] = []
        for tier in tiers[::-1] if single else tiers:
            joins = not chain or (not single and chain[-1].units.within(tier.units))
            (chain if joins else rest).append(tier)
        crossed = [tier for tier in rest if not any(_fold(tier, host) for host in chain)]
        if (size := sum(t.units.count * sum(t.widths) for t in crossed)) > MAX_CROSSED:
            term = self.design.blocks[crossed[0].slots[0].blocks[0]][0]
            raise term.bar.node.error(
                f"{size:,} random effects are crossed with the largest grouping factor; the limit "
                f"is {MAX_CROSSED:,}. Drop this term, or fit parts of the data."
            )
        self.tiers = chain + crossed
        return len(chain)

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
        """The arrays for an integrator. `copies` is each row's person weight."""
        design, slots = self.design, [slot for tier in self.tiers for slot in tier.slots]
        folded = [(s.position, int(s.position.max()) + 1) for s in slots if s.position is not None]
        cells = self.cells.split(*folded)
        source = self.cells.index[cells.first]
        slope = {target: form and form[source] for target, form in self._slope.items()}
        channels: list[list[Product]] = [[(self._form(t)[source], slope[t]) for t in slope]]
        channels += [[(form, None)] for form in design.extras(self.sample, cells.first, self.outer)]
        for slot in slots:
            position = (
                np.zeros(cells.count, np.intp)
                if slot.position is None
                else slot.position[cells.first]
            )
            terms = {design.blocks[n][0] for n in slot.blocks}
            channels += [
                [
                    (
                        self.lambda_column(slot.blocks, term, k, z[source]).times(position == at),
                        slope[piece.target],
                    )
                    for (term, piece), z in self._z.items()
                    if term in terms
                ]
                for at in range(position.max() + 1)
                for k in range(slot.dims)
            ]

        person, weights = design.roles.person, observed.weights
        persons = None if copies is None or person is None else self.sample.units(person)
        levels: list[Level] = []
        for tier in self.tiers:
            own = persons is not None and copies is not None and tier.units.within(persons)
            if own and len(levels) >= chain:
                raise GlmmirtError("With person weights, the effects inside a person must nest.")
            repeats = copies[tier.units.first] if own and copies is not None else None
            levels.append(Level(tier.units.index, tier.units.count, sum(tier.widths), repeats))
        if not levels:  # a model without random terms has one effect that nothing loads on
            units = persons or Partition(np.zeros(self.sample.size, np.intp), 1)
            levels, chain = [Level(units.index, units.count, 1)], 1
            channels.append([])
        if copies is not None and levels[0].copies is None:
            weights = copies if weights is None else weights * copies
        mapping = Quadratic.of(channels, cells.count, self.size, tuple(design.logistic))
        nested, crossed = tuple(levels[:chain]), tuple(levels[chain:])
        return Problem(
            design.family, observed.y, weights, cells.index, mapping, self.moving, nested, crossed
        )

    def outer_effects(self) -> Quadratic:
        """b = Lambda u for the outer terms that are integrated."""
        products: list[Product] = []
        parts = []
        for term, place in self.integrated.items():
            width = len(term.columns)
            row = np.arange(self.sample.units(term.group).count * width)
            column = Form(row[:, None] % width, np.ones((row.size, 1)))
            first = place.start - self.outer_at
            for n, (owner, columns, block) in enumerate(self.design.blocks):
                for k in range(block.dims if owner is term else 0):
                    u = self.u_at + first + row // width * width + columns[k]
                    parts.append((first, self.lambda_column([n], term, k, column), u))
        rows = self.u_at - self.outer_at
        for first, factor, u in parts:
            pad = ((first, rows - first - u.size), (0, 0))
            left = Form(np.pad(factor.index, pad), np.pad(factor.value, pad))
            products.append((left, Form(np.pad(u[:, None], pad), np.ones((rows, 1)))))
        return Quadratic.of([products], rows, self.size)

    def effects_matrix(self, phi: Array, targets: Outer, size: int) -> Matrix:
        """B in b = B u: from the tiers' effects, by dimension then unit, to those of the terms."""
        rows, columns, values, start = [], [], [], 0
        for tier in self.tiers:
            for slot, width in zip(tier.slots, tier.widths, strict=True):
                for own, n in enumerate(slot.blocks):
                    term, term_columns, block = self.design.blocks[n]
                    first = slot.units.first
                    first = first if slot.which is None else first[slot.which[first] == own]
                    position = 0 if slot.position is None else slot.position[first]
                    b = (
                        targets[term].start
                        + len(term.columns) * self.sample.units(term.group).index[first]
                    )
                    for i, k in np.ndindex(block.dims, block.dims):
                        rows.append(b + term_columns[i])
                        columns.append(
                            start
                            + (position * slot.dims + k) * tier.units.count
                            + tier.units.index[first]
                        )
                        values.append(
                            np.full(first.size, phi[self.coefficients.factor_at[n][i, k]])
                        )
                start += width * tier.units.count
        if not rows:
            return sparse.csr_array((size, 1))
        entries = np.concatenate(values), (np.concatenate(rows), np.concatenate(columns))
        return sparse.csr_array(entries, (size, start))


def _fold(tier: Tier, host: Tier) -> bool:
    """Make a tier's units dimensions of the host's, if they lie inside them and are few."""
    if not tier.units.within(host.units):
        return False
    parent = host.units.index[tier.units.first]
    order = np.argsort(parent, kind="stable")
    position = np.empty_like(order)
    position[order] = np.arange(order.size) - np.searchsorted(parent[order], parent[order])
    if (position.max() + 1) * sum(tier.widths) + sum(host.widths) > MAX_CORRELATED:
        return False
    for slot in tier.slots:
        slot.position = position[tier.units.index]
    host.slots += tier.slots
    return True
