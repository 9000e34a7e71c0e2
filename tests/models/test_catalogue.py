"""Every member of `Fit` works for every model of the catalogue, and agrees with the others."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import glmmirt as gi


@pytest.fixture
def fit(fitted, name):
    return fitted(name)


def test_counts_and_text(fit, case, data):
    assert fit.converged
    assert (fit.df, fit.nobs) == (case.df, len(data))
    assert fit.aic == pytest.approx(2 * fit.df - 2 * fit.loglik)
    for text in (repr(fit), str(fit.summary())):
        assert f"{fit.loglik:.3f}"[:-3] in text
    assert "<" in fit._repr_html_()


def test_tables_agree(fit):
    table = fit.tidy()
    free = table[table.status == "free"]
    assert table.index.is_unique
    assert (free.se > 0).all()
    assert table.se[table.status.isin(["fixed", "held", "bound", "unidentified"])].isna().all()
    assert_allclose(np.diag(fit.vcov(full=True).loc[free.index, free.index]), free.se**2)
    assert_allclose(fit.fixef(), table.estimate[fit.vcov().index])
    low, high = fit.confint().loc[free.index].to_numpy().T
    assert ((low < free.estimate) & (free.estimate < high)).all()
    variances = [v for covariance in fit.varcorr().values() for v in np.diag(covariance)]
    sds = table.estimate[table.kind == "sd"]
    assert_allclose(sorted(variances), sorted(sds**2), atol=1e-10)
    assert fit.coef().keys() == fit.ranef().keys()
    assert all(np.isfinite(modes).all(axis=None) for modes in fit.ranef(cond_sd=True).values())


def test_predictions_agree(fit, case, data):
    response, mean = data[case.formula.split()[0]], fit.fitted()
    assert_allclose(fit.residuals("response"), response - mean, atol=1e-10)
    assert np.isfinite([fit.residuals(), fit.residuals("pearson")]).all()
    some = data.sample(7, random_state=1)
    assert_allclose(fit.predict(some, "response"), mean[some.index], atol=1e-8)
    if response.name != "n":
        probability = fit.predict(some, "probability")
        assert_allclose(probability.sum(axis=1), 1)
    marginal, draws = fit.predict(type="response", marginal=True), fit.simulate(2, 1, re_form=None)
    for expected in (mean, marginal, draws.mean(axis=1)):
        assert expected.mean() == pytest.approx(response.mean(), abs=0.08 * response.std())
    assert fit.simulate(seed=1).sim_1.max() >= min(response.max(), 3)


def test_items_agree(fit, name, data):
    items, lines = fit.item_params(), fit.item_params("slope-intercept")
    assert list(items.index) == list(lines.index) == list(data.item.unique())
    assert_allclose(items.filter(regex=r"^a\d?$"), lines.filter(regex=r"^slope\d?$"))
    if {"a", "b"} <= set(items):
        binary = items.b.notna()
        assert_allclose((-items.a * items.b)[binary], lines.intercept[binary])
    if "c" in items:
        assert items.dropna(subset="c").eval("0 <= c < d <= 1").all()
    assert len(fit.item_params(standardize=True)) == len(items)
    assert isinstance(fit.bank(), gi.ItemBank)


def test_scores_agree(fit, name, data):
    if name == "observed_trait":
        with pytest.raises(gi.GlmmirtError):
            fit.scores()
        return
    scores = fit.scores()
    assert list(scores.index.astype(str).str.split(":").str[0]) == list(map(str, data.id.unique()))
    assert np.isfinite(scores).all(axis=None)
    assert np.corrcoef(scores.iloc[:, 0], data.known[::10])[0, 1] > 0.4
    one_school = fit.scores(data[data.school == 2])
    pd.testing.assert_frame_equal(one_school, scores.loc[one_school.index], atol=5e-3)


def test_the_population_is_a_distribution(fit, name):
    if name == "observed_trait":
        return
    trait = None
    if "a" not in fit.item_params():
        correlations = fit.trait_correlations()
        assert_allclose(np.diag(correlations), 1)
        assert_allclose(correlations, correlations.T)
        trait = correlations.index[0]
    assert fit.density(trait).weight.sum() == pytest.approx(1)


@pytest.mark.parametrize("name", ["five_correlated"])
def test_many_traits_fall_back_on_laplace_and_say_so(fit):
    assert "Laplace" in str(fit.summary()).splitlines()[0]
    assert any("Laplace" in finding for finding in fit.diagnostics)
