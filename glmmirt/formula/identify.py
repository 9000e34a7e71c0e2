"""Automatic identification: hold what the data cannot tell from other parameters.

With normal effects a model is known by its mean in each row and by the covariance of each pair of
rows that share a unit. Parameters are aliased where the Jacobian of those, at a generic point,
loses rank. Columns alone would miss item:g against theta ~ g, and every scale and rotation.

Of an aliased set, the last in this order is held: fixed effects as R orders them, a trait's
regression, SDs (the person's first one last), correlations, and a trait's intercept.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from glmmirt.arrays import Array, Matrix, dense, indicator
from glmmirt.errors import GlmmirtError, listing
from glmmirt.families import ABSENT
from glmmirt.formula.design import Design
from glmmirt.formula.layout import Layout
from glmmirt.formula.parameters import Parameters
from glmmirt.formula.pieces import BASE, Piece, Target
from glmmirt.formula.response import Observed
from glmmirt.formula.sample import Sample
from glmmirt.threads import all_cores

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
    probe = _probe(design, informative)
    holds = _aliased(design, parameters, observed, probe, strict)
    if any(hold.reason not in ("location", "scale") for hold in holds):
        # A few persons suffice to show that all is well, but not that something is wrong.
        rows = np.arange(design.sample.size) if informative is None else np.flatnonzero(informative)
        rows = (
            probe
            if all(h.reason != "aliased" and h.reason != "covariance" for h in holds)
            else rows
        )
        holds = _aliased(design, parameters, observed, rows, False)
        if strict:
            _refuse_extra(parameters, holds, _aliased(design, parameters, observed, rows, True))
        if any(hold.reason == "rotation" for hold in holds):  # scales separate once it is fixed
            first = [hold for hold in holds if hold.reason != "scale"]
            _apply(parameters, first)
            return first + _apply(parameters, _aliased(design, parameters, observed, rows, False))
    return _apply(parameters, holds)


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
    return np.flatnonzero(chosen if informative is None else chosen & informative)


def _aliased(
    design: Design, parameters: Parameters, observed: Observed, rows: Array, strict: bool
) -> list[Hold]:
    if not parameters.free.size:
        return []
    order = np.argsort(_ranks(design, parameters)[parameters.free], kind="stable")
    order = order[parameters.kinds[parameters.free[order]] != "density"]
    sample = design.sample.take(rows)
    gram = _gram(design, parameters, sample, observed.take(rows), strict)[np.ix_(order, order)]
    intercepts, holds = _intercepts(design), []
    for position, vector in _null_space(gram):
        k = int(parameters.free[order[position]])
        partners = np.setdiff1d(parameters.free[order[np.abs(vector) > 1e-5]], k)
        kind, others = parameters.kinds[k], parameters.kinds[partners]
        slopes = partners[others == "slope"]
        traits = {
            p.target
            for p, at in design.start.items()
            if ((slopes - at >= 0) & (slopes - at < len(p.names))).any()
        }
        if k in intercepts:
            value, reason = 0.0, "location"
        elif kind == "sd" and slopes.size:
            value, reason = 1.0, "scale"
        elif (kind == "cor" and slopes.size) or (kind == "slope" and len(traits) > 1):
            value, reason = 0.0, "rotation"
        elif kind == "cor":
            # Tied up with variances, as in (1 + g | id), only a correlation of 1 leaves them free.
            value, reason = np.pi / 2 * bool(partners.size), "covariance"
        else:
            value, reason = float(kind == "upper" and parameters.probability[k]), "aliased"
        holds.append(Hold(k, value, reason, partners))
    return holds


def _intercepts(design: Design) -> set[int]:
    """The parameters that are held at 0 without remark: the traits' and an ordinal model's."""
    targets = [Target("trait", trait) for trait in design.traits]
    targets += [BASE] * (design.thresholds is not None)
    firsts = [next((p for p in design.pieces(t) if p.spans_constant), None) for t in targets]
    return {design.start[piece] for piece in firsts if piece is not None}


def _ranks(design: Design, parameters: Parameters) -> Array:
    """The higher a parameter's rank, the sooner it is held."""
    ranks = np.select([parameters.kinds == "trait", parameters.kinds == "cor"], [1.0, 4.0], 0.0)
    for term, _, block in design.blocks:
        sds = block.index[: block.dims]
        ranks[sds] = 3 - sds / parameters.size if term.side == "person" else 2 - (sds == sds[0]) / 2
        if not term.additive:
            ranks[block.index] = -1
    for k in _intercepts(design):
        ranks[k] = 5 if parameters.kinds[k] == "trait" else 0.5
    return ranks


