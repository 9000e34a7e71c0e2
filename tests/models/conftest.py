"""One simulated test, and the catalogue of models that are fitted to it."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import glmmirt as gi

PERSONS, ITEMS = 400, 10


def simulated_test():
    """400 persons in 20 schools answer 10 items, with a response column for each kind of model."""
    rng = np.random.RandomState(3)  # a frozen stream, since R's results on these data are recorded
    person, item = np.repeat(np.arange(PERSONS), ITEMS), np.tile(np.arange(ITEMS), PERSONS)
    x, male = rng.normal(size=PERSONS).round(2), np.arange(PERSONS) % 2
    theta = 0.4 * x + 0.4 * male + rng.normal(size=PERSONS) + rng.normal(0, 0.5, 20).repeat(20)
    specific, half = rng.normal(0, 0.8, (PERSONS, 2)), item // 5
    slope, difficulty = rng.uniform(1, 2.2, ITEMS), np.linspace(-1, 1.4, ITEMS)[rng.permutation(10)]
    eta = slope[item] * (theta[person] - difficulty[item])
    traits = eta + slope[item] * specific[person, half]

    def binary(probability):
        return (rng.rand(person.size) < probability).astype(int)

    def graded(predictor):
        return np.digitize(predictor + rng.logistic(size=person.size), [-1.5, 0, 1.3])

    frame = pd.DataFrame(
        {
            "id": person + 1,
            "school": person // 20,
            "x": x[person],
            "g": np.array(["F", "M"])[male[person]],
            "known": theta[person].round(3),
            "w": rng.randint(1, 4, PERSONS)[person],
            "item": [f"q{k}" for k in item],
            "half": np.array(["u", "v"])[half],
            "fifth": np.array(list("abcde"))[item % 5],
            "first": item < 6,
            "last": item > 3,
            "options": np.where(half == 0, 4, 5),
            "time": (item + person) % 3,
            "dif": 1.0 * ((item == 3) & (male[person] == 1)),
            "y": binary(expit(eta)),
            "y2": binary(expit(traits)),
            "guess": binary(0.2 + 0.8 * expit(1.3 * eta)),
            "slip": binary(0.15 + 0.75 * expit(1.5 * eta)),
            "o": graded(eta),
            "o2": graded(traits),
            "n": rng.poisson(np.exp(eta / 4)),
        }
    )
    change = rng.normal(0.3, 0.8, PERSONS)[person] * frame.time
    frame["grown"] = binary(expit(eta + slope[item] * change))
    frame["third"] = np.array(["r", "s", "t"])[item % 3]
    frame["y3"] = binary(
        expit(eta + slope[item] * rng.normal(0, 0.9, (PERSONS, 3))[person, item % 3])
    )
    return frame.assign(mixed=frame.o.where(half == 1, frame.guess))


class Case(NamedTuple):
    """A call, and its number of parameters as counted from the model's equation."""

    formula: str
    df: int
    arguments: dict = {}  # noqa: RUF012
    door: str = "irt"

    def fit(self, data):
        return getattr(gi, self.door)(self.formula, data, **self.arguments)


def by_half(first, second):
    return {f"q{k}": first if k < 5 else second for k in range(ITEMS)}


