"""The `plot` namespace."""

from __future__ import annotations

from glmmirt.measurement.members.base import Measured


class Plotting(Measured):
    """See the module."""
