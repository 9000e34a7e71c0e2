"""Small data with every kind of structure."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit


@pytest.fixture(scope="session")
def small():
    """60 persons in 6 schools answer 6 items, a tenth of them not."""
    rng = np.random.default_rng(7)
    person, item = np.divmod(np.arange(360), 6)
    eta = rng.normal(size=60)[person] + rng.normal(0, 0.6, 6)[person // 10] + (item - 2.5) / 4
    latent = eta + rng.logistic(size=360)
    frame = pd.DataFrame(
        {
            "id": person,
            "item": [f"q{k}" for k in item],
            "school": person // 10,
            "room": person // 5,
            "dim": np.array(["u", "v"])[item % 2],
            "half": np.array(["s", "t"])[item // 3],
            "g": np.array(["F", "M"])[person % 2],
            "x": rng.normal(size=60)[person],
            "time": rng.normal(size=360),
            "w": 1 + person % 3,
            "y": (latent > 0).astype(int),
            "grade": np.digitize(latent, [-1, 0, 1.2]),
            "count": rng.poisson(np.exp(eta / 2)),
            "hits": rng.binomial(5, expit(eta)),
        }
    )
    return frame[rng.random(360) > 0.1]
