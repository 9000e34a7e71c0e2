"""A fit and its persons as a `Sitting`, and the derivatives of that in the free parameters."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from glmmirt.arrays import Array, Matrix, renumber
from glmmirt.data.labels import label
from glmmirt.errors import GlmmirtError
from glmmirt.formula.compiler import person_copies
from glmmirt.formula.dimensions import Dimensions
from glmmirt.formula.items import measurement_channels
from glmmirt.formula.sample import Partition
from glmmirt.likelihood.quadratic import Product, Quadratic
from glmmirt.measurement.items import Answers, Items
from glmmirt.measurement.sitting import Sitting
from glmmirt.results.item_table import FittedItems
from glmmirt.results.person_scores import persons_of
from glmmirt.results.population import Population
from glmmirt.results.solution import Solution


class FittedSitting:
    """The fit's own persons, or those of `data`. Random items are at their modes."""

    def __init__(self, solution: Solution, data: Any = None) -> None:
        self.solution, self.persons = solution, persons_of(solution, data)
        design, dimensions = solution.compiled.design, solution.compiled.dimensions
        sample, known = self.persons.data.sample, self.persons.data.known
        assert design.roles.person is not None
        self.phi, given = solution.given(known)

        in_offset = design.nodes(dimensions.along)
        in_slopes = [n for d in dimensions.all for n in d.piece.nodes if n in dimensions.others]
        groups = [sample.units(term.group) for term in known]
        if design.roles.item and design.roles.item not in in_offset:
            groups.append(sample.units((design.roles.item,)))
        self.cells = sample.cells(in_offset + in_slopes).split(*(g.codes for g in groups))
        offset, extras, slopes = measurement_channels(dimensions, sample, self.cells.first, given)
        channels: list[list[Product]] = [offset]
        channels += [[(form, None)] for form in [*extras, *slopes]]
        self._channels = Quadratic.of(
            channels, self.cells.count, self.phi.size, (*design.logistic,)
        )

        self.units = sample.units(design.roles.person)
        nodes = dict.fromkeys(
            n for p in dimensions.along for n in p.nodes if n in dimensions.of_persons
        )
        codes = [(own[self.units.first], count) for own, count in sample.codes(nodes)]
        self.populations = Partition(np.zeros(self.units.count, np.intp), 1).split(*codes)
        rows = self.units.first[self.populations.first]
        self._population = Population(solution, sample, rows, clusters=True)
        self._mean = self._population.mean_in(self.phi.size)
        self._covariance = self._population.covariance_in(self.phi.size)

    @cached_property
    def sitting(self) -> Sitting:
        """The values."""
        compiled, persons = self.solution.compiled, self.persons
        design, sample, observed = compiled.design, persons.data.sample, persons.data.observed
        labels, dims = FittedItems(self.solution).labels(), len(compiled.dimensions.all)
        assert design.roles.item is not None
        if observed.weights is not None and not np.isin(observed.weights, (0, 1)).all():
            raise GlmmirtError("This needs single responses, without trials or weights= for rows.")
        rows = slice(None) if observed.weights is None else np.flatnonzero(observed.weights)
        person = persons.position.take(self.units.index[rows])
        cell, self._used = renumber(self.cells.index[rows], self.cells.count)
        answers = Answers(person, cell, observed.y[rows], persons.n_items)

        channels, item = self._channels(self.phi)[:, self._used], (design.roles.item,)
        own = _positions(sample.labels(item), labels.items)[
            sample.units(item).index[self.cells.first]
        ]
        copies = person_copies(compiled.request, design.roles, sample)
        weight = np.ones(self.units.count) if copies is None else copies[self.units.first]
        return Sitting(
            Items(design.family, channels[0], channels[1:-dims], channels[-dims:]),
            own[self._used],
            labels,
            answers,
            persons.labels,
            np.nan_to_num(persons.spread(weight)),
            np.nan_to_num(persons.spread(self.populations.index), nan=-1).astype(np.intp),
            self._mean(self.phi),
            self._covariance(self.phi).reshape(dims, dims, -1),
            self._population.shape,
            hidden_terms(compiled.dimensions),
            bool(compiled.request.sampling_weights),
        )

    def jacobians(self, modes: bool = False) -> tuple[Matrix, Matrix, Matrix]:
        """Sparse derivatives in the free parameters: of the cells' channels (offset, extras,
        slopes), of the means and of the covariances, each flattened as the sitting holds it.

        With `modes`, the effects of random items follow as further parameters.
        """
        coefficients, count = (
            self.solution.compiled.design.coefficients(),
            self.sitting.items.extras.shape[0],
        )
        basis = coefficients.jacobian(coefficients(self.solution.theta)[1])
        basis = basis @ self.solution.compiled.parameters.matrix
        if modes and self.phi.size > coefficients.size:
            effects = sparse.eye_array(self.phi.size - coefficients.size)
            basis = sparse.block_diag([basis, effects], format="csr")
        channels, mean, covariance = (
            part.jacobian(self.phi)[:, : basis.shape[0]] @ basis
            for part in (self._channels, self._mean, self._covariance)
        )
        rows: Array = (
            self._used + self.cells.count * np.arange(1 + count + self.sitting.dims)[:, None]
        )
        return channels[rows.ravel()], mean, covariance


def _positions(own: pd.Index, known: pd.Index) -> Array:
    position = {label(value): k for k, value in enumerate(known.tolist())}
    if unknown := [value for value in own.tolist() if label(value) not in position]:
        raise GlmmirtError(f"The fit has no item {unknown[0]!r}.")
    return np.array([position[label(value)] for value in own.tolist()])


def hidden_terms(dimensions: Dimensions) -> tuple[str, ...]:
    """The terms whose effects are neither given, as the items' are, nor a part of theta."""
    return tuple(
        term.bar.node.text
        for term in dimensions.design.terms
        if term.side != "crossed" and term.additive and set(term.pieces) - dimensions.along.keys()
    )
