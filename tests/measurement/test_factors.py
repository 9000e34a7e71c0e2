"""Polychoric correlations, one factor, parallel analysis and classical statistics."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from statsmodels.multivariate.factor import Factor

import glmmirt as gi

FORMULA = "resp ~ 0 + item + (1|id)"
LOADINGS = np.linspace(0.4, 0.85, 8)


def wide(persons=3000, second=0.0, cuts=(0.0,), seed=1):
    rng = np.random.default_rng(seed)
    factors, other = rng.normal(size=(2, persons, 1)), second * np.resize([1, -1], 8)
    noise = rng.normal(size=(persons, 8)) * np.sqrt(1 - LOADINGS**2 - other**2)
    latent = factors[0] * LOADINGS + factors[1] * other + noise
    return pd.DataFrame(
        np.digitize(latent - np.linspace(-0.6, 0.6, 8), cuts), columns=list("abcdefgh")
    )


@pytest.fixture(scope="module")
def fit():
    return gi.irt(FORMULA, gi.to_long(wide()), "2PL", link="probit")


def test_hci_agrees_with_psych_and_mirt(shared, reference):
    fit = gi.irt("rating ~ 0 + item + (1|id)", shared("hci_long"), "2PL")
    psych, (rho, thresholds) = reference("irt")["hci_tetrachoric"], fit.correlations()
    assert_allclose(rho.iloc[:4, :4], psych["first_rho"], atol=1e-3)
    assert_allclose(thresholds["threshold"], psych["tau"], atol=1e-6)
    table = fit.factor_analysis()
    assert_allclose(table["loading"], psych["loadings"], atol=1e-3)
    assert_allclose(table["fitted_loading"], reference("irt")["hci_2pl"]["loadings"], atol=1e-3)
    assert_allclose(table[["fitted_a_logistic", "fitted_b"]], fit.item_params()[["a", "b"]])


def test_science_agrees_with_psych(shared, reference):
    fit = gi.irt(FORMULA, gi.to_long(shared("science")), "GRM")
    assert_allclose(
        fit.correlations().rho, reference("irt")["science_polychoric"]["rho"], atol=1e-3
    )


def test_a_polychoric_correlation_maximises_its_table():
    data = wide(400, cuts=(-1, 0, 0.7)).astype(float)
    data.loc[::7, "h"] = np.nan
    rho, thresholds = gi.irt(FORMULA, gi.to_long(data), "GRM").correlations()
    corners = np.stack(
        np.meshgrid(*(np.r_[-8, thresholds.loc[k], 8] for k in "gh"), indexing="ij"), -1
    )

    def deviance(r):
        cdf = stats.multivariate_normal(cov=[[1, r], [r, 1]]).cdf(corners)
        return (
            -(pd.crosstab(data["g"], data["h"]) * np.log(np.diff(np.diff(cdf), axis=0))).sum().sum()
        )

    best = optimize.minimize_scalar(deviance, bounds=(0, 0.9)).x
    assert rho.loc["g", "h"] == pytest.approx(best, abs=1e-3)


@pytest.mark.parametrize(("method", "peer"), [("minres", "pa"), ("ml", "ml")])
def test_one_factor_recovers_the_truth_and_agrees_with_statsmodels(fit, method, peer):
    table = fit.factor_analysis(method=method)
    assert_allclose(table["loading"], LOADINGS, atol=0.06)
    other = Factor(corr=fit.correlations().rho.to_numpy(), nobs=3000, method=peer).fit(maxiter=500)
    assert_allclose(table["loading"], np.abs(other.loadings[:, 0]), atol=1e-3)
    assert_allclose(table[["a", "b"]], table[["fitted_a", "fitted_b"]], atol=0.05)
    assert_allclose(table["fitted_a"], fit.item_params()["a"])


@pytest.mark.parametrize(("cuts", "model"), [((0.0,), "2PL"), ((-1, 0, 1), "GRM")])
def test_the_factor_form_converts_back(cuts, model):
    fit = gi.irt(FORMULA, gi.to_long(wide(500, cuts=cuts)), model)
    bank = gi.ItemBank.from_factors(fit.item_params("factor"))
    assert_allclose(bank.probability([-1, 0.5]), fit.bank().probability([-1, 0.5]))


def test_parallel_analysis_counts_dimensions(fit):
    assert fit.parallel_analysis(replications=20)["exceeds"].sum() == 1
    assert not fit.parallel_analysis(null="model", replications=20).loc[2, "exceeds"]
    two = gi.irt(FORMULA, gi.to_long(wide(second=0.45)), "2PL")
    assert two.parallel_analysis(replications=20)["exceeds"].sum() == 2
    assert two.parallel_analysis(null="model", replications=20).loc[2, "exceeds"]


def test_classical_statistics_follow_their_definitions(fit):
    data, table = wide(), fit.classical()
    total = data.sum(axis=1)

    def alpha(items):
        return (
            items.shape[1]
            / (items.shape[1] - 1)
            * (1 - items.var().sum() / items.sum(axis=1).var())
        )

    assert_allclose(table["p"], data.mean())
    assert_allclose(table["item_total"], data.corrwith(total))
    assert_allclose(table["item_rest"], [data[k].corr(total - data[k]) for k in data])
    assert_allclose(table["alpha_if_deleted"], [alpha(data.drop(columns=k)) for k in data])
    assert fit.alpha() == pytest.approx(alpha(data))
    ordered = data.iloc[np.lexsort([np.random.default_rng(0).random(3000), total])]
    assert_allclose(table["upper_lower"], ordered[2000:].mean() - ordered[:1000].mean(), atol=0.02)


def test_pattern_counts_give_the_statistics_of_the_expanded_data(fit):
    patterns = wide().value_counts().reset_index(name="n")
    counted = gi.irt(FORMULA, gi.to_long(patterns, list("abcdefgh")), person_weights="n")
    assert_allclose(counted.classical(), fit.classical())
    assert_allclose(counted.correlations().rho, fit.correlations().rho)
    assert_allclose(fit.bank().classical(wide()), fit.classical())
    assert counted.parallel_analysis(replications=20)["exceeds"].sum() == 1


def test_what_is_not_defined_is_named(fit):
    data = wide(400).astype(float)
    data.loc[:199, "a"] = data.loc[200:, "b"] = np.nan
    booklets = gi.irt(FORMULA, gi.to_long(data))
    assert np.isnan(booklets.correlations().rho.loc["a", "b"])
    with pytest.raises(gi.GlmmirtError, match="nobody answered both of a, b"):
        booklets.factor_analysis()
    with pytest.raises(gi.GlmmirtError, match="no method 'pca'"):
        fit.factor_analysis(method="pca")
    with pytest.raises(gi.GlmmirtError, match="holds no responses"):
        fit.bank().classical()


def test_a_file_of_loadings_keeps_its_items(tmp_path):
    table = pd.DataFrame({"loading": [0.5, 0.6], "threshold": [0, 1]}, ["q7", "q2"])
    table.to_csv(path := tmp_path / "loadings.csv")
    assert gi.ItemBank.from_factors(path).items.tolist() == ["q7", "q2"]
    with pytest.raises(gi.GlmmirtError, match=r"'threshold' must hold numbers.*q2"):
        gi.ItemBank.from_factors(table.assign(threshold=[0, "high"]))


def test_a_correction_may_be_any_kind_of_number(fit):
    assert fit.correlations(correction=np.float32(0.5)).rho.equals(
        fit.correlations(correction=0.5).rho
    )
