"""Maxima of the DIF model with some items' DIF parameters open, and the others shut at 0."""

from __future__ import annotations

import warnings
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from glmmirt.analysis.dif_model import DifModel
from glmmirt.arrays import Array
from glmmirt.errors import GlmmirtError, GlmmirtWarning
from glmmirt.estimators.estimate import invert
from glmmirt.estimators.marginal import CONVERGED, fit_marginal
from glmmirt.estimators.objective import Objective
from glmmirt.estimators.optimizer import Metric, Position, Search
from glmmirt.estimators.paths import Data, objective_for
from glmmirt.likelihood.grid import Unsuitable
from glmmirt.likelihood.information import has_louis
from glmmirt.likelihood.lattice import Lattice
from glmmirt.progress import Progress
from glmmirt.results.solution import Solution
from glmmirt.threads import all_cores

SETTLED = 1e-7  # a decrement, and so about the error of a likelihood-ratio statistic
SLIGHT = 1e-3  # a correction of this share of S leaves a far smaller error


class Maximum:
    """The best point with the parameters marked in `open`, and derivatives in all of them."""

    def __init__(self, objective: Objective, at: Position, open: Array, bound: Array) -> None:
        self.objective, self.at, self.open, self.bound = objective, at, open, bound
        self.tests: dict[tuple[int, str], Any] = {}  # by item and method
        self._inverses: dict[bytes, Array] = {}

    @cached_property
    def metric(self) -> Array:
        """With every item's DIF the model is not identified, so this needs a ridge."""
        metric = self.objective.metric(self.at)
        return metric + 1e-3 * np.diag(np.diag(metric) + 1e-6)

    @cached_property
    def information(self) -> Array:
        """Minus the Hessian."""
        lattice, inside = self.objective.integrator, ~self.bound
        if isinstance(lattice, Lattice) and has_louis(lattice):
            # Louis's identity gives every entry, but judges its accuracy on an invertible block.
            inside = inside & (self.open | bool(self.objective.layout.integrated))
        return self.objective.information(self.at, inside, self.metric)

    @cached_property
    def unit_scores(self) -> Array:
        """Each independent unit's gradient, less their mean."""
        scores = self.objective.unit_scores(self.at.x)
        return scores - scores.mean(0)

    @property
    def curvature(self) -> Array:
        """The information's diagonal, as a scale."""
        return np.abs(np.diag(self.information))

    def profile(self, tested: Array) -> tuple[Array, Array]:
        """How all parameters move with each tested one t, as columns, and the information S that
        is left along those. The other open parameters n move by -I_nn^-1 I_nt."""
        if (self.open & tested).any():
            moves = -self.inverse(tested) @ self.information[:, tested]
        else:
            moves = -self._of_shut[:, np.cumsum(~self.open)[tested] - 1]
        moves[tested] = np.eye(tested.sum())
        return moves, moves.T @ self.information[:, tested]

    @cached_property
    def _of_shut(self) -> Array:
        """I_nn^-1 I_nt for all the shut parameters, in one product."""
        with all_cores(self.open.size**3):
            return self.inverse(~self.open) @ self.information[:, ~self.open]

    def inverse(self, tested: Array) -> Array:
        """I_nn^-1, with 0 in the other rows and columns."""
        others = self.open & ~self.bound & ~tested
        if (key := others.tobytes()) not in self._inverses:
            self._inverses = {key: invert(Metric(self.information), self.metric, others)[0]}
        return self._inverses[key]


class Null(Maximum):
    """A maximum with one item's DIF shut, beside a `guide` at which it is open.

    S is stationary in the moves, so the guide's nearly serve, and a few gradients correct them.
    That spares a whole information matrix for each item.
    """

    def __init__(self, own: Maximum, guide: Maximum) -> None:
        super().__init__(own.objective, own.at, own.open, own.bound)
        self.guide = guide

    @property
    def curvature(self) -> Array:
        return self.guide.curvature

    def profile(self, tested: Array) -> tuple[Array, Array]:
        if not np.array_equal(self.bound, self.guide.bound):
            return super().profile(tested)
        moves, left = self.guide.profile(tested)
        for _ in range(3):
            scale = np.sqrt(np.abs(np.diag(left)) + 1)
            fall = self.objective.information_times(self.at, moves / scale) * scale
            correction = self.guide.inverse(tested) @ fall
            moves = moves - correction
            left = (moves.T @ fall + fall.T @ moves) / 2
            if np.abs(np.linalg.pinv(left) @ fall.T @ correction).max() < SLIGHT:
                return moves, left
        return super().profile(tested)


