"""One cluster of two worker processes, and small and large data for it."""

from string import ascii_lowercase

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

from glmmirt.estimators.starts import MOST_ROWS


@pytest.fixture(scope="package")
def client():
    # Even without a dashboard the scheduler serves HTTP, by default on a port that may be taken.
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    settings = {"host": "127.0.0.1", "scheduler_kwargs": scheduler, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="package")
def exam():
    return simulated(900, 8)


@pytest.fixture(scope="package")
def large(tmp_path_factory):
    """A Parquet file with more rows than give the starting values. Persons span its row groups."""
    path = tmp_path_factory.mktemp("large") / "exam.parquet"
    data = simulated(MOST_ROWS // 16, 20)[["id", "item", "group", "age", "resp", "grade"]]
    data.to_parquet(path, row_group_size=99_999)
    return path


def simulated(persons, items):
    rng = np.random.default_rng(9)
    person, item = np.divmod(np.arange(persons * items), items)
    school, age = person // 20, rng.normal(40, 9, persons)[person]
    theta = rng.normal(size=persons)[person] + 0.03 * (age - 40)
    theta += 0.5 * rng.normal(size=school[-1] + 1)[school]
    other = 0.5 * theta + rng.normal(size=persons)[person]
    slope, easiness = rng.uniform(0.8, 1.6, items)[item], rng.normal(0, 0.7, items)[item]
    latent = easiness + slope * theta + rng.logistic(size=item.size)
    second = easiness + slope * other + rng.logistic(size=item.size)
    columns = {
        "id": person,
        "item": np.array(list(ascii_lowercase))[items - 1 - item],
        "school": school,
        "group": np.array(["a", "b"])[person % 2],
        "half": np.array(["x", "y"])[item % 2],
        "age": age,
        "time": rng.normal(size=item.size),
        "weight": rng.integers(1, 4, persons)[person],
        "resp": (latent > 0).astype(int),
        "two": (np.where(item % 2, latent, second) > 0).astype(int),
        "grade": np.digitize(latent, [-1, 0.3, 1.5]),
        "count": rng.poisson(np.exp(0.4 * theta + 0.3 * easiness)),
    }
    return pd.DataFrame(columns)
