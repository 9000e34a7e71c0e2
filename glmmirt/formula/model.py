"""A model's statements: the response's formula, the traits' and those of the family's extras."""

from __future__ import annotations

from dataclasses import dataclass

from glmmirt.errors import FormulaError
from glmmirt.formula.expressions import check_functions
from glmmirt.formula.syntax import Node, parse
from glmmirt.formula.terms import Terms, expand, render

ASYMPTOTES = ("lower", "upper")
EXTRAS = (*ASYMPTOTES, "threshold")


def name(text: str) -> Node:
    """The node for a column or a trait."""
    return Node("name", text, source=text, end=len(text))


def nodes_of(terms: Terms) -> list[Node]:
    """Every variable of a right-hand side, with those of its random terms."""
    nodes = [node for term in terms.terms for node in term] + list(terms.offsets)
    return nodes + [node for bar in terms.bars for node in [*nodes_of(bar.terms), *bar.group]]


@dataclass(frozen=True)
class Model:
    """Parsed and checked, but not yet met with data."""

    response: Node
    base: Terms
    traits: tuple[tuple[tuple[Node, ...], Terms], ...]  # several names share correlated effects
    extras: dict[str, Terms | Node]  # a node is a fixed value

    @property
    def trait_nodes(self) -> list[Node]:
        """The traits, in the order of their definitions."""
        return [node for names, _ in self.traits for node in names]

    @property
    def formulas(self) -> list[Terms]:
        """Every right-hand side that follows a tilde."""
        extras = [terms for terms in self.extras.values() if isinstance(terms, Terms)]
        return [self.base, *(terms for _, terms in self.traits), *extras]

    @property
    def variables(self) -> list[Node]:
        """Everything that is computed from the data, but the response."""
        nodes = [node for terms in self.formulas for node in nodes_of(terms)]
        nodes += [value for value in self.extras.values() if isinstance(value, Node)]
        return [node for node in dict.fromkeys(nodes) if node not in self.trait_nodes]

    @property
    def columns(self) -> list[str]:
        """The columns of the data that the formulas use."""
        nodes = [self.response, *self.variables]
        return list(dict.fromkeys(column for node in nodes for column in node.columns))

    @property
    def text(self) -> str:
        """The model written out, one formula after another."""
        lines = [f"{self.response.text} ~ {render(self.base)}"]
        lines += [f"{' + '.join(n.text for n in names)} ~ {render(t)}" for names, t in self.traits]
        for key, value in self.extras.items():
            lines.append(
                f"{key} ~ {render(value)}" if isinstance(value, Terms) else f"{key} = {value.text}"
            )
        return "; ".join(lines)


def read_model(text: str) -> Model:
    """Parse a model's text."""
    if not isinstance(text, str):
        raise FormulaError(f"The formula must be a string, not {type(text).__name__}.")
    statements = parse(text)
    if not statements:
        raise FormulaError("The formula is empty. Write one such as resp ~ 0 + item + (1 | id).")
    first, *others = statements
    if first.value != "~":
        raise first.error("The first formula is the response's, as in resp ~ 0 + item + (1 | id).")
    check_functions(first.args[0])
    traits, defined = [], set()
    extras: dict[str, Terms | Node] = {}
    for statement in others:
        left, right = statement.args
        names = _names(left)
        for node in names:
            if node in defined:
                raise node.error(f"'{node.value}' already has a formula.")
            if node.value in EXTRAS and len(names) > 1:
                raise node.error(f"'{node.value}' needs a formula of its own.")
            defined.add(node)
        if statement.value == "=":
            if left.value not in ASYMPTOTES:
                raise left.error("Only lower and upper can be fixed with '='. Use '~' or fixed=.")
            check_functions(right)
            extras[left.value] = right
        elif names[0].value in EXTRAS:
            extras[left.value] = expand(right)
        else:
            traits.append((names, expand(right)))
    model = Model(first.args[0], expand(first.args[1]), tuple(traits), extras)
    _check_traits(model)
    return model


def _names(node: Node) -> tuple[Node, ...]:
    first, steps = node.chain()
    parts = (first, *(step.args[1] for step in steps))
    if any(step.value != "+" for step in steps) or any(part.kind != "name" for part in parts):
        raise node.error("The left side must name traits, as in theta or f1 + f2.")
    return parts


def _check_traits(model: Model) -> None:
    traits = model.trait_nodes
    names = {trait.value for trait in traits}
    inside_bars = [term for bar in model.base.bars for term in bar.terms.terms]
    for term in [*model.base.terms, *inside_bars]:
        if len(found := [node for node in term if node in traits]) > 1:
            raise found[1].error("A term can hold only one trait.")
    elsewhere = [node for terms in model.formulas[1:] for node in nodes_of(terms)]
    elsewhere += [node for bar in model.base.bars for node in bar.group]
    elsewhere += [value for value in model.extras.values() if isinstance(value, Node)]
    for node in [model.response, *elsewhere, *model.variables]:
        if names.intersection(node.columns):
            raise node.error(
                "A trait can stand only in the response's formula, by itself or multiplied, as in "
                "theta, item:theta or offset(theta)."
            )
    used = nodes_of(model.base)
    for group, terms in model.traits:
        for trait in group:
            if trait not in used:
                raise trait.error(
                    f"The response's formula does not use the trait '{trait.value}'. "
                    f"Add a term such as item:{trait.text}."
                )
        if not terms.bars:
            raise group[0].error("A trait needs a random term, such as (1 | id).")
