"""EM against the direct maximum, and against sums and a cycle written out in NumPy."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special

import glmmirt as gi

RASCH = "resp ~ 0 + item + (1|id)"
ON_X = "resp ~ 0 + item + x + (1|id)"


def exam():
    return gi.datasets.simulated_exam(400, 8)


def ordinal():
    data = gi.datasets.verbagg()
    return data[data["item"].isin(data["item"].unique()[:6])].astype({"item": str})


def untidy():
    data = exam().assign(w=lambda d: 1 + d["id"].astype(int) % 3)
    data.loc[data["item"] == "q8", "resp"] = 1
    return data.sample(frac=0.85, random_state=1)


def with_years():
    return exam().assign(x=lambda d: 2000 + d["x"].round())


def with_testlets():
    data = ordinal()
    return data.assign(part=data["item"].str[:2])


def counts():
    rng = np.random.default_rng(3)
    y = rng.poisson(np.exp(rng.normal(0, 0.5, (150, 1)) + np.linspace(0, 1, 4)))
    return gi.to_long(pd.DataFrame(y, columns=list("abcd")))


def schools():
    return gi.datasets.simulated_schools().astype({"item": str}).query("item < 'q06'")


CASES = {
    "Rasch": (RASCH, exam, {}),
    "2PL": (RASCH, exam, {"model": "2PL"}),
    "3PL": (RASCH, gi.datasets.simulated_exam, {"model": "3PL"}),
    "priors": (RASCH, exam, {"model": "3PL", "priors": {"logit(c)": ("normal", -1.4, 0.5)}}),
    "probit": (RASCH, exam, {"model": "2PL", "link": "probit"}),
    "RSM": (RASCH, ordinal, {"model": "RSM"}),
    "GPCM": (RASCH, ordinal, {"model": "GPCM"}),
    "GRM regression": ("resp ~ 0 + item + Anger + Gender + (1|id)", ordinal, {"model": "GRM"}),
    "regression": (ON_X, exam, {}),
    "far covariate": (ON_X, with_years, {"model": "2PL"}),
    "weights, gaps, a constant item": (RASCH, untidy, {"model": "2PL", "person_weights": "w"}),
    "sandwich": (RASCH, untidy, {"sampling_weights": "w"}),
    "anchor": (RASCH, exam, {"model": "2PL", "fixed": {"a[q1]": 1.2, "b[q1]": -1}}),
    "density": (RASCH, exam, {"density": "smooth"}),
    "two traits": (
        "resp ~ 0 + item + offset(theta); theta ~ (0 + part|id)",
        with_testlets,
        {"family": "adjacent"},
    ),
    "schools": ("resp ~ 0 + item + (1|school/id)", schools, {}),
    "counts": (RASCH, counts, {"family": "poisson"}),
}


@pytest.mark.parametrize("case", CASES)
def test_reaches_the_direct_maximum_and_never_falls(case):
    formula, make, options = CASES[case]
    data = make()
    direct, fit = (gi.irt(formula, data, method=m, **options) for m in ("mml", "em"))
    trace, ours, theirs = fit.trace(), fit.tidy(), direct.tidy()
    assert fit.converged
    assert fit.df == direct.df
    assert fit.loglik == pytest.approx(direct.loglik, abs=1e-3)
    assert trace["loglik"].iloc[-1] == pytest.approx(direct.loglik, abs=1e-3)  # without Newton
    assert np.diff(trace.get("log_posterior", trace["loglik"])).min() >= 0
    np.testing.assert_allclose(ours["estimate"], theirs["estimate"], rtol=1e-3, atol=1e-3)
    np.testing.assert_allclose(ours["se"], theirs["se"], rtol=2e-3)
    left = (trace.iloc[-1][ours.index] - ours["estimate"]) / ours["se"]
    assert left.abs().max() < 0.01


def test_acceleration_saves_cycles():
    plain, quick = (
        gi.irt(RASCH, exam(), "2PL", method="em", control={"accelerate": on}).trace()
        for on in (False, True)
    )
    assert plain["cycles"].tolist() == plain.index.tolist()
    assert np.diff(plain["loglik"]).min() >= 0
    assert plain["loglik"].iloc[-1] == pytest.approx(quick["loglik"].iloc[-1], abs=1e-5)
    assert quick["cycles"].iloc[-1] < plain["cycles"].iloc[-1]


def joint(y, intercepts, slopes, points, mean=0.0):
    """Persons x nodes: P(responses, node), on the physicists' rule."""
    nodes, weights = np.polynomial.hermite.hermgauss(points)
    theta = np.reshape(mean, (-1, 1, 1)) + np.sqrt(2) * nodes[:, None]
    p = special.expit(intercepts + slopes * theta)
    return np.where(y[:, None], p, 1 - p).prod(2) * weights / np.sqrt(np.pi), np.sqrt(2) * nodes


def wide(data):
    return data.pivot_table("resp", "id", "item", observed=True).to_numpy()


