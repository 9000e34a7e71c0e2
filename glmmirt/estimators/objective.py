"""The marginal log-likelihood, plus any log prior, as a function of the free parameters."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Self

import numpy as np
from scipy import linalg, sparse

from glmmirt.arrays import Array, Matrix, dense, products_of
from glmmirt.estimators.optimizer import Position, square_root
from glmmirt.formula.compiler import Compiled
from glmmirt.formula.layout import Layout
from glmmirt.likelihood.adaptive import Adaptive
from glmmirt.likelihood.adaptive_information import adaptive_information
from glmmirt.likelihood.grid import Unsuitable
from glmmirt.likelihood.information import Louis, has_louis
from glmmirt.likelihood.laplace import Laplace
from glmmirt.likelihood.lattice import Lattice
from glmmirt.likelihood.metric import lattice_metric

LEAST_SD = 1e-4  # below it, the persons' means cannot be measured in SDs


class Objective:
    """Chains x -> theta -> phi -> an integrator."""

    noise = 0.0
    difference = 1e-4  # the step for second derivatives, in standard errors

    def __init__(
        self,
        compiled: Compiled,
        layout: Layout,
        integrator: Laplace | Lattice,
        known: Array | None = None,
    ) -> None:
        self.compiled, self.layout, self.integrator = compiled, layout, integrator
        self.parameters, self.known = compiled.parameters, known
        self.matrix, self.transposed = self.parameters.matrix, self.parameters.matrix.T
        self.base = self.parameters.theta(np.zeros(self.parameters.free.size))
        self.report: Callable[[str], None] = lambda _: None

    def phi(self, x: Array) -> tuple[Array, list[Array]]:
        """The coefficients, and their slopes in theta."""
        phi, slopes = self.layout.coefficients(self.base + self.matrix @ x)
        if self.known is not None:
            phi[self.layout.coefficients.outer_at : self.layout.outer_at] = self.known
        return phi, slopes

    def basis(self, slopes: list[Array]) -> Matrix:
        """The derivative of phi in x."""
        return self.layout.coefficients.jacobian(slopes) @ self.parameters.matrix

    def in_x(self, slopes: list[Array], gradient: Array) -> Array:
        """A gradient in phi as one in x."""
        return self.transposed @ self.layout.coefficients.pullback(slopes, gradient)

    def planned(self, x: Array, refinement: int) -> Self:
        """This objective on nodes that suit `x`. Each refinement is more accurate."""
        other = copy.copy(self)
        other.integrator = self.integrator.planned(self._phi_to_plan_for(x), refinement)
        return other

    def _phi_to_plan_for(self, x: Array) -> Array:
        """Raises `Unsuitable` if a covariance that is inverted is all but singular."""
        coefficients, theta = self.layout.coefficients, self.parameters.theta(x)
        for block in (coefficients.blocks[n] for n in coefficients.inverted):
            scale = self.parameters.scale[block.index[: block.dims], None]
            factor = scale * block.factor(theta[None, block.index])[0]
            if not np.abs(np.diag(np.linalg.qr(factor.T, "r"))).min() > LEAST_SD:
                raise Unsuitable
        return self.phi(x)[0]

    def loglik(self, x: Array) -> tuple[float, Array]:
        """The log-likelihood and its gradient."""
        phi, slopes = self.phi(x)
        value, gradient = self._in_phi(phi)
        return value, self.in_x(slopes, gradient)

    def log_prior(self, x: Array) -> tuple[float, Array, Matrix, Matrix]:
        """The sum of what each `Prior` returns, in x."""
        m, theta = self.parameters.matrix, self.parameters.theta(x)
        value, gradient, exact, positive = map(
            sum, zip(*(p(theta) for p in self.compiled.priors), strict=True)
        )
        return value, gradient @ m, m.T @ exact @ m, m.T @ positive @ m

    def __call__(self, x: Array) -> tuple[float, Array]:
        try:
            value, gradient = self.loglik(x)
        except linalg.LinAlgError:  # a singular block that had to be inverted
            value, gradient = -np.inf, np.zeros_like(x)
        if self.compiled.priors:
            prior = self.log_prior(x)
            value, gradient = value + prior[0], gradient + prior[1]
        self.report(f"log-likelihood {value:,.3f}")
        return (
            (value, gradient)
            if np.isfinite(value + gradient.sum())
            else (-np.inf, np.zeros_like(x))
        )

    def value(self, x: Array) -> float:
        """The objective alone."""
        return self(x)[0]

    def _data_metric(self, x: Array) -> Array:
        phi, slopes = self.phi(x)
        if isinstance(self.integrator, Lattice):
            return lattice_metric(self.integrator, phi, self.basis(slopes))
        return self.integrator.metric(phi, self.basis(slopes))

    def metric(self, at: Position) -> Array:
        """A cheap approximation to the information."""
        x, free = at.x, self.parameters.free
        total = self._data_metric(x)
        if self.compiled.priors:
            total = total + dense(self.log_prior(x)[3])
        # The approximation vanishes with an SD or a slope, where the true curvature need not.
        total[np.diag_indices_from(total)] += 0.1 / self.parameters.stride[free] ** 2
        # An SD enters through its square, which adds curvature -g / sd when the SD is too large.
        sds = np.flatnonzero((self.parameters.kinds[free] == "sd") & (x * at.gradient < 0))
        total[sds, sds] -= 1.25 * at.gradient[sds] / x[sds]
        if not isinstance(self.integrator, Lattice):  # and takes some away when it is too small
            sds = np.flatnonzero((self.parameters.kinds[free] == "sd") & (x * at.gradient > 0))
            share = np.maximum(1 - 1.5 * at.gradient[sds] / x[sds] / total[sds, sds], 0.5)
            total[sds] *= np.sqrt(share)[:, None]
            total[:, sds] *= np.sqrt(share)
        return total

    def information(self, at: Position, inside: Array, metric: Array) -> Array:
        """Minus the Hessian. Only the coordinates that are `inside` their bounds are exact."""
        lattice = self.integrator
        if isinstance(lattice, Lattice) and has_louis(lattice) and not self.layout.integrated:
            return self._louis(lattice, at.x, inside)
        if isinstance(self.integrator, Adaptive) and self.checks_itself:
            phi, slopes = self.phi(at.x)
            return self._adaptive_information(phi, self.basis(slopes)) + dense(self._rest(at.x))
        # Differences along directions that the metric makes orthonormal are well conditioned.
        total = metric.copy()
        if inside.any():
            root = square_root(metric[np.ix_(inside, inside)])
            directions = np.zeros((inside.size, len(root)))
            directions[inside] = linalg.solve_triangular(root, np.eye(len(root)), lower=True).T
            change = directions.T @ self.information_times(at, directions)
            total[np.ix_(inside, inside)] = root @ (change + change.T) @ root.T / 2
        return total

    def information_times(self, at: Position, directions: Array) -> Array:
        """The information times columns about one standard error long, for a gradient each."""
        falls = [at.gradient - self(at.x + self.difference * own)[1] for own in directions.T]
        return np.transpose(falls) / self.difference

    def _rest(self, x: Array) -> Matrix:
        """The information from the priors, and from the bend of phi in x."""
        phi, m = self.phi(x)[0], self.parameters.matrix
        bend = self.layout.coefficients.curvature(self.parameters.theta(x), self._in_phi(phi)[1])
        rest = -(m.T @ bend @ m)
        return rest + self.log_prior(x)[2] if self.compiled.priors else rest

    def _adaptive_information(self, phi: Array, basis: Matrix) -> Array:
        assert isinstance(self.integrator, Adaptive)
        return adaptive_information(self.integrator, phi, basis)

    def _louis(self, lattice: Lattice, x: Array, inside: Array) -> Array:
        (phi, slopes), rest = self.phi(x), self._rest(x)
        pinned = sparse.diags_array(1e12 * ~inside)
        return self._expansion(lattice, phi, self.basis(slopes)).information(rest + pinned) + rest

    def _expansion(self, lattice: Lattice, phi: Array, basis: Matrix) -> Louis:
        return Louis(lattice, phi, basis)

    def _in_phi(self, phi: Array) -> tuple[float, Array]:
        return self.integrator(phi)

    def constant(self) -> float:
        """The part of the log-likelihood that no parameter moves."""
        return self.compiled.fitted.total_constant(self.compiled.copies)

    def score_products(self, x: Array) -> Array:
        """The `products_of` the independent units' gradients."""
        return products_of(self.unit_scores(x))

    def unit_scores(self, x: Array) -> Array:
        """The weighted gradient of each independent unit."""
        (phi, slopes), integrator = self.phi(x), self.integrator
        if not isinstance(integrator, Lattice):
            return integrator.unit_scores(phi, self.basis(slopes))
        if has_louis(integrator):
            return Louis(integrator, phi, self.basis(slopes)).unit_scores()

        def by_unit(x: Array) -> Array:
            found = integrator.posteriors(integrator.table(self.phi(x)[0]))
            return np.concatenate([chunk.loglik for chunk in found])

        steps, centre = 1e-7 / self.parameters.scale[self.parameters.free], by_unit(x)
        return np.column_stack([by_unit(x + step) - centre for step in np.diag(steps)]) / steps

    @property
    def checks_itself(self) -> bool:
        """Whether a refinement changes the nodes."""
        integrator = self.integrator
        return isinstance(integrator, Lattice) or (
            isinstance(integrator, Adaptive) and not integrator.fixed
        )
