"""Scores from banks, against mirt and against searches and sums over fine grids."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import glmmirt as gi
from glmmirt.measurement.summed import summed_scores

METHODS = ["EAP", "MAP", "ML", "WLE"]
FIVE = pd.DataFrame({"b": [-1.9, -0.6, -0.25, 0.3, 0.45]})
GUESSING = pd.DataFrame(
    {"a": [2.5, 0.6, 3, 3, 2.5, 1], "b": [-1.5, -1, 1.5, 1.7, 2, 0], "c": 0.2, "d": 1.0}
)
ORDINAL = pd.DataFrame({"a": [1, 2.2, -0.7], "b1": [-1, 0, 1], "b2": [1, 0.4, -0.5]})
BANKS = {
    "3pl": lambda: gi.ItemBank(GUESSING),
    "4pl": lambda: gi.ItemBank(GUESSING.assign(d=0.93), mean=0.5, covariance=2),
    "probit": lambda: gi.ItemBank(GUESSING[["a", "b"]], "probit"),
    "cloglog": lambda: gi.ItemBank(GUESSING[["a", "b"]].assign(a=0.7), "cloglog"),
    "graded": lambda: gi.ItemBank(ORDINAL, family="cumulative"),
    "partial": lambda: gi.ItemBank(ORDINAL, family="adjacent"),
}


def every_pattern(bank):
    return np.array(list(itertools.product(range(2 + (len(bank) == 3)), repeat=len(bank))))


def curves(bank, theta):
    """Abilities x items x categories."""
    p = bank.probability(theta).to_numpy()
    return p.reshape(len(p), 3, 3) if len(bank) == 3 else np.stack([1 - p, p], axis=2)


def two_traits(slopes, intercepts, **more):
    table = pd.DataFrame(slopes, columns=["a1", "a2"]).assign(d=intercepts, **more)
    return gi.ItemBank.from_mirt(table, covariance=[[1, 0.5], [0.5, 1.5]])


@pytest.mark.parametrize("case", ["hci_rasch", "hci_2pl", "hci_3pl_fixed", "anxiety_graded"])
def test_mirts_scores(case, reference, shared):
    known = reference("irt")[case]
    table = pd.DataFrame(known["items"]).set_index("_row")
    bank = gi.ItemBank.from_mirt(table, covariance=np.ravel(known["cov"])[0])
    data = shared(known["data"])
    y = data[table.index] - 1 if case == "anxiety_graded" else data.iloc[:, :20]
    for method in METHODS[: 3 if case == "hci_3pl_fixed" else 4]:
        expected = pd.DataFrame(known["first_scores"][method]).replace("NA", np.nan).astype(float)
        found = bank.scores(y.to_numpy()[:10], method)
        assert_allclose(found["theta"], expected[0], atol=1e-3)
        if method in ("EAP", "MAP") or (method == "ML" and case in ("hci_rasch", "hci_2pl")):
            assert_allclose(found["se"].replace(np.inf, np.nan), expected[1], rtol=5e-3)


@pytest.mark.parametrize("case", ["hci_rasch", "hci_2pl"])
def test_mirts_marginal_reliability(case, reference):
    known = reference("irt")[case]
    table = pd.DataFrame(known["items"]).set_index("_row")
    bank = gi.ItemBank.from_mirt(table, covariance=np.ravel(known["cov"])[0])
    expected = 0.709 if case == "hci_rasch" else known["marginal_reliability"]
    assert bank.reliability()["marginal"] == pytest.approx(expected, abs=5e-4)


def test_the_worked_pattern():
    bank, pattern = gi.ItemBank(FIVE), [1, 1, 0, 0, 0]
    assert_allclose(bank.likelihood(pattern, [0, -1]), [0.0863, 0.1233], atol=5e-5)
    assert bank.scores(pattern, "ml")["theta"].item() == pytest.approx(-0.838, abs=5e-4)


@pytest.mark.parametrize("name", BANKS)
def test_every_pattern_reaches_its_highest_mode(name):
    bank, grid, h = BANKS[name](), np.linspace(-12, 12, 12001), 0.002
    y, p = every_pattern(bank), curves(bank, grid).clip(1e-300)
    if name == "probit":  # 1 - p has no digits left in these tails
        eta = GUESSING["a"].to_numpy() * (grid[:, None] - GUESSING["b"].to_numpy())
        p = special.ndtr(eta[..., None] * [-1, 1]).clip(1e-300)
    loglik = np.log(p)[:, np.arange(len(bank)), y].sum(2).T
    joint = loglik + stats.norm.logpdf(grid, bank.mean[0], bank.covariance[0, 0] ** 0.5)
    weights = special.softmax(joint, axis=1)
    mean = weights @ grid
    assert_allclose(bank.scores(y)["theta"], mean, atol=1e-6)
    assert_allclose(bank.scores(y)["se"], np.sqrt(weights @ grid**2 - mean**2), atol=1e-6)

    found, best, each = bank.scores(y, "MAP"), joint.argmax(1), np.arange(len(y))
    assert_allclose(found["theta"], grid[best], atol=h)
    bend = -np.diff(joint, 2)[each, best - 1] / h**2
    assert_allclose(found["se"], bend**-0.5, rtol=1e-2)

    found = bank.scores(y, "ML")
    finite = np.isfinite(found["theta"].to_numpy())
    assert_allclose(found["theta"][finite], grid[loglik.argmax(1)][finite], atol=h)
    limit = np.where(found["theta"] > 0, loglik[:, -1], loglik[:, 0])
    assert (limit > loglik.max(1) - 1e-9)[~finite].all()
    information = bank.information(found["theta"][finite]).sum(axis=1)
    assert_allclose(found["se"][finite], information**-0.5, rtol=1e-6)

    first = np.gradient(p, h, axis=0)
    information = (first**2 / p.clip(1e-12)).sum((1, 2))
    skew = (first * np.gradient(first, h, axis=0) / p.clip(1e-12)).sum((1, 2))
    inner = (information > 1e-4) & (np.abs(grid) < 11)
    weight = skew[inner] / information[inner] / 2
    weighted = loglik[:, inner] + (weight.cumsum() - weight / 2) * h
    assert_allclose(bank.scores(y, "WLE")["theta"], grid[inner][weighted.argmax(1)], atol=h)


@pytest.mark.parametrize("method", METHODS)
def test_3000_items_with_perfect_and_empty_patterns(method):
    rng = np.random.default_rng(1)
    a, b, theta = rng.uniform(0.5, 2.5, 3000), rng.normal(size=3000), np.array([-2, 0.3, 2.5])
    y = rng.random((3, 3000)) < special.expit(a * (theta[:, None] - b))
    y = np.r_[y, np.array([[0.0], [1], [np.nan]]).repeat(3000, 1)]
    found = gi.ItemBank(pd.DataFrame({"a": a, "b": b})).scores(y, method)
    assert (np.abs(found["theta"][:3] - theta) < 3 * found["se"][:3]).all()
    assert (found["se"][:3] < 0.08).all()
    assert np.isinf(found["theta"][3:5]).tolist() == [method == "ML"] * 2
    assert found["theta"][3] < -5 < 5 < found["theta"][4]
    assert_allclose(found.iloc[5, :2], [0, 1] if method in ("EAP", "MAP") else np.nan, atol=1e-7)
    if method == "EAP":
        grid = np.linspace(4, 12, 401)
        joint = special.log_expit(a * (grid[:, None] - b)).sum(1) - grid**2 / 2
        assert found["theta"][4] == pytest.approx(special.softmax(joint) @ grid, abs=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_a_batch_without_answers_and_a_prior_without_variance(method):
    prior = method in ("EAP", "MAP")
    empty = gi.ItemBank(FIVE, mean=1).scores([None] * 5, method)
    assert_allclose(empty["theta"], 1 if prior else np.nan)
    found = gi.ItemBank(FIVE, mean=1, covariance=0).scores([1, 1, 0, 0, 0], method)
    assert found["theta"].item() == (pytest.approx(1) if prior else pytest.approx(-0.8, abs=0.1))


def test_counts():
    bank = gi.ItemBank(pd.DataFrame({"b": [0.0, -1.0]}), family="poisson")
    y, rate = np.array([[0, 0], [2, 3], [400, 900]]), 1 + np.e
    assert_allclose(bank.scores(y, "WLE")["theta"], np.log((y.sum(1) + 0.5) / rate), atol=1e-7)
    assert_allclose(bank.scores(y, "ML")["theta"], [-np.inf, *np.log(y[1:].sum(1) / rate)])
    assert_allclose(bank.likelihood([2, 3], 0), stats.poisson.pmf([2, 3], [1, np.e]).prod())
    with pytest.raises(gi.GlmmirtError, match=r"score table.*counts"):
        bank.score_table()


@pytest.mark.parametrize("method", ["ML", "WLE"])
def test_traits_with_their_own_items_are_scored_as_if_alone(method):
    a, d = np.array([1, 2, 0.5, 1.5, 1]), np.array([0, 1, -1, 0.5, -0.3])
    bank = two_traits(np.c_[a, a] * np.eye(2)[[0, 0, 0, 1, 1]], d)
    y = np.array(list(itertools.product([0, 1, np.nan], repeat=5)))
    found = bank.scores(y, method)
    for trait, own in zip(bank.traits, [slice(3), slice(3, 5)], strict=True):
        alone = gi.ItemBank(pd.DataFrame({"a": a[own], "b": -d[own] / a[own]}))
        expected = alone.scores(y[:, own], method)
        assert_allclose(found[[trait, f"{trait}_se"]], expected[["theta", "se"]], atol=1e-5)


def test_the_mode_and_posterior_of_two_traits():
    slopes = np.array([[2, 0], [1, 1], [0.3, 2], [2.5, 0.5], [1, -1]])
    bank, y = two_traits(slopes, [1, 0, -1, -3, 0], g=0.2), [0, 1, 1, 1, 0]
    best = optimize.minimize(lambda t: -bank.posterior(y, t, log=True).item(), [0, 0], tol=1e-6)
    assert_allclose(bank.scores(y, "MAP")[bank.traits].iloc[0], best.x, atol=1e-4)
    grid = np.array(list(itertools.product(np.arange(-7, 7, 0.2), repeat=2)))
    mass = bank.posterior(y, grid).to_numpy() * 0.04
    assert mass.sum() == pytest.approx(1, abs=1e-5)
    assert_allclose(mass @ grid, bank.scores(y)[bank.traits].iloc[0], atol=1e-4)
    draws = bank.plausible_values([y] * 3000, 2, seed=1).to_numpy().reshape(-1, 2, 2)
    assert_allclose(
        np.cov(np.hstack(list(draws))), np.cov(grid.T, aweights=mass, ddof=0), atol=0.05
    )


def test_summed_scores_of_equal_items_are_binomial():
    p = np.array([0.2, 0.7])
    found = summed_scores(np.array([1 - p, p])[:, None].repeat(9, 1))
    assert_allclose(found, stats.binom.pmf(np.arange(10)[:, None], 9, p))


@pytest.mark.parametrize("name", ["4pl", "graded"])
def test_tables_of_patterns_and_totals(name):
    bank, grid = BANKS[name](), np.linspace(-12, 12, 601)
    y = every_pattern(bank)
    prior = stats.norm.pdf(grid, bank.mean[0], bank.covariance[0, 0] ** 0.5) * 0.04
    joint = curves(bank, grid)[:, np.arange(len(bank)), y].prod(2).T * prior
    table = bank.patterns(np.r_[y, y[:3]])
    assert table.index.tolist() == list(map(tuple, y))
    assert table["observed"].tolist() == [2] * 3 + [1] * (len(y) - 3)
    assert_allclose(table["expected"], joint.sum(1) * (len(y) + 3), rtol=1e-6)
    assert_allclose(table["theta"], joint @ grid / joint.sum(1), atol=1e-6)
    assert_allclose(bank.posterior(y[5], grid) * 0.04, joint[5] / joint[5].sum(), atol=1e-8)

    by_total, table = pd.DataFrame(joint).groupby(y.sum(1)).sum().to_numpy(), bank.score_table()
    mean = by_total @ grid / by_total.sum(1)
    assert_allclose(table["probability"], by_total.sum(1), rtol=1e-6)
    assert_allclose(table["theta"], mean, atol=1e-6)
    assert_allclose(table["se"] ** 2, by_total @ grid**2 / by_total.sum(1) - mean**2, atol=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_a_rasch_total_stands_for_its_patterns(method):
    bank, y = gi.ItemBank(FIVE, covariance=2), np.tri(6, 5, -1)
    columns = ["theta", "se"]
    assert_allclose(bank.score_table(method)[columns], bank.scores(y, method)[columns], atol=1e-6)


def test_patterns_are_expected_among_those_who_took_the_same_items():
    table = gi.ItemBank(FIVE[:2]).patterns([[0, None], [1, None], [1, None], [None, None], [1, 1]])
    assert table["observed"].tolist() == [1, 1, 2, 1]
    assert_allclose([table["expected"].iloc[0], table["expected"].iloc[1:3].sum()], [1, 3])


def test_totals_and_empirical_reliability():
    bank = gi.ItemBank(GUESSING[["a", "b"]])
    y = np.random.default_rng(2).integers(0, 2, (50, 6))
    table = bank.total_scores(np.r_[y, np.full((1, 6), np.nan)])
    assert_allclose(table["t"], [*50 + 10 * stats.zscore(y.sum(1), ddof=1), np.nan])
    assert_allclose(table["percentile"][:50], 2 * (stats.rankdata(y.sum(1)) - 0.5))
    assert table.attrs["correlation"]["theta"] == pytest.approx(table["total"].corr(table["theta"]))
    for method in ("EAP", "WLE"):
        found = bank.scores(y, method)
        v, e = found["theta"].var(), (found["se"] ** 2).mean()
        expected = v / (v + e) if method == "EAP" else 1 - e / v
        assert bank.reliability(y, method)["empirical"] == pytest.approx(expected)


@pytest.mark.parametrize("dims", [2, 3])
def test_independent_traits_have_their_own_reliabilities(dims):
    slopes = pd.DataFrame(np.eye(dims).repeat(5, 0), columns=["a1", "a2", "a3"][:dims])
    bank = gi.ItemBank.from_mirt(slopes.assign(d=np.tile(-FIVE["b"], dims)), covariance=2)
    assert_allclose(bank.reliability(), gi.ItemBank(FIVE, covariance=2).reliability().item(), 1e-4)


def test_the_resampled_error_is_that_over_all_patterns():
    bank, y = gi.ItemBank(FIVE), np.array(list(itertools.product([0, 1], repeat=5)))
    found = bank.resampled_scores([[1, 1, 0, 0, 0]] * 400, resamples=30, seed=1)
    p = bank.probability(found["theta"][0]).to_numpy()
    chance, theta = np.where(y, p, 1 - p).prod(1), bank.scores(y, "WLE")["theta"]
    assert (found["resampled_se"] ** 2).mean() == pytest.approx(
        np.cov(theta, aweights=chance, ddof=0), rel=0.04
    )
    assert found["bias"].mean() == pytest.approx(chance @ theta - found["theta"][0], abs=0.03)


def test_plausible_values_follow_a_posterior_with_two_modes():
    bank, y, grid = gi.ItemBank(GUESSING, covariance=3), [0, 1, 1, 1, 0, 1], np.arange(-9, 9, 0.01)
    draws = bank.plausible_values([y] * 4000, 2, seed=3)
    cdf = bank.posterior(y, grid).cumsum() * 0.01
    assert stats.kstest(draws["pv1"], lambda t: np.interp(t, grid + 0.005, cdf)).pvalue > 0.01
    assert abs(draws["pv1"].corr(draws["pv2"])) < 0.05


def test_rubins_rules():
    q = pd.DataFrame({"x": [1.0, 1.4, 0.9, 1.1], "same": 2.0})
    found = gi.pool(q, q[["same", "x"]] * 0 + [0.1, 0.3])
    between = 1.25 * q["x"].var()
    df = 3 * (1 + 0.09 / between) ** 2
    assert_allclose(found.loc["x", ["estimate", "se", "df"]], [1.1, (0.09 + between) ** 0.5, df])
    assert_allclose(found.loc["same", ["se", "df", "upper", "fmi"]], [0.1, np.inf, 2.196, 0], 1e-4)
    observed = 21 / 23 * 20 * 0.09 / (0.09 + between)
    small = gi.pool(q["x"].tolist(), [0.3] * 4, df=20)
    assert small["df"].item() == pytest.approx(1 / (1 / df + 1 / observed))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda bank: gi.pool([1], [1]), "at least 2"),
        (lambda bank: gi.pool([1, 2]), "Give se="),
        (lambda bank: gi.pool([1, 2], [1, 2, 3]), "same analyses"),
        (lambda bank: gi.pool([1, "a"], [1, 2]), "finite"),
        (lambda bank: gi.pool([1, 2], [1, -1]), "positive"),
        (lambda bank: bank.score_table("ML"), "different likelihoods"),
        (lambda bank: bank.plausible_values([1] * 6, 0), "n must"),
        (lambda bank: bank.plausible_values([1] * 6, seed="a"), "seed"),
        (lambda bank: bank.likelihood([[1] * 6] * 2, 0), "one pattern"),
        (lambda bank: bank.patterns(), "no responses"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(gi.GlmmirtError, match=message):
        call(BANKS["3pl"]())
