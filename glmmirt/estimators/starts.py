"""Starting values: each predictor fitted by least squares to a rough value in each cell."""

from __future__ import annotations

import numpy as np
from scipy import sparse, special
from scipy.sparse.linalg import spsolve

from glmmirt.arrays import Array, Matrix, scale_rows
from glmmirt.estimators.closed_forms import statistics
from glmmirt.families.links import LINKS
from glmmirt.formula.compiler import Compiled
from glmmirt.formula.identify import is_discrete
from glmmirt.formula.parameters import CONSTANT, Parameters
from glmmirt.formula.pieces import BASE, Target
from glmmirt.formula.sample import Partition
from glmmirt.formula.separation import base_cells

ASYMPTOTE_STARTS = {"lower": 0.1, "upper": 0.95}
WIDER = 1.2  # averaging over effects flattens a curve by about this much
MOST_ROWS = 300_000  # enough for a rough proportion in each cell
ROWS_AN_ITEM = 3000  # enough for a rough slope


def starting_values(compiled: Compiled) -> Array:
    """A point x from which to search. It depends on the data, but not on the order of rows,
    unless they are so many that a part of them serves."""
    design, parameters = compiled.design, compiled.parameters
    theta = np.zeros(parameters.size)
    spread = 1.0 if design.family.link == "logit" else 0.6
    for term, _, block in design.blocks:
        sds = block.index[: block.dims]
        width = 1.0 if term.side == "person" else 0.6 if term.additive else 0.3
        theta[sds] = width * spread / parameters.scale[sds]
    rng = np.random.default_rng(0)
    for k, trait in enumerate(design.traits):
        # Traits that start alike would stay alike, so later ones start weaker, and uneven.
        slope = spread * parameters.anchored_slope
        theta += _constant(compiled, Target("slope", trait), slope, rng if k else None)
    _vary_slopes(compiled, theta)
    for channel, (key, value) in enumerate(ASYMPTOTE_STARTS.items(), 1):
        own = special.logit(value) if channel in design.logistic else value
        theta += _constant(compiled, Target(key), own)

    cells, columns = base_cells(design)
    _crossed_spreads(compiled, cells, theta)
    wanted, weights = _rough_base(compiled, cells, theta)
    x = _locate(compiled, theta[parameters.free], cells, columns, wanted, weights)
    given = compiled.request.by_name("start")
    for key in sorted(given, key=lambda key: key.startswith("b")):  # b depends on a
        for equation in compiled.names[key].equations(given[key]):
            _satisfy(x, parameters.reduce(equation), parameters)
    return np.clip(x, parameters.lower[parameters.free], parameters.upper[parameters.free])


def _vary_slopes(compiled: Compiled, theta: Array) -> None:
    """Where binary items of one trait have a slope each, make those differ as their closed forms
    do. They stay positive, so that the data, and not a noisy correlation, turn an item over."""
    design, item = compiled.design, compiled.design.roles.item
    pieces = [piece for piece in design.start if piece.target.kind == "slope"]
    plain = design.family.kinds == ("binomial",) and len(compiled.dimensions.all) == 1
    if not plain or len(pieces) != 1 or pieces[0].nodes != [item] or not pieces[0].spans_constant:
        return
    assert item is not None
    assert design.roles.person is not None
    persons = design.sample.units(design.roles.person)
    share = min(MOST_ROWS, ROWS_AN_ITEM * len(pieces[0].names)) / design.sample.size
    rows = slice(None) if share >= 1 else np.flatnonzero(persons.index < share * persons.count)
    a = np.maximum(statistics(compiled, rows).slopes(design.family.asymptotes), 0.1)
    level = design.sample.values(item).codes[design.sample.units((item,)).first]
    theta[design.start[pieces[0]] + level] *= np.clip(a / np.median(a), 0.5, 2)


def _crossed_spreads(compiled: Compiled, cells: Partition, theta: Array) -> None:
    """Start the SD of random items with many binary answers each at that of their proportions, on
    the scale of the link and beyond what the fixed effects explain."""
    design, observed = compiled.design, compiled.fitted
    if design.family.kinds != ("binomial",) or design.model.extras or observed.weights is not None:
        return
    for term, _, block in design.blocks:
        units = design.sample.units(term.group)
        plain = term.side == "crossed" and term.additive and term.columns == ["(Intercept)"]
        if plain and observed.y.size > 100 * max(units.count, cells.count):
            expected = np.bincount(cells.index, observed.y) / np.bincount(cells.index)
            count, quantile = np.bincount(units.index), LINKS[design.family.link].quantile
            own, explained = (
                quantile((np.bincount(units.index, values) + 0.5) / (count + 1))
                for values in (observed.y, expected[cells.index])
            )
            spread = np.sqrt(np.cov(own - explained, aweights=count, ddof=0))
            theta[block.index[0]] = max(WIDER * spread, 0.2)


