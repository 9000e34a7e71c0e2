"""Rows of data, seen through the formula's variables.

The first sample of a model teaches the vocabulary its levels and transforms. Later ones are
matched to it by label.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from glmmirt.arrays import Array, Codes, combine, determines, inverse, representatives
from glmmirt.data.labels import collated, label
from glmmirt.data.table import Column, Table
from glmmirt.errors import GlmmirtError
from glmmirt.formula.doubts import refuse_spoilt_numbers, refuse_times
from glmmirt.formula.expressions import evaluate
from glmmirt.formula.syntax import Node
from glmmirt.formula.variables import Values, Variable, Vocabulary, as_factor, as_numbers, describe

Group = tuple[Node, ...]


class Partition:
    """Rows divided into `count` sets."""

    def __init__(self, index: Array, count: int) -> None:
        self.index, self.count = index, count

    @property
    def codes(self) -> Codes:
        """Each row's set, and their number."""
        return self.index, self.count

    @cached_property
    def first(self) -> Array:
        """The first row of each set."""
        return representatives(self.index, self.count)

    def determines(self, codes: Array) -> bool:
        """Whether `codes` is constant within each set."""
        return codes is self.index or determines(self.index, self.first, codes)

    def within(self, other: Partition) -> bool:
        """Whether each set lies inside one of the other's."""
        return self.count >= other.count and self.determines(other.index)

    def split(self, *codes: Codes) -> Partition:
        """Each set divided further."""
        codes = tuple(own for own in codes if own[0] is not self.index)
        if not codes:
            return self
        return Partition(*combine([self.codes, *codes], self.index.size))


