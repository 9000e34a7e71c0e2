"""What only a conditional fit has."""

from __future__ import annotations

from glmmirt.results.members.base import Fitted


class Conditional(Fitted):
    """See the module."""
