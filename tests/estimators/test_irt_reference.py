"""`irt` against mirt at tight tolerances, and against published results."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import glmmirt as gi

HCI = "rating ~ -1 + item + (1|id)"
WIDE = "resp ~ -1 + item + (1|id)"
CALLS = {
    "hci_rasch": (HCI, {}),
    "hci_1pl": (HCI, {"model": "1PL"}),
    "hci_2pl": (HCI, {"model": "2PL"}),
    "hci_2pl_regression": (HCI + " + gender + major", {"model": "2PL"}),
    "lsat7_2pl": (WIDE, {"model": "2PL", "person_weights": "freq"}),
    "hci_3pl_fixed": (HCI + "; lower = 0.25", {"model": "3PL"}),
    "hci_3pl_common": (HCI + "; lower ~ 1", {"model": "3PL"}),
    "hci_3pl_prior": (HCI, {"model": "3PL", "priors": {"logit(c)": "normal(-1.1, 0.5)"}}),
    "science_graded": (WIDE, {"model": "GRM"}),
    "science_gpcm": (WIDE, {"model": "GPCM"}),
    "science_pcm": (WIDE, {"model": "PCM"}),
    "anxiety_graded": (WIDE, {"model": "GRM"}),
    "height_graded": (WIDE, {"model": "GRM"}),
}
ITEM_COLUMNS = {"lsat7": (0, 5), "science": (0, 4), "anxiety": (3, 32), "height_inventory": (0, 26)}


def data_of(case, shared):
    if case["data"] == "hci_wide":
        return shared("hci_long")
    wide = shared(case["data"])
    return gi.to_long(wide, list(wide.columns[slice(*ITEM_COLUMNS[case["data"]])]))


def renamed(name):
    """mirt's name for a slope-intercept column as ours."""
    fixed = {"a1": "slope", "g": "lower", "u": "upper"}
    return fixed.get(name, "intercept" + name[1:] if name[0] == "d" else name)


@pytest.mark.parametrize("name", CALLS)
def test_one_trait(name, shared, reference):
    case, (formula, options) = reference("irt")[name], CALLS[name]
    fit = gi.irt(formula, data_of(case, shared), **options)
    assert fit.converged
    assert (fit.loglik, fit.df) == (pytest.approx(case["loglik"], abs=1e-3), case["df"])
    assert fit.varcorr()["id"].iloc[0, 0] == pytest.approx(case["cov"][0][0], abs=1e-3)

    own, linear = fit.item_params(), fit.item_params("slope-intercept")
    expected = pd.DataFrame(case["irt"]).drop(columns="_row").rename(columns={"g": "c", "u": "d"})
    assert_allclose(own[expected.columns], expected, atol=1e-3)
    expected = pd.DataFrame(case["items"]).rename(columns=renamed).filter(linear.columns)
    assert_allclose(linear[expected.columns], expected, atol=1e-3)

    for k, errors in enumerate(case["first_item_se"].values()):
        for column, se in (
            errors if isinstance(errors, dict) else {"d": errors[0]} if errors else {}
        ).items():
            if column == "logit(g)":
                c, c_se = own.iloc[k][["c", "c_se"]]
                assert c_se / (c * (1 - c)) == pytest.approx(se, rel=5e-3)
            else:
                assert linear.iloc[k][renamed(column) + "_se"] == pytest.approx(se, rel=5e-3)
    # mirt's own delta method is off for partial-credit steps, and past the first item under a
    # shared asymptote, for which it gives each item another error.
    for k, errors in enumerate(case["first_item_irt_se"].values()):
        for column, se in (errors if isinstance(errors, dict) else {}).items():
            if column == "a" or not (name == "science_gpcm" or (name == "hci_3pl_common" and k)):
                assert own.iloc[k][f"{column.replace('g', 'c')}_se"] == pytest.approx(se, rel=5e-3)
    if "regression" in case:
        assert_allclose(
            fit.fixef()[["theta~gender", "theta~major"]], case["regression"][1:], atol=1e-3
        )
    if "first_scores" in case:
        assert_allclose(fit.scores().iloc[:10, :2], case["first_scores"]["EAP"], atol=1e-3)


