"""Abilities from answers."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from glmmirt.arrays import Array, sum_by
from glmmirt.errors import GlmmirtError
from glmmirt.measurement import patterns, plausible, precision, totals
from glmmirt.measurement.answers import read_answers
from glmmirt.measurement.members.base import Measured
from glmmirt.measurement.priors import Priors
from glmmirt.measurement.scores import estimate, person_table, require_method, trait_columns
from glmmirt.measurement.sitting import Sitting
from glmmirt.seeds import generator_for
from glmmirt.threads import one_core


class Scores(Measured):
    """Scores of persons, patterns and totals, plausible values, and reliability."""

    def scores(
        self, data: Any, method: str = "EAP", *, level: float = 0.95, missing: Any = None
    ) -> pd.DataFrame:
        """Each person's ability: `theta`, `se`, `lower`, `upper` and `n_items`.

        Parameters
        ----------
        data : frame, mapping or list
            Long (a row for each answer), wide (a column for each item), or one pattern as a
            mapping from item or a list in the bank's order.
        method : {"EAP", "MAP", "ML", "WLE"}
            ML is infinite for a perfect pattern. Without answers, EAP and MAP give the prior, and
            ML and WLE are missing.
        level : float
            That of the normal interval.
        missing : optional
            Codes that mean no answer.

        Examples
        --------
        >>> import glmmirt as gi
        >>> bank = gi.ItemBank(pd.DataFrame({"b": [-1.9, -0.6, -0.25, 0.3, 0.45]}))
        >>> bank.scores([1, 1, 0, 0, 0], "ML")["theta"].round(3).tolist()
        [-0.838]
        """
        sitting = self._answered(data, missing)
        theta, se = estimate(sitting, method)
        return person_table(
            theta, se, sitting.labels.traits, sitting.persons, sitting.answers.n_items, level
        )

    def resampled_scores(
        self,
        data: Any = None,
        method: str = "WLE",
        *,
        resamples: int = 200,
        seed: Any = None,
        missing: Any = None,
        progress: bool | None = None,
    ) -> pd.DataFrame:
        """Scores with an error that does not rely on a long test.

        Answers to each person's items are simulated at their score, and scored again. The columns
        are `theta`, `se`, and the `resampled_se` and `bias` of the `n_finite` finite results.

        Examples
        --------
        >>> import glmmirt as gi
        >>> bank = gi.ItemBank(pd.DataFrame({"b": np.linspace(-2, 2, 30)}))
        >>> found = bank.resampled_scores([1] * 15 + [0] * 15, seed=1)
        >>> found[["se", "resampled_se"]].round(1).to_numpy().tolist()
        [[0.4, 0.4]]
        """
        rng = generator_for(resamples, "resamples", 2, seed)
        sitting = self._answered(data, missing)
        found = precision.resample(sitting, method, resamples, rng, progress)
        return pd.DataFrame(trait_columns(sitting.labels.traits, **found), sitting.persons)

    def patterns(
        self, data: Any = None, method: str = "EAP", *, missing: Any = None
    ) -> pd.DataFrame:
        """A row for each distinct pattern, indexed by its responses, which count from 0.

        The columns are `observed`, `expected`, Pearson's `residual`, `theta` and `se`. Where the
        persons with a pattern have different priors, the last two are their means.

        Examples
        --------
        >>> import glmmirt as gi
        >>> bank = gi.ItemBank(pd.DataFrame({"b": [0.0]}, index=["q1"]))
        >>> bank.patterns([[0], [1], [1]])[["observed", "expected"]].round(2).to_numpy().tolist()
        [[1.0, 1.5], [2.0, 1.5]]
        """
        sitting = self._answered(data, missing)
        index, pattern, observed, expected = patterns.pattern_counts(sitting)
        found = np.array(self._abilities(sitting, data, method))
        weight = np.maximum(sitting.weight, 1e-12) * (sitting.population >= 0)
        with np.errstate(divide="ignore", invalid="ignore"):  # long tests' counts underflow
            sums = sum_by(pattern, np.where(weight > 0, found, 0) * weight, len(index))
            theta, se = sums / np.bincount(pattern, weight)
            residual = (observed - expected) / np.sqrt(expected)
        columns = {"observed": observed, "expected": expected, "residual": residual}
        return pd.DataFrame(
            columns | trait_columns(sitting.labels.traits, theta=theta, se=se), index
        )

    def score_table(self, method: str = "EAP", *, level: float = 0.95) -> pd.DataFrame:
        """The ability that each total score on the whole test stands for.

        Beside the columns of `scores` are the total's `probability` and `percentile` in the
        population. MAP, ML and WLE need a model of the Rasch family.

        Examples
        --------
        >>> import glmmirt as gi
        >>> bank = gi.ItemBank(pd.DataFrame({"a": [1.0, 2.0], "b": [0.0, 0.0]}))
        >>> bank.score_table()["theta"].round(2).to_dict()[2]
        0.81
        """
        method = require_method(method)
        priors, share = self._populations("The score table", categories=True)
        with one_core():
            return totals.conversion_table(self._instrument(), priors, share, method, level)

    def total_scores(
        self, data: Any = None, method: str = "EAP", *, missing: Any = None
    ) -> pd.DataFrame:
        """Each person's `total`, `z`, `t` and `percentile`, beside `theta` and `n_items`.

        Categories count from 0. `attrs["correlation"]` has the total's correlation with each trait.

        Examples
        --------
        >>> import glmmirt as gi
        >>> bank = gi.ItemBank(pd.DataFrame({"b": [0.0, 1.0]}))
        >>> bank.total_scores([[0, 0], [1, 0], [1, 1]])["t"].tolist()
        [40.0, 50.0, 60.0]
        """
        sitting = self._answered(data, missing)
        return totals.standard_scores(sitting, self._abilities(sitting, data, method)[0])

    def plausible_values(
        self,
        data: Any = None,
        n: int = 10,
        *,
        seed: Any = None,
        missing: Any = None,
        progress: bool | None = None,
    ) -> pd.DataFrame:
        """Draws from the posterior of all abilities, in the columns `pv1`, `pv2` and so on.

        They respect a fit's covariates, groups and clusters. Analyse each column, and combine the
        results with `pool`. With several traits the columns are `<trait>_pv1` and so on.

        Examples
        --------
        >>> import glmmirt as gi
        >>> bank = gi.ItemBank(pd.DataFrame({"b": [0.0, 1.0]}))
        >>> bank.plausible_values([1, 0], n=3, seed=1).columns.tolist()
        ['pv1', 'pv2', 'pv3']
        """
        rng = generator_for(n, "n", 1, seed)
        sitting = self._answered(data, missing)
        draws = plausible.plausible_values(sitting, n, rng, self._clusters(data), progress)
        named = {f"pv{k}": draw for k, draw in enumerate(draws, 1)}
        return pd.DataFrame(
            trait_columns(sitting.labels.traits, **named), sitting.persons, copy=False
        )

    def likelihood(self, pattern: Any, theta: Any, *, log: bool = False) -> pd.Series:
        """The probability of one pattern, a mapping from item or a list, at each ability.

        Examples
        --------
        >>> import glmmirt as gi
        >>> bank = gi.ItemBank(pd.DataFrame({"b": [-1.9, -0.6, -0.25, 0.3, 0.45]}))
        >>> bank.likelihood([1, 1, 0, 0, 0], [0, -1]).round(4).tolist()
        [0.0863, 0.1233]
        """
        values, index = self._instrument().abilities(theta)
        found = patterns.log_likelihood(self._one_pattern(pattern, "The likelihood"), values)
        return pd.Series(found if log else np.exp(found), index, name="log_" * log + "likelihood")

    def posterior(self, pattern: Any, theta: Any, *, log: bool = False) -> pd.Series:
        """The posterior density of ability after one pattern; for a fit, in its reference group.

        Examples
        --------
        >>> import glmmirt as gi
        >>> gi.ItemBank(pd.DataFrame({"b": [0.0]})).posterior([1], [0, 1]).round(3).tolist()
        [0.399, 0.354]
        """
        values, index = self._instrument().abilities(theta)
        found = patterns.log_posterior(self._one_pattern(pattern, "The posterior"), values)
        return pd.Series(found if log else np.exp(found), index, name="log_" * log + "posterior")

    def reliability(
        self, data: Any = None, method: str = "EAP", *, missing: Any = None
    ) -> pd.Series:
        """The `marginal` reliability of the whole test, and the `empirical` one of some scores.

        A bank has the second only with `data`. With several traits the names are
        `<trait>_marginal` and so on.

        Examples
        --------
        >>> import glmmirt as gi
        >>> bank = gi.ItemBank(pd.DataFrame({"b": np.linspace(-2, 2, 20)}))
        >>> bank.reliability().round(2).to_dict()
        {'marginal': 0.77}
        """
        method, own = require_method(method), self._instrument()
        with one_core():
            priors, share = self._populations("Marginal reliability")
            found = {"marginal": precision.marginal_reliability(own.items, priors, share)}
        if data is not None or self._own_persons() is not None:
            sitting = self._answered(data, missing)
            theta, se = self._abilities(sitting, data, method)
            weight = sitting.weight * (sitting.answers.n_items > 0)
            found["empirical"] = precision.empirical_reliability(theta, se, weight, method)
        return pd.Series(trait_columns(own.labels.traits, **found), name="reliability")

    def _answered(self, data: Any, missing: Any) -> Sitting:
        """The answers to score."""
        return self._sitting(data, missing)

    def _abilities(self, sitting: Sitting, data: Any, method: str) -> tuple[Array, Array]:
        """The estimates and errors of the sitting that was read from `data`."""
        return estimate(sitting, method)

    def _clusters(self, data: Any) -> plausible.Clusters | None:
        """What the persons in `data` share."""
        return None

    def _own_persons(self) -> Sitting | None:
        """The sitting to which the items were fitted."""
        return None

    def _populations(self, statistic: str, categories: bool = False) -> tuple[Priors, Array]:
        """Those who take the test, and the share of each."""
        blank = [None] * len(self._instrument().labels.items)
        sitting = self._own_persons() or self._in_reference(blank)
        sitting.require(statistic, categories=categories)
        known = sitting.population >= 0
        size = np.bincount(sitting.population[known], sitting.weight[known], sitting.mean.shape[1])
        return Priors.of(sitting), size / size.sum()

    def _in_reference(self, data: Any, missing: Any = None) -> Sitting:
        """Answers by members of the instrument's population."""
        own = self._instrument()
        return own.taken_by(*read_answers(data, own.items, own.labels, missing))

    def _one_pattern(self, pattern: Any, statistic: str) -> Sitting:
        if (fitted := self._own_persons()) is not None:
            fitted.require(statistic)
        sitting = self._in_reference(pattern)
        if len(sitting.persons) != 1:
            raise GlmmirtError(f"{statistic} takes one pattern, not {len(sitting.persons)}.")
        return sitting
