"""Ways of writing a model, and awkward likelihoods, under each estimator."""

import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

import glmmirt as gi

RASCH = "y ~ 0 + item + (1|id)"
DOORS = {
    "glmer": gi.glmer,
    "glmer ordinal": partial(gi.glmer, family="cumulative"),
    "2PL": partial(gi.irt, model="2PL"),
    "GRM": partial(gi.irt, model="GRM"),
    "laplace": partial(gi.irt, method="laplace"),
    "em": partial(gi.irt, model="2PL", method="em"),
    "em GPCM": partial(gi.irt, model="GPCM", method="em"),
    "jml": partial(gi.irt, method="jml"),
    "jml PCM": partial(gi.irt, model="PCM", method="jml"),
    "cml": partial(gi.irt, method="cml"),
    "cml RSM": partial(gi.irt, model="RSM", method="cml"),
    "heuristic": partial(gi.irt, model="2PL", method="heuristic"),
}
WITH_COVARIATES = [door for door in DOORS if door != "heuristic"]
MARGINAL = [door for door in WITH_COVARIATES if door[:3] not in ("jml", "cml")]
SLOPES = ["2PL", "GRM", "em", "em GPCM"]


def responses(door="", persons=200, items=6, a=1.2, sd=1.0, seed=1, gap=0.0):
    """Graded responses, with three categories if the door's model is ordinal."""
    rng, (person, item) = np.random.default_rng(seed), np.divmod(np.arange(persons * items), items)
    theta = rng.normal(0, sd, persons) + gap * (np.arange(persons) % 2)
    eta = np.broadcast_to(a, items)[item] * (theta[person] - np.linspace(-1, 1, items)[item])
    cuts = [-0.7, 0.7] if " " in door or door == "GRM" else [0]
    columns = {
        "id": person,
        "item": np.array([f"q{k}" for k in range(items)])[item],
        "g": np.array(["F", "M"])[person % 2],
        "half": np.array(["u", "v"])[item % 2],
        "x": rng.normal(size=persons).round(1)[person],
        "t": rng.integers(0, 3, person.size).astype(float),
    }
    return pd.DataFrame(columns).assign(y=np.digitize(eta + rng.logistic(size=eta.size), cuts))


def findings(fit):
    return " ".join(fit.diagnostics)


@pytest.mark.parametrize("door", DOORS)
def test_spellings_of_the_items_give_one_fit(door):
    data, spellings = responses(door), ["-1 + item", "0 + item", "item - 1", "item"]
    first, *others = (DOORS[door](f"y ~ {terms} + (1|id)", data) for terms in spellings)
    for fit in others:
        assert (fit.loglik, fit.df) == pytest.approx((first.loglik, first.df), abs=1e-4)
        pd.testing.assert_frame_equal(fit.item_params(), first.item_params(), atol=2e-3)


@pytest.mark.parametrize("door", ["glmer", "glmer ordinal", "laplace", "em"])
def test_a_double_bar_leaves_a_factors_levels_correlated(door):
    formula, data = "y ~ 0 + item + (0 + half {} id)", responses(door, items=8)
    double, single = (DOORS[door](formula.format(bar), data) for bar in ("||", "|"))
    assert (double.loglik, double.df) == pytest.approx((single.loglik, single.df))
    assert "diag(" in findings(double)


