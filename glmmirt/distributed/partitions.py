"""Partitions in which every person, or top cluster, is whole.

A first pass finds the grouping that all others nest in, and which of its units span partitions.
Units are compared by 64-bit hashes of their labels. If none spans, no row moves. If few do, as when
a sorted file is cut into blocks, only their rows move. Otherwise Dask shuffles.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.arrays import Array
from glmmirt.data.frames import as_frame
from glmmirt.data.labels import label
from glmmirt.data.table import Table
from glmmirt.distributed.cluster import is_dask, threads_of, total
from glmmirt.distributed.reading import Reading, joined, stacked
from glmmirt.errors import GlmmirtError, listing
from glmmirt.extras import need
from glmmirt.formula.model import name
from glmmirt.formula.sample import Group, Sample, group_name
from glmmirt.formula.syntax import Node
from glmmirt.formula.variables import Vocabulary

ORDER, KEY = "(order)", "(key)"  # a row's place in the data as they came, and its unit's hash
PARTITION_ROWS = 2_000_000  # of a frame that is cut up here

Columns = frozenset[Node]


def as_dask(data: Any, client: Any) -> Any:
    """A Dask frame, a Parquet data set or anything that a fit takes, as a Dask frame."""
    dd = need("dask.dataframe", "dask")
    if is_dask(data):
        if not isinstance(data, dd.DataFrame):
            raise GlmmirtError(f"The data must be a Dask DataFrame, not {type(data).__name__}.")
        return data
    if isinstance(data, str | os.PathLike):
        if Path(data).suffix.casefold() in ("", ".parquet", ".pq") or Path(data).is_dir():
            try:
                return dd.read_parquet(os.fspath(data), split_row_groups=True)
            except (OSError, ValueError) as error:
                raise GlmmirtError(f"'{data}' cannot be read as Parquet: {error}") from None
        raise GlmmirtError(
            f"With client=, a path must be Parquet, and '{data}' is not. Open other files with "
            "dask.dataframe, or with read()."
        )
    frame = as_frame(data).reset_index(drop=True)
    return dd.from_pandas(frame, max(threads_of(client), len(frame) // PARTITION_ROWS))


def unit_hashes(table: Table, group: Group | Columns) -> Array:
    """A hash of each row's labels, the same in every partition."""
    hashes = np.zeros(table.rows, np.uint64)
    for column in (table[own] for own in sorted(node.value for node in group)):
        values = column.values.to_numpy()
        if values.dtype.kind == "f":  # a gap makes floats of one partition's integers
            whole = (values == np.rint(values)) & (np.abs(values) < 2**63)
            exact = np.where(whole, values, 0).astype(np.int64)
            values = np.where(whole, exact, values.astype(float).view(np.int64))
        elif values.dtype.kind in "iub":
            values = values.astype(np.int64)
        else:
            values = np.array([label(value) for value in column.values.tolist()], object)
        own = np.append(pd.util.hash_array(values, categorize=False), np.uint64(0))
        hashes = hashes * np.uint64(0x9E3779B97F4A7C15) + own[column.codes]
    return hashes


@dataclass(frozen=True)
class Survey:
    """What the first pass finds in some partitions."""

    rows: int
    # Each grouping's distinct hashes, and in how many partitions each occurs. A union of two
    # groupings is listed only while one may nest in the other.
    units: dict[Columns, tuple[Array, Array]]
    tallies: dict[Node, pd.DataFrame]

    def nests(self, inner: Group, outer: Group) -> bool:
        """Whether each unit of one grouping lies in one unit of the other."""
        both = self.units.get(frozenset(inner + outer))
        return both is not None and both[0].size == self.count(inner)

    def count(self, group: Group) -> int:
        """The number of units."""
        return self.units[frozenset(group)][0].size


def _survey(reading: Reading, groups: list[Group], learn: bool, frame: pd.DataFrame) -> Survey:
    sample = reading.sample(frame) if learn else None
    table = Table(frame) if sample is None else sample.table
    named = table.complete(node.value for group in groups for node in group)
    rows = np.arange(table.rows) if named is None else np.flatnonzero(named)
    own, units = Sample(table, None if named is None else rows, Vocabulary()), {}
    for inner, outer in product(groups, repeat=2):
        both = frozenset(inner + outer)
        if both not in units and (not rows.size or own.units(inner).within(own.units(outer))):
            first = rows[own.units(inner).first] if rows.size else rows
            hashes = np.unique(unit_hashes(Table(frame.iloc[first]), both))
            units[both] = hashes, np.ones(hashes.size, np.int32)
    return Survey(table.rows, units, {} if sample is None else reading.tallies(sample))


