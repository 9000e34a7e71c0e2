"""Joint maximum likelihood, against TAM and against its own equations written out."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special

import glmmirt as gi
from glmmirt.formula.request import Request
from glmmirt.results.solving import solve

FORMULA = "resp ~ 0 + item + (1|id)"
PLAIN = {"extreme": 0, "correction": False}


def responses(persons=200, items=8, top=1, slopes=1.0, lower=0.0, seed=1):
    rng = np.random.default_rng(seed)
    eta = slopes * (1.2 * rng.normal(size=(persons, 1)) - np.linspace(-1, 1, items))
    return rng.binomial(top, lower + (1 - lower) * special.expit(eta)).astype(float)


def long(y):
    return gi.to_long(pd.DataFrame(y).rename(columns="q{:02}".format))


def fit(y, model=None, formula=FORMULA, **options):
    return gi.irt(
        formula, long(y) if isinstance(y, np.ndarray) else y, model, method="jml", **options
    )


def estimate(y, model=None, **options):
    return solve(Request(True, FORMULA, model, method="jml", **options), long(y)).estimate


@pytest.mark.parametrize("case", ["hci_jml", "hci_jml_corrected"])
def test_tam(case, shared, reference):
    wanted, y = reference("irt")[case], shared("hci_wide").iloc[:, :20].to_numpy(float)
    control = {"correction": case.endswith("corrected")}
    items = fit(y, control=control).item_params()
    assert items.b.to_numpy() == pytest.approx(wanted["difficulty"], abs=5e-3)
    assert items.b_se.to_numpy() == pytest.approx(wanted["se"], rel=5e-3)
    abilities = estimate(y, control=control).abilities[0]
    assert abilities[:10] == pytest.approx(wanted["first_theta"], abs=5e-3)


@pytest.mark.parametrize("model", ["RSM", "PCM"])
def test_ordinal_maximum_is_that_of_a_general_optimiser(model):
    y = responses(40, 4, top=2).astype(int)
    inner = y[(y.sum(1) > 0) & (y.sum(1) < 8)]

    def steps(v):
        return v[:4, None] + np.outer(v[4:8] if model == "PCM" else v[4], [-1, 1])

    def loss(v):
        eta = (v[8:] - v[8:].mean())[:, None, None] - steps(v)
        logs = special.log_softmax(np.pad(eta.cumsum(2), [(0, 0), (0, 0), (1, 0)]), axis=2)
        return -np.take_along_axis(logs, inner[..., None], 2).sum()

    best = optimize.minimize(loss, np.zeros(8 + len(inner)))
    found = fit(y, model, control=PLAIN)
    assert found.loglik == pytest.approx(-best.fun, abs=1e-6)
    assert found.item_params()[["b1", "b2"]].to_numpy() == pytest.approx(steps(best.x), abs=1e-4)
    shrunk = fit(y, model, control={"extreme": None}).item_params()[["b1", "b2"]]
    assert shrunk.to_numpy() == pytest.approx(0.75 * steps(best.x), abs=1e-4)


def test_two_items_have_twice_the_conditional_estimate():
    y = np.repeat([[1.0, 0], [0, 1], [1, 1], [0, 0]], [30, 10, 5, 5], axis=0)
    b = fit(y, control=PLAIN).item_params().b
    assert b.iloc[1] - b.iloc[0] == pytest.approx(2 * np.log(3), abs=1e-5)


def test_booklets_solve_the_score_equations():
    y = responses(300, 12)
    y[:150, :5] = y[150:, 7:] = np.nan
    found, b = estimate(y, control=PLAIN), fit(y, control=PLAIN).item_params()
    theta, se = found.abilities
    finite, mean = np.isfinite(theta), np.nanmean(y, 1)
    assert (theta[mean == 1] == np.inf).all()
    assert (theta[mean == 0] == -np.inf).all()
    p = special.expit(theta[finite, None] - b.b.to_numpy()) + 0 * y[finite]
    for axis, errors in enumerate([b.b_se.to_numpy(), se[finite]]):
        assert np.nansum(y[finite] - p, axis) == pytest.approx(0, abs=1e-4)
        assert errors == pytest.approx(np.nansum(p * (1 - p), axis) ** -0.5)
    assert theta[finite].mean() == pytest.approx(0, abs=1e-9)
    assert found.nuisance == finite.sum() - 1


def test_anchors_set_the_origin_and_extreme_scores_move_in():
    y, options = responses(), {"fixed": {"b[q00]": 3.0}, "equal": ["b[q03]", "b[q04]"]}
    b, found = fit(y, **options).item_params().b.to_numpy(), estimate(y, **options)
    assert b[0] == pytest.approx(3)
    assert b[3] == pytest.approx(b[4])
    expected = special.expit(found.abilities[0][:, None] - b).sum(1)
    assert expected == pytest.approx(np.clip(y.sum(1), 0.3, 7.7), abs=1e-5)
    assert any("not made" in note for note in found.notes)


def test_weights_and_constant_items():
    y, copies = responses(), np.arange(200) % 3 + 1
    whole = fit(np.repeat(y, copies, axis=0))
    data = long(np.c_[y, np.ones(200)]).assign(n=lambda d: copies[d.id - 1])
    weighted, wanted = fit(data, person_weights="n"), whole.item_params()[["b", "b_se"]]
    assert weighted.loglik == pytest.approx(whole.loglik)
    assert weighted.item_params()[["b", "b_se"]][:8].to_numpy() == pytest.approx(wanted.to_numpy())
    sampled = fit(data, sampling_weights="n").item_params()[:8]
    assert sampled.b.to_numpy() == pytest.approx(wanted.b.to_numpy(), abs=1e-5)
    assert (sampled.b_se > wanted.b_se).all()


def test_2pl_solves_the_score_equations():
    y = responses(300, 40, slopes=np.tile([0.6, 1.0], 20))
    y[:, 3] = 1 - y[:, 3]
    items = fit(y, "2PL", control=PLAIN).item_params()
    theta, a = estimate(y, "2PL", control=PLAIN).abilities[0], items.a.to_numpy()
    y, theta = y[np.isfinite(theta)], theta[np.isfinite(theta)]
    residual = y - special.expit(a * (theta[:, None] - items.b.to_numpy()))
    assert np.r_[residual @ a, theta @ residual, residual.sum(0)] == pytest.approx(0, abs=1e-3)
    assert (theta.mean(), theta.std()) == pytest.approx((0, 1), abs=1e-9)
    assert np.flatnonzero(a < 0).tolist() == [3]


def test_runaway_slopes_are_named_and_a_prior_stops_them():
    y = responses(150, 6)
    assert any("Runaway slopes: itemq" in text for text in estimate(y, "2PL").findings)
    assert not estimate(y, "2PL", priors={"log(a)": ("normal", 0, 0.1)}).bound.any()


@pytest.mark.parametrize("model", ["3PL", "4PL"])
def test_asymptotes_stay_in_range(model):
    found = fit(responses(150, 15, lower=0.2), model)
    items = found.item_params()
    assert found.converged
    assert ((items.c >= 0) & (items.c < items.d) & (items.d <= 1)).all()
    assert "local maximum" in str(found.summary())
    assert "inconsistent" in str(found.summary())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formula": FORMULA + " + g"}, "covariates of persons"),
        ({"formula": "resp ~ 0 + item + g + offset(theta); theta ~ (1|id)"}, "cannot tell g"),
        ({"formula": "resp ~ (1|item) + (1|id)"}, "random term"),
        ({"fixed": {"sd(id)": 2}}, "cannot be fixed"),
        ({"control": {"extreme": "a"}}, "extreme"),
        ({"control": {"extreme": 2}}, "extreme"),
        ({"control": {"correction": "no"}}, "correction"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(gi.GlmmirtError, match=message):
        fit(long(responses()).assign(g=lambda d: d.id % 2), **options)


def test_data_without_a_maximum():
    y = responses()
    y[:100, :4] = y[100:, 4:] = np.nan
    with pytest.raises(gi.GlmmirtError, match="2 sets"):
        fit(y)
    ordered = np.repeat([[1.0, 0, 0, 0], [0, 1, 0, 0], [1, 1, 1, 0], [1, 1, 0, 1]], 10, axis=0)
    with pytest.raises(gi.GlmmirtError, match="no finite maximum"):
        fit(ordered)


def test_one_person_links_two_large_groups():
    y = responses(4000)
    y[1:2000, :4] = y[2000:, 4:] = np.nan
    y[0] = [1, 0] * 4
    b = fit(y, control=PLAIN).item_params().b.to_numpy()
    p = special.expit(estimate(y, control=PLAIN).abilities[0][0] - b)
    assert p[:4].sum() == pytest.approx(2, abs=1e-3)


def test_all_items_anchored():
    b = np.linspace(-1, 1, 8)
    found = estimate(y := responses(), fixed={f"b[q{k:02}]": b[k] for k in range(8)})
    expected = special.expit(found.abilities[0][:, None] - b).sum(1)
    assert expected == pytest.approx(np.clip(y.sum(1), 0.3, 7.7), abs=1e-5)


@pytest.mark.parametrize("model", ["GPCM", "GRM"])
def test_ordinal_slopes_are_stationary_in_a_plain_likelihood(model):
    rng = np.random.default_rng(0)
    latent = rng.normal(size=(300, 1)) + rng.normal(size=30) / 2 + rng.logistic(size=(300, 30))
    y = np.digitize(latent, [-0.7, 0.7])
    found = fit(y.astype(float), model)
    items, theta = found.item_params(), found.scores(method="ML")["theta"].to_numpy()
    kept = np.isfinite(theta)

    def by_item(a):
        z = a[:, None] * (theta[kept, None, None] - items[["b1", "b2"]].to_numpy())
        if model == "GPCM":
            p = special.softmax(np.insert(z.cumsum(-1), 0, 0, axis=-1), axis=-1)
        else:
            p = -np.diff(special.expit(z), prepend=1, append=0)
        return np.log(np.take_along_axis(p, y[kept, :, None], -1)[..., 0]).sum(0)

    a = items["a"].to_numpy()
    assert by_item(a).sum() == pytest.approx(found.loglik, abs=1e-6)
    assert (by_item(a + 1e-5) - by_item(a - 1e-5)) / 2e-5 == pytest.approx(0, abs=1e-3)
