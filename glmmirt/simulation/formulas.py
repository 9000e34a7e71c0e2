"""Responses from a formula and parameter values.

The model is compiled as for a fit, with every parameter fixed. The compiler needs a response, so
it gets a placeholder that has each item's categories; the draws then replace that.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from glmmirt.arrays import Array
from glmmirt.data.labels import label
from glmmirt.errors import GlmmirtError, listing
from glmmirt.estimators.estimate import Estimate
from glmmirt.estimators.paths import Path
from glmmirt.families.family import ORDINAL
from glmmirt.formula.compiler import Compiled, compile_model
from glmmirt.formula.model import Model, nodes_of, read_model
from glmmirt.formula.request import Request
from glmmirt.formula.terms import Terms
from glmmirt.results import simulation
from glmmirt.results.rows import Rows
from glmmirt.results.solution import Solution

LARGEST_LOG_MEAN = 40  # of a count, which must fit into 64 bits
_STEP = re.compile(r"b([0-9]{1,2})(?:\[(.*)\])?", re.DOTALL)


def from_formula(request: Request, frame: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """The design, with a response drawn at the values in `request.fixed`."""
    model, index, frame = read_model(request.formula), frame.index, frame.reset_index(drop=True)
    if model.response.kind != "name":
        raise model.response.error(
            "The response must be a name for the new column. Give numbers of trials in weights=."
        )
    codes, items = np.zeros(len(frame), np.intp), []
    if request.item in frame:
        codes, distinct = pd.factorize(frame[request.item])
        items = [label(value) for value in distinct.tolist()]
    request = replace(request, fixed=_spelt_out(request.fixed or {}, items))
    request, filled = _with_placeholder(request, model, frame, codes, items)
    trials = request.weights
    if trials is None:  # with weights, the compiler accepts a design too small to estimate
        request = replace(request, weights=np.ones(len(frame)))
    defaults = _defaults(compile_model(request, filled))
    compiled = compile_model(replace(request, fixed=request.by_name("fixed") | defaults), filled)

    rows = _population(compiled, rng)
    _require_distribution(rows)
    y = simulation.simulate(rows, 1, rng).squeeze("columns").to_numpy()
    if trials is not None and compiled.observed.trials is not None:
        y = y / np.maximum(compiled.observed.trials, 1)
    columns, dimensions = {model.response.value: y}, compiled.dimensions
    for d, dimension in enumerate(dimensions.all):
        form = dimensions.theta(d, rows.sample, np.arange(y.size), rows.given, dimensions.along)
        columns[f"true_{dimension.name}"] = form(rows.phi)
    labelled = {name: rows.labelled(values) for name, values in columns.items()}
    return frame.assign(**labelled).set_axis(index)


def _spelt_out(params: Mapping[str, Any], items: list[str]) -> dict[str, Any]:
    """Lists as mappings from item. A missing value, such as an unused b3, is left out."""
    found = {}
    for key, value in params.items():
        if not isinstance(value, list):
            found[key] = value
            continue
        table = pd.DataFrame(
            [dict(enumerate(row if is_list_like(row) else [row])) for row in value]
        )
        if len(table) != len(items):
            raise GlmmirtError(f"'{key}' has {len(table)} values, for {len(items)} items.")
        for k, (_, column) in enumerate(table.set_axis(items).items(), 1):
            found[f"{key}{k}" if table.shape[1] > 1 else key] = column.dropna().to_dict()
    return found


def _with_placeholder(
    request: Request, model: Model, frame: pd.DataFrame, codes: Array, items: list[str]
) -> tuple[Request, pd.DataFrame]:
    """The design with a response that runs through each item's categories, for the compiler."""
    ordinal = np.isin(request.families(items or [""])[0], ORDINAL)
    steps = np.zeros(ordinal.size, np.intp)
    position = {text: k for k, text in enumerate(items)}
    for found in filter(None, map(_STEP.fullmatch, request.by_name("fixed"))):
        own = position.get(found[2], slice(None))
        steps[own] = np.maximum(steps[own], int(found[1]))
    categories = list(range(steps.max() + 1)) if request.categories is None else request.categories
    if not is_list_like(categories):
        raise GlmmirtError(f"categories= must list the responses, not be {categories!r}.")
    if ordinal.any() and len(categories) < 2:
        raise GlmmirtError("Ordinal items need b1, b2, ... in params, or their categories=.")
    counts = np.where(ordinal, np.where(steps, steps + 1, len(categories)), 2)
    counts = np.minimum(counts, max(len(categories), 2))

    thresholds = model.extras.get("threshold")
    nodes = nodes_of(thresholds) if isinstance(thresholds, Terms) else []
    sets = [frame[name] for node in nodes for name in node.columns if name in frame]
    turn = frame.groupby([codes, *sets], observed=True, dropna=False).cumcount().to_numpy()
    y = (turn + codes) % counts[codes]
    if ordinal.any():
        values = np.array([0, 1, *categories], object)
        y = pd.Series(values[y + 2 * ordinal[codes]]).infer_objects().to_numpy()
        request = replace(request, categories=categories)
    return request, frame.assign(**{model.response.value: y})


def _defaults(compiled: Compiled) -> dict[str, float]:
    """Values for the parameters that were not given, if all of them have a default."""
    parameters, found, absent = compiled.parameters, {}, []
    # What the compiler held, to identify the model, was not given either.
    held = [hold.parameter for hold in [*compiled.holds, *compiled.lost]]
    optional = {hold.parameter for hold in compiled.holds if hold.reason in ("location", "aliased")}
    intercepts = {f"{trait}~(Intercept)" for trait in compiled.design.traits}
    if compiled.design.thresholds is not None and not compiled.request.irt:
        intercepts.add("(Intercept)")  # the thresholds take its place, as in `glmer`
    for k in sorted({*parameters.free, *held}):
        name, kind = parameters.names[k], parameters.kinds[k]
        if kind in ("sd", "cor") or name in intercepts:
            found[name] = float(kind == "sd")
        elif k not in optional:
            absent.append(name)
    if absent:
        hint = " Items take a, b, c and d too." * compiled.request.irt
        raise GlmmirtError(f"params has no value for {listing(absent, 12)}.{hint}")
    return found


def _population(compiled: Compiled, rng: np.random.Generator) -> Rows:
    """The rows of a model without free parameters, given a draw of all its random effects."""
    none = np.zeros(0)
    estimate = Estimate(none, np.nan, none, none, none, 0, Path("laplace"), "", 0, True)
    rows = Rows.own(Solution(replace(compiled, separation=None), estimate), [])
    return simulation.with_fresh_effects(rows, rng)


def _require_distribution(rows: Rows) -> None:
    design = rows.solution.compiled.design
    x, family = rows.channels(), design.family
    valid = np.isfinite(x[0]).all() and not (family.counts and x[0].max() > LARGEST_LOG_MEAN)
    if valid and family.extras:
        first = rows.sample.cells(design.nodes()).first
        with np.errstate(all="ignore"):
            valid = np.allclose(family.probabilities([c[first] for c in x]).sum(0), 1)
    if not valid or (family.asymptotes and (x[1] >= x[2]).any()):
        raise GlmmirtError(
            "These values make no distribution. Keep thresholds in order, c below d, "
            "correlations consistent, and mean counts finite."
        )