def test_deep_nesting_makes_only_observed_combinations():
    def peak(rows):
        rng = np.random.default_rng(0)
        data = pd.DataFrame({"y": rng.integers(0, 2, rows)})
        for name, size in zip("abcd", (16, 8, 4, 2), strict=True):
            data[name] = rng.integers(0, 900, rows // size).repeat(size)
        tracemalloc.start()
        try:
            fit = gi.glmer("y ~ 1 + (1|a/b/c/d)", data)
            most = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        observed = [data.groupby(list("abcd"[:depth])).ngroups for depth in (1, 2, 3, 4)]
        assert sorted(map(len, fit.ranef().values())) == observed
        return most

    assert peak(9600) < 4 * peak(3200)


@pytest.mark.parametrize("door", DOORS)
def test_an_item_covariate_beside_item_is_dropped_and_named(door):
    data = responses(door)
    plain, fit = (DOORS[door](RASCH + more, data) for more in ("", " + half"))
    assert (fit.loglik, fit.df) == pytest.approx((plain.loglik, plain.df), abs=1e-4)
    assert "halfv" in findings(fit)


@pytest.mark.parametrize("door", WITH_COVARIATES)
@pytest.mark.parametrize("covariate", ["t", "x"])
def test_a_covariates_scale_and_origin_change_nothing(door, covariate):
    data, formula = responses(door), f"{RASCH} + {covariate}"
    if covariate == "x" and door.startswith("jml"):
        with pytest.raises(gi.GlmmirtError, match="jml"):
            DOORS[door](formula, data)
        return
    plain = DOORS[door](formula, data)
    (name,) = (name for name in plain.fixef().index if name.split("~")[-1] == covariate)
    for times, plus in [(1e6, 0), (1, 2000), (1, 30_000)]:
        fit = DOORS[door](formula, data.assign(**{covariate: data[covariate] * times + plus}))
        assert fit.converged
        assert list(fit.diagnostics) == list(plain.diagnostics)
        assert (fit.loglik, fit.df) == pytest.approx((plain.loglik, plain.df), abs=2e-3)
        assert fit.fixef()[name] * times == pytest.approx(plain.fixef()[name], abs=1e-3)
        variance = fit.vcov().loc[name, name] * times**2
        assert variance == pytest.approx(plain.vcov().loc[name, name], rel=2e-3, nan_ok=True)


@pytest.mark.parametrize("door", MARGINAL)
def test_a_variance_of_0_is_reached_and_named(door):
    data = responses(door, persons=60)
    alike = pd.concat(data.assign(school=k, id=data.id + 60 * k) for k in range(4))
    fit = DOORS[door]("y ~ 0 + item + (1|school/id)", alike)
    assert fit.converged
    assert fit.varcorr()["school"].iloc[0, 0] == pytest.approx(0, abs=1e-8)
    assert "sd(school)" in findings(fit)


@pytest.mark.parametrize("door", ["glmer", "glmer ordinal", "laplace", "em"])
def test_a_correlation_of_1_is_reached_and_named(door):
    data = responses(door, items=4)
    twice = pd.concat(data.assign(half=half, item=data.item + half) for half in "uv")
    fit = DOORS[door]("y ~ 0 + item + (0 + half|id)", twice)
    covariance = fit.varcorr()["id"].to_numpy()
    assert fit.converged
    assert covariance[0, 1] == pytest.approx(np.sqrt(np.diag(covariance).prod()))
    assert "cor(id: halfu, halfv)" in findings(fit)


@pytest.mark.parametrize("door", WITH_COVARIATES)
def test_an_item_by_group_cell_all_correct_is_named_and_not_tested(door):
    data = responses(door)
    data["dif"] = 1.0 * ((data.item == "q2") & (data.g == "M"))
    fit = DOORS[door](RASCH + " + dif", data.assign(y=data.y.mask(data.dif == 1, data.y.max())))
    assert fit.fixef()["dif"] == np.inf
    assert "separation" in findings(fit).lower()
    assert "dif" in findings(fit)
    assert fit.tidy().loc["dif", ["se", "z", "p"]].isna().all()


@pytest.mark.parametrize("method", ["mml", "em"])
@pytest.mark.parametrize("model", ["3PL", "4PL"])
def test_asymptotes_on_a_small_sample(model, method):
    fit, again = (gi.irt(RASCH, responses(persons=100), model, method=method) for _ in range(2))
    table = fit.item_params()
    pd.testing.assert_frame_equal(table, again.item_params(), check_exact=True)
    assert ((table.c >= 0) & (table.c < table.get("d", 1)) & (table.get("d", 1) <= 1)).all()
    assert (table.c == 0).any()
    for item in table.index[table.c == 0]:
        assert np.isnan(table.c_se[item])
        assert item in findings(fit)


@pytest.mark.parametrize("door", [*SLOPES, "heuristic"])
def test_a_reversed_item_alone_gets_a_negative_slope(door):
    fit = DOORS[door](RASCH, responses(door, a=[-2.5, 1, 1, 1, 1, 1], persons=400))
    assert (fit.item_params().a < 0).tolist() == [True] + [False] * 5


@pytest.mark.parametrize("door", SLOPES)
@pytest.mark.parametrize("group", ["", " + g"])
def test_sparse_booklets_with_unequal_groups_keep_their_signs(door, group):
    data = responses(door, persons=1200, items=18, a=1.5, gap=1.5)
    booklet = data.id % 2 * 2 + data.id // 2 % 2  # the abler group takes the harder booklets
    data = data[(data.index % 18 - 4 * booklet).isin(range(6))]
    assert (DOORS[door](RASCH + group, data).item_params().a > 0.5).all()


def integrated(fit, data):
    """The log-likelihood of binary items by brute force."""
    table, z = fit.item_params(standardize=True), np.linspace(-8, 8, 2001)
    y = data.y.to_numpy().reshape(-1, len(table))
    eta = table.a.to_numpy()[:, None] * (z - table.b.to_numpy()[:, None])
    joint = y @ special.log_expit(eta) + (1 - y) @ special.log_expit(-eta)
    return special.logsumexp(joint + special.log_softmax(-(z**2) / 2), axis=1).sum()


@pytest.mark.parametrize("method", ["mml", "em"])
@pytest.mark.parametrize(
    ("model", "design"),
    [("Rasch", {"items": 3, "a": 1, "sd": 2.5}), ("2PL", {"items": 10, "a": 5, "persons": 500})],
)
def test_few_items_with_a_wide_trait_and_steep_items_are_accurate(model, design, method):
    fit = gi.irt(RASCH, data := responses(**design), model, method=method)
    assert fit.converged
    assert fit.loglik == pytest.approx(integrated(fit, data), abs=1e-3)


def test_3000_items_do_not_underflow():
    data = responses(persons=30, items=3000, a=1)
    data["easiness"] = np.linspace(1, -1, 3000)[data.index % 3000]
    fit = gi.irt("y ~ easiness + (1|id)", data)
    assert fit.loglik == pytest.approx(integrated(fit, data), abs=1e-2)
    scores = fit.scores()
    p = special.expit(scores.theta.to_numpy()[:, None] - fit.item_params().b.to_numpy())
    assert_allclose(scores.se, (p * (1 - p)).sum(1) ** -0.5, rtol=0.01)


def test_100_seeds_of_an_easy_model_give_no_warning():
    for seed, door in zip(range(100), [*DOORS] * 9, strict=False):
        fit = DOORS[door](RASCH, responses(door, persons=300, seed=seed))
        assert fit.converged
        assert all("score are moved in" in text for text in fit.diagnostics)  # as JML must


def test_a_series_serves_as_a_mapping():
    data = responses()
    first = gi.irt(RASCH, data, method="cml")
    again = gi.irt(RASCH, data, method="cml", start=first.fixef())
    assert again.loglik == pytest.approx(first.loglik)
    fit = gi.irt(RASCH, data, "2PL", priors=pd.Series({"a": "lognormal(0, 0.5)"}))
    assert "posterior mode" in str(fit.summary())


@pytest.mark.parametrize("equal", [{"a[q1]": "a[q2]"}, [{"a[q1]": "a[q2]"}]])
def test_a_mapping_is_no_set_of_equal_names(equal):
    with pytest.raises(gi.GlmmirtError, match="must list sets of names"):
        gi.irt(RASCH, responses(), "2PL", equal=equal)


@pytest.mark.parametrize("seed", [7, 8])
def test_an_item_below_chance_overflows_nothing(seed):
    data = responses(seed=seed)
    data.loc[(data.item == "q5") & (data.id >= 60), "y"] = 0
    fit = gi.irt(RASCH + "; lower = 0.25", data, "2PL")
    assert "Not identified" in findings(fit)
