"""Linking: against sirt, the criteria written out, finite differences and brute force."""

from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import glmmirt as gi

METHODS = ["mean-mean", "mean-sigma", "Haebara", "Stocking-Lord"]
THETA = np.linspace(-4, 4, 81)


def mixed(seed, count=9):
    """3PL or 4PL, graded and partial-credit items in turn."""
    rng = np.random.default_rng(seed)
    family = np.resize(["binomial", "cumulative", "adjacent"], count)
    binary, b = family == "binomial", rng.normal(size=count)
    own = {"b": b, "c": rng.uniform(0.05, 0.25, count), "d": rng.choice([0.95, 0.99], count)}
    steps = {"b1": b - 0.8, "b2": b + 0.3, "b3": np.where(np.arange(count) % 2, b + 1.4, np.nan)}
    table = {"a": rng.uniform(0.7, 2, count), "family": family}
    table |= {name: np.where(binary, values, np.nan) for name, values in own.items()}
    table |= {name: np.where(binary, np.nan, values) for name, values in steps.items()}
    return pd.DataFrame(table, [f"q{k}" for k in range(count)])


def on_new_scale(table, A, B, noise=0.0):
    rng, b = np.random.default_rng(1), table.filter(regex=r"^b\d?$")
    moved = (b - B) / A + noise * rng.normal(size=b.shape)
    return table.assign(a=table["a"] * A + noise * rng.normal(size=len(b)), **moved)


def probabilities(row, theta):
    """Categories x abilities, from the textbook formulas."""
    if row["family"] == "binomial":
        p = row["c"] + (row["d"] - row["c"]) * special.expit(row["a"] * (theta - row["b"]))
        return np.array([1 - p, p])
    z = row["a"] * (theta - row[["b1", "b2", "b3"]].dropna().to_numpy(float)[:, None])
    if row["family"] == "adjacent":
        return special.softmax(np.r_[0 * z[:1], z].cumsum(0), axis=0)
    return -np.diff(np.r_[1 + 0 * z[:1], special.expit(z), 0 * z[:1]], axis=0)


def expected_total(table, theta):
    each = (probabilities(row, theta) for _, row in table.iterrows())
    return sum(np.arange(len(p)) @ p for p in each)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("A", "B"), [(1.3, -0.6), (0.4, 2.0)])
def test_a_known_transformation_is_recovered_exactly(method, A, B):
    old = mixed(0)
    new = gi.ItemBank(on_new_scale(old, A, B).assign(time=range(9)).iloc[::-1])
    found = gi.link(new, gi.ItemBank(old.iloc[:7]), method)
    assert pytest.approx((A, B), abs=1e-11) == (found.A, found.B)
    linked = found.bank.subset(old.index)
    assert np.allclose(linked.probability(THETA), gi.ItemBank(old).probability(THETA), atol=1e-10)
    assert (linked.mean[0], linked.covariance[0, 0]) == pytest.approx((B, A * A))
    assert linked.attributes["time"].tolist() == list(range(9))
    assert found.link_error.max() < 1e-9
    assert found.se.isna().all()
    assert not found.drift()["flagged"].any()


def test_constants_and_linking_error_are_sirts(reference):
    sirt = reference("linking")
    new, old = (pd.DataFrame({p: sirt[f"{p}_{side}"] for p in "ab"}) for side in ("new", "ref"))
    for method, (name, theta) in product(METHODS[2:], {"normal": None, "equal": THETA}.items()):
        found = gi.link(new, old, method, theta=theta)
        assert pytest.approx(sirt[f"{method} {name}"], abs=1e-5) == [found.A, found.B]
    for method in ("mean-mean", "Haebara", "Stocking-Lord"):
        found = gi.link(new[["b"]], old[["b"]], method, theta=np.linspace(-4, 4, 100))
        assert pytest.approx(sirt[f"{method} rasch"], abs=1e-4) == [found.A, found.B]
    assert found.link_error["B"] == pytest.approx(sirt["jackknife"][0], abs=1e-4)