def test_lsat7_as_packaged(reference):
    fit = gi.irt(WIDE, gi.to_long(gi.datasets.lsat7()), model="2PL")
    case = reference("irt")["lsat7_2pl"]
    assert fit.loglik == pytest.approx(case["loglik"], abs=1e-3)
    assert_allclose(fit.item_params()[["a", "b"]], pd.DataFrame(case["irt"])[["a", "b"]], atol=1e-3)


def test_rating_scale(shared, reference):
    case = reference("irt")["science_rsm"]
    fit = gi.irt(WIDE, data_of(case, shared), model="RSM")
    assert (fit.loglik, fit.df) == (pytest.approx(case["loglik"], abs=1e-3), case["df"])
    items, own = pd.DataFrame(case["items"]), fit.item_params()
    steps = ["b1", "b2", "b3"]
    assert_allclose(own[steps], items[steps].sub(items["c"], axis=0), atol=1e-3)
    errors = list(case["first_item_se"]["Comfort"].values())  # the item whose c is 0
    assert_allclose(own.iloc[0][[f"{b}_se" for b in steps]], errors, rtol=5e-3)


def test_free_asymptotes_reach_the_best_known_maxima(shared):
    data = shared("hci_long")
    three = gi.irt(HCI, data, model="3PL")
    items = three.item_params()
    assert three.loglik == pytest.approx(-7491.954, abs=1e-3)
    assert (items["c"] == 0).sum() == 7
    assert items["c_se"].isna().equals(items["c"] == 0)
    four = gi.irt(HCI, data, model="4PL")
    assert four.converged
    assert four.loglik > -7481


def test_two_traits(reference):
    case, data = reference("irt")["verbagg_2d_2pl"], gi.datasets.verbagg()
    fit = gi.irt("r2 ~ 0 + item + item:theta; theta ~ (0 + mode|id)", data)
    assert (fit.loglik, fit.df) == (pytest.approx(case["loglik"], abs=1e-3), case["df"])
    assert_allclose(fit.varcorr()["id"], case["cov"], atol=1e-3)
    expected = pd.DataFrame(case["items"]).set_index("_row")
    own = fit.item_params("slope-intercept").loc[expected.index]
    assert_allclose(own[["slope2", "slope1", "intercept"]], expected[["a1", "a2", "d"]], atol=1e-3)


def test_bifactor_is_at_least_as_high(reference):
    case, data = reference("irt")["verbagg_bifactor"], gi.datasets.verbagg()
    formula = "r2 ~ 0 + item + item:g + item:s; g ~ (1|id); s ~ diag(0 + situation|id)"
    fit = gi.irt(formula, data.assign(situation=data["item"].str[:2]))
    assert fit.df == case["df"]
    assert fit.loglik >= case["loglik"]


def test_groups(shared, reference):
    case = reference("irt")["hci_2pl_groups"]
    formula = "rating ~ 0 + item + item:theta; theta ~ g + diag(0 + g|id)"
    fit = gi.irt(formula, shared("hci_long").assign(g=lambda d: d["gender"].astype(str)))
    assert fit.loglik == pytest.approx(case["loglik"], abs=1e-3)
    assert fit.fixef()["theta~g1"] == pytest.approx(case["group_1"]["means"], abs=1e-3)
    assert_allclose(np.diag(fit.varcorr()["id"]), [1, case["group_1"]["cov"][0][0]], atol=1e-3)


def test_two_level_2pl_by_laplace_as_galamm_publishes_it(shared):
    formula = "y ~ 0 + item + item:theta; theta ~ (1|school/sid)"
    fit = gi.irt(formula, shared("irtsim"), method="laplace", fixed={"a[1]": 1})
    assert fit.loglik == pytest.approx(-1472.2, abs=0.05)
    assert_allclose(fit.item_params()["a"], [1, 0.7370, 0.9351, 0.6069, 0.5860], atol=1e-3)
    assert_allclose([v.iloc[0, 0] for v in fit.varcorr().values()], [1.466, 1.300], atol=1e-3)
