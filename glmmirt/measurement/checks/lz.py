"""Person fit by the log-likelihood l of a pattern, at the person's estimated ability.

    lz = (l - E l) / sd(l)

Estimating the ability shrinks that variance. Snijders' lz* removes from l its regression on the
score s = dl / dtheta, which holds for ordinal items and several traits too:

    lz* = (l - E l - c's) / sd(l - c's),    c = Var(s)^-1 Cov(s, l).
"""

from __future__ import annotations

import numpy as np
from scipy import special

from glmmirt.arrays import Array, sum_by
from glmmirt.families.family import TINY
from glmmirt.measurement.checks.chi_square import ratio
from glmmirt.measurement.checks.residuals import Residuals


def lz(residuals: Residuals) -> dict[str, Array]:
    """Columns by person. `p` is the lower tail of lz*, where unlikely patterns lie."""
    sitting = residuals.sitting

    def terms(y: Array, x: list[Array]) -> Array:
        p, slopes = sitting.items.family.curves(x)
        p, slope = np.maximum(p, TINY), slopes()
        log_p, score = np.log(p), slope / p
        log_p -= np.einsum("kr,kr->r", p, log_p)
        own = y.astype(np.intp) * y.size + np.arange(y.size)
        pairs = (p * log_p, log_p), (slope, log_p), (slope, score)
        second = [np.einsum("kr,kr->r", *pair) for pair in pairs]
        return np.array([log_p.take(own), score.take(own), *second])

    def total(values: Array) -> Array:
        return sum_by(residuals.person, values, len(sitting.persons))

    excess, in_eta, variance, joint, information = residuals.each(terms)
    slopes = sitting.items.slopes.take(residuals.cell, axis=1)
    excess, variance = total(excess), total(variance)
    score, joint = total(in_eta * slopes).T, total(joint * slopes).T
    information = np.array([total(information * slope * slopes) for slope in slopes]).T
    c = np.einsum("pde,pe->pd", np.linalg.pinv(information, 1e-10, hermitian=True), joint)
    left = variance - (c * joint).sum(1)
    star = ratio(excess - (c * score).sum(1), np.sqrt(np.where(left > 1e-9 * variance, left, 0)))
    return {"lz": ratio(excess, np.sqrt(variance)), "lz_star": star, "p": special.ndtr(star)}