ITEM, ID = "0 + item + (1|id)", "theta ~ (1|id)"
SLOPES, RANDOM = "0 + item + item:theta", "x + (1|id) + (1|item)"
CUMULATIVE, ADJACENT = {"family": "cumulative"}, {"family": "adjacent"}
CATALOGUE = {
    "rasch": Case(f"y ~ {ITEM}", 11),
    "rasch_glmer": Case(f"y ~ {ITEM}", 11, door="glmer"),
    "1pl": Case(f"y ~ 0 + item + theta; {ID}", 11),
    "2pl": Case(f"y ~ {SLOPES}; {ID}", 20),
    "2pl_probit": Case(f"y ~ {SLOPES}; {ID}", 20, {"link": "probit"}),
    "3pl": Case(f"guess ~ {ITEM}", 30, {"model": "3PL"}),
    "3pl_common": Case(f"guess ~ {SLOPES}; {ID}; lower ~ 1", 21),
    "3pl_covariate": Case(f"guess ~ {SLOPES}; {ID}; lower ~ half", 22),
    "3pl_column": Case(f"guess ~ {SLOPES}; {ID}; lower = 1/options", 20),
    "3pl_prior": Case(f"guess ~ {ITEM}", 30, {"model": "3PL", "priors": {"c": "beta(5, 17)"}}),
    "4pl": Case(f"slip ~ {ITEM}", 40, {"model": "4PL"}),
    "4pl_common": Case(f"slip ~ {SLOPES}; {ID}; lower ~ 1; upper ~ 1", 22),
    "lltm": Case("y ~ half + fifth + (1|id)", 7),
    "lltm_error": Case("y ~ half + (1|id) + (1|item)", 4),
    "slope_covariate": Case(f"y ~ 0 + item + theta + half:theta; {ID}", 12),
    "regression": Case(f"y ~ {SLOPES}; theta ~ x + g + (1|id)", 22),
    "multilevel": Case(f"y ~ {SLOPES}; theta ~ (1|school/id)", 21),
    "groups": Case(f"y ~ {SLOPES}; theta ~ g + diag(0 + g|id)", 22),
    "dif": Case(f"y ~ {SLOPES} + dif + dif:theta; theta ~ g + (1|id)", 23),
    "group_items": Case("y ~ 0 + item:g + item:g:theta; theta ~ diag(0 + g|id)", 40),
    "between": Case(f"y2 ~ {SLOPES}; theta ~ (0 + half|id)", 21),
    "cross": Case("y2 ~ 0 + item + item:first:f1 + item:last:f2; f1 + f2 ~ (1|id)", 23),
    "exploratory": Case("y2 ~ 0 + item + item:f1 + item:f2; f1 + f2 ~ (1|id)", 29),
    "bifactor": Case("y2 ~ 0 + item + item:f + item:s; f ~ (1|id); s ~ diag(0 + half|id)", 30),
    "testlet": Case(f"y3 ~ {SLOPES}; theta ~ (1|id) + diag(0 + third|id)", 23),
    "growth": Case(f"grown ~ {SLOPES}; theta ~ time + (1 + time|id)", 23),
    "five_correlated": Case("o ~ 0 + item + (0 + fifth|id)", 27, CUMULATIVE),
    "random_slopes": Case(f"y ~ theta + (1 + theta|item); {ID}", 5),
    "random_treatment": Case("y ~ g + (1|id) + (1 + g|item)", 6),
    "random_asymptotes": Case(f"guess ~ {SLOPES}; {ID}; lower ~ (1|item)", 22),
    "3pl_everything": Case("guess ~ x + (1|school/id) + (1|item)", 9, {"model": "3PL"}),
    "rsm": Case(f"o ~ {ITEM}", 13, {"model": "RSM"}),
    "pcm": Case(f"o ~ {ITEM}", 31, {"model": "PCM"}),
    "gpcm": Case(f"o ~ {ITEM}", 40, {"model": "GPCM"}),
    "grm": Case(f"o ~ {ITEM}", 40, {"model": "GRM"}),
    "grm_regression": Case(f"o ~ x + {ITEM} + (1|school)", 42, {"model": "GRM"}),
    "gpcm_groups": Case("o ~ 0 + item + g + diag(0 + g|id)", 42, {"model": "GPCM"}),
    "grm_between": Case("o2 ~ 0 + item + (0 + half|id)", 41, {"model": "GRM"}),
    "rsm_random": Case(f"o ~ {RANDOM}", 6, {"model": "RSM"}),
    "grm_random": Case(f"o ~ {RANDOM}; threshold ~ 1", 8, {"model": "GRM"}),
    "gpcm_random": Case(f"o ~ {RANDOM}; threshold ~ 1", 8, {"model": "GPCM"}),
    "cumulative_glmer": Case(f"o ~ {RANDOM}", 6, CUMULATIVE, "glmer"),
    "adjacent_glmer": Case(f"o ~ {RANDOM}", 6, ADJACENT, "glmer"),
    "mixed_models": Case(f"mixed ~ x + {ITEM}", 36, {"model": by_half("3PL", "GRM")}),
    "mixed_families": Case(f"mixed ~ {ITEM}", 13, {"family": by_half("binomial", "adjacent")}),
    "counts": Case(f"n ~ {SLOPES}; {ID}", 20, {"family": "poisson"}),
    "sampling_weights": Case(f"o ~ {ITEM}", 40, {"model": "GRM", "sampling_weights": "w"}),
    "observed_trait": Case("y ~ 0 + item + item:known", 20),
}


@pytest.fixture(scope="session")
def test_data():
    return simulated_test()


@pytest.fixture
def data(test_data):
    return test_data.copy()


@pytest.fixture(scope="session")
def fitted(test_data):
    """``fitted("grm")`` gives that model of the catalogue, which is fitted only once."""
    fits = {}

    def get(name):
        if name not in fits:
            fits[name] = CATALOGUE[name].fit(test_data)
        return fits[name]

    return get


@pytest.fixture(params=CATALOGUE)
def name(request):
    return request.param


@pytest.fixture
def case(name):
    return CATALOGUE[name]
