"""A compiled model as plain data, and back.

Loading parses expressions again, but learns and identifies nothing: the levels, transforms and
constraints are the saved ones. So a file's estimates keep their meaning whatever a later release
would choose for the same data.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from typing import Any

import pandas as pd

from glmmirt.data.responses import Coding
from glmmirt.data.table import Column, Table
from glmmirt.errors import GlmmirtError
from glmmirt.formula.compiler import Compiled, person_copies, read_priors
from glmmirt.formula.design import Design
from glmmirt.formula.dimensions import Dimensions
from glmmirt.formula.identify import Hold
from glmmirt.formula.model import Model, name
from glmmirt.formula.parameters import Parameters
from glmmirt.formula.quantities import Quantities
from glmmirt.formula.request import Anchors, Request
from glmmirt.formula.response import Response
from glmmirt.formula.roles import Roles
from glmmirt.formula.sample import Sample
from glmmirt.formula.separation import Separation
from glmmirt.formula.syntax import Node, parse_expression
from glmmirt.formula.terms import Bar, Terms
from glmmirt.formula.variables import Variable, Vocabulary
from glmmirt.formula.withheld import Withheld, WithheldSample

Record = dict[str, Any]


def record(compiled: Compiled, columns: Iterable[str] | None) -> Record:
    """The model and, unless `columns` is None, its data with those further columns."""
    design, separation = compiled.design, compiled.separation
    vocabulary, roles, response = design.sample.vocabulary, design.roles, design.response
    nodes = [*design.nodes(), *design.model.variables, *filter(None, [roles.item])]
    return {
        "call": _call(compiled, arrays=columns is not None),
        "formula": _model(design.model),
        "item": roles.item and roles.item.value,
        "person": roles.person and _texts(roles.person),
        "link": design.family.link,
        "response": {
            "kinds": response.kinds,
            "kind_of_item": response.kind_of_item,
            "weights": response.weights,
            "codings": {key: asdict(coding) for key, coding in response.codings.items()},
        },
        "factors": sorted(vocabulary.factors),
        "variables": [
            {"expression": _text(node), **asdict(vocabulary.variables[node])}
            for node in dict.fromkeys(nodes)
            if node in vocabulary.variables
        ],
        "transforms": vocabulary.state,
        "learnt": design.learnt,
        "blocks": [{"transform": b.transform, "given": sorted(b.given)} for *_, b in design.blocks],
        "parameters": compiled.parameters.record(),
        "settled": {letter: sorted(items) for letter, items in compiled.names.settled.items()},
        "holds": [*map(asdict, compiled.holds)],
        "lost": [*map(asdict, compiled.lost)],
        "infinite": separation and separation.direction,
        "data": None if columns is None else _data(compiled, columns),
    }


def restored(saved: Record, withheld: Record) -> Compiled:
    """The model of a record. Without its data, `withheld` makes a `WithheldSample`."""
    request, model, data = _request(saved["call"]), _model_of(saved["formula"]), saved["data"]
    roles = Roles(
        saved["item"] and name(saved["item"]), saved["person"] and _nodes(saved["person"])
    )
    codings = saved["response"]["codings"]
    response = Response(
        model.response,
        tuple(saved["response"]["kinds"]),
        roles.item,
        saved["response"]["kind_of_item"],
        saved["response"]["weights"],
        not request.irt,
        request.success,
        request.categories,
        {key: Coding(**_with_tuples(codings[key])) for key in codings},
        request.anchors.categories if request.anchors else {},
    )
    variables = {
        parse_expression(own.pop("expression")): Variable(**_with_tuples(own))
        for own in saved["variables"]
    }
    vocabulary = Vocabulary(set(saved["factors"]), variables, saved["transforms"])
    absent: Any = Withheld()
    sample: Sample
    if data is None:
        sample, observed, fitted = WithheldSample(vocabulary, **withheld), absent, absent
        copies, separated = absent if request.by_person else None, absent
    else:
        sample = Sample(_table(data), data["used"], vocabulary, request.person_weights)
        observed, separated = response.read(sample), data["separated"]
        fitted = observed if separated is None else observed.ignoring(separated)
        copies = person_copies(request, roles, sample)

    link, learnt = saved["link"], saved["learnt"]
    design = Design(model, roles, response, link, sample, observed, request.density, learnt)
    design.blocks = [
        (term, columns, replace(block, transform=own["transform"], given=frozenset(own["given"])))
        for (term, columns, block), own in zip(design.blocks, saved["blocks"], strict=True)
    ]
    dimensions, parameters = Dimensions(design), Parameters(design, bounded=request.irt)
    parameters.restore(saved["parameters"])
    names = Quantities(dimensions, parameters)
    names.settled = {letter: set(items) for letter, items in saved["settled"].items()}
    return Compiled(
        request=request,
        design=design,
        dimensions=dimensions,
        parameters=parameters,
        observed=observed,
        fitted=fitted,
        copies=copies,
        names=names,
        priors=read_priors(request.by_name("priors"), names),
        holds=[Hold(**own) for own in saved["holds"]],
        separation=None if saved["infinite"] is None else Separation(separated, saved["infinite"]),
        lost=[Hold(**own) for own in saved["lost"]],
    )


def _with_tuples(fields: Record) -> Record:
    return {key: tuple(own) if isinstance(own, list) else own for key, own in fields.items()}


def _call(compiled: Compiled, arrays: bool) -> Record:
    """The arguments. Weights and offsets that were arrays are data, and kept only with those."""
    request, design = compiled.request, compiled.design
    call = vars(request) | {key: request.by_name(key) or None for key in ("fixed", "start")}
    call["priors"] = {key: _prior(key, own) for key, own in request.by_name("priors").items()}
    call["control"] = {
        key: own
        for key, own in request.by_name("control").items()
        if isinstance(own, str | int | float | None) or hasattr(own, "dtype")  # not a Generator
    } or None
    if request.anchors is not None:  # a fit's file must not give away the rest of the bank
        call["anchors"] = vars(request.anchors.among(design.response.kind_of_item))
    if hasattr(request.family, "items"):
        kinds = design.response.kinds
        call["family"] = {item: kinds[k] for item, k in design.response.kind_of_item.items()}
        call["link"] = design.family.link
    elif not isinstance(request.family, str | None):
        call |= {"family": design.family.kinds[0], "link": design.family.link}
    for key in ("weights", "offset"):
        if not isinstance(call[key], str | None):
            call[key] = (
                pd.Series(call[key]).to_numpy(float, na_value=float("nan")) if arrays else []
            )
    return call


def _prior(key: str, given: Any) -> Any:
    """Text, a name with arguments, or the name and arguments of one of SciPy's distributions."""
    if isinstance(given, str | tuple | list):
        return given
    from scipy import stats

    own = getattr(given, "dist", None)
    named = str(getattr(own, "name", ""))
    if own is None or type(own) is not type(getattr(stats, named, None)):
        raise GlmmirtError(
            f"The prior of '{key}' is not one of scipy.stats' own, so it cannot be saved as plain "
            "data. Save bank(), or pickle the fit."
        )
    return {"scipy": named, "args": given.args, "kwds": given.kwds}


