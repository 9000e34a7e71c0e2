"""Fitting with a trait's covariates centred, when they lie far from 0, as a year does.

With the trait's intercept at 0, each step in gamma moves the whole population, and every item's
intercept must follow by slope * gamma * 2000: a curved valley that no search follows quickly. So
the intercept is tied to -mean(x) gamma during the fit, and the items absorb it afterwards, which
gives exactly the same model.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from glmmirt.arrays import Array, Matrix, dense, gram
from glmmirt.estimators.estimate import Estimate
from glmmirt.formula.compiler import Compiled
from glmmirt.formula.identify import Hold
from glmmirt.formula.parameters import CONSTANT, Parameters
from glmmirt.formula.pieces import BASE, Target

FAR = 0.7  # mean^2 / mean square, which puts the mean 1.5 SDs from 0


@dataclass(frozen=True)
class Centre:
    """A trait's intercept that is held at 0, and the moments of the trait's columns."""

    trait: str
    hold: Hold
    means: Array  # on theta
    spread: Array  # variance / mean square; 1 for other parameters


def centres(compiled: Compiled) -> list[Centre]:
    """The traits that need centring, and can have it."""
    design, parameters, found = compiled.design, compiled.parameters, []
    in_priors = {k - 1 for prior in compiled.priors for k in prior.top.indices}
    for hold in compiled.holds:
        absorbed = (parameters.kinds[hold.partners] == "base").all()
        if hold.reason != "location" or not absorbed or in_priors.intersection(hold.partners):
            continue
        for trait in design.traits:
            pieces = design.pieces(Target("trait", trait))
            if (
                len(pieces) > 1
                and design.start[pieces[0]] == hold.parameter
                and not pieces[0].parts
            ):
                rows = np.arange(0, design.sample.size, 1 + design.sample.size // 20_000)
                x = design.form(Target("trait", trait), design.sample, rows, {}, pieces[:1])
                x = x.matrix(1 + parameters.size)[:, 1:]
                means, squares = x.mean(0), (x * x).mean(0)
                if (means**2 > FAR * squares).any():
                    spread = np.maximum(1 - means**2 / np.maximum(squares, 1e-300), 1e-16)
                    found.append(Centre(trait, hold, means, spread))
    return found


def centred(compiled: Compiled, found: list[Centre]) -> Compiled:
    """The model with the same free parameters, but each of these traits' means at 0."""
    old, new = compiled.parameters, Parameters(compiled.design, compiled.request.irt)
    base, ties = old.theta(np.zeros(old.free.size)), {c.hold.parameter: c.means for c in found}
    solved = old.matrix.tolil()
    for k, reason in old.held.items():
        if k not in ties:
            others = zip(old.free[solved.rows[k]].tolist(), solved.data[k], strict=True)
            new.define(k, {CONSTANT: base[k], **dict(others)}, reason)
    for k, means in ties.items():
        new.define(k, {j: -means[j] for j in np.flatnonzero(means).tolist()}, "location")
    new.scale, new.anchored_slope = old.scale, old.anchored_slope
    for centre in found:
        new.scale = new.scale * np.sqrt(centre.spread)
    return replace(compiled, parameters=new)


def uncentred(compiled: Compiled, found: list[Centre], estimate: Estimate) -> Estimate:
    """The estimate of the centred model as one of `compiled`."""
    design, parameters, sample = compiled.design, compiled.parameters, compiled.design.sample
    x, phi = estimate.x.copy(), np.r_[1, parameters.theta(estimate.x)]
    jacobian = np.eye(x.size)
    for centre in found:
        slope = Target("slope", centre.trait)
        pieces = [*design.pieces(BASE), *design.pieces(slope)]
        rows = sample.cells(node for piece in pieces for node in piece.nodes).first
        if compiled.separation is not None:
            rows = rows[~compiled.separation.rows[rows]]

        def in_x(form: Matrix) -> Matrix:
            return form[:, 1:] @ parameters.matrix

        own = np.searchsorted(
            parameters.free, np.intersect1d(centre.hold.partners, parameters.free)
        )
        intercepts = in_x(design.form(BASE, sample, rows, {}).matrix(phi.size))[:, own]
        slopes = design.form(slope, sample, rows, {}).matrix(phi.size)
        absorb = np.linalg.solve(gram(intercepts), dense(intercepts.T @ slopes))
        mean, of_mean = -centre.means @ phi[1:], -centre.means @ parameters.matrix
        x[own] += absorb @ phi * mean
        jacobian[own] += in_x(absorb) * mean + np.outer(absorb @ phi, of_mean)
    return replace(estimate, x=x, covariance=jacobian @ estimate.covariance @ jacobian.T)
