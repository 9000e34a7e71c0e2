"""From a request and data to everything that an estimator needs."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glmmirt.arrays import Array
from glmmirt.data import responses
from glmmirt.data.frames import as_frame
from glmmirt.data.table import Table
from glmmirt.errors import GlmmirtError, listing
from glmmirt.families.family import ORDINAL
from glmmirt.formula import constraints
from glmmirt.formula.design import Design
from glmmirt.formula.dimensions import Dimensions
from glmmirt.formula.identify import Hold, identify
from glmmirt.formula.model import ASYMPTOTES, Model, name, read_model
from glmmirt.formula.parameters import Parameters
from glmmirt.formula.priors import Prior, distribution
from glmmirt.formula.quantities import Quantities, Quantity
from glmmirt.formula.request import Request
from glmmirt.formula.response import Observed, Response
from glmmirt.formula.roles import Roles, find_roles
from glmmirt.formula.sample import Sample, Vocabulary, group_name
from glmmirt.formula.separation import Separation, find_separation
from glmmirt.formula.shorthand import rewrite

# How far the logarithm of a latent density strays from the normal's: a weak normal prior, which
# keeps the weights of empty bins finite.
DENSITY_PRIOR_SD = {"histogram": 2.0, "smooth": 5.0}


@dataclass(frozen=True)
class Compiled:
    """A model that is identified, with its data."""

    request: Request
    design: Design
    dimensions: Dimensions
    parameters: Parameters
    observed: Observed  # as the data have it
    fitted: Observed  # with no weight on separated rows
    copies: Array | None  # each row's person weight
    names: Quantities
    priors: list[Prior]
    holds: list[Hold]
    separation: Separation | None
    lost: list[Hold]  # what only the separated rows would have told


def open_table(
    data: Any, model: Model, request: Request, extra: dict[str, Any] | None = None
) -> Table:
    """The data, with the codes for no answer taken out of the response."""
    table = Table(as_frame(data), extra)
    for column in model.response.columns:
        if column in table:
            table[column] = responses.blank(table[column], request.missing)
    return table


def compile_model(request: Request, data: Any) -> Compiled:
    """Read the formula and the data, and identify the model."""
    model = read_model(request.formula)
    if request.model is not None and model.traits:
        raise model.trait_nodes[0].error(
            "model= is shorthand for a trait's formula, and this one is written out. Drop either."
        )
    given = {key: getattr(request, key) for key in ("weights", "offset")}
    columns = {k: v if isinstance(v, str) else f"({k})" for k, v in given.items() if v is not None}
    if "offset" in columns:
        offsets = (*model.base.offsets, name(columns["offset"]))
        model = replace(model, base=replace(model.base, offsets=offsets))
    arrays = {column: given[key] for key, column in columns.items() if column == f"({key})"}
    table = open_table(data, model, request, arrays)
    sample, roles = _sample(request, model, table, columns.get("weights"))

    items = ("",)
    if roles.item is not None and (request.irt or hasattr(request.family, "items")):
        items = sample.variable(roles.item).levels or items  # type: ignore[assignment]
    kinds, link = request.families(items)
    if request.irt and not model.traits:
        model = rewrite(model, set(request.models(items)), roles, sample)
    _check_extras(model, set(kinds))
    distinct = tuple(dict.fromkeys(kinds))
    response = Response(
        model.response,
        distinct,
        roles.item,
        {item: distinct.index(kind) for item, kind in zip(items, kinds, strict=True)},
        columns.get("weights"),
        not request.irt,
        request.success,
        request.categories,
    )
    observed = response.read(sample)
    if observed.y.min() == observed.y.max() and observed.constant is None:
        raise GlmmirtError(
            f"'{model.response.text}' is the same in every row: nothing can be fitted."
        )
    design = Design(model, roles, response, link, sample, observed, request.density)
    return _identified(request, design, observed, items)


def _sample(
    request: Request, model: Model, table: Table, weights: str | None
) -> tuple[Sample, Roles]:
    """The complete rows, and the roles of their columns."""
    for node in model.trait_nodes:
        if node.value in table:
            raise node.error(f"The data have a column '{node.value}'. Give the trait another name.")
    for node in (part for node in [model.response, *model.variables] for part in node.walk()):
        if node.kind == "name" and node.value not in table:
            hint = " A trait needs a formula of its own." * (node.value.startswith("theta"))
            raise node.error(table.absent(node.value) + hint)
    item = request.item or ("item" if "item" in table else None)
    person = request.person
    by_person = request.person_weights or request.sampling_weights
    if request.person_weights and request.sampling_weights:
        raise GlmmirtError("Give person_weights or sampling_weights, not both.")
    for key in ("item", "person", "person_weights", "sampling_weights"):
        if not isinstance(getattr(request, key), str | None):
            raise GlmmirtError(f"{key}= must be the name of a column.")
    grouped = any(terms.bars for terms in model.formulas)
    if person is None and by_person and not grouped:
        person = "id"
    names = [column for node in [model.response, *model.variables] for column in node.columns]
    names += filter(None, [weights, by_person, person, item if request.irt else request.item])

    complete = table.complete(names)
    if request.person_weights:
        present = table[request.person_weights]
        counted = np.append(present.values != 0, False)[present.codes]
        complete = counted if complete is None else complete & counted
    rows = None if complete is None or complete.all() else np.flatnonzero(complete)
    if not (table.rows if rows is None else rows.size):
        empty = [f"'{column}'" for column in dict.fromkeys(names) if not len(table[column].values)]
        gaps = [f"'{column}'" for column in dict.fromkeys(names) if not table[column].complete]
        cause = (
            f"{listing(empty)} is all missing" if empty else f"each has a gap in {listing(gaps)}"
        )
        raise GlmmirtError(
            f"No rows are left: {cause}." if table.rows else "The data have no rows."
        )
    if (
        item is not None and item not in names
    ):  # glmer drops no row for a column that it does not use
        item = (
            item if (table[item].codes[slice(None) if rows is None else rows] >= 0).all() else None
        )

    def sample_with(factors: set[str]) -> Sample:
        return Sample(table, rows, Vocabulary(factors), request.person_weights)

    is_factor = request.irt or hasattr(request.family, "items")
    sample = sample_with({item} if item and is_factor else set())
    roles = find_roles(model, sample, item, person, is_factor)
    if is_factor and item is None and roles.item is not None:
        sample = sample_with({roles.item.value})
    return sample, roles


def _check_extras(model: Model, kinds: set[str]) -> None:
    if "threshold" in model.extras and not kinds.intersection(ORDINAL):
        raise GlmmirtError("Thresholds need family='cumulative' or family='adjacent'.")
    if model.extras.keys() & set(ASYMPTOTES) and "binomial" not in kinds:
        raise GlmmirtError("Only binary items have the asymptotes lower and upper.")


def person_copies(request: Request, roles: Roles, sample: Sample) -> Array | None:
    """Each row's person weight. Sampling weights are scaled to a mean of 1 over persons."""
    column = request.person_weights or request.sampling_weights
    if column is None or column not in sample.table:
        return None
    if roles.person is None:
        raise GlmmirtError("Weights for persons need to know the persons. Give person=.")
    weights, persons = sample.numbers(column), sample.units(roles.person)
    if not persons.determines(weights):
        raise GlmmirtError(
            f"'{column}' must be the same in all rows of one {group_name(roles.person)}."
        )
    if request.sampling_weights:
        weights = weights / max(weights[persons.first].mean(), 1e-300)
    return np.maximum(weights, 1e-12)  # a person of no weight still has a posterior


