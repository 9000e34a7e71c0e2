"""Alternating Newton steps, to the point where neither the persons nor the items move.

    u = standardised(argmax l(x, .)),    x = argmax l(., u)

The abilities are centred only if the items can follow a shift, and scaled only if they can follow
a stretch. Anderson's extrapolation spares the many cycles that weak links would need.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from glmmirt.arrays import Array, Matrix
from glmmirt.errors import GlmmirtError, listing
from glmmirt.estimators.jml.joint import Joint
from glmmirt.estimators.objective import Objective
from glmmirt.estimators.optimizer import Metric, Position, Search, square_root

WIDEST = 6.0  # SDs from the mean, where an ability can be infinite without an extreme score
CYCLES, MEMORY = 600, 12
SETTLED = 1e-10  # the items' decrement just after the persons have moved
SETTLING = 20  # cycles, after which a person who reaches the limit stays out of the mean and SD
LOOSE = 1e-9  # a direction that keeps less than this share of its information has none


@dataclass
class Cycles:
    """One search. `moved` is what is added to each pool's score."""

    objective: Objective
    joint: Joint
    moved: Array
    pinned: Array  # the entries of x that describe the population
    concave: bool
    centred: bool = False
    scaled: bool = False

    def __post_init__(self) -> None:
        self.limited = np.zeros(self.moved.size, bool)

    def basis(self, x: Array) -> tuple[Array, Matrix]:
        """phi, and its derivative in x."""
        phi, slopes = self.objective.phi(x)
        return phi, self.objective.basis(slopes)

    def search(self, x: Array) -> Search:
        """The items' search, which leaves the pinned entries as they are."""
        table, free = self.objective.parameters, self.objective.parameters.free
        lower, upper = (np.where(self.pinned, x, end[free]) for end in (table.lower, table.upper))
        return Search(self.objective, lower, upper, table.stride[free])

    def moments(self, u: Array) -> tuple[float, float]:
        """The mean and SD over the persons who are not at the limit."""
        weights = self.joint.pools.size * (~self.limited | self.limited.all())
        mean = np.average(u, weights=weights)
        return float(mean), float(np.sqrt(np.average((u - mean) ** 2, weights=weights)))

    def identify(self, x: Array) -> Array:
        """Find which of a shift and a stretch the items can follow. Returns their information."""
        (phi, basis), own = self.basis(x), ~self.pinned
        information = self.joint.metric(phi, basis)[np.ix_(own, own)]
        cross, weight = self.joint.coupling(phi, basis)
        root = square_root(information)

        def follows(change: Array) -> bool:
            pull = linalg.solve_triangular(root, (change @ cross)[own], lower=True)
            return bool(pull @ pull > (1 - 1e-9) * (weight @ change**2))

        self.centred = follows(np.ones(weight.size))
        self.scaled = not self.concave and follows(self.joint.u)
        return root

    def _profile(self, x: Array, information: Array, root: Array) -> tuple[Array, Array]:
        """The eigensystem of the information that unknown abilities leave, against L L'."""
        left = information - self.joint.absorbed(*self.basis(x))
        return linalg.eigh(left[np.ix_(~self.pinned, ~self.pinned)], root @ root.T)

    def _foremost(self, size: Array) -> str:
        size = np.abs(size - np.median(size))  # a common shift is no fault of any parameter
        table = self.objective.parameters
        names = np.array(table.names, object)[table.free[~self.pinned]]
        return listing(names[size >= size.max() / 2])

    def undetermined(self, x: Array, root: Array) -> str:
        """The parameters that cannot be told from the abilities, if there are any."""
        values, vectors = self._profile(x, self.joint.metric(*self.basis(x)), root)
        if (loose := values < LOOSE).sum() <= self.centred + self.scaled:
            return ""
        return self._foremost(np.linalg.norm(vectors[:, loose], axis=1))

    def diverging(self, at: Position, root: Array) -> str:
        """The parameters on their way to infinity. There the gradient and the curvature vanish
        together, so a joint Newton step stays about a logit long."""
        table, own = self.objective.parameters, ~self.pinned
        values, vectors = self._profile(at.x, self.objective.metric(at), root)
        values, vectors = values[int(self.centred) :], vectors[:, int(self.centred) :]
        step = vectors @ (at.gradient[own] @ vectors / np.maximum(values, 1e-14))
        step *= table.scale[table.free[own]]
        return self._foremost(step) if np.abs(step).max(initial=0) > 0.2 else ""

    def _persons(self, x: Array, cycle: int) -> None:
        mean, sd = self.moments(self.joint.u)
        reach = np.inf if self.concave else WIDEST * sd
        phi, steps = self.objective.phi(x)[0], 30 if self.concave else 3
        u = self.joint.best(phi, self.moved, (mean - reach, mean + reach), steps)
        self.limited = (np.abs(u - mean) > reach - 1e-9) | self.limited & (cycle > SETTLING)
        mean, sd = self.moments(u)
        if not self.concave and sd < 1e-6:
            raise GlmmirtError(
                "The persons' abilities do not differ, so method='jml' cannot estimate slopes or "
                "asymptotes. Use model='Rasch' or method='mml'."
            )
        self.joint.u = (u - mean * self.centred) / (sd if self.scaled else 1)

    def run(self, x: Array) -> Position:
        """Cycle from `x`. The decrement of the result says how far it is from settled."""
        search, last = self.search(x), np.inf
        history: list[tuple[Array, Array]] = []
        for cycle in range(CYCLES):
            self._persons(x, cycle)
            metric = Metric(self.objective.metric(at := search.at(x)))
            at = search.run(at, metric, 0, 0)
            if at.decrement < SETTLED:
                break
            x = search.run(at, metric, at.decrement / 100, 3).x
            # Far from a maximum that need not be the only one, extrapolation would find saddles.
            if at.decrement > min(2 * last, np.inf if self.concave else 1e-2):
                history.clear()
            last, scale = at.decrement, np.sqrt(np.abs(np.diag(metric.matrix)))
            history = [*history[-MEMORY:], (x, x - at.x)]
            jump = _extrapolation(history, scale)
            jump /= max(1.0, np.abs(jump / np.minimum(search.stride, 1)).max())
            further = np.clip(x + jump, search.lower, search.upper)
            if jump.any() and np.isfinite(self.objective.value(further)):
                x = further
        return at


def _extrapolation(history: list[tuple[Array, Array]], scale: Array) -> Array:
    """The move from the last point to the mixture of all whose steps most nearly cancel."""
    points, steps = map(np.array, zip(*history, strict=True))
    if len(history) < 2:
        return np.zeros(scale.size)
    mixture = np.linalg.lstsq((np.diff(steps, axis=0) * scale).T, steps[-1] * scale, 1e-9)[0]
    return -mixture @ np.diff(points, axis=0)
