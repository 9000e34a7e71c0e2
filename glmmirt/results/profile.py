"""Profile-likelihood intervals: the values of g at which the best log-likelihood has fallen by
z^2 / 2.

Fixing g in the model could change its identification, as fixing a slope frees the trait's SD. So
g is pulled towards a target v instead, by maximising

    loglik(x) - K (g(x) - v)^2 / 2

Whatever K is, the maximum is the best point for its own g, so it lies exactly on the profile, whose
slope there is K (g - v). Newton's method on the root of the deviance then chooses the next target,
and each search starts from the last.
"""

from __future__ import annotations

import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product

import numpy as np
from scipy import special

from glmmirt.arrays import Array
from glmmirt.errors import GlmmirtError, GlmmirtWarning, listing
from glmmirt.estimators.objective import Objective
from glmmirt.estimators.optimizer import Metric, Search
from glmmirt.estimators.paths import Data, accurate_paths, objective_for
from glmmirt.likelihood.grid import Unsuitable
from glmmirt.progress import Progress
from glmmirt.results.comparability import not_a_likelihood, require_marginal
from glmmirt.results.estimands import Estimand
from glmmirt.results.reported import SINGULAR, rescaled
from glmmirt.results.solution import Solution
from glmmirt.threads import one_core

PULL = 100.0  # K, in units of 1 / step^2
CLOSE = 1e-3  # in the root of the deviance; the last Newton step squares this error
FAR = 1e4  # in first steps: a profile that has not fallen by then never does
STEPS, FAILURES = 40, 3


@dataclass(frozen=True)
class Point:
    """A point of the profile, at a distance from the estimate."""

    x: Array
    distance: float
    root: float = 0.0  # of the deviance
    slope: float = 0.0  # of the root, in the distance


def profile_intervals(
    solution: Solution, wanted: dict[str, Estimand], tails: Array, progress: bool | None
) -> Array:
    """Both ends for each quantity; missing for one that is fixed or separated."""
    require_marginal(solution, "A profile")
    if reason := not_a_likelihood(solution):
        other = "Wald" if solution.compiled.request.sampling_weights else "Wald or boot"
        raise GlmmirtError(f"A profile needs a plain likelihood, not {reason}. Choose {other}.")
    ends, failed = np.full((len(wanted), 2), np.nan), []
    with one_core(), Progress(progress) as report:
        profiler = Profiler(solution, float(special.ndtri(tails[1])), report)
        for row, (name, estimand) in enumerate(wanted.items()):
            report.stage = f"profile {row + 1:,} of {len(wanted):,}: "
            if estimand.varies and not estimand.separated(solution):
                found = np.array([profiler.end(estimand, side) for side in (-1, 1)])
                failed += [name] * bool(np.isnan(found).any())
                ends[row] = estimand.scaled(found)[0]
    if failed:
        text = f"The profile of {listing(failed)} could not be followed. Try method='boot'."
        warnings.warn(text, GlmmirtWarning, stacklevel=3)
    if profiler.gain > 0.01:
        text = f"A profile found a log-likelihood {profiler.gain:.2g} above the fit's maximum."
        warnings.warn(f"{text} Refit with other start= values.", GlmmirtWarning, stacklevel=3)
    return ends


