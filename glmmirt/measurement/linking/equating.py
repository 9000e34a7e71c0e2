"""The reference form's equivalent of each total on the new form. Both are on one scale.

    true score       T_ref(theta), at the theta for which T_new(theta) = x; T is the expected total
    observed score   G^-1(F(x)), where F and G are the totals' distributions in one population,
                     with each total spread evenly over the half point on either side of it

No ability has an expected total below the sum of the c's, or above that of the d's. Those totals
lie on a line from there to the end of both scales, as in Kolen and Brennan.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from glmmirt.arrays import Array
from glmmirt.errors import GlmmirtError
from glmmirt.families.ordinal import score_range
from glmmirt.measurement.items import Items
from glmmirt.measurement.linking.constants import expected
from glmmirt.measurement.sitting import Instrument
from glmmirt.measurement.summed import summed_scores

REACH = 40.0  # of a predictor, beyond which a probability is at its limit


def _range(items: Items) -> Array:
    """The lowest total, the limits of the expected total, and the highest total."""
    low, high = score_range(items.possible)
    limits = items.extras[:2] if items.family.asymptotes else (low, high)
    lower, upper = np.where(items.ordinal, (low, high), limits)
    return np.array([low, lower, upper, high], float).sum(1)


def _totals(items: Items) -> pd.Index:
    low, *_, high = _range(items).astype(int)
    return pd.Index(np.arange(low, high + 1), name="total")


def true_scores(new: Items, reference: Items) -> pd.DataFrame:
    """By total: `equated`, and `theta` where there is one."""
    if min(new.slopes.min(), reference.slopes.min()) <= 0:
        raise GlmmirtError("True-score equating needs positive slopes. Choose method='observed'.")
    index, ends = _totals(new), _range(new)
    inside = (index > ends[1] + 1e-9) & (index < ends[2] - 1e-9)
    wanted, centres = index[inside].to_numpy(), -new.offset / new.slopes[0]
    own = np.abs(new.thresholds)
    reach = (REACH + own[own < 1e3].max(initial=0)) / new.slopes.min()
    low, high = (
        np.full(wanted.size, end) for end in (centres.min() - reach, centres.max() + reach)
    )
    for _ in range(64):  # all totals at once, down to the last digit
        middle = (low + high) / 2
        below = expected(new, middle).sum(0) < wanted
        low, high = np.where(below, middle, low), np.where(below, high, middle)
    theta, onto = np.full(index.size, np.nan), _range(reference)
    theta[inside], equated = low, np.interp(index, ends, onto)
    equated[[0, -1]] = onto[[0, -1]]
    equated[inside] = expected(reference, low).sum(0)
    return pd.DataFrame({"equated": equated, "theta": theta}, index)


def observed_scores(
    new: Items, reference: Items, populations: Sequence[tuple[Instrument, float]]
) -> pd.DataFrame:
    """By total: `equated`, `probability` and `percentile`, in this mixture of populations."""

    def distribution(items: Items) -> Array:
        total = np.zeros(())
        for own, share in populations:
            sd = np.sqrt(own.covariance[0, 0])
            # A total's likelihood is about as narrow as the test's information says.
            steps = max(items.family.thresholds, 1)
            z, weight = own.shape.nodes(max(sd * steps * np.linalg.norm(items.slopes), 2.0))
            p = items.family.probabilities(items.channels((own.mean + sd * z)[None]))
            total = total + summed_scores(p) @ weight * share
        return total[_totals(items)]

    def equivalent(f: Array, g: Array) -> Array:
        return np.interp(f.cumsum() - f / 2, np.r_[0, g.cumsum()], np.arange(g.size + 1) - 0.5)

    f, g = distribution(new), distribution(reference)
    rank = f.cumsum() - f / 2
    from_top = g.size - 1 - equivalent(f[::-1], g[::-1])[::-1]  # keeps a small tail's digits
    equated = _totals(reference)[0] + np.where(rank < 0.5, equivalent(f, g), from_top)
    table = {"equated": equated, "probability": f, "percentile": 100 * rank}
    return pd.DataFrame(table, _totals(new))
