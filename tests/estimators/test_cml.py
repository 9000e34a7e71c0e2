"""Conditional maximum likelihood against eRm, enumeration and closed forms."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special

import glmmirt as gi
from glmmirt.likelihood.symmetric import Symmetric

RASCH = "resp ~ 0 + item + (1|id)"


def cml(data, model=None, formula=RASCH, **arguments):
    return gi.irt(formula, data, model, method="cml", **arguments)


def responses(persons=150, items=5, top=1, missing=0.0, spread=1.0):
    rng = np.random.default_rng(3)
    eta = rng.normal(size=(persons, 1, 1)) + np.linspace(-spread, spread, items)[:, None]
    y = (eta * np.arange(top + 1) + rng.gumbel(size=(persons, items, top + 1))).argmax(2)
    return np.where(rng.random(y.shape) < missing, np.nan, y)


def long(y):
    data = gi.to_long(pd.DataFrame(y).add_prefix("q"))
    return data.assign(g=data["id"] % 2, w=1 + data["id"] % 3)


def enumerated(y, steps):
    """Each person's conditional log-likelihood, from every pattern with the same total."""
    logits, found = np.c_[np.zeros(len(steps)), -np.nan_to_num(steps, nan=1e3).cumsum(1)], []
    for row in y:
        seen = np.flatnonzero(~np.isnan(row))
        every = np.array(list(product(range(logits.shape[1]), repeat=seen.size)), int)
        same = logits[seen, every[every.sum(1) == row[seen].sum()]].sum(1)
        found.append(logits[seen, row[seen].astype(int)].sum() - np.logaddexp.reduce(same))
    return np.array(found)


def steps_of(fit):
    return fit.item_params().filter(regex=r"^b\d*$").to_numpy()


@pytest.mark.parametrize("origin", ["sum", "first"])
def test_hci(shared, reference, origin):
    want = reference("cml")[f"hci_{origin}_zero"]
    data = shared("hci_long").rename(columns={"rating": "resp"})
    fit = cml(data, control={"origin": origin})
    items = fit.item_params()
    assert (fit.loglik, fit.df) == (pytest.approx(want["loglik"], abs=1e-5), want["df"])
    assert_allclose(-items["b"], want["beta"], atol=1e-4)
    assert_allclose(items["b_se"].fillna(0), want["se"], rtol=1e-3)
    if origin == "sum":
        theta = fit.scores(method="ML")["theta"]
        finite, first = np.isfinite(theta), np.isfinite(theta[:10])
        assert_allclose(theta[:10][first], np.array(want["first_theta"])[first], atol=1e-3)
        assert (~finite).sum() == 5
        assert theta[finite].mean() == pytest.approx(0.5789, abs=1e-4)
        squares = fit.item_fit(method="ML", statistics="infit")
        assert_allclose(squares[["infit", "outfit"]].T, [want["infit"], want["outfit"]], atol=1e-4)
        test = fit.andersen("gender")[["lr", "df", "p"]].astype(float)
        assert_allclose(test, list(want["andersen_by_gender"].values()), atol=1e-4)


@pytest.mark.parametrize("model", ["PCM", "RSM"])
def test_science(shared, reference, model):
    want = reference("cml")[f"science_{model.lower()}"]
    fit = cml(gi.to_long(shared("science")), model)
    assert (fit.loglik, fit.df) == (pytest.approx(want["loglik"], abs=1e-5), want["df"])
    table, estimate = fit._solution.compiled.parameters, fit._solution.estimate

    def beta(x):
        """eRm cumulates the steps, and centres all of them (PCM) or the first ones (RSM)."""
        theta, k = dict(zip(table.names, table.theta(x), strict=True)), np.arange(1, 4)
        rows = []
        for item in shared("science"):
            prefix = f"item{item}:" * (model == "PCM")
            rows.append([theta[f"item{item}"] - theta[f"{prefix}{j}|{j + 1}"] for j in k])
        total = np.cumsum(rows, 1)
        return (total - k * (total.mean() / 2 if model == "PCM" else total[:, 0].mean())).ravel()

    jacobian = np.array([beta(step) for step in np.eye(estimate.x.size)]).T
    assert_allclose(beta(estimate.x), want["beta"], atol=1e-3)
    errors = np.sqrt(np.diag(jacobian @ estimate.covariance @ jacobian.T))
    assert_allclose(errors, want["se"], rtol=5e-3)


@pytest.mark.parametrize(("model", "top"), [("Rasch", 1), ("PCM", 2)])
def test_enumeration_with_missing_responses(model, top):
    y = responses(80, 4, top, missing=0.15, spread=0.5)
    y[:, 0] = np.minimum(y[:, 0], 1)
    y = y[~np.isnan(y).all(1)]
    fit = cml(long(y), model)
    steps = steps_of(fit)
    assert enumerated(y, steps).sum() == pytest.approx(fit.loglik, abs=1e-8)
    for h in 1e-5 * np.eye(steps.size).reshape(-1, *steps.shape):
        assert abs((enumerated(y, steps + h) - enumerated(y, steps - h)).sum()) < 1e-9


