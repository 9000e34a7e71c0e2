"""A fit's curves."""

from __future__ import annotations

from glmmirt.errors import GlmmirtError
from glmmirt.measurement.members.curves import Curves
from glmmirt.results.members.base import Fitted


class FitCurves(Fitted, Curves):
    """Unlike a bank, a fit may have random terms that tie a person's responses together."""

    def _require_independence(self, statistic: str) -> None:
        if not self._solution.compiled.dimensions.all:
            return
        try:
            sitting = self._sitting(None)
        except GlmmirtError:  # rows with trials or weights make no sitting, but they have curves
            return
        sitting.require(statistic)
