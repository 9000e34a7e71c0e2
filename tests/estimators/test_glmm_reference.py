"""`glmer` against lme4, glmmTMB and clmm at tight tolerances."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import glmmirt as gi

CASES = json.loads((Path(__file__).parents[1] / "reference" / "glmm.json").read_text("utf-8"))
PACKAGED = {"verbagg", "cbpp", "grouseticks"}
# With over 20 parameters lme4 skips the Hessian, and the errors that it prints are up to 2.8% and
# 1.6% too small in these two cases. These are from differences of lme4's own deviance function.
FULL_HESSIAN = {
    "va_probit": {"itemS1DoCurse": 0.096103, "itemS1DoScold": 0.092396, "itemS1DoShout": 0.093628},
    "hci_rasch_agq": {"itemItem 1": 0.09654, "itemItem 10": 0.093394, "itemItem 11": 0.104968},
}


def data_of(name, shared):
    """With the references' levels: text sorted, and two numeric columns as factors."""
    data = getattr(gi.datasets, name)() if name in PACKAGED else shared(name)
    text = {c: str for c in ("item", "btype", "situ", "mode") if name == "verbagg"}
    return data.astype(text | {c: "category" for c in ("period", "YEAR") if c in data})


def errors(fit):
    return pd.Series(np.sqrt(np.diag(fit.vcov())), fit.fixef().index)


@pytest.mark.parametrize("name", [k for k, case in CASES.items() if "clmm" not in case])
def test_binomial_and_poisson(name, shared):
    case = CASES[name]
    data = data_of(case["data"], shared)
    fit = gi.glmer(case["formula"], data, case["family"], link=case["link"], nAGQ=case["nAGQ"])
    # For other links glmmTMB's determinant has observed weights, and lme4's expected ones.
    peer = case.get("glmmTMB" if case["link"] in ("logit", "log") else "lme4") or case["lme4"]
    assert fit.converged
    assert fit.df == peer["df"]
    # lme4 leaves out the binomial coefficients when nAGQ > 1.
    assert fit.loglik == pytest.approx(
        -91.98337 if name == "cbpp_agq" else peer["loglik"], abs=1e-3
    )
    expected = pd.Series(peer["fixef"])
    assert sorted(fit.fixef().index) == sorted(expected.index)
    assert_allclose(fit.fixef()[expected.index], expected, atol=1e-3)
    for group, block in peer["varcorr"].items():
        assert list(fit.varcorr()[group]) == block["terms"]
        assert_allclose(fit.varcorr()[group], block["covariance"], atol=1e-3, rtol=1e-4)
    for group, rows in peer["first_modes"].items():
        modes = pd.DataFrame(rows).set_index("level")
        own = fit.ranef()[group].rename(index=str).loc[modes.index]
        assert_allclose(own, modes, atol=1e-3)
    if name != "va_interaction":  # singular
        se = pd.Series(FULL_HESSIAN.get(name, peer["se"]))
        assert_allclose(errors(fit)[se.index], se, rtol=5e-3)


@pytest.mark.parametrize("name", ["va_ordinal", "va_ordinal_agq"])
def test_cumulative(name, shared):
    case, peer = CASES[name], CASES[name]["clmm"]
    fit = gi.glmer(case["formula"], data_of("verbagg", shared), "cumulative", nAGQ=case["nAGQ"])
    assert fit.loglik == pytest.approx(peer["loglik"], abs=1e-3)
    assert list(fit.fixef().index) == list(peer["coef"])
    assert_allclose(fit.fixef(), list(peer["coef"].values()), atol=1e-3)
    assert_allclose(errors(fit), list(peer["se"].values()), rtol=5e-3)
    for group, variance in peer["variance"].items():
        assert fit.varcorr()[group].iloc[0, 0] == pytest.approx(variance, abs=1e-3)


def test_doran_2007(shared):
    formula = "dichot ~ 0 + itype + (1|subj) + (1|COMPID) + (1|item)"
    fit = gi.glmer(formula, shared("lq2002_long"))
    assert fit.loglik == pytest.approx(-20354.8828, abs=1e-3)
    assert_allclose(fit.fixef(), [1.6774, -0.4928, -0.1352], atol=1e-3)
