"""How every partition is read: its columns, its complete rows, and the transforms of the whole.

Expressions such as scale(x) learn from the distinct values of their columns and the count of each.
Those tallies add over partitions, so what is learnt from their sum is exact.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.arrays import Array
from glmmirt.data.frames import require_columns
from glmmirt.data.table import Table
from glmmirt.errors import GlmmirtError
from glmmirt.extras import need
from glmmirt.formula.compiler import open_table
from glmmirt.formula.design import Design
from glmmirt.formula.model import Model, name, read_model
from glmmirt.formula.request import Request
from glmmirt.formula.sample import Group, Sample
from glmmirt.formula.selection import counted, needed_columns
from glmmirt.formula.syntax import Node
from glmmirt.formula.variables import Vocabulary
from glmmirt.limits import MAX_TALLY

COUNT = "(count)"
LEARNING = {"scale", "poly", "bs", "ns", "factor", "as.factor", "ordered"}


def stacked(*frames: pd.DataFrame) -> pd.DataFrame:
    """One frame, whose categories are joined as Dask's `compute` joins them."""
    return need("dask.dataframe.dispatch", "dask").concat(list(frames), ignore_index=True)


@dataclass(frozen=True)
class Reading:
    """A request, met with the names and types of the columns but not yet with any row."""

    request: Request
    model: Model
    needed: list[str]
    item: str | None
    person: str | None
    groups: list[Group]  # those of the random terms, as columns
    labelled: frozenset[str] = frozenset()  # the columns that do not hold numbers
    transforms: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, request: Request, empty: pd.DataFrame) -> Reading:
        """For data with the columns of this frame."""
        for argument in ("weights", "offset"):
            if not isinstance(getattr(request, argument), str | None):
                raise GlmmirtError(f"On a cluster, {argument}= must be the name of a column.")
        model, table = read_model(request.formula), Table(empty)
        needed, item, person = needed_columns(request, model, table, request.weights)
        needed = list(dict.fromkeys([*needed, *filter(None, [request.offset])]))
        require_columns(empty, needed)
        labelled = {column for column in needed if empty[column].dtype.kind not in "iufb"}
        labelled |= {item} if item and request.needs_items else set()
        bars = [bar for terms in model.formulas for bar in terms.bars]
        groups = list(dict.fromkeys(plain(bar.group) for bar in bars))
        if person is None and any(name("id") in group for group in groups):
            person = "id"
        return cls(request, model, needed, item, person, groups, frozenset(labelled))

    @classmethod
    def for_new(cls, request: Request, design: Design, empty: pd.DataFrame) -> Reading:
        """For data to score, of which only the groupings of persons matter here."""
        roles, model = design.roles, design.model
        needed = [*model.columns, *(c for node in roles.person or () for c in node.columns)]
        require_columns(empty, needed)
        needed += filter(None, [design.response.weights, request.by_person])
        own = [term.group for term in design.terms if term.side != "crossed"]
        groups = list(dict.fromkeys(map(plain, [*own, *filter(None, [roles.person])])))
        item = None if roles.item is None else roles.item.value
        return cls(request, model, needed, item, None, groups)

    @property
    def columns(self) -> list[str]:
        """All that the fit looks at."""
        return list(dict.fromkeys([*self.needed, *filter(None, [self.item])]))

    @property
    def variables(self) -> list[Node]:
        """Everything that is computed from a row, but its groupings and its response."""
        formulas = self.model.formulas
        sides = [*formulas, *(bar.terms for terms in formulas for bar in terms.bars)]
        nodes = [node for side in sides for term in (*side.terms, side.offsets) for node in term]
        nodes += [own for own in self.model.extras.values() if isinstance(own, Node)]
        nodes += [name(own) for own in (self.request.offset, self.request.weights) if own]
        return [node for node in dict.fromkeys(nodes) if node not in self.model.trait_nodes]

    def _vocabulary(self) -> Vocabulary:
        factors = {self.item} if self.item and self.request.needs_items else set()
        return Vocabulary(factors, {}, dict(self.transforms))

    def sample(self, frame: pd.DataFrame, vocabulary: Vocabulary | None = None) -> Sample:
        """The rows of a partition that the fit uses. There may be none."""
        table, copies = open_table(frame, self.model, self.request), self.request.person_weights
        used = table.complete(self.needed)
        if copies:
            used = counted(table, copies) & (True if used is None else used)
        rows = None if used is None or used.all() else np.flatnonzero(used)
        return Sample(table, rows, vocabulary or self._vocabulary(), copies)

    def tallies(self, sample: Sample) -> dict[Node, pd.DataFrame]:
        """For each expression that learns from the data, its columns' values and their counts."""
        found, copies = {}, self.request.person_weights
        for node in [self.model.response, *self.variables] if sample.size else []:
            calls = {part.value for part in node.walk() if part.kind == "call"}
            if node.kind != "name" and (calls & LEARNING or self.labelled & set(node.columns)):
                values = sample.units(tuple(map(name, node.columns)))
                counts = np.bincount(values.index, sample.numbers(copies) if copies else None)
                frame = sample.table.frame[list(node.columns)].iloc[in_table(sample, values.first)]
                found[node] = frame.assign(**{COUNT: counts})
        return found

    def taught(self, tallies: dict[Node, pd.DataFrame]) -> Reading:
        """This reading, with the transforms that the whole data's tallies give."""
        vocabulary = self._vocabulary()
        for node, tally in tallies.items():
            Sample(Table(tally), None, vocabulary, COUNT).evaluate(node)
        return replace(self, transforms=vocabulary.state)


def joined(node: Node, tallies: list[pd.DataFrame]) -> pd.DataFrame:
    """The sum of an expression's tallies."""
    by_value = stacked(*tallies).groupby(list(node.columns), observed=True, sort=False)
    if by_value.ngroups > MAX_TALLY:
        raise node.error(
            f"This is learnt from over {MAX_TALLY:,} distinct values, the limit on a cluster. "
            "Compute it as a column first, or round its input."
        )
    return by_value.sum().reset_index()


def in_table(sample: Sample, rows: Array) -> Array:
    """Where some of a sample's rows are in its table."""
    return rows if sample.rows is None else sample.rows[rows]


def plain(group: Group) -> Group:
    """A grouping as the names of its columns."""
    nodes = []
    for node in group:
        while node.value in ("factor", "as.factor") and len(node.args) == 1:
            node = node.args[0]
        if node.kind != "name":
            raise node.error("On a cluster, a grouping must be a column. Compute it as one first.")
        nodes.append(name(node.value))
    return tuple(nodes)
