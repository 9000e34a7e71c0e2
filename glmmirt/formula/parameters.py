"""The table of parameters: names, bounds, and the linear constraints among them.

Anchors, equalities and identification are all linear equations in theta. Solving them leaves
the free parameters x, with theta = base + M x.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from glmmirt.arrays import Array, Matrix
from glmmirt.errors import GlmmirtError
from glmmirt.formula.design import Design
from glmmirt.formula.model import ASYMPTOTES
from glmmirt.formula.pieces import column_squares

STEEPEST = 20.0  # the bound on a standardised slope
STRIDES = {"slope": 3.0, "sd": 1.0, "cor": 0.6, "lower": 2.0, "upper": 2.0, "density": 3.0}
CONSTANT = -1  # the key of an equation's constant

Equation = Mapping[int, float]  # the sum of coefficient * theta[key] is 0


class Parameters:
    """One row for each entry of theta."""

    def __init__(self, design: Design, bounded: bool) -> None:
        self.names, self.kinds = design.names, np.array(design.kinds, object)
        self.size = len(self.names)
        self.held: dict[int, str] = {}  # why a parameter is not free
        self._solved: dict[int, dict[int, float]] = {}
        self._users: dict[int, set[int]] = defaultdict(set)

        # A change of 1 / scale moves a predictor by about 1.
        self.scale = design.learn("scales", _scales, design).copy()
        self.empty = self.scale == 0
        self.scale[self.empty] = 1

        own = [key for channel, key in enumerate(ASYMPTOTES, 1) if channel not in design.logistic]
        self.probability = np.isin(self.kinds, own)
        self._limited = (self.kinds == "slope") | (bounded & (self.kinds == "sd"))
        self.anchored_slope = 1.0  # a typical slope, in the units that any anchors give the traits

    @property
    def upper(self) -> Array:
        """The upper bounds."""
        return np.where(self._limited, STEEPEST / self.scale, np.where(self.probability, 1, np.inf))

    @property
    def lower(self) -> Array:
        """The lower bounds."""
        return np.where(self.probability, 0, -self.upper)

    @property
    def stride(self) -> Array:
        """The longest step of a search: quadratic models of some parameters do not reach far."""
        strides = np.array([STRIDES.get(kind, np.inf) for kind in self.kinds]) / self.scale
        return np.where(self.probability, 0.2, strides)

    def adopt_units(self, design: Design) -> None:
        """Follow anchors that turn the traits over, or put them on a scale such as T scores, so
        that starts and bounds stay those of standardised slopes."""
        sds = np.zeros(self.size, bool)
        for term, _, block in design.blocks:
            sds[block.index[: block.dims]] = term.pieces[0].target.kind == "trait"
        slopes, anchors = self.kinds == "slope", ~self.varying & ~self.zero
        sizes = self._affine[1] * self.scale
        if (anchors & slopes).any():
            slope = float(np.median(np.abs(own := sizes[anchors & slopes])))
            sign = -1.0 if (own < 0).mean() > 0.5 else 1.0
        elif (anchors & sds).any() and slopes.any():
            slope, sign = 1 / float(sizes[anchors & sds].max()), 1.0
        else:
            return
        slope = 1.0 if 1 / 4 < slope < 4 else slope
        self.anchored_slope = sign * slope
        self.scale[slopes] /= slope
        self.scale[sds | (self.kinds == "trait")] *= slope

    def pivot(self, equation: Equation) -> int:
        """The parameter to solve for. Slopes stay free where possible, since they have bounds."""
        return max(set(equation) - {CONSTANT}, key=lambda k: (self.kinds[k] != "slope", k))

    def reduce(self, equation: Equation) -> dict[int, float]:
        """An expression in terms of the free parameters alone."""
        total: dict[int, float] = defaultdict(float)
        for key, coefficient in equation.items():
            for free, factor in self._solved.get(key, {key: 1.0}).items():
                total[free] += coefficient * factor
        least = 1e-10 * max((abs(v) for v in equation.values()), default=0)
        return {key: value for key, value in total.items() if abs(value) > least}

    def constrain(self, equation: Equation, reason: str, what: str) -> None:
        """Add an equation."""
        rest = self.reduce(equation)
        if not rest:
            return
        if set(rest) == {CONSTANT}:
            raise GlmmirtError(f"{what} contradicts the model or another constraint.")
        pivot = self.pivot(rest)
        factor = -1 / rest.pop(pivot)
        self.define(pivot, {key: value * factor for key, value in rest.items()}, reason)

    def define(self, k: int, expression: Equation, reason: str) -> None:
        """Make a free parameter equal to an expression in the others."""
        self._solved[k], self.held[k] = dict(expression), reason
        for user in [k, *self._users.pop(k, ())]:
            self._solved[user] = self.reduce(self._solved[user])
            for key in self._solved[user]:
                self._users[key].add(user)
        self.__dict__.pop("_affine", None)

    def hold(self, k: int, value: float, reason: str) -> None:
        """Fix one parameter."""
        self.constrain({k: 1.0, CONSTANT: -value}, reason, self.names[k])

    def record(self) -> dict[str, Any]:
        """The names, scales and solved constraints, as plain data."""
        own = {"names": self.names, "scale": self.scale, "anchored_slope": self.anchored_slope}
        return own | {"held": self.held, "solved": self._solved}

    def restore(self, record: Mapping[str, Any]) -> None:
        """Become the table of a `record` of the same design."""
        if record["names"] != self.names:
            raise ValueError("its parameters are not those of its formula")
        self.scale, self.anchored_slope = record["scale"], record["anchored_slope"]
        self.held, self._solved = record["held"], record["solved"]
        for user, expression in self._solved.items():
            for key in expression:
                self._users[key].add(user)

    @cached_property
    def _affine(self) -> tuple[Array, Array, Matrix]:
        is_free = np.ones(self.size, bool)
        is_free[list(self._solved)] = False
        free, column, base = np.flatnonzero(is_free), np.cumsum(is_free) - 1, np.zeros(self.size)
        ties = [(k, j, v) for k, e in self._solved.items() for j, v in e.items() if j != CONSTANT]
        for k, expression in self._solved.items():
            base[k] = expression.get(CONSTANT, 0.0)
        row, source, value = np.array(ties).reshape(-1, 3).T
        at = np.r_[free, row].astype(np.intp), column[np.r_[free, source].astype(np.intp)]
        entries = np.r_[np.ones(free.size), value], at
        return free, base, sparse.csr_array(entries, (self.size, free.size))

    @property
    def free(self) -> Array:
        """The positions in theta of the free parameters."""
        return self._affine[0]

    @property
    def matrix(self) -> Matrix:
        """M."""
        return self._affine[2]

    @property
    def varying(self) -> Array:
        """Which parameters are free, or tied to free ones."""
        return np.diff(self.matrix.indptr) > 0

    @property
    def zero(self) -> Array:
        """Which parameters are fixed at 0."""
        return ~self.varying & (self._affine[1] == 0)

    def theta(self, x: Array) -> Array:
        """All parameters from the free ones."""
        return self._affine[1] + self.matrix @ x


def _scales(design: Design) -> Array:
    """The typical size of what each parameter multiplies; 0 for a column of zeros."""
    scale, sample = np.ones(len(design.names)), design.sample
    for piece, start in design.start.items():
        if len(piece.parts) > 1 or not piece.spans_constant:
            form, width = piece.form(sample, sample.cells(piece.nodes).first), len(piece.names)
            squares, used = column_squares(form, width)
            scale[start : start + width] = np.sqrt(squares / np.maximum(used, 1))
    for term, columns, block in design.blocks:
        scale[block.index[: block.dims]] = term.scale[columns]
    return scale
