"""Intervals and tests for parameters."""

from __future__ import annotations

from collections.abc import Sequence

import pandas as pd

from glmmirt.errors import GlmmirtError, require_among
from glmmirt.results import tables
from glmmirt.results.criteria import criteria, sample_size
from glmmirt.results.members.base import Fitted


class Inference(Fitted):
    """See the module."""

    def criteria(self) -> pd.Series:
        """AIC, AICc, BIC, SABIC and HQ."""
        return pd.Series(criteria(self._solution, sample_size(self._solution)))

    def confint(
        self, parm: str | Sequence[str] | None = None, level: float = 0.95, method: str = "Wald"
    ) -> pd.DataFrame:
        """Wald intervals: for SDs on the log scale, and for correlations on Fisher's."""
        if str(method).casefold() != "wald":
            raise GlmmirtError(f"There is no method {method!r} for intervals. Choose Wald.")
        table = tables.tidy(self._solution)
        if parm is not None:
            names = [str(name) for name in (parm if pd.api.types.is_list_like(parm) else [parm])]
            require_among(names, list(table.index), "parameter")
            table = table.loc[names]
        return tables.wald_intervals(table, level)
