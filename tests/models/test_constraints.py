"""Anchors, equalities, priors and starting values, and models that nothing identifies."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

import glmmirt as gi


def as_names(items, letters):
    return {letter: items[letter].to_dict() for letter in letters}


LETTERS = [
    ("2pl", ["a", "b"]),
    ("3pl_prior", ["a", "b", "c"]),
    ("grm", ["a", "b1", "b2", "b3"]),
    ("gpcm", ["a", "b1", "b2", "b3"]),
]


@pytest.mark.parametrize(("name", "letters"), LETTERS)
def test_anchors_carry_their_scale_to_the_other_items(fitted, name, letters):
    fit = fitted(name)
    moved = fit.item_params()
    steps = [letter for letter in letters if letter.startswith("b")]
    moved["a"], moved[steps] = moved.a / 2, 2 * moved[steps] + 1
    anchored = fit.update(fixed=as_names(moved.iloc[:2], letters))
    assert anchored.loglik == pytest.approx(fit.loglik, abs=2e-3)
    assert_allclose(anchored.item_params()[letters], moved[letters], atol=5e-3)
    assert_allclose(anchored.tidy().estimate[["theta~(Intercept)", "sd(id)"]], [1, 2], atol=5e-3)
    assert anchored.item_params().iloc[:2].filter(like="_se").isna().all(axis=None)


@pytest.mark.parametrize(("name", "letters"), LETTERS)
def test_starts_do_not_change_the_fit(fitted, name, letters):
    fit = fitted(name)
    again = fit.update(start=as_names(0.8 * fit.item_params(), letters))
    assert again.loglik == pytest.approx(fit.loglik, abs=2e-3)


@pytest.mark.parametrize(
    ("name", "equal", "simpler"),
    [("2pl", [["a"]], "1pl"), ("gpcm", [["a"]], "pcm"), ("3pl", [["c"]], "3pl_common")],
)
def test_equalities_give_the_simpler_model(fitted, name, equal, simpler):
    fit = fitted(name).update(equal=equal)
    assert (fit.loglik, fit.df) == pytest.approx(
        (fitted(simpler).loglik, fitted(simpler).df), abs=2e-3
    )


def test_a_bare_name_skips_items_whose_model_fixes_it(data):
    models = {f"q{k}": "3PL" if k < 5 else "Rasch" for k in range(10)}
    formula = "guess ~ 0 + item + (1|id)"
    fit = gi.irt(formula, data, models, equal=[["c"], ["a"]])
    items = fit.item_params()
    assert fit.df == 13
    assert items.c.iloc[0] > 0
    assert_allclose(items[["a", "c"]], [items[["a", "c"]].iloc[0]] * 5 + [[1, 0]] * 5)
    fixed = gi.irt(formula, data, models, fixed={"c": 0.2})
    assert_allclose(fixed.item_params().c, [0.2] * 5 + [0] * 5)


@pytest.mark.parametrize("model", ["GRM", "GPCM"])
def test_the_step_into_an_unused_category_is_no_anchor(data, model):
    data["o"] = data.o.mask(data.item == "q4", data.o.replace({1: 2}))
    fit = gi.irt("o ~ 0 + item + (1|id)", data, model, fixed={"b2[q4]": 0.5})
    assert fit.item_params().b2["q4"] == pytest.approx(0.5)
    with pytest.raises(gi.GlmmirtError, match="no such threshold"):
        fit.update(fixed={"b1[q4]": 0.5})


def test_equal_thresholds(fitted):
    fit = fitted("grm").update(equal=[["a[q1]", "a[q2]"], ["b2[q1]", "b2[q2]"]])
    assert_allclose(*fit.item_params().loc[["q1", "q2"], ["a", "b2"]].to_numpy())
    assert fit.df == 38


@pytest.mark.parametrize(
    ("key", "text", "density"),
    [
        ("a[q1]", "lognormal(0, 0.2)", stats.lognorm(0.2)),
        ("b[q1]", "normal(2, 0.2)", stats.norm(2, 0.2)),
        ("c[q1]", "beta(30, 70)", stats.beta(30, 70)),
    ],
)
def test_priors_give_the_mode_and_stay_out_of_loglik(data, key, text, density):
    scale = {"sd(id)": 1, "theta~(Intercept)": 0}  # or one anchor would only set the scale
    fit = gi.irt("guess ~ 0 + item + (1|id); lower ~ half", data, "2PL", priors={key: text})
    mode = fit.item_params().loc["q1", key[0]]
    values = mode + np.array([-0.02, 0, 0.02])
    profile = np.array([fit.update(priors=None, fixed=scale | {key: v}).loglik for v in values])
    assert fit.loglik == pytest.approx(profile[1], abs=2e-3)
    assert (profile + density.logpdf(values)).argmax() == 1


@pytest.mark.parametrize(
    ("model", "fixed", "message"),
    [
        ("GRM", {"b1[q1]": 1, "b2[q1]": 0}, "thresholds in order"),
        ("GRM", {"b[q1]": 1}, "thresholds in order"),
        ("GRM", {"b4[q1]": 1}, "b4"),
        ("GRM", {"c": 0.2}, "asymptote"),
    ],
)
def test_impossible_anchors_are_refused(data, model, fixed, message):
    with pytest.raises(gi.GlmmirtError, match=message):
        gi.irt("o ~ 0 + item + (1|id)", data, model, fixed=fixed)


@pytest.mark.parametrize(
    ("formula", "model", "items"),
    [
        ("y ~ 0 + item + (1|id)", "2PL", 2),
        ("guess ~ 0 + item + (1|id)", "3PL", 3),
        ("y ~ 0 + item + item:f1 + item:f2; f1 + f2 ~ (1|id)", None, 3),
        ("y ~ 0 + item + (1|id) + (1|id:item)", None, 10),
    ],
)
def test_unidentified_models_are_refused(data, formula, model, items):
    with pytest.raises(gi.GlmmirtError, match="identif"):
        gi.irt(formula, data[data.index % 10 < items], model)


@pytest.mark.filterwarnings("ignore::glmmirt.GlmmirtWarning")
@pytest.mark.parametrize("sd", [0, 1e-6])
@pytest.mark.parametrize("method", ["mml", "em"])
def test_a_regression_is_estimated_when_the_persons_sd_is_fixed_at_0(sd, method):
    data = gi.datasets.simulated_exam(300, 8)
    fit = gi.irt("resp ~ 0 + item + x + (1|id)", data, fixed={"sd(id)": sd}, method=method)
    plain = sm.Logit.from_formula("resp ~ 0 + item + x", data).fit(disp=False)
    assert fit.loglik == pytest.approx(plain.llf, abs=1e-5)
    assert fit.fixef()["theta~x"] == pytest.approx(plain.params["x"], abs=1e-4)
