"""The printed fit: lme4's layout, what it adds to that, and every kind of model."""

import numpy as np
import pytest
from scipy import stats

import glmmirt as gi
from glmmirt.results import formatting

RASCH = "resp ~ 0 + item + (1 | id)"
HERDS = "cbind(incidence, size - incidence) ~ period + (1 | herd)"


@pytest.fixture(scope="module")
def exam():
    return gi.datasets.simulated_exam(persons=200, items=6)


def squeezed(shown):
    return " ".join(str(shown).split())


def test_full_form_has_the_layout_of_lme4():
    lines = str(gi.glmer(HERDS, gi.datasets.cbpp()).summary()).splitlines()
    for line in [
        " Family: binomial  ( logit )",
        "      AIC       BIC    logLik -2*log(L)  df.resid",
        "    194.1     204.2     -92.0     184.1        51",
        "    Min      1Q  Median      3Q     Max",
        " Groups Name        Variance Std.Dev.",
        "Number of obs: 56, groups:  herd, 15",
        "            Estimate Std. Error z value Pr(>|z|)",
        "        (Intr) perid2 perid3",
        "BIC counts rows.",
    ]:
        assert line in lines


def test_brief_form_has_no_errors_or_residuals():
    text = repr(gi.glmer(HERDS, gi.datasets.cbpp()))
    assert "(Intercept)      period2      period3      period4" in text
    assert "Laplace Approximation" in squeezed(text)
    assert "Std. Error" not in text
    assert "residuals" not in text


def test_coefficients_are_formatted_as_in_r():
    estimates, errors = formatting.estimates_and_errors(
        np.array([0.199291, -2.105052]), np.array([0.0167903, 0.258991])
    )
    assert (estimates, errors) == (["0.19929", "-2.10505"], ["0.01679", "0.25899"])
    assert formatting.with_digits([np.inf, -np.inf, np.nan, -0.0]) == ["Inf", "-Inf", "NaN", "0"]


def test_correlations_are_shown_on_request(exam):
    fit = gi.glmer(RASCH, exam)
    assert "Correlation" in str(fit.summary())
    assert "Correlation" not in str(fit.summary(correlation=False))
    many = gi.glmer(RASCH, gi.datasets.simulated_exam(persons=100, items=13))
    assert "Correlation" not in str(many.summary())
    assert "Correlation" in str(many.summary(correlation=True))


def test_irt_says_how_it_read_the_data(exam):
    data = exam.assign(resp=exam["resp"].map({0: "wrong", 1: "right"}).mask(exam.index < 3))
    fit = gi.irt(RASCH, data, model="2PL")
    for shown in (fit, fit.summary()):
        for part in [
            "a lattice of",
            "Success: right (against wrong)",
            "200 persons, 6 items, 3 of 1,200 rows dropped",
            f"{fit.loglik:.3f}",
            f"{fit.item_params().loc['q1', 'b']:.3f}",
            "BIC counts persons",
            "sd(id) = 1",
        ]:
            assert part in squeezed(shown)


def test_weights_and_priors_are_named(exam):
    data = exam.assign(w=1 + exam["id"] % 2)
    assert "300 persons" in repr(gi.irt(RASCH, data, person_weights="w"))
    assert "sandwich" in repr(gi.irt(RASCH, data, sampling_weights="w"))
    priors = {"b": "normal(0, 2)", "log(a)": stats.norm(0, scale=1)}
    text = squeezed(gi.irt(RASCH, data, model="2PL", priors=priors))
    assert "posterior mode" in text
    assert "b ~ normal(0, 2), log(a) ~ norm(0, scale=1)" in text


def test_infinite_estimates_are_shown_with_their_finding(exam):
    data = exam.assign(resp=exam["resp"].mask(exam["item"] == "q1", 1))
    for fit in (gi.glmer(RASCH, data), gi.irt(RASCH, data, model="2PL")):
        text = squeezed(fit.summary(correlation=True))
        assert "itemq1 Inf infinite" in text
        assert "Everyone gave the same response to q1" in text


def test_long_tables_are_shortened():
    fit = gi.irt(RASCH, gi.datasets.simulated_exam(persons=60, items=120))
    for shown in (fit, fit.summary()):
        assert "The first and last 10 of 120" in str(shown)
        assert "q060" not in str(shown)


def test_html_escapes_labels(exam):
    data = exam.assign(item=exam["item"].cat.rename_categories({"q1": "<b>&"}))
    fit = gi.irt(RASCH, data)
    for html in (fit._repr_html_(), fit.summary()._repr_html_()):
        assert "&lt;b&gt;&amp;" in html
        assert "<b>" not in html
        assert f"{fit.loglik:.3f}" in html


@pytest.mark.parametrize(
    ("door", "formula", "options", "expected"),
    [
        (gi.irt, "resp ~ 0 + item + (1 | id)", {"model": "GRM"}, "no < perhaps < yes"),
        (gi.irt, "resp ~ 0 + item + (1 | id)", {"model": "RSM"}, "no|perhaps"),
        (gi.glmer, "resp ~ btype + (1 | id)", {"family": "cumulative"}, "perhaps|yes"),
        (gi.irt, "r2 ~ 0 + item + (1 | id)", {"model": "3PL"}, "Model: 3PL"),
        (gi.irt, "r2 ~ 0 + item + (0 + mode | id)", {}, "Corr"),
        (gi.irt, "r2 ~ 1 + (1 | item) + (1 | id)", {}, "with Laplace for item"),
        (gi.irt, "r2 ~ 0 + item", {}, "Number of obs"),
        (gi.irt, "r2 ~ 0 + item + (1 | id)", {"density": "smooth"}, "Density: smooth"),
        (gi.glmer, "r2 ~ Anger", {}, "Generalized linear model"),
        (gi.glmer, "r2 ~ 0 + (1 | id)", {"nAGQ": 5}, "nAGQ = 5"),
        (gi.glmer, "r2 ~ mode + (1 | id)", {"fixed": {"modedo": 0}}, "modedo"),
        (gi.glmer, "r2 ~ mode + (1 | id) + (0 + mode | btype)", {}, "btype, 2"),
    ],
)
@pytest.mark.filterwarnings("ignore::glmmirt.GlmmirtWarning")
def test_every_kind_of_model_prints(door, formula, options, expected):
    data = gi.datasets.verbagg().query("situ == 'other' and btype != 'shout'")
    fit = door(formula, data, **options)
    for shown in (fit, fit.summary()):
        assert expected in squeezed(shown)
        assert shown._repr_html_().endswith("</div>")
