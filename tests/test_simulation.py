"""`simulate`: fits recover the values that the data were drawn from."""

import numpy as np
import pandas as pd
import pytest

import glmmirt as gi

RASCH = "resp ~ 0 + item + (1 | id)"
A, B = [0.8, 1.2, 1.6, 2.0, 1.0], [-1.0, -0.5, 0.0, 0.5, 1.0]
STEPS = [[b - 0.7, b + 0.7] for b in B]


def assert_items(table, **truth):
    for name, values in truth.items():
        assert (abs(table[name] - values) < 4 * table[f"{name}_se"]).all(), name


def assert_terms(fit, truth):
    table = fit.tidy().loc[list(truth)]
    assert (abs(table["estimate"] - list(truth.values())) < 4 * table["se"]).all(), table


def design(persons, items):
    index = pd.MultiIndex.from_product([range(persons), [f"q{k}" for k in range(items)]])
    return index.to_frame(index=False, name=["id", "item"])


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_2pl(link):
    options = {"model": "2PL", "link": link}
    data = gi.simulate(RASCH, params={"a": A, "b": B}, persons=5000, seed=1, **options)
    fit = gi.irt(RASCH, data, **options)
    assert_items(fit.item_params(), a=A, b=B)
    truth = data.groupby("id")["true_theta"].first()
    assert np.polyfit(fit.scores()["theta"], truth, 1) == pytest.approx([1, 0], abs=0.06)


def test_guessing():
    params = {"a": 1.5, "b": 20, "c": [0.1, 0.3]}
    data = gi.simulate(RASCH, params=params, persons=5000, model="3PL", seed=1)
    assert data.groupby("item", observed=True)["resp"].mean().tolist() == pytest.approx(
        [0.1, 0.3], abs=0.025
    )


@pytest.mark.parametrize("model", ["GRM", "GPCM"])
def test_ordinal(model):
    data = gi.simulate(RASCH, params={"a": A, "b": STEPS}, persons=3000, model=model, seed=2)
    b1, b2 = np.transpose(STEPS)
    assert_items(gi.irt(RASCH, data, model=model).item_params(), a=A, b1=b1, b2=b2)


def test_items_may_differ_in_kind_and_categories():
    model = {"x": "2PL", "y": "GRM", "z": "GRM"}
    params = {"a": 1, "b[x]": 0, "b1": {"y": -1, "z": -1}, "b2": {"y": 0, "z": 0}, "b3[z]": 1}
    data = gi.simulate(RASCH, params=params, persons=300, items=list(model), model=model, seed=1)
    assert data.groupby("item", observed=True)["resp"].max().tolist() == [1, 2, 3]


def test_categories_label_the_response():
    order = ["never", "often", "always"]
    data = gi.simulate(RASCH, params={"b": STEPS}, persons=50, model="PCM", categories=order)
    assert set(data["resp"]) == set(order)


def test_a_design_with_schools_and_a_covariate():
    rows = design(3000, 5).eval("school = id // 20").eval("x = id % 2")
    formula = "resp ~ 0 + item + x + (1 | school) + (1 | id)"
    truth = {"theta~x": 0.8, "sd(id)": 2.0, "sd(school)": 0.7}
    data = gi.simulate(formula, rows, {"b": B, **truth}, seed=3)
    assert "resp" not in rows
    assert_terms(gi.irt(formula, data), truth)
    assert data["true_theta"].var() == pytest.approx(4 + 0.49 + 0.16, rel=0.1)


@pytest.mark.parametrize("given", [{}, {"cor(id: dima, dimb)": 0.6}])
def test_correlated_traits(given):
    rows = design(4000, 4).assign(dim=np.tile(["a", "b"], 8000))
    data = gi.simulate("resp ~ 0 + (0 + dim | id)", rows, given, seed=4)
    cor = sum(given.values())
    assert np.cov(data.filter(like="true_").T) == pytest.approx(
        np.array([[1, cor], [cor, 1]]), abs=0.08
    )


