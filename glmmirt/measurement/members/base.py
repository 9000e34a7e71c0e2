"""What a bank and a fit must each supply, for the members that they share."""

from __future__ import annotations

from typing import Any

from glmmirt.measurement.sitting import Instrument, Sitting


class Measured:
    """Items that can be looked at by themselves, or beside answers to them."""

    def _instrument(self) -> Instrument:
        """The items and their population, without data."""
        raise NotImplementedError

    def _sitting(self, data: Any, missing: Any = None) -> Sitting:
        """The answers in `data`. A fit has its own, for None."""
        raise NotImplementedError
