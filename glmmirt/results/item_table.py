"""A fit's items: their parameters with delta-method errors, and the bank that they make."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from scipy import sparse

from glmmirt.arrays import Array, Matrix
from glmmirt.errors import GlmmirtError
from glmmirt.estimators.effects import sensitivity
from glmmirt.formula.items import item_sample, measurement_channels
from glmmirt.formula.sample import group_name
from glmmirt.likelihood.coefficients import STEP
from glmmirt.likelihood.quadratic import Form, Product, Quadratic
from glmmirt.measurement import parametrization
from glmmirt.measurement.bank import ItemBank
from glmmirt.measurement.items import Items
from glmmirt.results.solution import Solution
from glmmirt.threads import one_core


class FittedItems:
    """The items' channels and the traits' covariance, as a function of the coefficients."""

    def __init__(self, solution: Solution, at: Mapping[str, object] | None = None) -> None:
        self.solution, compiled = solution, solution.compiled
        design, dimensions = compiled.design, compiled.dimensions
        self.sample, self.labels = item_sample(design, at)
        rows = np.arange(self.sample.size)
        self.terms = tuple(
            t for t in design.terms if t.side == "crossed" and self.sample.has(t.group)
        )
        self.phi = solution.modes.phi if self.terms else design.coefficients()(solution.theta)[0]
        outer = {term: solution.modes.places[term] for term in self.terms}
        offset, extras, slopes = measurement_channels(dimensions, self.sample, rows, outer)
        if not slopes:
            raise GlmmirtError(
                "Item parameters need a trait: a random term for persons, such as (1 | id), or one "
                "numeric covariate to stand in for it."
            )
        self.traits = [d.name for d in dimensions.all] or ["theta"]
        channels = [offset, *([(form, None)] for form in [*extras, *slopes])]
        self.map = Quadratic.of(channels, rows.size, self.phi.size, tuple(design.logistic))
        self.population = Quadratic.of(self._covariance(), 1, self.phi.size)

    def _covariance(self) -> list[list[Product]]:
        """The covariance of the traits in the reference group, given any covariates and clusters."""
        design, dimensions = self.solution.compiled.design, self.solution.compiled.dimensions
        if not dimensions.all:
            return [[(Form.constant(np.ones(1)), None)]]
        factor_at, row = design.coefficients().factor_at, np.zeros(1, np.intp)
        loadings: list[dict[tuple[int, int], list[Form]]] = [{} for _ in dimensions.all]
        for n, (term, columns, block) in enumerate(design.blocks):
            for d, piece in ((d, p) for d in range(len(loadings)) for p in term.pieces):
                part = (
                    dimensions.first_parts(piece, d, self.sample, row)
                    if piece in dimensions.own
                    else None
                )
                if part is not None:
                    z = term.columns_of(piece, part).matrix(len(term.columns)).toarray()[:, columns]
                    for k in range(block.dims):
                        loadings[d].setdefault((n, k), []).append(Form(factor_at[n][None, :, k], z))
        sums = [{key: Form.sum(forms, 1) for key, forms in own.items()} for own in loadings]
        return [[(a[key], b[key]) for key in a if key in b] for a in sums for b in sums]

    def _unpack(self, channels: Array, covariance: Array) -> tuple[Items, Array]:
        dims, family = len(self.traits), self.solution.compiled.design.family
        return Items(family, channels[0], channels[1:-dims], channels[-dims:]), covariance.reshape(
            dims, dims
        )

    def _constant(self) -> tuple[Array, Array]:
        """Which items told nothing, since all answered them alike; and which way each is infinite."""
        compiled, size = self.solution.compiled, self.sample.size
        if compiled.separation is None or compiled.design.roles.item is None:
            return np.zeros(size, bool), np.zeros(size)
        items = compiled.design.sample.units((compiled.design.roles.item,))
        order = compiled.design.sample.data_order(compiled.design.roles.item)
        silent = np.bincount(items.index, ~compiled.separation.rows)[order] == 0
        push = (
            self.map.jacobian(self.phi)[:size, 1 : 1 + compiled.parameters.size]
            @ self.solution.direction
        )
        return silent, np.where(np.abs(push) > 1e-6, np.sign(push), 0)

    def table(self, form: str, scale: float, standardize: bool) -> pd.DataFrame:
        """The parameters, each followed by its standard error."""
        if not scale > 0:
            raise GlmmirtError(f"D must be positive, not {scale}.")

        def columns(channels: Array, covariance: Array) -> dict[str, Array]:
            items, covariance = self._unpack(channels, covariance)
            if standardize:
                sd = np.sqrt(np.diag(covariance))
                items = Items(items.family, items.offset, items.extras, items.slopes * sd[:, None])
                covariance = covariance / sd / sd[:, None]
            return parametrization.columns(items, form, scale, covariance)

        channels, covariance = self.map(self.phi), self.population(self.phi)[:, 0]
        values, (silent, push) = columns(channels, covariance), self._constant()
        errors = self._errors(columns, channels, covariance)
        found = {}
        for name, value in values.items():
            sign = {"b": -1, "threshold": -1, "intercept": 1}.get(name, 0)
            estimated = np.isfinite(errors[name]) | (
                self.solution.compiled.design.family.asymptotes and name in "cd"
            )
            lost = silent & (
                estimated | (sign != 0) | (value == 0) & name.startswith(("a", "slope", "loading"))
            )
            value = np.where(
                sign * push != 0, np.copysign(np.inf, sign * push), np.where(lost, np.nan, value)
            )
            found[name], found[f"{name}_se"] = (
                value,
                np.where(np.isfinite(value), errors[name], np.nan),
            )
        items = self._unpack(channels, covariance)[0]
        return parametrization.as_table(found, items, self.labels, self.traits, scale)

    def _errors(
        self,
        columns: Callable[[Array, Array], dict[str, Array]],
        channels: Array,
        covariance: Array,
    ) -> dict[str, Array]:
        """The delta method. A random item's error adds the posterior variance of its own effects."""
        solution, size, count = self.solution, channels.shape[1], len(channels)
        of_items, of_population = self.map.jacobian(self.phi), self.population.jacobian(self.phi)
        jacobians: dict[str, Matrix] = {}
        for k, step in enumerate(1j * STEP * np.eye(count + covariance.size)):
            source = (
                of_items[k * size : (k + 1) * size]
                if k < count
                else of_population[[k - count] * size]
            )
            for name, value in columns(
                channels + step[:count, None], covariance + step[count:]
            ).items():
                slope = np.nan_to_num(value.imag / STEP, posinf=0, neginf=0)
                jacobians[name] = jacobians.get(name, 0) + sparse.diags_array(slope) @ source
        coefficients = solution.compiled.design.coefficients()
        basis = (
            coefficients.jacobian(coefficients(solution.theta)[1])
            @ solution.compiled.parameters.matrix
        )
        if self.terms:
            with one_core():
                moves = sensitivity(solution.compiled, solution.estimate, self.terms)
            at = np.concatenate([solution.modes.positions(term).ravel() for term in self.terms])
        errors = {}
        for name, jacobian in jacobians.items():
            in_x = jacobian[:, : coefficients.size] @ basis
            unreliable, variance = solution.unreliable(in_x), 0.0
            if self.terms:
                in_x = in_x + jacobian[:, at] @ moves
                variance = (jacobian * (jacobian @ solution.modes.covariance)).sum(1)
            variance = variance + solution.variances(in_x)
            errors[name] = np.sqrt(np.where(unreliable | ~(variance > 1e-24), np.nan, variance))
        return errors

    def bank(self) -> ItemBank:
        """The items that have finite parameters, with the reference group as population."""
        solution, design = self.solution, self.solution.compiled.design
        dimensions, row = solution.compiled.dimensions, np.zeros(1, np.intp)
        items, covariance = self._unpack(self.map(self.phi), self.population(self.phi)[:, 0])
        fixed = set(design.start)
        mean = [
            dimensions.theta(d, self.sample, row, {}, fixed)(self.phi)[0]
            for d in range(len(dimensions.all))
        ]
        silent, push = self._constant()
        keep = np.flatnonzero(~silent & (push == 0))
        assert design.roles.item is not None
        names = {
            "item": design.roles.item.value,
            "id": group_name(design.roles.person or ()) or "id",
        }
        if design.model.response.kind == "name":
            names["resp"] = design.model.response.value
        codings = design.response.codings
        return ItemBank._of(
            items.take(keep),
            self.labels[keep],
            self.traits,
            np.array(mean or [0.0]),
            covariance,
            codings,
            names,
        )
