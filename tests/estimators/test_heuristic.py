"""The closed forms against their equations, and fits side by side."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import glmmirt as gi

FORMULA = "resp ~ 0 + item + (1|id)"
plt.switch_backend("Agg")


@pytest.fixture(scope="module")
def exam():
    return gi.datasets.simulated_exam(persons=1500, items=20, seed=2)


def by_hand(data):
    wide = data.pivot(index="id", columns="item", values="resp")
    p = wide.mean()
    z = stats.norm.ppf(p)
    r = wide.corrwith(wide.sum(axis=1)) * np.sqrt(p * (1 - p)) / stats.norm.pdf(z)
    return r / np.sqrt(1 - r**2), -z / r


@pytest.mark.parametrize(("link", "scale"), [("logit", 1.702), ("probit", 1)])
def test_the_closed_forms(exam, link, scale):
    fit, (a, b) = gi.irt(FORMULA, exam, "2PL", link=link, method="heuristic"), by_hand(exam)
    items = fit.item_params()
    assert_allclose(items["a"], scale * a, rtol=1e-6)
    assert_allclose(items["b"], b, rtol=1e-6)
    assert items[["a_se", "b_se"]].isna().all(axis=None)
    assert "closed forms" in str(fit)
    held = gi.irt(
        FORMULA,
        exam,
        "2PL",
        link=link,
        fixed={"a": items["a"], "b": items["b"], "sd(id)": 1, "theta~(Intercept)": 0},
    )
    assert fit.loglik == pytest.approx(held.loglik, abs=1e-3)
    assert fit.loglik < gi.irt(FORMULA, exam, "2PL", link=link).loglik


def test_rasch_has_the_mean_slope_as_its_sd(exam):
    fit, one = (gi.irt(FORMULA, exam, model, method="heuristic") for model in ("Rasch", "1PL"))
    assert fit.tidy().loc["sd(id)", "estimate"] == pytest.approx(1.702 * by_hand(exam)[0].mean())
    assert_allclose(
        fit.item_params(standardize=True)[["a", "b"]], one.item_params()[["a", "b"]], 1e-6
    )


def test_asymptotes_take_the_upper_lower_index(exam):
    fit = gi.irt(FORMULA + "; lower = 0.2", exam, "3PL", method="heuristic")
    assert_allclose(fit.item_params(D=1.702)["a"], fit.classical()["upper_lower"], rtol=1e-6)


def test_weights_and_constant_items(exam):
    data = exam.assign(w=1 + exam["id"] % 2, resp=exam["resp"].where(exam["item"] != "q01", 1))
    doubled = data.loc[data.index.repeat(data["w"])]
    doubled = doubled.assign(id=doubled["id"] * 2 + doubled.groupby(level=0).cumcount())
    items = gi.irt(FORMULA, data, "2PL", method="heuristic", person_weights="w").item_params()
    assert items.loc["q01", "b"] == -np.inf
    assert_allclose(items["b"][1:], by_hand(doubled[doubled["item"] != "q01"])[1], rtol=1e-6)


@pytest.mark.parametrize(
    ("formula", "reason"),
    [(FORMULA + " + x", "covariates of persons"), ("resp ~ (1|id) + (1|item)", "only random term")],
)
def test_other_models_are_refused(exam, formula, reason):
    with pytest.raises(gi.GlmmirtError, match=reason):
        gi.irt(formula, exam, method="heuristic")


def test_compare_undoes_a_change_of_scale(exam):
    fit = gi.irt(FORMULA, exam, "2PL")
    other = fit.update(fixed={"sd(id)": 10, "theta~(Intercept)": 50})
    found = gi.compare({"z": fit, "T": other, "probit": fit.update(link="probit")})
    assert_allclose(found.constants.loc["T"], [0.1, -5], atol=1e-4)
    assert_allclose(found.table["b"]["T"], fit.item_params()["b"], atol=1e-4)
    probit = fit.update(link="probit").item_params()["a"].mean()
    assert_allclose(
        found.constants.loc["probit", "A"], 1.702 * probit / fit.item_params()["a"].mean()
    )
    assert "mean slope and mean difficulty of 'z', over 20 items" in repr(found)
    assert gi.compare([fit, other], align="none").table["b"].iloc[:, 1].mean() > 40

    ax = found.plot("a")
    assert_allclose(ax.lines[1].get_ydata(), found.table["a"]["T"])
    plt.close(ax.figure)
    with pytest.raises(gi.GlmmirtError, match="two fits or more"):
        gi.compare(fit)


def test_chi_square_tests_need_consistent_estimates(exam):
    fit = gi.irt(FORMULA, exam, "2PL", method="heuristic")
    assert fit.item_fit().columns.tolist() == ["infit", "infit_z", "outfit", "outfit_z", "n"]
    for check in (fit.model_fit, lambda: fit.item_fit(statistics="s_x2")):
        with pytest.raises(gi.GlmmirtError, match="method='heuristic' does not give"):
            check()
    marginal, conditional = (gi.irt(FORMULA, exam, method=method) for method in ("mml", "cml"))
    assert conditional.model_fit()["df"] == marginal.model_fit()["df"]
    assert_allclose(conditional.model_fit()["m2"], marginal.model_fit()["m2"], rtol=0.01)
    assert conditional.item_fit()["df"].tolist() == marginal.item_fit()["df"].tolist()
