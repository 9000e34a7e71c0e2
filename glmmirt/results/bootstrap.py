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
from glmmirt.formula.alike import COPIES, alike_persons
from glmmirt.formula.compiler import Compiled, compile_model
from glmmirt.formula.request import Request
from glmmirt.formula.syntax import parse
from glmmirt.progress import Progress
from glmmirt.results.comparability import matched_rows
from glmmirt.results.estimands import estimands
from glmmirt.results.rows import Rows
from glmmirt.results.simulation import as_answers, responses
from glmmirt.results.solution import Solution
from glmmirt.results.solving import own_rows, solve
from glmmirt.seeds import generator

Result = TypeVar("Result")
Drawn = tuple[Array | slice, Any, Array | None]  # rows, their responses, and any frequency weights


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
    trials = source.solution.compiled.observed.trials

    def draw() -> Drawn:
        y = responses(source, rng)
        rows, copies = (pool and alike_persons(source.solution.compiled, y)) or (slice(None), None)
        return rows, as_answers(source, y, rows), copies

    def refitted(drawn: Drawn) -> Result | GlmmirtError:
        rows, answers, copies = drawn
        data, weights = frame.iloc[rows].assign(**{".drawn": answers}), None
        if trials is not None:
            data[".rest"] = trials - data[".drawn"]
        if copies is not None:
            data[weights := COPIES] = copies
        try:
            refits = [solve(replace(own, person_weights=weights), data) for own in requests]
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


def _one_copy_each(compiled: Compiled, frame: pd.DataFrame) -> pd.DataFrame:
    """Each person as often as the weight says, since each copy answers independently."""
    design = compiled.design
    assert compiled.copies is not None
    assert design.roles.person is not None
    nodes = [node for term in design.terms if term.side == "cluster" for node in term.group]
    shared = {column for node in nodes + design.nodes() for column in node.columns}
    own = [c for node in design.roles.person for c in node.columns if c not in shared]
    if not own:
        raise GlmmirtError("To bootstrap with person_weights, give the persons a column of ids.")
    copies = compiled.copies.astype(np.intp)
    rows = np.repeat(np.arange(copies.size), copies)
    copy = np.arange(rows.size) - (np.cumsum(copies) - copies)[rows]
    ids = design.sample.units(design.roles.person).index[rows] * copies.max() + copy
    return frame.iloc[rows].reset_index(drop=True).assign(**{own[0]: ids})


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
