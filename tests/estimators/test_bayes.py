"""The sampler, against grid integration, its own priors, and a published posterior."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import glmmirt as gi
from glmmirt.estimators import bayes
from glmmirt.estimators.bayes.densities import kernel
from glmmirt.estimators.bayes.mode import approximate
from glmmirt.estimators.bayes.prior import JointPrior
from glmmirt.estimators.centring import centred
from glmmirt.estimators.paths import Data, accurate_paths, objective_for
from glmmirt.estimators.starts import starting_values
from glmmirt.formula.compiler import compile_model
from glmmirt.formula.request import Request
from glmmirt.progress import Progress
from glmmirt.threads import one_core

pytest.importorskip("nutpie")
pytestmark = pytest.mark.filterwarnings(r"ignore:\s*ArviZ is undergoing:FutureWarning")

BINARY, ORDINAL = "y ~ 0 + item + (1 | id)", "grade ~ 0 + item + (1 | id)"
SHORT = {"draws": 30, "tune": 30, "chains": 1}
PERSONS, ITEMS = 60, 4


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(1)
    person, item = np.divmod(np.arange(PERSONS * ITEMS), ITEMS)
    latent = (
        1.4 * rng.normal(size=PERSONS)[person] + 0.6 * item - 0.5 + rng.logistic(size=item.size)
    )
    columns = {"id": person, "item": np.array(list("pqrs"))[item], "x": person % 3 - 1.0}
    return pd.DataFrame(columns).assign(y=1 * (latent > 0), grade=np.digitize(latent, [-1, 0, 1]))


def compiled(formula, data, **arguments):
    return compile_model(Request(True, formula, method="bayes", **arguments), data)


def fitted(formula, data, **arguments):
    with one_core():
        return bayes.fit(compiled(formula, data, **arguments), Progress(False))


def target_of(model):
    prior = JointPrior(model)
    model = centred(model, prior.centres)
    objective = objective_for(model, next(accurate_paths(model)), Data.of(model))
    return approximate(objective, prior, starting_values(model))[0]


def loglik(data, easiness, slopes):
    """By Gauss-Hermite quadrature, for arrays of ... x items."""
    z, weights = special.roots_hermitenorm(61)
    patterns, counts = np.unique(data.y.to_numpy().reshape(-1, ITEMS), axis=0, return_counts=True)
    eta = easiness[..., None] + slopes[..., None] * z
    given = patterns @ special.log_expit(eta) + (1 - patterns) @ special.log_expit(-eta)
    return np.log(np.exp(given) @ weights / weights.sum()) @ counts


def assert_matches_grid(draws, axes, log_density):
    """The draws' distribution functions, at the edges of the grid's cells."""
    mass = np.exp(log_density - log_density.max())
    mass /= mass.sum()
    for k, (own, axis) in enumerate(zip(draws, axes, strict=True)):
        margin = mass.sum(1 - k)
        mean = margin @ axis
        sd = np.sqrt(margin @ (axis - mean) ** 2)
        assert own.mean() == pytest.approx(mean, abs=0.06 * sd)
        assert own.std() == pytest.approx(sd, rel=0.06)
        edges = axis + (axis[1] - axis[0]) / 2
        assert np.abs((own[:, None] < edges).mean(0) - margin.cumsum()).max() < 0.03


def test_two_parameters_match_grid_integration(data):
    estimate = fitted("y ~ 1 + (1 | id)", data, item="item", control={"chains": 2, "draws": 2000})
    axes = np.linspace(-1, 2, 70), np.arange(0.025, 4, 0.05)
    mean, sd = np.meshgrid(*axes, indexing="ij")
    ones = np.ones(ITEMS)
    density = loglik(data, mean[..., None] * ones, sd[..., None] * ones)
    density += stats.norm.logpdf(mean, 0, 5) + stats.halfnorm.logpdf(sd, 0, 3)
    assert_matches_grid(estimate.detail.x.reshape(-1, 2).T, axes, density)
    assert estimate.converged
    assert estimate.loglik == pytest.approx(loglik(data, *estimate.x[:, None] * ones), abs=1e-3)


def test_priors_are_densities_on_their_named_scales(data):
    fixed = {f"item{k}": 0.3 for k in "qrs"} | {f"item{k}:theta": 1.3 for k in "qrs"}
    fixed |= {"sd(id)": 1.0, "theta~(Intercept)": 0.0}
    priors = {"b[p]": "normal(0, 1)", "log(a[p])": "normal(0, 0.6)"}
    control = {"chains": 2, "draws": 2000}
    estimate = fitted(BINARY, data, model="2PL", fixed=fixed, priors=priors, control=control)
    axes = np.linspace(-2.5, 3.5, 80), np.linspace(-2.5, 2.2, 70)
    b, log_a = np.meshgrid(*axes, indexing="ij")
    first, a = np.arange(ITEMS) == 0, np.exp(log_a)[..., None]
    density = loglik(data, np.where(first, -a * b[..., None], 0.3), np.where(first, a, 1.3))
    density += stats.norm.logpdf(b) + stats.norm.logpdf(log_a, 0, 0.6)
    intercept, slope = estimate.detail.x.reshape(-1, 2).T
    assert_matches_grid([-intercept / slope, np.log(slope)], axes, density)


def test_without_information_the_posterior_is_the_prior(data):
    """Persons of no weight leave the priors of correlated random items, and their Jacobians."""
    estimate = fitted(
        "y ~ 1 + (1 + x | item) + (1 | id)",
        data.assign(w=1e-9),
        person_weights="w",
        priors={"sd": "gamma(8, 10)"},
        control={"chains": 1, "draws": 2500},
    )
    x, effects = estimate.detail.x[0], estimate.detail.effects[0]
    assert x[:, 1:-1].mean(0) == pytest.approx(0.8, abs=0.02)
    assert np.sin(x[:, -1]).var() == pytest.approx(1 / 5, rel=0.1)  # LKJ(2)
    assert effects.var() == pytest.approx(0.72, rel=0.1)


@pytest.mark.parametrize(
    ("formula", "arguments"),
    [
        (BINARY, {"model": "4PL", "priors": {"logit(c)": "normal(-2, 1)"}}),
        (BINARY, {"model": "3PL", "priors": {"c": stats.uniform(0, 0.4), "b": "cauchy(0, 2)"}}),
        (BINARY + " + x", {"model": "2PL", "equal": ["a[p]", "a[q]"], "fixed": {"b[r]": 0}}),
        (ORDINAL, {"model": "GRM", "priors": {"a": stats.weibull_min(2, scale=2)}}),
        (ORDINAL, {"model": "GPCM", "priors": {"b": "student_t(4, 0, 2)"}}),
        ("y ~ 1 + theta + (1 + theta | item); theta ~ (1 | id)", {}),
    ],
)
def test_the_gradient_is_the_density_s(data, formula, arguments):
    target = target_of(compiled(formula, data, **arguments))
    z = np.random.default_rng(0).normal(0, 0.5, target.centre.size)
    slopes = [(target(z + h)[0] - target(z - h)[0]) / 2e-5 for h in 1e-5 * np.eye(z.size)]
    assert target(z)[1] == pytest.approx(slopes, abs=1e-5)


@pytest.mark.parametrize(
    "density",
    [
        *(stats.norm(1, 2), stats.halfnorm(scale=2), stats.lognorm(0.5, 0, 2), stats.t(3, 1, 2)),
        *(stats.cauchy(1, 2), stats.halfcauchy(), stats.gamma(a=3, scale=2), stats.expon(0, 3)),
        *(stats.beta(2, 5), stats.uniform(0, 2)),
    ],
)
def test_kernels_are_scipy_s_densities(data, density):
    x = np.array([0.1, 0.4, 0.9])
    value = kernel(compiled(BINARY, data, priors={"sd": density}).priors[0])(x)[0]
    assert np.diff(value) == pytest.approx(np.diff(density.logpdf(x)))


def test_thresholds_stay_in_order_and_the_trait_points_up(data):
    model = compiled(ORDINAL, data, model="GRM", control=SHORT)
    estimate = bayes.fit(model, Progress(False))
    theta = np.array([model.parameters.theta(x) for x in estimate.detail.x[0]])
    assert all((np.diff(theta[:, own]) > 0).all() for own in model.design.thresholds.members)
    assert theta[:, model.parameters.kinds == "slope"].mean() > 0
    assert "is kept positive" in estimate.notes[-1]


def test_seeds_repeat_and_short_chains_are_reported(data):
    first, again, other = (
        fitted(BINARY, data, control=SHORT | {"seed": seed, "chains": 2}) for seed in (3, 3, 4)
    )
    assert np.array_equal(pickle.loads(pickle.dumps(first.detail)).x, again.detail.x)
    assert not np.array_equal(first.x, other.x)
    assert first.detail.effects.shape == (2, 30, 0)
    assert any("effective sample size" in finding for finding in first.findings)
    assert "Prior: sd(id) ~ halfnormal(3) (default)" in first.notes


def test_a_constant_item_has_a_finite_posterior(data):
    easy = data.assign(y=data.y.where(data.item != "p", 1))
    estimate = fitted(BINARY, easy, priors={"b": "normal(0, 3)"}, control=SHORT)
    assert 3 < estimate.x[0] < 10


@pytest.mark.parametrize(
    ("formula", "arguments"),
    [
        (BINARY + " + x", {}),
        (BINARY + " + x", {"model": "2PL", "priors": {"a": "lognormal(0, 1)"}}),
        (BINARY + " + x", {"model": "2PL", "fixed": {"b[p]": 0}}),
        (BINARY + " + g * x", {"model": "2PL"}),
        (BINARY + " + item:x", {}),
        ("y ~ 1 + x + (1 | id) + (1 | item)", {}),
        (ORDINAL + " + x", {"model": "GRM"}),
        (ORDINAL + " + x", {"model": "RSM"}),
        (ORDINAL + " + item:x", {"model": "GPCM"}),
    ],
)
def test_a_covariate_s_origin_and_unit_leave_its_posterior_alone(data, formula, arguments):
    data = data.assign(g=data.id % 2 == 0, x=data.groupby("id").y.transform("sum") // 2 + data.x)
    found = []
    for unit, origin in [(1, 0), (1, 2000), (1000, 0), (0.001, 2)]:
        model = compiled(formula, data.assign(x=unit * data.x + origin), **arguments)
        target, table = target_of(model), model.parameters
        at = np.flatnonzero([table.names[k].endswith("x") for k in table.free])
        sds = np.linalg.norm(
            target.coordinates.inverse[at] @ target.root[: table.free.size], axis=1
        )
        found.append(unit * np.r_[target.point(0 * target.centre)[0][at], sds])
        assert not target.prior.standard.uncentred
    assert found[1:] == pytest.approx(np.tile(found[0], (3, 1)), rel=0.01, abs=0.005)


def test_draws_are_of_the_model_as_it_is_written(data):
    x = data.x + 2000
    model = compiled(ORDINAL + " + x", data.assign(x=x), model="GRM", control=SHORT)
    estimate = bayes.fit(model, Progress(False))
    objective = objective_for(model, estimate.path, Data.of(model))
    logliks = [
        objective.planned(x, 2).loglik(x)[0] for x in [estimate.x, *estimate.detail.x[0, :5]]
    ]
    assert logliks[0] == pytest.approx(estimate.loglik, abs=1e-2)
    assert min(logliks) > estimate.loglik - 30
    assert any("at the covariates' means (default)" in note for note in estimate.notes)


def test_a_given_prior_stays_on_the_parameter_that_it_names(data):
    priors = {"(Intercept)": "normal(1, 2)"}
    prior = JointPrior(
        compiled("y ~ 1 + x + theta; theta ~ (1 | id)", data.assign(x=data.x + 2000), priors=priors)
    )
    width = prior.precision[1] ** -0.5
    expected = stats.norm.logpdf([3, 1], 1, 2) + stats.norm.logpdf([0.5, 0], 0, width)
    rest = np.ones(prior.precision.size - 2)
    change = prior(np.r_[3, 0.5, rest])[0] - prior(np.r_[1, 0, rest])[0]
    assert change == pytest.approx(expected[0] - expected[1])


def test_a_given_prior_far_from_the_data_is_reported(data):
    far, priors = data.assign(x=data.x + 2000), {"b": "normal(0, 2)"}
    prior = JointPrior(compiled(BINARY + " + x", far, priors=priors))
    assert "Centre it" in next(prior.conflicts(0 * prior.precision, []))


def test_hci_matches_the_published_brms_fit(shared):
    hci, priors = shared("hci_long"), {"sd": "halfnormal(3)"}
    control = {"chains": 2}
    estimate = fitted("rating ~ 1 + (1 | item) + (1 | id)", hci, priors=priors, control=control)
    at = pd.Index(hci.item.unique()).get_indexer([f"Item {k}" for k in (1, 2, 3, 20)])
    easiness = estimate.detail.x[..., :1] + estimate.detail.effects[..., at]
    assert easiness.mean((0, 1)) == pytest.approx([0.960, 1.257, 1.911, 1.080], abs=0.01)
    assert easiness[..., 0].std() == pytest.approx(0.096, abs=0.01)


@pytest.mark.parametrize(
    ("formula", "arguments", "message"),
    [
        (BINARY, {"control": {"draws": 1.5}}, "'draws' must be a whole number"),
        (BINARY, {"control": {"seed": -1}}, "'seed' must be a whole number"),
        (BINARY, {"control": {"target_accept": 1}}, "between 0 and 1"),
        (BINARY, {"priors": {"sd": stats.uniform(-3, 1)}}, "allows no value"),
        (BINARY, {"sampling_weights": "id"}, "sampling design"),
        ("y ~ 0 + item", {}, "persons on a lattice"),
        ("y ~ I(x + 2000) + (1 | id) + (1 | item)", {"model": "2PL"}, "random slopes.*Centre"),
    ],
)
def test_refusals(data, formula, arguments, message):
    with pytest.raises(gi.GlmmirtError, match=message):
        fitted(formula, data, **arguments)


def test_the_default_prior_keeps_a_constant_item_finite(data):
    easy = data.assign(y=data["y"].where(data["item"] != "p", 1))
    b = gi.irt(BINARY, easy, method="bayes", control={"draws": 800}).item_params()["b"]
    assert -15 < b["p"] < -4


def test_chains_that_disagree_are_reported_once(data):
    with pytest.warns(gi.GlmmirtWarning, match="chains disagree"):
        fit = gi.irt(BINARY, data, method="bayes", control={**SHORT, "chains": 4})
    assert sum("R-hat" in text for text in fit.diagnostics) == 1


def test_with_much_data_an_ordinal_regression_is_normal_about_the_maximum():
    rng = np.random.default_rng(2)
    person, item = np.divmod(np.arange(4000 * ITEMS), ITEMS)
    theta = rng.normal(size=4000)[person] + 0.5 * (person % 2)
    latent = (1 + 0.2 * item) * theta + rng.logistic(size=item.size)
    columns = {"id": person, "item": item, "x": person % 2, "grade": np.digitize(latent, [-1, 1])}
    fit = gi.irt(ORDINAL + " + x", pd.DataFrame(columns), "GRM")
    sampled = fit.update(method="bayes", control={"chains": 2}).tidy()
    free = fit.tidy().query("status == 'free'")
    sampled = sampled.loc[free.index]
    assert ((sampled["estimate"] - free["estimate"]).abs() < 0.2 * free["se"]).all()
    assert sampled["se"].to_numpy() == pytest.approx(free["se"].to_numpy(), rel=0.1)
