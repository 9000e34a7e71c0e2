"""What is read from draws, against direct sums over draws that are made up around a maximum."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import glmmirt as gi
from glmmirt.estimators.draws import Draws
from glmmirt.results.fit import Fit
from glmmirt.results.posterior import arviz
from glmmirt.results.solution import Solution

pytest.importorskip("xarray")

RASCH = "resp ~ 0 + item + (1|id)"
NODES = np.linspace(-9, 9, 181)
WEIGHTS = stats.norm.pdf(NODES) / stats.norm.pdf(NODES).sum()


def changed(fit, **changes):
    solution = fit._solution
    return Fit(Solution(solution.compiled, replace(solution.estimate, **changes)))


def drawn(fit, length=50, spread=0.5):
    """The fit with two chains of normal draws around its estimates."""
    solution, rng = fit._solution, np.random.default_rng(1)
    estimate = solution.estimate
    x = rng.multivariate_normal(estimate.x, spread**2 * estimate.covariance, (2, length))
    effects = solution.modes.of(estimate.path.outer)
    effects = effects + 0.1 * rng.normal(size=(2, length, effects.size))
    diverging = np.zeros((2, length), bool)
    diverging[1, :3] = True
    record = Draws(x, effects, diverging, 0.0, ("sd ~ something",))
    return changed(fit, x=x.mean((0, 1)), detail=record)


def flat(fit):
    posterior = fit.draws().posterior
    return {name: np.concatenate(posterior[name].to_numpy()) for name in posterior}


def wide(data):
    table = data.pivot(index="id", columns="item", values="resp")
    return table.loc[data.id.unique(), data.item.unique()].to_numpy(float)


def by_grid(y, slope, intercept, mean=0.0, sd=1.0):
    """Each person's log-likelihood, EAP and variance, for one draw."""
    theta = np.broadcast_to(np.reshape(mean, (-1, 1)) + sd * NODES, (len(y), NODES.size))
    eta = theta[:, :, None] * slope + intercept
    joint = np.exp(np.nansum(special.log_expit((2 * y[:, None] - 1) * eta), 2)) * WEIGHTS
    total = joint.sum(1)
    first = (joint * theta).sum(1) / total
    return np.log(total), first, (joint * theta**2).sum(1) / total - first**2


def assert_scores(table, each, atol=2e-5):
    _, mean, variance = np.moveaxis(each, 1, 0)
    assert_allclose(table.theta, mean.mean(0), atol=atol)
    assert_allclose(table.se, np.sqrt(variance.mean(0) + mean.var(0)), atol=atol)


@pytest.fixture(scope="module")
def exam():
    return gi.datasets.simulated_exam(150, 5).sample(frac=0.95, random_state=1)


@pytest.fixture(scope="module")
def regression(exam):
    return drawn(gi.irt("resp ~ 0 + item + x + (1|id)", exam, model="2PL"))


@pytest.fixture(scope="module")
def rasch(exam):
    return drawn(gi.irt(RASCH, exam))


def item_draws(fit, data):
    """Slopes and intercepts, each draws x items in the data's order."""
    draws, items = flat(fit), data.item.unique()
    intercept = np.column_stack([draws[f"item{item}"] for item in items])
    slopes = [draws.get(f"item{item}:theta", np.ones(len(intercept))) for item in items]
    return np.column_stack(slopes), intercept


def test_tidy_agrees_with_arviz(regression):
    table = regression.tidy()
    theirs = arviz().summary(regression.draws(), round_to="none")
    assert not {"z", "p"} & set(table)
    assert list(theirs.index) == list(table.index[table.status == "free"])
    ours = table.loc[theirs.index, ["estimate", "se", "r_hat", "ess_bulk", "ess_tail"]]
    assert_allclose(ours, theirs[["mean", "sd", "r_hat", "ess_bulk", "ess_tail"]])
    assert_allclose(table[["lower", "upper"]], regression.confint())
    assert table.loc["sd(id)", "estimate"] == 1
    draws = pd.DataFrame(flat(regression))
    assert_allclose(regression.vcov().loc[draws.columns, draws.columns], draws.cov())
    assert_allclose(regression.fixef()[draws.columns], draws.mean())


def test_summary(regression):
    for text in (repr(regression), repr(regression.summary()), regression._repr_html_()):
        assert all(word in text for word in ("3 divergences", "R-hat", "97.5%"))
        assert not any(word in text for word in ("AIC", "BIC", "z value"))


def test_items_are_summarised_after_the_transformation(regression, exam):
    slope, intercept = item_draws(regression, exam)
    table, b = regression.item_params(), -intercept / slope
    assert_allclose(table[["a", "b"]].T, [slope.mean(0), b.mean(0)])
    assert_allclose(table[["a_se", "b_se"]].T, [slope.std(0, ddof=1), b.std(0, ddof=1)])
    assert_allclose(regression.confint("b", 0.8).T, np.quantile(b, [0.1, 0.9], axis=0))


