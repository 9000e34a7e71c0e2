"""The ways to integrate a model, from the most accurate to the most general."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from glmmirt.arrays import Array
from glmmirt.errors import GlmmirtError, listing
from glmmirt.estimators.objective import Objective
from glmmirt.estimators.outer import OuterLaplace
from glmmirt.formula.compiler import Compiled
from glmmirt.formula.layout import Layout
from glmmirt.formula.pieces import Piece
from glmmirt.formula.random_terms import RandomTerm
from glmmirt.formula.response import Observed
from glmmirt.formula.sample import Sample
from glmmirt.formula.shift import shiftable, shifted_prior
from glmmirt.likelihood.adaptive import Adaptive
from glmmirt.likelihood.grid import Unsuitable
from glmmirt.likelihood.laplace import Laplace
from glmmirt.likelihood.lattice import Lattice
from glmmirt.likelihood.problem import Prior

LATTICE_DIMS = 3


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
    design, request = compiled.design, compiled.request
    layout = Layout(design, compiled.parameters, data.sample, path.outer, data.known, path.shifted)
    for term in design.terms:
        if not term.additive and term not in layout.outer:
            raise term.bar.node.error(
                "Random slopes and asymptotes need irt() with method='mml', and persons on a "
                f"lattice: at most {LATTICE_DIMS} dimensions, and no continuous covariate that "
                "varies within persons."
            )
    person = design.roles.person
    persons = data.sample.units(person) if person and data.copies is not None else None
    chain = layout.arrange(persons, single=path.kind == "adaptive")
    nested = chain == len(layout.tiers)
    if path.kind == "laplace":
        problem = layout.problem(data.observed, chain, data.copies)
        return Objective(compiled, layout, Laplace(problem), data.effects)
    if path.kind == "adaptive":
        if not nested and path.points is not None:
            raise GlmmirtError(
                "nAGQ > 1 needs the effects in small independent sets, but those of "
                f"{listing(term.name for term in design.terms)} are crossed, or too many. Use "
                "nAGQ=1, or irt(), which integrates such models accurately."
            )
        if not nested:
            raise Unsuitable
        problem = layout.problem(data.observed, 1, data.copies)
        return Objective(compiled, layout, Adaptive(problem, path.points), data.effects)

    cluster = layout.tiers.pop() if path.linked else None
    dims = layout.dims
    most = LATTICE_DIMS - bool(path.outer and all(term.additive for term in path.outer))
    if not nested or len(layout.tiers) not in (1, 2) or dims > most:
        raise Unsuitable
    if cluster is not None and (sum(cluster.widths) > 2 or dims > 2):
        raise Unsuitable
    if design.density is not None and dims > 1:
        raise Unsuitable
    if layout.size - layout.u_at > 4000:  # their information is dense
        raise Unsuitable
    prior = Prior(density=design.density)
    if path.shifted:
        prior = shifted_prior(compiled.dimensions, layout, cluster)
    problem = layout.problem(data.observed, len(layout.tiers), data.copies)
    lattice = Lattice(problem, prior, pool=request.sampling_weights is None)
    return (OuterLaplace if path.outer else Objective)(compiled, layout, lattice, data.effects)
