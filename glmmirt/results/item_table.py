"""A fit's items: their parameters with delta-method errors, and the bank that they make."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from string import digits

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
from glmmirt.measurement.items import Items, Labels
from glmmirt.results.reported import SINGULAR
from glmmirt.results.solution import Solution
from glmmirt.threads import one_core

Columns = Callable[[Array, Array], dict[str, Array]]  # of the channels and the traits' covariance
LOCATIONS = {"b": -1, "threshold": -1, "intercept": 1}  # and how each moves as an item gets easier


class FittedItems:
    """The items' channels and the traits' covariance, as functions of the coefficients phi."""

    def __init__(self, solution: Solution, at: Mapping[str, object] | None = None) -> None:
        _check_values(at)
        self.solution, self.design = solution, solution.compiled.design
        self.dimensions = solution.compiled.dimensions
        self.sample, self.names = item_sample(self.design, at)
        self.terms = tuple(
            t for t in self.design.terms if t.side == "crossed" and self.sample.has(t.group)
        )
        self.phi, given = solution.given(self.terms)
        rows = np.arange(self.sample.size)
        offset, extras, slopes = measurement_channels(self.dimensions, self.sample, rows, given)
        if not slopes:
            raise GlmmirtError(
                "Item parameters need a trait: a random term for persons, such as (1 | id), or one "
                "numeric covariate to stand in for it."
            )
        self.traits = [dimension.name for dimension in self.dimensions.all] or ["theta"]
        channels: list[list[Product]] = [offset]
        channels += [[(form, None)] for form in [*extras, *slopes]]
        self.of_items = Quadratic.of(
            channels, rows.size, self.phi.size, tuple(self.design.logistic)
        )
        self.of_population = Quadratic.of(self._covariance(), 1, self.phi.size)
        self.channels = self.of_items(self.phi)
        self.covariance = self.of_population(self.phi)[:, 0]

    def table(self, form: str, scale: float, standardize: bool) -> pd.DataFrame:
        """The parameters, each followed by its standard error."""
        items, covariance = self._unpack(self.channels, self.covariance)
        if standardize and (np.diag(covariance) < SINGULAR**2).any():
            raise GlmmirtError("A trait's SD is 0 in this fit, so it cannot be standardised.")
        columns = partial(self._columns, form, scale, standardize)
        values, errors = columns(self.channels, self.covariance), self._errors(columns)
        found = {}
        for name, value in values.items():
            found[name] = self._without_stand_ins(name, value, np.isfinite(errors[name]), items)
            found[f"{name}_se"] = np.where(np.isfinite(found[name]), errors[name], np.nan)
        return parametrization.as_table(found, items, self._labels(), scale)

    def bank(self) -> ItemBank:
        """The items that have finite parameters, with the reference group as population."""
        items, covariance = self._unpack(self.channels, self.covariance)
        mean, row = np.zeros(len(self.traits)), np.zeros(1, np.intp)
        for d in range(len(self.dimensions.all)):
            mean[d] = self.dimensions.theta(d, self.sample, row, {}, self.design.start)(self.phi)[0]
        finite = ~self._constant & (self._infinite_sign == 0)
        labels = replace(self._labels(), items=self.names[finite], left_out=self.names[~finite])
        return ItemBank._of(items.take(np.flatnonzero(finite)), labels, mean, covariance)

    def _labels(self) -> Labels:
        design = self.design
        columns = {"id": group_name(design.roles.person or ()) or "id", "item": self.names.name}
        columns["resp"] = (
            design.model.response.value if design.model.response.kind == "name" else "resp"
        )
        return Labels(self.names, self.traits, design.response.codings, columns)

    def _covariance(self) -> list[list[Product]]:
        """The covariance of the reference group's traits, given any covariates and clusters."""
        if not self.dimensions.all:
            return [[(Form.constant(np.ones(1)), None)]]
        loadings = [self._loadings(d) for d in range(len(self.traits))]
        return [[(a[key], b[key]) for key in a if key in b] for a in loadings for b in loadings]

    def _loadings(self, d: int) -> dict[tuple[int, int], Form]:
        """What each standard normal effect, by block and column, adds to dimension `d`."""
        factor_at, row = self.design.coefficients().factor_at, np.zeros(1, np.intp)
        loadings: dict[tuple[int, int], Form] = {}
        for n, (term, columns, block) in enumerate(self.design.blocks):
            parts = [
                term.columns_of(piece, part)
                for piece in term.pieces
                if piece in self.dimensions.own
                and (part := self.dimensions.first_parts(piece, d, self.sample, row)) is not None
            ]
            if parts:
                z = Form.sum(parts, 1).matrix(len(term.columns)).toarray()[:, columns]
                loadings |= {(n, k): Form(factor_at[n][None, :, k], z) for k in range(block.dims)}
        return loadings

    def _unpack(self, channels: Array, covariance: Array) -> tuple[Items, Array]:
        dims = len(self.traits)
        items = Items(self.design.family, channels[0], channels[1:-dims], channels[-dims:])
        return items, covariance.reshape(dims, dims)

    def _columns(
        self, form: str, scale: float, standardize: bool, channels: Array, covariance: Array
    ) -> dict[str, Array]:
        items, covariance = self._unpack(channels, covariance)
        if standardize:
            sd = np.sqrt(np.diag(covariance))
            items = replace(items, slopes=items.slopes * sd[:, None])
            covariance = covariance / np.outer(sd, sd)
        return parametrization.columns(items, form, scale, covariance)

    @cached_property
    def _constant(self) -> Array:
        """Which items, in the data's order, all persons answered alike."""
        item = self.design.roles.item
        assert item is not None
        return self.solution.constant_items[self.design.sample.data_order(item)]

    @cached_property
    def _infinite_sign(self) -> Array:
        """1 for items that are infinitely easy, -1 for infinitely hard ones, and otherwise 0."""
        direction = self.solution.direction
        of_offsets = self.of_items.jacobian(self.phi)[: self.sample.size, 1 : 1 + direction.size]
        along = of_offsets @ direction
        return np.where(np.abs(along) > 1e-6, np.sign(along), 0)

    def _without_stand_ins(self, name: str, value: Array, estimated: Array, items: Items) -> Array:
        """A column with infinite locations as such, and gaps where constant items tell nothing."""
        stem = name.rstrip(digits)
        if stem in LOCATIONS:
            applies = ~items.ordinal if name == stem else ~np.isnan(value)
            sign = LOCATIONS[stem] * self._infinite_sign * applies
            if stem == "b":
                sign = np.where(parametrization.length(items.slopes) < 0, -sign, sign)
            value = np.where(self._constant, np.nan, value)
            return np.where(sign != 0, np.copysign(np.inf, sign), value)
        if stem in ("c", "d", "lower", "upper"):
            return np.where(self._constant & items.family.asymptotes, np.nan, value)
        # A slope that only this item could have told is held at 0. One that the model fixes stays.
        unknown = estimated | (items.slopes == 0).all(0)
        return np.where(self._constant & unknown, np.nan, value)

    def _jacobians(self, columns: Columns) -> dict[str, Matrix]:
        """Each column's derivative in phi, by a complex step in each channel and covariance."""
        count, size = self.channels.shape
        of_items, of_population = (
            self.of_items.jacobian(self.phi),
            self.of_population.jacobian(self.phi),
        )
        sources = [of_items[k * size : (k + 1) * size] for k in range(count)]
        sources += [of_population[[k] * size] for k in range(self.covariance.size)]
        jacobians: dict[str, Matrix] = {}
        for source, step in zip(sources, 1j * STEP * np.eye(len(sources)), strict=True):
            stepped = columns(self.channels + step[:count, None], self.covariance + step[count:])
            for name, value in stepped.items():
                slope = np.nan_to_num(value.imag / STEP, posinf=0, neginf=0)
                jacobians[name] = jacobians.get(name, 0) + sparse.diags_array(slope) @ source
        return jacobians

    def _errors(self, columns: Columns) -> dict[str, Array]:
        """The delta method. A random item's effects move with the parameters, and add their own
        conditional variance."""
        solution, compiled = self.solution, self.solution.compiled
        coefficients = self.design.coefficients()
        phi_in_x = (
            coefficients.jacobian(coefficients(solution.theta)[1]) @ compiled.parameters.matrix
        )
        if self.terms:
            with one_core():
                effects_in_x = sensitivity(compiled, solution.estimate, self.terms)
            at = np.concatenate([solution.modes.positions(term).ravel() for term in self.terms])
        errors = {}
        for name, in_phi in self._jacobians(columns).items():
            in_x = in_phi[:, : coefficients.size] @ phi_in_x
            if self.terms:
                variance = solution.variances(in_x + in_phi[:, at] @ effects_in_x)
                variance = variance + (in_phi * (in_phi @ solution.modes.covariance)).sum(1)
            else:
                variance = solution.variances(in_x)
            has_error = ~solution.unreliable(in_x) & (variance > 1e-24)
            errors[name] = np.sqrt(np.where(has_error, variance, np.nan))
        return errors


def _check_values(at: Mapping[str, object] | None) -> None:
    if at is not None and not isinstance(at, Mapping):
        raise GlmmirtError("at= must map variables to values, as in {'gender': 'M'}.")
    for name, value in (at or {}).items():
        if not pd.api.types.is_scalar(value) or pd.isna(value) or value == "":
            raise GlmmirtError(f"at= needs one value for '{name}', not {value!r}.")
