"""The parametric bootstrap: draw new random effects and responses from a fit, and fit again."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from glmmirt.arguments import whole
from glmmirt.arrays import Array
from glmmirt.distributed.cluster import mapped
from glmmirt.errors import GlmmirtError, GlmmirtWarning
from glmmirt.formula.alike import COPIES
from glmmirt.formula.compiler import Compiled, compile_model
from glmmirt.formula.design import Design
from glmmirt.formula.request import Request
from glmmirt.formula.sample import Group
from glmmirt.formula.syntax import parse
from glmmirt.progress import Progress
from glmmirt.results.comparability import matched_rows
from glmmirt.results.crowds import crowds_of, pooled_responses
from glmmirt.results.estimands import estimands
from glmmirt.results.rows import Rows
from glmmirt.results.simulation import as_answers, responses
from glmmirt.results.solution import Solution
from glmmirt.results.solving import own_rows, solve
from glmmirt.seeds import generator

Result = TypeVar("Result")
Drawn = tuple[Array | slice, dict[str, Any]]  # rows of the frame, and their new columns


def replicates(
    solutions: Sequence[Solution],
    statistic: Callable[..., Result],
    count: int,
    seed: Any,
    progress: bool | None,
    client: Any = None,
    pool: bool = False,
) -> dict[int, Result]:
    """A statistic of all these models, refitted to each of `count` draws from the first.

    Draws are numbered from 1. One that cannot be fitted is left out, with a warning. They are
    made here, in order, so they are the same whether or not a client does the refits. With `pool`,
    the statistic needs only the estimates of one model, so one person may stand for alike ones.
    """
    count = whole(count, "nsim")
    rng, found, fault = generator(seed), {}, ""
    source, requests, frame = _prepared(solutions)
    trials, ids = source.solution.compiled.observed.trials, _id_columns(source.design)
    crowds = crowds_of(source) if pool and ids else []
    if crowds:
        requests = [replace(own, person_weights=COPIES) for own in requests]

    def draw() -> Drawn:
        if crowds:
            rows, y, person, copies = pooled_responses(crowds, rng)
            persons = {COPIES: copies, **dict.fromkeys(ids, person)}
            return rows, {".drawn": as_answers(source, y, rows), **persons}
        y = responses(source, rng)
        rest = {} if trials is None else {".rest": trials - y}
        return slice(None), {".drawn": as_answers(source, y), **rest}

    def refitted(drawn: Drawn) -> Result | GlmmirtError:
        data = frame.iloc[drawn[0]].assign(**drawn[1])
        try:
            refits = [solve(own, data) for own in requests]
        except GlmmirtError as error:
            return error
        if not all(refit.estimate.converged for refit in refits):
            return GlmmirtError("The fit did not converge.")
        return statistic(*refits)

    draws = (draw() for _ in range(count))
    with Progress(progress) as report:
        for number, result in enumerate(mapped(refitted, draws, client), 1):
            report(f"bootstrap: {number:,} of {count:,}")
            if isinstance(result, GlmmirtError):
                fault = str(result)
            else:
                found[number] = result
    if not found:
        raise GlmmirtError(f"No bootstrap sample could be fitted. The last said: {fault}")
    if len(found) < count:
        text = f"{count - len(found):,} of {count:,} bootstrap samples could not be fitted."
        warnings.warn(f"{text} The last said: {fault}", GlmmirtWarning, stacklevel=4)
    return found


def estimates(refit: Solution, names: list[str]) -> pd.Series:
    """Named quantities; missing where a sample lacks one, as it may lack a rare category."""
    found = dict.fromkeys(names, np.nan)
    for name in names:
        with suppress(GlmmirtError):
            found[name] = next(iter(estimands(refit, name).values())).at(refit)[0]
    return pd.Series(found, dtype=float)


def percentiles(draws: Array, tails: Array) -> Array:
    """For each column, the order statistics nearest to (B + 1) p. They may be infinite."""
    ordered, counts = np.sort(draws, axis=0), (~np.isnan(draws)).sum(0)
    ranks = np.rint((counts + 1) * tails[:, None]).astype(np.intp)
    return np.take_along_axis(ordered, np.clip(ranks, 1, np.maximum(counts, 1)) - 1, 0).T


def _prepared(solutions: Sequence[Solution]) -> tuple[Rows, list[Request], pd.DataFrame]:
    """The rows to draw for, each model's request for a drawn response, and a frame for them all."""
    source, compiled = solutions[0], solutions[0].compiled
    _require_a_model_of_the_data(compiled)
    changes, frame = own_rows(compiled)
    requests = [replace(compiled.request, **changes)]
    for number, other in enumerate(own.compiled for own in solutions[1:]):
        changes, own = own_rows(other)
        own = own.iloc[matched_rows(compiled, other, "The fits")].reset_index(drop=True)
        if "offset" in changes:
            changes["offset"] += str(number)
            own[changes["offset"]] = own[".offset"]
        used = set(other.design.model.columns) - set(compiled.design.model.columns)
        frame = frame.assign(**{c: own[c] for c in own if c in used or c not in frame})
        requests.append(replace(other.request, **changes))
    if compiled.request.person_weights:
        frame = _one_copy_each(compiled, frame)
        requests = [replace(request, person_weights=None) for request in requests]
        source = Solution(compile_model(requests[0], frame), source.estimate)
    return Rows.own(source, []), [_for_draws(request, compiled) for request in requests], frame


