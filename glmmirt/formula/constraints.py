"""The equations that a named model, an ordinal family and the user put on the parameters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from pandas.api.types import is_list_like

from glmmirt.arrays import Array
from glmmirt.errors import GlmmirtError
from glmmirt.formula.design import Design
from glmmirt.formula.parameters import CONSTANT, Parameters
from glmmirt.formula.pieces import BASE, Target
from glmmirt.formula.quantities import Quantities
from glmmirt.formula.request import Request
from glmmirt.formula.shorthand import Named
from glmmirt.likelihood.quadratic import Form

ORIGINS = {"sum": "the items' easiness sums to 0", "first": "the first item's easiness is 0"}


@dataclass(frozen=True)
class Conditioning:
    """The `control=` of method="cml"."""

    origin: str = "sum"

    def __post_init__(self) -> None:
        if not isinstance(self.origin, str) or self.origin not in ORIGINS:
            raise GlmmirtError(f"The control 'origin' is 'sum' or 'first', not {self.origin!r}.")


def structural(design: Design, parameters: Parameters, irt: bool) -> None:
    """Empty columns, covariances that nothing informs, and the location of thresholds."""
    for k in np.flatnonzero(parameters.empty).tolist():
        parameters.hold(k, 0.0, "structural" if parameters.kinds[k] == "slope" else "aliased")
    for term, columns, block in design.blocks:
        informed = term.informed[np.ix_(columns, columns)][np.tril_indices(block.dims, -1)]
        for k in block.index[block.dims :][~informed]:
            if k not in parameters.held:
                parameters.hold(k, 0.0, "covariance")
    constant = [piece for piece in design.pieces(BASE) if piece.spans_constant]
    if design.thresholds is not None and constant and (irt or constant[0].parts):
        for members in design.thresholds.members:
            parameters.constrain(dict.fromkeys(members.tolist(), 1.0), "sum", "The thresholds")
    for trait in design.traits:
        # Random slopes times a mean are random intercepts, which those of the items absorb.
        random = any(p.target == Target("slope", trait) for t in design.terms for p in t.pieces)
        first = [p for p in design.pieces(Target("trait", trait)) if p.spans_constant]
        if random and constant and first and design.start[first[0]] not in parameters.held:
            parameters.hold(design.start[first[0]], 0.0, "location")


def origin(design: Design, parameters: Parameters, rule: str, infinite: Array | None) -> None:
    """Put the scale's 0 among the items, unless anchors have. `infinite` marks rows to pass by."""
    sample, pieces = design.sample, design.pieces(BASE)
    constant = next((piece for piece in pieces if piece.spans_constant), None)
    if constant is None or design.roles.item is None or (infinite is not None and infinite.all()):
        return
    shift = np.zeros(parameters.size)
    shift[design.start[constant] + np.arange(len(constant.names))] = 1
    shift[parameters.empty] = 0
    if not np.allclose(parameters.matrix @ shift[parameters.free], shift):
        return
    # Terms that vary within an item, such as DIF, are departures from the item's easiness.
    items = sample.units((design.roles.item,))
    own = [p for p in pieces if p is constant or items.within(sample.cells(p.nodes))]
    cells = sample.cells([design.roles.item, *constant.nodes])
    rows = np.sort(cells.first)
    if infinite is not None:
        rows = np.sort(cells.first[np.bincount(cells.index, ~infinite) > 0])
    rows = rows[:1] if rule == "first" else rows
    forms = design.in_phi(lambda p: p.form(sample, rows) if p in own else None, sample, rows, {})
    total = Form.sum(forms, rows.size).matrix(1 + parameters.size).sum(0)[1:]
    if rest := parameters.reduce({k: total[k] for k in np.flatnonzero(total).tolist()}):
        # Solving for a part of the constant leaves later columns to be aliased as in R.
        pivot = min(rest.keys() - {CONSTANT}, key=lambda k: (not shift[k], k))
        factor = -1 / rest.pop(pivot)
        parameters.define(pivot, {k: value * factor for k, value in rest.items()}, "origin")


