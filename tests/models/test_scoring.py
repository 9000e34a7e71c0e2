"""Scores of fitted models: priors by person, clusters, and plausible values."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import glmmirt as gi
from glmmirt.measurement.scores import estimate
from glmmirt.results.person_scores import joint_scores, persons_of


@pytest.mark.parametrize("name", ["regression", "groups", "dif", "mixed_models", "between"])
def test_scores_agree_with_the_fits_own_integrators(name, fitted):
    fit = fitted(name)
    persons = persons_of(fit._solution, None)
    for method in ("EAP", "MAP"):
        theta, se = estimate(fit._sitting(None), method)
        expected = joint_scores(fit._solution, persons, method)
        assert_allclose(theta, expected[0], atol=1e-4)
        if method == "EAP" or name != "mixed_models":  # Laplace has expected weights for guessing
            assert_allclose(se, expected[1], atol=1e-4)


def test_map_is_lme4s_mode(fitted):
    fit = fitted("rasch_glmer")
    assert_allclose(fit.scores(method="MAP")["theta"], fit.ranef()["id"].iloc[:, 0], atol=1e-6)


def test_ml_ignores_the_prior_and_patterns_are_scored(fitted, data):
    fit, pattern = fitted("regression"), dict(zip(data["item"][:10], data["y"][:10], strict=True))
    assert_allclose(fit.scores(method="ML"), fit.bank().scores(data, "ML"), atol=1e-7)
    assert_allclose(fit.scores(pattern), fit.bank().scores(pattern))


def test_rotated_modes(fitted, data):
    fit = fitted("exploratory")
    expected = fit.bank(rotation="oblimin").scores(data, "MAP")
    assert_allclose(fit.scores(method="MAP", rotation="oblimin"), expected, atol=1e-6)


def test_expected_counts_add_over_groups_with_their_own_items(fitted, data):
    fit = fitted("dif")
    table, wide = fit.patterns(), data.pivot(index="id", columns="item", values="y").to_numpy()
    parts = [fit.bank(at={"g": g, "dif": 0}).patterns(wide)["expected"] for g in "FM"]
    changed = fit.bank(at={"g": "M", "dif": 1}).item_params().loc["q3"]
    men = fit.bank(at={"g": "M", "dif": 0})
    items = men.item_params()
    items.loc["q3"] = changed
    parts[1] = gi.ItemBank(items, mean=men.mean).patterns(wide)["expected"]
    assert_allclose(table["expected"], sum(parts) / 2, rtol=1e-6)


def test_weights_count_as_copies(data):
    few = data[data["item"] < "q4"]
    copies = few.loc[few.index.repeat(few["w"])]
    copies = copies.assign(id=copies["id"] * 10 + copies.groupby(level=0).cumcount().to_numpy())
    formula = "y ~ 0 + item + g + (1|id)"
    weighted, expanded = gi.irt(formula, few, person_weights="w"), gi.irt(formula, copies)
    for member in ("patterns", "score_table", "reliability"):
        assert_allclose(getattr(weighted, member)(), getattr(expanded, member)(), atol=1e-4)


@pytest.mark.parametrize("kind", ["smooth", "histogram"])
def test_an_estimated_density_is_the_prior(kind, data):
    fit = gi.irt("y ~ 0 + item + (1|id)", data, density=kind)
    pattern, table = [1] * 7 + [0] * 3, fit.density()
    joint = fit.likelihood(pattern, table["theta"]).to_numpy() * table["weight"]
    mean = np.average(table["theta"], weights=joint)
    draws = fit.plausible_values([pattern] * 2000, 1, seed=1)["pv1"]
    assert draws.mean() == pytest.approx(mean, abs=0.05)
    assert draws.var() == pytest.approx(np.cov(table["theta"], aweights=joint, ddof=0), rel=0.1)
    assert fit.score_table()["theta"][7] == pytest.approx(mean, abs=1e-5)
    if kind == "smooth":
        near = slice(joint.argmax() - 1, joint.argmax() + 2)
        square, linear, _ = np.polyfit(table["theta"][near], np.log(joint[near]), 2)
        best = -linear / square / 2
        assert fit.scores(pattern, "MAP")["theta"].item() == pytest.approx(best, abs=2e-3)
    else:
        with pytest.raises(gi.GlmmirtError, match=r"MAP is not defined.*histogram"):
            fit.scores(method="MAP")


def test_ml_with_cross_loadings_is_infinite_or_a_maximum(fitted, data):
    fit = fitted("cross")
    theta = fit.scores(method="ML")[["f1", "f2"]].to_numpy()
    y = data.pivot(index="id", columns="item", values="y2").to_numpy()
    assert (theta[y.all(1)] == np.inf).all()
    finite, items = np.isfinite(theta).all(1), fit.bank().item_params("slope-intercept")
    residual = y[finite] - fit.probability(theta[finite]).to_numpy()
    assert finite.sum() > 200
    assert_allclose(residual @ items[["slope1", "slope2"]].to_numpy(), 0, atol=1e-5)


def test_traits_that_need_a_prior_have_no_ml(fitted):
    with pytest.raises(gi.GlmmirtError, match=r"ML score is not defined.*apart"):
        fitted("testlet").scores(method="ML")


def school_analysis(theta, x):
    """The slope and the school variance, with their errors, for schools x pupils."""
    schools, pupils = theta.shape
    within_x, within = x - x.mean(1, keepdims=True), theta - theta.mean(1, keepdims=True)
    slope = (within_x * within).sum() / (within_x**2).sum()
    residual = ((within - slope * within_x) ** 2).sum() / (schools * (pupils - 1) - 1)
    of_means = (theta - slope * x).mean(1).var(ddof=1)
    errors = np.sqrt(residual / (within_x**2).sum()), of_means * np.sqrt(2 / (schools - 1))
    return (slope, of_means - residual / pupils), errors


def schools_of(seed, schools=150, pupils=12, items=6):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(schools, pupils))
    theta = 0.5 * x + rng.normal(0, 0.6, (schools, 1)) + rng.normal(size=x.shape)
    person, item = np.indices((x.size, items)).reshape(2, -1)
    chance = special.expit(theta.ravel()[person] - np.linspace(-1, 1, items)[item])
    columns = {"id": person, "school": person // pupils, "x": x.ravel()[person], "item": item}
    return pd.DataFrame(columns).assign(y=1 * (rng.random(person.size) < chance)), x


def test_plausible_values_recover_the_regression_and_the_school_variance():
    data, x = schools_of(1)
    fit = gi.irt("y ~ 0 + item + x + (1|school/id)", data)
    draws, scores = fit.plausible_values(n=20, seed=1).to_numpy(), fit.scores()
    results = [school_analysis(draw.reshape(x.shape), x) for draw in draws.T]
    pooled = gi.pool(*zip(*results, strict=True))
    assert (pooled["lower"] < [0.5, 0.36]).all()
    assert (pooled["upper"] > [0.5, 0.36]).all()
    fitted = fit.fixef().iloc[-1], fit.varcorr()["school"].iloc[0, 0]
    assert_allclose(pooled["estimate"], fitted, atol=0.025)

    standardised = (draws - scores[["theta"]].to_numpy()) / scores[["se"]].to_numpy()
    assert stats.kstest(standardised.ravel(), "norm").statistic < 0.015
    # Pupils' draws move together only if they share the draw of their school's effect.
    together = standardised.reshape(*x.shape, -1).mean(1).var() * x.shape[1]
    assert together > 1.25


def test_two_traits_that_correlate_perfectly_have_the_modes_of_one():
    data = gi.datasets.simulated_exam(300, 8).assign(half=lambda d: d["item"].isin(["q1", "q2"]))
    one = gi.irt("resp ~ 0 + item + (1|id)", data, fixed={"sd(id)": 1.5})
    names = "halfFALSE", "halfTRUE"
    fixed = {f"sd(id: {name})": 1.5 for name in names} | {"cor(id: {}, {})".format(*names): 1}
    two = gi.irt("resp ~ 0 + item + (0 + half|id)", data, fixed=fixed | one.fixef().to_dict())
    modes = two.scores(method="MAP").iloc[:, 0]
    assert np.abs(modes - one.scores(method="MAP")["theta"]).max() < 1e-5


def test_random_asymptotes_without_a_trait_are_refused():
    data = gi.datasets.simulated_exam(200, 6)
    with pytest.raises(gi.GlmmirtError, match="Random slopes and asymptotes need"):
        gi.irt("resp ~ 0 + item + x; lower ~ 1 + (1|item)", data)


@pytest.mark.filterwarnings("ignore::glmmirt.GlmmirtWarning")
def test_the_units_of_a_random_slope_leave_modes_alone():
    rng, (person, row) = np.random.default_rng(0), np.divmod(np.arange(300 * 12), 12)
    u, time = rng.normal(size=(2, 300))[:, person], row // 3 - 1.5
    y = 1 * (u[0] + 0.7 * u[1] * time > rng.logistic(size=row.size))
    data = pd.DataFrame({"id": person, "item": row % 3, "y": y})
    fits = (gi.irt("y ~ 0 + item + (1 + t|id)", data.assign(t=time * k)) for k in (1, 1e5))
    plain, scaled = (fit.scores(method="MAP").iloc[:, 0] for fit in fits)
    assert np.abs(plain - scaled).max() < 1e-6
