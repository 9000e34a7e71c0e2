"""Bootstrap samples of persons who are drawn together, or who stand for several."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import glmmirt as gi
from glmmirt.formula import alike
from glmmirt.results.crowds import crowds_of, pooled_responses
from glmmirt.results.rows import Rows
from glmmirt.results.simulation import responses

RASCH = "resp ~ 0 + item + (1|id)"
MODELS = {
    "2PL": ("resp ~ 0 + item + sex + (1|id)", {"model": "2PL"}),
    "graded": ("grade ~ 0 + item + (1|id)", {"model": "GRM"}),
    "guessing": (f"{RASCH}; lower = 0.2", {}),
    "counts": ("grade ~ 0 + item + offset(sex / 2) + (1|id)", {"family": "poisson"}),
    "two traits": ("resp ~ 0 + item + (0 + half|id)", {}),
}


@pytest.fixture(scope="module")
def data():
    """Shuffled, with text ids, and with some persons who lack the first item."""
    rng, (person, item) = np.random.default_rng(0), np.divmod(np.arange(24_000), 4)
    theta = rng.normal(size=(6000, 1)) + 0.8 * rng.normal(size=(6000, 2))
    latent = theta[person, item % 2] + person % 2 - item / 3 + rng.logistic(size=item.size)
    columns = {"id": [f"p{k}" for k in person], "item": item, "sex": person % 2}
    columns |= {"resp": 1 * (latent > 0), "grade": np.digitize(latent, [0, 1.5])}
    frame = pd.DataFrame(columns | {"half": np.array(["a", "b"])[item % 2]})
    return frame[(item > 0) | (person % 5 > 0)].sample(frac=1, random_state=0, ignore_index=True)


@pytest.fixture(autouse=True)
def _small_data_will_do(monkeypatch):
    monkeypatch.setattr(alike, "FEW_ROWS", 0)


def pattern_counts(drawn):
    """By sex and pattern, which a number spells out with a digit for each item."""
    digits = (drawn["y"].clip(upper=3) + 1) * 10 ** drawn["item"] + 10**5 * drawn["sex"]
    by_person = drawn.assign(digits=digits).groupby("id")
    return by_person["n"].first().groupby(by_person["digits"].sum()).sum()


@pytest.mark.parametrize("name", MODELS)
def test_patterns_are_as_frequent_as_in_draws_row_by_row(data, name):
    formula, options = MODELS[name]
    source = Rows.own(gi.irt(formula, data, **options)._solution, [])
    crowds, rng = crowds_of(source), np.random.default_rng(1)
    assert sum(crowd.members for crowd in crowds) == 6000
    together, apart = [], []
    for _ in range(10):
        rows, y, person, copies = pooled_responses(crowds, rng)
        together.append(pattern_counts(data.iloc[rows].assign(y=y, id=person, n=copies)))
        apart.append(pattern_counts(data.assign(y=responses(source, rng).astype(int), n=1)))
    table = pd.concat([pd.concat(own, axis=1).sum(axis=1) for own in (together, apart)], axis=1)
    if "sex" not in formula:  # a crowd then has both sexes, and the rows of one
        table = table.groupby(table.index % 10**5).sum()
    assert table.sum().tolist() == [60_000, 60_000]
    assert stats.chi2_contingency(table[table.sum(axis=1) > 20].fillna(0)).pvalue > 0.001


def test_the_samples_spread_as_the_standard_errors_say(data):
    fit = gi.irt(RASCH, data.assign(resp=data["resp"].map({0: "no", 1: "yes"})))
    draws, table = fit.bootstrap(nsim=60, seed=1), fit.tidy()
    assert draws.equals(fit.bootstrap(nsim=60, seed=1))
    z = (draws - table["estimate"]) / table["se"]
    assert z.mean().abs().max() < 0.4
    assert z.std().between(0.7, 1.3).all()


def test_copies_are_independent_whichever_column_names_the_persons(data):
    few = data[data["id"].str.len() < 4].assign(w=20, pupil=lambda frame: frame["id"])
    fits = [gi.irt(RASCH, few, person_weights="w", person=own) for own in ("id", "pupil")]
    first, second = (fit.bootstrap(lambda new: new.tidy()["se"], 2, seed=1) for fit in fits)
    pd.testing.assert_frame_equal(first, second, rtol=1e-4)
