"""Item parameters, against mirt 1.46 and the delta method by finite differences."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

import glmmirt as gi

RASCH = "resp ~ 0 + item + (1 | id)"


@pytest.fixture(scope="module")
def lsat():
    return gi.irt(RASCH, gi.to_long(gi.datasets.lsat7()), "2PL")


def test_the_forms_agree_with_mirt(lsat):
    table = lsat.item_params()
    expected = [[0.98755, 0.17719, -1.87926, 0.26397], [1.08084, 0.16876, -0.74754, 0.10925]]
    assert_allclose(table[["a", "a_se", "b", "b_se"]][:2], expected, atol=1e-3)
    first = lsat.item_params("slope-intercept").iloc[0]
    assert_allclose(first, [0.98755, 0.17719, 1.85586, 0.13145], atol=1e-3)
    loadings = lsat.item_params("factor")["loading"]
    assert_allclose(loadings, [0.502, 0.536, 0.708, 0.410, 0.397], atol=1e-3)
    ogive = lsat.item_params(D=1.702)
    assert_allclose(ogive[["a", "a_se", "b"]] * [1.702, 1.702, 1], table[["a", "a_se", "b"]])
    assert lsat.bic == pytest.approx(-2 * lsat.loglik + 10 * np.log(1000))


def test_standardised_rasch_is_the_1pl_in_the_datas_order():
    data = gi.datasets.simulated_exam(200, 6)[::-1]
    expected = gi.irt(RASCH, data, "1PL").item_params()
    assert list(expected.index) == list(data["item"].unique())
    for fit in (gi.irt(RASCH, data), gi.glmer("resp ~ item + (1 | id)", data, nAGQ=15)):
        assert_allclose(fit.item_params(standardize=True), expected, atol=1e-3)


def test_errors_of_graded_items():
    data = gi.datasets.verbagg()
    fit = gi.irt(RASCH, data[data["situ"] == "other"], "GRM")
    item = "S1WantScold"
    names = [f"item{item}:no|perhaps", f"item{item}", f"item{item}:theta"]
    point = fit.tidy()["estimate"][names].to_numpy()

    def b1(v):
        return (v[0] - v[1]) / v[2]

    gradient = optimize.approx_fprime(point, b1)
    se = np.sqrt(gradient @ fit.vcov().loc[names, names].to_numpy() @ gradient)
    assert_allclose(fit.item_params().loc[item, ["b1", "b1_se"]], [b1(point), se], rtol=1e-5)


def test_many_answers_make_random_items_nearly_fixed():
    data = gi.datasets.simulated_exam(800, 8)
    fit = gi.irt("resp ~ 1 + (1 | item) + (1 | id)", data)
    table, fixed = fit.item_params(), gi.irt(RASCH, data).item_params()
    assert_allclose(table["b"], -fit.coef()["item"]["(Intercept)"][table.index], atol=1e-8)
    assert_allclose(table["b"], fixed["b"], atol=0.05)
    assert_allclose(table["b_se"], fixed["b_se"], rtol=0.04)


def test_items_and_population_at_a_group():
    data = gi.datasets.verbagg()
    formula = """r2 ~ 0 + item + item:theta + as.numeric(item == "S2DoShout" & Gender == "M")
                 theta ~ Gender + diag(0 + Gender | id)"""
    fit = gi.irt(formula, data[data["situ"] == "other"])
    women, men = (fit.item_params("slope-intercept", at={"Gender": g}) for g in "FM")
    assert women.equals(fit.item_params("slope-intercept"))
    shift, estimates = men["intercept"] - women["intercept"], fit.tidy()["estimate"]
    assert_allclose(shift.pop("S2DoShout"), estimates.filter(like="as.numeric"))
    assert_allclose(shift, 0, atol=1e-12)
    scores = fit.bank(at={"Gender": "M"}).scores(data.query("situ == 'other' and Gender == 'M'"))
    assert_allclose(scores, fit.scores().loc[scores.index], atol=1e-4)


@pytest.mark.parametrize("formula", [RASCH, "resp ~ scale(x) + (1 | item) + (1 | id)"])
def test_pickling_keeps_every_number(formula):
    data = gi.datasets.simulated_exam(100, 6)
    fit = gi.irt(formula, data, priors={"sd(id)": "normal(1, 1)"})
    copies = [pickle.loads(pickle.dumps(fit))]
    calls = [gi.Fit.tidy, gi.Fit.item_params, gi.Fit.scores, lambda fit: fit.predict(data[:9])]
    expected = [call(fit) for call in calls]
    copies.append(pickle.loads(pickle.dumps(fit)))  # now with what the calls have cached
    for copy in copies:
        assert all(call(copy).equals(table) for call, table in zip(calls, expected, strict=True))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"form": "slope"}, "no form"),
        ({"D": "1.7"}, "D must"),
        ({"at": "M"}, "at= must"),
        ({"at": {"sex": "M"}}, "'sex'"),
        ({"at": {"id": None}}, "one value"),
    ],
)
def test_bad_arguments(lsat, arguments, cause):
    with pytest.raises(gi.GlmmirtError, match=cause):
        lsat.item_params(**arguments)