def _gram(
    design: Design, parameters: Parameters, sample: Sample, observed: Observed, strict: bool
) -> Array:
    """J'J for the means and covariances, in the free parameters, at a generic point."""
    rng = np.random.default_rng(0)
    layout = Layout(
        design, parameters, sample, [term for term in design.terms if not term.additive]
    )
    problem = layout.problem(observed, len(layout.tiers))
    x = rng.uniform(0.5, 1, parameters.free.size) / parameters.scale[parameters.free]
    phi, slopes = layout.coefficients(parameters.theta(x))
    basis = layout.coefficients.jacobian(slopes) @ parameters.matrix
    if layout.integrated:
        effects, at = layout.outer_effects(), slice(layout.outer_at, layout.u_at)
        phi[layout.u_at :] = rng.normal(size=layout.size - layout.u_at)
        phi[at] = effects(phi)[0]
        basis = basis + indicator(np.arange(at.start, at.stop), layout.size).T @ (
            effects.jacobian(phi) @ basis
        )
    channels, cell = problem.channels(phi), problem.cell
    cells, jacobian = channels.shape[1], problem.channels.jacobian(phi) @ basis
    if jacobian.shape[0] * x.size < 200_000:
        jacobian = jacobian.toarray()
    of = [jacobian[c * cells : (c + 1) * cells] for c in range(len(channels))]

    def product(left: Matrix, weights: Array, right: Matrix) -> Array:
        return dense(left.T @ (right * weights[:, None]))

    # An ordinal response sees only eta less each threshold that it has.
    names, counts = ["offset", *design.family.extras], np.bincount(cell, minlength=cells) * 1.0
    total, plain = np.zeros((x.size, x.size)), counts
    for c, name in enumerate(names):
        if name.startswith("threshold"):
            has = (np.abs(channels[c]) < ABSENT / 2) | (abs(of[c]).sum(1) > 0)
            total += product(of[c] - of[0], counts * has, of[c] - of[0])
            plain = plain * ~has
        elif c:
            total += product(of[c], counts, of[c])
    total += product(of[0], plain, of[0])

    at = slice(0, problem.first_loading)  # type: ignore[misc]
    for level in problem.nested:
        at = slice(at.stop, at.stop + level.dims)
        a, da = channels[at], of[at]
        members = sparse.csr_array((np.ones(cell.size), (level.unit, cell)), (level.count, cells))
        members = members.toarray() if level.count * cells < 200_000 else members
        # With A the unit's loadings, |d(A A')|^2 = 2 tr(dA'dA A'A) + 2 tr(A'dA A'dA).
        m = [[(members * a[i]) @ da[j] for j in range(level.dims)] for i in range(level.dims)]
        for i, j in np.ndindex(level.dims, level.dims):
            weights = (members @ (a[i] * a[j])) @ members - 2 * strict * counts * a[i] * a[j]
            total += product(da[i], weights, da[j]) + dense(m[i][j].T @ m[j][i])
    return total


def _null_space(gram: Array) -> list[tuple[int, Array]]:
    """Each column that earlier ones span, with the null vector that has no other such column."""
    size = len(gram)
    diagonal = np.diag(gram)
    length = np.sqrt(np.where(diagonal > 0, diagonal, 1))
    with all_cores(size**3):
        factor, pivots, rank, _ = linalg.lapack.dpstrf(
            gram / length / length[:, None], 3e-14 * (size + 30)
        )
    null = np.zeros((size - rank, size))
    null[:, pivots[rank:] - 1] = np.eye(size - rank)
    if 0 < rank < size:
        null[:, pivots[:rank] - 1] = -linalg.solve_triangular(
            factor[:rank, :rank], factor[:rank, rank:]
        ).T
    null /= np.abs(null).max(1, keepdims=True)
    found = []
    for n in range(len(null)):
        sizes = np.abs(null[n:]) / np.abs(null[n:]).max(1, keepdims=True)
        column = int(np.flatnonzero(sizes.max(0) > 1e-5)[-1])
        best = n + int(sizes[:, column].argmax())
        null[[n, best]] = null[[best, n]]
        others = np.setdiff1d(np.flatnonzero(null[:, column]), n)
        null[others] -= np.outer(null[others, column] / null[n, column], null[n])
        found.append(column)
    return [(column, v / np.abs(v).max()) for column, v in zip(found, null, strict=True)][::-1]
