"""Diagnostics, and the numbers that go with them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import glmmirt as gi

RASCH = "resp ~ 0 + item + (1 | id)"


@pytest.fixture
def exam():
    data = gi.datasets.simulated_exam(200, 6)
    data["item"] = "q" + pd.Series(pd.factorize(data["item"])[0] + 1).astype(str)
    return data.assign(g=np.where(data["x"] > 0, "M", "F"))


@pytest.mark.parametrize("seed", range(3))
def test_easy_data_give_no_finding(seed):
    fit = gi.irt(RASCH, gi.datasets.simulated_exam(300, 8, seed), "2PL")
    assert fit.converged
    assert fit.diagnostics == ()


@pytest.mark.parametrize(
    ("formula", "model", "link", "response"),
    [
        (RASCH, None, "cloglog", 1),
        ("resp ~ item + (1 | id)", None, "probit", 0),
        (RASCH, "2PL", "logit", 0),
        ("resp ~ item + (1 | id)", "2PL", "logit", 1),
    ],
)
def test_a_constant_item_is_as_if_left_out(exam, formula, model, link, response):
    first = exam["item"] == "q1"
    exam.loc[first, "resp"] = response
    fit, without = (gi.irt(formula, data, model, link=link) for data in (exam, exam[~first]))
    (finding,) = fit.diagnostics
    assert "same response to q1" in finding
    table = fit.item_params()
    assert table["b"]["q1"] == (-np.inf if response else np.inf)
    assert np.isnan(table["a"]["q1"]) == (model == "2PL")
    assert_allclose(table[1:], without.item_params(), atol=1e-3)
    for scores in (fit.scores(), fit.scores(exam), fit.bank().scores(exam)):
        assert_allclose(scores["theta"], without.scores()["theta"], atol=1e-3)
    assert (fit.fitted()[first] == response).all()
    assert (fit.simulate(seed=1)["sim_1"][first] == response).all()
    assert_allclose(fit.predict(type="response", marginal=True)[first], response, atol=1e-6)
    for kind in ("deviance", "pearson"):
        assert (fit.residuals(kind)[first] == 0).all()


def test_item_by_group_separation(exam):
    exam.loc[(exam["item"] == "q3") & (exam["g"] == "M"), "resp"] = 1
    fit = gi.glmer("resp ~ 0 + item + item:g + (1 | id)", exam)
    assert "(item = q3, g = M)" in fit.diagnostics[0]
    row = fit.tidy().loc["itemq3:gM"]
    assert (row["estimate"], row["status"]) == (np.inf, "infinite")
    assert np.isnan(row["p"])
    assert np.isfinite(fit.item_params()["b"]).all()
    assert fit.item_params(at={"g": "M"})["b"]["q3"] == -np.inf


def test_a_variance_of_zero():
    alternating = pd.DataFrame(np.tile([[0, 1, 0, 1], [1, 0, 1, 0]], (20, 1)), columns=list("abcd"))
    fit = gi.irt(RASCH, gi.to_long(alternating))
    assert fit.converged
    assert fit.diagnostics == ("Singular fit: sd(id) is 0, on the boundary.",)
    assert fit.varcorr()["id"].iloc[0, 0] == 0
    assert fit.confint("sd(id)").isna().all(axis=None)
    assert_allclose(fit.scores()[["theta", "se"]], 0, atol=1e-4)
    assert_allclose(fit.item_params("factor")["loading"], 0, atol=1e-4)
    with pytest.raises(gi.GlmmirtError, match="SD is 0"):
        fit.item_params(standardize=True)


def test_aliasing_repeats_and_unlinked_items(exam):
    early = exam["item"] < "q4"
    aliased = gi.glmer("resp ~ item + early + (1 | id)", exam.assign(early=early))
    assert "aliased with other terms: earlyTRUE" in aliased.diagnostics[0]
    assert "earlyTRUE" not in aliased.fixef()
    assert "7 rows repeat" in gi.irt(RASCH, pd.concat([exam, exam[:7]])).diagnostics[0]
    booklets = exam[early == (exam["id"] % 2 == 0)]
    assert "(q1, q2, q3)" in gi.irt(RASCH, booklets).diagnostics[0]


@pytest.mark.parametrize("response", [0, 1])
@pytest.mark.parametrize("formula", ["0 + item + item:theta", "item * theta"])
def test_a_constant_items_infinity_ignores_other_slopes(exam, formula, response):
    resp = exam["resp"].mask(exam["item"] == "q6", 1 - exam["resp"])
    data = exam.assign(resp=resp.mask(exam["item"] == "q1", response))
    table = gi.irt(f"resp ~ {formula}; theta ~ (1 | id)", data).item_params()
    assert table["b"]["q1"] == (-np.inf if response else np.inf)


@pytest.mark.parametrize(("model", "infinite"), [("GRM", False), ("PCM", False), ("RSM", True)])
def test_a_constant_ordinal_items_finding_agrees_with_its_row(model, infinite):
    data = gi.datasets.verbagg().query("btype == 'scold'")
    fit = gi.irt(
        RASCH, data.assign(resp=data["resp"].mask(data["item"] == "S1DoScold", "no")), model
    )
    (finding,) = fit.diagnostics
    steps = fit.item_params().loc["S1DoScold", ["b1", "b2"]]
    assert ("infinite" if infinite else "no step to estimate") in finding
    assert_allclose(steps, np.inf if infinite else np.nan)
