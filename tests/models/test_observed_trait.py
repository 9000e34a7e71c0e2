"""A regression on an observed trait gives item parameters in that trait's units."""

import numpy as np
import statsmodels.api as sm
from numpy.testing import assert_allclose


def test_items_match_a_logistic_regression_each(fitted, data):
    items = fitted("observed_trait").item_params()
    for item, rows in data.groupby("item"):
        peer = sm.Logit(rows.y, sm.add_constant(rows.known)).fit(disp=False)
        intercept, slope = peer.params
        gradient = np.array([-1 / slope, intercept / slope**2])
        b_se = np.sqrt(gradient @ peer.cov_params() @ gradient)
        expected = [slope, peer.bse.known, -intercept / slope, b_se]
        assert_allclose(items.loc[item, ["a", "a_se", "b", "b_se"]], expected, atol=1e-3)
