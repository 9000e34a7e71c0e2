"""Classical item statistics, from responses (persons x items, NaN for none) and person weights.

A person's total is the mean of the answers given, which for complete data orders persons, and
correlates, as the sum does. Alpha uses the covariance of each pair among those who answered both.
"""

from __future__ import annotations

import numpy as np

from glmmirt.arrays import Array
from glmmirt.estimators.closed_forms import thirds


def _ratio(top: Array, bottom: Array) -> Array:
    return np.divide(top, bottom, out=np.full(np.shape(top), np.nan), where=bottom > 1e-12)


def _mean(values: Array, weights: Array) -> Array:
    return _ratio((values * weights).sum(0), weights.sum(0))


def _correlation(a: Array, b: Array, weights: Array) -> Array:
    a, b = a - _mean(a, weights), b - _mean(b, weights)
    return _ratio(_mean(a * b, weights), np.sqrt(_mean(a * a, weights) * _mean(b * b, weights)))


def item_statistics(y: Array, weight: Array) -> dict[str, Array]:
    """The columns of `classical()`."""
    answered, filled = ~np.isnan(y), np.nan_to_num(y)
    count, weights = answered.sum(1, keepdims=True), answered * weight[:, None]
    summed, mean = filled.sum(1, keepdims=True), _mean(filled, weights)
    total, rest = summed / np.maximum(count, 1), (summed - filled) / np.maximum(count - 1, 1)
    lowest = np.where(answered, y, np.inf).min(0)
    span = np.where(answered, y, -np.inf).max(0) - lowest
    shares = thirds(total[:, 0], weight * (count[:, 0] > 0))
    lower, upper = (_mean(filled, weights * share[:, None]) for share in shares)
    return {
        "n": weights.sum(0),
        "mean": mean,
        "p": _ratio(mean - lowest, span),
        "item_total": _correlation(filled, total, weights),
        "item_rest": _correlation(filled, rest, weights * (count > 1)),
        "upper_lower": _ratio(upper - lower, span),
        "alpha_if_deleted": alpha(y, weight)[1],
    }


def alpha(y: Array, weight: Array) -> tuple[float, Array]:
    """Cronbach's alpha, and its value without each item in turn. NaN if two items never meet."""
    answered, filled = 1.0 - np.isnan(y), np.nan_to_num(y)
    pairs = answered.T * weight @ answered
    means = _ratio(filled.T * weight @ answered, pairs)
    covariance = _ratio(filled.T * weight @ filled, pairs) - means * means.T
    items, own, total = len(pairs), np.diag(covariance), covariance.sum()

    def of(count: int, variances: Array, total: Array) -> Array:
        return (1 - _ratio(variances, total)) * (count / (count - 1) if count > 1 else np.nan)

    without = of(items - 1, own.sum() - own, total - 2 * covariance.sum(0) + own)
    return float(of(items, own.sum(), total)), without
