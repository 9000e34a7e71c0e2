"""Repeated EM cycles, with Varadhan and Roland's squared extrapolation (SQUAREM).

Two cycles give x0 -> x1 -> x2. With r = x1 - x0, v = x2 - 2 x1 + x0 and a = |r| / |v|, a third
starts from

    x0 + 2 a r + a^2 v

and its result replaces x2 only if it is higher. So no iteration is worse than plain EM's two.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from glmmirt.arrays import Array
from glmmirt.estimators.em.settings import Settings
from glmmirt.estimators.em.steps import cycle
from glmmirt.estimators.marginal import search_of
from glmmirt.estimators.objective import Objective
from glmmirt.estimators.optimizer import Position

GROWTH = 4.0  # of the longest extrapolation, each time that it is used and succeeds


@dataclass(frozen=True)
class Trace:
    """The course of a fit, from the starting values on. Each array has a row for an iteration."""

    x: Array
    loglik: Array
    log_prior: Array | None
    cycles: Array  # E-steps with their M-steps, so far


class Climb:
    """The iterations from one start, on one set of nodes."""

    def __init__(self, objective: Objective, start: Position, settings: Settings) -> None:
        self.objective, self.positions, self.cycles = objective, [start], [0]
        self.settled, self._longest, self._done = False, GROWTH, 0
        step = self._extrapolated if settings.accelerate else self._cycle
        while not self.settled and len(self.positions) <= settings.max_iterations:
            at = self.positions[-1]
            new = step(at)
            self.settled = new.value - at.value < settings.tolerance
            if new.value >= at.value:  # only rounding, at the maximum, makes it less
                self.positions.append(new)
                self.cycles.append(self._done)

    def _cycle(self, at: Position) -> Position:
        self._done += 1
        return cycle(self.objective, at)

    def _extrapolated(self, at: Position) -> Position:
        first = self._cycle(at)
        second = self._cycle(first)
        r, v = first.x - at.x, second.x - 2 * first.x + at.x
        table, search = self.objective.parameters, search_of(self.objective)
        speed, bend = (float(np.linalg.norm(u * table.scale[table.free])) for u in (r, v))
        a = self._longest if speed >= self._longest * bend else speed / bend
        while a > 1.1:
            move = np.clip(2 * a * r + a * a * v, -search.stride, search.stride)
            far = search.at(np.clip(at.x + move, search.lower, search.upper))
            if np.isfinite(far.value) and (third := self._cycle(far)).value >= second.value:
                self._longest *= GROWTH if a == self._longest else 1
                return third
            a /= 2
            self._longest = max(a, GROWTH)
        return second
