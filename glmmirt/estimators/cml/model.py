"""The part of a model that is left once the total score is given.

    log P(Y = k) = k * theta + log p[cell, k] - a normaliser

Whatever is constant within a person is part of theta and cancels; p is the rest, at theta = 0.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from glmmirt.arrays import Array, Matrix
from glmmirt.errors import GlmmirtError
from glmmirt.families.point import Point
from glmmirt.formula.compiler import Compiled
from glmmirt.formula.pieces import BASE, Target
from glmmirt.likelihood.quadratic import Quadratic
from glmmirt.likelihood.symmetric import NEVER

INSUFFICIENT = "the total score is not sufficient for ability"


def require_sufficiency(compiled: Compiled) -> None:
    """Refuse a model that conditioning on total scores does not free of its persons."""
    for reason in _obstacles(compiled):
        raise GlmmirtError(
            f"method='cml' cannot fit this model: {reason}. It fits the Rasch model, the LLTM, "
            "the RSM and the PCM; for others use method='mml'."
        )


def _obstacles(compiled: Compiled) -> Iterator[str]:
    design, observed, family = compiled.design, compiled.observed, compiled.design.family
    if family.asymptotes:
        yield f"with asymptotes {INSUFFICIENT}"
    if "slope" in design.kinds:
        yield f"with slopes other than 1 {INSUFFICIENT} (a 1PL is model='Rasch', rescaled)"
    if family.counts:
        yield "counts have no highest category"
    if "cumulative" in family.kinds:
        yield f"in the cumulative family {INSUFFICIENT}"
    if not family.canonical:
        yield f"with the {family.link} link {INSUFFICIENT}"
    if design.roles.person is None or not design.traits:
        yield "it has no term for persons, such as (1 | id)"
    if len(design.traits) > 1 or design.offsets.get(Target("slope", design.traits[0])) != [1.0]:
        yield "one total score stands for one trait, with a slope of 1"
    for term in design.terms:
        of_persons = compiled.dimensions.of_persons.issuperset(term.nodes)
        if term.side not in ("person", "cluster") or not term.additive or not of_persons:
            yield f"the random effects of {term.name} vary within a person, so they do not cancel"
    if compiled.request.density:
        yield "it assumes no population, so there is no density= to estimate"
    if compiled.priors:
        yield "it takes no priors="
    if observed.weights is not None and not np.isin(observed.weights, (0, 1)).all():
        yield "each row must be one response, not several trials"


class Cells:
    """The cells' category probabilities, in those free parameters that do not cancel."""

    def __init__(self, compiled: Compiled) -> None:
        design, table, sample = compiled.design, compiled.parameters, compiled.design.sample
        trait, of_persons = Target("trait", design.traits[0]), compiled.dimensions.of_persons
        cancelled = [p for p in design.pieces(trait) if of_persons.issuperset(p.nodes)]
        cancelled += [piece for term in design.terms for piece in term.pieces]
        cells = sample.cells(design.nodes(cancelled))
        eta = [design.form(target, sample, cells.first, {}, cancelled) for target in (BASE, trait)]
        extras = [[(form, None)] for form in design.extras(sample, cells.first, {})]
        channels = Quadratic.of([[(f, None) for f in eta], *extras], cells.count, 1 + table.size)

        # Without slopes the channels are linear, so one Jacobian serves everywhere.
        phi = np.r_[1.0, table.theta(np.zeros(table.free.size))]
        slopes = channels.jacobian(phi)[:, 1:] @ table.matrix
        self.own = (abs(slopes).sum(0) > 0) | (table.kinds[table.free] == "base")
        self._origin, self._slopes = channels(phi), slopes[:, np.flatnonzero(self.own)]
        self.family, self.index, self.count = design.family, cells.index, cells.count
        self.categories = max(design.family.thresholds, 1) + 1

        points = self._points(np.zeros(self.own.sum()))
        self.possible = self.log_p(np.zeros(self.own.sum())) > NEVER / 200
        self.contrasts = self._contrasts(points)

    def _points(self, x: Array) -> list[Point]:
        channels = self._origin + (self._slopes @ x).reshape(self._origin.shape)
        return self.family.categories(list(channels))

    def log_p(self, x: Array) -> Array:
        """Cells x categories."""
        return np.maximum(np.column_stack([point.log_prob for point in self._points(x)]), NEVER)

    def _contrasts(self, points: list[Point]) -> Matrix:
        """The derivative of log p[cell, k] / p[cell, 0] for k > 0, by cell then k: a constant."""
        blocks = [
            [sparse.diags_array(p.score(c) - points[0].score(c)) for c in range(len(self._origin))]
            for p in points[1:]
        ]
        order = np.arange(len(blocks) * self.count).reshape(-1, self.count).T.ravel()
        return (sparse.block_array(blocks, format="csr") @ self._slopes).tocsr()[order]
