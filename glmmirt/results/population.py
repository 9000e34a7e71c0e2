"""A fit's traits in groups of persons, given any covariates."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from glmmirt.arrays import Array
from glmmirt.data.table import Table
from glmmirt.errors import GlmmirtError
from glmmirt.formula.sample import Sample
from glmmirt.likelihood.quadratic import Form, Product, Quadratic
from glmmirt.measurement.shape import Shape
from glmmirt.results.solution import Solution

FIRST = np.zeros(1, np.intp)


class Population:
    """The persons who are like each of these rows of `sample`; by default, the reference group.

    With `clusters`, the covariance includes that of the clusters.
    """

    def __init__(
        self,
        solution: Solution,
        sample: Sample | None = None,
        rows: Array = FIRST,
        clusters: bool = False,
    ) -> None:
        self.rows, self.clusters = rows, clusters
        self.solution, self.design = solution, solution.compiled.design
        self.dimensions, self.phi = solution.compiled.dimensions, solution.given(())[0]
        if sample is None:
            blank = Table(pd.DataFrame(index=range(1)))
            sample = Sample(blank, None, self.design.sample.vocabulary, partial=True)
        self.sample = sample
        self.traits = [dimension.name for dimension in self.dimensions.all] or ["theta"]

    def require_latent(self) -> None:
        """Refuse a fit that has no distribution of persons."""
        if not self.dimensions.all:
            raise GlmmirtError("The fit has no trait: a random term for persons, such as (1 | id).")

    @property
    def mean(self) -> Array:
        """Each trait's mean, in the first row."""
        return self.mean_in(self.phi.size)(self.phi)[:, 0]

    @property
    def covariance(self) -> Array:
        """Traits x traits, in the first row."""
        return self.covariance_in(self.phi.size)(self.phi)[:, 0].reshape(len(self.traits), -1)

    @property
    def shape(self) -> Shape:
        """That of the standardised trait."""
        shape = self.solution.shape
        if shape.density is None:
            return shape
        loading = sum(form(self.phi)[0] for form in self._loadings(0).values())
        return replace(shape, sign=-1.0 if loading < 0 else 1.0)

    def mean_in(self, size: int) -> Quadratic:
        """The means, as a function of `size` coefficients."""
        means: list[list[Product]] = [
            [(self.dimensions.theta(d, self.sample, self.rows, {}, self.design.start), None)]
            for d in range(len(self.dimensions.all))
        ]
        return Quadratic.of(means or [[]], self.rows.size, size)

    def covariance_in(self, size: int) -> Quadratic:
        """The covariance's entries, as a function of `size` coefficients."""
        entries: list[list[Product]] = [[(Form.constant(np.ones(1)), None)]]
        if loadings := [self._loadings(d) for d in range(len(self.dimensions.all))]:
            entries = [[(a[k], b[k]) for k in a if k in b] for a in loadings for b in loadings]
        return Quadratic.of(entries, self.rows.size, size)

    def _loadings(self, d: int) -> dict[tuple[int, int], Form]:
        """What each standardised effect, by block and column, adds to dimension `d`."""
        factor_at = self.design.coefficients().factor_at
        loadings: dict[tuple[int, int], Form] = {}
        for n, (term, columns, block) in enumerate(self.design.blocks):
            parts = [
                term.columns_of(piece, part)
                for piece in term.pieces
                if (self.clusters or piece in self.dimensions.own)
                and (part := self.dimensions.first_parts(piece, d, self.sample, self.rows))
                is not None
            ]
            if parts:
                z = Form.sum(parts, 1).matrix(len(term.columns))[:, columns].toarray()
                for k in range(block.dims):
                    loadings[n, k] = Form(np.broadcast_to(factor_at[n][:, k], z.shape), z)
        return loadings
