"""How precise scores are: reliability, and an error from resampling.

    marginal   1 - E[(S^-1 + I(theta))^-1] / S, over a population of covariance S
    empirical  V / (V + E) for EAP and MAP, and 1 - E / V for ML and WLE

V is the variance of the scores, and E the mean of their squared errors. For one trait of variance
v, the first is the mean of v I / (v I + 1).
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import special

from glmmirt.arrays import Array, row_blocks
from glmmirt.measurement.items import Answers, Items
from glmmirt.measurement.priors import Priors
from glmmirt.measurement.scores import estimate
from glmmirt.measurement.sitting import Sitting
from glmmirt.measurement.totals import weighted_covariance
from glmmirt.progress import Progress

SOBOL_POINTS = 2**14


def marginal_reliability(items: Items, priors: Priors, share: Array) -> Array:
    """Each trait's, in the mixture of these populations."""
    total, dims = priors.total_covariance(share), priors.mean.shape[1]
    if dims <= 2:
        nodes, weights = priors.nodes(items, "Marginal reliability", length=4)
        weight = share @ weights
    else:
        from scipy.stats import qmc  # slow to import, and seldom needed

        uniform = qmc.Sobol(dims + 1, seed=0).random(SOBOL_POINTS)
        own = np.searchsorted(share.cumsum(), uniform[:, -1]).clip(max=share.size - 1)
        z = special.ndtri(uniform[:, :-1])
        nodes = priors.mean[own].T + np.einsum("pij,pj->ip", priors.root[own], z)
        weight = np.full(SOBOL_POINTS, 1 / SOBOL_POINTS)
    products, error = (
        (items.slopes[:, None] * items.slopes).reshape(dims * dims, -1),
        np.zeros(dims),
    )
    for block in row_blocks(weight.size, items.offset.size, 200_000):
        information = products @ items.family.information(items.channels(nodes[:, block]))
        shrinkage = np.eye(dims) + total @ information.T.reshape(-1, dims, dims)
        error += weight[block] @ np.einsum("ndd->nd", np.linalg.solve(shrinkage, total[None]))
    variance = np.diag(total)
    return 1 - np.divide(error, variance, out=np.ones(dims), where=variance > 0)


def empirical_reliability(theta: Array, se: Array, weight: Array, method: str) -> Array:
    """Each trait's, among the persons with a finite score."""
    found = np.full(len(theta), np.nan)
    for d, used in enumerate(np.isfinite(theta) & (weight > 0)):
        if (variance := weighted_covariance(theta[d][None], weight)[0, 0]) > 0:
            error = np.average(se[d, used] ** 2, weights=weight[used])
            found[d] = 1 - error / (variance + error * (method in ("EAP", "MAP")))
    return found


def resample(
    sitting: Sitting, method: str, count: int, rng: np.random.Generator, progress: bool | None
) -> dict[str, Array]:
    """Scores, and the spread of the scores of answers that are simulated at them."""
    theta, se = estimate(sitting, method)
    answers, at = sitting.answers, np.where(np.isfinite(theta), theta, 0)
    items = sitting.items.take(answers.item)
    x = items.paired(at[:, answers.person])
    usable = ~np.isinf(theta).any(0) & np.isfinite(theta)
    sums = np.zeros((3, *theta.shape))
    with Progress(progress) as report:
        for k in range(count):
            y = items.family.draw(x, rng).astype(float)
            again = replace(
                sitting, answers=Answers(answers.person, answers.item, y, answers.n_items)
            )
            change = estimate(again, method)[0] - at
            kept = usable & np.isfinite(change)
            change[~kept] = 0
            sums += [kept, change, change**2]
            report(f"resample {k + 1} of {count}")
    n = np.where(sums[0] > 1, sums[0], np.nan)
    bias = sums[1] / n
    spread = np.sqrt(np.maximum(sums[2] - n * bias**2, 0) / (n - 1))
    return {"theta": theta, "se": se, "resampled_se": spread, "bias": bias} | {
        "n_finite": sums[0].astype(int)
    }
