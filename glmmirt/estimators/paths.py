"""The ways to integrate a model, from the most accurate to the most general."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from glmmirt.arrays import Array
from glmmirt.errors import GlmmirtError, listing
from glmmirt.estimators.objective import Objective
from glmmirt.estimators.outer import OuterLaplace
from glmmirt.formula.compiler import Compiled
from glmmirt.formula.layout import Layout
from glmmirt.formula.pieces import Piece
from glmmirt.formula.random_terms import RandomTerm
from glmmirt.formula.response import Observed
from glmmirt.formula.room import require_room_for_laplace
from glmmirt.formula.sample import Sample
from glmmirt.formula.shift import shiftable, shifted_prior
from glmmirt.formula.tiers import chained, folded
from glmmirt.likelihood.adaptive import Adaptive
from glmmirt.likelihood.grid import Unsuitable
from glmmirt.likelihood.laplace import Laplace
from glmmirt.likelihood.lattice import Lattice
from glmmirt.likelihood.pooling import pooled
from glmmirt.likelihood.problem import Prior, Problem

LATTICE_DIMS = 3
MOST_OUTER = 4000  # effects that Laplace integrates around the lattice; their information is dense


@dataclass(frozen=True)
class Path:
    """An integrator, and which terms it is not given."""

    kind: str  # "lattice", "adaptive" or "laplace"
    outer: tuple[RandomTerm, ...] = ()  # integrated by Laplace around the lattice
    shifted: frozenset[Piece] = frozenset()  # in the prior's mean
    linked: bool = False  # whether clusters are on a lattice of their own
    points: int | None = None  # None: adaptive quadrature chooses


@dataclass(frozen=True)
class Data:
    """What to integrate over: the fit's own rows, or those of persons to score."""

    sample: Sample
    observed: Observed
    copies: Array | None
    known: tuple[RandomTerm, ...] = ()  # terms whose effects are given
    effects: Array | None = None
    pool: bool = False  # whether Laplace and adaptive nodes may pool alike units, as lattices do

    @classmethod
    def of(cls, compiled: Compiled) -> Data:
        """The rows that a model is fitted to."""
        return cls(compiled.design.sample, compiled.fitted, compiled.copies)


def item_terms(compiled: Compiled) -> tuple[RandomTerm, ...]:
    """The random terms that do not belong to persons or their clusters."""
    return tuple(t for t in compiled.design.terms if t.side == "crossed" or not t.additive)


def accurate_paths(compiled: Compiled, known: tuple[RandomTerm, ...] = ()) -> Iterator[Path]:
    """Each way that may suit the model, in the order to try them."""
    design = compiled.design
    items = tuple(term for term in item_terms(compiled) if term not in known)
    clusters = tuple(term for term in design.terms if term.side == "cluster" and term.additive)
    moved = frozenset(shiftable(compiled.dimensions, compiled.parameters))
    if any(term.side in ("person", "inside") and term.additive for term in design.terms):
        if moved and design.density is None:
            if clusters and not items and all(p in moved for term in clusters for p in term.pieces):
                yield Path("lattice", (), moved, linked=True)
            if len(clusters) != 1 or items:
                yield Path("lattice", items + clusters, moved)
        yield Path("lattice", items)
        if clusters:
            if moved and design.density is None:
                yield Path("lattice", items + clusters, moved)
            yield Path("lattice", items + clusters)
    if design.density is None:
        if design.terms and not items:
            yield Path("adaptive")
        yield Path("laplace")


def objective_for(compiled: Compiled, path: Path, data: Data) -> Objective:
    """Lay the model out for a path. Raises `Unsuitable` if it does not have the structure."""
    design = compiled.design
    may_pool = not compiled.request.sampling_weights  # sandwich errors need each unit's own scores
    data = replace(data, pool=data.pool and may_pool)
    for term in design.terms:
        if not term.additive and term not in (*path.outer, *data.known):
            raise term.bar.node.error(
                "Random slopes and asymptotes need irt() with method='mml', and persons on a "
                f"lattice: at most {LATTICE_DIMS} dimensions, and no continuous covariate that "
                "varies within persons."
            )
    layout = Layout(design, compiled.parameters, data.sample, path.outer, data.known, path.shifted)
    if path.kind == "lattice":
        lattice = _lattice(compiled, layout, path, data, may_pool)
        return (OuterLaplace if path.outer else Objective)(compiled, layout, lattice, data.effects)
    if path.kind == "adaptive":
        return Objective(compiled, layout, _adaptive(layout, path, data), data.effects)
    chain = _chain(layout, data)
    return Objective(compiled, layout, Laplace(_problem(layout, chain, data)), data.effects)


def _chain(layout: Layout, data: Data) -> int:
    """Put the nested tiers first, and count them."""
    person = layout.design.roles.person
    persons = data.sample.units(person) if person and data.copies is not None else None
    chain, crossed = chained(layout.tiers, persons)
    layout.tiers = chain + crossed
    return len(chain)


def _problem(layout: Layout, chain: int, data: Data) -> Problem:
    """The arrays for an integrator that works row by row."""
    require_room_for_laplace(layout, chain)
    problem = layout.problem(data.observed, chain, data.copies)
    return pooled(problem) if data.pool else problem


def _adaptive(layout: Layout, path: Path, data: Data) -> Adaptive:
    if layout.tiers:
        layout.tiers = folded(layout.tiers, layout.tiers[-1])
    if len(layout.tiers) > 1:
        if path.points is None:
            raise Unsuitable
        raise GlmmirtError(
            "nAGQ > 1 needs the effects in small independent sets, but those of "
            f"{listing(term.name for term in layout.design.terms)} are crossed, or too many. Use "
            "nAGQ=1, or irt(), which integrates such models accurately."
        )
    return Adaptive(_problem(layout, 1, data), path.points)


def _lattice(compiled: Compiled, layout: Layout, path: Path, data: Data, pool: bool) -> Lattice:
    density = compiled.design.density
    if _chain(layout, data) < len(layout.tiers) or layout.size - layout.u_at > MOST_OUTER:
        raise Unsuitable
    cluster = layout.tiers.pop() if path.linked else None
    # Each further level multiplies the work. Only random slopes, which have no other way, may
    # have a third dimension inside Laplace.
    most = LATTICE_DIMS - bool(cluster or (path.outer and all(t.additive for t in path.outer)))
    if len(layout.tiers) not in (1, 2) or layout.dims > (1 if density else most):
        raise Unsuitable
    if cluster is not None and cluster.dims > 2:
        raise Unsuitable
    prior = Prior(density=density)
    if path.shifted:
        prior = shifted_prior(compiled.dimensions, layout, cluster)
    problem = layout.problem(data.observed, len(layout.tiers), data.copies)
    lattice = Lattice(problem, prior, pool)
    lattice.points = path.points
    return lattice
