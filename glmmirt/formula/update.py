"""R's `update` for formulas, in which a dot stands for the old side."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from glmmirt.formula.syntax import Node, parse
from glmmirt.formula.terms import Terms, expand, render


def _statements(formula: str) -> Sequence[Node]:
    """As in R, "~ . + x" is short for ". ~ . + x"."""
    return parse("." + formula if formula.lstrip().startswith("~") else formula)


def left_sides(formula: str) -> set[Node]:
    """What the statements of a formula define."""
    return {statement.args[0] for statement in _statements(formula)}


def updated_formula(old: str, new: str) -> str:
    """Each new statement replaces the old one with its left side; the first is the response's.

    >>> updated_formula("y ~ x + (1|id) + (1|item)", ". ~ . + z - (1|item)")
    'y ~ x + z + (1 | id)'
    """
    first, *others = parse(old)
    statements: dict[Node | None, Node] = {None: first}
    statements |= {statement.args[0]: statement for statement in others}
    texts = {key: statement.text for key, statement in statements.items()}
    changes = _statements(new)
    if not any("." in change.columns for change in changes):
        return new
    for position, change in enumerate(changes):
        left, right = change.args
        key = left if position or left in statements else None
        if "." in right.columns and key not in statements:
            raise left.error("The old model has no formula for this, so a dot stands for nothing.")
        side = _filled(right, statements[key].args[1]) if "." in right.columns else right.text
        texts[key] = f"{(first.args[0] if left.text == '.' else left).text} {change.value} {side}"
    return "; ".join(texts.values())


def _filled(new: Node, old: Node) -> str:
    """A right side with the old one in place of each dot.

    The algebra of terms can neither subtract nor cross random terms and offsets, so the dot stands
    for the fixed terms alone, and the others are carried over.
    """
    terms, (first, steps) = expand(old), new.chain()
    kept = [first.text]
    for step in steps:
        part = step.args[1]
        gone = expand(part) if step.value == "-" and "." not in part.columns else None
        if gone is None or not (gone.bars or gone.offsets):
            kept.append(f"{step.value} {part.text}")
        elif set(gone.bars) <= set(terms.bars) and set(gone.offsets) <= set(terms.offsets):
            bars = tuple(bar for bar in terms.bars if bar not in gone.bars)
            offsets = tuple(offset for offset in terms.offsets if offset not in gone.offsets)
            terms = replace(terms, bars=bars, offsets=offsets)
        else:
            raise part.error("The old formula has no such term.")
    added = _substituted(" ".join(kept), render(replace(terms, bars=(), offsets=())))
    bars = tuple(dict.fromkeys(terms.bars + added.bars))
    offsets = tuple(dict.fromkeys(terms.offsets + added.offsets))
    return render(replace(added, bars=bars, offsets=offsets))


def _substituted(side: str, old: str) -> Terms:
    """The terms of a right side when each dot is read as `old`."""
    (statement,) = parse(f"y ~ {side}")
    text = statement.source
    dots = [node for node in statement.walk() if (node.kind, node.value) == ("name", ".")]
    for dot in sorted(dots, key=lambda node: -node.start):
        text = f"{text[: dot.start]}({old}){text[dot.end :]}"
    return expand(parse(text)[0].args[1])
