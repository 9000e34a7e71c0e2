"""What must not change a fit, and the optimiser on easy and awkward ground."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import nnls

import glmmirt as gi
from glmmirt.estimators.optimizer import Metric, Search

FORMULA = "resp ~ 0 + item + x + (1|id)"
DOORS = {
    "laplace": lambda data: gi.glmer(FORMULA, data),
    "adaptive": lambda data: gi.glmer(FORMULA, data, nAGQ=5),
    "crossed": lambda data: gi.glmer("resp ~ x + (1|id) + (x|item)", data),
    "rasch": lambda data: gi.irt(FORMULA, data),
    "2PL": lambda data: gi.irt(FORMULA, data, model="2PL"),
}


@pytest.fixture(scope="module")
def exam():
    return gi.datasets.simulated_exam(persons=200, items=10, seed=3)


def effect(fit):
    return fit.tidy().filter(regex="^(theta~)?x$", axis=0)[["estimate", "se"]].to_numpy()


@pytest.mark.parametrize("door", DOORS)
def test_row_order_and_labels(exam, door):
    other = exam.sample(frac=1, random_state=0)
    other = other.assign(
        id="p" + (997 - other["id"]).astype(str), item=other["item"].astype(str).str[::-1]
    )
    fit, again = DOORS[door](exam), DOORS[door](other)
    assert again.loglik == pytest.approx(fit.loglik, abs=1e-7)
    items = again.item_params().rename(index=lambda label: label[::-1]).loc[fit.item_params().index]
    assert_allclose(items[["a", "b"]], fit.item_params()[["a", "b"]], atol=1e-5)
    assert_allclose(effect(again), effect(fit), rtol=2e-4)


@pytest.mark.parametrize(("times", "plus"), [(1e6, 0), (1e-6, 0), (1, 2000)])
@pytest.mark.parametrize("door", DOORS)
def test_covariate_scale(exam, door, times, plus):
    fit, again = DOORS[door](exam), DOORS[door](exam.assign(x=exam["x"] * times + plus))
    assert again.converged
    assert len(again.diagnostics) == len(fit.diagnostics)
    assert again.loglik == pytest.approx(fit.loglik, abs=1e-5)
    assert_allclose(effect(again) * times, effect(fit), rtol=1e-3)


def test_centring_changes_no_estimate_or_error(exam, monkeypatch):
    data = exam.assign(x=exam["x"] + 4)
    centred = DOORS["2PL"](data)
    monkeypatch.setattr("glmmirt.estimators.centring.FAR", 1.0)
    plain = DOORS["2PL"](data)
    assert_allclose(centred.fixef(), plain.fixef(), atol=1e-4)
    assert_allclose(centred.tidy()["se"], plain.tidy()["se"], rtol=5e-3)
    assert_allclose(centred.item_params()["b_se"], plain.item_params()["b_se"], rtol=5e-3)


@pytest.mark.parametrize("formula", [FORMULA, "resp ~ 0 + item + x + (1|school/id)"])
def test_scores_follow_a_covariate_far_from_zero(exam, formula):
    data = exam.assign(school=exam["id"] % 10)
    near, far = (gi.irt(formula, data.assign(x=data["x"] + plus), "2PL") for plus in (0, 2000))
    assert_allclose(
        far.scores()["theta"] - 2000 * far.fixef()["theta~x"], near.scores()["theta"], atol=1e-4
    )


def test_a_hundred_easy_fits_have_nothing_to_report():
    for seed in range(100):
        data = gi.datasets.simulated_exam(persons=200, items=10, seed=seed)
        fit = DOORS["laplace" if seed % 2 else "rasch"](data)
        assert fit.converged
        assert fit.diagnostics == ()


def test_a_reversed_item_alone_gets_a_negative_slope():
    data = gi.datasets.simulated_exam(persons=600, items=10, seed=4)
    first = data["item"] == data["item"].iloc[0]
    fit = gi.irt(FORMULA, data.assign(resp=np.where(first, 1 - data["resp"], data["resp"])), "2PL")
    assert (fit.item_params()["a"] < 0).tolist() == [True] + [False] * 9
    assert fit.loglik == pytest.approx(gi.irt(FORMULA, data, "2PL").loglik, abs=1e-6)


def test_a_trait_that_starts_upside_down_is_turned_over(exam):
    fit = gi.irt(FORMULA, exam, "2PL", start={"a": -1})
    assert_allclose(fit.fixef(), gi.irt(FORMULA, exam, "2PL").fixef(), atol=1e-4)


def test_a_search_that_starts_on_a_saddle_leaves_it(exam):
    fit = gi.glmer(FORMULA, exam, start={"sd(id)": 0})
    assert fit.loglik == pytest.approx(gi.glmer(FORMULA, exam).loglik, abs=1e-6)


def test_search_finds_a_maximum_on_its_bounds():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(30, 12)), rng.normal(size=30)
    search = Search(lambda x: (-((a @ x - b) ** 2).sum() / 2, a.T @ (b - a @ x)), lower=0.0)
    found = search.run(search.at(np.ones(12)), Metric(np.eye(12)), 1e-16, 200)
    assert (found.x == 0).any()
    assert_allclose(found.x, nnls(a, b)[0], atol=1e-6)


def test_progress_goes_to_stderr_only_when_wanted(exam, capsys):
    gi.glmer(FORMULA, exam)
    assert capsys.readouterr() == ("", "")
    gi.glmer(FORMULA, exam, progress=True)
    out, err = capsys.readouterr()
    assert not out
    assert "log-likelihood" in err
