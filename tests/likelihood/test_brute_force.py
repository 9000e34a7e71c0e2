"""Fitted log-likelihoods against plain sums over very fine nodes, written from the equations."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, log_expit, log_ndtr, logsumexp, softmax

import glmmirt as gi


def rule(points, reach=8):
    z = np.linspace(-reach, reach, points)
    return z, -z * z / 2 - logsumexp(-z * z / 2)


def long(y, **of_persons):
    person, item = np.divmod(np.arange(y.size), y.shape[1])
    columns = {key: value[person] for key, value in of_persons.items()}
    return pd.DataFrame({"id": person, "item": item, "y": y.ravel().astype(int), **columns})


def log_likelihoods(y, eta):
    """Persons x nodes, for binary `y` (persons x items) and `eta` (items x nodes)."""
    flat = eta.reshape(len(eta), -1)
    return (y @ log_expit(flat) + (1 - y) @ log_expit(-flat)).reshape(len(y), *eta.shape[1:])


def responses(rng, eta):
    return (rng.random(eta.shape) < expit(eta)) * 1.0


def test_three_items_with_sd_three():
    rng = np.random.default_rng(1)
    y = responses(rng, rng.normal(0, 3, (2000, 1)) + np.array([-1, 0, 1.5]))
    fit = gi.irt("y ~ 0 + item + (1|id)", long(y))
    sd, (z, log_w) = fit.tidy().loc["sd(id)", "estimate"], rule(4001, 10)
    exact = logsumexp(log_likelihoods(y, fit.fixef().to_numpy()[:, None] + sd * z) + log_w, 1).sum()
    assert fit.loglik == pytest.approx(exact, abs=1e-4)
    assert sd == pytest.approx(3, abs=0.3)


def test_a_very_long_test():
    rng = np.random.default_rng(2)
    a = rng.lognormal(0, 0.25, 1500)
    y = responses(rng, rng.normal(size=(200, 1)) * a + rng.normal(0, 0.7, 1500))
    fit = gi.irt("y ~ 0 + item + (1|id)", long(y), model="2PL")
    items, (z, log_w) = fit.item_params("slope-intercept"), rule(3001)
    eta = items["intercept"].to_numpy()[:, None] + items["slope"].to_numpy()[:, None] * z
    assert fit.loglik == pytest.approx(
        logsumexp(log_likelihoods(y, eta) + log_w, 1).sum(), abs=2e-3
    )
    assert items["slope"].mean() == pytest.approx(a.mean(), rel=0.15)


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_steep_items_and_a_latent_regression(link):
    rng = np.random.default_rng(3)
    x = rng.normal(size=800)
    y = responses(rng, (x + rng.normal(size=800))[:, None] * [5, 4, 1, 2, 3] + [0, 2, -1, 1, -2])
    fit = gi.irt("y ~ 0 + item + x + (1|id)", long(y, x=x), model="2PL", link=link)
    items, (z, log_w) = fit.item_params("slope-intercept"), rule(1001)
    theta = fit.fixef()["theta~x"] * x[:, None, None] + z
    eta = items["intercept"].to_numpy()[:, None] + items["slope"].to_numpy()[:, None] * theta
    joint = {"logit": log_expit, "probit": log_ndtr}[link](eta * (2 * y - 1)[:, :, None]).sum(1)
    assert fit.loglik == pytest.approx(logsumexp(joint + log_w, 1).sum(), abs=1e-3)


def test_persons_in_schools():
    rng = np.random.default_rng(4)
    school, x = np.repeat(np.arange(12), 10), rng.normal(size=120)
    theta = 0.5 * x + rng.normal(0, 0.8, 12)[school] + rng.normal(size=120)
    y = responses(rng, theta[:, None] + np.linspace(-1, 1, 6))
    fit = gi.irt("y ~ 0 + item + x + (1|school/id)", long(y, x=x, school=school))
    estimate, (z, log_w) = fit.tidy()["estimate"], rule(121)
    theta = estimate["sd(school)"] * z[:, None] + estimate["sd(id:school)"] * z
    total = np.zeros((12, z.size))
    for p in range(120):
        eta = estimate.to_numpy()[:6, None, None] + estimate["theta~x"] * x[p] + theta
        total[school[p]] += logsumexp(log_likelihoods(y[[p]], eta)[0] + log_w, 1)
    assert "nested" in fit._solution.estimate.nodes
    assert fit.loglik == pytest.approx(logsumexp(total + log_w, 1).sum(), abs=1e-4)


def test_two_correlated_traits():
    rng = np.random.default_rng(5)
    theta, trait = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], 400), np.arange(8) % 2
    y = responses(rng, 1.3 * theta[:, trait] + np.linspace(-1, 1, 8))
    data = long(y).assign(dim=lambda d: np.array(["u", "v"])[d["item"] % 2])
    fit = gi.irt("y ~ 0 + item + item:theta; theta ~ (0 + dim|id)", data)
    (intercept, slope), (z, log_w) = fit.fixef().to_numpy().reshape(2, 8, 1, 1), rule(101)
    r = fit.varcorr()["id"].iloc[0, 1]
    nodes = np.array(np.broadcast_arrays(z[:, None], r * z[:, None] + np.sqrt(1 - r * r) * z))
    joint = log_likelihoods(y, intercept + slope * nodes[trait]) + log_w[:, None] + log_w
    assert fit.loglik == pytest.approx(logsumexp(joint, (1, 2)).sum(), abs=1e-4)


def test_bifactor_against_the_full_three_dimensional_sum():
    rng = np.random.default_rng(6)
    part, u = np.arange(8) // 4, rng.normal(size=(1500, 3))
    y = responses(rng, u[:, :1] * np.tile([1.6, 0.8], 4) + u[:, 1 + part] * np.tile([0.7, 1.3], 4))
    data = long(y).assign(part=lambda d: np.array(["s", "t"])[d["item"] // 4])
    fit = gi.irt("y ~ 0 + item + item:g + item:s; g ~ (1|id); s ~ diag(0 + part|id)", data)
    (intercept, general, specific), (z, log_w) = (
        fit.fixef().to_numpy().reshape(3, 8, 1),
        rule(35, 6),
    )
    index = np.indices((35,) * 3).reshape(3, -1)
    patterns, counts = np.unique(y, axis=0, return_counts=True)
    eta = intercept + general * z[index[0]] + specific * z[index[1 + part]]
    exact = counts @ logsumexp(log_likelihoods(patterns, eta) + log_w[index].sum(0), 1)
    assert fit.loglik == pytest.approx(exact, abs=1e-3)


def test_a_covariate_that_varies_within_persons_takes_adaptive_quadrature():
    rng = np.random.default_rng(7)
    time = rng.normal(size=(8000, 4))
    y = responses(rng, rng.normal(0, 2, (8000, 1)) + 0.5 * time)
    fit = gi.irt("y ~ time + (1|id)", long(y).assign(time=time.ravel()))
    (intercept, slope, sd), (z, log_w) = fit.tidy()["estimate"], rule(101)
    joint = log_expit(((intercept + slope * time)[:, :, None] + sd * z) * (2 * y - 1)[:, :, None])
    assert "Adaptive" in fit._solution.estimate.nodes
    assert fit.loglik == pytest.approx(logsumexp(joint.sum(1) + log_w, 1).sum(), abs=1e-3)


def test_many_adaptive_nodes_agree_with_the_lattice_for_vector_effects(small):
    formula = "y ~ 0 + item + (0 + dim|id)"
    assert gi.glmer(formula, small, nAGQ=15).loglik == pytest.approx(
        gi.irt(formula, small).loglik, abs=1e-4
    )


@pytest.mark.parametrize("formula", ["y ~ 0 + item + x + (1|id)", "y ~ 0 + item + (1|school/id)"])
def test_a_person_variance_of_zero_is_reached(formula):
    """The lattice measures means in the person's SDs, so it must hand over as that vanishes."""
    rng = np.random.default_rng(8)
    school, x = np.repeat(np.arange(20), 10), rng.normal(size=200)
    # Answers that compensate one another leave less spread than chance would.
    mean = x if "x" in formula else rng.normal(size=20)[school]
    y = (rng.random((200, 1)) + np.arange(6) / 6) % 1 < expit(mean)[:, None]
    data = long(y, x=x, school=school)
    fit = gi.irt(formula, data)
    assert fit.converged
    assert fit.tidy().filter(like="sd(id", axis=0)["estimate"].item() == 0
    without = "y ~ 0 + factor(item) + " + ("x" if "x" in formula else "(1|school)")
    assert fit.loglik == pytest.approx(gi.glmer(without, data, nAGQ=25).loglik, abs=1e-3)


def test_large_counts_take_adaptive_nodes_and_agree_with_a_fine_grid():
    rng, (person, item) = np.random.default_rng(0), np.divmod(np.arange(240), 4)
    y = rng.poisson(2000 * np.exp(0.6 * rng.normal(size=60)[person] + item / 5))
    data = pd.DataFrame({"id": person, "item": item, "y": y})
    fit = gi.irt("y ~ 0 + item + (1|id)", data, family="poisson")
    assert "Adaptive" in str(fit.summary())
    theta, sd = np.arange(-3, 3, 0.002), fit.varcorr()["id"].iloc[0, 0] ** 0.5
    rows = stats.poisson.logpmf(y[:, None], np.exp(fit.fixef().to_numpy()[item, None] + theta))
    joint = rows.reshape(60, 4, -1).sum(1) + stats.norm.logpdf(theta, 0, sd) + np.log(0.002)
    assert fit.loglik == pytest.approx(logsumexp(joint, 1).sum(), abs=1e-4)
    means = softmax(joint, 1) @ theta
    assert fit.scores()["theta"].to_numpy() == pytest.approx(means, abs=1e-6)
