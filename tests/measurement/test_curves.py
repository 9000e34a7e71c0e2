"""Curves, against mirt, textbook formulas and finite differences."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import glmmirt as gi

THETA = np.array([-2.0, 0.3, 1.5])
GUESS = gi.ItemBank(pd.DataFrame({"a": [0.8, 2], "b": [-1, 1], "c": 0.2, "d": 0.95}, ["p", "q"]))
STEPS = pd.DataFrame({"a": [1.2, 0.7], "b1": -1.0, "b2": [0, 0.5], "b3": [1, np.nan]}, ["p", "q"])
GRADED, CREDIT = (gi.ItemBank(STEPS, family=family) for family in ("cumulative", "adjacent"))
MIXED = gi.ItemBank(STEPS, family={"p": "adjacent", "q": "cumulative"})
COUNTS = gi.ItemBank(pd.DataFrame({"a": [0.5, 1], "b": 0}), "log", family="poisson")
SLOPES = pd.DataFrame({"a1": [1, 0.5, 0], "a2": [0, 1, 2], "d": [0, 1, -1]})


@pytest.mark.parametrize("case", ["hci_rasch", "hci_2pl"])
def test_mirts_curves_from_its_parameters(reference, case):
    known = reference("irt")[case]
    bank = gi.ItemBank.from_mirt(pd.DataFrame(known["items"]).set_index("_row"))
    theta, information = known["theta"], np.array(known["test_information"])
    assert_allclose(bank.information(theta).sum(axis=1), information, atol=1e-5)
    assert_allclose(bank.expected_score(theta).sum(axis=1), known["expected_score"], atol=1e-5)
    assert_allclose(bank.standard_error(theta), information**-0.5, atol=1e-5)


@pytest.mark.parametrize("model", ["rasch", "2pl"])
def test_mirts_curves_from_our_fit(reference, shared, model):
    known = reference("irt")[f"hci_{model}"]
    fit = gi.irt("resp ~ 0 + item + (1|id)", gi.to_long(shared("hci_wide").iloc[:, :20]), model)
    theta = known["theta"]
    assert_allclose(fit.information(theta).sum(axis=1), known["test_information"], atol=1e-3)
    assert_allclose(fit.expected_score(theta).sum(axis=1), known["expected_score"], atol=1e-3)


def test_graded_curves_are_logistic():
    found = GRADED.cumulative(THETA)
    assert list(found) == [("p", 1), ("p", 2), ("p", 3), ("q", 1), ("q", 2)]
    assert_allclose(found["p"], expit(1.2 * (THETA[:, None] - [-1, 0, 1])))
    assert_allclose(GRADED.expected_score(THETA, items="q")["q"], found["q"].sum(axis=1))
    assert_allclose(GUESS.cumulative(THETA), GUESS.probability(THETA))


@pytest.mark.parametrize("bank", [GUESS, GRADED, CREDIT, MIXED])
def test_information_is_the_curvature_of_the_log_likelihood(bank):
    p, step = bank.pattern_probability(THETA), 1e-3
    assert_allclose(p.sum(axis=1), 1)
    low, high = (np.log(bank.pattern_probability(THETA + h).to_numpy()) for h in (-step, step))
    observed = np.array([bank.information(THETA, pattern=list(y)).sum(axis=1) for y in p]).T
    assert_allclose(observed, (2 * np.log(p) - low - high) / step**2, atol=1e-6)
    assert_allclose((p * observed).sum(axis=1), bank.information(THETA).sum(axis=1))


def test_an_unanswered_item_has_no_observed_information():
    found = GUESS.information(-1, pattern={"q": 1}, items=["q", "p"])
    assert found["q"].item() < 0
    assert found["p"].item() == 0


def test_the_worked_pattern():
    bank = gi.ItemBank(pd.DataFrame({"b": [-1.9, -0.6, -0.25, 0.3, 0.45]}))
    assert_allclose(bank.pattern_probability([0, -1])[1, 1, 0, 0, 0], [0.0863, 0.1233], atol=5e-5)


def test_counts():
    mean = np.exp(THETA[:, None] * [0.5, 1])
    assert_allclose(COUNTS.expected_score(THETA), mean)
    assert_allclose(COUNTS.information(THETA, pattern=[3, 0]), mean * [0.25, 1])


def test_errors_and_reliability_with_two_traits():
    prior, theta = np.array([[2, 0.5], [0.5, 1]]), [0.5, -1]
    bank, a = gi.ItemBank.from_mirt(SLOPES, covariance=prior), SLOPES[["a1", "a2"]].to_numpy()
    p = expit(a @ theta + SLOPES["d"].to_numpy())
    information = a.T * p * (1 - p) @ a
    assert_allclose(bank.information_matrix(theta), [information.ravel()])
    assert_allclose(bank.standard_error(theta) ** 2, [np.diag(np.linalg.inv(information))])
    posterior = np.diag(np.linalg.inv(information + np.linalg.inv(prior)))
    assert_allclose(bank.standard_error(theta, prior=True) ** 2, [posterior])
    assert_allclose(bank.conditional_reliability(theta), [1 - posterior / [2, 1]])
    assert_allclose(bank.standard_error(theta, items=0), [[(p[0] * (1 - p[0])) ** -0.5, np.inf]])
    assert np.isinf(bank.standard_error(theta, items=1)).all(axis=None)


def test_far_abilities():
    assert np.isinf(GUESS.standard_error([-1e4, 1e4])).all()
    assert_allclose(GRADED.expected_score([-300, 300]), [[0, 0], [3, 2]], atol=1e-12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: GUESS.information(0, items="z"), "no item 'z'"),
        (lambda: GUESS.information(0, items=["p", "p"]), "twice"),
        (lambda: GUESS.information(0, pattern=[[0, 1], [1, 1]]), "one person"),
        (lambda: GUESS.expected_score([]), "at least one"),
        (lambda: COUNTS.cumulative(0), "cumulative is not defined"),
        (lambda: COUNTS.expected_score(1e4), "too far"),
        (lambda: gi.ItemBank(pd.DataFrame({"b": range(70)})).pattern_probability(0), "patterns"),
        (
            lambda: gi.ItemBank(STEPS[["a"]].assign(b=0), covariance=0).conditional_reliability(0),
            "no variance",
        ),
    ],
)
def test_refusals(call, message):
    with pytest.raises(gi.GlmmirtError, match=message):
        call()
