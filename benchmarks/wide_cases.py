"""Awkward shapes of data, all with text ids and shuffled rows, and a model for each."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

ITEMS = "resp ~ 0 + item + (1|id)"


@dataclass(frozen=True)
class Case:
    """A shape of data, a model for it, and the peers that have that model."""

    persons: int
    items: int
    formula: str = ITEMS
    model: str | None = "2PL"
    missing: float = 0.0
    traits: int = 1
    peers: tuple[str, ...] = ("PyPI mirt", "R")


CASES = {
    "30% missing": Case(20_000, 40, missing=0.3),
    "graded": Case(20_000, 20, model="GRM"),
    "3,000 items": Case(200, 3000, model="Rasch"),
    "a million persons": Case(1_000_000, 10),
    "covariate within": Case(10_000, 20, "resp ~ 0 + item + time + (1|id)", peers=()),
    "five traits": Case(5000, 30, "resp ~ 0 + item + (0 + dim|id)", None, traits=5, peers=("R",)),
    "200 groups": Case(20_000, 20, "resp ~ 0 + item + group + (1|id)", peers=("R",)),
}


def simulated(case: Case, seed: int) -> pd.DataFrame:
    rng, persons = np.random.default_rng(seed), case.persons
    person, item = np.divmod(np.arange(persons * case.items), case.items)
    theta = 0.7 * (rng.normal(size=(persons, 1)) + rng.normal(size=(persons, case.traits)))
    a = rng.lognormal(0.2, 0.25, case.items) ** (case.model in ("2PL", "GRM"))
    clock = rng.normal(size=item.size)
    eta = a[item] * theta[person, item % case.traits] + rng.normal(0, 0.7, case.items)[item]
    cuts = [-1.5, -0.5, 0.5, 1.5] if case.model == "GRM" else [0]
    columns = {
        "id": pd.Index([f"pupil-{k}" for k in range(persons)])[person],
        "item": pd.Index([f"q{k}" for k in range(case.items)])[item],
        "resp": np.digitize(eta + 0.1 * clock + rng.logistic(size=eta.size), cuts),
        "sex": pd.Index(["F", "M"])[person % 2],
        "time": clock,
        "dim": pd.Index(list("ABCDE"))[item % case.traits],
        "group": pd.Index([f"g{k}" for k in range(200)])[person // 2 % 200],
    }
    used = [name for name in columns if name in case.formula or name == "sex"]
    data = pd.DataFrame({name: columns[name] for name in used})
    return data.sample(frac=1 - case.missing, random_state=seed, ignore_index=True)
