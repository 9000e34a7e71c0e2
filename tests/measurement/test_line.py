"""Direct plausible values against each posterior's own distribution function."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.integrate import cumulative_trapezoid
from scipy.special import expit

import glmmirt as gi

THETA = np.linspace(-9, 9, 20_001)
ITEMS = {
    "one item": {"a": [1.0], "b": [0.5], "c": [0.0]},
    "steep": {"a": [4.0, 3.5, 0.4], "b": [-0.2, 0.3, 0.0], "c": [0.0] * 3},
    "long": {"a": [1.5] * 60, "b": np.linspace(-1, 1, 60), "c": [0.0] * 60},
    "two modes": {"a": [3.0] * 4, "b": [-1.5, 1.5, 1.6, 1.7], "c": [0.2] * 4},
}


@pytest.mark.parametrize("name", ITEMS)
def test_draws_follow_the_posterior(name):
    table = pd.DataFrame(ITEMS[name])
    y = (np.arange(len(table)) % 4 > 0).astype(int)
    a, b, c = table.to_numpy().T[:, :, None]
    p = c + (1 - c) * expit(a * (THETA - b))
    density = np.where(y[:, None], p, 1 - p).prod(0) * stats.norm.pdf(THETA)
    below = cumulative_trapezoid(density, THETA, initial=0)

    draws = gi.ItemBank(table).plausible_values([y.tolist()] * 20_000, 50, seed=1).to_numpy()
    shares = np.interp(draws, THETA, below / below[-1])
    # The stated 0.001, and the 99.9% point of sampling error in a million draws.
    assert stats.kstest(shares.ravel(), "uniform").statistic < 0.001 + 0.00195
    assert draws.var() == pytest.approx(np.cov(THETA, aweights=density, ddof=0), rel=0.006)
    assert abs(np.corrcoef(shares[1:].ravel(), shares[:-1].ravel())[0, 1]) < 0.004
    assert abs(np.corrcoef(shares[:, 1:].ravel(), shares[:, :-1].ravel())[0, 1]) < 0.004


@pytest.mark.parametrize("items", [4, 30])
def test_each_person_gets_draws_from_their_own_posterior(items):
    data = gi.datasets.simulated_exam(9000, items).sample(frac=0.9, random_state=1)
    fit = gi.irt("resp ~ 0 + item + g + (1|id)", data.assign(g=data["x"] > 0), "2PL")
    scores, draws = fit.scores(), fit.plausible_values(n=40, seed=2)
    z = (draws.mean(axis=1) - scores["theta"]) / scores["se"] * np.sqrt(40)
    assert z.std() == pytest.approx(1, abs=0.03)
    assert z.abs().max() < 5
    assert draws.stack().is_unique