class Fits:
    """The baseline, and refits that start from a neighbour."""

    def __init__(self, model: DifModel, progress: Progress) -> None:
        self.model, self.progress, self.unsettled = model, progress, 0
        self.estimate = estimate = fit_marginal(model.baseline, progress)
        self.weighted = model.baseline.request.sampling_weights is not None
        data = replace(Data.of(model.released), pool=True)
        self._objective = objective_for(model.released, estimate.path, data)
        self._objective.report = progress
        x = model.baseline.parameters.theta(estimate.x)[model.released.parameters.free]
        progress.stage = "DIF: "
        objective, own = self._planned(x), model.item < 0
        search = self._search(objective, own)
        at = search.at(x)
        self.baseline = Maximum(objective, at, own, own & ~search.inside(at))
        self.unsettled += not estimate.converged

    def _planned(self, x: Array) -> Objective:
        try:
            return self._objective.planned(x, 1)
        except Unsuitable:
            raise GlmmirtError(
                "DIF cannot be tested: the groups are too far apart, or a trait hardly varies in "
                "one of them."
            ) from None

    def _search(self, objective: Objective, open: Array) -> Search:
        table = objective.parameters
        lower, upper = (np.where(open, edge[table.free], 0) for edge in (table.lower, table.upper))
        # A group that all answer alike has an infinite gamma, towards which Newton would leap.
        stride = np.where(self.model.uniform, 2.0, table.stride[table.free])
        return Search(objective, lower, upper, stride, objective.noise)

    def refit(self, open: Array, near: Maximum) -> Maximum:
        """The maximum over the `open` parameters."""
        if np.array_equal(open, near.open):
            return near
        return self._climb(open, near.objective, near.at.x * open, self.baseline.information)

    def without(self, tested: Array, near: Maximum) -> Maximum:
        """The maximum with these parameters shut too, from where the quadratic predicts it."""
        if not (near.open & tested).any():
            return near
        open, objective, x = near.open & ~tested, near.objective, near.at.x
        search = self._search(objective, open)
        guess = np.clip(x - near.profile(tested)[0] @ x[tested], search.lower, search.upper)
        start = guess if np.isfinite(objective.value(guess)) else x * open
        return Null(self._climb(open, objective, start, near.information), near)

    def _climb(self, open: Array, objective: Objective, x: Array, information: Array) -> Maximum:
        metric = Metric(information + 1e-3 * self.baseline.metric)
        for attempt in range(6):
            if attempt:  # slopes have moved, and may need finer nodes
                objective = self._planned(x)
            search = self._search(objective, open)
            at = search.run(search.at(x), metric, max(SETTLED, objective.noise / 100), 50)
            if at.decrement < CONVERGED and (attempt or not objective.checks_itself):
                break
            if at.decrement >= CONVERGED:
                metric = Metric(objective.metric(at))
            x = at.x
        self.unsettled += at.decrement >= CONVERGED
        return Maximum(objective, at, open, open & ~search.inside(at))

    def solution(self, maximum: Maximum) -> Solution:
        """A maximum as the tables of a fit read it. It has no standard errors."""
        x, none = maximum.at.x, np.zeros_like(maximum.open)
        covariance = np.zeros((x.size, x.size))
        estimate = replace(self.estimate, x=x, covariance=covariance, bound=none, flat=none)
        return Solution(self.model.released, estimate)

    def warn(self) -> None:
        """Say if any fit stopped short."""
        if self.unsettled:
            text = f"{self.unsettled} of the fits for DIF did not converge, so tests may be off."
            warnings.warn(text, GlmmirtWarning, stacklevel=3)
