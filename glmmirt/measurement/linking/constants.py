"""The constants of theta_reference = A theta_new + B, and their derivatives.

    mean-mean       A = mean(a_new) / mean(a_ref)     B = mean(b_ref) - A mean(b_new)
    mean-sigma      A = sd(b_ref) / sd(b_new)         B likewise
    Haebara         least  sum_t w_t sum_i sum_k r_ikt^2
    Stocking-Lord   least  sum_t w_t (sum_i sum_k k r_ikt)^2

where r_ikt = P_new,ik((t - B) / A) - P_ref,ik(t) for category k of anchor i, at abilities t on the
reference scale. An ordinal item has a b for each step. Curves are categories x anchors x abilities.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from glmmirt.arrays import Array
from glmmirt.errors import GlmmirtError
from glmmirt.measurement import parametrization, reading
from glmmirt.measurement.items import Items

METHODS = ("mean-mean", "mean-sigma", "Haebara", "Stocking-Lord")
STEP = 1e-7

Gradient = dict[str, Array]  # by column of parameters: (A, B) x anchors


def columns(items: Items) -> dict[str, Array]:
    """The "irt" form."""
    return parametrization.columns(items, "irt", 1.0, np.eye(1))


def rescaled(items: Items, A: float, B: float) -> Items:
    """The same items, for abilities A theta + B."""
    slopes = items.slopes / A
    return replace(items, slopes=slopes, offset=items.offset - B * slopes[0])


def curves(items: Items, theta: Array) -> tuple[Array, Array]:
    """Each category's probability, and its derivative in theta."""
    p, slopes = items.family.curves(items.channels(theta[None]))
    return p, slopes() * items.slopes.T


def expected(items: Items, theta: Array) -> Array:
    """Items x abilities: the mean responses."""
    return items.family.mean(items.channels(theta[None]))


def by_moments(
    tables: Sequence[dict[str, Array]], method: str, stretch: bool
) -> tuple[Array, tuple[Gradient, Gradient]]:
    """A and B from the new `columns` and the reference's, and their derivatives in each."""
    steps = [name for name in tables[0] if name[0] == "b" and name in tables[1]]
    a, b = np.array([t["a"] for t in tables]), np.array([[t[n] for n in steps] for t in tables])
    used = np.isfinite(b[0])
    mean = b[:, used].mean(1)
    centred = np.where(used, b - mean[:, None, None], 0)
    squares, sign = (centred**2).sum((1, 2)), np.array([[1.0], [-1.0]])
    A, of_a, of_b = 1.0, 0 * a, 0 * centred  # derivatives of log A
    if stretch and method == "mean-sigma":
        if squares.min() < 1e-20:
            raise GlmmirtError("mean-sigma needs anchors whose difficulties differ.")
        A, of_b = np.sqrt(squares[1] / squares[0]), -centred * (sign.T / squares).T[..., None]
    elif stretch:
        total = (a * np.sign(a[1])).sum(1)  # an item that runs the other way cancels no other
        A, of_a = total[0] / total[1], sign * np.sign(a[1]) / total[:, None]
    along, found = A * np.array([[1.0], [-mean[0]]]), []
    for side, shift in enumerate((-A, 1.0)):
        direct = np.array([[0.0], [shift / used.sum()]])
        own = {n: along * of_b[side, k] + direct * used[k] for k, n in enumerate(steps)}
        found.append(own | {"a": along * of_a[side]})
    return np.array([A, mean[1] - A * mean[0]]), (found[0], found[1])


@dataclass(frozen=True)
class Pair:
    """The anchors in both calibrations. Without `stretch`, A is held at 1."""

    new: Items
    reference: Items
    theta: Array
    weight: Array
    stretch: bool

    def take(self, at: Array) -> Pair:
        """Some of the anchors."""
        return replace(self, new=self.new.take(at), reference=self.reference.take(at))

    def solve(self, method: str, start: Array | None = None) -> Array:
        """A and B."""
        if method in METHODS[:2]:
            return self._moments(method)[0]
        A, B = self._moments("mean-mean")[0] if start is None else start
        return _Curves(self, method).solve(np.array([1 / A, -B / A]))

    def gradients(self, method: str, constants: Array) -> tuple[Gradient, Gradient]:
        """The derivatives of the solution in the new parameters, and in the reference's."""
        if method in METHODS[:2]:
            return self._moments(method)[1]
        return _Curves(self, method).gradients(*constants)

    def _moments(self, method: str) -> tuple[Array, tuple[Gradient, Gradient]]:
        return by_moments((columns(self.new), columns(self.reference)), method, self.stretch)


