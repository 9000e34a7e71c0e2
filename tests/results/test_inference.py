"""Wald tests, profiles, the bootstrap and drop1, against lme4 and against refits."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import glmmirt as gi

HERDS = "cbind(incidence, size - incidence) ~ period + (1 | herd)"
ITEMS, CRITICAL = "y ~ 0 + item + (1|id)", stats.chi2.ppf(0.95, 1)


@pytest.fixture(scope="module")
def herds():
    return gi.glmer(HERDS, gi.datasets.cbpp())


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(4)
    person, item = np.divmod(np.arange(300 * 6), 6)
    eta = 1.5 * rng.normal(size=300)[person] + item / 3 - 1 + rng.logistic(size=item.size)
    return pd.DataFrame({"id": person, "item": [f"q{k}" for k in item]}).assign(
        y=1 * (eta > 0),
        o=np.array(["no", "so", "yes"])[np.digitize(eta, [-1, 1])],
        x=rng.normal(size=300)[person],
        w=1 + person % 2,
        pair=person % 2,
    )


@pytest.fixture(scope="module")
def slopes(data):
    return gi.irt(ITEMS, data, model="2PL")


def test_lme4s_profile(herds):
    lower = [-1.9011880, -1.6167669, -1.8010079, -2.5007591, 0.3460917]
    upper = [-0.9477876, -0.4077802, -0.5115535, -0.8007571, 1.0999537]
    assert_allclose(herds.confint(method="profile").T, [lower, upper], atol=1e-5)


@pytest.mark.parametrize("name", ["b[q1]", "a[q4]", "log(a[q4])"])
def test_refits_at_a_profiles_ends(slopes, name):
    for end in slopes.confint(name, method="profile").iloc[0]:
        # Either anchor would otherwise free the trait's mean or its SD.
        formula = "y ~ 0 + item + item:theta; theta ~ 0 + (1|id)"
        refit = slopes.update(formula, model=None, fixed={name: end, "sd(id)": 1})
        assert 2 * (slopes.loglik - refit.loglik) == pytest.approx(CRITICAL, abs=2e-3)


def test_profiles_from_a_boundary(data):
    for formula, name in [("+ (1|pair)", "sd(pair)"), ("; lower ~ 1", "c[q0]")]:
        fit = gi.irt(ITEMS + formula, data)
        low, high = fit.confint(name, method="profile").iloc[0]
        assert low == 0
        fall = fit.loglik - fit.update(fixed={name: high}).loglik
        assert 2 * fall == pytest.approx(CRITICAL, abs=2e-3)


def test_the_correlation_with_a_doubtful_effect_is_open(data):
    fit = gi.glmer("y ~ 1 + (1 + x|item)", data)
    assert fit.confint(method="profile").iloc[-1].tolist() == [-1, 1]


def test_wald_is_the_quadratic_form(herds):
    weights = pd.DataFrame([[0, 1, -1, 0], [0, 1, 0, -1.0]], columns=herds.fixef().index)
    gap = weights @ herds.fixef()
    expected = gap @ np.linalg.solve(weights @ herds.vcov() @ weights.T, gap)
    for hypotheses in ([weights], ["period2=period3=period4", "period2 = period4"]):
        joint = herds.wald(*hypotheses).loc["joint"]
        assert_allclose(joint[["chisq", "df", "p"]], [expected, 2, np.exp(-expected / 2)])
    assert herds.wald("period2").p.item() == pytest.approx(herds.tidy().p["period2"])
    assert herds.wald({"period2": 2, 1: 1}).p.item() == pytest.approx(
        herds.wald("period2 = -0.5").p.item()
    )


def test_irt_names_have_the_errors_of_the_item_table(data, slopes):
    graded = gi.irt("o ~ 0 + item + (1|id)", data, model="GRM", categories=["no", "so", "yes"])
    for fit, name in [(slopes, "a"), (slopes, "b"), (graded, "b2")]:
        expected = fit.item_params()[[name, f"{name}_se"]].to_numpy()
        assert_allclose(fit.wald(name)[["estimate", "se"]][:-1], expected, rtol=1e-6)
        assert_allclose(fit.confint(name).mean(axis=1), expected[:, 0], rtol=1e-6)
    assert list(graded.confint("b[q1]").index) == ["b1[q1]", "b2[q1]"]
    assert graded.wald("b[q1] = b[q2]").df["joint"] == 2
    assert graded.bootstrap("b", 1, 1).notna().all(axis=None)


def test_a_separated_item(data):
    fit = gi.irt(ITEMS, data.assign(y=data.y.where(data.item != "q0", 1)))
    with pytest.raises(gi.GlmmirtError, match="separation"):
        fit.wald("b[q0] = b[q1]")
    for method in ("Wald", "profile", "boot"):
        ends = fit.confint(["b[q0]", "b[q1]"], method=method, nsim=2, seed=1)
        assert ends.isna().all(axis=1).tolist() == [True, False]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.wald(), "needs a hypothesis"),
        (lambda fit: fit.wald(3), "A hypothesis is"),
        (lambda fit: fit.wald("1 = 2"), "number where"),
        (lambda fit: fit.wald("sd(herd) = 0"), "boundary"),
        (lambda fit: fit.wald("period2 = 0", "period2 = 1"), "contradict"),
        (lambda fit: fit.wald({"period2": "x"}), "finite number"),
        (lambda fit: fit.update(fixed={"period2": 1}).wald("period2"), "fixes"),
        (lambda fit: fit.update(fixed={"sd(herd)": 1}).confint(method="prof"), "profile"),
        (lambda fit: fit.update(priors={"sd": "gamma(2, 1)"}).confint(method="profile"), "mode"),
        (lambda fit: fit.bootstrap(nsim=0), "nsim"),
        (lambda fit: fit.bootstrap(seed="x"), "seed"),
        (lambda fit: fit.drop1("perod"), "Did you mean 'period'"),
    ],
)
def test_refusals(herds, call, message):
    with pytest.raises(gi.GlmmirtError, match=message):
        call(herds)


def test_bootstrap_refits_simulated_responses(herds, capsys):
    drawn = gi.datasets.cbpp().assign(incidence=herds.simulate(seed=3).sim_1)
    refit = herds.update(data=drawn)
    assert_allclose(herds.bootstrap(nsim=1, seed=3).iloc[0], refit.tidy().estimate, atol=1e-8)
    found = herds.bootstrap(lambda fit: fit.loglik, 1, 3, progress=True)
    assert found.iloc[0, 0] == pytest.approx(refit.loglik)
    assert "1 of 1" in capsys.readouterr().err


def test_bootstrap_intervals_are_order_statistics(herds):
    draws = np.sort(herds.bootstrap("period2", 19, 1).period2)
    ends = herds.confint("period2", 0.8, "boot", nsim=19, seed=1)
    assert ends.iloc[0].tolist() == [draws[1], draws[17]]


def test_bootstrap_copies_persons_and_keeps_array_arguments(data):
    fit = gi.irt(ITEMS, data.assign(y=data.y.mask(data.index == 7)), person_weights="w")
    assert fit.bootstrap(lambda new: new.nobs, 1, 1).iloc[0, 0] == fit.nobs
    assert fit.bootstrap(lambda new: len(new.ranef()["id"]), 1, 1).iloc[0, 0] == 450
    shifted = gi.glmer(ITEMS, data, offset=np.full(len(data), 5.0))
    assert (special.expit(shifted.bootstrap("itemq0", 1, 1)) < 0.01).all(axis=None)


def test_lme4s_drop1(herds):
    row = herds.drop1().loc["period", ["npar", "AIC", "LRT", "p"]].astype(float)
    assert_allclose(row, [3, 213.66263, 25.610063, 1.1509e-5], rtol=1e-4)


def test_drop1_keeps_margins_and_rows(data):
    gaps = data.assign(x=data.x.mask(data.id < 5))
    fit = gi.irt("y ~ 0 + item + item:theta; theta ~ x + pair + (1|id)", gaps)
    table = fit.drop1()
    assert list(table.index) == ["<none>", "item:theta", "theta~x", "theta~pair"]
    assert table.test["item:theta"].startswith("none")
    without = fit.update("theta ~ . - x", gaps.dropna())
    assert table.LRT["theta~x"] == pytest.approx(2 * (fit.loglik - without.loglik), abs=1e-6)


@pytest.mark.parametrize("slope", [0, 0.3])
def test_the_profile_of_a_small_sd_beside_a_regression_is_that_of_adaptive_nodes(slope):
    data, rng = gi.datasets.simulated_exam(300, 8), np.random.default_rng(3)
    eta = slope * data["x"] + 0.25 * rng.normal(size=300)[data["id"] - 1]
    data["resp"] = 1 * (rng.logistic(size=len(data)) < eta)
    formula = "resp ~ 0 + item + x + (1|id)"
    fits = gi.irt(formula, data), gi.glmer(formula, data, nAGQ=15)
    assert fits[0]._solution.estimate.path.shifted
    ours, adaptive = (fit.confint("sd(id)", method="profile").to_numpy()[0] for fit in fits)
    assert adaptive[0] == 0
    assert ours == pytest.approx(adaptive, abs=1e-3)
