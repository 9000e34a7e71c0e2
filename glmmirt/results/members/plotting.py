"""A fit's `plot` namespace."""

from __future__ import annotations

from glmmirt.measurement.members.plotting import Plotting
from glmmirt.results.members.curves import FitCurves


class FitPlotting(FitCurves, Plotting):
    """A fit's plots."""
