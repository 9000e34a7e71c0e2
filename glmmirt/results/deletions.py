"""Single term deletions: each fixed term that no other contains is dropped in turn."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from glmmirt.errors import GlmmirtError, require_among
from glmmirt.formula.syntax import parse
from glmmirt.formula.terms import expand, render
from glmmirt.progress import Progress
from glmmirt.results.comparability import matched_rows, require_marginal, require_one_approximation
from glmmirt.results.criteria import criteria, sample_size
from glmmirt.results.likelihood_ratio import likelihood_ratio
from glmmirt.results.solution import Solution
from glmmirt.results.solving import own_rows, solve


def deletions(solution: Solution, scope: Any, progress: bool | None) -> pd.DataFrame:
    """The table of R's drop1. Every refit has the fit's own rows."""
    require_marginal(solution, "drop1")
    compiled, n = solution.compiled, sample_size(solution)
    formulas = dict(_without_each(compiled.request.formula))
    if scope is not None:
        names = list(map(str, scope if pd.api.types.is_list_like(scope) else [scope]))
        require_among(names, list(formulas), "droppable term")
        formulas = {name: formulas[name] for name in names}
    changes, frame = own_rows(compiled)
    blank = {**dict.fromkeys(("npar", "AIC", "LRT", "p"), math.nan), "test": ""}
    rows = {"<none>": blank | {"AIC": criteria(solution, n)["AIC"]}}
    with Progress(progress) as report:
        for name, formula in formulas.items():
            report(f"dropping {name}")
            try:
                small = solve(replace(compiled.request, formula=formula, **changes), frame)
                matched_rows(small.compiled, compiled, "The two models")
                require_one_approximation(small, solution, "The two models")
            except GlmmirtError as error:  # one term that cannot go must not hide the others
                rows[name] = blank | {"test": f"none: {str(error).splitlines()[0]}"}
                continue
            ratio, aic = likelihood_ratio(small, solution), criteria(small, n)["AIC"]
            values = ratio.df, aic, ratio.statistic, ratio.p, ratio.test
            rows[name] = dict(zip(blank, values, strict=True))
    return pd.DataFrame.from_dict(rows, orient="index")


def _without_each(formula: str) -> Iterator[tuple[str, str]]:
    """Each droppable term, named as its coefficients are, and the formula without it."""
    statements = parse(formula)
    for at, statement in enumerate(statements):
        if statement.value != "~":
            continue
        left, terms = statement.args[0].text, expand(statement.args[1])
        for term in terms.terms:
            if not any(set(term) < set(other) for other in terms.terms):
                rest = replace(terms, terms=tuple(own for own in terms.terms if own != term))
                texts = [own.text for own in statements]
                texts[at] = f"{left} ~ {render(rest)}"
                name = ":".join(node.text for node in term)
                yield f"{left}~{name}" if at else name, "; ".join(texts)
