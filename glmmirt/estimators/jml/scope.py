"""What joint maximum likelihood can be asked: its settings, and the models that it fits."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real

import numpy as np

from glmmirt.arrays import Array
from glmmirt.errors import GlmmirtError
from glmmirt.formula.compiler import Compiled
from glmmirt.formula.pieces import Target


@dataclass(frozen=True)
class Settings:
    """The keys of `control=`."""

    extreme: float | None = 0.3
    correction: bool = True

    def __post_init__(self) -> None:
        moved = 0.0 if self.extreme is None else self.extreme
        if not isinstance(moved, Real) or not (moved == 0 or 0.01 <= float(moved) <= 0.5):
            raise GlmmirtError(
                f"The control 'extreme' must be from 0.01 to 0.5, or 0 or None, not {moved!r}."
            )
        if not isinstance(self.correction, bool | np.bool_):
            raise GlmmirtError(
                f"The control 'correction' must be True or False, not {self.correction!r}."
            )


@dataclass(frozen=True)
class Trait:
    """Where in theta the trait's SD is, and its intercept if it has one."""

    sd: int
    intercept: int | None

    def moments(self, theta: Array) -> tuple[float, float]:
        """The m and s of ability = m + s u."""
        return 0.0 if self.intercept is None else theta[self.intercept], theta[self.sd]


def refusal(reason: str) -> GlmmirtError:
    """The error for a model that needs a population."""
    return GlmmirtError(
        f"method='jml' gives each person one free ability, so {reason}. Use method='mml'."
    )


def single_trait(compiled: Compiled) -> Trait:
    """The model's one trait. Refuses anything else that is random, and a model of the trait."""
    design, terms = compiled.design, compiled.design.terms
    if design.family.counts:
        raise GlmmirtError("method='jml' fits categories, not counts. Use method='mml'.")
    if design.density is not None:
        raise refusal("there is no population for density= to describe")
    if others := [term for term in terms if term.side != "person"]:
        raise refusal(f"it cannot fit the random term {others[0].bar.node.text}")
    if len(design.traits) != 1 or len(terms) != 1 or terms[0].columns != ["(Intercept)"]:
        raise refusal("it needs one trait with one random term, as in (1 | id)")
    target = Target("trait", design.traits[0])
    if terms[0].pieces[0].target != target:
        raise refusal("the persons' random term belongs in the trait's formula")
    pieces = design.pieces(target)
    if any(piece.parts for piece in pieces) or target in design.offsets:
        raise refusal("the abilities absorb the covariates of persons")
    trait = Trait(int(design.blocks[0][2].index[0]), design.start[pieces[0]] if pieces else None)
    for key in compiled.request.by_name("priors"):
        if {trait.sd, trait.intercept} & set(compiled.names[key].parameters):
            raise refusal(f"there is no population for the prior on {key}")
    return trait
