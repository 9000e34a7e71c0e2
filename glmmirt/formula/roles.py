"""Which column is the item and which the person."""

from __future__ import annotations

from dataclasses import dataclass

from glmmirt.errors import GlmmirtError, listing
from glmmirt.formula.model import Model, name
from glmmirt.formula.sample import Group, Sample
from glmmirt.formula.syntax import Node


@dataclass(frozen=True)
class Roles:
    """The item's column and the person's grouping; None where the model leaves doubt."""

    item: Node | None
    person: Group | None

    def side(self, group: Group, sample: Sample) -> str:
        """Whether a grouping is the "person", "inside" persons, a "cluster" of them, or "crossed"."""
        if self.person is None or group == (self.item,):
            return "crossed"
        units, persons = sample.units(group), sample.units(self.person)
        if persons.within(units):
            return "person" if units.count == persons.count else "cluster"
        return "inside" if units.within(persons) else "crossed"

    def of_items(self, node: Node, sample: Sample) -> bool:
        """Whether a variable is the same for all responses to an item."""
        if self.item is None:
            return False
        return node == self.item or sample.units((self.item,)).determines(sample.values(node).codes)

    def of_persons(self, node: Node, sample: Sample) -> bool:
        """Whether a variable is constant within each person, and is no property of the items."""
        if self.person is None or (self.item is not None and self.item.value in node.columns):
            return False
        constant = sample.units(self.person).determines(sample.values(node).codes)
        return constant and not self.of_items(node, sample)


def find_roles(
    model: Model, sample: Sample, item: str | None, person: str | None, required: bool
) -> Roles:
    """Take the columns that were named or, failing that, those that the formula leaves."""
    groups = list(dict.fromkeys(bar.group for terms in model.formulas for bar in terms.bars))
    others = [g for g in groups if item is None or all(item not in n.columns for n in g)]
    if person is None and any("id" in node.columns for group in others for node in group):
        person = "id"
    chosen: Group | None = None
    if person is not None:
        chosen = (name(person),)
        for group in others:  # ids may start again in each school of (1 | school/id)
            rest = tuple(node for node in group if person not in node.columns)
            if chosen not in groups and rest != group and rest in groups:
                if sample.units(group).count > sample.units(chosen).count:
                    chosen = group
                break
    elif others:
        # The person is the finest grouping, but for those that divide another, such as id:testlet.
        whole = [g for g in others if not any(set(h) < set(g) and g[0] in h for h in others)]
        chosen = max(whole, key=lambda group: sample.units(group).count)
        if len(chosen) > 1 and sample.units(chosen[:1]).count == sample.units(chosen).count:
            chosen = chosen[:1]
    if item is not None:
        return Roles(name(item), chosen)

    roles = Roles(None, chosen)
    named = [node for term in model.base.terms for node in term if node not in model.trait_nodes]
    factors = [n for n in named if sample.variable(n).levels and not roles.of_persons(n, sample)]
    factors += [g[0] for g in groups if len(g) == 1 and roles.side(g, sample) == "crossed"]
    candidates = list(dict.fromkeys(n.columns[0] for n in factors if len(n.columns) == 1))
    if len(candidates) == 1:
        return Roles(name(candidates[0]), chosen)
    if required:
        hint = f" It may be one of {listing(candidates)}." if candidates else ""
        raise GlmmirtError(f"Which column names the items? Give item=.{hint}")
    return roles
