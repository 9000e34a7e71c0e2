"""The objective as a sum over partitions p, all on the same nodes:

    l(x) = sum_p l_p(x) + log prior(x)

The gradient, the metric before its profiling, the information and each term of Louis's identity add
likewise. Whatever is not a sum, such as the prior or the choice of a degree, is left to `Objective`
and `Louis`, so it is done once and as in memory.
"""

from __future__ import annotations

import operator
import uuid
from collections.abc import Callable
from functools import partial, reduce
from operator import attrgetter, methodcaller
from typing import Any, Self

import numpy as np

from glmmirt.arrays import Array, Matrix
from glmmirt.distributed.cluster import added, total
from glmmirt.distributed.part import Plan
from glmmirt.estimators.objective import Objective
from glmmirt.estimators.optimizer import Position
from glmmirt.likelihood.information import Louis, has_louis
from glmmirt.likelihood.lattice import Lattice
from glmmirt.likelihood.metric import profiled


class Summed(Objective):
    """`pattern` is the skeleton's objective, which lends its layout and names the integrator."""

    plan: Plan

    def __init__(self, pattern: Objective, client: Any, parts: list[Any], constant: float) -> None:
        super().__init__(pattern.compiled, pattern.layout, pattern.integrator)
        self.client, self.parts, self._constant = client, parts, constant

    def _total(self, method: str, *arguments: Any, merge: Callable[..., Any] = added) -> Any:
        return total(self.client, methodcaller(method, *arguments), self.parts, merge)

    def planned(self, x: Array, refinement: int) -> Self:
        phi, lattice, needs = self._phi_to_plan_for(x), self.integrator, None
        if isinstance(lattice, Lattice):
            shifted = lattice.prior.mean is not None
            totals = self._total("mean_totals", phi) if shifted else lattice.mean_totals(phi)
            needs = self._total("needs", phi, totals, merge=_joined)
        plan = Plan(uuid.uuid4().hex, phi, refinement, needs)
        other: Any = plan.applied(self)
        other.plan = plan
        return other

    def _in_phi(self, phi: Array) -> tuple[float, Array]:
        found = self._total("loglik", self.plan, phi)
        return float(found[0]), found[1:]

    def _data_metric(self, x: Array) -> Array:
        found = np.array(self._total("metric", self.plan, x))  # what arrives may be read-only
        return profiled(found, x.size) if isinstance(self.integrator, Lattice) else found

    def information(self, at: Position, inside: Array, metric: Array) -> Array:
        if isinstance(self.integrator, Lattice) and has_louis(self.integrator):
            return super().information(at, inside, metric)
        first = total(self.client, attrgetter("place"), self.parts, lambda *places: min(places))
        found = self._total("information", self.plan, at.x, inside, metric, first)
        return np.where(np.outer(inside, inside), found, metric)

    def _expansion(self, lattice: Lattice, phi: Array, basis: Matrix) -> Louis:
        return _SummedLouis(lattice, phi, basis, partial(self._total, "louis", self.plan))

    def _adaptive_information(self, phi: Array, basis: Matrix) -> Array:
        return self._total("adaptive_information", self.plan, phi, basis)

    def constant(self) -> float:
        return self._constant

    def score_products(self, x: Array) -> Array:
        return self._total("score_products", self.plan, x)


def _joined(*needs: Any) -> Any:
    return reduce(operator.or_, needs)


class _SummedLouis(Louis):
    def __init__(
        self, lattice: Lattice, phi: Array, basis: Matrix, term: Callable[..., Array]
    ) -> None:
        super().__init__(lattice, phi, basis)
        self._term = partial(term, phi, basis)

    def complete(self) -> Array:
        return self._term("complete")

    def missing(self, lowest: int, highest: int, small: type = float) -> Array:
        return self._term("missing", lowest, highest, small)

    def workload(self) -> Array:
        return self._term("workload")

    def by_pairs(self) -> Array:
        return self._term("by_pairs")