def _identified(
    request: Request, design: Design, observed: Observed, items: tuple[str, ...]
) -> Compiled:
    dimensions, parameters = Dimensions(design), Parameters(design, bounded=request.irt)
    names = Quantities(dimensions, parameters)
    fixed, priors = request.by_name("fixed"), request.by_name("priors")
    equal = constraints.equal_sets(request.equal)
    keys = [*fixed, *priors, *(key for keys in equal for key in keys)]
    named = {k for key in keys for k in names[key].parameters}
    design.claim(named, {k for k in named if parameters.kinds[k] == "cor"})

    if hasattr(request.model, "items"):
        constraints.mixed_models(request, items, names)
    constraints.fix(fixed, names)
    constraints.equate(equal, names)
    constraints.structural(design, parameters, request.irt)
    single = request.irt and observed.weights is None and not design.family.counts
    holds = identify(design, parameters, observed, strict=single)

    # A prior keeps estimates finite, so there is then nothing to set aside.
    informed = any(parameters.kinds[k] == "base" for key in priors for k in names[key].parameters)
    separation = None if informed else find_separation(design, parameters, observed)
    fitted, lost = observed, []
    if separation is not None:
        if separation.rows.all():
            raise GlmmirtError("The fixed effects predict every response perfectly (separation).")
        fitted = observed.ignoring(separation.rows)
        lost = identify(design, parameters, fitted, strict=False)
        for hold in lost:
            parameters.held[hold.parameter] = "separated"

    densities = [
        Prior(names[key], distribution(value, key), parameters) for key, value in priors.items()
    ]
    if design.density is not None:
        prior = distribution(("normal", 0, DENSITY_PRIOR_SD[design.density.kind]), "density")
        densities.append(Prior(Quantity.of("density", design.density.index - 1), prior, parameters))
    copies = person_copies(request, design.roles, design.sample)
    return Compiled(
        request,
        design,
        dimensions,
        parameters,
        observed,
        fitted,
        copies,
        names,
        densities,
        holds,
        separation,
        lost,
    )
