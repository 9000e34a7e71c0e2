"""What only a sampled fit has."""

from __future__ import annotations

from typing import Any

from glmmirt.results.leave_one_out import leave_one_out, with_logliks
from glmmirt.results.members.base import Fitted
from glmmirt.results.posterior_tables import inference_data
from glmmirt.results.predictive import PredictiveChecks, predictive_checks
from glmmirt.threads import one_core


class Bayesian(Fitted):
    """The draws of `method="bayes"`, and checks on them. Other fits refuse these."""

    def draws(self, log_likelihood: bool = False) -> Any:
        """The draws as ArviZ's `InferenceData`, under the names and on the scales of `tidy()`.

        Parameters that are fixed or infinite are left out. Sampled effects, such as those of
        random items, are named like "ranef(item: (Intercept))".

        Parameters
        ----------
        log_likelihood : bool
            Add each person's marginal log-likelihood under each draw, as `loo` uses it.
        """
        self._solution.sampled("draws()")
        return (with_logliks if log_likelihood else inference_data)(self._solution)

    def loo(self) -> Any:
        """Leave-one-person-out cross-validation, by Pareto-smoothed importance sampling.

        Returns
        -------
        arviz.ELPDData
            A Series with `elpd_loo`, `se` and `p_loo`, and by person `loo_i` and `pareto_k`.
            `arviz.compare` takes a mapping of them.
        """
        self._solution.sampled("loo()")
        return leave_one_out(self._solution)

    def posterior_predictive(
        self, nsim: int = 500, seed: Any = None, *, level: float = 0.95
    ) -> PredictiveChecks:
        """Item means, total scores and pairwise odds ratios, beside those of replicated data.

        Parameters
        ----------
        nsim : int
            The number of replicates. Each has a draw's items, and fresh persons and clusters.
        seed : int or Generator, optional
        level : float
            That of the replicates' central intervals.

        Returns
        -------
        PredictiveChecks
            The frames `item_means`, `total_scores` and `odds_ratios`. A `p` near 0 says that the
            observed value is too high for the model, and one near 1 that it is too low.
        """
        with one_core():
            return predictive_checks(self._solution, nsim, seed, level)
