"""Sampling weights, against mirt 1.46, TAM and the jackknife."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import glmmirt as gi

RASCH = "r2 ~ 0 + item + (1 | id)"


@pytest.fixture(scope="module")
def verbagg():
    data = gi.datasets.verbagg()
    data = data[data["item"].isin(data["item"].unique()[:8])]
    return data.assign(w=1 + data["id"].astype(int) % 3)


def test_the_2pl_agrees_with_mirts_survey_weights(verbagg):
    fit = gi.irt(RASCH, verbagg, "2PL", sampling_weights="w")
    expected = [[2.33453, 1.49741], [3.08914, 1.00681], [1.26353, 0.09745]]
    table = fit.item_params("slope-intercept")[["slope", "intercept"]]
    assert_allclose(table[:3], expected, atol=1e-3)
    assert fit.loglik == pytest.approx(-1398.37458, abs=1e-3)


def test_rasch_agrees_with_tams_pweights_on_any_scale(verbagg):
    for scale in (1, 1000):
        data = verbagg.assign(w=verbagg["w"] * scale)
        estimates = gi.irt(RASCH, data, sampling_weights="w").tidy()["estimate"]
        assert_allclose(estimates.iloc[[0, 1, -1]], [1.24204, 0.67178, 1.70977], atol=1e-3)


@pytest.mark.parametrize("door", [gi.irt, gi.glmer])
@pytest.mark.parametrize(
    ("term", "unit", "persons"), [("id", "id", 30), ("school/id", "school", 120)]
)
def test_the_sandwich_agrees_with_the_jackknife(door, term, unit, persons):
    rng = np.random.default_rng(5)
    theta = rng.normal(size=persons) + rng.normal(size=persons // 6).repeat(6)
    data = gi.simulate(pd.DataFrame({"b": np.tile([-0.5, 0.5], 5)}), theta=theta, seed=rng)
    data["school"], data["x"] = (data["id"] - 1) // 6, data["item"].cat.codes % 2
    data["w"] = 1 + 2 * (data["true_theta"] > 0)

    def fitted(rows):
        return door(f"resp ~ x + (1 | {term})", rows, sampling_weights="w")

    refits = np.array([fitted(data[data[unit] != k]).fixef() for k in data[unit].unique()])
    jackknife = refits.std(0) * np.sqrt(len(refits) - 1)
    assert_allclose(np.sqrt(np.diag(fitted(data).vcov())), jackknife, rtol=0.08)