def _satisfy(x: Array, equation: dict[int, float], parameters: Parameters) -> None:
    """Move one free parameter so that the equation holds."""
    gap = equation.pop(CONSTANT, 0.0)
    if equation:
        at = dict(zip(equation, np.searchsorted(parameters.free, list(equation)), strict=True))
        pivot = parameters.pivot(equation)
        x[at[pivot]] -= (gap + sum(v * x[at[k]] for k, v in equation.items())) / equation[pivot]


def least_squares(columns: Matrix, wanted: Array, weights: Array) -> Array:
    """The coefficients; 0 for empty columns."""
    found, used = np.zeros(columns.shape[1]), np.unique(columns.indices[columns.data != 0])
    if used.size:
        weighted = scale_rows(columns[:, used], np.sqrt(weights))
        normal = sparse.csc_array(weighted.T @ weighted)
        normal.setdiag(normal.diagonal() * (1 + 1e-9))
        found[used] = spsolve(normal, weighted.T @ (wanted * np.sqrt(weights)))
    return found


def _constant(
    compiled: Compiled, target: Target, value: float, uneven: np.random.Generator | None = None
) -> Array:
    """The coefficients that make a predictor about `value` everywhere."""
    design, sample, parameters = compiled.design, compiled.design.sample, compiled.parameters
    pieces = design.pieces(target)
    if not pieces:
        return np.zeros(parameters.size)
    skip = [piece for piece in pieces if not is_discrete(piece, sample)]
    skip = skip if len(skip) < len(pieces) else []
    rows = sample.cells(node for piece in pieces if piece not in skip for node in piece.nodes).first
    form = design.form(target, sample, rows, {}, skip)
    wanted = value * (1 if uneven is None else uneven.uniform(0.3, 0.9, rows.size))
    columns = form.matrix(1 + parameters.size)[:, 1:]
    columns.data[parameters.zero[columns.indices]] = 0
    offsets = (form.value * (form.index == 0)).sum(1)
    return least_squares(columns, wanted - offsets, np.ones(rows.size))


def _locate(
    compiled: Compiled, x: Array, cells: Partition, columns: Matrix, wanted: Array, weights: Array
) -> Array:
    """Fit the base's coefficients and, where anchors have freed them, the traits' intercepts."""
    design, parameters = compiled.design, compiled.parameters
    theta = parameters.theta(x)
    for trait in design.traits:
        for piece in design.pieces(Target("trait", trait)):
            if not piece.parts and (k := design.start[piece]) in parameters.free:
                slope = design.form(Target("slope", trait), design.sample, cells.first, {})
                at = np.arange(cells.count), np.full(cells.count, k)
                columns = columns + sparse.csr_array((slope(np.r_[1, theta]), at), columns.shape)
    free = (columns @ parameters.matrix).tocsr()
    free.data[~np.isin(parameters.kinds[parameters.free], ("base", "trait"))[free.indices]] = 0
    return x + least_squares(free, wanted - columns @ theta, weights)


def _rough_base(compiled: Compiled, cells: Partition, theta: Array) -> tuple[Array, Array]:
    """Each cell's predictor from its mean response, and a weight. Fills in the thresholds."""
    design, observed, family = compiled.design, compiled.fitted, compiled.design.family
    rows = slice(None, None, 1 + 2 * (observed.y.size // (2 * max(MOST_ROWS, 100 * cells.count))))
    cell, y = cells.index[rows], observed.y[rows]
    weights = np.ones(y.size) if observed.weights is None else observed.weights[rows]
    weights = weights if compiled.copies is None else weights * compiled.copies[rows]
    count, total = (np.bincount(cell, weights * values, cells.count) for values in (1, y))

    if family.counts:
        wanted = np.log((total + 0.5) / (count + 0.5))
    else:
        wider = WIDER if design.terms else 1.0
        low, high, centre = np.zeros(cells.count), np.ones(cells.count), np.zeros(cells.count)
        if design.thresholds is not None:
            sets = design.thresholds.set_of(design.sample, cells.first)
            low, high, centre = _thresholds(compiled, theta, wider)[:, sets]
        p = (total - low * count + (high - low) / 2) / (count + 1) / (high - low)
        if "lower" in design.model.extras:
            p = np.maximum((p - ASYMPTOTE_STARTS["lower"]) / (1 - ASYMPTOTE_STARTS["lower"]), 0.02)
        wanted = wider * LINKS[family.link].quantile(np.clip(p, 1e-4, 1 - 1e-4)) - centre
    if BASE in design.offsets:
        given = design.form(BASE, design.sample, np.arange(observed.y.size)[rows], {}, design.start)
        wanted -= np.bincount(cell, weights * given.value.sum(1), cells.count) / (count + 1e-9)
    return wanted, np.sqrt(count + 1e-3)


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
            centred = members[-1] in compiled.parameters.held
            theta[members] = tau - tau.mean() * centred
            found[:, s] = used[0], used[-1], mean + tau.mean() * centred
    return found
