"""Each quick route gives what the plain one gives."""

import numpy as np
import pandas as pd
import pytest

import glmmirt as gi
from glmmirt.estimators import marginal
from glmmirt.measurement import interpolation, line, patterns, roots

FORMULA = "resp ~ 0 + item + time + (1|id)"


def timed(categories, persons=150, items=6):
    rng = np.random.default_rng(1)
    person, item = np.divmod(np.arange(persons * items), items)
    time = rng.normal(size=item.size)
    eta = 1.3 * rng.normal(size=persons)[person] + 0.3 * time + rng.logistic(size=item.size)
    resp = np.digitize(eta, np.arange(categories - 1) - 0.5)
    columns = {"id": person, "item": item.astype(str), "resp": resp, "time": time}
    return pd.DataFrame(columns | {"w": 1 + person % 3})


@pytest.fixture(scope="module")
def graded():
    return gi.irt(FORMULA, timed(3), "GRM")


@pytest.mark.parametrize(
    ("model", "categories", "options"),
    [
        ("2PL", 2, {"person_weights": "w"}),
        ("GRM", 3, {}),
        ("GPCM", 3, {}),
    ],
)
def test_adaptive_nodes_give_the_errors_of_the_lattice(model, categories, options, monkeypatch):
    data = timed(categories)
    lattice = gi.irt(FORMULA, data, model, **options)
    monkeypatch.setattr(marginal, "FEW_CELLS", 0)
    adaptive = gi.irt(FORMULA, data, model, **options)
    assert "Adaptive" in str(adaptive.summary())
    assert "Adaptive" not in str(lattice.summary())
    se = np.sqrt(np.diag(lattice.vcov()))
    assert np.abs((adaptive.vcov() - lattice.vcov()) / np.outer(se, se)).max(axis=None) < 2e-3


def test_interpolation_leaves_plausible_values_alone(graded, monkeypatch):
    monkeypatch.setattr(line, "MOST_NODES", 0)  # so that the sampler draws them
    quick = graded.plausible_values(seed=1)
    monkeypatch.setattr(interpolation, "CONVERGED", 0)
    pd.testing.assert_frame_equal(quick, graded.plausible_values(seed=1))


@pytest.mark.parametrize("method", ["MAP", "ML", "WLE"])
def test_brackets_may_have_tables_of_their_own(graded, method, monkeypatch):
    shared = graded.scores(method=method)
    monkeypatch.setattr(roots, "SHARED_OUTCOMES", 0)
    pd.testing.assert_frame_equal(shared, graded.scores(method=method), rtol=1e-9)


def test_too_many_patterns_are_refused(graded, monkeypatch):
    monkeypatch.setattr(patterns, "MAX_PATTERN_WORK", 100_000)
    with pytest.raises(gi.GlmmirtError, match="table of patterns is too large"):
        graded.patterns()
