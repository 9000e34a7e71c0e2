"""A fit's `plot` namespace."""

from __future__ import annotations

from glmmirt.measurement.members.plotting import Plotting
from glmmirt.results.members.base import Fitted


class FitPlotting(Fitted, Plotting):
    """See the module."""
