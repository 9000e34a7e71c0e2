"""The density that is sampled, in coordinates where it is nearly standard normal.

    (w, v) = centre + root z,    x = x(w),    u = v / sd^k

w are the parameters' coordinates without bounds. v is an outer effect on its own scale (k = 1)
where the data determine it well, and standardised (k = 0) where they do not, since either form
alone makes a funnel in the other case. k is the effect's reliability at the mode.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from glmmirt.arrays import Array, Matrix
from glmmirt.estimators.bayes.coordinates import Coordinates
from glmmirt.estimators.bayes.likelihood import joint, lean, quickest
from glmmirt.estimators.bayes.prior import JointPrior
from glmmirt.estimators.objective import Objective


@dataclass(frozen=True)
class Centring:
    """The SD of each outer effect, `matrix @ x + constant`, and its power k."""

    matrix: Matrix
    constant: Array
    power: Array

    @classmethod
    def of(cls, objective: Objective, reliability: Array) -> Centring:
        """For the effects of an objective's outer terms."""
        layout, table = objective.layout, objective.parameters
        sds = np.zeros(reliability.size, np.intp)
        for term, columns, block in layout.design.blocks:
            if term in layout.integrated:
                units = np.arange(layout.sample.units(term.group).count)[:, None]
                first = layout.integrated[term].start - layout.outer_at
                sds[first + units * len(term.columns) + columns] = block.index[: block.dims]
        constant = np.where(table.varying[sds], objective.base[sds], 1.0)
        return cls(quickest(table.matrix[sds]), constant, reliability)

    def sds(self, x: Array) -> Array:
        """Each effect's SD, or 1 where that is fixed."""
        return self.matrix @ x + self.constant


@dataclass(frozen=True)
class Target:
    """The log posterior density, up to a constant."""

    objective: Objective
    prior: JointPrior
    coordinates: Coordinates
    centring: Centring
    centre: Array
    root: Array

    def on(self, objective: Objective) -> Target:
        """The same density on another lattice, and with no state in common with this one."""
        return replace(self, objective=lean(objective))

    def point(self, z: Array) -> tuple[Array, Array]:
        """x and u."""
        w, v = np.split(self.centre + self.root @ z, [len(self.coordinates.forms)])
        x = self.coordinates(w)[0]
        return x, v / self.centring.sds(x) ** self.centring.power

    def unwhitened(self, both: Array) -> tuple[float, Array]:
        """The log density of (w, v), and its gradient."""
        coordinates, centring = self.coordinates, self.centring
        size = len(coordinates.forms)
        x, slope, value, in_w = coordinates(both[:size])
        prior, gradient = self.prior(x)
        if outer := (u := both[size:]).size:
            sds = centring.sds(x)
            shrink = sds**-centring.power
            u = u * shrink
        loglik, in_x, in_u = joint(self.objective, x, u)
        value += prior + loglik if coordinates.allows(x) else -np.inf
        gradient += in_x
        if outer:
            value += np.log(shrink).sum()
            gradient -= (centring.power * (1 + u * in_u) / sds) @ centring.matrix
        in_w += gradient @ coordinates.inverse * slope
        return value, np.concatenate([in_w, in_u * shrink]) if outer else in_w

    @np.errstate(all="ignore")  # the sampler takes what is not finite for a divergence
    def __call__(self, z: Array) -> tuple[float, Array]:
        try:
            value, gradient = self.unwhitened(self.centre + self.root @ z)
        except np.linalg.LinAlgError:
            return -np.inf, np.zeros(z.size)
        return value, gradient @ self.root
