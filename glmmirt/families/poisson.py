"""Counts: log P = y eta - exp(eta) - log y!."""

from __future__ import annotations

import numpy as np

from glmmirt.arrays import Array
from glmmirt.families.point import Point


class Poisson(Point):
    """The log link, for which every derivative past the first is the mean."""

    def __init__(self, y: Array, eta: Array) -> None:
        self.y, self.mean = y, np.exp(np.minimum(eta, 200))  # the cap keeps squares finite
        self.log_prob = y * eta - self.mean

    def score(self, c: int) -> Array:
        return self.y - self.mean

    def curvature(self, c: int, d: int) -> Array:
        return self.mean

    def weight_slope(self, c: int) -> Array:
        return self.mean
