"""Fit statistics that allow for the estimated parameters."""

from __future__ import annotations

from typing import Any

import numpy as np

from glmmirt.errors import GlmmirtError
from glmmirt.measurement.checks.estimated import Estimated
from glmmirt.measurement.members.checks import Checks
from glmmirt.measurement.sitting import Sitting
from glmmirt.results.members.base import Fitted

INCONSISTENT = ("jml", "heuristic")


class FitChecks(Fitted, Checks):
    """Checks of a fit. On its own data, each estimate costs a degree of freedom."""

    def _testable(self, data: Any) -> bool:
        return data is not None or self._solution.compiled.request.method not in INCONSISTENT

    def _estimated(self, sitting: Sitting, data: Any) -> Estimated:
        if data is not None:
            return super()._estimated(sitting, data)
        if not self._testable(data):
            raise GlmmirtError(
                "A chi-square test of fit needs consistent estimates, which method="
                f"'{self._solution.compiled.request.method}' does not give. "
                "Refit with update(method='mml')."
            )
        density = sitting.shape.density
        positions = np.zeros(0, np.intp) if density is None else density.index
        return Estimated(*self._own_sitting.jacobians(modes=True), positions)