def mixed_models(request: Request, items: Sequence[str], names: Quantities) -> None:
    """Where items have different named models, restrict the most general one for each."""
    models = dict(zip(items, request.models(items), strict=True))
    if len({model.slope for model in models.values()}) > 1:
        _settle("a", 1, [item for item, m in models.items() if m.slope == "one"], names)
        equate([[f"a[{item}]" for item, m in models.items() if m.slope == "common"]], names)
    for key, letter, value in (("lower", "c", 0), ("upper", "d", 1)):
        if any(key in model.asymptotes for model in models.values()):
            without = [item for item, model in models.items() if key not in model.asymptotes]
            _settle(letter, value, without, names)
    _share_thresholds(list(models.values()), names)


def _settle(letter: str, value: float, items: list[str], names: Quantities) -> None:
    """Fix what these items' models fix. The bare letter then means the other items."""
    fix({f"{letter}[{item}]": value for item in items}, names, "model")
    names.settled[letter] = set(items)


def _share_thresholds(models: list[Named], names: Quantities) -> None:
    """Tie the thresholds of the RSM items, where other items make each item's a set."""
    thresholds = names.design.thresholds
    shared = {k for k, model in enumerate(models) if model.shared_thresholds}
    if thresholds is None or not shared or thresholds.factors != [names.design.roles.item]:
        return
    index = thresholds.index[[s for key, s in thresholds.position.items() if key[0] in shared]]
    if len({tuple(row) for row in index > 0}) > 1:
        raise GlmmirtError("Among other models, the RSM items must all use the same categories.")
    for first, second in pairwise(index - 1):
        for a, b in zip(first[first >= 0], second[second >= 0], strict=True):
            names.parameters.constrain({int(a): 1.0, int(b): -1.0}, "equal", "RSM")


def fix(values: Mapping[str, Any], names: Quantities, reason: str = "fixed") -> None:
    """Give quantities these values."""
    parameters = names.parameters
    for key, value in values.items():
        quantity = names[key]
        for equation in quantity.equations(value):
            if len(own := set(equation) - {CONSTANT}) == 1:
                k = own.pop()
                low, high = _range(parameters, k)
                if not low <= -equation.get(CONSTANT, 0) / equation[k] <= high:
                    raise GlmmirtError(f"'{key}' cannot be {value}.")
            parameters.constrain(equation, reason, f"{key} = {value}")


def _range(parameters: Parameters, k: int) -> tuple[float, float]:
    """The values that a parameter can take by its nature."""
    if parameters.probability[k]:
        return 0, 1
    return {"sd": (0, np.inf), "cor": (-1, 1)}.get(parameters.kinds[k], (-np.inf, np.inf))


def equal_sets(equal: Any) -> list[list[str]]:
    """`equal=` as a list of sets of names. A flat list is one set."""

    def listed(given: Any) -> list[Any]:
        return list(given) if is_list_like(given) else [given]

    entries = [] if equal is None else listed(equal)
    flat = entries and all(isinstance(entry, str) for entry in entries)
    sets = [entries] if flat else [listed(entry) for entry in entries]
    paired = any(isinstance(own, Mapping) for own in (equal, *entries))  # only its keys are listed
    if paired or not all(isinstance(key, str) for keys in sets for key in keys):
        raise GlmmirtError("equal= must list sets of names, as in [['a[q1]', 'a[q2]']].")
    return sets


def equate(sets: Sequence[Sequence[str]], names: Quantities) -> None:
    """Make the quantities of each set equal. Slopes go first, since b needs equal ones."""
    parameters = names.parameters
    for keys in sorted(sets, key=lambda keys: any(key.startswith("b") for key in keys)):
        quantities, what = [names[key] for key in keys], " = ".join(keys)
        tops = [top for q in quantities for top in q.expressions(q.top)]
        bottoms = [parameters.reduce(e) for q in quantities for e in q.expressions(q.bottom)]
        if len({q.steps for q in quantities}) > 1 or any(b != bottoms[0] for b in bottoms):
            raise GlmmirtError(f"{what}: these need one scale and, for b, equal slopes.")
        for first, second in pairwise(tops):
            keys_used = first.keys() | second.keys()
            difference = {k: first.get(k, 0.0) - second.get(k, 0.0) for k in keys_used}
            parameters.constrain(difference, "equal", what)
