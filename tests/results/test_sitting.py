"""A fit's sitting holds the whole model: summed over theta, it gives the log-likelihood again."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp

import glmmirt as gi
from glmmirt.results.sitting import FittedSitting

DIF = "as.numeric(item == 'S1DoCurse' & Gender == 'M')"
MODELS = [
    ("r2 ~ 0 + item + Anger + (1|id)", "2PL"),
    (f"r2 ~ 0 + item + Gender + {DIF} + diag(0 + Gender|id)", None),
    ("resp ~ btype + mode + (1|id)", "RSM"),
]


@pytest.mark.parametrize(("formula", "model"), MODELS)
def test_the_log_likelihood_and_the_derivatives(formula, model):
    fit = gi.irt(formula, gi.datasets.verbagg().iloc[5:], model)
    own, z = fit._sitting(None), np.linspace(-7, 7, 141)
    answers, cells = own.answers, own.items.take(own.answers.item)
    theta = (own.mean[0, :, None] + np.sqrt(own.covariance[0, 0, :, None]) * z)[own.population]
    eta = cells.offset[:, None] + cells.slopes[0, :, None] * theta[answers.person]
    log_prob = cells.family.at(answers.y[:, None], [eta, *cells.extras[:, :, None]]).log_prob
    joint = np.zeros(theta.shape) - z * z / 2 - logsumexp(-z * z / 2)
    np.add.at(joint, answers.person, log_prob)
    assert logsumexp(joint, 1).sum() == pytest.approx(fit.loglik, abs=1e-3)
    assert np.isnan(own.wide("this")[0]).sum() == 5

    def flat(s):
        channels = np.vstack([s.items.offset, s.items.extras, s.items.slopes])
        return np.concatenate([channels.ravel(), s.mean.ravel(), s.covariance.ravel()])

    estimate = fit._solution.estimate
    step = 1e-7 * np.random.default_rng(0).normal(size=estimate.x.size)
    moved = FittedSitting(replace(fit._solution, estimate=replace(estimate, x=estimate.x + step)))
    linear = np.concatenate([part @ step for part in fit._own_sitting.jacobians()])
    assert_allclose(flat(moved.sitting) - flat(own), linear, atol=1e-10)


def test_schools_widen_the_prior_and_testlets_are_refused():
    fit = gi.irt("resp ~ 0 + item + (1|school/id)", gi.datasets.simulated_schools())
    total = sum(matrix.iloc[0, 0] for matrix in fit.varcorr().values())
    assert_allclose(fit._sitting(None).covariance, total)
    fit = gi.irt("r2 ~ 0 + item + (1|id) + (1|id:situ)", gi.datasets.verbagg())
    with pytest.raises(gi.GlmmirtError, match=r"Q3 is not defined.*id:situ"):
        fit._sitting(None).require("Q3")
