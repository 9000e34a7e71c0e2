"""Estimated latent distributions: recovery, and their use in scores, predictions and draws."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import glmmirt as gi

RASCH = "resp ~ 0 + item + (1 | id)"
TRUTH = pd.DataFrame({"a": np.tile([1.2, 1.6, 2.0, 2.4], 5), "b": np.linspace(-1.8, 1.8, 20)})
each_kind = pytest.mark.parametrize("kind", ["histogram", "smooth"])


@cache
def simulated(shape):
    rng = np.random.default_rng(3)
    if shape == "skewed":
        theta = rng.gamma(2, size=3000)
    else:
        theta = rng.choice([-2, 2], 3000) + rng.normal(size=3000)
    return gi.simulate(TRUTH, theta=stats.zscore(theta), seed=4)


@cache
def fitted(shape, kind):
    return gi.irt(RASCH, simulated(shape), "2PL", density=kind)


def misses(shape, kind):
    """The root mean square errors of a and b, and the distribution's Wasserstein distance."""
    fit = fitted(shape, kind)
    error, table = fit.item_params()[["a", "b"]].to_numpy() - TRUTH.to_numpy(), fit.density()
    theta = simulated(shape)["true_theta"][::20]
    distance = stats.wasserstein_distance(table["theta"], theta, table["weight"])
    return np.r_[np.sqrt((error**2).mean(0)), distance]


@each_kind
@pytest.mark.parametrize("shape", ["skewed", "bimodal"])
def test_recovery_beats_the_normal(shape, kind):
    assert (misses(shape, kind) < [0.8, 0.9, 0.5] * misses(shape, "normal")).all()


def test_the_histogram_agrees_with_mirts():
    """mirt 1.46 with dentype="EH", standardised. Its bins differ, and have no prior."""
    fit = fitted("skewed", "histogram")
    expected = [[1.3634, -1.5965], [1.5212, -0.0839], [2.5067, 1.8568]]
    assert_allclose(fit.item_params()[["a", "b"]].iloc[[0, 9, 19]], expected, atol=0.03)
    assert fit.loglik == pytest.approx(-26518.296, abs=1)


@pytest.mark.parametrize("kind", ["normal", "smooth"])
def test_the_table_has_the_fits_moments(kind):
    data = gi.datasets.verbagg()
    fit = gi.irt("r2 ~ 0 + item + Gender + (1 | id)", data, density=kind)
    theta, weight, density = fit.density(at={"Gender": "M"}).to_numpy().T
    mean = fit.fixef()["theta~GenderM"]
    assert_allclose([weight.sum(), np.trapezoid(density, theta)], 1, atol=1e-4)
    assert weight @ theta == pytest.approx(mean)
    assert weight @ (theta - mean) ** 2 == pytest.approx(fit.varcorr()["id"].iloc[0, 0])
    assert (f"Density: {kind}, estimated" in repr(fit)) == (kind != "normal")


@each_kind
def test_the_bank_scores_and_draws_with_the_density(kind):
    fit, data = fitted("skewed", kind), simulated("skewed")[:2000]
    assert_allclose(fit.bank().scores(data), fit.scores(data), atol=1e-4)
    theta = gi.simulate(fit.bank(), persons=5000, seed=1)["true_theta"]
    table = fit.density()
    assert stats.skew(theta) == pytest.approx(table["weight"] @ table["theta"] ** 3, abs=0.2)


def test_a_negative_factor_mirrors_the_density():
    data = simulated("skewed")[:10_000]
    solution = gi.irt(RASCH, data, density="smooth")._solution
    parameters = solution.compiled.parameters
    x = solution.estimate.x * np.where(parameters.kinds[parameters.free] == "sd", -1, 1)
    fit = gi.Fit(replace(solution, estimate=replace(solution.estimate, x=x)))
    assert_allclose(fit.density()["weight"], gi.Fit(solution).density()["weight"][::-1])
    assert_allclose(fit.bank().scores(data), fit.scores(), atol=1e-4)


def test_schools_stay_normal_beside_a_skewed_trait():
    data = simulated("skewed")[:3000]
    data = data.assign(school=(data["true_theta"] + data["id"] % 7 > 3).astype(int))
    fixed = {"sd(school)": 1.0, "b": dict(zip(data["item"][:20], TRUTH["b"], strict=True))}
    fit = gi.irt("resp ~ 0 + item + (1 | school/id)", data, density="smooth", fixed=fixed)
    table, sd = fit.density(), np.sqrt(fit.varcorr()["school"].iloc[0, 0])
    z, weight = special.roots_hermitenorm(30)
    eta = fit.fixef().to_numpy()[:20, None, None] + table["theta"].to_numpy()[:, None] + sd * z
    expected = special.expit(eta) @ (weight / weight.sum()) @ table["weight"]
    assert_allclose(fit.predict(type="response", marginal=True)[:20], expected, atol=1e-4)


def test_each_group_is_averaged_over_its_own_spread():
    formula = "r2 ~ 0 + item + Gender + diag(0 + Gender | id)"
    data = gi.datasets.verbagg()
    fit = gi.irt(formula, data, density="smooth")
    predicted = fit.predict(type="response", marginal=True)
    for gender in "FM":
        table, rows = fit.density(at={"Gender": gender}), data["Gender"] == gender
        expected = special.expit(fit.fixef().iloc[0] + table["theta"]) @ table["weight"]
        assert predicted[rows].iloc[0] == pytest.approx(expected, abs=1e-4)


def test_refusals():
    data = gi.datasets.verbagg()
    fit = gi.irt("r2 ~ 0 + item + (0 + mode | id)", data)
    with pytest.raises(gi.GlmmirtError, match=r"theta\[modedo\]"):
        fit.density()
    assert fit.density("theta[modedo]")["weight"].sum() == pytest.approx(1)
    with pytest.raises(gi.GlmmirtError, match="no trait"):
        gi.irt("r2 ~ 0 + item + Anger", data).density()
