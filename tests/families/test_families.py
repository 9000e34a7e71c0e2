"""Each family against SciPy's distributions, and its derivatives against differences."""

from itertools import combinations_with_replacement

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from glmmirt.families import ABSENT, Family
from glmmirt.families.ordinal import threshold_constants

CDF = {"logit": stats.logistic.cdf, "probit": stats.norm.cdf, "cloglog": stats.gumbel_l.cdf}
FAMILIES = [
    *(Family(("binomial",), link, asymptotes) for link in CDF for asymptotes in (False, True)),
    *(Family(("cumulative",), link, thresholds=3) for link in CDF),
    Family(("adjacent",), "logit", thresholds=3),
    Family(("poisson",), "log"),
    Family(("binomial", "cumulative", "adjacent"), "logit", True, 3),
]
each_family = pytest.mark.parametrize("family", FAMILIES, ids=str)


def point(family, rows=60):
    rng = np.random.default_rng(1)
    x = [rng.normal(size=rows)]
    x += [rng.uniform(0.05, 0.3, rows), rng.uniform(0.7, 0.95, rows)] * family.asymptotes
    x += list(np.cumsum(rng.uniform(0.3, 1, (family.thresholds, rows)), axis=0) - 1.5)
    x += [np.arange(rows) % len(family.kinds) * 1.0] * (len(family.kinds) > 1)
    return family.draw(x, rng).astype(float), x


def difference(function, x, c, h=1e-6):
    up, down = ([v + s * (k == c) for k, v in enumerate(x)] for s in (h, -h))
    return (function(up) - function(down)) / (2 * h)


@each_family
def test_derivatives_match_differences(family):
    y, x = point(family)
    at, channels = family.at(y, x), range(len(x) - (len(family.kinds) > 1))
    for c in channels:
        score = difference(lambda x: family.at(y, x).log_prob, x, c)
        slope = difference(lambda x: family.at(y, x).metric(0, 0), x, c)
        assert_allclose(at.score(c), score, atol=1e-6, rtol=1e-6)
        assert_allclose(at.weight_slope(c), slope, atol=1e-6, rtol=1e-6)
    for c, d in combinations_with_replacement(channels, 2):
        second = difference(lambda x, c=c: family.at(y, x).score(c), x, d)
        assert_allclose(at.curvature(c, d), -second, atol=1e-6, rtol=1e-6)


@each_family
def test_far_tails_stay_finite(family):
    y, x = point(family)
    x[0] = np.resize([-700.0, -40, 40, 700], y.size)
    at = family.at(y, x)
    for value in (at.log_prob, at.score(0), at.curvature(0, 0), at.weight_slope(0)):
        assert np.isfinite(value).all()


@pytest.mark.parametrize(
    ("link", "reference"),
    [("logit", stats.logistic), ("probit", stats.norm), ("cloglog", stats.gumbel_l)],
)
def test_log_probabilities_keep_their_digits_in_the_tails(link, reference):
    eta, family = np.array([-200.0, -35, -5, 0, 3, 10]), Family(("binomial",), link)
    assert_allclose(family.at(np.ones(6), [eta]).log_prob, reference.logcdf(eta), atol=1e-14)
    assert_allclose(family.at(np.zeros(6), [eta]).log_prob, reference.logsf(eta), atol=1e-13)


@pytest.mark.parametrize("link", CDF)
def test_probabilities_follow_their_equations(link):
    _, (eta, lower, upper) = point(family := Family(("binomial",), link, True))
    success = family.probabilities([eta, lower, upper])[1]
    assert_allclose(success, lower + (upper - lower) * CDF[link](eta))
    _, (eta, *tau) = point(family := Family(("cumulative",), link, thresholds=3))
    assert_allclose(family.probabilities([eta, *tau]).cumsum(0)[:-1], CDF[link](tau - eta))


def test_adjacent_log_odds():
    _, (eta, *tau) = point(family := Family(("adjacent",), "logit", thresholds=3))
    assert_allclose(np.diff(np.log(family.probabilities([eta, *tau])), axis=0), eta - tau)


@pytest.mark.parametrize("kind", ["cumulative", "adjacent"])
def test_unused_categories_have_no_probability(kind):
    tau = threshold_constants(np.array([1, 3, 4]), 5, kind) + np.array([0, -0.5, -0.5, 0.8, 0])
    assert abs(tau[0]) == ABSENT
    p = Family((kind,), "logit", thresholds=5).probabilities([np.array([0.3]), *tau[:, None]])
    assert (p[:, 0] > 0).tolist() == [False, True, False, True, True, False]
    assert_allclose(p.sum(), 1)


@pytest.mark.parametrize("family", [own for own in FAMILIES if not own.counts], ids=str)
def test_all_categories_at_once_equal_one_at_a_time_far_into_the_tails(family):
    x = point(family)[1]
    x[0] = x[0] * (8 if family.link == "logit" else 1.5)
    points, (p, slopes) = family.categories(x), family.curves(x)
    exact = np.exp([own.log_prob for own in points])
    assert_allclose(p, exact, rtol=1e-9)
    assert_allclose(slopes(), exact * [own.score(0) for own in points], rtol=1e-7, atol=1e-15)
    k = np.arange(len(p))[:, None]
    mean = (k * exact).sum(0)
    central = [(exact * (k - mean) ** power).sum(0) for power in (2, 4)]
    assert_allclose([family.mean(x), *family.moments(x)], [mean, mean, *central], atol=1e-12)


@each_family
def test_draws_have_the_stated_moments_and_information(family):
    x = [np.repeat(v[:3], 20_000) for v in point(family)[1]]
    y = family.draw(x, np.random.default_rng(2)).astype(float)
    squared_score = family.at(y, x).score(0) ** 2
    mean, variance, _ = family.moments(x)
    for drawn, stated in [
        (y, mean),
        ((y - mean) ** 2, variance),
        (squared_score, family.information(x)),
    ]:
        assert_allclose(drawn.reshape(3, -1).mean(1), stated[::20_000], rtol=0.08, atol=0.005)
