"""Codings, column types, weights and offsets: the same data give the same fit."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from statsmodels.genmod import families

import glmmirt as gi

FORMULA = "y ~ 0 + item + x + (1|id)"
DOORS = [gi.glmer, gi.irt]


def assert_same(fit, expected):
    assert fit.loglik == pytest.approx(expected.loglik, abs=1e-4)
    assert fit.fixef().to_dict() == pytest.approx(expected.fixef().to_dict(), abs=1e-3)


@pytest.mark.parametrize("door", DOORS)
@pytest.mark.parametrize(
    "pair",
    [
        (False, True),
        (1, 2),
        ("N", "Y"),
        ("no ", "Yes"),
        ("FALSE", "TRUE"),
        ("wrong", "right"),
        ("incorrect", "correct"),
    ],
)
def test_usual_codings_never_flip(data, door, pair):
    assert_same(door(FORMULA, data.assign(y=np.array(pair)[data.y])), door(FORMULA, data))


def test_other_labels_follow_r_in_glmer_and_need_success_in_irt(data):
    words = data.assign(y=np.where(data.y, "pass", "fail"))
    assert_same(gi.glmer(FORMULA, words), gi.glmer(FORMULA, data))
    assert_same(gi.irt(FORMULA, words, success="pass"), gi.irt(FORMULA, data))
    with pytest.raises(gi.GlmmirtError, match="success="):
        gi.irt(FORMULA, words)


@pytest.mark.parametrize("code", [9, 99, -99])
def test_stray_codes_are_refused_until_declared_missing(data, code):
    stray = data.assign(y=data.y.mask(data.index < 5, code))
    with pytest.raises(gi.GlmmirtError, match=rf"{code} \(5 times\).*missing="):
        gi.irt(FORMULA, stray)
    assert_same(gi.irt(FORMULA, stray, missing=code), gi.irt(FORMULA, data[5:]))


FORMS = {
    "nullable": lambda d: d.convert_dtypes(),
    "arrow": lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
    "categorical": lambda d: d.astype({"id": "category", "item": "category", "y": "category"}),
    "unused category": lambda d: d.assign(item=pd.Categorical(d.item).add_categories("other")),
    "object": lambda d: d.astype(object),
    "sparse": lambda d: d.astype({"y": "Sparse[int]"}),
    "decimal": lambda d: d.assign(x=d.x.astype(str).map(Decimal)),
    "polars": pl.from_pandas,
    "duplicated index": lambda d: d.set_axis([0] * len(d)),
    "shuffled": lambda d: d.sample(frac=1, random_state=1),
    "long ids": lambda d: d.assign(id=d.id + 2**60),
    "007 and 7": lambda d: d.assign(id=["00" * (k % 2) + str(k // 2) for k in d.id]),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_form_of_the_data_changes_nothing(data, form):
    assert_same(gi.irt(FORMULA, FORMS[form](data)), gi.irt(FORMULA, data))


@pytest.mark.parametrize("dtype", ["str", "category"])
@pytest.mark.parametrize("gap", ["", None])
def test_rows_with_gaps_are_dropped(data, gap, dtype):
    gaps = data.assign(item=data.item.mask(data.index < 5, gap).astype(dtype).mask(data.index < 2))
    assert_same(gi.irt(FORMULA, gaps), gi.irt(FORMULA, data[5:]))


@pytest.mark.parametrize("door", DOORS)
@pytest.mark.parametrize(
    "terms", ["item + scale(x) + (1|id)", "item + (1|school/id)", "x + (1|item) + (1|id)"]
)
def test_person_weights_equal_the_expanded_data(data, door, terms):
    counted = data.assign(w=data.w.mask(data.id < 4, 0))
    expanded = pd.concat([counted[counted.w > k].assign(id=data.id + 1000 * k) for k in range(3)])
    assert_same(door(f"y ~ {terms}", counted, person_weights="w"), door(f"y ~ {terms}", expanded))


def test_proportions_with_weights_equal_cbind(data):
    sums = data.groupby(["id", "half"], as_index=False).agg(s=("y", "sum"), n=("y", "size"))
    sums.loc[:1, ["s", "n"]] = 0
    expected = gi.glmer("cbind(s, n - s) ~ half + (1|id)", sums)
    for weights in ("n", sums.n, sums.n.to_numpy()):
        assert_same(gi.glmer("s/n ~ half + (1|id)", sums, weights=weights), expected)


def test_offsets_as_terms_names_and_arrays(data):
    expected = gi.glmer("n ~ item + offset(t) + (1|id)", data, "poisson")
    for offset in ("t", data.t, list(data.t), pl.Series(data.t)):
        assert_same(gi.glmer("n ~ item + (1|id)", data, "poisson", offset=offset), expected)


def test_statsmodels_families(data):
    probit = families.Binomial(families.links.Probit())
    assert_same(gi.glmer(FORMULA, data, probit), gi.glmer(FORMULA, data, link="probit"))
    assert_same(gi.glmer(FORMULA, data, families.Poisson()), gi.glmer(FORMULA, data, "poisson"))


@pytest.mark.parametrize(
    ("columns", "arguments", "message"),
    [
        ({"x": np.nan}, {}, "'x' is all missing"),
        ({"x": np.inf}, {}, "infinite"),
        ({"x": 1e200}, {}, "Rescale"),
        ({"x": pd.Timestamp("2020")}, {}, "dates or times"),
        ({"y": 1}, {}, "same in every row"),
        ({"y": 0.5}, {}, "weights="),
        ({"y": 0.5}, {"family": "poisson"}, "whole numbers"),
        ({"w": 0}, {"weights": "w"}, "weight of 0"),
        ({"w": 0}, {"person_weights": "w"}, "0 for everyone"),
        ({"w": 0}, {"sampling_weights": "w"}, "0 for everyone"),
        ({}, {"person_weights": "n"}, "same in all rows"),
        ({}, {"person_weights": np.ones(2000)}, "name of a column"),
        ({}, {"weights": "t"}, "none negative"),
        ({}, {"offset": "schol"}, "Did you mean 'school'"),
        ({}, {"offset": [[1], [1, 2]]}, "one number for each"),
        ({}, {"offset": pd.Series(np.arange(2000.0))[::-1]}, "index"),
        ({}, {"missing": {"y": 9}}, "missing= takes"),
        ({}, {"categories": [1, 0]}, "success="),
        ({}, {"family": "poisson", "success": 1}, "binary responses"),
        ({}, {"family": families.Gaussian()}, "no family 'gaussian'"),
        ({}, {"link": ["logit"]}, "no link"),
    ],
)
def test_bad_input_names_its_cause(data, columns, arguments, message):
    with pytest.raises(gi.GlmmirtError, match=message):
        gi.glmer(FORMULA, data.assign(**columns), **arguments)
