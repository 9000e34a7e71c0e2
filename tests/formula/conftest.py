"""Simulated responses for the tests of the compiler."""

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def simulated():
    rng = np.random.default_rng(7)
    person, item = np.repeat(np.arange(200), 10), np.tile(np.arange(10), 200)
    x, g = rng.normal(size=200).round(2), np.tile(["F", "M"], 100)
    theta = 0.4 * x + 0.4 * (g == "M") + rng.normal(size=200) + rng.normal(0, 0.5, 20).repeat(10)
    eta = np.linspace(0.8, 1.5, 10)[item] * theta[person] - np.linspace(-1, 1.2, 10)[item]
    t = rng.normal(size=2000).round(1)
    levels = ["lo", "mid", "hi"]
    return pd.DataFrame(
        {
            "id": person + 1,
            "school": person // 10,
            "pupil": person % 10,
            "x": x[person],
            "g": g[person],
            "o": pd.Categorical.from_codes(person % 3, levels, ordered=True),
            "item": [f"q{k}" for k in item],
            "kind": np.array(["b", "A", "c"])[item % 3],
            "half": np.where(item < 5, "u", "v"),
            "late": item > 6,
            "t": t,
            "my var": t,
            "y": (rng.random(2000) < 1 / (1 + np.exp(-eta))).astype(int),
            "n": rng.poisson(np.exp(eta / 3)),
            "w": rng.integers(1, 4, 200)[person],
        }
    )


@pytest.fixture
def data(simulated):
    """200 persons in 20 schools answer 10 items. No fit may change the frame."""
    frame = simulated.copy()
    yield frame
    pd.testing.assert_frame_equal(frame, simulated)
