"""The structure of a model's random effects: what nests in what, and what is crossed.

Blocks that never meet in a row, such as the testlets of diag(0 + testlet | id), share a slot whose
units are (person, block). So a row touches few effects, however many columns a term has, and the
tree of a bifactor model shows in the nesting of the slots.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from glmmirt.arrays import Array
from glmmirt.formula.design import Design
from glmmirt.formula.sample import Partition, Sample
from glmmirt.limits import MAX_CORRELATED


@dataclass(eq=False)
class Slot:
    """Blocks, by their positions in the Design, of which each row has at most one."""

    blocks: list[int]
    support: Array  # for each cell: the position of its block in `blocks`, or -1
    dims: int = 0
    units: Partition = field(init=False)
    which: Array | None = None  # `support` for each row, where there are several blocks
    position: Array | None = None  # of each row's unit in a coarser one that it is folded into

    @property
    def folds(self) -> int:
        """How many of the slot's units one unit of its tier holds."""
        return 1 if self.position is None else int(self.position.max()) + 1

    def position_in(self, rows: Array) -> Array:
        """Which of those each of these rows has."""
        return np.zeros(rows.size, np.intp) if self.position is None else self.position[rows]


@dataclass(eq=False)
class Tier:
    """Slots that are integrated as one vector for each unit."""

    units: Partition
    slots: list[Slot]

    @property
    def dims(self) -> int:
        """The length of that vector."""
        return sum(slot.dims * slot.folds for slot in self.slots)

    def absorb(self, inner: Tier) -> bool:
        """Make another tier's units dimensions of this one's, if they lie inside and are few."""
        if not inner.units.within(self.units):
            return False
        parent = self.units.index[inner.units.first]
        order = np.argsort(parent, kind="stable")
        position = np.empty_like(order)
        position[order] = np.arange(order.size) - np.searchsorted(parent[order], parent[order])
        if (position.max() + 1) * inner.dims + self.dims > MAX_CORRELATED:
            return False
        for slot in inner.slots:
            slot.position = position[inner.units.index]
        self.slots += inner.slots
        return True


def find_tiers(
    design: Design, sample: Sample, cells: Partition, supports: dict[int, Array]
) -> list[Tier]:
    """The tiers, finest first. `supports` marks the cells that each block acts on."""
    slots = _slots(design, supports)
    for slot in slots:
        slot.units = group = sample.units(design.blocks[slot.blocks[0]][0].group)
        if len(slot.blocks) > 1:
            which = slot.support[cells.index]
            if which.min() < 0:  # a row with no block joins any that its group has
                some = np.zeros(group.count, np.intp)
                some[group.index[which >= 0]] = which[which >= 0]
                which = np.where(which < 0, some[group.index], which)
            slot.which, slot.units = which, group.split((which, len(slot.blocks)))
    tiers: list[Tier] = []
    for slot in sorted(slots, key=lambda s: (-s.units.count, s.blocks[0])):
        as_many = (tier for tier in tiers if tier.units.count == slot.units.count)
        if same := next((tier for tier in as_many if tier.units.within(slot.units)), None):
            same.slots.append(slot)
        else:
            tiers.append(Tier(slot.units, [slot]))
    return tiers


def _slots(design: Design, supports: dict[int, Array]) -> list[Slot]:
    """Put each block in the first slot of its grouping that has room in all its cells."""
    by_group: dict[frozenset[object], list[Slot]] = {}
    for n in sorted(supports, key=lambda n: -supports[n].sum()):
        term, _, block = design.blocks[n]
        own = by_group.setdefault(frozenset(term.group), [])
        slot = next((s for s in own if (s.support[supports[n]] < 0).all()), None)
        if slot is None:
            own.append(slot := Slot([], np.full(supports[n].size, -1)))
        slot.support[supports[n]] = len(slot.blocks)
        slot.blocks.append(n)
        slot.dims = max(slot.dims, block.dims)
    return [slot for own in by_group.values() for slot in own]


def chained(tiers: list[Tier], persons: Partition | None) -> tuple[list[Tier], list[Tier]]:
    """A nested chain, finest first, and the crossed rest. What lies inside a link of the chain
    without fitting into it is absorbed. The tiers inside `persons` have the first claim."""
    chain: list[Tier] = []
    rest: list[Tier] = []
    for tier in sorted(tiers, key=lambda t: persons is not None and not t.units.within(persons)):
        (chain if not chain or chain[-1].units.within(tier.units) else rest).append(tier)
    return chain, [tier for tier in rest if not any(link.absorb(tier) for link in chain)]


def folded(tiers: list[Tier], host: Tier) -> list[Tier]:
    """The host, with all that it can absorb, and then the other tiers."""
    return [host, *(tier for tier in tiers[::-1] if tier is not host and not host.absorb(tier))]
