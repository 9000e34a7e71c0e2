"""Plots: the numbers that are drawn, the labels, and Matplotlib's state."""

import subprocess
import sys

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.special import expit

import glmmirt as gi

B = np.array([-1.9, -0.6, -0.25, 0.3, 0.45])
NAMES = ["$x$", "_q1", r"$\nonsense$", "<b>", "=1+1"]
BANK, PATTERN = gi.ItemBank(pd.DataFrame({"b": B}, NAMES)), [1, 1, 0, 0, 0]
KINDS = ["items", "item_information", "information", "reliability", "expected_score", "wright"]


@pytest.fixture(autouse=True)
def _no_windows():
    pyplot.switch_backend("agg")
    before = dict(mpl.rcParams)
    yield
    pyplot.close("all")
    assert dict(mpl.rcParams) == before


def axes():
    return Figure().subplots()


def key(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_matplotlib_is_imported_on_use():
    code = "import sys, glmmirt; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_without_matplotlib(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(gi.GlmmirtError, match=r"\[plot\]"):
        BANK.plot.items()


def test_labels_stay_text():
    curves, wright, titled = BANK.plot.items(), BANK.plot.wright(), BANK.plot.categories(NAMES[1:3])
    for ax in (curves, wright, titled[0]):
        ax.figure.draw_without_rendering()  # which would fail on \nonsense as mathematics
    assert key(curves) == [text.get_text() for text in wright.get_xticklabels()] == NAMES
    assert [ax.get_title() for ax in titled] == NAMES[1:3]


def test_item_curves_and_guides():
    curve, upright, _ = BANK.plot.items("_q1", guides=True, theta=(-2, 3), ax=axes()).lines
    assert_allclose(curve.get_ydata(), expit(np.linspace(-2, 3, 401) + 0.6))
    assert_allclose(upright.get_xydata(), [[-0.6, 0], [-0.6, 0.5]], atol=1e-5)


def test_curves_of_the_test(fitted):
    fit = fitted("gpcm")
    ax = fit.plot.information(ax=axes())
    theta, information = ax.lines[0].get_data()
    assert_allclose(information, fit.information(theta).sum(axis=1))
    assert_allclose(ax.figure.axes[1].lines[0].get_ydata(), fit.standard_error(theta))
    total = fit.plot.expected_score(ax=axes()).lines[0].get_ydata()
    assert_allclose(total, fit.expected_score(theta).sum(axis=1))
    for kind, member in (("categories", fit.probability), ("cumulative", fit.cumulative)):
        lines = getattr(fit.plot, kind)("q2", theta=(-1, 1), ax=axes()).lines
        assert_allclose([line.get_ydata()[0] for line in lines], member(-1)["q2"].iloc[0])


def test_observed_proportions(fitted):
    fit = fitted("grm")
    seen = fit.observed_curves(method="EAP").query("item == 'q2'")
    seen = seen.pivot_table("observed", "theta", "category")
    for kind, series, weights in [
        ("items", 0, [0, 1, 2, 3]),
        ("categories", 1, [0, 1, 0, 0]),
        ("cumulative", 1, [0, 0, 1, 1]),
    ]:
        points = getattr(fit.plot, kind)("q2", observed="EAP", ax=axes()).collections[series]
        assert_allclose(points.get_offsets().data, np.c_[seen.index, seen @ weights])


def test_observed_points_follow_a_true_curve_on_a_short_test():
    rng = np.random.default_rng(1)
    answers = 1 * (rng.random((5000, 5)) < expit(rng.normal(size=(5000, 1)) - B))
    ax = BANK.plot.items(observed=True, data=answers, ax=axes())
    for points, b in zip(ax.collections, B, strict=True):
        theta, share = points.get_offsets().data.T
        assert_allclose(share, expit(theta - b), atol=0.03)


def test_a_crowd_names_only_what_is_highlighted():
    bank = gi.ItemBank(pd.DataFrame({"b": np.linspace(-2, 2, 100)}, range(100, 200)))
    assert bank.plot.items(ax=axes()).get_legend() is None
    assert key(bank.plot.item_information(highlight=[150, 101], ax=axes())) == ["101", "150"]
    assert len(bank.plot.wright().get_xticklabels()) == 100
    assert len(bank.plot.items([100, 101], facet=True)) == 2


def test_the_worked_pattern():
    bars = BANK.plot.pattern(PATTERN, 0, ax=axes()).patches
    assert np.prod([bar.get_height() for bar in bars]) == pytest.approx(0.0863, abs=5e-5)
    each = [line.get_ydata() for line in BANK.plot.pattern(PATTERN, ax=axes()).lines]
    for log, scale in ((False, np.array), (True, np.log)):
        curve, best = BANK.plot.likelihood(PATTERN, log=log, ax=axes()).lines
        assert_allclose(curve.get_ydata(), scale(np.prod(each, axis=0)))
        assert best.get_xdata()[0] == pytest.approx(-0.838, abs=1e-3)
    assert len(BANK.plot.likelihood([1] * 5, ax=axes()).lines) == 1


def test_a_long_patterns_likelihood_does_not_underflow():
    ax = gi.ItemBank(pd.DataFrame({"b": [0] * 3000})).plot.likelihood([0, 1] * 1500, ax=axes())
    assert (ax.get_ylabel(), ax.lines[0].get_ydata().max()) == ("Relative likelihood", 1)


def test_wright_maps():
    assert_allclose(BANK.plot.wright(ax=axes()).lines[-1].get_ydata(), B)
    data = [[1, 1, 0, 0, 0], [1, 1, 0, 0, 0], [1, 1, 1, 1, None]]
    ax = BANK.plot.wright(scale="observed", data=data, ax=axes())
    assert_allclose(ax.lines[-1].get_ydata(), expit(B[:, None] - B).sum(1))
    outline, line = ax.collections[0].get_paths()[0], ax.lines[0].get_xdata()[0]
    across = np.linspace(ax.get_xlim()[0], line, 1000, endpoint=False)
    widths = {k: outline.contains_points(np.c_[across, 0 * across + k]).sum() for k in range(6)}
    bars = {total: width for total, width in widths.items() if width}
    assert list(bars) == [2, 5]
    assert bars[2] == pytest.approx(2 * bars[5], abs=2)
    flat = gi.ItemBank(pd.DataFrame({"b": [*B, 250]})).plot.wright(ax=axes())
    assert flat.get_ylim()[1] < 5
    assert "250" in [text.get_text() for text in flat.texts]


def test_persons(fitted, data):
    fit = gi.irt("y ~ 0 + item + (1|id)", data, person_weights="w")
    ax = fit.plot.abilities(ax=axes())
    assert sum(bar.get_height() for bar in ax.patches) == data.groupby("id").w.first().sum()
    fit, total = fitted("2pl"), data.groupby("id").y.sum()
    z, theta = fit.plot.totals(ax=axes()).collections[0].get_offsets().T
    assert_allclose(z, (total - total.mean()) / total.std())
    assert_allclose(theta, fit.scores()["theta"])


def test_random_effects(fitted):
    fit = fitted("multilevel")
    mode, sd = (
        fit.ranef(cond_sd=True)["school"].pipe(lambda t: t.sort_values(t.columns[0])).T.values
    )
    ends = np.array(fit.plot.ranef(level=0.9, ax=axes()).collections[0].get_segments())[:, :, 0]
    assert_allclose(ends, np.c_[mode - 1.644854 * sd, mode + 1.644854 * sd], atol=1e-6)


def test_dif_curves_from_a_refit_are_those_of_the_written_model(fitted):
    written = fitted("dif")
    for fit in (written, fitted("2pl")):
        ax = fit.plot.dif("q3", "g", ax=axes())
        assert key(ax) == ["F", "M"]
        for dif, line in enumerate(ax.lines):
            known = written.bank(at={"dif": dif}).probability(line.get_xdata())["q3"]
            assert_allclose(line.get_ydata(), known, atol=1e-3)
    first, second = fitted("2pl").plot.dif("q3", "g", refit=False, ax=axes()).lines
    assert_allclose(first.get_ydata(), second.get_ydata())


def test_dif_curves_with_a_model_for_each_item(fitted, data):
    models = dict.fromkeys(data.item.unique(), "2PL")
    lines = gi.irt("y ~ 0 + item + (1|id)", data, models).plot.dif("q3", "g", ax=axes()).lines
    known = fitted("dif").bank(at={"dif": 1}).probability(lines[1].get_xdata())["q3"]
    assert_allclose(lines[1].get_ydata(), known, atol=1e-3)


@pytest.mark.parametrize("model", ["rasch_glmer", "between", "mixed_families", "counts"])
def test_other_models(fitted, model):
    fit, ax = fitted(model), axes()
    for kind in KINDS:
        assert getattr(fit.plot, kind)(trait=fit.bank().traits[-1], ax=ax) is ax


def test_dependent_responses_have_no_test_information(data):
    fit = gi.glmer("y ~ 0 + item + (1|id) + (1|id:half)", data[data.id <= 100])
    for call in (lambda: fit.standard_error(0), fit.plot.information):
        with pytest.raises(gi.GlmmirtError, match="not independent"):
            call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: BANK.plot.items("q1"), "Did you mean '_q1'"),
        (lambda _: BANK.plot.items(ax="left"), "Matplotlib axes"),
        (lambda _: BANK.plot.items(theta=(3, -3)), "two ends"),
        (lambda _: BANK.plot.categories(ax=axes()), "5 panel"),
        (lambda _: BANK.plot.wright(scale="raw"), "no scale"),
        (lambda _: BANK.plot.abilities(), "no responses"),
        (lambda _: BANK.plot.likelihood([None] * 5), "no answers"),
        (lambda fitted: fitted("between").plot.items(), "trait="),
        (lambda fitted: fitted("cross").plot.items(trait="f1", observed=True), "only the trait"),
        (lambda fitted: fitted("2pl").plot.ranef("school"), "no grouping"),
        (lambda fitted: fitted("2pl").plot.dif("q3", "sex"), "sex"),
        (lambda fitted: fitted("2pl").plot.dif("q3", "x"), "2 to 14 groups"),
    ],
)
def test_refusals(fitted, call, message):
    with pytest.raises(gi.GlmmirtError, match=message):
        call(fitted)
