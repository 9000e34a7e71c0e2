"""Automatic identification, anchors, and separation."""

import numpy as np
import pandas as pd
import pytest

import glmmirt as gi
from glmmirt.formula.compiler import compile_model
from glmmirt.formula.request import Request

RASCH = "y ~ 0 + item + (1|id)"
TWO_PL = "y ~ 0 + item + item:theta; theta ~ "


def estimates(fit):
    return fit.tidy()["estimate"]


@pytest.mark.parametrize(
    ("formula", "df", "ones"),
    [
        (TWO_PL + "(1|id)", 20, ["sd(id)"]),
        (TWO_PL + "(1|school) + (1|id)", 21, ["sd(id)"]),
        (TWO_PL + "g + diag(0 + g | id)", 22, ["sd(id: gF)"]),
        (TWO_PL + "(0 + half | id)", 21, ["sd(id: halfu)", "sd(id: halfv)"]),
        (
            "y ~ 0 + item + item:late:f + item:I(!late):h; f + h ~ (1|id)",
            21,
            ["sd(id: f)", "sd(id: h)"],
        ),
    ],
)
def test_each_block_of_slopes_gets_one_sd_of_1(data, formula, df, ones):
    fit = gi.irt(formula, data)
    values = estimates(fit)
    assert [name for name in values.index if values[name] == pytest.approx(1)] == ones
    assert (values.filter(like="itemq").filter(regex=":") > 0).all()
    assert (fit.df, fit.diagnostics) == (df, ())


def test_a_traits_intercept_is_free_where_items_do_not_absorb_it(data):
    fit = gi.irt("y ~ kind + (1|id)", data, "2PL")
    assert estimates(fit)["sd(id)"] == 1
    assert estimates(fit)["theta~(Intercept)"] != 0
    assert (fit.df, fit.diagnostics) == (14, ())


def test_traits_on_the_same_items_get_triangular_loadings():
    data = gi.datasets.verbagg().rename(columns={"r2": "y", "Anger": "x"})
    fit = gi.irt("y ~ 0 + item + item:f1 + item:f2; f1 + f2 ~ x + (1|id)", data)
    assert fit.df == 24 + 47 + 2
    assert fit.varcorr()["id"].to_numpy() == pytest.approx(np.eye(2))
    assert (estimates(fit)[["f1~x", "f2~x"]] != 0).all()


def test_a_covariance_that_nothing_informs_is_not_counted(data):
    fit = gi.glmer("y ~ 0 + item + (0 + g | id)", data)
    assert fit.df == 12
    assert fit.varcorr()["id"].iloc[0, 1] == 0


@pytest.mark.parametrize(
    ("formula", "df", "dropped"),
    [
        ("y ~ 0 + item + kind + (1|id)", 11, "kindb, kindc"),
        ("y ~ 0 + item + item:g + item:theta; theta ~ g + (1|id)", 30, "theta~gM"),
    ],
)
def test_aliased_columns_are_dropped_and_named(data, formula, df, dropped):
    fit = gi.irt(formula, data)
    assert fit.df == df
    assert dropped in " ".join(fit.diagnostics)


@pytest.mark.parametrize(
    ("formula", "model", "items"),
    [
        (RASCH, "2PL", 2),
        (RASCH, None, 1),
        (RASCH + " + (1|id:item)", None, 9),
        ("y ~ 0 + item + (0 + item | id)", None, 3),
    ],
)
def test_models_that_binary_responses_cannot_identify_are_refused(data, formula, model, items):
    with pytest.raises(gi.GlmmirtError, match="cannot be identified"):
        gi.irt(formula, data[data.item < f"q{items}"], model)


