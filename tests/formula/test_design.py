"""Coefficients have lme4's names, order and values."""

import pytest

import glmmirt as gi

# From lme4::glmer(y ~ ... + (1 | id), binomial) with bobyqa and tolPwrss = 1e-12.
LME4 = {
    "kind * g": (
        -1283.5537,
        {
            "(Intercept)": 0.079,
            "kindb": -0.046,
            "kindc": -0.118,
            "gM": 0.304,
            "kindb:gM": -0.021,
            "kindc:gM": 0.084,
        },
    ),
    "0 + kind:g": (
        -1283.5537,
        {
            "kindA:gF": 0.079,
            "kindb:gF": 0.033,
            "kindc:gF": -0.039,
            "kindA:gM": 0.383,
            "kindb:gM": 0.316,
            "kindc:gM": 0.349,
        },
    ),
    "0 + t + kind + g": (
        -1282.7599,
        {"t": 0.07, "kindA": 0.068, "kindb": 0.016, "kindc": -0.005, "gM": 0.324},
    ),
    "kind/t": (
        -1283.6290,
        {
            "(Intercept)": 0.23,
            "kindb": -0.051,
            "kindc": -0.074,
            "kindA:t": 0.147,
            "kindb:t": 0.068,
            "kindc:t": -0.003,
        },
    ),
    "o + late": (-1238.0588, {"(Intercept)": 0.52, "o.L": 0.137, "o.Q": -0.063, "lateTRUE": -1.09}),
    "0 + late + o": (
        -1238.0588,
        {"lateFALSE": 0.52, "lateTRUE": -0.57, "o.L": 0.137, "o.Q": -0.063},
    ),
    "o:t + `my var`:g": (
        -1283.8838,
        {
            "(Intercept)": 0.189,
            "olo:t": 0.067,
            "omid:t": -0.012,
            "ohi:t": 0.115,
            "`my var`:gF": 0.029,
        },
    ),
    'relevel(kind, ref = "b")': (
        -1285.1286,
        {
            "(Intercept)": 0.175,
            'relevel(kind, ref = "b")A': 0.057,
            'relevel(kind, ref = "b")c': -0.019,
        },
    ),
    "poly(x, 2) + bs(t, df = 4)": (
        -1273.6360,
        {
            "(Intercept)": -0.503,
            "poly(x, 2)1": 15.917,
            "poly(x, 2)2": -9.879,
            "bs(t, df = 4)1": 0.874,
            "bs(t, df = 4)2": 0.195,
            "bs(t, df = 4)3": 1.256,
            "bs(t, df = 4)4": 0.111,
        },
    ),
    "ns(x, 2):g": (
        -1273.6416,
        {
            "(Intercept)": -1.635,
            "ns(x, 2)1:gF": 3.706,
            "ns(x, 2)2:gF": 1.457,
            "ns(x, 2)1:gM": 3.883,
            "ns(x, 2)2:gM": 0.193,
        },
    ),
    'kind + I(kind == "c") + t + I(2 * t)': (
        -1284.2607,
        {"(Intercept)": 0.231, "kindb": -0.052, "kindc": -0.073, "t": 0.069},
    ),
    "kind:g": (
        -1283.5537,
        {
            "(Intercept)": 0.349,
            "kindA:gF": -0.27,
            "kindb:gF": -0.316,
            "kindc:gF": -0.388,
            "kindA:gM": 0.034,
            "kindb:gM": -0.034,
        },
    ),
}


@pytest.mark.parametrize("terms", LME4)
def test_fixed_effects_are_lme4s(data, terms):
    loglik, expected = LME4[terms]
    fit = gi.glmer(f"y ~ {terms} + (1|id)", data)
    assert fit.loglik == pytest.approx(loglik, abs=2e-4)
    assert list(fit.fixef().index) == list(expected)
    assert fit.fixef().to_dict() == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ("(t || id)", {"id": ["(Intercept)"], "id.1": ["t"]}),
        ("diag(0 + half | id)", {"id": ["halfu", "halfv"]}),
        (
            "(1 | g/school/pupil/half)",
            {
                name: ["(Intercept)"]
                for name in ["half:pupil:school:g", "pupil:school:g", "school:g", "g"]
            },
        ),
    ],
)
def test_random_effects_have_lme4s_names(data, terms, expected):
    covariances = gi.glmer(f"y ~ {terms}", data).varcorr()
    assert {name: list(frame) for name, frame in covariances.items()} == expected


def test_double_bar_leaves_a_factors_levels_correlated(data):
    fit = gi.glmer("y ~ half + (0 + half || id)", data)
    assert fit.loglik == pytest.approx(gi.glmer("y ~ half + (0 + half | id)", data).loglik)
    assert "diag(" in " ".join(fit.diagnostics)


@pytest.mark.parametrize(("times", "plus"), [(1e6, 0), (1, 2000)])
@pytest.mark.parametrize("door", [gi.glmer, gi.irt])
@pytest.mark.parametrize("terms", ["x + (1|id)", "x + (1 + x | school)"])
def test_a_covariates_scale_and_origin_change_nothing(data, terms, door, times, plus):
    formula = f"y ~ 0 + item + {terms}"
    plain, moved = door(formula, data), door(formula, data.assign(x=data.x * times + plus))
    assert (moved.loglik, moved.df) == pytest.approx((plain.loglik, plain.df), abs=2e-3)


@pytest.mark.parametrize("model", ["1PL", "2PL"])
def test_a_distant_origin_changes_nothing_under_free_slopes(data, model):
    formula = "y ~ 0 + item + x + (1|id)"
    plain, moved = (gi.irt(formula, data.assign(x=data.x + plus), model) for plus in (0, 2000))
    assert moved.loglik == pytest.approx(plain.loglik, abs=2e-3)
    assert moved.fixef()["theta~x"] == pytest.approx(plain.fixef()["theta~x"], abs=1e-3)


def test_near_collinearity_never_drops_an_innocent_column(data):
    fit = gi.glmer("y ~ kind * t + I(t^2) + (1|id)", data.assign(t=data.t + 2000))
    assert {"kindb:t", "kindc:t"} <= set(fit.fixef().index)


@pytest.mark.parametrize(
    ("terms", "named"),
    [("(1|id) + (1|pupil)", "sd(pupil)"), ("t + (1 + t | id)", "cor(id: (Intercept), t)")],
)
def test_a_boundary_is_reached_and_named(data, terms, named):
    fit = gi.glmer(f"y ~ 0 + item + {terms}", data)
    assert fit.converged
    assert named in " ".join(fit.diagnostics)
