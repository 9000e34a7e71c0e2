"""Named quantities as functions of the free parameters, with their gradients.

Each is steps(top / bottom), where both are linear in the parameters, with SDs and correlations as
they are reported. The ratio is what is constrained or profiled; the steps only change its scale.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.arrays import Array
from glmmirt.data.labels import label
from glmmirt.errors import GlmmirtError
from glmmirt.formula.compiler import Compiled
from glmmirt.formula.items import item_sample
from glmmirt.formula.priors import change_of_scale
from glmmirt.formula.quantities import Quantity
from glmmirt.results.reported import rescaled
from glmmirt.results.solution import Solution

LIMITS = {"sd": (0.0, np.inf), "cor": (-1.0, 1.0), "probability": (0.0, 1.0)}
_SEVERAL = re.compile(r"(log\(|logit\(|)(sd|[abcd])([0-9]*)(\[.*\]|)(\)?)", re.DOTALL)


@dataclass(frozen=True)
class Estimand:
    """A quantity with one row."""

    compiled: Compiled
    quantity: Quantity

    @cached_property
    def _forms(self) -> Array:
        """The top and the bottom, on 1 and theta."""
        size, forms = 1 + self.compiled.parameters.size, (self.quantity.top, self.quantity.bottom)
        return np.array([np.bincount(f.index[0], f.value[0], size) for f in forms])

    @cached_property
    def parameters(self) -> Array:
        """The entries of theta that it is made of."""
        return np.flatnonzero(self._forms[:, 1:].any(0))

    @cached_property
    def kind(self) -> str:
        """That of the ratio: "sd", "cor", "probability" or "real"."""
        table, own = self.compiled.parameters, self.parameters
        if own.size and table.probability[own].all():
            return "probability"
        return next((kind for kind in ("sd", "cor") if kind in table.kinds[own]), "real")

    @property
    def varies(self) -> bool:
        """Whether it is estimated, and not fixed."""
        return bool(self.compiled.parameters.varying[self.parameters].any())

    @property
    def limits(self) -> tuple[float, float]:
        """The values that the ratio can take by its nature."""
        return LIMITS.get(self.kind, (-np.inf, np.inf))

    @property
    def largest(self) -> float:
        """The size at which the optimiser's bound stops a slope or an SD."""
        if self.parameters.size > 1 or self._forms[1, 1:].any() or self._forms[0, 0]:
            return np.inf
        own = self.parameters
        return float(np.abs(self._forms[0, 1 + own]) @ self.compiled.parameters.upper[own])

    @property
    def deviations(self) -> list[Estimand]:
        """For a correlation, those of its two SDs that are estimated."""
        compiled, table, pair = self.compiled, self.compiled.parameters, []
        for *_, block in compiled.design.blocks if self.kind == "cor" else ():
            own = block.index[block.dims :] == self.parameters[0]
            pair += [block.index[at[own]] for at in np.tril_indices(block.dims, -1) if own.any()]
        return [
            Estimand(compiled, Quantity.of(table.names[k[0]], k))
            for k in pair
            if table.varying[k[0]]
        ]

    def ratio(self, x: Array) -> tuple[float, Array]:
        """top / bottom, and its gradient."""
        table = self.compiled.parameters
        values, jacobian = table.theta(x), table.matrix
        if self.kind in ("sd", "cor"):
            values, jacobian, _ = rescaled(self.compiled, values)
        forms, own = self._forms, self.parameters
        top, bottom = forms[:, 0] + forms[:, 1 + own] @ values[own]
        with np.errstate(all="ignore"):  # b is not finite where a slope is 0
            return top / bottom, (forms[0, 1:] - top / bottom * forms[1, 1:]) @ jacobian / bottom

    def scaled(self, ratio: Any) -> tuple[Array, Array]:
        """The quantity at these values of the ratio, and its derivative there."""
        value, slope = np.asarray(ratio, float), np.ones(np.shape(ratio))
        with np.errstate(all="ignore"):  # a limit is infinite on a log scale
            for step in self.quantity.steps:
                value, own, _ = change_of_scale(step, value)
                slope = slope * own
        return value, slope

    def at(self, solution: Solution) -> tuple[float, Array]:
        """The estimate, which separation leaves infinite or missing, and its gradient."""
        ratio, gradient = self.ratio(solution.estimate.x)
        if self.separated(solution):
            along = self._forms[0, 1:] @ solution.direction
            known = np.isfinite(solution.reported.values)
            bottom = self._forms[1] @ np.r_[1, np.where(known, solution.theta, 0)]
            ratio = np.sign(along * bottom) * np.inf if along * bottom else np.nan
        value, slope = self.scaled(ratio)
        return float(value), np.where(gradient == 0, 0, slope) * gradient

    def separated(self, solution: Solution) -> bool:
        """Whether it depends on a parameter that is infinite, or that separation leaves open."""
        values = solution.reported.values[self.parameters]
        return self.kind == "real" and not np.isfinite(values).all()

    def fault(self, solution: Solution) -> str | None:
        """Why it has no standard error, if it varies and has none."""
        if self.separated(solution):
            return "is infinite or undefined through separation"
        own = self.parameters[self.compiled.parameters.varying[self.parameters]]
        if solution.reported.undefined[own].any():
            return "is on a bound, or is not identified"
        return None


def estimands(solution: Solution, names: Any) -> dict[str, Estimand]:
    """The quantities of one name or several; for None, those of `tidy()`."""
    compiled = solution.compiled
    if names is None:
        names = [compiled.parameters.names[k] for k in solution.shown]
    listed = names if pd.api.types.is_list_like(names) else [names]
    keys = [key for name in listed for key in _spelt_out(compiled, str(name).strip())]
    return {key: Estimand(compiled, compiled.names[key]) for key in keys}


def _spelt_out(compiled: Compiled, name: str) -> list[str]:
    """A name such as a bare b as those of its rows: b1[q1], b2[q1], ..."""
    rows, parts = len(compiled.names[name].top.index), _SEVERAL.fullmatch(name)
    if rows == 1:
        return [name]
    if parts is None or not rows:
        raise GlmmirtError(f"'{name}' does not name one parameter of this model.")
    (scale, letter, number, item, end), table = parts.groups(), compiled.parameters
    if letter == "sd":
        inner = [own for own, kind in zip(table.names, table.kinds, strict=True) if kind == "sd"]
    elif item:
        most = compiled.design.family.thresholds if letter == "b" else 999
        inner = [f"{letter}{k + 1}{item}" for k in range(most)]
    else:
        inner = [f"{letter}{number}[{label(v)}]" for v in item_sample(compiled.design)[1].tolist()]
    found, faults = [], []
    for own in inner:
        try:
            found += _spelt_out(compiled, scale + own + end)
        except GlmmirtError as error:  # an item need not have every threshold or slope
            faults.append(error)
        if item and len(found) == rows:
            break
    if not found:
        raise faults[0]
    return found
