"""Every integrator's gradient and information, against differences, away from the maximum."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from glmmirt.estimators.optimizer import Position
from glmmirt.estimators.paths import Data, Path, accurate_paths, objective_for
from glmmirt.estimators.starts import starting_values
from glmmirt.formula.compiler import compile_model
from glmmirt.formula.request import Request
from glmmirt.likelihood import lattice
from glmmirt.likelihood.patterns import Patterns

TWO_PL = "y ~ 0 + item + item:theta; theta ~ "
LAPLACE = {
    "scalar": ("y ~ item + x + (1|id)", {}),
    "crossed": ("y ~ x + (1|id) + (1|item)", {"link": "probit"}),
    "vectors": ("y ~ g + (time|id) + (g|item)", {"link": "cloglog"}),
    "nested": ("count ~ x + (1|school/room/id) + (1|item)", {"family": "poisson"}),
    "nested vectors": ("y ~ x + (time|school) + (1|id) + (0 + g|item)", {}),
    "folded": ("y ~ 1 + (1|id) + (1|id:dim) + (1|id:half) + (1|item)", {}),
    "trials": ("cbind(hits, 5 - hits) ~ time + diag(0 + dim|id) + (1|school)", {}),
    "weights": ("y ~ x + (1|school/id) + (1|id:dim) + (1|item)", {"person_weights": "w"}),
    "slopes": (TWO_PL + "x + (1|school/id)", {}),
    "asymptotes": ("y ~ 1 + (1|id) + (1|item); lower ~ dim; upper ~ 1", {}),
    "cumulative": ("grade ~ time + (1|id) + (1|item)", {"family": "cumulative", "link": "probit"}),
    "adjacent": ("grade ~ x + (0 + dim|id); threshold ~ half", {"family": "adjacent"}),
    "no effects": ("y ~ item + time", {}),
}
ADAPTIVE = {
    "scalar": ("y ~ item + time + (1|id)", {"person_weights": "w"}),
    "vector": ("y ~ item + (time|id)", {"link": "probit"}),
    "folded": ("count ~ item + (1|id) + (1|id:dim)", {"family": "poisson"}),
    "ordinal": ("grade ~ time + (1|id)", {"family": "cumulative"}),
    "asymptote": (TWO_PL + "(1|id); lower ~ 1", {}),
}
MIXED = {"q0": "2PL", "q1": "GRM", "q2": "GPCM", "q3": "3PL", "q4": "GRM", "q5": "PCM"}
LATTICE = {
    "rasch": ("y ~ 0 + item + (1|id)", {}),
    "regression": (TWO_PL + "x + g + (1|id)", {"link": "probit", "person_weights": "w"}),
    "groups": (TWO_PL + "x + g + diag(0 + g|id)", {}),
    "4PL": ("y ~ 0 + item + x + (1|id)", {"model": "4PL", "priors": {"logit(c)": "normal(-1, 1)"}}),
    "priors": (TWO_PL + "(1|id)", {"priors": {"log(a)": "normal(0, 1)", "b": "cauchy(0, 2)"}}),
    "logit asymptote": (TWO_PL + "(1|id); lower ~ dim", {}),
    "graded": ("grade ~ 0 + item + x + (1|id)", {"model": "GRM"}),
    "partial credit": ("grade ~ 0 + item + (1|id)", {"model": "PCM"}),
    "mixed": ("ifelse(item %in% c('q0', 'q3'), y, grade) ~ 0 + item + (1|id)", {"model": MIXED}),
    "counts": ("count ~ 0 + item + (1|id)", {"family": "poisson"}),
    "two traits": (TWO_PL + "dim:x + (0 + dim|id)", {}),
    "bifactor": ("y ~ 0 + item + item:f + item:s; f ~ x + (1|id); s ~ diag(0 + half|id)", {}),
    "schools": (TWO_PL + "x + (1|school/id)", {"person_weights": "w"}),
    "schools, two traits": ("y ~ 0 + item + (0 + dim|id) + (1|school)", {}),
    "schools, testlets": ("y ~ 0 + item + (1|school/id) + (1|id:half)", {}),
    "histogram": (TWO_PL + "g + (1|id)", {"density": "histogram"}),
    "smooth": ("y ~ 0 + item + (1|id)", {"density": "smooth"}),
}
OUTER = {
    "items": ("y ~ g + (1|id) + (g|item)", {}),
    "slopes and schools": ("y ~ theta + (theta|item); theta ~ x + (1|school/id)", {}),
    "asymptotes": ("y ~ 1 + (1|id) + (1|item)", {"model": "3PL"}),
    "ordinal": ("grade ~ 1 + (1|id) + (1|item)", {"model": "RSM"}),
    "testlets": ("y ~ 1 + (1|id) + (1|id:half) + (1|item)", {}),
}


def objective_at(data, formula, options, path=None):
    compiled = compile_model(
        Request(path is None, formula, method="laplace" if path else "mml", **options), data
    )
    x = starting_values(compiled)
    x += np.random.default_rng(0).uniform(-0.04, 0.04, x.size)
    path = path or next(accurate_paths(compiled))
    return objective_for(compiled, path, Data.of(compiled)).planned(x, 0), x, path


def check_gradient(objective, x, tolerance=1e-6):
    directions = np.random.default_rng(1).normal(size=(3, x.size))
    steps, stencil = 1e-3 * np.array([-2, -1, 1, 2]), np.array([1, -8, 8, -1]) / 12e-3
    slopes = [stencil @ [objective(x + h * d)[0] for h in steps] for d in directions]
    assert np.abs(slopes).max() > 0.1
    assert_allclose(directions @ objective(x)[1], slopes, rtol=tolerance, atol=10 * tolerance)


@pytest.mark.parametrize("case", LAPLACE)
def test_laplace_gradient(small, case):
    check_gradient(*objective_at(small, *LAPLACE[case], Path("laplace"))[:2])


@pytest.mark.parametrize("points", [2, 5])
@pytest.mark.parametrize("case", ADAPTIVE)
def test_adaptive_gradient(small, case, points):
    check_gradient(*objective_at(small, *ADAPTIVE[case], Path("adaptive", points=points))[:2])


@pytest.mark.parametrize(
    ("formula", "options", "points"),
    [
        ("y ~ item + (1|id)", {}, None),
        ("y ~ item + (1|school/id)", {"person_weights": "w"}, None),
        ("y ~ g + (1|id) + (g|item)", {}, None),
        ("y ~ dim + (0 + dim|id)", {}, 3),
        ("count ~ 1 + (1|id)", {"family": "poisson"}, 3),
        ("y ~ half + (1|id)", {"link": "probit"}, None),
        ("y ~ 1 + (1|id)", {"family": "adjacent"}, None),
    ],
)
def test_pooling_changes_neither_value_nor_gradient(small, formula, options, points):
    data = pd.concat([small.assign(id=small["id"] + 100 * k) for k in range(2)])
    path = Path("adaptive" if points else "laplace", points=points)
    plain, x, _ = objective_at(data, formula, options, path)
    pooled = objective_for(plain.compiled, path, replace(Data.of(plain.compiled), pool=True))
    assert pooled.integrator.y.size <= len(small)
    for own, expected in zip(pooled.planned(x, 0)(x), plain(x), strict=True):
        assert_allclose(own, expected, atol=1e-7)


@pytest.mark.parametrize("case", LATTICE)
def test_lattice_gradient_and_information(small, case):
    objective, x, path = objective_at(small, *LATTICE[case])
    assert path.kind == "lattice"
    assert not path.outer
    check_gradient(objective, x)
    metric = objective.metric(at := Position(x, *objective(x)))
    assert np.linalg.eigvalsh(metric)[0] > 0
    information = objective.information(at, np.ones(x.size, bool), metric)
    direction = np.random.default_rng(2).normal(size=x.size)
    change = (objective(x - 1e-6 * direction)[1] - objective(x + 1e-6 * direction)[1]) / 2e-6
    # The expansion stops early where the information is not that of a maximum.
    assert_allclose(information @ direction, change, atol=0.02 * np.abs(change).max())


@pytest.mark.parametrize("case", OUTER)
def test_quadrature_inside_laplace_gradient(small, case):
    objective, x, path = objective_at(small, *OUTER[case])
    assert path.outer
    objective.degree = 12
    if case == "testlets":  # H is itself a difference there, so its value is only so smooth
        directions = np.eye(x.size)
        slopes = [(objective(x + d / 100)[0] - objective(x - d / 100)[0]) * 50 for d in directions]
        assert_allclose(objective(x)[1], slopes, atol=2e-3)
        return
    check_gradient(objective, x, 1e-4)
    root = np.linalg.cholesky(objective.find_mode(x))
    by_parameters, by_effects = objective._by_parameters(x, root), objective._by_effects(x, root)
    assert_allclose(by_parameters, by_effects, atol=1e-3)


@pytest.mark.parametrize(
    ("formula", "path"),
    [
        (TWO_PL + "x + (1|id)", None),
        ("y ~ 0 + item + x + (1|school/id)", None),
        ("y ~ 0 + item + (1|id) + (1|id:half)", None),
        ("y ~ item + (1|school/id)", Path("laplace")),
        ("y ~ item + time + (1|id)", Path("adaptive", points=3)),
    ],
)
def test_unit_scores_sum_to_the_gradient(small, formula, path):
    objective, x, _ = objective_at(small, formula, {"sampling_weights": "w"}, path)
    scores = objective.unit_scores(x)
    assert len(scores) == (6 if "school" in formula else 60)
    assert_allclose(scores.sum(0), objective(x)[1], atol=1e-4)


def test_sparse_crossing_gives_the_dense_determinant():
    """Few responses for each item and person take the sparse route through the factor."""
    rng = np.random.default_rng(3)
    person, item = np.repeat(np.arange(150), 3), rng.integers(0, 90, 450)
    data = pd.DataFrame({"id": person, "item": item, "y": rng.integers(0, 2, 450)})
    objective, x, _ = objective_at(data, "y ~ 1 + (1|id) + (1|item)", {}, Path("laplace"))
    assert objective.integrator.pattern.entries is not None
    check_gradient(objective, x)

    z = np.c_[np.eye(150)[person] * x[1], np.eye(90)[item] * x[2]]
    u, y = np.zeros(240), data["y"].to_numpy()
    for _ in range(20):
        p = 1 / (1 + np.exp(-x[0] - z @ u))
        h = z.T * (p * (1 - p)) @ z + np.eye(240)
        u += np.linalg.solve(h, z.T @ (y - p) - u)
    dense = np.log(np.where(y, p, 1 - p)).sum() - u @ u / 2 - np.linalg.slogdet(h)[1] / 2
    assert_allclose(objective(x)[0], dense, atol=1e-8)


@pytest.mark.parametrize(("model", "kept"), [("2PL", 1), ("2PL", 0.1), ("GRM", 1)])
def test_nodes_without_weight_are_skipped_at_no_loss(model, kept, monkeypatch):
    rng, (person, item) = np.random.default_rng(0), np.divmod(np.arange(80_000), 200)
    latent = 1.5 * rng.normal(size=400)[person] + rng.logistic(size=item.size)
    y = np.digitize(latent, [-1, 1] if model == "GRM" else [0])
    data = pd.DataFrame({"id": person, "item": item, "y": y}).sample(frac=kept, random_state=0)
    chunks = Patterns.chunks
    monkeypatch.setattr(Patterns, "chunks", lambda self, _: chunks(self, 50))

    def results():
        objective, x, _ = objective_at(data, "y ~ 0 + item + (1|id)", {"model": model})
        own, at = objective.integrator, Position(x, *objective(x))
        shares = [(p.weights > 0).mean() for p in own.posteriors(own.table(objective.phi(x)[0]))]
        information = objective.information(at, np.ones(x.size, bool), objective.metric(at))
        return np.mean(shares), at.value, at.gradient, information

    share, *found = results()
    monkeypatch.setattr(lattice, "NEGLIGIBLE", np.inf)
    whole, *expected = results()
    assert share < 0.8 * whole
    for own, other, tolerance in zip(found, expected, (1e-8, 1e-8, 1e-4), strict=True):
        assert_allclose(own, other, rtol=0, atol=tolerance)
