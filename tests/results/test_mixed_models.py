"""A fit's tables, predictions and residuals, against lme4 2.0 at tight tolerances."""

import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import glmmirt as gi

HERDS = "cbind(incidence, size - incidence) ~ period + (1 | herd)"


def close(actual, expected, atol=1e-3):
    assert_allclose(np.asarray(actual, float), expected, atol=atol, rtol=0)


@pytest.fixture(scope="module")
def herds():
    return gi.glmer(HERDS, gi.datasets.cbpp())


@pytest.fixture(scope="module")
def ticks():
    formula = "TICKS ~ YEAR + scale(HEIGHT) + (1 | LOCATION/BROOD)"
    return gi.glmer(formula, gi.datasets.grouseticks(), "poisson")


@pytest.fixture(scope="module")
def crossed():
    return gi.glmer("r2 ~ mode + Gender + (1 + mode | id) + (1 | item)", gi.datasets.verbagg())


def test_fixed_effects_and_criteria(herds):
    close(herds.fixef(), [-1.39853, -0.99233, -1.12867, -1.58031])
    close(herds.vcov().iloc[0], [0.05404, -0.02592, -0.02583, -0.02589], 1e-4)
    close([herds.aic, herds.bic, herds.df, herds.nobs], [194.05256, 204.17932, 5, 56])
    close(herds.tidy()["se"] ** 2, np.diag(herds.vcov(full=True)), 1e-12)


def test_intervals(herds, crossed):
    close(herds.confint("period2"), [[-1.59334, -0.39133]])
    assert list(herds.confint(level=0.999)) == ["0.05 %", "99.95 %"]
    table, ends = crossed.tidy(), crossed.confint()
    for kind, scale in (("sd", np.log), ("cor", np.arctanh)):
        own = table["kind"] == kind
        close(scale(ends[own]).mean(axis=1), scale(table["estimate"][own]), 1e-10)


def test_crossed_vector_effects(crossed):
    close(crossed.varcorr()["id"], [[2.07669, -0.24428], [-0.24428, 1.04170]], 2e-3)
    effects = crossed.ranef(cond_sd=True)
    assert list(effects) == ["id", "item"]
    assert list(effects["id"]) == ["(Intercept)", "(Intercept)_sd", "modedo", "modedo_sd"]
    close(effects["id"].iloc[0], [-1.27514, 0.55747, 1.47248, 0.68736])
    close(effects["item"].loc["S1WantScold"], [0.33928, 0.15084])
    close(crossed.coef()["id"].iloc[1], [-2.60128, -0.49755, 0.21477])
    close(crossed.predict()[:3], [0.05201, -1.42535, 0.94792])


def test_nested_effects(ticks):
    effects = ticks.ranef(cond_sd=True)
    assert list(effects) == ["BROOD:LOCATION", "LOCATION"]
    broods = effects["BROOD:LOCATION"][:2]
    assert list(broods.index) == ["501:32", "502:36"]
    close(broods, [[-0.64693, 0.63358], [-0.50556, 0.63768]])
    close(effects["LOCATION"][:2], [[-0.21626, 0.41331], [-0.12920, 0.48490]])
    for re_form in ("~ (1 | LOCATION)", "LOCATION", ["LOCATION"]):
        close(ticks.predict(re_form=re_form)[:3], [0.04189, 0.04189, 0.34712])


def test_an_effect_without_a_fixed_part_comes_first():
    fit = gi.glmer("resp ~ 0 + item + (1 | id)", gi.datasets.simulated_exam(60, 4))
    assert list(fit.coef()["id"]) == ["(Intercept)", *fit.fixef().index]


def test_residuals(herds, ticks):
    close(herds.fitted()[:3], [0.30821, 0.14175, 0.12596])
    close(herds.residuals()[:4], [-1.43803, 0.98874, 2.357, -0.93686])
    close(herds.residuals("pearson")[:4], [-1.33986, 1.07513, 2.87962, -0.67726])
    close(herds.residuals("response")[:4], [-0.16535, 0.10825, 0.31849, -0.08403])
    close(ticks.residuals().iloc[[0, 4, 8]], [-1.04504, -1.52789, -1.21529])
    close(ticks.residuals("pearson").iloc[[0, 4, 8]], [-0.73896, -1.08038, -0.85934])


def test_new_rows_keep_their_order_and_the_fits_transforms():
    data = gi.datasets.grouseticks().assign(hours=np.linspace(1, 2, 403))
    formula = "TICKS ~ YEAR + poly(HEIGHT, 2) + scale(hours) + offset(log(hours)) + (1 | BROOD)"
    fit = gi.glmer(formula, data, "poisson")
    new = data.iloc[[300, 7, 300, 120]].astype({"YEAR": str, "BROOD": str})
    expected = fit.predict()[new.index]
    pd.testing.assert_series_equal(fit.predict(new), expected)
    pd.testing.assert_series_equal(fit.predict(new[:1]), expected[:1])
    gaps = fit.predict(new.assign(HEIGHT=new["HEIGHT"].where([True, False, True, True])))
    close(gaps, expected.where([True, False, True, True]), 1e-10)


