"""What a fit's members are computed from."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from glmmirt.errors import GlmmirtError
from glmmirt.measurement.members.base import Measured
from glmmirt.measurement.sitting import Instrument, Sitting
from glmmirt.results.item_table import FittedItems
from glmmirt.results.sitting import FittedSitting
from glmmirt.results.solution import Solution


class Fitted(Measured):
    """A solution, as items in its reference group and as a sitting of its persons."""

    _solution: Solution

    @cached_property
    def _reference(self) -> Instrument:
        return FittedItems(self._solution).instrument()

    @cached_property
    def _own_sitting(self) -> FittedSitting:
        return FittedSitting(self._solution)

    def _instrument(self) -> Instrument:
        return self._reference

    def _sitting(self, data: Any, missing: Any = None) -> Sitting:
        if missing is not None:
            raise GlmmirtError("A fit reads new data with its own missing= codes.")
        return (self._own_sitting if data is None else FittedSitting(self._solution, data)).sitting
