"""The index operations against NumPy's plain ones, on runs and on scattered values."""

import numpy as np
import pandas as pd
import pytest

from glmmirt import arrays
from glmmirt.data.table import Table


@pytest.fixture(params=["runs", "scattered", "one rare"])
def index(request):
    rng = np.random.default_rng(0)
    values = rng.integers(0, 400, 1000).repeat(rng.integers(1, 40, 1000))
    if request.param == "one rare":
        values = np.r_[values % 3, 0, 4]
    return rng.permutation(values) if request.param == "scattered" else values


def test_renumbering_first_positions_and_order(index):
    found, first, codes = np.unique(index, return_index=True, return_inverse=True)
    size = index.max() + 1
    assert np.array_equal(arrays.renumber(index, size)[0], codes)
    assert np.array_equal(arrays.representatives(index, size)[found], first)
    assert (np.delete(arrays.representatives(index, size), found) == -1).all()
    assert np.array_equal(arrays.grouped(index, size), np.argsort(index, kind="stable"))


def test_a_column_of_numbers_with_gaps_is_coded_as_pandas_codes_it(index):
    values = pd.Series(np.where(index == 2, np.nan, index / 7))
    column, (codes, distinct) = Table(values.to_frame("x"))["x"], pd.factorize(values)
    assert np.array_equal(column.codes, codes)
    assert column.values.equals(distinct)
    assert column.complete == values.notna().all()


def test_one_row_that_differs_is_found_in_any_block(index, monkeypatch):
    monkeypatch.setattr(arrays, "BLOCK", 1000)
    index = np.r_[index, index[0]]
    first, other = arrays.representatives(index, index.max() + 1), index * 2
    assert arrays.determines(index, first, other)
    other[-1] += 1
    assert not arrays.determines(index, first, other)


def test_codes_of_a_small_type_combine_without_wrapping():
    first, second = np.divmod(np.arange(0, 10_000, 2), 100)
    index, count = arrays.combine([(first.astype(np.int8), 101), (second, 100)], first.size)
    assert np.array_equal(index, np.arange(count))
