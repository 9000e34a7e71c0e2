"""Item banks, against mirt 1.46, formulas from textbooks and the fits that they come from."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import glmmirt as gi

RASCH = "resp ~ 0 + item + (1 | id)"
TABLE = pd.DataFrame({"a": [0.8, 1.5], "b": [-1.0, 0.5], "c": [0.2, 0.1]}, ["q1", "q2"])
GRADED = pd.DataFrame({"a1": [1.2, 0.7], "d1": 1, "d2": [-0.5, 0], "d3": [-2, -1]})
CREDIT = GRADED.assign(ak0=0, ak1=1, ak2=2, ak3=3, d0=0)


def test_three_parameter_curves_and_scores():
    bank, theta = gi.ItemBank(TABLE, D=1.702), np.linspace(-8, 8, 801)
    a, b, c = TABLE.to_numpy().T
    p = c + (1 - c) * special.expit(1.702 * a * (theta[:, None] - b))
    assert_allclose(bank.probability(theta), p)
    information = (1.702 * a * (p - c) / (1 - c)) ** 2 * (1 - p) / p
    assert_allclose(bank.information(theta), information, atol=1e-12)
    eap = np.average(theta, weights=stats.norm.pdf(theta) * p[:, 0] * (1 - p[:, 1]))
    long = pd.DataFrame({"id": 7, "item": ["q2", "q1"], "resp": [0, 1]})
    for data in ([1, 0], {"q2": False, "q1": True}, long, pd.DataFrame({"q2": [0], "q1": 1})):
        assert bank.scores(data)["theta"].item() == pytest.approx(eap, abs=1e-4)
    for empty in (bank.scores([None, None]), bank.scores([9, 9], missing=9)):
        assert_allclose(empty[["theta", "se", "n_items"]], [[0, 1, 0]])


@pytest.mark.parametrize(
    ("table", "first_item", "information", "score"),
    [
        (GRADED, [0.16798, 0.30704, 0.32716, 0.19782], 0.5948, [0.237, 0.783]),
        (CREDIT, [0.11382, 0.56377, 0.22921, 0.09319], 1.27028, [0.579, 0.671]),
    ],
)
def test_mirts_ordinal_items(table, first_item, information, score):
    bank = gi.ItemBank.from_mirt(table)
    assert_allclose(bank.probability(0.5)[0], [first_item], atol=1e-5)
    assert bank.information(0.5).sum(axis=None) == pytest.approx(information, abs=1e-5)
    assert_allclose(bank.scores([1, 3])[["theta", "se"]], [score], atol=1e-3)
    assert_allclose(bank.item_params("slope-intercept"), GRADED)


def test_mirts_other_tables():
    mixed = gi.ItemBank.from_mirt(pd.concat([GRADED[:1], CREDIT[1:]])).probability(0.5)
    assert_allclose(mixed.iloc[0, [0, 4]], [0.16798, 0.12622], atol=1e-5)
    in_irt_form = gi.ItemBank.from_mirt(TABLE.rename(columns={"c": "g"}).assign(u=1))
    assert in_irt_form.item_params().equals(gi.ItemBank(TABLE).item_params())


@pytest.fixture(scope="module")
def ratings():
    """Answers 1 to 6, in which two items each lack a category and one is reversed."""
    wide = gi.datasets.bfi()[["N1", "N2", "N3", "N4"]][:300]
    wide = wide.assign(N1=wide["N1"].replace(1, 2), N2=wide["N2"].replace(3, 4), N4=7 - wide["N4"])
    return gi.to_long(wide)


@pytest.mark.parametrize("model", ["3PL", "GRM", "GPCM", "PCM", "RSM", "mixed"])
def test_round_trips(ratings, model):
    data, options = ratings.dropna(), {}
    if model == "3PL":
        data, options = (
            gi.datasets.simulated_exam(300, 6),
            {"priors": {"logit(c)": "normal(-2, 1)"}},
        )
    elif model == "mixed":
        model = {"N1": "GRM", "N2": "GPCM", "N3": "2PL", "N4": "GRM"}
        data = data.assign(resp=data["resp"].mask(data["item"] == "N3", 1 * (data["resp"] > 3)))
    fit = gi.irt(RASCH, data, model, **options)
    bank = fit.bank()
    read = gi.ItemBank(fit.item_params(D=1.7), D=1.7, covariance=bank.covariance)
    pd.testing.assert_frame_equal(read.item_params(), bank.item_params())
    assert_allclose(read.probability([-1, 2]), bank.probability([-1, 2]), atol=1e-9)
    for scorer in (bank, read):
        assert_allclose(scorer.scores(data), fit.scores(), atol=1e-4)
    assert_allclose(fit.scores(data[::-1]).loc[fit.scores().index], fit.scores(), atol=1e-4)
    assert_allclose(fit.predict(type="probability", marginal=True).sum(axis=1), 1, atol=1e-6)
    assert np.isfinite(fit.residuals()).all()


def test_an_unused_category_has_no_probability(ratings):
    fit = gi.irt(RASCH, ratings, "GRM")
    table = fit.item_params()
    assert table["b1"]["N1"] == -np.inf
    assert np.isnan(table["b2"]["N2"])
    answer = pd.DataFrame({"id": [1], "item": "N2", "resp": 3})
    for scorer in (fit, fit.bank()):
        with pytest.raises(gi.GlmmirtError, match="response 3"):
            scorer.scores(answer)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: gi.ItemBank(GRADED), "from_mirt"),
        (lambda: gi.ItemBank(TABLE[["a"]]), "column b"),
        (lambda: gi.ItemBank(TABLE[:0]), "no items"),
        (lambda: gi.ItemBank(TABLE.iloc[[0, 0]]), "twice: q1"),
        (lambda: gi.ItemBank(TABLE.assign(b=[0, np.inf])), "finite b: q2"),
        (lambda: gi.ItemBank(TABLE.assign(a="x")), "'a' must hold numbers"),
        (lambda: gi.ItemBank(TABLE.assign(c=1)), "c < d"),
        (lambda: gi.ItemBank(TABLE, "log"), "no link"),
        (lambda: gi.ItemBank(TABLE, D=None), "D must"),
        (lambda: gi.ItemBank(TABLE, family="normal"), "no family"),
        (lambda: gi.ItemBank(TABLE, mean=[0, 1]), "mean"),
        (lambda: gi.ItemBank(TABLE, covariance=-1), "covariance"),
        (lambda: gi.ItemBank(gi.ItemBank(TABLE).item_params(D=1.7)), "D=1.7"),
        (lambda: gi.ItemBank(pd.DataFrame({"b1": [0], "b2": 1})), "family="),
        (lambda: gi.ItemBank(pd.DataFrame({"b1": [1], "b2": 0}), family="GRM"), "must rise"),
        (lambda: gi.ItemBank.from_mirt(GRADED.assign(a1=0)), "slope of 0"),
        (lambda: gi.ItemBank.from_mirt(CREDIT.assign(ak1=0.4)), "Nominal"),
        (lambda: gi.ItemBank(TABLE).probability("high"), "theta"),
        (lambda: gi.ItemBank(TABLE).information([[0, 1]]), "theta"),
        (lambda: gi.ItemBank(TABLE).scores([1]), "2 items"),
        (lambda: gi.ItemBank(TABLE).scores([1, 2]), "value 2"),
        (lambda: gi.ItemBank(TABLE).scores({"q1": 1, "q3": 0}), "no item 'q3'"),
        (lambda: gi.ItemBank(TABLE).scores({}), "none named after an item"),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(gi.GlmmirtError, match=cause):
        call()
