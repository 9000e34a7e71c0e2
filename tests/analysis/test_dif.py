"""DIF, against mirt, models that are written out, and simulated truth."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import glmmirt as gi
from glmmirt.analysis import dif_fits
from glmmirt.analysis.dif import dif
from glmmirt.analysis.dif_anchors import purified

ITEMS = [f'q "{k}' for k in range(8)]
RASCH = "y ~ 0 + item + (1|id)"
BASELINE = "y ~ 0 + item + item:theta {}; theta ~ g + diag(0 + g|id)"


def simulated(persons=1200, groups=("F", "M"), shift=1.0, seed=0):
    """The last group is weaker, and finds the first item harder by `shift`."""
    rng = np.random.default_rng(seed)
    group = np.arange(persons) % len(groups)
    focal = group == len(groups) - 1
    theta = rng.normal(-0.5 * focal, 1 + 0.2 * focal)
    eta = 1.5 * (theta[:, None] - np.linspace(-1, 1, 8) - shift * np.outer(focal, np.eye(8)[0]))
    latent = (eta + rng.logistic(size=eta.shape)).ravel()
    columns = {"id": np.arange(persons).repeat(8), "item": ITEMS * persons, "y": 1 * (latent > 0)}
    frame = pd.DataFrame(columns).assign(o=np.digitize(latent, [-1, 0, 1.2]))
    frame = frame.assign(g=np.array(groups)[group].repeat(8), w=1 + frame.id % 5 // 2)
    focal = frame.g == groups[-1]
    return frame.assign(**{f"d{k}": 1.0 * (focal & (frame.item == ITEMS[k])) for k in (0, 1)})


@pytest.fixture(scope="module")
def data():
    return simulated()


@pytest.fixture(scope="module")
def fit(data):
    return gi.irt(RASCH, data, model="2PL")


def test_msatb_against_mirt_and_mantelhaen_test(shared):
    wide = shared("msatb")
    items = list(wide.columns[:20])
    fit = gi.irt("resp ~ 0 + item + (1|id)", gi.to_long(wide, items), model="2PL")
    table = dif(fit, "gender")
    assert table.index[table.flagged].tolist() == ["Item49"]
    assert table.mh_chi2["Item49"] == pytest.approx(13.061025234)
    assert table.ets_delta["Item49"] == pytest.approx(2.35 * np.log(1.841748171))
    others = dif(fit, "gender", method="lr", purify=False, items=items[:3])
    assert others.chi2.tolist() == pytest.approx([14.432335, 1.018295, 0.495069], abs=1e-4)
    assert others.chi2_uniform.tolist() == pytest.approx([14.222796, 0.848858, 0.144422], abs=1e-4)
    anchored = dif(fit, "gender", method="lr", anchors=items[3:])
    assert anchored.chi2[:2].tolist() == pytest.approx([14.764866, 1.433251], abs=1e-4)


@pytest.mark.parametrize(
    ("response", "family", "extra"),
    [
        ("y", "binomial", ""),
        ("y", "binomial", "; lower = 0.05"),
        ("o", "cumulative", "; threshold ~ item"),
        ("o", "adjacent", "; threshold ~ item"),
    ],
)
def test_likelihood_ratios_and_effects_are_those_of_written_models(data, response, family, extra):
    formula = response + BASELINE[1:] + extra
    null, uniform, both = (
        gi.irt(formula.format("+ d1 + d1:theta" + terms), data, family=family)
        for terms in ("", "+ d0", "+ d0 + d0:theta")
    )
    fit = gi.irt(formula.format(""), data, family=family)
    row = dif(fit, "g", method="lr", anchors=ITEMS[2:]).iloc[0]
    assert row.chi2_uniform == pytest.approx(2 * (uniform.loglik - null.loglik), abs=1e-3)
    assert row.chi2_nonuniform == pytest.approx(2 * (both.loglik - uniform.loglik), abs=1e-3)

    reference, focal = (both.item_params(at={"d0": on}).iloc[0] for on in (0, 1))
    assert row.a_diff == pytest.approx(focal.a - reference.a, abs=1e-3)
    assert row.b_diff == pytest.approx((focal - reference).filter(regex=r"^b\d?$").mean(), abs=1e-3)
    nodes = both.density(at={"g": "M"})
    if family == "binomial":
        low, high = (special.expit(p.a * (nodes.theta - p.b)) for p in (focal, reference))
        gap = (low - high) * (0.95 if extra else 1)
        assert row.signed == pytest.approx(gap @ nodes.weight, abs=1e-4)
        assert row.unsigned == pytest.approx(gap.abs() @ nodes.weight, abs=1e-4)


def test_the_score_statistic_is_that_of_the_profile_likelihood():
    formula, data = BASELINE.format("+ d1"), simulated(shift=0)
    down, centre, up = (gi.irt(formula, data, fixed={"d1": v}).loglik for v in (-0.02, 0, 0.02))
    row = dif(RASCH, "g", data=data, model="2PL", purify=False).iloc[1]
    assert row.method == "score"
    assert row.chi2_uniform == pytest.approx((up - down) ** 2 / 4 / (2 * centre - up - down), 2e-3)


@pytest.mark.parametrize("model", ["2PL", "3PL"])
def test_a_few_gradients_stand_in_for_the_information_at_each_null(data, model, monkeypatch):
    fit = gi.irt(RASCH, data, model, priors={"c": "beta(2, 20)"} if model == "3PL" else None)
    quick = dif(fit, "g", anchors=ITEMS[4:])
    monkeypatch.setattr(dif_fits, "Null", lambda own, _: own)
    pd.testing.assert_frame_equal(quick, dif(fit, "g", anchors=ITEMS[4:]), rtol=2e-3, atol=1e-5)


def test_purification_finds_the_item_and_its_size(fit):
    table = dif(fit, "g")
    assert table.flagged.tolist() == [True] + [False] * 7
    assert table.attrs == {"groups": ["F", "M"], "anchors": ITEMS[1:], "purification": "converged"}
    assert table.b_diff.iloc[0] == pytest.approx(1, abs=0.25)
    assert table.ets_class.iloc[0] == "C"
    assert table.p_adjusted.iloc[0] == pytest.approx(8 * table.p.iloc[0])
    by_rank = dif(fit, "g", adjust="BH")
    assert by_rank.p_adjusted.to_numpy() == pytest.approx(stats.false_discovery_control(by_rank.p))


def test_purification_ends():
    blocks, strength = np.zeros(8, int), np.arange(8.0)
    free, ending = purified(lambda free: (strength > (6 if free[6] else 5), strength), blocks)
    assert (np.flatnonzero(free).tolist(), ending) == ([6, 7], "cycle")
    free, ending = purified(lambda _: (strength >= 0, strength), np.arange(8) % 2)
    assert (np.flatnonzero(~free).tolist(), ending) == ([0, 1, 2, 3], "fewest anchors")


def test_a_score_far_above_the_likelihood_ratio_is_replaced():
    fit = gi.irt(RASCH, simulated(120, seed=2), model="2PL")
    score, lr = (dif(fit, "g", method=method, purify=False) for method in ("score", "lr"))
    assert (score.method == "lr").any()
    assert (score.chi2 < np.maximum(lr.chi2 / 0.8, 2.5)).all()


def test_three_groups_and_the_reference():
    data = simulated(groups=("a b", "c:1", "z"))
    first, last = (dif(RASCH, "g", data=data, model="2PL", reference=r) for r in (None, "z"))
    assert (first.df == 4).all()
    assert first.mh_chi2.to_numpy() == pytest.approx(last.mh_chi2)
    assert first.chi2[1:].to_numpy() == pytest.approx(last.chi2[1:], rel=0.1)
    assert first["b_diff[z]"].iloc[0] > 0.7 > abs(first["b_diff[c:1]"].iloc[0])
    assert last["b_diff[a b]"].iloc[0] < -0.5


def test_only_items_with_their_own_slope_have_nonuniform_dif(data):
    for fit in (gi.irt(RASCH, data), gi.glmer(RASCH, data), gi.irt(RASCH, data, model="1PL")):
        table = dif(fit, "g")
        assert table.p_nonuniform.isna().all()
        assert table.flagged.tolist() == [True] + [False] * 7
    models = dict(zip(ITEMS, ["2PL", "Rasch"] * 4, strict=True))
    assert dif(RASCH, "g", data=data, model=models).df.tolist() == [2, 1] * 4


def test_weights(data):
    copies = pd.concat(data[data.w > k].assign(id=data.id + k / 4) for k in range(3))
    repeated = dif(gi.irt(RASCH, copies), "g").select_dtypes(float)
    counted = dif(gi.irt(RASCH, data, person_weights="w"), "g")
    pd.testing.assert_frame_equal(counted[repeated.columns], repeated, atol=1e-4)

    equal = gi.irt(RASCH, data.assign(w=7), sampling_weights="w")
    plain = dif(gi.irt(RASCH, data), "g").chi2
    assert dif(equal, "g").chi2[1:].to_numpy() == pytest.approx(plain[1:], rel=0.2)
    with pytest.raises(gi.GlmmirtError, match="sampling weights"):
        dif(equal, "g", method="lr")


def test_missing_groups_and_items_without_a_test(data):
    data = data.assign(y=data.y.where(data.item != ITEMS[7], 1), g=data.g.where(data.id > 99))
    data = data[(data.item != ITEMS[6]) | (data.g == "M")]
    table, known = (dif(gi.irt(RASCH, own), "g") for own in (data, data.dropna()))
    assert table.df.tolist() == [1] * 6 + [0, 0]
    assert table.mh_p.isna().tolist() == [False] * 6 + [True] * 2
    pd.testing.assert_frame_equal(table, known.loc[table.index], atol=1e-5)


def test_an_item_that_one_group_always_gets_right(data):
    data = data.assign(y=np.maximum(data.y, data.d1))
    for method in ("score", "lr"):
        row = dif(gi.irt(RASCH, data), "g", method=method).iloc[1]
        assert row.flagged
        assert row.ets_delta == np.inf


def test_two_traits(data):
    data = data.assign(half=data.item.isin(ITEMS[::2]).map({True: "u", False: "v"}))
    data = data.assign(y=data.y.where(data.half == "u", np.roll(data.y, 16)))
    formula = "y ~ 0 + item + half:g {} + (0 + half:g|id)"
    null, other = (gi.irt(formula.format(terms), data) for terms in ("", "+ d0"))
    fit = gi.irt("y ~ 0 + item + (0 + half|id)", data)
    table = dif(fit, "g", method="lr", items=ITEMS[0], purify=False)
    assert table.chi2.iloc[0] == pytest.approx(2 * (other.loglik - null.loglik), abs=2e-3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"group": "gg"}, "no column 'gg'"),
        ({"group": "d0"}, "same in all rows"),
        ({"group": "id"}, "at least 5 persons"),
        ({"group": ["g"]}, "name of a column"),
        ({"reference": "X"}, "one of the groups"),
        ({"anchors": ["x"]}, "no item 'x'"),
        ({"anchors": []}, "at least one"),
        ({"anchors": ITEMS}, "Every item is an anchor"),
        ({"anchors": ITEMS[3], "items": ITEMS[3]}, "not identified"),
        ({"method": "wald"}, "no method"),
        ({"adjust": "x"}, "no adjustment"),
        ({"alpha": 5}, "between 0 and 1"),
        ({"model": "2PL"}, "either a fit"),
    ],
)
def test_bad_arguments(fit, arguments, message):
    with pytest.raises(gi.GlmmirtError, match=message):
        dif(fit, **{"group": "g"} | arguments)
