"""Which column is the item and which the person."""

from __future__ import annotations

from collections.abc import Iterable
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
        """A grouping is the "person", "inside" persons, a "cluster" of them, or "crossed"."""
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
        return node == self.item or sample.constant_within((self.item,), node)

    def of_persons(self, node: Node, sample: Sample) -> bool:
        """Whether a variable is constant within each person, and is no property of the items."""
        if self.person is None or (self.item is not None and self.item.value in node.columns):
            return False
        return sample.constant_within(self.person, node) and not self.of_items(node, sample)


def find_roles(
    model: Model, sample: Sample, item: str | None, person: str | None, required: bool
) -> Roles:
    """Take the columns that were named or, failing that, those that the formula leaves."""
    groups = list(dict.fromkeys(bar.group for terms in model.formulas for bar in terms.bars))
    if item is not None:
        others = [group for group in groups if not _uses(group, item)]
        return Roles(name(item), _person(others, sample, person, name(item)))

    chosen = _person(groups, sample, person, None)
    candidates = _item_candidates(model, groups, Roles(None, chosen), sample)
    for candidate in candidates:  # the other factors may be properties of the items
        own = sample.units((candidate,))
        rest = [sample.units((other,)) for other in candidates if other != candidate]
        if all(own.count > units.count and own.within(units) for units in rest):
            return Roles(candidate, chosen)
    if required:
        hint = f" It may be one of {listing(n.value for n in candidates)}." if candidates else ""
        raise GlmmirtError(f"Which column names the items? Give item=.{hint}")
    return Roles(None, chosen)


def _uses(group: Group, column: str) -> bool:
    return any(column in node.columns for node in group)


def _person(
    groups: list[Group], sample: Sample, column: str | None, item: Node | None
) -> Group | None:
    """The grouping whose units are persons."""

    def count(group: Group) -> int:
        return sample.units(group).count

    def about_items(nodes: Iterable[Node]) -> bool:
        if item is None:
            return False
        return any(sample.units((item,)).within(sample.units((node,))) for node in nodes)

    if column is None and any(_uses(group, "id") for group in groups):
        column = "id"
    if column is not None:
        alone: Group = (name(column),)
        # Ids may start again in each school, and then only school:id tells persons apart.
        for group in () if alone in groups else groups:
            rest = tuple(node for node in group if column not in node.columns)
            if rest and rest != group and (rest in groups or not about_items(rest)):
                return group if count(group) > count(alone) else alone
        return alone

    def divides(group: Group, whole: Group) -> bool:
        """Whether it is like who:testlet beside who, and not like school:pupil beside school."""
        if not set(whole) < set(group):
            return False
        return group[0] in whole if item is None else about_items(set(group) - set(whole))

    undivided = [group for group in groups if not any(divides(group, other) for other in groups)]
    finest = max(undivided, key=count, default=None)
    return finest[:1] if finest and count(finest[:1]) == count(finest) else finest


def _item_candidates(model: Model, groups: list[Group], roles: Roles, sample: Sample) -> list[Node]:
    """The columns behind the factors, fixed or random, that vary within persons."""
    fixed = [node for term in model.base.terms for node in term if node not in model.trait_nodes]
    factors = [n for n in fixed if sample.variable(n).levels and not roles.of_persons(n, sample)]
    factors += [g[0] for g in groups if len(g) == 1 and roles.side(g, sample) == "crossed"]
    return list(dict.fromkeys(name(n.columns[0]) for n in factors if len(n.columns) == 1))
