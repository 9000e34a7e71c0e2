"""Criteria, tests and intervals for a fit's parameters."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.errors import GlmmirtError, nearest
from glmmirt.measurement.scores import tails_of
from glmmirt.results import tables
from glmmirt.results.bootstrap import estimates, percentiles, replicates
from glmmirt.results.criteria import criteria, sample_size
from glmmirt.results.deletions import deletions
from glmmirt.results.estimands import estimands
from glmmirt.results.members.base import Fitted
from glmmirt.results.posterior_tables import credible_intervals
from glmmirt.results.profile import profile_intervals
from glmmirt.results.solution import Solution
from glmmirt.results.wald import wald_intervals, wald_table

INTERVALS = ("wald", "profile", "boot", "quantile")


class Inference(Fitted):
    """What a fit says of the population. Parameters go by the names that `fixed=` takes."""

    def criteria(self) -> pd.Series:
        """`AIC`, `AICc`, `BIC`, `SABIC` and `HQ`. Their n is persons in `irt` and rows in `glmer`.

        Examples
        --------
        >>> import glmmirt as gi
        >>> formula = "cbind(incidence, size - incidence) ~ period + (1 | herd)"
        >>> gi.glmer(formula, gi.datasets.cbpp()).criteria().round(1).tolist()
        [194.1, 195.3, 204.2, 188.5, 198.0]
        """
        _refuse_draws(self._solution, "An information criterion", "loo()")
        return pd.Series(criteria(self._solution, sample_size(self._solution)))

    def wald(self, *hypotheses: Any) -> pd.DataFrame:
        """Wald tests of contrasts, with sandwich errors under sampling weights.

        A parameter that is separated or on a bound is refused, and so is a value on a boundary.

        Parameters
        ----------
        *hypotheses : str, mapping, DataFrame or list
            Text joins names and numbers by `=`, as in "b[q1] = b[q2] = b[q3]" or "a = 1"; a name
            alone is tested against 0. A mapping gives the weights of a sum that is 0, with any
            constant under the key 1. A frame has such weights in each row.

        Returns
        -------
        DataFrame
            `estimate`, `se`, `z`, `chisq`, `df` and `p` for each contrast. If there are several,
            the last row, "joint", tests them together.

        Examples
        --------
        >>> import glmmirt as gi
        >>> formula = "cbind(incidence, size - incidence) ~ period + (1 | herd)"
        >>> fit = gi.glmer(formula, gi.datasets.cbpp())
        >>> fit.wald("period2 = period3 = period4").p.round(2).tolist()
        [0.72, 0.35, 0.45]
        """
        _require_errors(self._solution, "A Wald test")
        return wald_table(self._solution, hypotheses)

    def confint(
        self,
        parm: str | Sequence[str] | None = None,
        level: float = 0.95,
        method: str = "auto",
        *,
        nsim: int = 500,
        seed: Any = None,
        progress: bool | None = None,
        client: Any = None,
    ) -> pd.DataFrame:
        """Confidence or credible intervals. Those of fixed and separated parameters are missing.

        Parameters
        ----------
        parm : str or list of str, optional
            Names from `tidy()`, by default all of them, or IRT names: "b[q3]", or "b" for all.
        level : float
        method : {"auto", "Wald", "profile", "boot", "quantile"}
            "auto" is "Wald", but for a sampled fit, which has only the quantiles of its draws.
            Wald intervals are symmetric in the log of an SD, Fisher's z of a correlation and the
            logit of an asymptote. A profile inverts the likelihood-ratio test, and works on a
            bound too. "boot" takes percentiles of `bootstrap()`.
        nsim, seed : optional
            The bootstrap's number of samples and its seed.
        progress : bool, optional
            By default shown only on a terminal or in a notebook.
        client : dask.distributed.Client, optional
            Its workers do the bootstrap's refits, with the same results.

        Examples
        --------
        >>> import glmmirt as gi
        >>> formula = "cbind(incidence, size - incidence) ~ period + (1 | herd)"
        >>> gi.glmer(formula, gi.datasets.cbpp()).confint("sd(herd)", method="profile").round(2)
                  2.5 %  97.5 %
        term
        sd(herd)   0.35     1.1
        """
        if str(method).casefold() == "auto":
            method = "wald" if self._solution.posterior is None else "quantile"
        if (chosen := str(method).casefold()) not in INTERVALS:
            raise GlmmirtError(
                f"There is no method {method!r} for intervals.{nearest(chosen, INTERVALS)} "
                "Choose Wald, profile or boot; a sampled fit has quantile."
            )
        solution, tails = self._solution, tails_of(level)
        wanted = estimands(solution, parm)
        if chosen == "quantile":
            ends = credible_intervals(solution, wanted.values(), tails)
        elif chosen == "wald":
            _require_errors(solution, "A Wald interval")
            ends = wald_intervals(solution, wanted, tails)
        elif chosen == "profile":
            ends = profile_intervals(solution, wanted, tails, progress)
        else:
            draws = self.bootstrap([*wanted], nsim, seed, progress, client=client)
            ends = percentiles(draws.to_numpy(), tails)
            ends[[not own.varies or own.separated(solution) for own in wanted.values()]] = np.nan
        return tables.intervals(ends, list(wanted), tails)

    def bootstrap(
        self,
        statistic: str | Sequence[str] | Callable[[Any], Any] | None = None,
        nsim: int = 500,
        seed: Any = None,
        progress: bool | None = None,
        *,
        client: Any = None,
    ) -> pd.DataFrame:
        """The parametric bootstrap: draw new random effects and responses, and fit again.

        Parameters
        ----------
        statistic : str, list of str or function, optional
            Names as in `confint`, or a function of a `Fit` that gives a number or a Series.
        nsim : int
        seed : int or Generator, optional
        progress : bool, optional
        client : dask.distributed.Client, optional
            Its workers do the bootstrap's refits, with the same results.

        Returns
        -------
        DataFrame
            A row for each sample, from 1. One that cannot be fitted is missing, with a warning.

        Examples
        --------
        >>> import glmmirt as gi
        >>> formula = "cbind(incidence, size - incidence) ~ period + (1 | herd)"
        >>> gi.glmer(formula, gi.datasets.cbpp()).bootstrap(nsim=3, seed=1).shape
        (3, 5)
        """
        _refuse_draws(self._solution, "The bootstrap", "confint() or draws()")
        names = [] if callable(statistic) else list(estimands(self._solution, statistic))

        def of(refit: Solution) -> pd.Series:
            if callable(statistic):
                return pd.Series(statistic(replace(self, _solution=refit)))  # type: ignore[type-var]
            return estimates(refit, names)

        found = replicates(
            [self._solution], of, nsim, seed, progress, client, not callable(statistic)
        )
        table = pd.DataFrame(list(found.values()), list(found))
        return table.reindex(pd.RangeIndex(1, nsim + 1, name="sample"))

    def drop1(
        self, scope: str | Sequence[str] | None = None, progress: bool | None = None
    ) -> pd.DataFrame:
        """Likelihood-ratio tests of each fixed term that no other term contains, as in R.

        Parameters
        ----------
        scope : str or list of str, optional
            Some of the terms. Those of a further formula are named like "theta~gender".
        progress : bool, optional

        Returns
        -------
        DataFrame
            The parameters dropped (`npar`), the `AIC` without them, `LRT`, `p`, and `test` as in
            `anova`. The first row, "<none>", is the fit itself.

        Examples
        --------
        >>> import glmmirt as gi
        >>> formula = "cbind(incidence, size - incidence) ~ period + (1 | herd)"
        >>> gi.glmer(formula, gi.datasets.cbpp()).drop1().AIC.round(1).to_dict()
        {'<none>': 194.1, 'period': 213.7}
        """
        return deletions(self._solution, scope, progress)


def _refuse_draws(solution: Solution, what: str, instead: str) -> None:
    if solution.posterior is not None:
        raise GlmmirtError(
            f"{what} belongs to an estimate at a maximum, and method='bayes' samples the "
            f"posterior. Use {instead}."
        )


def _require_errors(solution: Solution, what: str) -> None:
    _refuse_draws(solution, what, "confint() or draws()")
    if solution.descriptive.size and solution.descriptive.all():
        raise GlmmirtError(
            f"{what} needs standard errors, which method='{solution.compiled.request.method}' does "
            "not give. Use bootstrap(), or method='mml'."
        )