@dataclass(frozen=True)
class _Curves:
    """A criterion in x = (1 / A, -B / A), in which the new scale's abilities are linear."""

    pair: Pair
    method: str

    @property
    def free(self) -> slice:
        return slice(0 if self.pair.stretch else 1, 2)

    def _counted(self, p: Array) -> Array:
        if self.method == "Stocking-Lord":
            return np.tensordot(np.arange(len(p)), p, 1)[None]
        steps = min(own.family.thresholds or 1 for own in (self.pair.new, self.pair.reference))
        return p[: steps + 1]

    def _pooled(self, p: Array) -> Array:
        return p.sum(-2, keepdims=True) if self.method == "Stocking-Lord" else p

    def _reference(self, items: Items) -> Array:
        return self._counted(curves(items, self.pair.theta)[0])

    @cached_property
    def _target(self) -> Array:
        return self._reference(self.pair.reference)

    def _parts(self, new: Items, x: Array) -> tuple[Array, Array]:
        """Each anchor's residuals, and their derivatives in the free part of x."""
        theta = self.pair.theta
        p, slope = map(self._counted, curves(new, x[0] * theta + x[1]))
        return p - self._target, np.array([slope * theta, slope])[self.free]

    def _score(self, x: Array) -> Array:
        r, J = map(self._pooled, self._parts(self.pair.new, x))
        return (J * r).sum((1, 2)) @ self.pair.weight

    def solve(self, start: Array) -> Array:
        from scipy import optimize  # slow to import

        root, held = np.sqrt(self.pair.weight), start[: self.free.start]

        @lru_cache(1)  # the residuals and their Jacobian are asked for in turn
        def parts(*free: float) -> tuple[Array, Array]:
            r, J = map(self._pooled, self._parts(self.pair.new, np.r_[held, free]))
            return (r * root).ravel(), (J * root).reshape(len(free), -1).T

        found = optimize.least_squares(
            lambda free: parts(*free)[0],
            start[self.free],
            lambda free: parts(*free)[1],
            method="lm",
            x_scale="jac",
            xtol=1e-10,
            ftol=1e-14,
            gtol=1e-10,
        )
        x, size = np.r_[held, found.x], np.linalg.svd(found.jac, compute_uv=False)
        if not found.success or x[0] <= 0 or size[-1] <= 1e-9 * max(size[0], 1e-3):
            raise GlmmirtError(
                f"The {self.method} criterion has no clear minimum. Check that theta= covers the "
                "anchors' difficulties, on the reference scale."
            )
        return np.array([1 / x[0], -x[1] / x[0]])

    def gradients(self, A: float, B: float) -> tuple[Gradient, Gradient]:
        """By the implicit function theorem. An anchor's curves depend on its own parameters alone,
        so one step in a whole column gives the derivatives of all."""
        pair, x = self.pair, np.array([1 / A, -B / A])
        steps = 100 * STEP * np.eye(2)[self.free]
        hessian = np.array([self._score(x + h) - self._score(x - h) for h in steps]) / (200 * STEP)
        factor = -np.array([[-A * A, 0], [-A * B, -A]])[:, self.free] @ np.linalg.inv(hessian)
        r, J = self._parts(pair.new, x)

        def moved(of_r: Array, of_J: Array | float) -> Array:
            change = self._pooled(J) * of_r + self._pooled(r) * of_J
            return factor @ (change.sum(1) @ pair.weight)

        new, reference = {}, {}
        for name, h, items in _stepped(pair.new):
            after = self._parts(items, x)
            new[name] = moved(after[0] - r, after[1] - J) / h
        for name, h, items in _stepped(pair.reference):
            reference[name] = moved(self._target - self._reference(items), 0.0) / h
        return new, reference


def _stepped(items: Items) -> list[tuple[str, float, Items]]:
    """The items after a small step in each column, which leads away from any bound."""
    table, found = pd.DataFrame(columns(items)).assign(family=items.kinds), []
    for name in table.columns[:-1]:
        h = -STEP if name == "d" else STEP
        stepped = table.assign(**{name: table[name] + h})
        found.append((name, h, reading.read_table(stepped, items.family.link, 1.0, None)[0]))
    return found