def test_errors_and_sandwich_by_enumeration():
    y, w = responses(60, 3), 1 + np.arange(1, 61) % 3
    for kind in ("person_weights", "sampling_weights"):
        items = cml(long(y), control={"origin": "first"}, **{kind: "w"}).item_params()

        def scores(b):
            def at(b):
                return w * enumerated(y, np.r_[0, b][:, None])

            return np.array([at(b + h) - at(b - h) for h in 1e-4 * np.eye(2)]).T / 2e-4

        b = items["b"].to_numpy()[1:]
        want = np.linalg.inv(-optimize.approx_fprime(b, lambda b: scores(b).sum(0), 1e-5))
        if kind == "sampling_weights":
            want = want @ np.cov(scores(b).T) @ want * 60
        assert_allclose(items["b_se"][1:], np.sqrt(np.diag(want)), rtol=1e-4)


def test_500_items():
    functions = Symmetric(np.tile([[-1e-9], [-20.0]], (500, 1, 1)))
    r = np.arange(501)
    want = np.log(special.comb(500, r)) - 20 * r - 1e-9 * (500 - r)
    assert_allclose(functions.log_gamma[:, 0], want, atol=1e-8)
    assert_allclose(functions.expected(1.0 * (r == 499)[:, None])[:, 1], 499 / 500)
    fit = cml(long(responses(300, 500, spread=3)))
    items = fit.item_params()
    z = (items["b"] + np.linspace(-3, 3, 500)) / items["b_se"]
    assert fit.converged
    assert 0.9 < z.std() < 1.1


def test_anchors_lltm_and_constant_items():
    y = responses()
    data = long(y)
    plain, anchored = cml(data), cml(data, fixed={"b[q2]": 1.5}, start={"b[q1]": 2})
    assert_allclose(steps_of(anchored), steps_of(plain) - steps_of(plain)[2] + 1.5, atol=1e-5)
    moved = anchored.scores()["theta"] - plain.scores()["theta"]
    assert_allclose(moved, 1.5 - steps_of(plain)[2, 0], atol=1e-3)
    assert_allclose(steps_of(cml(data, formula="resp ~ item + g + (1|id)")), steps_of(plain), 1e-4)

    data["late"] = data["item"].isin(["q3", "q4"])
    lltm = cml(data, formula="resp ~ late + (1|id)")
    tied = cml(data, equal=[["b[q0]", "b[q1]", "b[q2]"], ["b[q3]", "b[q4]"]])
    assert (lltm.loglik, lltm.df) == (pytest.approx(tied.loglik), 1)
    assert lltm.loglik == pytest.approx(enumerated(y, steps_of(tied)).sum())

    wider = steps_of(cml(long(np.c_[np.ones(len(y)), y])))
    assert_allclose(wider, np.r_[[[-np.inf]], steps_of(plain)], atol=1e-5)


def test_terms_that_vary_within_persons():
    data = long(responses()).assign(x=np.random.default_rng(0).normal(size=750))
    near, far = (cml(data, formula=f"{RASCH} + I(x + {shift})") for shift in (0, 2000))
    assert far.loglik == pytest.approx(near.loglik, abs=1e-7)
    with pytest.raises(gi.GlmmirtError, match="anchor"):
        cml(data, formula="resp ~ item * g + (1|id)")
    dif = cml(data, formula="resp ~ item * g + (1|id)", fixed={"itemq0:g": 0})
    plain = cml(data)
    assert 2 * (dif.loglik - plain.loglik) == pytest.approx(plain.andersen("g")["lr"])


def test_andersen():
    y = responses(200, 6)
    high = y.sum(1) > np.median(y.sum(1))
    test, whole = cml(long(y)).andersen(), cml(long(y)).loglik
    lr = 2 * (cml(long(y[high])).loglik + cml(long(y[~high])).loglik - whole)
    assert (test["lr"], test["df"], test["dropped"]) == (pytest.approx(lr), 5, [])

    y[::2, 5] = 1
    test, without = cml(long(y)).andersen("g"), cml(long(y[:, :5])).andersen("g")
    assert (test["lr"], test["df"], test["dropped"]) == (pytest.approx(without["lr"]), 4, ["q5"])
    for split in ("item", "id", "absent", 3):
        with pytest.raises(gi.GlmmirtError):
            cml(long(y)).andersen(split)
    with pytest.raises(gi.GlmmirtError, match="Refit"):
        gi.irt(RASCH, long(y)).andersen()


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"model": "2PL"}, "slopes"),
        ({"model": "3PL"}, "asymptotes"),
        ({"link": "probit"}, "probit"),
        ({"family": "cumulative"}, "cumulative"),
        ({"formula": "resp ~ (1|item) + (1|id)"}, "do not cancel"),
        ({"formula": "resp ~ item"}, "persons"),
        ({"formula": "cbind(resp, w) ~ item + (1|id)"}, "response"),
        ({"control": {"origin": "last"}}, "origin"),
    ],
)
def test_refusals(arguments, reason):
    with pytest.raises(gi.GlmmirtError, match=reason):
        cml(long(responses()), **arguments)


def test_data_without_a_maximum():
    y = responses()
    y[:, 0] = y[:, 1:].all(1)
    with pytest.raises(gi.GlmmirtError, match=r"estimate of itemq0\."):
        cml(long(y))
    y = responses(items=6)
    y[:75, :3] = y[75:, 3:] = np.nan
    with pytest.raises(gi.GlmmirtError, match="q3"):
        cml(long(y))


def test_the_origin_is_marked_in_the_table():
    fit = gi.irt("resp ~ 0 + item + (1 | id)", gi.to_long(gi.datasets.lsat7()), method="cml")
    assert (fit.tidy()["status"] == "tied").sum() == 1
    assert fit.update(control={"origin": "first"}).tidy().loc["itemQ1", "status"] == "held"
