"""Mantel-Haenszel statistics against statsmodels, and a textbook identity."""

import numpy as np
import pytest
from statsmodels.stats.contingency_tables import StratifiedTable

from glmmirt.analysis.mantel_haenszel import Matching, Strata


def test_binary_items_against_statsmodels():
    rng = np.random.default_rng(1)
    stratum, group = rng.integers(0, 5, 600), rng.integers(0, 2, 600)
    y = 1 * (rng.random(600) < 0.2 + 0.1 * stratum + 0.1 * group)
    counts = np.zeros((2, 2, 5))
    np.add.at(counts, (group, 1 - y, stratum), 1)
    peer, strata = StratifiedTable(counts), Strata(y, stratum, group, np.ones(600), 2)
    test = peer.test_null_odds(correction=False)
    assert strata.test() == pytest.approx((test.statistic, test.pvalue))
    expected = -2.35 * peer.logodds_pooled, 2.35 * peer.logodds_pooled_se
    assert strata.delta(1) == pytest.approx(expected)


def test_one_stratum_is_an_analysis_of_variance():
    rng = np.random.default_rng(2)
    y, group = rng.integers(0, 4, 90), np.arange(90) % 3
    means = np.bincount(group, y) / 30
    strata = Strata(y, 0 * y, group, np.ones(90), 3)
    assert strata.test()[0] == pytest.approx(89 * means.var() / y.var())
    assert strata.mean_difference(2) == pytest.approx(means[2] - means[0])


def test_persons_are_matched_only_on_the_same_anchors():
    person, item = np.array([0, 0, 1, 1, 1, 2]), np.array([0, 1, 0, 1, 2, 0])
    matching = Matching.on(person, item, np.array([1, 0, 0, 1, 1, 1]), np.arange(3) < 2)
    first, second, third = matching.strata(np.arange(3), np.zeros(3))
    assert first == second != third
