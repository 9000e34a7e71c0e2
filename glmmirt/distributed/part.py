"""One partition on its worker: an integrator on compact arrays, and the sums that it can give."""

from __future__ import annotations

import copy
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.arrays import Array, Matrix, products_of
from glmmirt.distributed.partitions import ORDER
from glmmirt.distributed.reading import Reading
from glmmirt.errors import GlmmirtError
from glmmirt.estimators.objective import Objective
from glmmirt.estimators.optimizer import Position
from glmmirt.estimators.paths import Data, Path, objective_for
from glmmirt.formula.compiler import Compiled, person_copies
from glmmirt.formula.sample import Sample, group_name
from glmmirt.formula.syntax import Node
from glmmirt.likelihood.information import Louis
from glmmirt.likelihood.lattice import Lattice
from glmmirt.likelihood.metric import bordered_metric
from glmmirt.likelihood.planning import Needs

KEPT_PLANS = 2  # the nodes of the search, and the finer ones that check them


@dataclass(frozen=True)
class Plan:
    """All that decides the nodes, so that a partition which is made again finds the same ones."""

    key: str
    phi: Array
    refinement: int
    needs: Needs | None

    def applied(self, objective: Objective) -> Objective:
        """The objective on these nodes."""
        other, integrator = copy.copy(objective), copy.copy(objective.integrator)
        if isinstance(integrator, Lattice):
            integrator.agreed = self.needs
        other.integrator = integrator.planned(self.phi, self.refinement)
        return other


def structure(objective: Objective) -> tuple[Any, ...]:
    """What must be the same in all partitions for their nodes, and their sums, to be."""
    integrator = objective.integrator
    if isinstance(integrator, Lattice):
        return integrator.own, integrator.dims, objective.layout.size
    return objective.checks_itself and objective.layout.dims, objective.layout.size


def cell_keys(sample: Sample, nodes: list[Node], rows: Array) -> list[tuple[float, ...]]:
    """The values of these variables in some rows, in terms that all partitions share."""
    columns = [np.zeros(rows.size)]
    for values in map(sample.values, nodes):
        codes = values.codes[rows]
        columns.append(codes if values.numbers is None else values.numbers[codes])
    return [*map(tuple, np.column_stack(columns).tolist())]


@dataclass(frozen=True)
class Blueprint:
    """How to lay out any partition for one model, which has no rows of its own."""

    reading: Reading
    compiled: Compiled
    path: Path
    structure: tuple[Any, ...]
    separating: list[Node]
    separated: set[tuple[float, ...]]
    mean_weight: float | None

    def __call__(self, frame: pd.DataFrame) -> Part | None:
        design, request = self.compiled.design, self.compiled.request
        if not (sample := self.reading.sample(frame, design.sample.vocabulary)).size:
            return None
        # Reading may learn a coding, as of proportions that are all 0 or 1 here.
        observed = replace(design.response, codings=dict(design.response.codings)).read(sample)
        if self.separated:
            cells = sample.cells(self.separating)
            keys = cell_keys(sample, self.separating, cells.first)
            observed = observed.ignoring(np.array([k in self.separated for k in keys])[cells.index])
        copies = person_copies(request, design.roles, sample, self.mean_weight)
        data = Data(sample, observed, copies, pool=True)
        objective = objective_for(self.compiled, self.path, data)
        if structure(objective) != self.structure:
            raise GlmmirtError(
                f"A partition of {sample.size:,} rows is too small to show how the random effects "
                "nest. Give the frame fewer partitions, with repartition()."
            )
        return Part(objective, self._census(data), int(frame[ORDER].iloc[0]))

    def _census(self, data: Data) -> Counter[Any]:
        design, sample, copies = self.compiled.design, data.sample, data.copies
        person, item = design.roles.person, design.roles.item
        counts: dict[Any, Any] = {"used": sample.size, "rows": sample.size, "persons": sample.size}
        counts["constant"] = data.observed.total_constant(copies)
        for group in filter(None, [person, *(term.group for term in design.terms)]):
            counts["units", group_name(group)] = sample.units(group).count
        if copies is not None and self.compiled.request.person_weights:
            counts["rows"] = copies.sum()
        if person is not None:
            units = sample.units(person)
            counts["persons"] = units.count if copies is None else float(copies[units.first].sum())
        if person is not None and item is not None:
            items = sample.units((item,))
            counts["repeats"] = sample.size - units.split(items.codes).count
        return Counter(counts)


class Part:
    """Its methods are functions of their arguments. It remembers only to save work."""

    def __init__(self, objective: Objective, census: Counter[Any], place: int) -> None:
        self.objective, self.census, self.place = objective, census, place
        self._planned: dict[str, Objective] = {}
        layout, integrator, none = objective.layout, objective.integrator, np.zeros(0)
        del layout.sample, layout.cells, layout.tiers, layout._z, layout._slope
        problem = integrator.problem  # whose rows are in the integrator's own arrays by now
        nested = tuple(replace(level, unit=none) for level in problem.nested)
        integrator.problem = replace(problem, y=none, weights=None, cell=none, nested=nested)

    def __sizeof__(self) -> int:
        """Dask weighs this in deciding whether to move a task, or to spill."""
        return self.census["used"] * (2 if isinstance(self.objective.integrator, Lattice) else 200)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_planned": {}}

    def on(self, plan: Plan) -> Objective:
        """The partition's objective on a plan's nodes."""
        if (found := self._planned.get(plan.key)) is None:
            kept = [*self._planned.items()][1 - KEPT_PLANS :]
            self._planned = dict([*kept, (plan.key, found := plan.applied(self.objective))])
        return found

    def _lattice(self, plan: Plan | None = None) -> Lattice:
        lattice = (self.objective if plan is None else self.on(plan)).integrator
        assert isinstance(lattice, Lattice)
        return lattice

    def mean_totals(self, phi: Array) -> Array:
        """As the lattice's."""
        return self._lattice().mean_totals(phi)

    def needs(self, phi: Array, totals: Array) -> Needs:
        """As the lattice's."""
        return self._lattice().needs(phi, totals)

    def loglik(self, plan: Plan, phi: Array) -> Array:
        """The log-likelihood, and then its gradient."""
        return np.r_[self.on(plan).integrator(phi)]

    def metric(self, plan: Plan, x: Array) -> Array:
        """The part of the metric that adds over partitions."""
        objective = self.on(plan)
        phi, slopes = objective.phi(x)
        if isinstance(integrator := objective.integrator, Lattice):
            return bordered_metric(integrator, phi, objective.basis(slopes))
        return integrator.metric(phi, objective.basis(slopes))

    def information(self, plan: Plan, x: Array, inside: Array, metric: Array, first: int) -> Array:
        """As the objective's. Only the partition whose place is `first` counts the priors."""
        objective = copy.copy(self.on(plan))
        if self.place != first:
            objective.compiled = replace(objective.compiled, priors=[])
        return objective.information(Position(x, *objective(x)), inside, metric)

    def louis(self, plan: Plan, phi: Array, basis: Matrix, term: str, *arguments: Any) -> Array:
        """One of the terms of the information."""
        return getattr(Louis(self._lattice(plan), phi, basis), term)(*arguments)

    def adaptive_information(self, plan: Plan, phi: Array, basis: Matrix) -> Array:
        """As the objective's."""
        return self.on(plan)._adaptive_information(phi, basis)

    def score_products(self, plan: Plan, x: Array) -> Array:
        """As the objective's."""
        return products_of(self.on(plan).unit_scores(x))
