"""The test of a model against a larger one: 2 (loglik of the larger - loglik of the smaller)."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from glmmirt.results.bootstrap import replicates
from glmmirt.results.boundary import ZERO, null_distribution
from glmmirt.results.comparability import not_a_likelihood
from glmmirt.results.criteria import parameter_count
from glmmirt.results.solution import Solution

SLACK = 0.01  # by which the errors of two integrals can put nested models out of order


@dataclass(frozen=True)
class Ratio:
    """A test, and in words how it came by its p-value or why it has none."""

    statistic: float
    df: int
    p: float
    test: str


def likelihood_ratio(
    small: Solution, large: Solution, nsim: int = 0, seed: Any = None, progress: bool | None = None
) -> Ratio:
    """Test two comparable fits: by `nsim` bootstrap samples, or else asymptotically."""
    statistic, df = _statistic(small, large), parameter_count(large) - parameter_count(small)
    reasons = {not_a_likelihood(small), not_a_likelihood(large)} - {None}
    if "sampling weights" in reasons:
        return Ratio(math.nan, df, math.nan, "none: sampling weights; use wald()")
    if df <= 0:
        return Ratio(max(statistic, 0), df, math.nan, "none: no further parameters")
    if not _may_be_nested(small, large):
        return Ratio(math.nan, df, math.nan, "none: not nested")
    if not (small.estimate.converged and large.estimate.converged):
        return Ratio(max(statistic, 0), df, math.nan, "none: a fit did not converge")
    null = null_distribution(small, large, df)
    if nsim:
        draws = list(replicates([small, large], _statistic, nsim, seed, progress).values())
        if not reasons:  # only a prior can truly make the statistic negative
            statistic, draws = max(statistic, 0), [max(draw, 0) for draw in draws]
        p = (1 + sum(draw > statistic - ZERO for draw in draws)) / (1 + len(draws))
        return Ratio(statistic, df, p, null.labelled(f"bootstrap of {len(draws):,}"))
    if reasons:
        return Ratio(statistic, df, math.nan, f"none: {min(map(str, reasons))}; give nsim=")
    if statistic < -SLACK:
        return Ratio(0.0, df, math.nan, "none: the larger model fits worse")
    return Ratio(max(statistic, 0), df, null.p(max(statistic, 0)), str(null))


def _statistic(small: Solution, large: Solution) -> float:
    return 2 * float(large.estimate.loglik - small.estimate.loglik)


def _may_be_nested(small: Solution, large: Solution) -> bool:
    """False where it is plain that they are not: the link or the family differs, or the smaller
    has random effects, of items say, that no term of the larger can imitate."""
    less, more = small.compiled.design, large.compiled.design
    if less.family.link != more.family.link or set(less.family.kinds) != set(more.family.kinds):
        return False
    sample = more.sample
    groups = [t.group for t in less.terms if less.factor(t, small.theta).any()]
    return all(
        any(sample.units(group).within(sample.units(term.group)) for term in more.terms)
        for group in groups
        if sample.has(group)
    )
