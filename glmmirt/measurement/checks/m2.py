"""M2 (Maydeu-Olivares and Joe), and its ordinal variants M2* and C2 (Cai, Hansen and Monroe).

With residual moments r, their covariance L L' and their Jacobian D in the parameters,

    M2 = min_b |L^-1 (r - D b)|^2,    df = moments - rank D.

Strata are independent, so each is whitened by itself. The baseline of CFI and TLI has independent
items with free margins, under which M2 is the sum of n r^2 over the pairs' correlations r.
"""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy import linalg

from glmmirt.arrays import Array
from glmmirt.errors import GlmmirtError
from glmmirt.limits import MAX_M2_ITEMS
from glmmirt.measurement.checks.chi_square import p_value, ratio, rmsea, rmsea_limit
from glmmirt.measurement.checks.estimated import Estimated
from glmmirt.measurement.checks.moments import Moments
from glmmirt.measurement.checks.residuals import pairwise_correlations
from glmmirt.measurement.checks.strata import Stratum, strata
from glmmirt.measurement.sitting import Sitting
from glmmirt.progress import Progress
from glmmirt.threads import all_cores

VARIANTS = ["M2*", "C2"]
EXACT, DIFFERENCED = 1e-11, 1e-3  # singular values below which such derivatives are 0


def m2(sitting: Sitting, estimated: Estimated, variant: str | None, tails: Array) -> pd.Series:
    """The test and the indices of fit, under the name of the variant."""
    found = []
    for stratum in strata(sitting, "M2"):
        # Booklets may go with the covariates, and then each has its own mixture of priors.
        found += stratum.booklets(rest=True) if stratum.mixed else [stratum]
    if (widest := max(stratum.cell.size for stratum in found)) > MAX_M2_ITEMS:
        raise GlmmirtError(f"M2 is limited to {MAX_M2_ITEMS} items, and there are {widest:,}.")
    binary = all(stratum.sizes.max() <= 2 for stratum in found)
    moments = _moments(found, variant == "C2")
    if variant is None and not binary:
        enough = sum(part.n.size for part in moments) > estimated.count()
        variant, moments = ("M2*", moments) if enough else ("C2", _moments(found, True))
    name = "M2" if binary else variant

    statistic, df = _quadratic_form(moments, estimated) if moments else (0.0, 0)
    if df <= 0:
        hint = ' Try variant="C2".' if name == "M2*" else ""
        raise GlmmirtError(
            f"{name} is not defined for this model: too few items or persons leave it no degrees "
            f"of freedom.{hint}"
        )
    n = sum(part.stratum.weight.sum() for part in moments)
    srmsr, baseline, pairs = _against_correlations(moments)
    excess, baseline_excess = max(statistic - df, 0), baseline - pairs
    values = {
        "m2": statistic,
        "df": df,
        "p": p_value(statistic, df),
        "rmsea": rmsea(statistic, df, n),
        "rmsea_lower": rmsea_limit(statistic, df, n, tails[1]),
        "rmsea_upper": rmsea_limit(statistic, df, n, tails[0]),
        "srmsr": srmsr,
        "cfi": np.maximum(1 - ratio(excess, baseline_excess), 0),
        "tli": 1 - ratio((statistic / df - 1) * pairs, baseline_excess),
        "n": n,
    }
    return pd.Series({key: float(value) for key, value in values.items()}, name=name)


def _moments(found: list[Stratum], by_category: bool) -> list[Moments]:
    return [part for stratum in found if (part := Moments(stratum, by_category)).n.size]


def _quadratic_form(moments: list[Moments], estimated: Estimated) -> tuple[float, int]:
    with Progress(None) as progress:
        whitened = np.concatenate([_whitened(part, estimated, progress) for part in moments])
    residuals, jacobian = whitened[:, 0], whitened[:, 1:]
    differenced = np.r_[estimated.of_population, np.ones(estimated.density.size, bool)]
    norms = np.linalg.norm(jacobian, axis=0)
    moving = norms > 1e-9 * norms.max(initial=0)
    jacobian, differenced = jacobian[:, moving] / norms[moving], differenced[moving]
    exact = _basis(jacobian[:, ~differenced], EXACT)
    others = jacobian[:, differenced]
    basis = np.c_[exact, _basis(others - exact @ (exact.T @ others), DIFFERENCED)]
    left = residuals - basis @ (basis.T @ residuals)
    return float(left @ left), residuals.size - basis.shape[1]


def _whitened(part: Moments, estimated: Estimated, progress: Progress) -> Array:
    """L^-1 [r, D]."""
    progress(f"M2: the covariance of {part.n.size:,} moments")
    columns = np.c_[part.residuals(), part.jacobian(estimated)]
    with all_cores(float(part.n.size) ** 3):
        covariance = part.covariance()
        progress(f"M2: solving for {part.n.size:,} moments")
        root, failed = linalg.lapack.dpotrf(covariance, lower=True, overwrite_a=True, clean=False)
    if failed:
        raise GlmmirtError(
            "M2 is not defined for this model: some items leave so little to chance that their "
            "moments have a singular covariance."
        )
    return linalg.solve_triangular(root, columns, lower=True, check_finite=False)


def _basis(columns: Array, smallest: float) -> Array:
    if not columns.size:
        return columns
    vectors, values, _ = linalg.svd(columns, full_matrices=False)
    return vectors[:, values > smallest]


def _against_correlations(moments: list[Moments]) -> tuple[float, float, int]:
    """SRMSR, and the baseline's statistic and degrees of freedom."""
    rows = []
    for part in moments:
        scores = np.where(part.seen, part.stratum.y, np.nan)
        observed = pairwise_correlations(scores, part.stratum.weight)[part.first, part.second]
        persons = np.full(observed.size, part.stratum.weight.sum())
        rows.append(np.c_[observed, part.correlations(), part.n[part.owner.size :], persons])
    table = np.concatenate(rows)
    observed, expected, n, persons = table[np.isfinite(table[:, 0])].T
    srmsr = np.sqrt(ratio(persons @ (observed - expected) ** 2, persons.sum()))
    return float(srmsr), float(n @ observed**2), observed.size
