"""Classical statistics, and the link to factor analysis."""

from __future__ import annotations

from glmmirt.measurement.members.base import Measured


class Factors(Measured):
    """See the module."""
