"""Fit statistics that allow for the estimated parameters."""

from __future__ import annotations

from glmmirt.measurement.members.checks import Checks
from glmmirt.results.members.base import Fitted


class FitChecks(Fitted, Checks):
    """See the module."""