def test_variances_are_means_of_squares(rasch):
    sd = flat(rasch)["sd(id)"]
    assert_allclose(rasch.varcorr()["id"], (sd**2).mean())
    assert_allclose(rasch.item_params(standardize=True).a, sd.mean())


def test_asymptotes_keep_their_scales(exam):
    formula = "resp ~ 0 + item + offset(theta); theta ~ (1|id); lower ~ 1"
    fit = drawn(gi.irt(formula, exam, priors={"c": "beta(20, 80)"}))
    c = special.expit(flat(fit)[fit.tidy().query("kind == 'lower'").index[0]])
    assert_allclose(fit.item_params().c, c.mean())
    assert_allclose(fit.confint("c").iloc[0], np.quantile(c, [0.025, 0.975]))


def test_scores_and_logliks_with_a_regression(regression, exam):
    x = exam.groupby("id", sort=False).x.first().to_numpy()
    effect = next(own for name, own in flat(regression).items() if name.endswith("x"))
    draws = list(zip(*item_draws(regression, exam), effect, strict=True))
    each = np.array([by_grid(wide(exam), a, d, beta * x) for a, d, beta in draws])
    assert_scores(regression.scores(), each)
    logliks = regression.draws(log_likelihood=True).log_likelihood["responses"]
    assert list(logliks.person) == list(exam.id.unique())
    assert_allclose(np.concatenate(logliks.to_numpy()), each[:, 0], atol=2e-5)
    new = exam[exam.id.isin(exam.id.unique()[:3])]
    assert_scores(regression.scores(new.assign(id=new.id + 1000)), each[:, :, :3])
    pattern = np.array([[1, 0, 1, 1, 0]])
    each = np.array([by_grid(pattern, a, d) for a, d, _ in draws])
    assert_scores(regression.scores(dict(zip(exam.item.unique(), pattern[0], strict=True))), each)


def test_loo_tells_apart_persons_with_one_total(rasch, exam):
    draws = zip(*item_draws(rasch, exam), flat(rasch)["sd(id)"], strict=True)
    loglik = np.array([by_grid(wide(exam), a, d, sd=sd)[0] for a, d, sd in draws])
    plain = -np.log(np.exp(-loglik).mean(0))  # importance sampling without smoothing
    assert_allclose(rasch.loo().loo_i, plain, atol=2e-3)


def test_random_items(exam):
    fit = drawn(gi.irt("resp ~ 1 + (1|item) + (1|id)", exam), 20)
    draws, items = flat(fit), exam.item.unique()
    effects = fit.draws().posterior["ranef(item: (Intercept))"].sel(item_level=list(items))
    effects = np.concatenate(effects.to_numpy())
    found = fit.ranef(cond_sd=True)["item"].loc[items]
    assert_allclose(found.T, [effects.mean(0), effects.std(0, ddof=1)])
    easiness = effects + draws["(Intercept)"][:, None]
    assert_allclose(
        fit.item_params()[["b", "b_se"]].T, [-easiness.mean(0), easiness.std(0, ddof=1)]
    )
    pairs = zip(easiness, draws["sd(id)"], strict=True)
    each = np.array([by_grid(wide(exam), 1, d, sd=sd) for d, sd in pairs])
    assert_scores(fit.scores(), each)
    logliks = fit.draws(log_likelihood=True).log_likelihood["responses"]
    assert_allclose(np.concatenate(logliks.to_numpy()), each[:, 0], atol=2e-5)
    assert fit.posterior_predictive(100, 1).item_means.p.between(0.05, 0.95).all()


def test_schools(exam):
    data = exam.assign(school=pd.qcut(exam.x, 10, labels=False))
    point = gi.irt("resp ~ 0 + item + (1|school/id)", data)
    assert_allclose(drawn(point, 2, 0).scores(), point.scores(), atol=1e-6)
    fit = drawn(point, 5)
    assert fit.scores().se.mean() > point.scores().se.mean() - 0.02
    assert fit.posterior_predictive(50, 1).item_means.p.between(0.05, 0.95).all()
    with pytest.raises(gi.GlmmirtError, match="school"):
        fit.loo()


def test_predictive_statistics(regression, exam):
    checks, y = regression.posterior_predictive(200, seed=1), wide(exam)
    assert_allclose(checks.item_means.observed, np.nanmean(y, 0))
    assert_allclose(checks.item_means["mean"], np.nanmean(y, 0), atol=0.015)
    assert_allclose(checks.total_scores.observed, np.bincount(np.nansum(y, 1).astype(int)))
    cells = pd.crosstab(y[:, 0], y[:, 2]).to_numpy() + 0.5
    ratio = cells[0, 0] * cells[1, 1] / cells[0, 1] / cells[1, 0]
    assert_allclose(checks.odds_ratios.observed[tuple(exam.item.unique()[[0, 2]])], ratio)
    assert checks.odds_ratios.equals(regression.posterior_predictive(200, seed=1).odds_ratios)
    assert 0.02 < checks.total_scores_p < 0.98
    assert "200 replicates" in repr(checks)


