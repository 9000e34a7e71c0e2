"""What is reported beside a chi-square: its p-value, and the misfit for each person.

RMSEA = sqrt(max(chi-square / df - 1, 0) / (n - 1))
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import special

from glmmirt.arrays import Array


def ratio(top: Any, bottom: Any) -> Array:
    """A quotient that is NaN where the divisor is not positive."""
    return np.asarray(top / np.where(bottom > 0, bottom, np.nan))


def p_value(statistic: Any, df: Any) -> Array:
    """The upper tail; NaN without degrees of freedom."""
    return special.chdtrc(np.where(df > 0, df, np.nan), statistic)


def rmsea(statistic: Any, df: Any, n: Any) -> Array:
    """The root mean square error of approximation."""
    return np.sqrt(ratio(np.maximum(ratio(statistic, df) - 1, 0), n - 1))


def rmsea_limit(statistic: float, df: int, n: float, below: float) -> float:
    """The RMSEA under which this share of all statistics would fall below the observed one.

    As in mirt, a limit divides by n where the estimate divides by n - 1.
    """
    if special.chdtr(df, statistic) <= below:
        return 0.0
    return float(np.sqrt(special.chndtrinc(statistic, df, below) / (df * n)))
