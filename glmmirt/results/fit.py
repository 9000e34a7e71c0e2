"""`Fit`: the one result of every model and estimator."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import pandas as pd

from glmmirt.data import archive
from glmmirt.errors import GlmmirtError, GlmmirtWarning, require_among
from glmmirt.formula.compiler import Compiled
from glmmirt.formula.request import Request
from glmmirt.formula.update import left_sides, updated_formula
from glmmirt.measurement.bank import ItemBank
from glmmirt.measurement.members.curves import Curves
from glmmirt.measurement.members.factors import Factors
from glmmirt.results import saved, tables, traits
from glmmirt.results.banks import as_anchors
from glmmirt.results.criteria import parameter_count, row_count
from glmmirt.results.distributed import Spread
from glmmirt.results.findings import findings, warnings_of
from glmmirt.results.item_table import FittedItems
from glmmirt.results.members.bayes import Bayesian
from glmmirt.results.members.checks import FitChecks
from glmmirt.results.members.conditional import Conditional
from glmmirt.results.members.em import Traced
from glmmirt.results.members.inference import Inference
from glmmirt.results.members.plotting import FitPlotting
from glmmirt.results.members.reporting import Reporting
from glmmirt.results.members.scores import FitScores
from glmmirt.results.prediction import predict
from glmmirt.results.residuals import residuals
from glmmirt.results.rows import Rows, chosen_terms, require_known
from glmmirt.results.simulation import simulate
from glmmirt.results.solution import Solution
from glmmirt.results.solving import solve
from glmmirt.results.summary import Summary


def run(request: Request, data: Any, client: Any = None) -> Fit:
    """Compile and fit."""
    solution = solve(replace(request, anchors=as_anchors(request.anchors)), data, client)
    for text in warnings_of(solution):
        warnings.warn(text, GlmmirtWarning, stacklevel=3)
    return Fit(solution)


@dataclass(frozen=True, eq=False, repr=False)
class Fit(
    FitScores,
    FitChecks,
    FitPlotting,
    Inference,
    Bayesian,
    Conditional,
    Traced,
    Reporting,
    Curves,
    Factors,
):
    """A fitted model, from `glmer` or `irt`. It never changes; `update` makes another."""

    _solution: Solution

    @property
    def formula(self) -> str:
        """The model written out, after any `model=` has rewritten it."""
        return self._solution.compiled.design.model.text

    @property
    def loglik(self) -> float:
        """The log-likelihood, with all constants and without any prior."""
        return float(self._solution.estimate.loglik)

    @property
    def df(self) -> int:
        """The number of estimated parameters, infinite ones included."""
        return parameter_count(self._solution)

    @property
    def nobs(self) -> int:
        """The number of rows used, each counted as often as `person_weights` says."""
        return row_count(self._solution)

    @property
    def aic(self) -> float:
        """-2 loglik + 2 df."""
        return float(self.criteria()["AIC"])

    @property
    def bic(self) -> float:
        """-2 loglik + df log n, where n counts rows in `glmer` and persons in `irt`."""
        return float(self.criteria()["BIC"])

    @property
    def converged(self) -> bool:
        """Whether the estimates are within a hundredth of a standard error of a maximum."""
        return bool(self._solution.estimate.converged)

    @cached_property
    def diagnostics(self) -> tuple[str, ...]:
        """Findings in plain words; empty when there is nothing to say."""
        return findings(self._solution)

    def summary(self, correlation: bool | None = None) -> Summary:
        """The fit in the layout of lme4's summary. As there, the correlations of the fixed effects
        are shown by default only for twelve or fewer."""
        return Summary(self, brief=False, correlation=correlation)

    def __repr__(self) -> str:
        return repr(Summary(self, brief=True, correlation=False))

    def _repr_html_(self) -> str:
        return Summary(self, brief=True, correlation=False)._repr_html_()

    def tidy(self) -> pd.DataFrame:
        """One row for each parameter: `kind`, `estimate`, `se`, `z`, `p` and `status`.

        The index has the names that `fixed=`, `priors=` and `start=` take. `status` is "free",
        "fixed" (by the user), "held" (to identify the model), "tied" (to others), "bound",
        "infinite" or "unidentified". Asymptotes are on the logit scale.
        """
        return tables.tidy(self._solution)

    def fixef(self) -> pd.Series:
        """The fixed effects, under R's names. Aliased columns are left out."""
        own, names = tables.coefficients(self._solution)
        return pd.Series(self._solution.reported.values[own], names)

    def vcov(self, full: bool = False) -> pd.DataFrame:
        """The covariance of the fixed effects or, with `full`, of all of `tidy()`'s parameters."""
        return tables.vcov(self._solution, full)

    def varcorr(self) -> dict[str, pd.DataFrame]:
        """The covariance matrix of each random term."""
        return tables.varcorr(self._solution)

    def ranef(self, cond_sd: bool = False) -> dict[str, pd.DataFrame]:
        """Each grouping's conditional modes. `cond_sd` adds a column `<name>_sd` for each."""
        return tables.ranef(self._solution, cond_sd)

    def coef(self) -> dict[str, pd.DataFrame]:
        """For each grouping, the fixed effects plus each level's random ones."""
        return tables.coef(self._solution)

    def predict(
        self,
        data: Any = None,
        type: str = "link",
        *,
        re_form: Any = None,
        allow_new_levels: bool = False,
        marginal: bool = False,
    ) -> Any:
        """Predictions for the fit's rows, or for new ones in their order.

        Parameters
        ----------
        data : DataFrame or path, optional
            Incomplete rows get a missing prediction.
        type : {"link", "response", "probability"}
            The predictor; the mean response, with ordered categories counted from 0; or a frame
            with each category's probability.
        re_form : optional
            The random terms to condition on, as in lme4: None for all, False or "NA" for none, a
            formula such as "~ (1 | item)", or names of groupings.
        allow_new_levels : bool
            Give levels that the fit has not seen an effect of 0, or with `marginal` the average.
        marginal : bool
            Average over the effects that are not conditioned on, and do not set them to 0. With
            the default `re_form` those are the persons' and their clusters'.

        Examples
        --------
        >>> import glmmirt as gi
        >>> formula = "cbind(incidence, size - incidence) ~ period + (1 | herd)"
        >>> fit = gi.glmer(formula, gi.datasets.cbpp())
        >>> fit.predict(pd.DataFrame({"period": [2, 1]}), re_form="NA").round(2).tolist()
        [-2.39, -1.4]
        """
        terms = chosen_terms(self._solution, re_form)
        if marginal and re_form is None:
            terms = [term for term in terms if term.side == "crossed"]
        if data is None:
            rows = Rows.own(self._solution, terms)
        else:
            rows = Rows.new(self._solution, data, terms, marginal)
        if not allow_new_levels:
            hint = " For population values, pass allow_new_levels=True."
            require_known(self._solution, rows.sample, terms, hint)
        return predict(rows, type, marginal)

    def fitted(self) -> pd.Series:
        """The mean response in each row, at the conditional modes."""
        return self.predict(type="response")

    def residuals(self, type: str = "deviance") -> pd.Series:
        """Deviance, "pearson" or "response" residuals, at the conditional modes."""
        return residuals(self._solution, type)

    def simulate(self, nsim: int = 1, seed: Any = None, *, re_form: Any = False) -> pd.DataFrame:
        """New responses for the fit's rows, in the data's coding: columns `sim_1`, `sim_2`, ...

        Random effects are drawn afresh, but for those that `re_form` conditions on. A response
        with several trials is given as its number of successes.
        """
        rows = Rows.own(self._solution, chosen_terms(self._solution, re_form))
        return simulate(rows, nsim, seed)

    def update(self, formula: str | None = None, data: Any = None, **changes: Any) -> Fit:
        """Fit again with other arguments. In `formula` a dot is the old side: ". ~ . + gender"."""
        compiled = self._solution.compiled
        names = [field.name for field in fields(Request) if field.name not in ("irt", "formula")]
        require_among(changes, names, "argument")
        request = compiled.request if formula is None else _with_formula(compiled, formula)
        if changes.get("method", request.method) != request.method:
            changes.setdefault("control", None)  # the old estimator's settings
        request = replace(request, **changes)
        if data is None and isinstance(spread := self._solution, Spread):
            return run(request, spread.frame, spread.client)
        return run(request, compiled.design.sample.table.frame if data is None else data)

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        responses: bool = False,
        columns: Iterable[str] = (),
        persons: bool = True,
    ) -> None:
        """Write a JSON file, whole or not at all, that `load` opens in this and later releases.

        By default it holds no response, covariate or id of any person; see docs/saving.md.

        Parameters
        ----------
        responses : bool
            Store the columns that the model uses, ids included. Members that need the fit's own
            rows, such as `item_fit()`, `ranef()` and `update()`, then work after loading.
        columns : list of str
            Further columns to store with the responses, such as a group for `dif`.
        persons : bool
            Whether to keep each person's estimated effects under a salted digest of the id, so
            that `predict` is the same for persons whom the fit has seen.
        """
        columns = list(columns) if pd.api.types.is_list_like(columns) else [str(columns)]
        if (columns and not responses) or (responses and not persons):
            raise GlmmirtError("columns= needs responses=True, and persons=False rules that out.")
        content = saved.record(self._solution, columns if responses else None, persons)
        archive.write(path, "fit", content)

    def item_params(
        self,
        form: str = "irt",
        D: float = 1.0,
        standardize: bool = False,
        *,
        at: Mapping[str, Any] | None = None,
        rotation: str | None = None,
    ) -> pd.DataFrame:
        """The items' parameters, each followed by its delta-method error in `<name>_se`.

        Random items are at their conditional modes. Under Laplace's approximation those are lme4's,
        found jointly with the persons', and on a short test lie closer together than `irt`'s.

        Parameters
        ----------
        form : {"irt", "slope-intercept", "factor"}
            "irt" has `a`, `b`, `c` and `d` in P = c + (d - c) F(D a (theta - b)). Ordinal items
            have `b1`, `b2`, ...; several traits have `a1`, `a2`, ...
        D : float
            1.702 puts logistic slopes on the normal ogive's scale.
        standardize : bool
            Rescale each trait so that the person's SD is 1, which turns Rasch into 1PL.
        at : mapping, optional
            Values of variables on which items depend, as under DIF: `{"gender": "M"}`. Others are
            at their first level, or 0.
        rotation : {"varimax", "oblimin"}, optional
            For an exploratory fit. The standardised loadings are rotated, without Kaiser's
            normalisation. Factors come in falling order of their sums of squared loadings, each
            with a positive sum of loadings. Errors allow for the rotation being estimated too.
        """
        return FittedItems(self._solution, at, rotation).table(form, D, standardize)

    def bank(self, *, at: Mapping[str, Any] | None = None, rotation: str | None = None) -> ItemBank:
        """The items without the data, less any whose parameters are infinite.

        Its population is the reference group, or the one `at`, in an average cluster, with the
        fit's estimated density if it has one. `rotation` is as in `item_params`.
        """
        return FittedItems(self._solution, at, rotation).bank()

    def trait_correlations(
        self, rotation: str | None = None, *, at: Mapping[str, Any] | None = None, se: bool = False
    ) -> pd.DataFrame:
        """The traits' correlations among persons with the same covariates and cluster.

        Parameters
        ----------
        rotation, at : optional
            As in `item_params`.
        se : bool
            Follow each column with its delta-method errors, in `<trait>_se`.

        Examples
        --------
        >>> import glmmirt as gi
        >>> fit = gi.irt("r2 ~ 0 + item + (0 + mode | id)", gi.datasets.verbagg())
        >>> fit.trait_correlations().round(1).to_numpy().tolist()
        [[1.0, 0.8], [0.8, 1.0]]
        """
        return traits.correlations(self._solution, rotation, at, se)

    def density(
        self, trait: str | None = None, *, at: Mapping[str, Any] | None = None
    ) -> pd.DataFrame:
        """The fitted distribution of a trait: normal, or as `density=` estimated it.

        Parameters
        ----------
        trait : str, optional
            Needed where there are several.
        at : mapping, optional
            The persons' covariates, by default at their first level or 0. Clusters are average.

        Returns
        -------
        DataFrame
            Evenly spaced `theta`, the `weight` of each, which sum to 1, and the `density` there.

        Examples
        --------
        >>> import glmmirt as gi
        >>> fit = gi.irt("r2 ~ 0 + item + (1 | id)", gi.datasets.verbagg(), density="histogram")
        >>> table = fit.density()
        >>> list(table), len(table)
        (['theta', 'weight', 'density'], 41)
        """
        return traits.density(self._solution, trait, at)


def _with_formula(compiled: Compiled, formula: str) -> Request:
    """The request with its formula updated. A trait that `model=` wrote out can be changed too."""
    request, design = compiled.request, compiled.design
    if not isinstance(formula, str):
        raise GlmmirtError("formula must be text, such as '. ~ . + x'. Give new data as data=.")
    implied = left_sides(design.model.text) - left_sides(request.formula)
    if implied & left_sides(formula):
        if hasattr(request.model, "items"):
            raise GlmmirtError("With a model for each item, update the response's formula only.")
        family = request.family or design.family.kinds[0]
        request = replace(request, formula=design.model.text, model=None, family=family)
    return replace(request, formula=updated_formula(request.formula, formula))