def test_a_copied_item_is_found():
    data = gi.datasets.simulated_exam(300, 8)
    first, second = data.item.unique()[:2]
    data.loc[data.item == second, "resp"] = data.resp[data.item == first].to_numpy()
    ratios = drawn(gi.irt(RASCH, data)).posterior_predictive(100, 1).odds_ratios
    assert ratios.p[first, second] == 0


def test_frequency_weights_are_persons(exam):
    data = exam.assign(n=1 + exam.id % 3)
    copies = pd.concat(
        [data[data.n > k].assign(id=lambda d, k=k: d.id + 1000 * k) for k in range(3)]
    )
    weighted, plain = drawn(gi.irt(RASCH, data, person_weights="n")), drawn(gi.irt(RASCH, copies))
    plain = changed(
        plain, x=weighted._solution.estimate.x, detail=weighted._solution.estimate.detail
    )
    with pytest.warns(gi.GlmmirtWarning, match="Pareto's k"):  # 100 draws are too few
        both = [fit.loo()[["elpd_loo", "se"]].tolist() for fit in (weighted, plain)]
    assert_allclose(*both)
    one, other = (fit.posterior_predictive(300, 1).total_scores for fit in (weighted, plain))
    assert_allclose(one.observed, other.observed)
    assert_allclose(one[["lower", "mean", "upper"]], other[["lower", "mean", "upper"]], atol=5)


def test_ordinal_and_constant_items(exam):
    rng = np.random.default_rng(2)
    graded = exam.assign(resp=exam.resp * rng.integers(1, 3, len(exam)))
    point = gi.irt(RASCH, graded, model="PCM")
    still = drawn(point, 4, 1e-5)
    assert_allclose(still.item_params()[["b1", "b2"]], point.item_params()[["b1", "b2"]], atol=1e-4)
    logliks = still.draws(log_likelihood=True).log_likelihood["responses"]
    assert_allclose(logliks.sum("person"), point.loglik, atol=1e-3)
    assert drawn(point).posterior_predictive(100, 1).item_means.p.between(0.2, 0.8).all()

    easy = exam.item.iloc[0]
    fit = drawn(gi.irt(RASCH, exam.assign(resp=exam.resp.mask(exam.item == easy, 1))), 10)
    assert fit.item_params().b[easy] == -np.inf
    assert fit.confint(f"b[{easy}]").isna().all(axis=None)
    assert np.isfinite(fit.scores([1, 0, 1, 0]).theta).all()
    assert fit.posterior_predictive(10, 1).item_means.p[easy] == 0.5
    assert "infinite" in repr(fit.summary())


def test_refusals(rasch, exam):
    point = gi.irt(RASCH, exam)
    for member in (point.draws, point.loo, point.posterior_predictive):
        with pytest.raises(gi.GlmmirtError, match="method='mml' has none"):
            member()
    with pytest.raises(gi.GlmmirtError, match="needs draws"):
        point.confint(method="quantile")
    wald = [lambda: rasch.wald("sd(id) = 1"), lambda: rasch.confint(method="Wald")]
    for member in (rasch.criteria, rasch.bootstrap, *wald):
        with pytest.raises(gi.GlmmirtError, match="samples the posterior"):
            member()
    with pytest.raises(gi.GlmmirtError, match="nsim"):
        rasch.posterior_predictive(0)


def test_descriptive_parameters_have_no_error(exam):
    point = gi.irt(RASCH, exam)
    covariance = point._solution.estimate.covariance.copy()
    covariance[0], covariance[:, 0] = np.nan, np.nan
    table = changed(point, descriptive=(5,), covariance=covariance).tidy()
    assert table.status.tolist() == ["descriptive", *["free"] * 4, "descriptive"]
    assert_allclose(table.se, point.tidy().se.where(table.status == "free"))
    with pytest.raises(gi.GlmmirtError, match="needs standard errors"):
        changed(point, covariance=np.zeros((6, 6))).confint()


def test_an_estimator_s_abilities_are_the_ml_scores(exam):
    point = gi.irt(RASCH, exam.assign(resp=exam.resp.mask(exam.id == 7)))
    design = point._solution.compiled.design
    ids = design.sample.labels(design.roles.person).to_numpy(float)
    table = changed(point, abilities=(ids, 2 * ids)).scores(method="ML")
    assert_allclose(table.theta, table.index.where(table.index != 7))
    assert_allclose(table.se, 2 * table.theta)


def test_the_sampler_s_draws(exam):
    pytest.importorskip("nutpie")
    fit = gi.irt(RASCH, exam, method="bayes", control={"chains": 2})
    point, table = gi.irt(RASCH, exam), fit.tidy()
    assert (abs(table.estimate - point.tidy().estimate) < 0.3 * table.se).all()
    assert abs(-2 * fit.loo().elpd_loo - point.aic) < 2  # they agree in large samples
    assert "2 x 1,000 after tuning" in repr(fit)
