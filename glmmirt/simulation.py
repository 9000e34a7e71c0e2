"""Responses drawn from a model whose parameters are given, and not estimated."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.arrays import Array
from glmmirt.data.frames import as_frame
from glmmirt.data.labels import label
from glmmirt.data.reshape import to_long
from glmmirt.errors import GlmmirtError, listing
from glmmirt.estimators.estimate import Estimate
from glmmirt.estimators.paths import Path
from glmmirt.families.family import ORDINAL
from glmmirt.formula.compiler import Compiled, compile_model
from glmmirt.formula.model import Model, nodes_of, read_model
from glmmirt.formula.request import Request
from glmmirt.formula.terms import Terms
from glmmirt.measurement.answers import ROLES
from glmmirt.measurement.bank import ItemBank
from glmmirt.results import simulation
from glmmirt.results.rows import Rows
from glmmirt.results.solution import Solution
from glmmirt.seeds import generator

LARGEST_LOG_MEAN = 40  # of a count, which must fit into 64 bits
_STEP = re.compile(r"b([0-9]{1,2})(?:\[(.*)\])?", re.DOTALL)


def simulate(
    what: Any,
    data: Any = None,
    params: Mapping[str, Any] | None = None,
    *,
    persons: int | None = None,
    items: int | Sequence[Any] | None = None,
    model: str | Mapping[Any, str] | None = None,
    family: Any = None,
    link: str | None = None,
    categories: Sequence[Any] | None = None,
    weights: str | None = None,
    item: str | None = None,
    person: str | None = None,
    theta: Any = None,
    seed: Any = None,
) -> pd.DataFrame:
    """Draw responses from a formula and parameter values, or from a bank of items.

    Parameters
    ----------
    what : str, ItemBank or DataFrame
        A formula, read as `irt` reads it or, where there are no items, as `glmer` does. Or a bank,
        or a table in the layout of `Fit.item_params`, whose population supplies the abilities.
    data : DataFrame or path, optional
        For a formula: the design, with a row for each response to draw. It is never changed.
    params : mapping, optional
        For a formula: values under the names that `fixed=` takes. A sequence has a value for each
        item, in the data's order, and a row for each item stands for `b1`, `b2`, ... or `a1`,
        `a2`, ... SDs default to 1; correlations and a trait's intercept to 0.
    persons : int, optional
        In place of `data`: this many persons, in a column `id`, answer every item.
    items : int or list, optional
        With `persons`: the number of items, or their labels. By default, as many as `params` has.
    model, family, link, item, person : optional
        As in `irt`.
    categories : list, optional
        An ordinal response's values. By default 0, 1, ..., as far as `b1`, `b2`, ... reach.
    weights : str, optional
        A column with numbers of binomial trials. The response is then a proportion.
    theta : array, optional
        For a bank, in place of `persons`: each person's ability, or row of abilities.
    seed : int or numpy.random.Generator, optional

    Returns
    -------
    DataFrame
        Long data: the design, the response, and each trait's true value in `true_<trait>`.

    Examples
    --------
    >>> params = {"a": [1.0, 1.5, 2.0], "b": [-1.0, 0.0, 1.0]}
    >>> formula = "resp ~ 0 + item + (1 | id)"
    >>> data = simulate(formula, params=params, persons=200, model="2PL", seed=1)
    >>> data.shape, list(data)
    ((600, 4), ['id', 'item', 'resp', 'true_theta'])
    """
    arguments = dict(locals())

    def refuse(names: str, reason: str) -> None:
        if given := [f"{name}=" for name in names.split() if arguments[name] is not None]:
            raise GlmmirtError(f"{listing(given)} cannot go with {reason}.")

    rng = generator(seed)
    if not isinstance(what, str):
        refuse("data params items model categories weights item person", "a bank or item table")
        if theta is not None:
            refuse("persons", "theta=")
        if isinstance(what, ItemBank):
            refuse("family link", "a bank, which has its own")
            return _from_bank(what, persons, theta, rng)
        if not hasattr(what, "columns"):
            raise GlmmirtError(
                "simulate() takes a formula, an ItemBank or an item table. For a fit, use "
                "fit.simulate() or fit.bank()."
            )
        known = as_frame(what).attrs
        bank = ItemBank(what, link or known.get("link", "logit"), known.get("D", 1), family=family)
        return _from_bank(bank, persons, theta, rng)

    refuse("theta", "a formula. Put known abilities in the data, as a covariate")
    if not hasattr(params := {} if params is None else params, "items"):
        raise GlmmirtError("params must map names to values, as in {'b': [-1, 0, 1]}.")
    if data is None:
        frame = _crossed(persons, items, params)
    else:
        refuse("persons items", "data, which already lists the rows")
        frame = as_frame(data)
    item = item or ("item" if "item" in frame else None)
    request = Request(
        item is not None or model is not None,
        what,
        model=model,
        family=family,
        link=link,
        item=item,
        person=person,
        weights=weights,
        categories=categories,
        fixed=params,
    )
    return _from_formula(request, frame, rng)


def _count(value: Any, name: str) -> int:
    if not isinstance(value, int | np.integer) or value < 1:
        raise GlmmirtError(f"{name}= must be a whole number of at least 1, not {value!r}.")
    return int(value)


def _is_sequence(value: Any) -> bool:
    return pd.api.types.is_list_like(value) and not hasattr(value, "items")


def _crossed(persons: Any, items: Any, params: Mapping[str, Any]) -> pd.DataFrame:
    """A row for each person and item."""
    ids = np.arange(1, _count(persons, "persons") + 1)
    if items is None:
        each = [value for value in params.values() if pd.api.types.is_list_like(value)]
        items = next((len(v) if _is_sequence(v) else list(v.keys()) for v in each), None)
    if not pd.api.types.is_list_like(items):
        count = _count(items, "items")
        items = [f"q{k:0{len(str(count))}}" for k in range(1, count + 1)]
    labels = pd.Index(list(items))
    if not len(labels) or not labels.is_unique or labels.hasnans:
        raise GlmmirtError("items= must list one or more labels, all different.")
    item = pd.Categorical.from_codes(np.tile(np.arange(len(labels)), ids.size), labels)
    return pd.DataFrame({"id": ids.repeat(len(labels)), "item": item})


def _spelt_out(params: Mapping[str, Any], items: list[str]) -> dict[str, Any]:
    """Sequences as mappings from item. A missing value, such as an unused b3, is left out."""
    found = {}
    for key, value in params.items():
        if not _is_sequence(value):
            found[key] = value
            continue
        table = pd.DataFrame(list(value))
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


def _from_formula(request: Request, frame: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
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


def _from_bank(bank: ItemBank, persons: Any, theta: Any, rng: np.random.Generator) -> pd.DataFrame:
    if theta is None:
        theta = bank._draw_abilities(_count(persons, "persons"), rng)
    abilities, items = bank._own.abilities(theta)[0], bank._own.items
    drawn = items.family.draw(items.channels(abilities), rng)
    answers = {}
    for name, ordinal, y in zip(bank.items, items.ordinal, drawn, strict=True):
        # A fit's bank scores answers in the coding of that fit's data.
        coding = bank._own.labels.codings.get("ordered" if ordinal else "binary")
        numeric = coding is not None and all(text.isdecimal() for text in coding.labels)
        answers[name] = np.array(coding.labels, int if numeric else object)[y] if coding else y
    long = to_long(pd.DataFrame(answers).set_axis(range(len(bank)), axis=1))
    long["item"] = long["item"].cat.rename_categories(list(bank.items))
    traits = bank.traits if len(bank.traits) > 1 else ["theta"]
    true = {f"true_{t}": own.repeat(len(bank)) for t, own in zip(traits, abilities, strict=True)}
    return long.rename(columns={role: bank._own.labels.column(role) for role in ROLES}).assign(
        **true
    )