class Sample:
    """Some complete rows of a table, or all of them.

    With `partial`, a variable whose columns are absent takes its reference value: 0, or the first
    level. `copies` is the column of frequency weights, which transforms such as scale() respect.
    """

    def __init__(
        self,
        table: Table,
        rows: Array | None,
        vocabulary: Vocabulary,
        copies: str | None = None,
        partial: bool = False,
    ) -> None:
        self.table, self.rows, self.vocabulary = table, rows, vocabulary
        self.copies, self.partial = copies, partial
        self.size = table.rows if rows is None else rows.size
        self._columns: dict[str, Column] = {}
        self._values: dict[Node, Values] = {}
        self._constant: dict[tuple[Group, Node], bool] = {}
        self._partitions: dict[tuple[bool, frozenset[Node]], Partition] = {}

    def take(self, rows: Array) -> Sample:
        """Some of these rows."""
        in_table = rows if self.rows is None else self.rows[rows]
        part = Sample(self.table, in_table, self.vocabulary, self.copies, self.partial)
        part._values = {k: replace(v, codes=v.codes[rows]) for k, v in self._values.items()}
        return part

    def has(self, nodes: Iterable[Node]) -> bool:
        """Whether the table has all the columns that the nodes need."""
        return all(column in self.table for node in nodes for column in node.columns)

    def column(self, name: str) -> Column:
        """A source column."""
        if name not in self._columns:
            whole = self.table[name]
            self._columns[name] = whole if self.rows is None else whole.take(self.rows)
        return self._columns[name]

    def numbers(self, name: str) -> Array:
        """A source column of weights: finite numbers that are not negative."""
        column = self.column(name)
        values = column.values.to_numpy()
        if values.dtype.kind not in "iufb" or not (np.isfinite(values) & (values >= 0)).all():
            raise GlmmirtError(f"'{name.strip('()')}' must hold finite numbers, none negative.")
        return values.astype(float)[column.codes]

    def evaluate(self, node: Node) -> tuple[pd.Series | pd.DataFrame, Array]:
        """The expression on the distinct rows of its columns, and each row's place among them."""
        columns = {name: self.column(name) for name in node.columns}
        if node.kind == "name":
            return self._series(node.value), columns[node.value].codes
        rows = Partition(*combine([(c.codes, len(c.values)) for c in columns.values()], self.size))
        inputs = {
            name: self._series(name).take(column.codes[rows.first]).reset_index(drop=True)
            for name, column in columns.items()
        }
        copies = self.numbers(self.copies) if self.copies and self.copies in self.table else None
        counts = np.bincount(rows.index, copies, rows.count)
        return evaluate(node, inputs, self.vocabulary.state, counts), rows.index

    def _is_factor(self, name: str) -> bool:
        column = self.column(name)
        numeric = column.values.dtype.kind in "iufb"
        return not numeric or column.categorical or name in self.vocabulary.factors

    def _levels(self, name: str) -> tuple[list[str], list[str]]:
        """The labels of a column's distinct values, and its levels in R's order."""
        column = self.column(name)
        levels = labels = [label(value) for value in column.values.tolist()]
        if not column.categorical:
            numeric = column.values.dtype.kind in "iufb"
            levels = [labels[k] for k in (column.values.argsort() if numeric else collated(labels))]
        return labels, list(dict.fromkeys(levels))

    def _series(self, name: str) -> pd.Series:
        """A column's distinct values as numbers, booleans or a factor."""
        column = self.column(name)
        if not self._is_factor(name):
            return pd.Series(column.values)
        labels, levels = self._levels(name)
        position = {level: k for k, level in enumerate(levels)}
        codes = np.array([position[text] for text in labels], np.intp)
        dtype = pd.CategoricalDtype(pd.Index(list(position), object), column.ordered)
        series = pd.Series(pd.Categorical.from_codes(codes, dtype=dtype))
        series.attrs["text"] = not column.categorical
        return series

    def variable(self, node: Node) -> Variable:
        """What kind of variable this is."""
        if node not in self.vocabulary.variables:
            self.values(node)
        return self.vocabulary.variables[node]

    def values(self, node: Node) -> Values:
        """A variable in each row."""
        if node not in self._values:
            self._values[node] = self._read(node)
        return self._values[node]

    def _read(self, node: Node) -> Values:
        variables = self.vocabulary.variables
        if self.partial and not self.has([node]):
            known, codes = variables[node], np.zeros(self.size, np.intp)
            if known.levels is not None:
                return Values(codes, len(known.levels))
            return Values(codes, 1, np.zeros((1, len(known.suffixes))))
        if node.kind == "name" and node.value not in self.vocabulary.factors:
            refuse_times(node, self.column(node.value))
            if node not in variables:
                refuse_spoilt_numbers(node, self.table[node.value])  # dropped rows too
        if node.kind == "name" and self._is_factor(node.value):  # pandas would triple the time
            column = self.column(node.value)
            labels, own = self._levels(node.value)
            known = variables.setdefault(node, Variable(tuple(own), ordered=column.ordered))
            if known.levels is not None:
                return as_factor(node, labels, column.codes, known.levels, known.logical)
        result, index = self.evaluate(node)
        if node not in variables:
            variables[node] = describe(result)
        if (levels := variables[node].levels) is not None:
            labels = [label(value) for value in result.tolist()]
            return as_factor(node, labels, index, levels, variables[node].logical)
        return as_numbers(node, result, index)

    def number(self, node: Node) -> Array:
        """A variable that must be one number in each row, such as an offset."""
        values = self.values(node)
        if self.variable(node).logical:
            return values.codes.astype(float)
        if values.numbers is None or values.numbers.shape[1] != 1:
            raise node.error("This must be one number for each row.")
        return values.numbers[values.codes, 0]

    def codes(self, nodes: Iterable[Node]) -> list[Codes]:
        """Each variable's code in each row, and its number of codes."""
        return [(values.codes, values.count) for values in map(self.values, nodes)]

    def cells(self, nodes: Iterable[Node]) -> Partition:
        """The distinct combinations of these variables."""
        nodes = list(dict.fromkeys(nodes))
        key = False, frozenset(nodes)
        if key not in self._partitions:
            self._partitions[key] = Partition(*combine(self.codes(nodes), self.size))
        return self._partitions[key]

    def _keys(self, node: Node) -> Column:
        """A grouping variable. Ids are many, so they stay as they came, unsorted."""
        if node.kind == "name":
            return self.column(node.value)
        inner = node.args[0] if node.value in ("factor", "as.factor") else None
        if inner is not None and len(node.args) == 1:
            return self._keys(inner)
        result, index = self.evaluate(node)
        if not isinstance(result, pd.Series):
            raise node.error("A grouping variable must be one column.")
        codes, values = pd.factorize(result.to_numpy(), use_na_sentinel=False)
        return Column(codes[index], pd.Index(values), True)

    def units(self, group: Group) -> Partition:
        """The observed combinations of these grouping variables."""
        key = True, frozenset(group)
        if key not in self._partitions:
            codes = [(c.codes, len(c.values)) for c in map(self._keys, group)]
            parts = codes[0] if len(codes) == 1 else combine(codes, self.size)
            self._partitions[key] = Partition(*parts)
        return self._partitions[key]

    def constant_within(self, group: Group, node: Node) -> bool:
        """Whether a variable has one value in each unit."""
        if (group, node) not in self._constant:
            self._constant[group, node] = self.units(group).determines(self.values(node).codes)
        return self._constant[group, node]

    def labels(self, group: Group) -> pd.Index:
        """The label of each unit: the user's own value or, for several variables, lme4's a:b."""
        keys, name = [self._keys(node) for node in group], group_name(group)
        if len(keys) == 1:
            return keys[0].values.rename(name)
        first = self.units(group).first
        parts = [
            np.array([label(v) for v in c.values.tolist()], object)[c.codes[first]] for c in keys
        ]
        return pd.Index([":".join(row) for row in zip(*parts, strict=True)], name=name)

    def positions(self, group: Group, labels: pd.Index) -> Array:
        """The unit that has each label; -1 for none."""
        known = self.labels(group)
        if known.dtype == labels.dtype:
            return known.get_indexer(labels)
        position = {label(value): k for k, value in enumerate(known.tolist())}
        return np.array([position.get(label(value), -1) for value in labels.tolist()])

    def data_order(self, node: Node) -> Array:
        """A column's values in order of first appearance, counting incomplete rows too."""
        whole = self.table[node.value]
        # A missing value's code is -1, which is then the last of one more.
        first = representatives(whole.codes, len(whole.values) + (not whole.complete))
        own = self.units((node,)).first
        return np.argsort(first[whole.codes[own if self.rows is None else self.rows[own]]])

    def level_order(self, group: Group) -> Array:
        """The units in the order of R's levels."""
        ranks, first = [], self.units(group).first
        for column in map(self._keys, group):
            order = np.arange(len(column.values))
            if column.values.dtype.kind in "iufb" and not column.categorical:
                order = column.values.argsort()
            elif not column.categorical:
                order = np.array(collated([label(v) for v in column.values.tolist()]))
            ranks.append(inverse(order)[column.codes[first]])
        return np.lexsort(ranks[::-1])


def group_name(group: Sequence[Node]) -> str:
    """lme4's name for a grouping factor."""
    return ":".join(node.value if node.kind == "name" else node.text for node in group)
