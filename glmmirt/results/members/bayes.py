"""What only a sampled fit has."""

from __future__ import annotations

from glmmirt.results.members.base import Fitted


class Bayesian(Fitted):
    """See the module."""
