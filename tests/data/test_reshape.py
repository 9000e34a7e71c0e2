import numpy as np
import pandas as pd
import polars as pl
import pytest

from glmmirt.data.reshape import to_long, to_wide
from glmmirt.errors import GlmmirtError

ITEMS = ["q2", "q10", "q1"]


@pytest.fixture
def wide():
    columns = {
        "pupil": ["007", "7", "a"],
        "q2": ["A", "B", None],
        "q10": ["C", "C", "D"],
        "q1": ["B", "", "B"],
        "group": pd.Categorical(["y", None, "x"], ["y", "x"]),
    }
    return pd.DataFrame(columns, index=[4, 4, 1])


def test_long_layout(wide):
    before = wide.copy()
    long = to_long(wide, ITEMS, id="pupil")
    assert list(long) == ["id", "item", "resp", "group"]
    assert long["id"].tolist() == ["007"] * 3 + ["7"] * 3 + ["a"] * 3
    assert list(long["item"].cat.categories) == ITEMS
    assert long["resp"].fillna("-").tolist() == ["A", "C", "B", "B", "C", "", "-", "D", "B"]
    assert long["group"].dtype == wide["group"].dtype
    pd.testing.assert_frame_equal(wide, before)


def test_default_ids_count_from_one_unless_there_is_an_id_column():
    assert to_long(pl.DataFrame({"q": [0, 1]}))["id"].tolist() == [1, 2]
    assert to_long(pd.DataFrame({"id": [9, 5], "q": [0, 1]}))["id"].tolist() == [9, 5]


def test_ordered_answers_keep_their_order():
    scale = pd.CategoricalDtype(["low", "high"], ordered=True)
    wide = pd.DataFrame({"a": ["high"], "b": ["low"]}, dtype=scale)
    assert to_long(wide)["resp"].dtype == scale


@pytest.mark.parametrize(
    "key",
    [
        "ACB",
        ["A", "C", "B"],
        np.array(["A", "C", "B"]),
        {"q1": "B", "q2": "A", "q10": "C"},
        pd.Series(["A", "C", "B"]),
        pd.Series({"q1": "B", "q2": "A", "q10": "C"}),
        pd.DataFrame({"key": ["A", "C", "B"]}),
        pd.DataFrame({"q1": ["B"], "q2": ["A"], "q10": ["C"]}),
    ],
)
@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_scoring_leaves_missing_answers_missing(wide, key, dtype):
    scores = to_long(wide[ITEMS].astype(dtype), ITEMS, key=key)["resp"]
    np.testing.assert_array_equal(scores, [1, 1, 1, 0, 1, np.nan, np.nan, 0, 1])


def test_scored_options_reproduce_the_published_long_table(shared):
    items = [f"Item {k}" for k in range(1, 21)]
    long = to_long(shared("hci_options"), items, key=shared("hci_key"))
    expected = shared("hci_long").drop(columns="zscore").rename(columns={"rating": "resp"})
    pd.testing.assert_frame_equal(long.astype({"item": expected["item"].dtype}), expected)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"items": ["q1", "Q10"]}, "no column Q10. Did you mean 'q10'"),
        ({"id": "pupils"}, "Did you mean 'pupil'"),
        ({"items": []}, "no item columns"),
        ({"items": ["q1", "q1"]}, "more than once: q1"),
        ({"items": ["q1", "pupil"], "id": "pupil"}, "cannot also be an item"),
        ({"id": "q10"}, "repeats C"),
        ({"id": "q2"}, "'q2' is missing in 1 row"),
        ({"items": ITEMS, "key": "AC"}, "2 answers for 3 items"),
        ({"items": ITEMS, "key": {"q1": "B", "q2": None}}, "no answer for q10"),
        ({"key": {"q1": ["A", "B"]}}, "more than one answer for q1"),
        ({"items": ITEMS, "key": "xyz"}, "No answer at all matches"),
        ({"items": ITEMS, "key": 1}, "one answer for each item"),
    ],
)
def test_to_long_names_the_fault(wide, arguments, cause):
    with pytest.raises(GlmmirtError, match=cause):
        to_long(wide, **arguments)


@pytest.mark.parametrize("name", ["id", "item", "resp"])
def test_to_long_refuses_to_overwrite_a_column(wide, name):
    with pytest.raises(GlmmirtError, match=f"rename or drop {name} "):
        to_long(wide.rename(columns={"group": name}), ITEMS, id="pupil")


def test_round_trip_from_shuffled_rows(wide):
    long = to_long(wide, ITEMS, id="pupil").sample(frac=1, random_state=1)
    long = long.rename(columns={"id": "pupil"}).assign(seconds=range(9))
    back = to_wide(long, id="pupil").sort_values("pupil", ignore_index=True)
    pd.testing.assert_frame_equal(back, wide.reset_index(drop=True))


def test_to_wide_orders_by_appearance_and_leaves_unseen_items_missing():
    long = pd.DataFrame({"id": [9, 9, 2], "item": ["z", "a", "a"], "y": [1, 0, 1]})
    expected = pd.DataFrame({"id": [9, 2], "z": [1, np.nan], "a": [0, 1]})
    pd.testing.assert_frame_equal(to_wide(long, resp="y"), expected)


@pytest.mark.parametrize(
    ("change", "arguments", "cause"),
    [
        ({"item": ["a", "a"]}, {}, "person '1' and item 'a'"),
        ({"item": ["a", None]}, {}, "'item' is missing"),
        ({"item": ["a", "id"]}, {}, "share a name: id"),
        ({}, {"resp": "rating"}, "no column rating"),
        ({}, {"resp": "item"}, "three different columns"),
    ],
)
def test_to_wide_names_the_fault(change, arguments, cause):
    long = pd.DataFrame({"id": [1, 1], "item": ["a", "b"], "resp": [0, 1]} | change)
    with pytest.raises(GlmmirtError, match=cause):
        to_wide(long, **arguments)


@pytest.mark.parametrize("given", [{"id": ["q1", "q2"]}, {"items": 3}, {"items": [ITEMS]}])
def test_what_names_no_column_is_refused(wide, given):
    with pytest.raises(GlmmirtError, match="has no column"):
        to_long(wide, **given)