def _merged(*surveys: Survey) -> Survey:
    units = {}
    for key in set.intersection(*(set(own.units) for own in surveys)):
        hashes, counts = map(np.concatenate, zip(*(s.units[key] for s in surveys), strict=True))
        distinct, index = np.unique(hashes, return_inverse=True)
        units[key] = distinct, np.bincount(index, counts).astype(np.int32)
    nodes = dict.fromkeys(node for own in surveys for node in own.tallies)
    tallies = {n: joined(n, [own.tallies[n] for own in surveys if own.tallies]) for n in nodes}
    return Survey(sum(own.rows for own in surveys), units, tallies)


@dataclass(frozen=True)
class Partitions:
    """Delayed frames of the columns that a model uses, with `ORDER`."""

    pieces: list[Any]
    top: Group  # the grouping whose units are whole; empty if rows are independent
    survey: Survey
    shuffled: bool


def gathered(
    client: Any,
    frame: Any,
    reading: Reading,
    learn: bool = True,
    report: Callable[[str], None] | None = None,
) -> Partitions:
    """Bring each independent unit together. With `learn`, tally for the transforms as well."""
    delayed = need("dask", "dask").delayed
    frame = frame[[column for column in reading.columns if column in frame.columns]]
    pieces = frame.to_delayed()
    persons: list[Group] = [] if reading.person is None else [(name(reading.person),)]
    groups = list(dict.fromkeys(reading.groups + persons))
    survey = total(client, partial(_survey, reading, groups, learn), pieces, _merged, report)
    if not survey.rows:
        raise GlmmirtError("The data have no rows.")
    top = _top(reading, groups, survey)
    pieces = [delayed(_numbered)(piece, k) for k, piece in enumerate(pieces)]
    hashes, counts = survey.units.get(frozenset(top), (np.zeros(0), np.zeros(0)))
    if not (split := hashes[counts > 1]).size:
        return Partitions(pieces, top, survey, False)
    if split.size * len(pieces) <= hashes.size:  # no more than one partition's worth
        stay, leave = (delayed(partial(_rows_of, top, split, own)) for own in (False, True))
        first = delayed(_in_order)(pieces[0], *map(leave, pieces[1:]))
        return Partitions([first, *map(stay, pieces[1:])], top, survey, False)
    keyed = need("dask.dataframe", "dask").from_delayed(
        [*map(delayed(partial(_keyed, top)), pieces)],
        _keyed(top, _numbered(frame._meta, 0)),
        verify_meta=False,
    )
    pieces = [*map(delayed(_in_order), keyed.shuffle(KEY, ignore_index=True).to_delayed())]
    return Partitions(pieces, top, survey, True)


def _top(reading: Reading, groups: list[Group], survey: Survey) -> Group:
    tops = [top for top in groups if all(survey.nests(own, top) for own in reading.groups)]
    if groups and not tops:
        raise GlmmirtError(
            f"The effects of {listing(map(group_name, reading.groups))} are crossed, so the "
            "likelihood is no sum over partitions. Make all but one chain of nested groupings "
            "fixed terms, as in 0 + item, or fit in memory."
        )
    return min(tops, key=survey.count, default=())


def _numbered(frame: pd.DataFrame, number: int) -> pd.DataFrame:
    return frame.reset_index(drop=True).assign(**{ORDER: (number << 40) + np.arange(len(frame))})


def _keyed(top: Group, frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(**{KEY: unit_hashes(Table(frame), top) >> np.uint64(12)})


def _rows_of(top: Group, units: Array, inside: bool, frame: pd.DataFrame) -> pd.DataFrame:
    return frame[pd.Index(unit_hashes(Table(frame), top)).isin(units) == inside]


def _in_order(*frames: pd.DataFrame) -> pd.DataFrame:
    return stacked(*frames).drop(columns=KEY, errors="ignore").sort_values(ORDER, ignore_index=True)