def test_noisy_mixed_items_meet_the_criteria_as_written():
    old = mixed(2, 6)
    new = on_new_scale(old, 1.2, 0.5, noise=0.1)
    table = gi.link(new, old).methods()
    b_new, b_old = (own.filter(regex="^b").stack().dropna() for own in (new, old))
    ratios = new["a"].mean() / old["a"].mean(), b_old.std() / b_new.std()
    for method, A in zip(METHODS, ratios, strict=False):
        assert table.loc[method, ["A", "B"]].tolist() == pytest.approx(
            [A, b_old.mean() - A * b_new.mean()]
        )
    root = np.sqrt(stats.norm.pdf(THETA))

    def haebara(x):
        moved = (THETA - x[1]) / x[0]
        each = (
            probabilities(new.loc[i], moved) - probabilities(old.loc[i], THETA) for i in old.index
        )
        return (np.vstack([*each]) * root).ravel()

    def stocking_lord(x):
        return (expected_total(new, (THETA - x[1]) / x[0]) - expected_total(old, THETA)) * root

    for method, residuals in zip(METHODS[2:], (haebara, stocking_lord), strict=True):
        best = optimize.least_squares(residuals, [1.2, 0.5], xtol=1e-12, ftol=1e-14).x
        assert table.loc[method, ["A", "B"]].tolist() == pytest.approx(best, abs=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_the_delta_method_matches_finite_differences(method):
    old = mixed(3, 4)
    tables, rng = [on_new_scale(old, 1.2, 0.5, noise=0.15), old], np.random.default_rng(0)
    # One direction for each parameter would be slow, so a few of them get errors.
    chosen = [("q0", "a"), ("q0", "b"), ("q0", "c"), ("q3", "d"), ("q1", "b3"), ("q2", "b1")]
    total, given = np.zeros((2, 2)), [table.copy() for table in tables]
    base = gi.link(*tables, method)
    for side, (item, name) in product(range(2), chosen):
        given[side].loc[item, f"{name}_se"] = se = rng.uniform(0.05, 0.2)
        stepped = [table.copy() for table in tables]
        stepped[side].loc[item, name] += 1e-4
        after = gi.link(*stepped, method)
        slope = np.array([after.A - base.A, after.B - base.B]) / 1e-4
        total += se**2 * np.outer(slope, slope)
    assert gi.link(*given, method).vcov().to_numpy() == pytest.approx(total, rel=2e-3, abs=1e-7)


def calibrated(table, mean, sd, rng, persons=800):
    theta = rng.normal(mean, sd, (persons, 1))
    p = special.expit(table["a"].to_numpy() * (theta - table["b"].to_numpy()))
    wide = pd.DataFrame((rng.random(p.shape) < p).astype(int), columns=table.index)
    return gi.irt("resp ~ 0 + item + (1 | id)", gi.to_long(wide), model="2PL")


TRUE = pd.DataFrame(
    {"a": np.resize([1.0, 1.4, 1.8], 9), "b": np.linspace(-1, 1.4, 9)}, [*"abcdefghi"]
)


def test_errors_describe_the_spread_over_samples():
    rng, z, p = np.random.default_rng(5), [], []
    for _ in range(30):
        found = gi.link(calibrated(TRUE, 0.5, 1.2, rng), calibrated(TRUE, 0, 1, rng))
        z.append((np.array([found.A, found.B]) - [1.2, 0.5]) / found.se)
        p += found.drift()["p"].tolist()
    assert np.sqrt(np.mean(np.square(z), axis=0)) == pytest.approx([1, 1], abs=0.3)
    assert stats.kstest(p, "uniform").pvalue > 0.01


def test_a_drifting_anchor_is_found_and_dropped(tmp_path):
    rng, drifted = np.random.default_rng(6), TRUE.copy()
    drifted.loc["e", "b"] -= 0.7
    new, old = calibrated(drifted, 0.5, 1.2, rng, 3000), calibrated(TRUE, 0, 1, rng, 3000)
    found = gi.link(new, old, purify=True)
    assert found.drift().query("flagged").index.tolist() == ["e"]
    assert found.drift().loc["e", "gap"] > 0.1
    assert found.B == gi.link(new, old, anchors=[*"abcdfghi"]).B
    assert "Dropped: e" in str(found)
    new.bank().save(tmp_path / "new.json")
    old.save(tmp_path / "old.json")
    again = gi.link(tmp_path / "new.json", tmp_path / "old.json", purify=True)
    pd.testing.assert_frame_equal(again.methods(), found.methods())
    assert [text.get_text() for text in found.plot.anchors().texts] == ["e"]
    assert len(found.plot.curves().lines) == 3
    plt.close("all")
    exact = gi.link(on_new_scale(drifted, 1.2, 0.5), TRUE, purify=True)
    assert (exact.A, exact.B, len(exact.anchors)) == pytest.approx((1.2, 0.5, 8))


def test_equating_matches_brute_force():
    items = mixed(4, 7)
    old, new = items.iloc[:4], items.iloc[2:]
    found = gi.link(on_new_scale(new, 1.3, 0.4), old)
    table = found.equate("true")
    inside = table.dropna()
    assert expected_total(new, inside["theta"].to_numpy()) == pytest.approx(inside.index)
    assert expected_total(old, inside["theta"].to_numpy()) == pytest.approx(inside["equated"])
    assert table["equated"].iloc[[0, -1]].tolist() == [0, 7]

    theta = np.linspace(-10, 10, 801)
    weight = 0.3 * stats.norm.pdf(theta, 0.4, 1.3) + 0.7 * stats.norm.pdf(theta)

    def distribution(form):
        each = [probabilities(row, theta) for _, row in form.iterrows()]
        mass = np.zeros(sum(len(p) - 1 for p in each) + 1)
        for pattern in product(*(range(len(p)) for p in each)):
            mass[sum(pattern)] += (
                np.prod([p[k] for p, k in zip(each, pattern, strict=True)], 0) @ weight
            )
        return mass / weight.sum()

    f, g = distribution(new), distribution(old)
    rank = f.cumsum() - f / 2
    above = np.searchsorted(g.cumsum(), rank)
    wanted = above + 0.5 - (g.cumsum()[above] - rank) / g[above]
    table = found.equate("observed", weight=0.3)
    assert table["probability"].tolist() == pytest.approx(f, abs=1e-7)
    assert table["equated"].tolist() == pytest.approx(wanted, abs=1e-6)


@pytest.mark.parametrize("method", ["true", "observed"])
def test_a_long_form_equates_to_itself(method):
    bank = gi.ItemBank(pd.DataFrame({"a": 1.5, "b": np.linspace(-2, 2, 120), "c": 0.2}))
    table = gi.link(bank, bank).equate(method)
    assert table["equated"].tolist() == pytest.approx(table.index, abs=1e-6)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t.rename(index=str.upper), {}, "share no item"),
        (lambda t: t, {"anchors": ["q0", "q99"]}, "q99 are not in both"),
        (lambda t: t, {"method": "hebara"}, "Did you mean 'Haebara'"),
        (lambda t: t, {"method": "mean-sigma", "anchors": ["q0"]}, "difficulties differ"),
        (lambda t: t, {"rescale": "no"}, "True, False or None"),
        (lambda t: t, {"theta": [500, 501]}, "no clear minimum"),
        (lambda t: t, {"theta": [0, 1], "weights": [1]}, "a weight"),
        (lambda t: t.drop(columns="b3"), {}, "q1, q5, q7 have different categories"),
        (lambda t: t.replace("cumulative", "adjacent"), {}, "q1, q4, q7 have different families"),
        (lambda t: t.assign(a=t["a"].mask(t.index == "q3", -1)), {}, "q3 have slopes"),
    ],
)
def test_refusals(change, options, message):
    with pytest.raises(gi.GlmmirtError, match=message):
        gi.link(change(mixed(0)), mixed(0), **options)


def test_compare_aligns_as_mean_mean_does():
    """With items of two and of three categories, and some that run the other way."""
    data = gi.datasets.verbagg()
    y, item = data["resp"].map({"no": 0, "perhaps": 1, "yes": 2}).astype(int), data["item"]
    y = y.mask(item.isin(item.unique()[:12]), y.clip(0, 1))
    data = data.assign(y=y.mask(item.isin(item.unique()[:6]), 1 - y))
    fits = [gi.irt("y ~ 0 + item + (1|id)", data[data["Gender"] == g], "GPCM") for g in "FM"]
    found = gi.link(*fits[::-1], "mean-mean")
    assert gi.compare(fits).constants.iloc[1].tolist() == pytest.approx([found.A, found.B])


def test_compare_matches_a_binary_item_with_its_one_step():
    data, formula = gi.to_long(gi.datasets.lsat7()), "resp ~ 0 + item + (1|id)"
    found = gi.compare([gi.irt(formula, data, model) for model in ("2PL", "GRM")])
    assert found.constants.iloc[1].tolist() == pytest.approx([1, 0], abs=1e-3)
