"""What only a conditional fit has."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy import special

from glmmirt.arrays import Array
from glmmirt.errors import GlmmirtError
from glmmirt.estimators.cml.andersen import above_median, likelihood_ratio
from glmmirt.formula.compiler import Compiled
from glmmirt.results.members.base import Fitted
from glmmirt.threads import one_core

MOST_GROUPS = 100


class Conditional(Fitted):
    """Tests on the conditional likelihood."""

    def andersen(self, split: str = "median") -> pd.Series:
        """Andersen's likelihood ratio test that groups of persons share the item parameters.

        Parameters
        ----------
        split : str
            "median" compares scores above the median with the rest, as shares of each person's
            possible score. Otherwise a column that is constant within persons; those who lack a
            value are left out.

        Returns
        -------
        Series
            `lr`, `df`, `p`, and `dropped`: the items left out because one of their categories
            is missing in a group, which makes an estimate infinite there.
        """
        compiled = self._solution.compiled
        request, design = compiled.request, compiled.design
        if request.method != "cml":
            raise GlmmirtError(
                "Andersen's test compares conditional likelihoods. Refit with method='cml'."
            )
        if request.sampling_weights:
            raise GlmmirtError("Under sampling weights a likelihood ratio is not chi-squared.")
        if not isinstance(split, str):
            raise GlmmirtError("split= must be 'median' or the name of a column.")
        with one_core():
            group = above_median(compiled) if split == "median" else _groups(compiled, split)
            lr, df, rows = likelihood_ratio(compiled, self._solution.estimate.x, group)
        dropped = []
        if (item := design.roles.item) is not None:
            positions = np.unique(design.sample.units((item,)).index[rows])
            dropped = design.sample.labels((item,))[positions].tolist()
        values = {"lr": lr, "df": df, "p": float(special.chdtrc(df, lr)), "dropped": dropped}
        return pd.Series(values, name=split)


def _groups(compiled: Compiled, column: str) -> Array:
    """Each row's position among the column's values, or -1."""
    sample = compiled.design.sample
    whole = sample.table[column].codes
    codes = whole if sample.rows is None else whole[sample.rows]
    persons = sample.units(compiled.design.roles.person or ())
    if not persons.determines(codes):
        raise GlmmirtError(f"'{column}' must be the same in all rows of one person.")
    if 2 * (count := np.unique(codes).size) > persons.count or count > MOST_GROUPS:
        raise GlmmirtError(f"'{column}' has {count:,} values. Cut it into a few groups first.")
    return codes
