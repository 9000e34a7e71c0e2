"""What an integrator may ask of a response distribution."""

from __future__ import annotations

from collections.abc import Sequence

from glmmirt.arrays import Array

Channels = Sequence[Array]


class Point:
    """The log-probability of responses `y` at channels `x`, with derivatives on request.

    Channel 0 is the predictor eta, and the others are asymptotes or thresholds. All arrays
    broadcast against eta. Terms that are free of the channels, such as log y!, are left out.
    """

    log_prob: Array
    weight_is_observed = True

    def score(self, c: int) -> Array:
        """The derivative of the log-probability in channel `c`."""
        raise NotImplementedError

    def curvature(self, c: int, d: int) -> Array:
        """Minus its second derivative in channels `c` <= `d`."""
        raise NotImplementedError

    def metric(self, c: int, d: int) -> Array:
        """A positive semi-definite stand-in for the curvature.

        `metric(0, 0)` is the weight in Laplace's determinant: expected for binomial responses, as
        in lme4, and observed for ordinal ones, as in clmm.
        """
        return self.curvature(c, d)

    def weight_slope(self, c: int) -> Array:
        """The derivative of `metric(0, 0)` in channel `c`."""
        raise NotImplementedError
