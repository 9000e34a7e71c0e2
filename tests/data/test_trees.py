"""Response trees: the expansion, and fits of it against lme4 and simulated truth."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import special

import glmmirt as gi

LINEAR = [[0, None], [1, 0], [1, 1]]
MAPPING = pd.DataFrame(LINEAR, [1, 2, 3], ["node1", "node2"])


@pytest.fixture
def data():
    columns = {"id": [7, 7, 8, 8], "item": ["b", "a", "b", "a"], "resp": [3, 1, 2, 9]}
    return pd.DataFrame(columns, index=[5, 5, 1, 0])


def test_the_expansion(data):
    before, tree = data.copy(), gi.to_tree(data, MAPPING, missing=9)
    assert list(tree) == ["id", "item", "question", "node", "resp"]
    assert tree["id"].tolist() == [7, 7, 7, 8, 8, 8, 8]
    assert tree["item"].tolist()[:3] == ["b_node1", "b_node2", "a_node1"]
    assert_allclose(tree["resp"], [1, 1, 0, 1, 0, np.nan, np.nan])
    assert_frame_equal(data, before)


def test_other_spellings_give_the_same_tree(data):
    expected = gi.to_tree(data, MAPPING, missing=9)
    for mapping in (LINEAR, np.array(LINEAR, float), MAPPING[::-1], MAPPING.astype("Int64")):
        assert_frame_equal(gi.to_tree(data, mapping, missing=9), expected)
    for kind in (float, "Int64", "category"):
        assert_frame_equal(gi.to_tree(data.astype({"resp": kind}), LINEAR, missing=9), expected)
    renamed = data.rename(columns={"item": "question", "resp": "y"})
    assert_frame_equal(gi.to_tree(renamed, MAPPING, item="question", resp="y", missing=9), expected)


@pytest.mark.parametrize(
    ("columns", "mapping", "message"),
    [
        ({"resp": [1, 2, 3, 4]}, MAPPING, r"no row for .* 4 \(1 rows\)"),
        ({"resp": [1, 2, 2, 1]}, LINEAR, "3 rows, for the 2 responses"),
        ({"resp": list("abca")}, LINEAR, "Words have no order"),
        ({}, [[0, None], [1, 0], [None, 1]], "ambiguous.*'1' and '3'"),
        ({}, [[0, None], [1, 1], [1, 1]], "unlike node2"),
        ({}, [[0, None], [1, 0], [1, 2]], "not 2"),
        ({}, [[0], [1, 0], [1, 1]], "equal length"),
        ({}, MAPPING.set_axis([1, 2, 2]), "repeats the response 2"),
        ({"node": 1}, MAPPING, "rename or drop node"),
        ({"item": ["a", None, "a", "b"]}, MAPPING, "missing in 1 row"),
        ({"item": ["a", "a_b"] * 2}, MAPPING.set_axis(["b_c", "c"], axis=1), "label a_b_c"),
    ],
)
def test_refusals(data, columns, mapping, message):
    with pytest.raises(gi.GlmmirtError, match=message):
        gi.to_tree(data.assign(**columns), mapping, missing=9)


def test_verbagg_agrees_with_lme4():
    tree = gi.to_tree(gi.datasets.verbagg(), LINEAR)
    fit = gi.glmer("resp ~ 0 + node + node:mode + (0 + node | id)", tree)
    assert fit.loglik == pytest.approx(-6930.92961, abs=1e-3)
    assert_allclose(
        fit.tidy()["estimate"][2:], [-0.5616, -0.3809, 1.1101, 1.1889, 0.322], atol=1e-3
    )


def test_a_2pl_tree_is_recovered():
    rng = np.random.default_rng(2)
    theta = rng.multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], 2000)
    a, b = rng.uniform(1, 2, (8, 2)), rng.uniform(-1, 0.5, (8, 2))
    passed = rng.random((2000, 8, 2)) < special.expit(a * (theta[:, None] - b))
    tree = gi.to_tree(gi.to_long(pd.DataFrame(passed.cumprod(2).sum(2))), LINEAR)
    fit = gi.irt("resp ~ 0 + item + (0 + node | id)", tree, "2PL")
    table = fit.item_params().loc[tree["item"].cat.categories]
    slopes, errors = table[["a1", "a2"]].sum(axis=1), table[["a1_se", "a2_se"]].sum(axis=1)
    z = np.r_[(slopes - a.ravel()) / errors, (table["b"] - b.ravel()) / table["b_se"]]
    assert np.abs(z).max() < 3.5
    assert fit.trait_correlations().iloc[0, 1] == pytest.approx(0.5, abs=0.07)
