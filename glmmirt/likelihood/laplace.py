"""Laplace's approximation for any crossed or nested effects, with its exact gradient.

    loglik = sum_r log P(y_r | eta_r) - u'u / 2 - log det H / 2,    H = Z'WZ + I,    at the mode u

The gradient has three parts: the direct one; the change in H, through v_r = H^-1 z_r and the
leverage z_r' v_r; and the movement of the mode, which costs one more solve.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg

from glmmirt.arrays import Array, Matrix, dense, gram, grouped, scale_rows, sum_by, summed
from glmmirt.families import Point
from glmmirt.likelihood.factor import Factor, Pattern, covariance_matrix
from glmmirt.likelihood.problem import Integrator, Problem
from glmmirt.likelihood.quadratic import cell_blocks

# The mode is accepted when a Newton step would gain less than this for each effect. A loose mode
# moves log det H in the first order, and with it the second decimal of the log-likelihood.
MODE_TOLERANCE = 1e-19
MODE_STEPS = 100
SAFE_STEP = 0.3  # in eta: the weights change too little for a Newton step to overshoot


def _weighed(values: Array, weights: Array | None) -> Array:
    return values if weights is None else values * weights


@dataclass(frozen=True)
class Mode:
    """The effects that maximise the joint density, and each row's state there."""

    u: Array
    x: Array  # the family's channels, by row; x[0] is the offset
    a: Array  # loadings, by row
    effects: Array  # u, by row
    point: Point
    weights: Array | None
    penalty: float

    @cached_property
    def value(self) -> float:
        """The log of the joint density."""
        return _weighed(self.point.log_prob, self.weights).sum() - self.penalty