@pytest.mark.parametrize("points", [3, 10, 41])
def test_a_fixed_rule_is_that_sum_with_its_maximum_and_curvature(points):
    data = exam()
    fit = gi.irt(ON_X, data, "2PL", method="em", control={"quadrature": points})
    y, x = wide(data), data.groupby("id", observed=True)["x"].first().to_numpy()

    def loglik(v):
        return np.log(joint(y, v[:8], v[8:16], points, v[16] * x)[0].sum(1)).sum()

    free = fit.tidy().query("status == 'free'")
    v, steps = free["estimate"].to_numpy(), 1e-4 * np.eye(17)
    assert fit.loglik == pytest.approx(loglik(v), abs=1e-8)
    assert max(abs(loglik(v + h) - loglik(v - h)) for h in steps) / 2e-4 < 1e-4
    assert f"Gauss-Hermite rule of {points} points" in " ".join(str(fit.summary()).split())
    assert fit._solution.estimate.path.points == points
    if points == 3:
        hessian = [
            [
                loglik(v + g + h) - loglik(v + g - h) - loglik(v - g + h) + loglik(v - g - h)
                for g in steps
            ]
            for h in steps
        ]
        se = np.sqrt(np.diag(np.linalg.inv(-np.array(hessian) / 4e-8)))
        np.testing.assert_allclose(free["se"], se, rtol=1e-3)


def test_an_iteration_is_bock_and_aitkins():
    data, control = exam(), {"quadrature": 7, "accelerate": False, "max_iterations": 2}
    with pytest.warns(gi.GlmmirtWarning, match="did not converge"):
        fit = gi.irt(RASCH, data, "2PL", method="em", control=control)
    y, trace = wide(data), fit.trace()
    before, after = trace.iloc[:2, 2:18].to_numpy().reshape(2, 2, 8)
    posterior, z = joint(y, *before, 7)
    posterior /= posterior.sum(1, keepdims=True)
    for j, right in enumerate(y.T @ posterior):

        def score(v, right=right):
            return np.vander(z, 2, True).T @ (
                right - posterior.sum(0) * special.expit(v[0] + v[1] * z)
            )

        np.testing.assert_allclose(after[:, j], optimize.root(score, [0, 1]).x, atol=1e-6)
    assert not fit.converged
    assert fit.loglik == trace["loglik"].iloc[2]
    assert "max_iterations=2" in str(fit.diagnostics)


@pytest.mark.parametrize(
    "control",
    [
        {"accelerate": "no"},
        {"quadrature": 1},
        {"quadrature": 10.5},
        {"quadrature": 10**6},
        {"tolerance": float("nan")},
        {"tolerance": "small"},
        {"max_iterations": 0},
        {"max_iterations": True},
        {"cycles": 3},
    ],
)
def test_bad_controls_are_named(control):
    with pytest.raises(gi.GlmmirtError, match=next(iter(control))):
        gi.irt(RASCH, exam(), method="em", control=control)


@pytest.mark.parametrize(
    ("formula", "options", "reason"),
    [
        ("resp ~ (1|item) + (1|id)", {}, "links them all"),
        ("resp ~ 0 + item + (0 + pair|id)", {"control": {"quadrature": 9}}, "fewer points"),
        ("resp ~ 0 + item + (0 + pair|id)", {}, "3 dimensions"),
        (RASCH, {"density": "smooth", "control": {"quadrature": 9}}, "normal trait"),
    ],
)
def test_refusals(formula, options, reason):
    data = exam().assign(pair=lambda d: (d["item"].cat.codes // 2).astype(str))
    with pytest.raises(gi.GlmmirtError, match=reason):
        gi.irt(formula, data, method="em", **options)


def test_other_fits_have_no_trace():
    with pytest.raises(gi.GlmmirtError, match="method='em'"):
        gi.irt(RASCH, exam()).trace()


def test_a_profile_keeps_the_fixed_rule():
    data = gi.to_long(gi.datasets.lsat7())
    fit = gi.irt("resp ~ 0 + item + (1 | id)", data, method="em", control={"quadrature": 3})
    upper = fit.confint("sd(id)", method="profile").iloc[0, 1]
    fall = fit.loglik - fit.update(fixed={"sd(id)": upper}).loglik
    assert 2 * fall == pytest.approx(3.8415, abs=2e-3)


def test_a_model_with_nothing_free_prints_nothing(capfd):
    fixed = {"a": 1, "b": 0, "sd(id)": 1, "theta~(Intercept)": 0}
    gi.irt("resp ~ 0 + item + (1 | id)", gi.to_long(gi.datasets.lsat7()), "2PL", fixed=fixed)
    assert capfd.readouterr() == ("", "")


def test_another_method_drops_the_controls():
    data = gi.to_long(gi.datasets.lsat7())
    fit = gi.irt("resp ~ 0 + item + (1 | id)", data, method="em", control={"quadrature": 3})
    assert fit.update(method="em").loglik == fit.loglik
    assert fit.update(method="mml").loglik == pytest.approx(-2664.901, abs=1e-3)
