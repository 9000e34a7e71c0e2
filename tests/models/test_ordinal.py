"""Ordinal items: their coding, unused categories, and tests that mix kinds of item."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import glmmirt as gi

FORMULA = "o ~ 0 + item + (1|id)"
WORDS = ["never", "seldom", "often", "always"]
ITEMS = [f"q{k}" for k in range(10)]


def integrated(fit, data, response, cumulative):
    """The log-likelihood from the printed item parameters, by the textbook's equations."""
    theta = np.linspace(-8, 8, 161)
    log_joint = np.tile(stats.norm.logpdf(theta) + np.log(0.1), (data.id.nunique(), 1))
    items = fit.item_params(standardize=True).select_dtypes(float)
    for item, row in items.iterrows():
        steps = row.filter(regex=r"^b\d?$").dropna().to_numpy()
        eta, zero = row.a * (theta - steps[:, None]), np.zeros((1, theta.size))
        if item in cumulative:
            lower = np.nan_to_num(row.get("c", 0))
            above = lower + (1 - lower) * special.expit(eta)
            probability = -np.diff(np.r_[zero + 1, above, zero], axis=0)
        else:
            probability = special.softmax(np.r_[zero, eta].cumsum(0), axis=0)
        category = np.unique(data.loc[data.item == item, response], return_inverse=True)[1]
        log_joint += np.log(np.maximum(probability[category], 1e-300))
    return special.logsumexp(log_joint, axis=1).sum()


@pytest.mark.parametrize(
    ("recode", "arguments"),
    [
        (lambda o: o + 1, {}),
        (lambda o: o - 2.0, {}),
        (lambda o: np.array(WORDS)[o], {"categories": WORDS}),
        (lambda o: pd.Categorical.from_codes(o, WORDS, ordered=True), {}),
    ],
)
def test_codings_give_one_fit(fitted, data, recode, arguments):
    fit = gi.irt(FORMULA, data.assign(o=recode(data.o)), "GRM", **arguments)
    pd.testing.assert_frame_equal(fit.item_params(), fitted("grm").item_params())
    assert set(fit.simulate(seed=1).sim_1) == set(recode(data.o))


def test_words_need_their_order(data):
    with pytest.raises(gi.GlmmirtError, match="order"):
        gi.irt(FORMULA, data.assign(o=np.array(WORDS)[data.o]), "GRM")


@pytest.mark.parametrize("code", [9, 99, -99, -1])
def test_stray_codes_are_refused_until_declared_missing(data, code):
    data["o"] = (data.o + 1).where(data.index % 97 > 0, code)
    with pytest.raises(gi.GlmmirtError, match=rf"{code} \(42 times\).*missing="):
        gi.irt(FORMULA, data, "PCM")
    assert gi.irt(FORMULA, data, "PCM", missing=code).nobs == len(data) - 42


@pytest.mark.parametrize("model", ["GRM", "PCM"])
@pytest.mark.parametrize(
    ("merge", "kept"),
    [({0: 1}, ["1|2", "2|3"]), ({1: 2}, ["0|2", "2|3"]), ({3: 2}, ["0|1", "1|2"])],
)
def test_unused_categories_keep_the_labels(data, model, merge, kept):
    own = data.item == "q4"
    data["o"] = data.o.mask(own, data.o.replace(merge))
    fit = gi.irt(FORMULA, data, model)
    assert [n[7:] for n in fit.tidy().index if n.startswith("itemq4:") and "|" in n] == kept
    probability = fit.predict(data[own].head(5), "probability")
    assert_allclose(probability.iloc[:, next(iter(merge))], 0, atol=1e-12)
    assert np.isfinite(fit.scores()).all(axis=None)
    if model == "GRM" or 1 not in merge:  # in a PCM a gap keeps the scores of the other categories
        data["o"] = data.o.mask(own, data.o[own].rank(method="dense") - 1)
        assert fit.loglik == pytest.approx(gi.irt(FORMULA, data, model).loglik, abs=1e-4)


@pytest.mark.parametrize("merge", [{0: 1}, {1: 2}, {3: 2}])
def test_the_rsm_shares_thresholds_with_an_item_that_lacks_a_category(data, merge):
    data["o"] = data.o.mask(data.item == "q4", data.o.replace(merge))
    fit = gi.irt(FORMULA, data, "RSM")
    steps = np.diff(fit.item_params()[["b1", "b2", "b3"]])
    assert fit.df == 13
    assert_allclose(steps - steps[0], 0, atol=1e-8)


@pytest.mark.parametrize("model", ["GRM", "GPCM", "PCM"])
def test_items_may_differ_in_their_numbers_of_categories(data, model):
    data["o"] = np.minimum(data.o, 1 + data.index % 10 % 3)
    fit = gi.irt(FORMULA, data, model)
    assert fit.df == 19 + (1 if model == "PCM" else 10)
    expected = integrated(fit, data, "o", ITEMS if model == "GRM" else [])
    assert fit.loglik == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(
    ("binary", "ordinal", "df"),
    [
        ("3PL", ["GRM"] * 5, 35),
        ("2PL", ["GPCM"] * 3 + ["GRM"] * 2, 30),
        ("Rasch", ["PCM"] * 5, 21),
        ("1PL", ["RSM"] * 3 + ["GPCM"] * 2, 20),
    ],
)
def test_a_model_for_each_item(data, binary, ordinal, df):
    models = dict(zip(ITEMS, [binary] * 5 + ordinal, strict=True))
    fit = gi.irt("mixed ~ 0 + item + (1|id)", data, models)
    cumulative = [item for item, model in models.items() if model in ("3PL", "GRM")]
    assert fit.df == df
    assert fit.loglik == pytest.approx(integrated(fit, data, "mixed", cumulative), abs=2e-3)


def test_a_family_for_each_item(fitted, data):
    fit = fitted("mixed_families")
    assert fit.loglik == pytest.approx(integrated(fit, data, "mixed", []), abs=2e-3)


@pytest.mark.parametrize("model", ["GRM", "PCM", "RSM"])
@pytest.mark.parametrize("answer", [0, 3])
def test_a_constant_item_is_as_if_left_out(data, model, answer):
    fit = gi.irt(FORMULA, data.assign(o=data.o.mask(data.item == "q4", answer)), model)
    without = gi.irt(FORMULA, data[data.item != "q4"], model)
    assert fit.loglik == pytest.approx(without.loglik, abs=1e-3)
    assert "q4" in fit.diagnostics[0]


@pytest.mark.parametrize("unused", [0, 2, 3])
def test_a_category_that_only_rows_of_no_weight_have_is_unused(data, unused):
    data["n"] = data.w * ((data.o != unused) | (data.item != "q4"))
    formula = "o ~ x + (1|id); threshold ~ item"
    fit, without = (
        gi.glmer(formula, own, "cumulative", weights="n") for own in (data, data[data.n > 0])
    )
    assert fit.loglik == pytest.approx(without.loglik)
    pd.testing.assert_frame_equal(fit.tidy(), without.tidy(), atol=1e-4)
    expected = without.residuals().reindex(data.index, fill_value=0)
    pd.testing.assert_series_equal(fit.residuals(), expected, atol=1e-4)
