"""The 3PL and 4PL."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import glmmirt as gi

FORMULA = "guess ~ 0 + item + (1|id)"


def test_asymptotes_follow_their_formulas(fitted):
    assert_allclose(fitted("3pl_column").item_params().c, [0.25] * 5 + [0.2] * 5)
    assert fitted("3pl_column").item_params().c_se.isna().all()
    fit = fitted("3pl_covariate")
    first, step = fit.fixef()[["lower~(Intercept)", "lower~halfv"]]
    assert_allclose(fit.item_params().c, 1 / (1 + np.exp(-np.repeat([first, first + step], 5))))


def test_bounds_are_named_and_get_no_error(fitted):
    fit = fitted("4pl")
    items, findings = fit.item_params(), " ".join(fit.diagnostics)
    assert ((items.c == 0) | (items.d == 1)).any()
    for letter, bound, formula in (("c", 0, "lower"), ("d", 1, "upper")):
        reached = items.index[items[letter] == bound]
        assert items.loc[reached, f"{letter}_se"].isna().all()
        assert all(f"{formula}~item{item}" in findings for item in reached)


@pytest.mark.parametrize("name", ["3pl", "4pl"])
def test_row_order_changes_nothing(fitted, name, case, data):
    again = case.fit(data.sample(frac=1, random_state=2))
    assert again.loglik == pytest.approx(fitted(name).loglik, abs=1e-4)
    columns = ["b", "c", "d"]
    assert_allclose(
        again.item_params().sort_index()[columns], fitted(name).item_params()[columns], atol=2e-3
    )


def test_a_reversed_item_alone_gets_a_negative_slope(data):
    data["guess"] = data.guess.where(data.item != "q2", 1 - data.guess)
    fit = gi.irt(FORMULA, data, "3PL")
    assert fit.item_params().query("a < 0").index.tolist() == ["q2"]
    assert fit.loglik >= gi.irt(FORMULA, data, "2PL").loglik


@pytest.mark.parametrize(
    "extra", ["lower = 1.2", "lower = options", "lower = 0.6; upper = 0.5", "lower = -0.1"]
)
def test_impossible_asymptotes_are_refused(data, extra):
    with pytest.raises(gi.GlmmirtError, match="lower"):
        gi.irt(f"{FORMULA}; {extra}", data, "2PL")
