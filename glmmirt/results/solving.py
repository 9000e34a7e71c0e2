"""From a request and data to a solution: the step that fits and refits share."""

from __future__ import annotations

from typing import Any

import pandas as pd

from glmmirt.arrays import Array
from glmmirt.distributed.cluster import is_dask
from glmmirt.estimators.methods import estimate
from glmmirt.formula.compiler import Compiled, compile_model
from glmmirt.formula.request import Request
from glmmirt.progress import Progress
from glmmirt.results.distributed import solve_on_cluster
from glmmirt.results.solution import Solution
from glmmirt.threads import one_core


def solve(request: Request, data: Any, client: Any = None) -> Solution:
    """Compile and fit, with no warning of what was found."""
    with one_core(), Progress(request.progress) as progress:
        if client is not None or is_dask(data):
            return solve_on_cluster(request, data, client, progress)
        compiled = compile_model(request, data)
        return Solution(compiled, estimate(compiled, progress))


def own_rows(
    compiled: Compiled, which: Array | slice = slice(None)
) -> tuple[dict[str, Any], pd.DataFrame]:
    """The rows that a fit used, or some of them, and the changes to its request that suit them:
    arguments that were arrays become columns."""
    sample, request = compiled.design.sample, compiled.request
    frame = sample.table.frame.iloc[which if sample.rows is None else sample.rows[which]]
    frame = frame.reset_index(drop=True).rename(columns=str)
    changes: dict[str, Any] = {"progress": False}
    for argument in ("weights", "offset"):
        if not isinstance(getattr(request, argument), str | None):
            column = sample.column(f"({argument})")
            changes[argument] = f".{argument}"
            frame[changes[argument]] = column.values.to_numpy()[column.codes[which]]
    return changes, frame