def test_offsets_given_as_arguments():
    data = gi.datasets.cbpp()
    data["exposure"] = np.log(data["size"])
    fit = gi.glmer("incidence ~ period + (1 | herd)", data, "poisson", offset="exposure")
    close(fit.predict(data.assign(exposure=0)), fit.predict() - data["exposure"], 1e-10)
    with pytest.raises(gi.GlmmirtError, match="was an array"):
        fit.update(offset=data["exposure"].to_numpy()).predict(data)


def test_new_levels(herds):
    new = pd.DataFrame({"period": [1, 1], "herd": [99, 1]})
    with pytest.raises(gi.GlmmirtError, match=r"herd 99.*allow_new_levels"):
        herds.predict(new)
    close(herds.predict(new, allow_new_levels=True), [-1.39853, special.logit(0.30821)])
    averaged = herds.predict(new, "response", re_form="herd", allow_new_levels=True, marginal=True)
    population = stats.norm(-1.39853, herds.tidy()["estimate"]["sd(herd)"])
    close(averaged, [population.expect(special.expit), 0.30821])


def test_population_values_need_no_columns_of_random_terms():
    fit = gi.glmer("resp ~ item + (0 + x | id)", gi.datasets.simulated_exam(60, 4))
    first = gi.datasets.simulated_exam(60, 4)[["item"]][:1]
    close(fit.predict(first, re_form="~0"), [fit.fixef().iloc[0]])


def test_marginal_predictions(crossed, ticks):
    new = pd.DataFrame({"mode": ["do"], "Gender": "F", "item": "S1WantCurse"})
    eta, variances = crossed.predict(new, re_form="item")[0], crossed.varcorr()
    population = stats.norm(eta, np.sqrt(variances["id"].to_numpy().sum()))
    close(crossed.predict(new, "response", marginal=True), [population.expect(special.expit)], 1e-6)
    total = sum(v.iloc[0, 0] for v in ticks.varcorr().values())
    averaged = ticks.predict(type="response", re_form="NA", marginal=True)
    close(averaged, np.exp(ticks.predict(re_form="NA") + total / 2), 1e-8)


def test_simulated_responses_have_the_predicted_mean(herds):
    size = gi.datasets.cbpp()["size"]
    fresh = herds.simulate(600, seed=1).mean(axis=1)
    close(fresh / size, herds.predict(type="response", re_form="NA", marginal=True), 0.04)
    close(herds.simulate(600, seed=1, re_form=None).mean(axis=1) / size, herds.fitted(), 0.04)
    assert herds.simulate(seed=3).equals(herds.simulate(seed=3))


@pytest.mark.parametrize(
    "labels", [[1, 2], [False, True], ["no", "yes"], pd.Categorical(["lo", "hi"], ["lo", "hi"])]
)
def test_simulated_responses_keep_the_coding(labels):
    data = gi.datasets.simulated_exam(100, 4)
    coded = data.assign(resp=pd.Series(labels).array[data["resp"].to_numpy()])
    fit = gi.irt("resp ~ 0 + item + (1 | id)", coded)
    drawn = fit.simulate(seed=1)["sim_1"]
    assert drawn.dtype == coded["resp"].dtype
    assert ((drawn == labels[1]) == (fit.update(data=data).simulate(seed=1)["sim_1"] == 1)).all()


def test_a_fit_never_changes():
    data = gi.datasets.cbpp()
    fit = gi.glmer(HERDS, data)

    def tables():
        effects = [fit.ranef()["herd"], fit.varcorr()["herd"], fit.coef()["herd"]]
        return [fit.tidy()[["estimate"]], fit.fixef(), fit.vcov(), fit.predict(), *effects]

    before = pickle.loads(pickle.dumps(tables()))
    for table in tables():
        table.iloc[:] = 0.0
        table.index.name = "changed"
    data.loc[:, "incidence"] = 0
    for old, new in zip(before, tables(), strict=True):
        assert old.equals(new)
        assert old.index.name == new.index.name
    assert fit.update().loglik == fit.loglik
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.loglik = 0


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda fit: fit.confint("perod2"), "Did you mean 'period2'"),
        (lambda fit: fit.confint(3), "no parameter '3'"),
        (lambda fit: fit.confint(level="95%"), "level"),
        (lambda fit: fit.confint(method=None), "Wald"),
        (lambda fit: fit.predict(type="mean"), "type"),
        (lambda fit: fit.predict("response"), "response"),
        (lambda fit: fit.predict(re_form=5), "no grouping"),
        (lambda fit: fit.predict(re_form="~ (period | herd)"), "no such random term"),
        (lambda fit: fit.predict(pd.DataFrame({"period": [1]})), "no column 'herd'"),
        (lambda fit: fit.predict(pd.DataFrame({"period": [9], "herd": 1})), "period '9'"),
        (lambda fit: fit.predict(gi.datasets.cbpp()[:0]), "No row"),
        (lambda fit: fit.residuals("working"), "type"),
        (lambda fit: fit.simulate(2.5), "nsim"),
        (lambda fit: fit.simulate(seed=-1), "seed"),
        (lambda fit: fit.update(nagq=5), "Did you mean 'nAGQ'"),
        (lambda fit: fit.update(gi.datasets.cbpp()), "data="),
        (lambda fit: fit.update(". ~ . - (1 | farm)"), "no such term"),
    ],
)
def test_bad_arguments(herds, call, cause):
    with pytest.raises(gi.GlmmirtError, match=cause):
        call(herds)
