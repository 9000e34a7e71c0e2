"""Rotated fits, against mirt 1.46, finite differences and direct integration."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import glmmirt as gi

EXPLORATORY = "r2 ~ 0 + item + item:f1 + item:f2; f1 + f2 ~ (1 | id)"
LOADINGS = ["loading1", "loading2"]
MIRT = {  # S1WantCurse, S1WantShout and S4DoShout, and the correlation
    "varimax": ([[0.6566, 0.1482], [0.2639, 0.7469], [0.1746, 0.6756]], 0),
    "oblimin": ([[0.7143, -0.0842], [0.0975, 0.7358], [0.0144, 0.6900]], 0.534),
}
each_rotation = pytest.mark.parametrize("rotation", MIRT)


@pytest.fixture(scope="module")
def data():
    return gi.datasets.verbagg()


@pytest.fixture(scope="module")
def fit(data):
    return gi.irt(EXPLORATORY, data)


@each_rotation
def test_loadings_agree_with_mirt(fit, rotation):
    table, (loadings, correlation) = fit.item_params("factor", rotation=rotation), MIRT[rotation]
    assert_allclose(table[LOADINGS].iloc[[0, 2, 23]], loadings, atol=2e-4)
    assert_allclose(table["communality"], fit.item_params("factor")["communality"])
    assert fit.trait_correlations(rotation).iloc[0, 1] == pytest.approx(correlation, abs=1e-3)


@each_rotation
def test_errors_include_the_rotations_own(fit, rotation):
    """Along one direction of uncertainty, an error is the size of a directional derivative."""
    solution = fit._solution
    direction = np.random.default_rng(0).normal(size=solution.estimate.x.size)

    def varied(**changes):
        other = gi.Fit(replace(solution, estimate=replace(solution.estimate, **changes)))
        table = other.item_params(rotation=rotation)
        correlation = other.trait_correlations(rotation, se=True).fillna(0).loc["f1"]
        return table.assign(r=correlation["f2"], r_se=correlation["f2_se"])

    up, down = (varied(x=solution.estimate.x + h * direction) for h in (1e-5, -1e-5))
    table = varied(covariance=np.outer(direction, direction))
    for name in ("a1", "a2", "b", "r"):
        assert_allclose(table[f"{name}_se"], abs(up - down)[name] / 2e-5, atol=1e-5)


def test_scores_are_the_posterior_of_the_rotated_model(fit, data):
    table = fit.item_params("slope-intercept", rotation="oblimin")
    nodes = np.mgrid[-6:6:0.1, -6:6:0.1].reshape(2, -1).T
    y = data[data["id"] == data["id"][0]].set_index("item")["r2"][table.index] == "Y"
    eta = nodes @ table[["slope1", "slope2"]].to_numpy().T + table["intercept"].to_numpy()
    weights = special.expit(eta * np.where(y, 1, -1)).prod(1)
    weights *= stats.multivariate_normal(cov=fit.trait_correlations("oblimin")).pdf(nodes)
    mean = np.average(nodes, 0, weights)
    sd = np.sqrt(np.average((nodes - mean) ** 2, 0, weights))
    scores = fit.scores(rotation="oblimin")
    assert_allclose(scores[["f1", "f2", "f1_se", "f2_se"]].iloc[0], [*mean, *sd], atol=1e-4)
    assert_allclose(fit.bank(rotation="oblimin").scores(data), scores, atol=1e-4)


def test_the_items_order_and_a_constant_item_change_nothing(data):
    data = data[data["situ"] == "other"].astype({"item": str})
    extra = data[data["item"] == "S1DoCurse"].assign(item="Zero", r2="N")
    tables = [
        gi.irt(EXPLORATORY, own).item_params("factor", rotation="oblimin")
        for own in (data, pd.concat([data, extra]), data.replace("S2WantShout", "A"))
    ]
    assert tables[1].loc["Zero", LOADINGS].isna().all()
    for table in tables[1:]:
        assert_allclose(table[:12], tables[0], atol=2e-3)


def test_a_regression_is_rotated_with_the_factors(data):
    fit = gi.irt(EXPLORATORY.replace("(1", "Gender + (1"), data[data["situ"] == "other"])
    bank, men = fit.bank(at={"Gender": "M"}, rotation="oblimin"), data.query("Gender == 'M'")
    men = men[men["situ"] == "other"]
    assert_allclose(bank.scores(men), fit.scores(men, rotation="oblimin"), atol=1e-4)


def test_a_confirmatory_fit_has_correlations_but_no_rotation(data):
    fit = gi.irt("r2 ~ 0 + item + (0 + mode | id)", data)
    row = fit.tidy().query("kind == 'cor'").iloc[0]
    assert_allclose(fit.trait_correlations(se=True).iloc[1, :2], [row["estimate"], row["se"]])
    for method in (fit.item_params, fit.scores, fit.bank, fit.trait_correlations):
        with pytest.raises(gi.GlmmirtError, match="confirmatory"):
            method(rotation="varimax")


def test_correlations_need_no_items(data):
    fit = gi.glmer("r2 ~ mode + (0 + mode | id)", data.drop(columns="item"))
    expected = fit.tidy().query("kind == 'cor'")["estimate"].item()
    assert fit.trait_correlations().iloc[0, 1] == pytest.approx(expected)


def test_refusals(fit, data):
    with pytest.raises(gi.GlmmirtError, match="Did you mean 'varimax'"):
        fit.item_params(rotation="varimx")
    rasch = gi.irt("r2 ~ 0 + item + (1 | id)", data)
    with pytest.raises(gi.GlmmirtError, match="two or more"):
        rasch.scores(rotation="varimax")
    with pytest.raises(gi.GlmmirtError, match="one trait"):
        rasch.trait_correlations()
