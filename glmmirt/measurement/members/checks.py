"""Item, person and model fit, and local independence."""

from __future__ import annotations

from glmmirt.measurement.members.base import Measured


class Checks(Measured):
    """See the module."""
