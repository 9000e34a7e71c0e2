"""Treating alike persons once changes no result."""

import numpy as np
import pandas as pd
import pytest

import glmmirt as gi
from glmmirt import arrays
from glmmirt.estimators import paths
from glmmirt.formula import alike
from glmmirt.likelihood.pooling import as_codes
from glmmirt.measurement import sitting

pytestmark = pytest.mark.filterwarnings("ignore::glmmirt.GlmmirtWarning")
FORMULA = "resp ~ 0 + item + scale(age) + (1|id)"
OPTIONS = {
    "2PL": {"model": "2PL"},
    "Rasch, frequencies": {"person_weights": "w"},
    "sampling weights": {"model": "2PL", "sampling_weights": "w"},
    "glmer, an offset": {"offset": lambda data: 0.2 * data["w"]},
}


@pytest.fixture(scope="module")
def data():
    frame = gi.datasets.simulated_exam(2500, 5).sample(frac=1, random_state=0, ignore_index=True)
    number = frame["id"]
    frame = frame.assign(age=number % 2 + 1.0 * (number % 7 == 0), w=1 + number % 3)
    frame["sex"] = pd.Series(np.where(number % 5 < 2, "F", "M")).where(number % 50 > 0)
    frame["resp"] = frame["resp"].where((frame.index % 200 > 0) & (number != 7))
    # The items' order is that of the data, with these rows, and so not that of a pooled refit.
    blank = frame.drop_duplicates("item")[::-1].assign(resp=np.nan)
    frame = pd.concat([blank, frame], ignore_index=True)
    return frame.assign(id="p" + frame["id"].astype(str))


def fitted(data, name):
    options = {k: v(data) if callable(v) else v for k, v in OPTIONS[name].items()}
    return (gi.glmer if "offset" in options else gi.irt)(FORMULA, data, **options)


def same(first, second, **tolerance):
    for one, other in zip(first, second, strict=True):
        pd.testing.assert_frame_equal(pd.DataFrame(one), pd.DataFrame(other), **tolerance)


@pytest.mark.parametrize("name", list(OPTIONS)[:3])
def test_scores_checks_and_modes(data, name, monkeypatch):
    def results(fit):
        yield from (fit.scores(method=method) for method in ("EAP", "MAP", "WLE"))
        yield from (fit.item_fit(group_by="EAP"), fit.person_fit(), fit.model_fit())
        yield from (fit.local_dependence(), fit.ranef(cond_sd=True)["id"], fit.predict())

    pooled = fitted(data, name)
    apart = gi.Fit(type(pooled._solution)(pooled._solution.compiled, pooled._solution.estimate))
    expected = list(results(pooled))
    assert len(pooled._sitting(None).pooled.persons) < 400
    monkeypatch.setattr(sitting, "FEW_PERSONS", np.inf)
    monkeypatch.setattr(paths, "pooled", lambda problem: problem)
    monkeypatch.setattr(arrays, "BLOCK", 1000)
    same(results(apart), expected, rtol=1e-7, atol=1e-8)


@pytest.mark.parametrize("name", [name for name in OPTIONS if name != "sampling weights"])
def test_dif(data, name, monkeypatch):
    fit = fitted(data, name)
    apart = gi.dif(fit, "sex")
    monkeypatch.setattr(alike, "FEW_ROWS", 0)
    compiled = fit._solution.compiled
    assert alike.alike_persons(compiled, as_codes(compiled.observed.y))[0].size < len(data) / 5
    same([gi.dif(fit, "sex")], [apart], rtol=2e-3, atol=2e-4)


def test_a_count_that_is_whole_but_for_rounding_is_that_count():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"id": np.arange(600) // 3, "item": np.arange(600) % 3})
    data["n"] = rng.poisson(np.exp(rng.normal(0, 0.6, 200))[data["id"]]) * 1.0
    fits = [
        gi.irt("n ~ 0 + item + (1|id)", own, family="poisson")
        for own in (data, data.assign(n=data["n"] * (1 - 1e-12)))
    ]
    same([fits[0].scores()], [fits[1].scores()])
