"""The sign of a trait, which the likelihood leaves open: most of its slopes are made positive."""

from __future__ import annotations

import numpy as np

from glmmirt.estimators.objective import Objective
from glmmirt.estimators.optimizer import Position
from glmmirt.formula.pieces import Target


def oriented(objective: Objective, at: Position) -> Position:
    """The same fit, with each trait whose scale was fixed turned over if it points down."""
    compiled, parameters = objective.compiled, objective.parameters
    design, sample = compiled.design, compiled.design.sample
    for hold in compiled.holds:
        if hold.reason != "scale":
            continue
        # What stretches with the SD that was fixed also turns over with it.
        turned = np.zeros(parameters.size, bool)
        turned[[hold.parameter, *hold.partners]] = True
        theta = parameters.theta(at.x)
        if (theta[turned & (parameters.kinds == "slope")] > 0).all():
            continue
        balance = 0.0
        for target in (Target("slope", trait) for trait in design.traits):
            rows = sample.cells(n for piece in design.pieces(target) for n in piece.nodes).first
            slopes = design.form(target, sample, rows, {})(np.r_[0, theta * turned])
            balance += np.sign(slopes).sum() + 1e-6 * slopes.sum()
        if balance >= 0:
            continue
        sign = np.where(turned & np.isin(parameters.kinds, ("slope", "trait")), -1, 1)
        for *_, block in design.blocks:
            i, j = np.tril_indices(block.dims, -1)
            own = turned[block.index]
            sign[block.index[block.dims :]] = np.where(own[i] != own[j], -1, 1)
        x = at.x * sign[parameters.free]
        value, gradient = objective(x)
        if value > at.value - 1e-3:  # an anchor or a prior may already have chosen the sign
            at = Position(x, value, gradient)
    return at
