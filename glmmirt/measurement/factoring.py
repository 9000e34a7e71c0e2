"""One common factor behind a correlation matrix, R = l l' + diag(u), and how many there are.

Given the uniquenesses u, the best loadings are an eigenvector, so only u is searched for.

    minres   the sum of squared residuals off the diagonal
    ml       the normal likelihood's discrepancy, log det S + tr(S^-1 R)
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import linalg

from glmmirt.arrays import Array
from glmmirt.errors import GlmmirtError

LEAST_UNIQUENESS = 0.005  # as in R's factanal; an item that reaches it is a Heywood case


def _leading(matrix: Array) -> tuple[float, Array]:
    values, vectors = linalg.eigh(matrix, subset_by_index=[len(matrix) - 1] * 2)
    return values[0], vectors[:, 0]


def _minres(rho: Array, unique: Array) -> tuple[float, Array, Array]:
    value, vector = _leading(reduced := rho - np.diag(unique))
    loadings = vector * np.sqrt(max(value, 0))
    residual = reduced - np.outer(loadings, loadings)
    return (residual**2).sum() / 2, -np.diag(residual), loadings


def _likelihood(rho: Array, unique: Array) -> tuple[float, Array, Array]:
    root = np.sqrt(unique)
    value, vector = _leading(rho / np.outer(root, root))
    value = max(value, 1)
    loadings = root * vector * np.sqrt(value - 1)
    discrepancy = np.sum(np.log(unique) + 1 / unique) + np.log(value) - value + 1
    return discrepancy, (loadings**2 + unique - 1) / unique**2, loadings


METHODS = {"minres": _minres, "ml": _likelihood}


def one_factor(rho: Array, method: str) -> Array:
    """The loadings, most of them positive."""
    from scipy.optimize import minimize

    if len(rho) < 3:
        raise GlmmirtError("A factor needs three items or more.")
    if method == "ml" and linalg.eigvalsh(rho)[0] <= 0:
        raise GlmmirtError(
            "The correlations are not positive definite, so they have no likelihood. "
            "Use method='minres'."
        )
    start = np.clip(1 - np.abs(rho - np.eye(len(rho))).max(1), 0.1, 0.9)
    found = minimize(
        lambda unique: METHODS[method](rho, unique)[:2],
        start,
        jac=True,
        bounds=[(LEAST_UNIQUENESS, 1)] * len(rho),
        options={"ftol": 1e-15, "gtol": 1e-9},
    )
    loadings = METHODS[method](rho, found.x)[2]
    largest = np.sqrt(1 - LEAST_UNIQUENESS)
    return np.clip(loadings, -largest, largest) * (1 if np.median(loadings) >= 0 else -1)


def to_ogive(loadings: Array, thresholds: Array) -> tuple[Array, Array]:
    """The normal ogive's a and b (items x steps): a = l / sqrt(1 - l^2), and b = tau / l."""
    with np.errstate(divide="ignore", invalid="ignore"):  # a loading may be 0
        b = np.where(np.isinf(thresholds), thresholds, thresholds / loadings[:, None])
    return loadings / np.sqrt(1 - loadings**2), b


def parallel(rho: Array, null: Callable[[], Array], replications: int, level: float) -> Array:
    """The falling eigenvalues of `rho`, and the mean and a quantile of those of `null()`."""
    drawn = np.array([linalg.eigvalsh(null())[::-1] for _ in range(replications)])
    return np.array([linalg.eigvalsh(rho)[::-1], drawn.mean(0), np.quantile(drawn, level, axis=0)])
