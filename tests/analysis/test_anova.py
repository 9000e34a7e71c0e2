"""`anova`: R's numbers, what it refuses, and the reference distribution that it chooses."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import glmmirt as gi

HERDS = "cbind(incidence, size - incidence) ~ period + (1 | herd)"
RASCH, SLOPES = "y ~ 0 + item + ", "y ~ 0 + item + item:theta; theta ~ "


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(2)
    person, item = np.divmod(np.arange(300 * 6), 6)
    theta = rng.normal(size=(300, 1)) * 1.2 + rng.normal(size=(300, 2))
    eta = theta[person, item // 3] + item / 3 - 1 + rng.normal(0, 0.5, 20)[person // 15]
    columns = {"id": person, "school": person // 15, "item": [f"q{k}" for k in item]}
    return pd.DataFrame(columns).assign(
        g=np.where(person % 2, "M", "F"),
        half=np.where(item < 3, "u", "v"),
        w=1 + person % 3,
        y=1 * (rng.random(eta.size) < special.expit(eta)),
    )


@pytest.fixture(scope="module")
def rasch(data):
    return gi.irt(RASCH + "(1|id)", data)


def test_lme4s_table():
    fit = gi.glmer(HERDS, gi.datasets.cbpp())
    table = gi.anova(fit, fit.update(". ~ . - period"))
    assert list(table.index) == ["model 2", "model 1"]
    assert table.AIC.tolist() == pytest.approx([213.66263, 194.05256], abs=1e-4)
    assert table.iloc[1][["Chisq", "Df", "p"]].tolist() == pytest.approx(
        [25.610063, 3, 1.1509e-5], rel=1e-4
    )


@pytest.mark.parametrize(("name", "model"), [("hci_rasch", "Rasch"), ("hci_2pl", "2PL")])
def test_mirts_criteria(shared, reference, name, model):
    fit = gi.irt("rating ~ -1 + item + (1|id)", shared("hci_long"), model=model)
    (expected,) = reference("irt")[name]["criteria"]
    for key in ("AIC", "BIC", "SABIC", "HQ"):
        assert gi.anova(fit)[key].item() == fit.criteria()[key]
        assert fit.criteria()[key] == pytest.approx(expected[key], abs=1e-3)


def test_criteria_count_persons(rasch):
    penalties = [14, 14 + 2 * 7 * 8 / 292, 7 * np.log(300), 7 * np.log(302 / 24)]
    expected = [*penalties, 14 * np.log(np.log(300))]
    assert (rasch.criteria() + 2 * rasch.loglik).tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("small", "large", "test"),
    [
        ("(1|id)", "diag(0 + g|id)", "chi2(1)"),
        ("(1|id)", "(1 + g|id)", "chi2(1)"),
        ("diag(0 + half|id)", "(0 + half|id)", "chi2(1)"),
        ("(1|id:half)", "diag(0 + half|id)", "chi2(1)"),
        ("(1|id)", "(1|school/id)", "variance at boundary: mixture of chi2(0) and chi2(1)"),
        ("(1|id)", "(0 + half|id)", "variance at boundary: mixture of chi2(1) and chi2(2)"),
        ("(1|id)", "(1|school/id) + (1|id:half)", "variance at boundary: conservative chi2(2)"),
        ("(1|id)", "(1|id); lower ~ 1", "asymptote at boundary: mixture of chi2(0) and chi2(1)"),
        ("(1|id)", "(1|id); lower ~ 0 + half", "asymptote at boundary: conservative chi2(2)"),
        ("(1|id)", "(1|id)", "none: no further parameters"),
        ("(1|school)", "diag(0 + g|id)", "none: not nested"),
    ],
)
def test_reference_distribution(data, small, large, test):
    row = gi.anova(gi.glmer(RASCH + small, data), gi.glmer(RASCH + large, data)).iloc[1]
    assert row.test == test
    assert np.isnan(row.p) == test.startswith("none")
    if test.endswith("chi2(1) and chi2(2)"):
        assert row.p == pytest.approx(stats.chi2.sf(row.Chisq, [1, 2]).mean(), rel=1e-9, abs=0)


def test_a_further_trait_is_not_regular(data):
    two = gi.irt("y ~ 0 + item + item:f1 + item:f2; f1 + f2 ~ (1|id)", data, method="laplace")
    row = gi.anova(gi.irt(SLOPES + "(1|id)", data, method="laplace"), two).iloc[1]
    assert (row.Df, row.test) == (5, "trait at boundary: conservative chi2(20)")


def test_order_and_index_of_rows_do_not_matter(data, rasch):
    shuffled = data.sample(frac=1, random_state=1).reset_index(drop=True)
    tables = [
        gi.anova(rasch, rasch.update(". ~ . + g", own), nsim=4, seed=1) for own in (data, shuffled)
    ]
    pd.testing.assert_frame_equal(*tables, atol=1e-5)


def test_other_data_are_refused(data, rasch):
    same_answer = np.flatnonzero(np.diff(data.y) == 0)[0]
    one, other = (
        rasch.update(data=data.drop(same_answer + k).reset_index(drop=True)) for k in (0, 1)
    )
    for fits, message in [
        ((one, other), "different rows"),
        ((one, rasch), "1,799 and 1,800"),
        ((rasch, rasch.update(data=data.assign(y=1 - data.y))), "different responses"),
        ((rasch, rasch.update(weights="w")), "different weights"),
        ((rasch, rasch.update(person_weights="w")), "different weights"),
        ((rasch, rasch.update(method="laplace")), "different approximations"),
        ([gi.glmer(RASCH + "(1|id)", data, nAGQ=k) for k in (3, 5)], "nAGQ=3 against nAGQ=5"),
        ((rasch, "fit"), "takes fits"),
    ]:
        with pytest.raises(gi.GlmmirtError, match=message):
            gi.anova(*fits)


def test_an_unknown_estimator_is_refused(rasch):
    request = replace(rasch._solution.compiled.request)
    object.__setattr__(request, "method", "other")
    compiled = replace(rasch._solution.compiled, request=request)
    with pytest.raises(gi.GlmmirtError, match="method='other'"):
        gi.anova(rasch, replace(rasch, _solution=replace(rasch._solution, compiled=compiled)))


@pytest.mark.parametrize(
    ("changes", "reason"),
    [({"sampling_weights": "w"}, "sampling"), ({"priors": {"sd": "halfnormal(3)"}}, "posterior")],
)
def test_no_plain_test_without_a_plain_likelihood(rasch, changes, reason):
    row = gi.anova(rasch.update(**changes), rasch.update(". ~ . + g", **changes)).iloc[1]
    assert np.isnan(row.p)
    assert reason in row.test


def test_bootstrap_agrees_with_chi_square(rasch):
    fits = rasch, rasch.update(". ~ . + g")
    p = gi.anova(*fits).p.iloc[1]
    error = np.sqrt(p * (1 - p) / 39)
    assert gi.anova(*fits, nsim=39, seed=1).p.iloc[1] == pytest.approx(p, abs=3 * error)