@pytest.mark.parametrize(
    ("model", "fixed"),
    [
        ("Rasch", {"b[q1]": 0}),
        ("Rasch", {"itemq1": 0.3}),
        ("2PL", {"a[q1]": 2}),
        ("2PL", {"b[q1]": 0}),
        ("2PL", {"a[q1]": 1.5, "b[q1]": 0.2}),
        ("2PL", {"b[q1]": 0, "b[q7]": 1}),
    ],
)
def test_anchors_that_only_set_the_scale_cost_nothing(data, model, fixed):
    free, anchored = gi.irt(RASCH, data, model), gi.irt(RASCH, data, model, fixed=fixed)
    assert (anchored.loglik, anchored.df) == pytest.approx((free.loglik, free.df), abs=2e-3)
    for key, value in fixed.items():
        if "[" in key:
            assert anchored.item_params().loc[key[2:-1], key[0]] == pytest.approx(value)


def test_rasch_with_slope_and_variance_1(data):
    rasch = gi.irt(RASCH, data, fixed={"sd(id)": 1})
    tied = gi.irt(RASCH, data, "2PL", fixed={"sd(id)": 1, "a": 1})
    assert (rasch.df, tied.df) == (10, 10)
    assert rasch.loglik == pytest.approx(tied.loglik, abs=1e-3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"fixed": {"b[q1]": 1, "itemq1": 1}}, "contradicts"),
        ({"fixed": {"a[q1]": 2}}, "contradicts"),
        ({"fixed": {"sd(id)": -1}}, "cannot be -1"),
        ({"fixed": {"b[q1]": np.nan}}, "cannot be nan"),
        ({"fixed": {"b[zz]": 1}}, "no item 'zz'"),
        ({"fixed": {"c": 0.2}}, "asymptote"),
        ({"equal": 3}, "sets of names"),
        ({"priors": {"b": "lognormal(9999, 1)"}}, "prior of 'b'"),
    ],
)
def test_impossible_constraints_are_refused(data, arguments, message):
    with pytest.raises(gi.GlmmirtError, match=message):
        gi.irt(RASCH, data, **arguments)


@pytest.mark.parametrize("model", ["Rasch", "2PL"])
@pytest.mark.parametrize("formula", [RASCH, "y ~ item + (1|id)"])
def test_a_constant_item_is_as_if_left_out(data, formula, model):
    easy = data.item == "q0"
    fit = gi.irt(formula, data.assign(y=data.y.mask(easy, 1)), model)
    expected = gi.irt(formula, data[~easy], model)
    assert fit.loglik == pytest.approx(expected.loglik, abs=1e-3)
    b = fit.item_params()["b"]
    assert not np.isfinite(b["q0"])
    assert b.drop("q0").to_dict() == pytest.approx(expected.item_params()["b"].to_dict(), abs=1e-3)
    assert "q0" in " ".join(fit.diagnostics)


def test_a_separated_cell_is_named(data):
    cell = (data.item == "q2") & (data.g == "M")
    fit = gi.glmer("y ~ 0 + item * g + (1|id)", data.assign(y=data.y.mask(cell, 1)))
    assert fit.fixef()["itemq2:gM"] == np.inf
    assert "itemq2:gM" in " ".join(fit.diagnostics)


@pytest.mark.parametrize("items", [150, 300])
@pytest.mark.parametrize("terms", ["age", "age + g", "clock + g + age"])
def test_rounding_over_many_cells_hides_neither_the_scale_nor_the_origin(items, terms):
    rng, (person, item) = np.random.default_rng(0), np.divmod(np.arange(2500 * items), items)
    age, clock = rng.normal([[40], [1.7e9]], [[10], [1e5]], (2, 2500))[:, person]
    columns = {"id": person, "item": item, "age": age, "clock": clock, "g": person % 2 > 0}
    frame = pd.DataFrame(columns).assign(y=rng.integers(0, 2, item.size))
    compiled = compile_model(Request(True, f"y ~ 0 + item + {terms} + (1|id)", "2PL"), frame)
    assert [hold.reason for hold in compiled.holds] == ["location", "scale"]
