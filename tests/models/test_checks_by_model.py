"""M2 counts each model's parameters, and finds no misfit where the model is true."""

import pytest

import glmmirt as gi

# Strata x 55 moments, less the parameters; random items count as estimated.
DF = {
    "rasch_glmer": 44,
    "3pl_common": 34,
    "random_slopes": 35,
    "regression": 33,
    "dif": 87,
    "between": 34,
    "grm": 15,
}


@pytest.mark.parametrize("model", DF)
def test_every_check_runs(model, fitted):
    fit = fitted(model)
    whole, items = fit.model_fit(), fit.item_fit()
    assert whole.df == DF[model]
    assert whole.p > 0.001
    assert items.notna().all(axis=None)
    assert 0.75 < fit.person_fit().lz_star.std() < 1.1
    assert fit.observed_curves().groupby(["item", "group"]).expected.sum().round(9).eq(1).all()
    assert len(fit.local_dependence()) == 45


def test_an_estimated_density_costs_its_parameters(test_data):
    fit = gi.irt("y ~ 0 + item + (1|id)", test_data, density="smooth")
    assert 44 - 6 <= fit.model_fit().df < 44
