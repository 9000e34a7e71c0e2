"""How large an item's DIF is. With E_g(theta) the item's expected score in group g,

    signed = mean of E_focal - E_reference,    unsigned = mean of |E_focal - E_reference|

over the focal group's distribution of theta.
"""

from __future__ import annotations

from itertools import product

import numpy as np

from glmmirt.analysis.dif_model import DifModel, indicator
from glmmirt.arrays import Array
from glmmirt.data.labels import label
from glmmirt.measurement.items import Items
from glmmirt.measurement.priors import root_of
from glmmirt.measurement.shape import DRAWING_SHARPNESS
from glmmirt.results.item_table import FittedItems
from glmmirt.results.population import Population
from glmmirt.results.solution import Solution

EFFECTS = ("a_diff", "b_diff", "signed", "unsigned")
PLANE_SHARPNESS = 5.0


class Effects:
    """One focal group against the reference."""

    def __init__(self, model: DifModel, solution: Solution, group: int) -> None:
        compiled, design = solution.compiled, solution.compiled.design
        self.parameters, self.design = compiled.parameters, design
        self.coefficients = design.coefficients()
        self.sides = [FittedItems(solution, {indicator(group).value: on}) for on in (0, 1)]
        # A refit on pooled persons may meet the items in another order.
        self.position = self.sides[0].names.map(label).get_indexer(model.items.map(label))
        assert design.roles.person is not None
        rows = design.sample.units(design.roles.person).first
        rows = rows[model.row_group[rows] == group]
        weight = np.ones(rows.size) if compiled.copies is None else compiled.copies[rows]
        self.weight = weight / weight.sum()
        population = Population(solution, design.sample, rows, clusters=True)
        size, self.dims = self.sides[0].phi.size, len(compiled.dimensions.all)
        self.mean, self.covariance = population.mean_in(size), population.covariance_in(size)
        # Two curves depend on theta through two predictors, so a plane serves any number of traits.
        z, w = population.shape.nodes(DRAWING_SHARPNESS if self.dims == 1 else PLANE_SHARPNESS)
        at = np.array(list(product(range(z.size), repeat=min(self.dims, 2)))).T
        self.z, self.w = z[at], w[at].prod(0)

    def __call__(self, j: int, x: Array) -> list[float]:
        """The `EFFECTS` of item j at the estimates x."""
        j = self.position[j]
        theta, phi, dims = self.parameters.theta(x), self.sides[0].phi.copy(), self.dims
        phi[: self.coefficients.size] = self.coefficients(theta)[0]
        own = np.column_stack([side.of_items(phi)[:, j] for side in self.sides])
        pair = Items(self.design.family, own[0], own[1:-dims], own[-dims:])
        a = pair.slopes[0] if dims == 1 else np.linalg.norm(pair.slopes, axis=0)
        b = (self._centre(j, theta) - pair.offset) / np.where(a == 0, np.nan, a)

        means = self.mean(phi)
        mean = means @ self.weight
        covariance = (self.covariance(phi) @ self.weight).reshape(dims, dims)
        covariance += (means * self.weight) @ means.T - np.outer(mean, mean)
        root = root_of(covariance)
        if dims > 2:
            root = root @ np.linalg.svd(pair.slopes.T @ root)[2][:2].T
        reference, focal = pair.family.mean(pair.channels(mean[:, None] + root @ self.z))
        gap = focal - reference
        return [a[1] - a[0], b[1] - b[0], gap @ self.w, np.abs(gap) @ self.w]

    def _centre(self, j: int, theta: Array) -> float:
        """The mean of an ordinal item's thresholds."""
        if (thresholds := self.design.thresholds) is None:
            return 0.0
        members = thresholds.members[thresholds.set_of(self.sides[0].sample, np.array([j]))[0]]
        return float(theta[members].mean()) if members.size else 0.0