def _prior_of(saved: Any) -> Any:
    if not isinstance(saved, dict):
        return saved
    from scipy import stats

    if not isinstance(own := getattr(stats, saved["scipy"]), stats.rv_continuous):
        raise ValueError(f"SciPy has no distribution '{saved['scipy']}'")
    return own(*saved["args"], **saved["kwds"])


def _request(call: Record) -> Request:
    call["priors"] = {key: _prior_of(own) for key, own in call["priors"].items()} or None
    if call.get("anchors"):
        call["anchors"] = Anchors(**call["anchors"])
    return Request(**call)


def _text(node: Node) -> str:
    """As it was typed, since R's spelling of a number keeps only 15 digits."""
    return node.text if node.kind == "name" else node.source[node.start : node.end] or node.text


def _texts(nodes: Iterable[Node]) -> list[str]:
    return [*map(_text, nodes)]


def _nodes(texts: Iterable[str]) -> tuple[Node, ...]:
    return tuple(map(parse_expression, texts))


def _model(model: Model) -> Record:
    """Term by term: in one text, the order of an interaction's variables could change."""
    return {
        "response": _text(model.response),
        "base": _terms(model.base),
        "traits": [(_texts(names), _terms(terms)) for names, terms in model.traits],
        "extras": {
            key: _terms(own) if isinstance(own, Terms) else _text(own)
            for key, own in model.extras.items()
        },
    }


def _model_of(saved: Record) -> Model:
    return Model(
        parse_expression(saved["response"]),
        _terms_of(saved["base"]),
        tuple((_nodes(names), _terms_of(terms)) for names, terms in saved["traits"]),
        {
            key: parse_expression(own) if isinstance(own, str) else _terms_of(own)
            for key, own in saved["extras"].items()
        },
    )


def _terms(terms: Terms) -> Record:
    return {
        "intercept": terms.intercept,
        "terms": [*map(_texts, terms.terms)],
        "offsets": _texts(terms.offsets),
        "random": [
            (_terms(bar.terms), _texts(bar.group), bar.diagonal, bar.split, _text(bar.node))
            for bar in terms.bars
        ],
    }


def _terms_of(saved: Record) -> Terms:
    # The parts of a term written with || share its node, by which they are joined again in print.
    written = {text: parse_expression(text) for *_, text in saved["random"]}
    bars = tuple(
        Bar(_terms_of(terms), _nodes(group), diagonal, split, written[text])
        for terms, group, diagonal, split, text in saved["random"]
    )
    return Terms(
        bool(saved["intercept"]), tuple(map(_nodes, saved["terms"])), _nodes(saved["offsets"]), bars
    )


def _data(compiled: Compiled, further: Iterable[str]) -> Record:
    """The columns that the model uses, and no others unless they are asked for."""
    design, request, table = compiled.design, compiled.request, compiled.design.sample.table
    roles = [*filter(None, [design.roles.item]), *(design.roles.person or ())]
    names = [*design.model.columns, *(column for node in roles for column in node.columns)]
    names += [*filter(None, [design.response.weights, request.by_person]), *further]
    return {
        "index": table.frame.index,
        "columns": {key: table[key] for key in names},
        "used": design.sample.rows,
        "separated": compiled.separation and compiled.separation.rows,
    }


def _table(data: Record) -> Table:
    columns: Mapping[str, Column] = data["columns"]
    own = {key: _series(c) for key, c in columns.items() if key not in ("(weights)", "(offset)")}
    table = Table(pd.DataFrame(own).set_axis(data["index"]))
    for key, column in columns.items():
        table[key] = column
    return table


def _series(column: Column) -> Any:
    if column.categorical:
        return pd.Categorical.from_codes(column.codes, column.values, column.ordered)
    if column.complete:
        return column.values.take(column.codes)
    return pd.array(column.values.to_numpy()).take(column.codes, allow_fill=True)
