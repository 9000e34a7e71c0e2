"""The rotation of known loadings."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import glmmirt as gi
from glmmirt.measurement.rotation import Criterion, rotated_covariance


@pytest.mark.parametrize(("method", "correlation"), [("varimax", 0), ("oblimin", 0.4)])
def test_simple_structure_is_found_from_any_axes(method, correlation):
    slopes = np.kron(np.diag([2.0, 1.5, 1.0]), [1, 0.8, 1.2, 0.9])
    covariance = correlation + (1 - correlation) * np.eye(3)
    mixing = np.random.default_rng(1).normal(size=(3, 3))
    mixed = mixing.T @ slopes, rotated_covariance(covariance, mixing)
    matrix = Criterion(method, "logit").solve(*mixed)[0]
    assert_allclose(matrix.T @ mixed[0], slopes, atol=1e-8)
    assert_allclose(rotated_covariance(mixed[1], matrix), covariance, atol=1e-8)


def test_an_empty_factor_leaves_oblimin_undetermined():
    with pytest.raises(gi.GlmmirtError, match="more factors"):
        Criterion("oblimin", "logit").solve(np.outer([1.0, 0], np.arange(1, 7)), np.eye(2))
