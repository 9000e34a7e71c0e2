"""Refitting with a changed formula or other arguments."""

import pytest

import glmmirt as gi
from glmmirt.formula.update import updated_formula


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("y ~ a + b + (1|g)", "~ . - a", "y ~ b + (1 | g)"),
        ("y ~ 0 + a + (1|g)", "z ~ . * b", "z ~ 0 + a + b + a:b + (1 | g)"),
        ("y ~ a + (1|g)", ". ~ . - 1 + (1|g)", "y ~ 0 + a + (1 | g)"),
        ("y ~ a + offset(t) + (1|g)", ". ~ . - offset(t)", "y ~ a + (1 | g)"),
        ("y ~ a + (1|g)", ". ~ b", "y ~ b"),
        ("y ~ a:t; t ~ (1|g)", "t ~ . + x", "y ~ a:t; t ~ x + (1 | g)"),
    ],
)
def test_a_dot_is_the_old_side(old, new, expected):
    assert updated_formula(old, new) == expected


@pytest.mark.parametrize("model", [None, "2PL", "GPCM"])
def test_updates_equal_fresh_fits(model):
    data = gi.datasets.simulated_exam(200, 5)
    fit = gi.irt("resp ~ 0 + item + (1 | id)", data, model)
    fresh = gi.irt("resp ~ 0 + item + x + (1 | id)", data, model)
    for change in (". ~ . + x", "theta ~ . + x"):
        assert fit.update(change).loglik == pytest.approx(fresh.loglik, abs=1e-6)
    assert fit.update(data=data[:500]).nobs == 500
