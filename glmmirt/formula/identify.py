"""Automatic identification: hold what the data cannot tell from other parameters.

With normal effects a model is known by its mean in each row and by the covariance of each pair of
rows that share a unit. Parameters are aliased where the Jacobian of those, at a generic point,
loses rank. Columns alone would miss item:g against theta ~ g, and every scale and rotation.

Of an aliased set, the last in this order is held: fixed effects as R orders them, a trait's
regression, its intercept, slopes, SDs (the person's first one last), and correlations. So a scale
or a rotation, which moves a trait's mean too, is never settled by holding that mean at 0.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from glmmirt.arrays import Array
from glmmirt.errors import GlmmirtError, listing
from glmmirt.formula.design import Design
from glmmirt.formula.jacobian import NEGLIGIBLE, jacobian_gram, null_space
from glmmirt.formula.parameters import Parameters
from glmmirt.formula.pieces import BASE, Piece, Target
from glmmirt.formula.response import Observed
from glmmirt.formula.sample import Sample

# The higher a parameter's rank, the sooner it is held. Other kinds have rank 0.
RANKS = {"trait": 2.0, "slope": 4.0, "cor": 8.0}
ORDINAL_INTERCEPT, TRAIT_INTERCEPT, OTHER_SD, PERSON_SD = 1.0, 3.0, 5.0, 7.0

PROBE_UNITS = 40  # taken at even steps, beside those that cover every level


@dataclass(frozen=True)
class Hold:
    """A parameter to hold, why, and the parameters that it cannot be told from."""

    parameter: int
    value: float
    reason: str  # "location", "scale", "rotation", "covariance" or "aliased"
    partners: Array


def is_discrete(piece: Piece, sample: Sample) -> bool:
    """Whether a piece has only factors and two-valued variables."""
    return all(sample.variable(n).levels or sample.values(n).count <= 2 for n in piece.nodes)


def identify(
    design: Design, parameters: Parameters, observed: Observed, strict: bool
) -> list[Hold]:
    """Hold the aliased parameters, and say which they are.

    With `strict`, a response tells nothing of its own variance, as a category does not, and a
    model that needs it to is refused.
    """
    informative = None if observed.weights is None else observed.weights > 0
    rows = _probe(design, informative)
    holds = _aliased(design, parameters, observed, rows, strict)
    reasons = {hold.reason for hold in holds}
    if reasons <= {"location", "scale"}:
        _refuse_second_scale(design, parameters, holds)
        return _apply(parameters, holds)

    if reasons & {"aliased", "covariance"}:
        # A few persons suffice to show that all is well, but not that something is wrong.
        rows = np.arange(design.sample.size) if informative is None else np.flatnonzero(informative)
    holds = _aliased(design, parameters, observed, rows, False)
    if strict:
        _refuse_extra(parameters, holds, _aliased(design, parameters, observed, rows, True))
    if all(hold.reason != "rotation" for hold in holds):
        return _apply(parameters, holds)
    # The traits' scales separate only once the rotation is fixed.
    first = _apply(parameters, [hold for hold in holds if hold.reason != "scale"])
    return first + _apply(parameters, _aliased(design, parameters, observed, rows, False))


def _apply(parameters: Parameters, holds: list[Hold]) -> list[Hold]:
    for hold in holds:
        parameters.hold(hold.parameter, hold.value, hold.reason)
    return holds


def _refuse_extra(parameters: Parameters, holds: list[Hold], strict: list[Hold]) -> None:
    held = {hold.parameter for hold in holds}
    for hold in strict if len(strict) > len(holds) else ():
        if hold.parameter not in held:
            names = [parameters.names[k] for k in [hold.parameter, *hold.partners]]
            raise GlmmirtError(
                f"The model cannot be identified: too few responses share an effect to estimate "
                f"{listing(names)}. A trait needs three items with free slopes, or two with a "
                "common one. Tie the slopes with equal=, fix one with fixed=, or drop the term."
            )


def _refuse_second_scale(design: Design, parameters: Parameters, holds: list[Hold]) -> None:
    """One set of slopes has one scale. A second SD that it leaves open is not ours to choose."""
    term_of = {k: term for term, _, block in design.blocks for k in block.index}
    for first, second in combinations((hold for hold in holds if hold.reason == "scale"), 2):
        shared = np.intersect1d(first.partners, second.partners)
        terms = term_of[first.parameter], term_of[second.parameter]
        same_trait = {p.target for p in terms[0].pieces} & {p.target for p in terms[1].pieces}
        if terms[0] is not terms[1] and same_trait and "slope" in parameters.kinds[shared]:
            one, other = (parameters.names[hold.parameter] for hold in (first, second))
            raise terms[0].bar.node.error(
                f"The model cannot be identified: with free slopes, {one} cannot be told from "
                f"{other}. Testlets must be three or more; give two of them one variance, as in "
                "(1 | id:testlet), or fix one with fixed=."
            )


def require_enough_patterns(design: Design, parameters: Parameters) -> None:
    """Refuse more parameters than a short test has patterns of responses, as a 3PL of three items
    has. Means and covariances cannot show this."""
    sample, roles = design.sample, design.roles
    if roles.item is None or roles.person is None or design.density is not None:
        return
    items = sample.units((roles.item,))
    if items.count > 5 or not parameters.probability.any():
        return
    longest = np.bincount(sample.units(roles.person).index).max()
    kinds = sample.cells(design.nodes()).count / items.count
    patterns = kinds * ((max(design.family.thresholds, 1) + 1) ** min(int(longest), 30) - 1)
    if longest >= items.count and parameters.free.size > patterns:
        raise GlmmirtError(
            f"The model cannot be identified: it has {parameters.free.size} parameters, and "
            f"{items.count} items have only {patterns:.0f} free patterns of responses. Write "
            "lower ~ 1 or lower = 0.25 for the asymptotes, or give them priors=."
        )


def _probe(design: Design, informative: Array | None) -> Array:
    """All rows of a few units of the largest grouping, among them every combination of levels."""
    sample = design.sample
    pieces = [*design.start, *(piece for term in design.terms for piece in term.pieces)]
    nodes = [node for piece in pieces if is_discrete(piece, sample) for node in piece.nodes]
    cells = sample.cells(nodes + ([] if design.thresholds is None else design.thresholds.nodes))
    groups = [sample.units(term.group) for term in design.terms]
    persons = [sample.units(t.group) for t in design.terms if t.side == "person"]
    chosen = np.ones(sample.size, bool)
    if groups and cells.count < 50_000:
        units = max(persons or groups, key=lambda units: units.count)
        wanted = np.zeros(units.count, bool)
        wanted[units.index[cells.first]] = True
        wanted[:: max(1, units.count // (PROBE_UNITS + len(design.names) // 4))] = True
        for term in design.terms:  # two units of a cluster tell its variance from theirs
            if term.side == "cluster":
                cluster = sample.units(term.group).index[units.first]
                wanted[np.flatnonzero(cluster == np.bincount(cluster).argmax())[:5]] = True
        chosen = wanted[units.index]
    if informative is not None:
        chosen = chosen & informative if informative[chosen].any() else informative
    return np.flatnonzero(chosen)


def _aliased(
    design: Design, parameters: Parameters, observed: Observed, rows: Array, strict: bool
) -> list[Hold]:
    if not parameters.free.size:
        return []
    order = np.argsort(_ranks(design, parameters)[parameters.free], kind="stable")
    order = order[parameters.kinds[parameters.free[order]] != "density"]
    sample = design.sample.take(rows)
    gram = jacobian_gram(design, parameters, sample, observed.take(rows), strict)
    gram = gram[np.ix_(order, order)]
    free, intercepts, holds = parameters.free[order], _intercepts(design), []
    for position, vector in null_space(gram, sample.cells(design.nodes()).count):
        k = int(free[position])
        partners = np.setdiff1d(free[np.abs(vector) > NEGLIGIBLE], k)
        if k in intercepts:
            holds.append(Hold(k, 0.0, "location", partners))
        else:
            holds.append(Hold(k, *_verdict(design, parameters, k, partners), partners))
    return holds


def _verdict(design: Design, parameters: Parameters, k: int, partners: Array) -> tuple[float, str]:
    """The value at which to hold an aliased parameter, and the reason."""
    kind, slopes = parameters.kinds[k], partners[parameters.kinds[partners] == "slope"]
    traits = {
        piece.target
        for piece, start in design.start.items()
        if ((start <= slopes) & (slopes < start + len(piece.names))).any()
    }
    if kind == "sd" and traits:
        return 1.0, "scale"
    if (kind == "cor" and traits) or (kind == "slope" and len(traits) > 1):
        return 0.0, "rotation"
    if kind == "cor":
        # Tied up with variances, as in (1 + g | id), only a correlation of 1 leaves them free.
        return np.pi / 2 if partners.size else 0.0, "covariance"
    return float(kind == "upper" and parameters.probability[k]), "aliased"


def _intercepts(design: Design) -> set[int]:
    """The parameters that are held at 0 without remark: the traits' and an ordinal model's."""
    targets = [Target("trait", trait) for trait in design.traits]
    targets += [BASE] * (design.thresholds is not None)
    firsts = [next((p for p in design.pieces(t) if p.spans_constant), None) for t in targets]
    return {design.start[piece] for piece in firsts if piece is not None}


def _ranks(design: Design, parameters: Parameters) -> Array:
    """Each parameter's place in the order of holding."""
    ranks = np.array([RANKS.get(kind, 0.0) for kind in parameters.kinds])
    for term, _, block in design.blocks:
        sds = block.index[: block.dims]
        if not term.additive:
            ranks[block.index] = -1
        elif term.side == "person":
            ranks[sds] = PERSON_SD - sds / parameters.size
        else:
            ranks[sds] = OTHER_SD + (sds != sds[0]) / 2
    for k in _intercepts(design):
        ranks[k] = TRAIT_INTERCEPT if parameters.kinds[k] == "trait" else ORDINAL_INTERCEPT
    return ranks