def test_counts_and_trials_without_items():
    rows = pd.DataFrame({"herd": np.arange(2000) // 5, "x": np.arange(2000) % 3, "n": 10})
    formula, truth = "y ~ x + (1 | herd)", {"(Intercept)": 0.5, "x": -0.3, "sd(herd)": 0.6}
    for options in ({"family": "poisson"}, {"weights": "n"}):
        data = gi.simulate(formula, rows, truth, seed=5, **options)
        assert_terms(gi.glmer(formula, data, **options), truth)


def test_thresholds_without_items():
    rows = pd.DataFrame({"herd": np.arange(2000) // 5, "x": np.arange(2000) % 3})
    formula, truth = "y ~ x + (1 | herd)", {"a|b": -0.5, "b|c": 1.0, "x": 0.4}
    options = {"family": "cumulative", "categories": list("abc")}
    data = gi.simulate(formula, rows, truth, seed=5, **options)
    assert_terms(gi.glmer(formula, data, **options), truth)


def test_incomplete_rows_get_no_response_and_the_index_stays():
    rows = design(20, 2).assign(x=[np.nan, *range(39)]).set_axis([7] * 40)
    data = gi.simulate(f"{RASCH} + x", rows, {"b": 0, "x": 0.1})
    assert data["resp"].isna().tolist() == [True] + [False] * 39
    assert data.index.equals(rows.index)


def test_a_design_need_not_be_estimable():
    assert len(gi.simulate(RASCH, params={"a": [1], "b": [0]}, persons=2, model="2PL")) == 2


def test_a_seed_repeats():
    one, two, other = (gi.simulate(RASCH, params={"b": B}, persons=30, seed=s) for s in (1, 1, 2))
    assert one.equals(two)
    assert not one.equals(other)


def test_item_tables_and_banks():
    table = pd.DataFrame({"a": A, "b": B}, list("vwxyz"))
    data = gi.simulate(table, persons=5000, seed=6)
    assert_items(gi.irt(RASCH, data, model="2PL").item_params(), a=A, b=B)
    bank = gi.ItemBank(table)
    data = gi.simulate(bank, theta=np.full(5000, 0.5), seed=7)
    assert data.groupby("item", observed=True)["resp"].mean().tolist() == pytest.approx(
        bank.probability([0.5]).iloc[0].tolist(), abs=0.03
    )


@pytest.mark.parametrize(("response", "model"), [("r2", "2PL"), ("resp", "GRM")])
def test_a_fits_bank_scores_what_it_simulates(response, model):
    bank = gi.irt(f"{response} ~ 0 + item + (1 | id)", gi.datasets.verbagg(), model=model).bank()
    data = gi.simulate(bank, persons=300, seed=8)
    truth = data.groupby("id")["true_theta"].first()
    assert np.corrcoef(bank.scores(data)["theta"], truth)[0, 1] > 0.88


def test_params_may_be_a_table_an_iterator_or_ragged():
    def drawn(params, model):
        return gi.simulate(RASCH, params=params, persons=50, model=model, seed=1)["resp"].tolist()

    plain = {"a": [1.0, 2.0, 1.5], "b": [0.0, 1.0, -1.0]}
    assert drawn(pd.DataFrame(plain), "2PL") == drawn(plain, "2PL")
    assert drawn(plain | {"b": iter(plain["b"])}, "2PL") == drawn(plain, "2PL")
    assert drawn({"b": [[0, 1], 2]}, "PCM") == drawn({"b": [[0, 1], [2, np.nan]]}, "PCM")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"params": {"b": B}, "model": "2PL"}, "no value for itemq1:theta, itemq2:theta"),
        ({"items": 2}, "no value for itemq1, itemq2"),
        ({"params": {"b": B}, "items": 4}, "5 values, for 4 items"),
        ({"params": {"b": B, "sd(di)": 1}}, "Did you mean 'sd"),
        ({"params": {"b": B, "sd(id)": -1}}, "cannot be -1"),
        ({"params": {"b": B}, "model": "PCM"}, "need b1, b2"),
        ({"params": {"a": 1, "b": [[1, 0]] * 3}, "model": "GRM"}, "thresholds in order"),
        ({"params": {"b": B}, "persons": 0}, "at least 1"),
        ({"params": {"b": 0}}, "items= must be"),
        ({"params": [1, 2]}, "must map names"),
        ({"data": design(3, 3)}, "persons= cannot go with data"),
        ({"what": "cbind(s, f) ~ (1 | id)", "items": 2}, "must be a name"),
        ({"what": pd.DataFrame({"b": B}), "model": "2PL"}, "model= cannot go with a bank"),
        ({"params": {"b": B}, "persons": 10**10}, "5 items would need about"),
        ({"params": {"b": 0}, "items": 10**10}, "would need about"),
        ({"what": pd.DataFrame({"b": B}), "persons": 10**10}, "would need about"),
        ({"params": {"b": {0.5, 1}}, "items": 2}, "must be a number"),
        ({"params": {"b": np.zeros((2, 2, 2))}, "model": "PCM"}, "must be a number"),
        ({"params": {"b": B}, "item": "question"}, "no column question"),
        ({"params": {"b": B}, "model": "PCM", "categories": 3}, "categories= must list"),
        ({"what": 3}, "takes a formula"),
        ({"seed": "x"}, "seed must be"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(gi.GlmmirtError, match=message):
        gi.simulate(**{"what": RASCH, "persons": 20} | options)