def _require_a_model_of_the_data(compiled: Compiled) -> None:
    """Refuse weights that no process of sampling responses would give."""
    observed, request = compiled.observed, compiled.request
    if request.sampling_weights:
        raise GlmmirtError(
            "The parametric bootstrap cannot imitate the design behind sampling weights. Use "
            "wald() and Wald intervals, which have sandwich errors."
        )
    trials = 1 if observed.trials is None else observed.trials.round()
    if observed.weights is not None and (observed.weights != trials).any():
        raise GlmmirtError("The parametric bootstrap takes weights= only as numbers of trials.")
    if compiled.copies is not None and (compiled.copies % 1).any():
        raise GlmmirtError("The parametric bootstrap needs person_weights that are whole numbers.")


def _id_columns(design: Design) -> dict[str, Group]:
    """Columns to renumber for new persons, and the grouping that each tells apart. There are none
    if a grouping of persons, or within them, has no column that does only that."""
    nodes = [node for term in design.terms if term.side == "cluster" for node in term.group]
    shared = {column for node in nodes + design.nodes() for column in node.columns}
    terms = (term for side in ("person", "inside") for term in design.terms if term.side == side)
    found: dict[str, Group] = {}
    for group in [design.roles.person or (), *(term.group for term in terms)]:
        own = [column for node in group for column in node.columns if column not in shared]
        if not own:
            return {}
        if found.keys().isdisjoint(own):
            found[own[0]] = group
    return found


def _one_copy_each(compiled: Compiled, frame: pd.DataFrame) -> pd.DataFrame:
    """Each person as often as the weight says, since each copy answers independently."""
    assert compiled.copies is not None
    if not (columns := _id_columns(compiled.design)):
        raise GlmmirtError("To bootstrap with person_weights, give the persons a column of ids.")
    copies, units = compiled.copies.astype(np.intp), compiled.design.sample.units
    rows = np.repeat(np.arange(copies.size), copies)
    copy = np.arange(rows.size) - (np.cumsum(copies) - copies)[rows]
    ids = {name: units(group).index[rows] * copies.max() + copy for name, group in columns.items()}
    return frame.iloc[rows].reset_index(drop=True).assign(**ids)


def _for_draws(request: Request, source: Compiled) -> Request:
    """The request with a drawn response, coded as the source's, in place of its own."""
    response, (first, *others) = source.design.response, parse(request.formula)
    left, success, categories = ".drawn", source.request.success, source.request.categories
    if source.observed.trials is not None:
        left, success = "cbind(.drawn, .rest)", None
    elif response.node.kind != "name" and "ordered" in response.codings:
        categories = response.codings["ordered"].labels
    formula = "; ".join([f"{left} ~ {first.args[1].text}", *(other.text for other in others)])
    return replace(
        request, formula=formula, weights=None, missing=None, success=success, categories=categories
    )
