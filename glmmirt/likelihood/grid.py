"""Evenly spaced nodes under a normal prior, and when a rule is fine enough."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from glmmirt.arrays import Array

RADIUS = 6.0  # prior SDs each way
WIDEST_STEP = 0.75  # the rule then integrates the prior itself to 1e-14
MOST_NODES = 400_000
REFINEMENTS = 5
FLOOR = -600.0  # of a log-weight, which keeps subnormal numbers, and their slow arithmetic, away

Rule = TypeVar("Rule")


class Unsuitable(Exception):
    """This way to integrate does not fit the model, or would need too many nodes."""


def normalise(joint: Array, floor: float = FLOOR) -> Array:
    """Turn log-weights into probabilities along the last axis, in place; return the log-sums."""
    top = joint.max(-1, keepdims=True)
    joint -= top
    return top[..., 0] + _exponentiate(joint, floor)


def normalise_window(joint: Array, negligible: float) -> tuple[Array, slice]:
    """The same for units x nodes, within the run of nodes where any unit comes within `negligible`
    of its highest log-weight. That run is returned too; the other weights are 0."""
    top = joint.max(1)
    joint -= top[:, None]
    first, last = np.flatnonzero(~(joint.max(0) < -negligible))[[0, -1]]
    joint[:, :first] = joint[:, last + 1 :] = 0
    return top + _exponentiate(joint[:, (window := slice(first, last + 1))], FLOOR), window


def _exponentiate(joint: Array, floor: float) -> Array:
    np.exp(np.maximum(joint, floor, out=joint), out=joint)
    total = joint.sum(-1, keepdims=True)
    joint *= 1 / total
    return np.log(total[..., 0])


def tolerance(loglik: float) -> float:
    """How far a log-likelihood may move on finer nodes, for the coarser ones to be accepted."""
    return max(1e-3, 1e-9 * abs(loglik))


def settled(rule_at: Callable[[int], Rule], loglik: Callable[[Rule], float]) -> Rule:
    """The first rule whose log-likelihood its predecessor confirms, or the finest that fits."""
    rule, value = rule_at(0), None
    for refinement in range(1, REFINEMENTS):
        try:
            finer = rule_at(refinement)
        except Unsuitable:
            break
        before = loglik(rule) if value is None else value
        rule, value = finer, loglik(finer)
        if abs(value - before) < tolerance(value):
            break
    return rule


@dataclass(frozen=True)
class Grid:
    """Nodes (dims x nodes), and the log of each one's weight under the standard normal."""

    z: Array
    log_weight: Array

    @classmethod
    def on(cls, z: Array, volume: float) -> Grid:
        """The rule on nodes that each stand for this much space."""
        return cls(z, np.log(volume) - ((z * z).sum(0) + len(z) * np.log(2 * np.pi)) / 2)

    @classmethod
    def covering(
        cls, sharpness: Array, refinement: int, means: Array | None = None, sd: Array | float = 1.0
    ) -> Grid:
        """A grid for priors with these means and SDs, on which nothing is narrower than
        1 / `sharpness`. Each refinement makes it finer and wider."""
        dims, radius = sharpness.size, RADIUS + refinement
        step = np.minimum(1.2 / sharpness, WIDEST_STEP) * 0.75**refinement
        means = np.zeros((dims, 1)) if means is None else means
        low, high, reach = means.min(1), means.max(1), radius * sd * np.ones(dims)
        ends = np.floor((low - reach) / step), np.ceil((high + reach) / step)
        if not np.prod(ends[1] - ends[0] + 1) < MOST_NODES:
            raise Unsuitable
        axes = [np.arange(a, b + 1) * h for a, b, h in zip(*ends, step, strict=True)]
        z = np.array(np.meshgrid(*axes, indexing="ij")).reshape(dims, -1)
        outside = (z.T - np.clip(z.T, low, high)) / (reach + step)
        return cls.on(z[:, (outside**2).sum(1) <= 1], step.prod())  # corners hold no mass

    @classmethod
    def weighted(cls, z: Array, weights: Array) -> Grid:
        """A rule with these weights, less the nodes whose weights underflow."""
        return cls(z[:, weights > 0], np.log(weights[weights > 0]))

    @property
    def size(self) -> int:
        """The number of nodes."""
        return self.z.shape[1]
