"""Starting values: each predictor fitted by least squares to a rough value in each cell."""

from __future__ import annotations

import numpy as np
from scipy import linalg

from glmmirt.arrays import Array, Matrix, gram, scale_rows
from glmmirt.estimators.optimizer import square_root
from glmmirt.families.links import LINKS
from glmmirt.formula.compiler import Compiled
from glmmirt.formula.identify import is_discrete
from glmmirt.formula.parameters import CONSTANT
from glmmirt.formula.pieces import BASE, Target
from glmmirt.formula.separation import base_cells

ASYMPTOTE_STARTS = {"lower": 0.1, "upper": 0.95}
MOST_ROWS = 300_000  # enough for a rough proportion in each cell


def starting_values(compiled: Compiled) -> Array:
    """A point x from which to search. It depends on the data, but not on the order of rows,
    unless they are so many that a part of them serves."""
    design, parameters = compiled.design, compiled.parameters
    theta = np.zeros(parameters.size)
    spread = 1.0 if design.family.link == "logit" else 0.6
    for term, _, block in design.blocks:
        narrow = (
            1.0
            if term.side == "person" and len(design.blocks) == 1
            else 0.8
            if term.additive
            else 0.3
        )
        theta[block.index[: block.dims]] = (
            narrow * spread / parameters.scale[block.index[: block.dims]]
        )
    for k, trait in enumerate(design.traits):
        # Traits that start alike would stay alike, so later ones start weaker, and uneven.
        theta += _constant(compiled, Target("slope", trait), spread, uneven=k > 0)
    for channel, (key, value) in enumerate(ASYMPTOTE_STARTS.items(), 1):
        logit = np.log(value / (1 - value))
        theta += _constant(compiled, Target(key), logit if channel in design.logistic else value)
    theta += _locations(compiled)

    x = theta[parameters.free]
    given = compiled.request.by_name("start")
    column = {k: n for n, k in enumerate(parameters.free.tolist())}
    for key in sorted(given, key=lambda key: key.startswith("b")):  # b depends on a
        for equation in map(parameters.reduce, compiled.names[key].equations(given[key])):
            constant = equation.pop(CONSTANT, 0.0)
            if equation:
                pivot = max(equation, key=lambda k: (parameters.kinds[k] != "slope", k))
                gap = constant + sum(value * x[column[k]] for k, value in equation.items())
                x[column[pivot]] -= gap / equation[pivot]
    return np.clip(x, parameters.lower[parameters.free], parameters.upper[parameters.free])


def _least_squares(columns: Matrix, wanted: Array, weights: Array) -> Array:
    used = np.unique(columns.indices)
    theta, weighted = np.zeros(columns.shape[1]), scale_rows(columns[:, used], np.sqrt(weights))
    if used.size:
        normal = gram(weighted)
        root = square_root(normal + 1e-9 * np.diag(np.diag(normal)))
        theta[used] = linalg.cho_solve((root, True), weighted.T @ (wanted * np.sqrt(weights)))
    return theta


def _constant(compiled: Compiled, target: Target, value: float, uneven: bool = False) -> Array:
    """The coefficients that make a predictor about `value` everywhere."""
    design, sample = compiled.design, compiled.design.sample
    pieces = design.pieces(target)
    if not pieces:
        return np.zeros(compiled.parameters.size)
    skip = [piece for piece in pieces if not is_discrete(piece, sample)]
    skip = skip if len(skip) < len(pieces) else []
    rows = sample.cells(node for piece in pieces if piece not in skip for node in piece.nodes).first
    form = design.form(target, sample, rows, {}, skip).matrix(1 + compiled.parameters.size)
    free = form[:, 1:] * ~compiled.parameters.zero
    wanted = value - form[:, [0]].toarray()[:, 0]
    if uneven:
        wanted = wanted * np.random.default_rng(
            len(target.trait) + sum(map(ord, target.trait))
        ).uniform(0.3, 0.9, rows.size)
    return _least_squares(free.tocsr(), wanted, np.ones(rows.size))


def _locations(compiled: Compiled) -> Array:
    """The thresholds and the base's coefficients, from marginal proportions."""
    design, observed, family = compiled.design, compiled.fitted, compiled.design.family
    theta = np.zeros(compiled.parameters.size)
    cells, columns = base_cells(design)
    rows = slice(None, None, 1 + 2 * (observed.y.size // (2 * max(MOST_ROWS, 100 * cells.count))))
    cell, y = cells.index[rows], observed.y[rows]
    weights = np.ones(y.size) if observed.weights is None else observed.weights[rows]
    weights = weights if compiled.copies is None else weights * compiled.copies[rows]
    count, total = (
        np.bincount(cell, weights, cells.count),
        np.bincount(cell, weights * y, cells.count),
    )
    offset = np.zeros(cells.count)
    if BASE in design.offsets:
        given = design.form(BASE, design.sample, np.arange(observed.y.size)[rows], {}, design.start)
        offset = np.bincount(cell, weights * given.value.sum(1), cells.count) / (count + 1e-9)
    wider = 1.2 if design.terms else 1.0  # averaging over effects flattens a curve

    if family.counts:
        wanted = np.log((total + 0.5) / (count + 0.5))
    else:
        low, high, centre = np.zeros(cells.count), np.ones(cells.count), np.zeros(cells.count)
        if design.thresholds is not None:
            sets = design.thresholds.set_of(design.sample, cells.first)
            low, high, centre = (column[sets] for column in _thresholds(compiled, theta, wider))
        p = (total - low * count + (high - low) / 2) / (count + 1) / (high - low)
        if family.asymptotes and "lower" in design.model.extras:
            p = np.clip((p - 0.1) / 0.9, 0.02, None)
        wanted = wider * LINKS[family.link].quantile(np.clip(p, 1e-4, 1 - 1e-4)) - centre
    return theta + _least_squares(columns.tocsr(), wanted - offset, np.sqrt(count + 1e-3))


def _thresholds(compiled: Compiled, theta: Array, wider: float) -> Array:
    """Fill in the thresholds. For each set, return its lowest and highest category, and the part
    of its mean response's quantile that the thresholds already account for."""
    thresholds, quantile = compiled.design.thresholds, LINKS[compiled.design.family.link].quantile
    assert thresholds is not None
    found = np.tile([[0.0], [1.0], [0.0]], len(thresholds.members))
    for s, (members, counts) in enumerate(zip(thresholds.members, thresholds.counts, strict=True)):
        if members.size:
            used = np.flatnonzero(counts)
            share = counts[used] / counts.sum()
            tau = wider * quantile(np.cumsum(share)[:-1])
            if thresholds.kinds[s] == "adjacent":
                tau = -np.diff(np.log(share)) / np.diff(used) + tau / 3
            mean = wider * quantile((share @ used - used[0]) / (used[-1] - used[0]))
            centred = compiled.parameters.held.get(members[-1]) in ("sum", "equal")
            theta[members] = tau - tau.mean() * centred
            found[:, s] = used[0], used[-1], mean + tau.mean() * centred
    return found
