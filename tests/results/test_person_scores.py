"""EAP scores, against sums over a fine grid."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import glmmirt as gi

RASCH = "resp ~ 0 + item + (1 | id)"
GRID = np.linspace(-9, 9, 241)


def likelihood(rows, table, grid=GRID):
    """One person's likelihood at each ability, under logistic items."""
    a, b = table.loc[rows["item"], ["a", "b"]].to_numpy().T[:, :, None]
    sign = 2 * rows["resp"].to_numpy()[:, None] - 1
    return special.expit(sign * a * (grid - b)).prod(0)


def moments(weights, grid=GRID):
    mean = np.average(grid, weights=weights)
    return mean, np.sqrt(np.average((grid - mean) ** 2, weights=weights))


@pytest.fixture(scope="module")
def exam():
    return gi.datasets.simulated_exam(200, 6).sample(frac=1, random_state=1)


@pytest.mark.parametrize(
    ("door", "formula"),
    [
        (gi.irt, "resp ~ 0 + item + item:theta; theta ~ x + (1 | id)"),
        (gi.glmer, "resp ~ item + x + (1 | id)"),
        (gi.irt, "resp ~ x + (1 | item) + (1 | id)"),
    ],
)
def test_latent_regression(exam, door, formula):
    data = exam.assign(resp=exam["resp"].mask(exam["id"] == 3))
    fit = door(formula, data)
    estimates, table, scores = fit.tidy()["estimate"], fit.item_params(), fit.scores()
    assert list(scores.index) == list(data["id"].unique())
    assert list(scores["n_items"][[2, 3]]) == [6, 0]
    for person in (1, 2, 3):
        rows = data[data["id"] == person]
        mean = estimates.filter(regex="x$").item() * rows["x"].iloc[0]
        prior = stats.norm.pdf(GRID, mean, estimates["sd(id)"])
        expected = moments(prior * likelihood(rows.dropna(), table))
        assert_allclose(scores.loc[person, ["theta", "se"]], expected, atol=1e-4)
        assert_allclose(fit.scores(rows), scores.loc[[person]], atol=1e-4)


def test_pupils_borrow_from_their_school():
    data = gi.datasets.simulated_schools(30, 6, 6)
    fit = gi.irt("resp ~ 0 + item + treat + (1 | school) + (1 | id)", data)
    estimates, table = fit.tidy()["estimate"], fit.item_params()
    school = data[data["school"] == data.query("treat == 1")["school"].iloc[0]]
    pupils = {person: likelihood(rows, table) for person, rows in school.groupby("id")}
    within = stats.norm.pdf(GRID, GRID[:, None], estimates["sd(id)"])
    between = stats.norm.pdf(GRID, estimates["theta~treat"], estimates["sd(school)"])
    person, own = pupils.popitem()
    given_others = between * np.prod([within @ other for other in pupils.values()], axis=0)
    for scores in (fit.scores(), fit.scores(school)):
        expected = moments(given_others @ within * own)
        assert_allclose(scores.loc[person, ["theta", "se"]], expected, atol=1e-3)


def test_two_traits():
    data = gi.datasets.verbagg().query("situ == 'other'")
    data = data.assign(resp=1 * (data["r2"] == "Y"))
    fit = gi.irt("resp ~ 0 + item + (0 + mode | id)", data)
    table, rows = fit.item_params().assign(a=1), data[data["id"] == data["id"].iloc[0]]
    want, do = (likelihood(rows[rows["mode"] == mode], table) for mode in ("want", "do"))
    prior = stats.multivariate_normal(cov=fit.varcorr()["id"])
    joint = prior.pdf(np.dstack(np.meshgrid(GRID, GRID, indexing="ij"))) * np.outer(want, do)
    for scores in (fit.scores(), fit.bank().scores(rows)):
        expected = [*moments(joint.sum(1)), *moments(joint.sum(0))]
        assert_allclose(scores.iloc[0, [0, 1, 4, 5]], expected, atol=1e-3)


def test_a_batch_of_ones_keeps_the_fits_coding(exam):
    fit = gi.irt(RASCH, exam.assign(resp=exam["resp"] + 1))
    batch = exam[exam["id"] == 1].assign(resp=1, id="new")
    variance = fit.varcorr()["id"].iloc[0, 0]
    prior = stats.norm.pdf(GRID, scale=np.sqrt(variance))
    expected = moments(prior * likelihood(batch.assign(resp=0), fit.item_params()))
    for scorer in (fit, fit.bank(), gi.ItemBank(fit.item_params(), covariance=variance)):
        assert_allclose(scorer.scores(batch).loc["new", ["theta", "se"]], expected, atol=1e-4)


@pytest.mark.parametrize("formula", [RASCH, RASCH + " + (1 | school)"])
def test_person_weights_are_copies(formula):
    data = gi.datasets.simulated_schools(20, 6, 5)
    data["n"] = data["id"] % 3
    copies = [data[data["n"] > k].assign(id=lambda d, k=k: d["id"] + 1000 * k) for k in (0, 1)]
    weighted, expanded = (
        gi.irt(formula, data, person_weights="n"),
        gi.irt(formula, pd.concat(copies)),
    )
    assert (weighted.nobs, weighted.bic) == pytest.approx((expanded.nobs, expanded.bic))
    counted = copies[0]["id"].unique()
    assert_allclose(weighted.scores().loc[counted], expanded.scores().loc[counted], atol=2e-3)


def test_bad_input(exam):
    fit = gi.irt(RASCH, exam)
    for arguments, cause in [
        ({"data": exam.assign(item="other")}, "item 'other'"),
        ({"data": exam.assign(resp=9)}, "value 9"),
        ({"data": exam.drop(columns="resp")}, "no column 'resp'"),
        ({"data": exam[:0]}, "No row"),
        ({"method": "mean"}, "scoring method"),
        ({"level": 95}, "level"),
    ]:
        with pytest.raises(gi.GlmmirtError, match=cause):
            fit.scores(**arguments)


def test_an_absentee_has_the_prior_of_a_level_that_the_fit_has(exam):
    """The age itself is one that the fit never met."""
    person = pd.factorize(exam["id"])[0]
    data = exam.assign(age=20 + person / 5, resp=exam["resp"].mask(person == 150))
    found = gi.irt(f"{RASCH} + I(age > 40)", data).scores()
    expected = gi.irt(f"{RASCH} + old", data.assign(old=data["age"] > 40)).scores()
    assert found["theta"].notna().all()
    pd.testing.assert_frame_equal(found, expected)


def test_an_absentee_is_scored_though_nobody_answered_a_random_item(exam):
    blank = (exam["id"] == exam["id"].iloc[0]) | (exam["item"] == exam["item"].iloc[0])
    fit = gi.irt("resp ~ (1 | item) + (1 | id)", exam.assign(resp=exam["resp"].mask(blank)))
    assert fit.scores().iloc[0][["theta", "n_items"]].tolist() == pytest.approx([0, 0])


@pytest.mark.parametrize("term", ["log(hours)", "factor(hours)"])
def test_a_value_that_only_absentees_have_costs_only_their_scores(exam, term):
    absent = exam["id"] % 50 == 0
    data = exam.assign(hours=(1 + exam["id"] % 3) * ~absent, resp=exam["resp"].mask(absent))
    found = gi.irt(f"{RASCH} + {term}", data).scores()
    expected = gi.irt(f"{RASCH} + {term}", data[~absent]).scores()
    assert len(found) == 200
    pd.testing.assert_frame_equal(found.dropna(), expected)
