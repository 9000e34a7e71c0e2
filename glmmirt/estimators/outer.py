"""Quadrature inside Laplace: persons on the lattice, and the other effects u by Laplace.

Laplace is poor over persons, who have few responses, and excellent over items, which have many.
With f(x, u) the lattice's log-likelihood,

    loglik(x) = f(x, u) - u'u / 2 - log det H / 2,    H = I - f_uu,    at the mode u

The derivative of log det H, the movement of the mode included, is a contraction of third
derivatives of f. It is taken by central differences of exact second derivatives along each
parameter, or of exact gradients along each column of H^-1/2, whichever takes fewer passes.
"""

from __future__ import annotations

from math import comb
from typing import Self

import numpy as np
from scipy import linalg, sparse

from glmmirt.arrays import Array, Matrix, dense, inverse_from_root
from glmmirt.estimators.objective import Objective
from glmmirt.estimators.optimizer import Metric, Position, Search
from glmmirt.formula.compiler import Compiled
from glmmirt.formula.layout import Layout
from glmmirt.likelihood.information import Louis, has_louis
from glmmirt.likelihood.lattice import Lattice
from glmmirt.likelihood.metric import lattice_metric


class OuterLaplace(Objective):
    """The objective of a model whose layout has integrated outer terms."""

    noise = 1e-4  # H comes from a truncated expansion
    difference = 1e-3
    integrator: Lattice

    def __init__(
        self, compiled: Compiled, layout: Layout, lattice: Lattice, known: Array | None = None
    ) -> None:
        super().__init__(compiled, layout, lattice, known)
        self.effects = layout.outer_effects()
        self.u = np.zeros(layout.size - layout.u_at)
        self.identity = sparse.eye_array(self.u.size, format="csr")
        self.into_b = sparse.eye_array(layout.size, self.u.size, k=-layout.outer_at, format="csr")
        self.into_u = sparse.eye_array(layout.size, self.u.size, k=-layout.u_at, format="csr")
        self.h: Array | None = None
        self.degree = 3

    def phi(self, x: Array, u: Array | None = None) -> tuple[Array, list[Array]]:
        phi, slopes = super().phi(x)
        phi[self.layout.u_at :] = self.u if u is None else u
        phi[self.layout.outer_at : self.layout.u_at] = self.effects(phi)[0]
        return phi, slopes

    def _through(self, phi: Array, basis: Matrix) -> Matrix:
        """A basis in which the effects b follow Lambda and u."""
        return (basis + self.into_b @ (self.effects.jacobian(phi) @ basis)).tocsr()

    def joint(self, x: Array, u: Array) -> tuple[float, Array, Array]:
        """f - u'u / 2, and its gradients in x and in u."""
        layout, (phi, slopes) = self.layout, self.phi(x, u)
        value, gradient = self.integrator(phi)
        gradient = gradient + self.effects.pullback(
            phi, gradient[None, layout.outer_at : layout.u_at]
        )
        return value - u @ u / 2, self.in_x(slopes, gradient), gradient[layout.u_at :] - u

    def _observed(self, phi: Array, basis: Matrix) -> Array:
        """The lattice's observed information along `basis`."""
        self.report("")
        if has_louis(self.integrator):
            return Louis(self.integrator, phi, basis).observed(self.degree)
        centre = self.integrator(phi)[1]
        change = [centre - self.integrator(phi + 1e-6 * step)[1] for step in basis.T.toarray()]
        half = np.array(change) @ basis / 2e-6
        return half + half.T

    def _precision(self, x: Array, u: Array) -> Array:
        """H."""
        phi = self.phi(x, u)[0]
        return self._observed(phi, self._through(phi, self.into_u)) + self.identity

    def find_mode(self, x: Array) -> Array:
        """Move `u` to the mode, and return H there."""
        search = Search(lambda u: self.joint(x, u)[::2], stride=3.0)

        def rough(at: Position) -> Array:
            phi = self.phi(x, at.x)[0]
            return (
                lattice_metric(self.integrator, phi, self._through(phi, self.into_u))
                + self.identity
            )

        at, tolerance = search.at(self.u), 1e-18 * self.u.size
        if not np.isfinite(at.value):
            raise linalg.LinAlgError("the responses have no probability")
        first = Metric(rough if self.h is None else self.h)
        at = search.run(at, first, tolerance, 30 if self.h is None else 8)
        for _ in range(20):
            if at.decrement < 1e4 * tolerance:
                break
            at = search.run(at, Metric(self._precision(x, at.x)), tolerance, 10)
        self.u, self.h = at.x, self._precision(x, at.x)
        return self.h

    def planned(self, x: Array, refinement: int) -> Self:
        other = super().planned(x, refinement)
        if self.h is not None and not refinement and has_louis(self.integrator):
            phi = other.phi(x)[0]
            basis = other._through(phi, self.into_u)
            other.degree = Louis(other.integrator, phi, basis).settled(self.identity)[1]
        return other

    def _cross(self, x: Array) -> Array:
        """Minus the Hessian of f in (x, u), less the curvature of Lambda in theta."""
        phi, slopes = self.phi(x)
        plain = sparse.hstack([self.basis(slopes), self.into_u], format="csr")
        in_b = self.integrator(phi)[1][None, self.layout.outer_at : self.layout.u_at]
        total = self._observed(phi, self._through(phi, plain))
        return total - dense(plain.T @ self.effects.curvature(phi, in_b) @ plain)

    def loglik(self, x: Array) -> tuple[float, Array]:
        root = linalg.cholesky(self.find_mode(x), lower=True)
        value, gradient, _ = self.joint(x, self.u)
        passes_for_h = 3 * comb(self.degree + self.integrator.dims, self.degree)
        few = has_louis(self.integrator) and x.size * passes_for_h < self.u.size
        slope = self._by_parameters if few else self._by_effects
        return value - np.log(np.diag(root)).sum(), gradient - slope(x, root) / 2

    def value(self, x: Array) -> float:
        log_det = np.linalg.slogdet(self.find_mode(x))[1]
        prior = self.log_prior(x)[0] if self.compiled.priors else 0.0
        return self.joint(x, self.u)[0] - log_det / 2 + prior

    def _by_parameters(self, x: Array, root: Array) -> Array:
        """d log det H = tr(H^-1 dH), with the mode moving along."""
        inverse = inverse_from_root(root)
        moves = -self._cross(x)[: x.size, x.size :] @ inverse
        slope = np.empty(x.size)
        for k, step in enumerate(np.diag(1e-4 / self.parameters.scale[self.parameters.free])):
            up, down = (self._precision(x + s, self.u + s @ moves) for s in (step, -step))
            slope[k] = np.vdot(inverse, up - down) / (2 * step[k])
        return slope

    def _by_effects(self, x: Array, root: Array) -> Array:
        """-tr(H^-1 f_uu) is a sum of second derivatives along the columns of a root of H^-1."""

        def gradients(step: Array) -> Array:
            return np.concatenate(self.joint(x, self.u + step)[1:])

        h, centre = 0.02, gradients(0 * self.u)
        steps = h * linalg.solve_triangular(root, np.eye(len(root)), lower=True)
        third = np.sum([2 * centre - gradients(s) - gradients(-s) for s in steps], axis=0) / h**2
        move = linalg.cho_solve((root, True), third[x.size :])
        size = 1e-3 / (np.sqrt(move @ third[x.size :]) + 1e-9)
        return (third + (gradients(size * move) - gradients(-size * move)) / (2 * size))[: x.size]

    def _data_metric(self, x: Array) -> Array:
        h, cross = self.find_mode(x), self._cross(x)
        border = cross[x.size :, : x.size]
        return cross[: x.size, : x.size] - border.T @ linalg.solve(h, border, assume_a="sym")
