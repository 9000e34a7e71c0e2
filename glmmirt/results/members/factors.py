"""Factor analysis beside the fitted parameters."""

from __future__ import annotations

from glmmirt.measurement.members.factors import Factors
from glmmirt.results.members.base import Fitted


class FitFactors(Fitted, Factors):
    """See the module."""
