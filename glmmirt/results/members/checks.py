"""Fit statistics that allow for the estimated parameters."""

from __future__ import annotations

from typing import Any

import numpy as np

from glmmirt.measurement.checks.estimated import Estimated
from glmmirt.measurement.members.checks import Checks
from glmmirt.measurement.sitting import Sitting
from glmmirt.results.comparability import MARGINAL_METHODS, require_marginal
from glmmirt.results.members.base import Fitted


class FitChecks(Fitted, Checks):
    """Checks of a fit. On its own data, each estimate costs a degree of freedom."""

    def _testable(self, data: Any) -> bool:
        return data is not None or self._solution.compiled.request.method in MARGINAL_METHODS

    def _estimated(self, sitting: Sitting, data: Any) -> Estimated:
        if data is not None:
            return super()._estimated(sitting, data)
        require_marginal(self._solution, "A chi-square test of fit")
        density = sitting.shape.density
        positions = np.zeros(0, np.intp) if density is None else density.index
        return Estimated(*self._own_sitting.jacobians(modes=True), positions)
