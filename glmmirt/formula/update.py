"""R's `update` for formulas, in which a dot stands for the old side."""

from __future__ import annotations

from dataclasses import replace

from glmmirt.formula.syntax import Node, parse
from glmmirt.formula.terms import expand, render


def updated_formula(old: str, new: str) -> str:
    """Each new statement replaces the old one with its left side; the first is the response's.

    >>> updated_formula("y ~ x + (1|id) + (1|item)", ". ~ . + z - (1|item)")
    'y ~ x + z + (1 | id)'
    """
    first, *others = parse(old)
    statements = {None: first} | {statement.args[0]: statement for statement in others}
    texts = {key: statement.text for key, statement in statements.items()}
    changes = parse("." + new if new.lstrip().startswith("~") else new)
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
    terms, (first, steps) = expand(old), new.chain()
    kept = []
    for step in steps:  # the algebra cannot subtract a random term or an offset, so do that here
        part = step.args[1]
        gone = expand(part) if step.value == "-" and "." not in part.columns else None
        if gone is None or not (gone.bars or gone.offsets):
            kept.append(f"{step.value} {part.text}")
            continue
        if not set(gone.bars) <= set(terms.bars) or not set(gone.offsets) <= set(terms.offsets):
            raise part.error("The old formula has no such term.")
        bars = tuple(bar for bar in terms.bars if bar not in gone.bars)
        terms = replace(
            terms, bars=bars, offsets=tuple(o for o in terms.offsets if o not in gone.offsets)
        )
    (changed,) = parse(f"y ~ {first.text} {' '.join(kept)}")
    text, fixed = changed.source, render(replace(terms, bars=(), offsets=()))
    dots = [node for node in changed.walk() if (node.kind, node.value) == ("name", ".")]
    for dot in sorted(dots, key=lambda node: -node.start):
        text = f"{text[: dot.start]}({fixed}){text[dot.end :]}"
    added = expand(parse(text)[0].args[1])
    return render(
        replace(added, bars=terms.bars + added.bars, offsets=terms.offsets + added.offsets)
    )
