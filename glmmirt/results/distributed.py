"""A solution whose rows are on a Dask cluster, and results that are made partition by partition."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.data.table import Table
from glmmirt.distributed.cluster import client_of
from glmmirt.distributed.fitting import Outcome, fit_on_cluster, without_rows
from glmmirt.distributed.partitions import ORDER, as_dask, gathered
from glmmirt.distributed.reading import Reading
from glmmirt.errors import GlmmirtError
from glmmirt.extras import need
from glmmirt.formula.design import Design
from glmmirt.formula.request import Request
from glmmirt.formula.sample import Group, Sample, group_name
from glmmirt.formula.saved import Record
from glmmirt.formula.withheld import WithheldSample
from glmmirt.progress import Progress
from glmmirt.results.rows import complete_rows, unreadable
from glmmirt.results.saved import Outlined, learnt_items
from glmmirt.results.solution import FROM_DATA, Solution


@dataclass(frozen=True)
class Spread(Outlined):
    """It remembers how to read its data, and holds none of them."""

    frame: Any  # as it was given
    pieces: list[Any]  # with each person whole
    client: Any

    def __reduce__(self) -> tuple[Any, ...]:
        """A connection to a cluster does not travel."""
        return Outlined, (self.compiled, self.estimate, self.outline)


def require_rows_here(solution: Solution, what: str) -> None:
    """Refuse something that refits a fit's rows in one process, if they are on a cluster."""
    if isinstance(solution, Spread):
        raise GlmmirtError(
            f"{what} refits the data in one process at a time, and this fit's rows stayed on the "
            "Dask cluster. Fit a sample of the persons in memory, and give client= here."
        )


def solve_on_cluster(request: Request, data: Any, client: Any, progress: Progress) -> Spread:
    """Fit a Dask frame or a Parquet data set."""
    client = client_of(client)
    frame = as_dask(data, client)
    with client.as_current():
        outcome = fit_on_cluster(request, frame, client, progress)
    outline, compiled = _outline(outcome), outcome.compiled
    sample = WithheldSample(
        compiled.design.sample.vocabulary, **outline["sample"], reason="distributed"
    )
    compiled, estimate = without_rows((compiled, outcome.estimate), compiled, sample)
    return Spread(compiled, estimate, outline, frame, outcome.partitions.pieces, client)


def _outline(outcome: Outcome) -> Record:
    """As a saved fit's: what exists is read off the skeleton, and how much off the census."""
    design, census = outcome.compiled.design, outcome.census
    skeleton, none = Solution(outcome.compiled, outcome.estimate), np.zeros(0, np.intp)
    learnt_items(skeleton)
    design.learnt["repeats"] = census["repeats"]
    counted: Record = {"rows": round(census["rows"]), "persons": census["persons"]}
    counted["residual_quartiles"] = None  # they are no sums
    groups = {key[1]: {"count": count} for key, count in census.items() if key[0] == "units"}
    if (item := design.roles.item) is not None:
        groups[group_name((item,))] = {"count": design.sample.units((item,)).count}
    rows = {"rows": outcome.partitions.survey.rows, "used": census["used"]}
    return {
        "sample": {**rows, "groups": groups, "salt": ""},
        "effects": {},
        "item_terms": [],
        "item_sensitivity": None,
        "item_covariance": (none, none, none),
        "facts": {key: skeleton.fact(key) for key in FROM_DATA.keys() - counted} | counted,
    }


def by_partition(
    solution: Solution, data: Any, table: Callable[[pd.DataFrame], pd.DataFrame], meta: pd.DataFrame
) -> Any:
    """A lazy Dask frame: a `table` of each partition's persons, which has the columns of `meta`.
    Without `data`, the persons are the fit's own."""
    design, request = solution.compiled.design, solution.compiled.request
    delayed = need("dask", "dask").delayed
    if data is None:
        assert isinstance(solution, Spread)
        frame, reading = solution.frame, Reading.of(request, solution.frame._meta)
        pieces = [*map(delayed(partial(_as_fitted, design, reading)), solution.pieces)]
    else:
        client = client_of(None)
        frame = as_dask(data, client)
        reading = Reading.for_new(request, design, frame._meta)
        pieces = gathered(client, frame, reading, learn=False).pieces
    assert design.roles.person is not None
    meta = meta.set_axis(_no_persons(design.roles.person, frame._meta))
    one = delayed(partial(_table_of, table, design, meta), pure=False)
    return need("dask.dataframe", "dask").from_delayed([*map(one, pieces)], meta, verify_meta=False)


def _as_fitted(design: Design, reading: Reading, frame: pd.DataFrame) -> pd.DataFrame:
    """A fit's own rows, less any value that it cannot use, such as a group of absentees."""
    # A row that lacks one of these is not scored anyway, and ids are slow to read.
    spared = {c for node in [*design.nodes(), *(design.roles.person or ())] for c in node.columns}
    reading = replace(reading, needed=[c for c in reading.needed if c not in spared])
    if (fitted := reading.sample(frame)).rows is None:
        return frame
    left_out = np.bincount(fitted.rows, minlength=len(frame)) == 0
    for node, rows in unreadable(design, fitted.table, left_out):
        column, new = node.columns[0], np.bincount(rows, minlength=len(frame)) > 0
        frame = frame.assign(**{column: frame[column].mask(new)})
    return frame


def _no_persons(person: Group, empty: pd.DataFrame) -> pd.Index:
    """An index of the type that the persons' labels have."""
    kind: Any = str
    if len(person) == 1:
        kind = empty[person[0].columns[0]].dtype
        kind = kind.categories.dtype if isinstance(kind, pd.CategoricalDtype) else kind
    return pd.Index([], kind, name=group_name(person))


def _table_of(
    table: Callable[[pd.DataFrame], pd.DataFrame],
    design: Design,
    meta: pd.DataFrame,
    frame: pd.DataFrame,
) -> pd.DataFrame:
    rows, person = Table(frame), design.roles.person or ()
    if not (named := complete_rows(rows, person)).any():
        return meta
    if complete_rows(rows, design.model.variables + design.nodes())[named].any():
        found = table(frame.drop(columns=ORDER))
    else:  # `table` would refuse these, though among others they only go without a score
        labels = Sample(rows, np.flatnonzero(named), design.sample.vocabulary).labels(person)
        found = meta.reindex(labels).assign(n_items=0)
    return found.set_axis(found.index.astype(meta.index.dtype))
