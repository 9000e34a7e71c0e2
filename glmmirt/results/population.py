"""A fit's traits in one group of persons, given any covariates and in an average cluster."""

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
    """The persons who are like the first row of `sample`; by default, the reference group."""

    def __init__(self, solution: Solution, sample: Sample | None = None) -> None:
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
        """Each trait's mean."""
        mean = np.zeros(len(self.traits))
        for d in range(len(self.dimensions.all)):
            form = self.dimensions.theta(d, self.sample, FIRST, {}, self.design.start)
            mean[d] = form(self.phi)[0]
        return mean

    @property
    def covariance(self) -> Array:
        """Traits x traits."""
        return self.covariance_in(self.phi.size)(self.phi).reshape(len(self.traits), -1)

    @property
    def shape(self) -> Shape:
        """That of the standardised trait."""
        shape = self.solution.shape
        if shape.density is None:
            return shape
        loading = sum(form(self.phi)[0] for form in self._loadings(0).values())
        return replace(shape, sign=-1.0 if loading < 0 else 1.0)

    def covariance_in(self, size: int) -> Quadratic:
        """The covariance's entries, as a function of `size` coefficients."""
        entries: list[list[Product]] = [[(Form.constant(np.ones(1)), None)]]
        if loadings := [self._loadings(d) for d in range(len(self.dimensions.all))]:
            entries = [[(a[k], b[k]) for k in a if k in b] for a in loadings for b in loadings]
        return Quadratic.of(entries, 1, size)

    def _loadings(self, d: int) -> dict[tuple[int, int], Form]:
        """What each standardised effect, by block and column, adds to dimension `d`."""
        factor_at = self.design.coefficients().factor_at
        loadings: dict[tuple[int, int], Form] = {}
        for n, (term, columns, block) in enumerate(self.design.blocks):
            parts = [
                term.columns_of(piece, part)
                for piece in term.pieces
                if piece in self.dimensions.own
                and (part := self.dimensions.first_parts(piece, d, self.sample, FIRST)) is not None
            ]
            if parts:
                z = Form.sum(parts, 1).matrix(len(term.columns)).toarray()[:, columns]
                loadings |= {(n, k): Form(factor_at[n][None, :, k], z) for k in range(block.dims)}
        return loadings
