"""What users do with a fit, under each estimator."""

import _thread
import io
import itertools
import threading
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import glmmirt as gi
from glmmirt.progress import Progress

RASCH = "y ~ 0 + item + (1|id)"
ITEMS = ["=1+1", "<b>", "$x$", r"$\nonsense$", "_q", "q"]
SHORT = {"draws": 40, "tune": 40, "chains": 1}
CALLS = {
    "glmer": {},
    "glmer ordinal": {"family": "cumulative"},
    "mml": {"model": "2PL"},
    "mml ordinal": {"model": "GRM"},
    "laplace": {"method": "laplace"},
    "em": {"model": "2PL", "method": "em"},
    "jml": {"method": "jml"},
    "jml ordinal": {"model": "RSM", "method": "jml"},
    "cml": {"method": "cml"},
    "cml ordinal": {"model": "PCM", "method": "cml"},
    "heuristic": {"model": "2PL", "method": "heuristic"},
    "bayes": {"method": "bayes", "control": SHORT},
}
every_estimator = pytest.mark.parametrize("call", CALLS)


def responses(call=""):
    """Coded from 1, so that a batch of only 1s would pass for successes."""
    rng, (person, item) = np.random.default_rng(3), np.divmod(np.arange(900), 6)
    latent = rng.normal(size=150)[person] + np.linspace(-1, 1, 6)[item] + rng.logistic(size=900)
    y = 1 + np.digitize(latent, [-0.7, 0.7] if "ordinal" in call else [0])
    return pd.DataFrame({"id": person, "item": np.array(ITEMS)[item], "y": y, "g": person % 2})


def fit_by(call, **changes):
    door = gi.glmer if call.startswith("glmer") else gi.irt
    return door(RASCH, responses(call), **CALLS[call] | changes)


@cache
def fitted(call):
    if call != "bayes":
        return fit_by(call)
    with pytest.warns(gi.GlmmirtWarning, match="chains disagree"):  # as they are so short
        return fit_by(call)


@every_estimator
def test_one_row_shuffled_rows_and_only_1s_keep_the_fits_coding(call):
    fit, data = fitted(call), responses(call)
    whole, scores = fit.predict(data, "response"), fit.scores(data)
    shuffled = data.sample(frac=1, random_state=0)
    for rows in (data.iloc[[7]], shuffled, data[data.y == 1]):
        assert_allclose(fit.predict(rows, "response"), whole[rows.index], atol=1e-9)
    pd.testing.assert_frame_equal(fit.scores(shuffled), scores.loc[shuffled.id.unique()], atol=1e-4)
    lowest = data[data.id == 0].assign(y=1)
    assert fit.scores(lowest).theta.item() == pytest.approx(scores.theta.min(), abs=1e-3)
    assert fit.scores(lowest.iloc[[3]], method="ML").theta.item() == -np.inf


@every_estimator
def test_an_unseen_item_or_person_is_named(call):
    fit, rows = fitted(call), responses(call).head(1)
    for member in (fit.predict, fit.scores):
        with pytest.raises(gi.GlmmirtError, match="'new'"):
            member(rows.assign(item="new"))
    with pytest.raises(gi.GlmmirtError, match=r"(?s)777.*allow_new_levels"):
        fit.predict(rows.assign(id=777))
    population = fit.predict(rows.assign(id=777), allow_new_levels=True)
    assert_allclose(population, fit.predict(rows, re_form=False))


def test_an_unseen_level_is_named():
    data = responses().assign(g=lambda data: data.g.map({0: "F", 1: "M"}))
    fit = gi.irt(RASCH + " + g", data, "2PL")
    for member in (fit.predict, fit.scores):
        with pytest.raises(gi.GlmmirtError, match="g 'X'"):
            member(data.assign(g="X"))


@pytest.mark.parametrize("call", ["glmer", "glmer ordinal", "mml ordinal", "laplace", "em"])
def test_anova_on_different_rows_is_refused_and_0_df_has_no_p(call):
    fit, data = fitted(call), responses(call)
    with pytest.raises(gi.GlmmirtError, match="different r"):
        gi.anova(fit.update(data=data.iloc[1:]), fit.update(data=data.iloc[:-1]))
    assert gi.anova(fit, fit.update("y ~ item + (1|id)")).p.isna().all()


@pytest.mark.parametrize("method", ["mml", "laplace", "em"])
@pytest.mark.parametrize(
    ("formula", "kind"), [(RASCH + " + (1|id:g)", "variance"), (RASCH + "; lower ~ 1", "asymptote")]
)
def test_anova_at_a_boundary_is_labelled_and_uses_a_mixture(method, formula, kind):
    data = responses().assign(g=lambda data: data.index % 2)
    row = gi.anova(*(gi.irt(text, data, method=method) for text in (RASCH, formula))).iloc[1]
    assert row.test.startswith(f"{kind} at boundary: mixture")
    assert row.p == pytest.approx(stats.chi2.sf(row.Chisq, 1) / 2 if row.Chisq > 1e-6 else 1)


@pytest.mark.parametrize(
    "calls", [*itertools.combinations(["mml", "laplace", "jml", "cml", "heuristic", "bayes"], 2)]
)
def test_anova_across_approximations_is_refused(calls):
    with pytest.raises(gi.GlmmirtError, match=r"different approximations|method='"):
        gi.anova(*map(fitted, calls))


@every_estimator
def test_ctrl_c_stops_a_fit(call, monkeypatch):
    reports, threads = [], threading.active_count()
    last = 3 if call == "bayes" else 0

    def press(progress, detail):
        if call != "bayes" or progress.stage == "sampling: ":
            reports.append(detail)
            if len(reports) == last + 1:
                _thread.interrupt_main()

    monkeypatch.setattr(Progress, "__call__", press)
    endless = {"control": SHORT | {"draws": 100_000}} if call == "bayes" else {}
    with pytest.raises(KeyboardInterrupt):
        fit_by(call, **endless)
    assert len(reports) == last + 1
    assert threading.active_count() == threads


@pytest.mark.parametrize("call", ["glmer", "mml ordinal", "jml", "cml", "bayes"])
def test_labels_stay_text_in_html_and_plots(call):
    import matplotlib.figure

    fit = fitted(call)
    assert "<b>" not in fit._repr_html_()
    assert "&lt;b&gt;" in fit._repr_html_()
    figure = matplotlib.figure.Figure()
    fit.plot.wright(ax=figure.subplots())
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(drawn := io.StringIO(), format="svg")
    for label in ("=1+1", "&lt;b&gt;", "$x$", r"$\nonsense$"):
        assert f">{label}</text>" in drawn.getvalue()