class Laplace(Integrator):
    """The Laplace log-likelihood as a function of the coefficients."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.extras = problem, problem.live_extras
        self.order = order = grouped(problem.nested[0].unit, problem.nested[0].count)
        self.y, self.cell = problem.y[order], problem.cell[order]
        nested = [replace(level, unit=level.unit[order]) for level in problem.nested]
        crossed = [replace(level, unit=level.unit[order]) for level in problem.crossed]
        self.pattern = Pattern(nested, crossed)
        self.weights = None if problem.weights is None else problem.weights[order]
        if nested[0].copies is not None:
            self.weights = self._weigh(self.pattern.to_rows(nested[0].copies))
        self.u = np.zeros(self.pattern.copies.size)
        self.factor: Factor | None = None
        self._last: tuple[Array, Mode, Factor] | None = None

    def describe(self) -> str:
        """The rule, in words."""
        return "Laplace Approximation"

    def _weigh(self, values: Array) -> Array:
        return _weighed(values, self.weights)

    def _state(self, x: Array, a: Array, u: Array) -> Mode:
        effects = self.pattern.gather(u)
        eta = np.einsum("kr,kr->r", a, effects)
        eta += x[0]
        point = self.problem.family.at(self.y, [eta, *x[1:]])
        penalty = float((self.pattern.copies * u) @ u / 2)
        return Mode(u, x, a, effects, point, self.weights, penalty)

    def _newton_factor(self, at: Mode, rough: bool = False) -> Factor:
        """H with observed weights or, where those make it indefinite, with expected ones."""
        try:
            return Factor(self.pattern, at.a, self._weigh(at.point.curvature(0, 0)), rough)
        except linalg.LinAlgError:
            return Factor(self.pattern, at.a, self._weigh(at.point.metric(0, 0)), rough)

    def mode(self, phi: Array) -> tuple[Mode, Factor]:
        """The mode by Newton's method from the last one, and the observed H there."""
        if self._last is not None and np.array_equal(self._last[0], phi):
            return self._last[1:]
        self._last = None
        channels, first = self.problem.channels(phi), self.problem.first_loading
        x, a = np.split(channels.take(self.cell, axis=1), [first])
        reach = np.abs(channels[first:]).sum(0).max()
        at, factor, previous = self._state(x, a, self.u), self.factor, np.inf
        tolerance = MODE_TOLERANCE * self.pattern.copies.sum()
        for _ in range(MODE_STEPS):
            slope = self.pattern.scatter(a * self._weigh(at.point.score(0)))
            slope -= self.pattern.copies * at.u
            # The last factor shows whether the mode is reached, and serves while steps are tiny.
            step = factor.solve(slope) if factor is not None else slope
            gain = float(step @ slope)
            if not np.isfinite(gain) or gain < tolerance or previous < gain < 1e6 * tolerance:
                break
            if factor is None or gain > min(previous * 1e-4, 1e13 * tolerance):
                factor = self._newton_factor(at, rough=self.pattern.costly)
                step = factor.solve(slope)
            at, previous = self._climb(at, step, reach), gain
        else:
            raise linalg.LinAlgError("no mode was found")
        if not np.isfinite(at.value + gain):
            raise linalg.LinAlgError("the responses have no probability")
        self.u, self.factor = at.u, self._newton_factor(at)
        self._last = phi.copy(), at, self.factor
        return at, self.factor

    def _climb(self, at: Mode, step: Array, reach: float) -> Mode:
        """Take the step, or as much of it as does not lose. Eta moves `reach` times as far."""
        if (longest := np.abs(step).max()) * reach < SAFE_STEP:
            return self._state(at.x, at.a, at.u + step)
        if not np.isfinite(at.value):
            raise linalg.LinAlgError("the responses have no probability")
        step = step / max(1.0, longest / 5)
        for _ in range(40):
            trial = self._state(at.x, at.a, at.u + step)
            if trial.value >= at.value - 1e-12 * abs(at.value):
                return trial
            step = step / 2
        raise linalg.LinAlgError("no step gains")

    def determinant(self, at: Mode, observed: Factor) -> Factor:
        """H with the weights that the family prescribes for the determinant."""
        if at.point.weight_is_observed:
            return observed
        return Factor(self.pattern, at.a, self._weigh(at.point.metric(0, 0)))

    def _integrate(self, at: Mode, factor: Factor) -> tuple[float, Array, Array | float, Array]:
        """The log-likelihood; its derivatives in each row's channels and in the mode, both with
        H held fixed; and v, for which its derivative in H is -sum z_r v_r' dw_r / 2."""
        direct = np.zeros((len(at.x) + len(at.a), self.y.size))
        for c in [0, *self.extras]:
            direct[c] = self._weigh(at.point.score(c))
        np.multiply(direct[0], at.effects, out=direct[len(at.x) :])
        return at.value - factor.log_det / 2, direct, 0.0, factor.selected(at.a)

    def _by_row(self, phi: Array) -> tuple[float, Array]:
        """The log-likelihood and its derivative in each row's channels."""
        at, observed = self.mode(phi)
        point, a = at.point, at.a
        value, gradient, in_mode, v = self._integrate(at, self.determinant(at, observed))
        half_leverage = self._weigh(np.einsum("kr,kr->r", a, v)) / 2
        in_eta = -half_leverage * point.weight_slope(0)
        s = self.pattern.gather(observed.solve(self.pattern.scatter(a * in_eta) + in_mode))
        moved = self._weigh(np.einsum("kr,kr->r", a, s))
        in_eta -= moved * point.curvature(0, 0)
        gradient[0] += in_eta
        for c in self.extras:
            gradient[c] -= half_leverage * point.weight_slope(c) + moved * point.curvature(0, c)
        in_loadings = gradient[len(at.x) :]
        in_loadings += in_eta * at.effects
        in_loadings += self._weigh(point.score(0)) * s
        in_loadings -= self._weigh(point.metric(0, 0)) * v
        return value, gradient

    def __call__(self, phi: Array) -> tuple[float, Array]:
        """The log-likelihood and its gradient; -inf where there is no mode."""
        try:
            value, by_row = self._by_row(phi)
        except linalg.LinAlgError:
            return -np.inf, np.zeros_like(phi)
        channels = self.problem.channels
        return value, channels.pullback(phi, sum_by(self.cell, by_row, channels.shape[1]))

    def moments(self, phi: Array) -> tuple[Array, Matrix]:
        """The effects' modes, and their covariances wherever two of them meet in a row.

        Units may have been pooled only if they are the one level.
        """
        at, observed = self.mode(phi)
        factor, p = self.determinant(at, observed), self.pattern
        if len(p.nested) == 1 and not p.outside:
            own = slice(None) if self.problem.members is None else self.problem.members
            u = at.u[p.path][:, own]
            index = np.arange(u.size).reshape(u.shape)
            return u.ravel(), covariance_matrix(index, factor.tree_inverse()[..., own], u.size)
        blocks = np.array([factor.selected(unit[:, None] + 0 * at.a) for unit in np.eye(len(at.a))])
        return at.u, covariance_matrix(p.effect, blocks, p.copies.size)

    def unit_scores(self, phi: Array, basis: Matrix) -> Array:
        """The gradient of each independent unit, times its weight, along `basis`."""
        by_row, top = self._by_row(phi)[1], self.pattern.nested[-1]
        channels = self.problem.channels
        entry = self.cell + channels.shape[1] * np.arange(len(by_row))[:, None]
        shape = top.count, channels.shape[0] * channels.shape[1]
        by_unit = summed(by_row.ravel(), np.tile(top.unit, len(by_row)), entry.ravel(), shape)
        return dense(by_unit @ channels.along(phi, basis))

    def metric(self, phi: Array, basis: Matrix) -> Array:
        """An approximate information along `basis`, positive semi-definite.

        For offsets and extras it is J'WJ - M' H^-1 M with M = Z'WJ, the Hessian of the joint
        density with the effects profiled out. For loadings it is the average information of
        linear mixed models, (J'WJ + V'V - (M - V)' H^-1 (M - V)) / 2, where V = dZ' score.
        """
        at, observed = self.mode(phi)
        factor, p, first = self.determinant(at, observed), self.pattern, len(at.x)
        cells, size = self.problem.channels.shape[1], p.copies.size
        jacobian = self.problem.channels.along(phi, basis)
        of = [jacobian[c * cells : (c + 1) * cells] for c in range(first + len(at.a))]

        def by_effect(values: Array, dims: slice, c: int) -> Matrix:
            """Effects x directions: each row's values, times its derivative of channel c."""
            cell = np.tile(self.cell, len(values))
            return summed(values.ravel(), p.effect[dims].ravel(), cell, (size, cells)) @ of[c]

        def profiled(pairs: dict[tuple[int, int], Array], m: Matrix) -> Array:
            by_cell = {pair: np.bincount(self.cell, v, cells) for pair, v in pairs.items()}
            total = dense(jacobian.T @ (cell_blocks(by_cell, jacobian.shape[0]) @ jacobian))
            return total - sum(gram(part) for part in factor.whiten(m))

        live, dims, every = [0, *self.extras], range(len(at.a)), slice(None)
        pairs = {(c, d): self._weigh(at.point.metric(c, d)) for c in live for d in live if c <= d}
        total = profiled(pairs, sum(by_effect(at.a * pairs[0, c], every, c) for c in live))
        w, score, e = pairs[0, 0], self._weigh(at.point.score(0))[None], at.effects
        v: Matrix = sum(by_effect(score, slice(k, k + 1), first + k) for k in dims)
        m = sum(by_effect(at.a * (w * e[k]), every, first + k) for k in dims)
        pairs = {(first + k, first + j): w * e[k] * e[j] for k in dims for j in dims if k <= j}
        return total + (profiled(pairs, m - v) + gram(scale_rows(v, p.copies**-0.5))) / 2
