"""What only a fit by EM has."""

from __future__ import annotations

from glmmirt.results.members.base import Fitted


class Traced(Fitted):
    """See the module."""