class Profiler:
    """A fit's own objective, and the search for the ends of its intervals."""

    def __init__(self, solution: Solution, z: float, report: Progress) -> None:
        self.compiled, self.x, self.z, self.gain = solution.compiled, solution.estimate.x, z, 0.0
        data, path = replace(Data.of(self.compiled), pool=True), solution.estimate.path
        self.report = report
        self._laid_out = cache(partial(objective_for, self.compiled, data=data))
        # Near an SD of 0 the fit's own path may fail, where others give the same integral.
        exact = [p for p in accurate_paths(self.compiled) if p.kind != "laplace"]
        self._paths = [path, *(p for p in exact if path in exact and p.outer == path.outer)]
        table, free = self.compiled.parameters, self.compiled.parameters.free
        objective = self._planned(self.x, 1)
        self.search = Search(
            objective, table.lower[free], table.upper[free], table.stride[free], objective.noise
        )
        at = self.search.at(self.x)
        metric = objective.metric(at)
        # A little of the metric keeps steps short where the likelihood is flat.
        self.information = objective.information(at, self.search.inside(at), metric) + metric / 100
        self.covariance = solution.estimate.covariance
        self.top = self._loglik(self.x)
        self._ends: dict[tuple[str, int], float] = {}

    def _planned(self, x: Array, *refinements: int) -> Objective:
        """The first path that suits `x`, at the first of these refinements that it has room for."""
        for path, refinement in product(self._paths, refinements):
            with suppress(Unsuitable):
                objective = self._laid_out(path).planned(x, refinement)
                objective.report = self.report
                return objective
        raise Unsuitable

    def _loglik(self, x: Array) -> float:
        """On finer nodes than a search needs, where the model has room for them."""
        try:
            return self._planned(x, 2, 1).value(x)
        except Unsuitable:
            return np.nan

    def _off_saddles(self, x: Array) -> Array:
        """An SD of 0 and a correlation of 1 are stationary, so no search would leave them."""
        table = self.compiled.parameters
        singular = rescaled(self.compiled, table.theta(x))[2]
        return x + (0.05 * singular / table.scale)[table.free]

    def end(self, estimand: Estimand, side: int) -> float:
        """As `_end`, found only once: an SD's is needed for each of its correlations too."""
        if (key := (estimand.quantity.key, side)) not in self._ends:
            self._ends[key] = self._end(estimand, side)
        return self._ends[key]

    def _end(self, estimand: Estimand, side: int) -> float:
        """The lower (-1) or upper (1) end for the ratio; missing if the search fails. An interval
        that reaches the bound on a slope or an SD has no end."""
        centre, limit = estimand.ratio(self.x)[0], estimand.limits[side > 0]
        # The correlation with an effect that may have no variance can be anything.
        if np.isnan(centre) or any(self.end(sd, -1) == 0 for sd in estimand.deviations):
            return limit
        room = min(side * limit, estimand.largest) - side * centre
        if estimand.kind == "sd" and side < 0:  # a smaller SD is reported as 0, with no gradient
            room -= 5 * SINGULAR / self.compiled.parameters.scale[estimand.parameters[0]]
        first, failures = self._first_step(estimand), 0
        inner, outer, last = Point(self.x, 0.0), None, Point(self.x, 0.0)
        target, stiffness = first, 1.0
        for _ in range(STEPS):
            if room - inner.distance < 1e-4 * first or inner.distance > FAR * first:
                return limit
            target = min(target, room)
            pull = stiffness * PULL / max(target, first / 10) ** 2
            # Aim beyond the target by as much as the likelihood is expected to hold g back.
            aim = min(target + last.root * last.slope / pull, room)
            last = self._pulled(estimand, last.x, centre, side, aim, pull)
            if np.isnan(last.root):
                if (failures := failures + 1) > FAILURES:
                    break
                target, last = (inner.distance + target) / 2, inner
                continue
            newton = last.distance + (self.z - last.root) / max(last.slope, 1e-300)
            if abs(last.root - self.z) < CLOSE:
                return centre + side * min(newton, room)
            if aim - last.distance > target / 10 or aim == room:
                stiffness *= 10  # g is held back by a bound, or is creeping up to its limit
                if stiffness > 1e7 and outer is None:
                    return centre + side * last.distance
            inner, outer = (last, outer) if last.root < self.z else (inner, last)
            if outer is None:
                target = min(newton, 3 * max(inner.distance, first))
            elif outer.distance - inner.distance < 1e-5 * first:
                return centre + side * outer.distance  # the profile jumps between two maxima
            elif inner.distance < newton < outer.distance:
                target = newton
            else:
                target = (inner.distance + outer.distance) / 2
        return np.nan

    def _first_step(self, estimand: Estimand) -> float:
        """To Wald's end, unless that means nothing or lies far outside the natural range."""
        gradient, table = estimand.ratio(self.x)[1], self.compiled.parameters
        step = self.z * np.sqrt(max(gradient @ self.covariance @ gradient, 0))
        natural = 1 / table.scale[estimand.parameters].min()
        natural *= {"probability": 0.1, "cor": 0.3, "sd": 0.5}.get(estimand.kind, 2.0)
        return float(min(step, natural) if step > 1e-3 * natural else natural / 4)

    def _pulled(
        self, estimand: Estimand, x: Array, centre: float, side: int, aim: float, pull: float
    ) -> Point:
        """The point of the profile at which the pull balances the likelihood."""
        value = centre + side * aim

        def penalised(x: Array) -> tuple[float, Array]:
            (loglik, gradient), (g, slope) = objective(x), estimand.ratio(x)
            if not np.isfinite(g):
                return -np.inf, np.zeros_like(x)
            return loglik - pull * (g - value) ** 2 / 2, gradient - pull * (g - value) * slope

        search, x = replace(self.search, function=penalised), self._off_saddles(x)
        for attempt in range(8):
            try:
                objective = self._planned(x, 1)
            except Unsuitable:
                break
            slope, at = estimand.ratio(x)[1], search.at(x)
            if not np.isfinite(at.value):
                break
            # Far from the estimate its information says little, and nodes need choosing again.
            guide = objective.metric(at) if attempt else self.information
            tolerance = max(1e-7, objective.noise / 10)
            before = at.value
            at = search.run(at, Metric(guide + pull * np.outer(slope, slope)), tolerance, 40)
            x, stuck = at.x, at.value - before < tolerance
            if at.decrement < 100 * tolerance:
                fall = self.top - self._loglik(x)
                self.gain, root = max(self.gain, -fall), np.sqrt(np.maximum(2 * fall, 1e-12))
                distance = side * (estimand.ratio(x)[0] - centre)
                return Point(x, distance, root, pull * (aim - distance) / root)
            if stuck and attempt:
                break
        return Point(x, np.nan, np.nan)
