"""The user's constraints, checked against the bank and turned into rules on one form."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from glmmirt import limits
from glmmirt.arguments import is_number, whole
from glmmirt.arrays import Array
from glmmirt.data.item_tables import listed_in
from glmmirt.data.labels import label
from glmmirt.delivery.assembly.problem import Rule
from glmmirt.errors import GlmmirtError, listing, nearest, require_among
from glmmirt.measurement.bank import ItemBank


class Blueprint:
    """Each method reads the argument of `assemble` that has its name."""

    def __init__(self, bank: ItemBank) -> None:
        self.attributes, labels = bank.attributes, bank._own.labels
        self.names = [label(item) for item in bank.items]
        self.positions = {name: k for k, name in enumerate(self.names)}
        # Items that the bank has lost. To name one as an enemy is no typo, and constrains nothing.
        self.gone = {label(item) for item in (*labels.left_out, *labels.elsewhere)} - {*self.names}
        self.known = self.gone.union(self.names)

    def length(self, given: Any) -> Iterator[Rule]:
        lower, upper = _count_range(given, "length", least=1)
        yield _count("length", range(len(self.names)), max(lower, 1), upper)

    def counts(self, given: Any) -> Iterator[Rule]:
        for column, wanted in _mapping(given, "counts", "{'content': {'algebra': 10}}").items():
            groups = self._groups(column)
            if not isinstance(wanted, Mapping | pd.Series):
                wanted = dict.fromkeys(groups, wanted)
            for level, count in wanted.items():
                if (name := label(level)) not in groups:
                    hint = nearest(name, groups) or f" It has {listing(groups)}."
                    raise GlmmirtError(f"The attribute '{column}' has no level '{name}'.{hint}")
                bounds = _count_range(count, f"The count of {column} '{name}'")
                size = len(groups[name])
                yield _count(f"{column} = {name} ({size:,} in the bank)", groups[name], *bounds)

    def totals(self, given: Any) -> Iterator[Rule]:
        for column, wanted in _mapping(given, "totals", "{'time': (None, 60)}").items():
            if not is_list_like(wanted):
                raise GlmmirtError(
                    f"The total of '{column}' needs a range (least, most), such as (None, 60)."
                )
            values = pd.to_numeric(self._column(column), errors="coerce")
            values = values.to_numpy(float, na_value=np.nan)
            if len(bad := np.flatnonzero(~(np.abs(values) <= limits.MAX_MAGNITUDE))):
                raise GlmmirtError(
                    f"A total of '{column}' needs a number for every item, and there is none for "
                    f"{self._listed(bad)}."
                )
            bounds = _range(wanted, f"The total of '{column}'")
            yield Rule(f"total {column}", np.arange(len(values)), values, *bounds)

    def enemies(self, given: Any) -> Iterator[Rule]:
        if is_list_like(given):
            sets = self._sets(given, "enemies")
        else:
            sets = [
                sorted({item, enemy})
                for item, cell in enumerate(self._column(given))
                for enemy in self._enemies_of(item, cell)
            ]
        for items in dict.fromkeys(tuple(own) for own in sets if len(own) > 1):
            yield _count(f"enemies {self._listed(items)}", items, -np.inf, 1)

    def enemy_groups(self, given: Any) -> Iterator[Rule]:
        for name, items in self._groups(given).items():
            yield _count(f"enemies with {given} = {name}", items, -np.inf, 1)

    def testlets(self, given: Any) -> Iterator[Rule]:
        if is_list_like(given):
            named = [(f"testlet {self._listed(own)}", own) for own in self._sets(given, "testlets")]
        else:
            groups = self._groups(given).items()
            named = [(f"{given} = {name} ({len(own)} items)", own) for name, own in groups]
        for name, items in named:
            yield Rule(name, np.array(items, int), np.ones(len(items)), 0, len(items), whole=True)

    def include(self, given: Any) -> Iterator[Rule]:
        for item in self._items(given, "include"):
            yield _count(f"include {self.names[item]}", [item], 1, 1)

    def exclude(self, given: Any) -> Iterator[Rule]:
        for item in self._items(given, "exclude"):
            yield _count(f"exclude {self.names[item]}", [item], 0, 0)

    def _column(self, name: Any) -> pd.Series:
        columns = [str(column) for column in self.attributes]
        if not columns:
            raise GlmmirtError(f"There is no attribute '{name}': the bank has no attributes.")
        require_among([str(name)], columns, "attribute")
        return self.attributes.iloc[:, columns.index(str(name))]

    def _groups(self, column: Any) -> dict[str, list[int]]:
        """The items at each level. One with an empty cell is at none."""
        groups: dict[str, list[int]] = {}
        for item, cell in enumerate(self._column(column)):
            if is_list_like(cell):
                raise GlmmirtError(f"The item '{self.names[item]}' has several of '{column}'.")
            if not pd.isna(cell) and label(cell).strip():
                groups.setdefault(label(cell), []).append(item)
        return groups

    def _enemies_of(self, item: int, cell: Any) -> list[int]:
        listed = listed_in(cell, self.known)
        present = [enemy for enemy in listed if label(enemy) not in self.gone]
        return self._items(present, f"the enemies of '{self.names[item]}'")

    def _items(self, given: Any, where: str) -> list[int]:
        listed = list(given) if is_list_like(given) else [given]
        if any(isinstance(item, bool | np.bool_) for item in listed):
            raise GlmmirtError(f"Give items' labels in {where}, not True and False.")
        names = [label(item) for item in listed]
        if unknown := [name for name in names if name not in self.positions]:
            hint = nearest(unknown[0], self.names)
            raise GlmmirtError(f"The bank has no item {listing(unknown)}, named in {where}.{hint}")
        return sorted({self.positions[name] for name in names})

    def _sets(self, given: Any, name: str) -> list[list[int]]:
        sets = list(given)
        if isinstance(given, pd.Series) or not all(map(is_list_like, sets)):
            raise GlmmirtError(
                f"{name} must be an attribute's name, or sets of items such as [['q1', 'q2']]."
            )
        return [self._items(own, name) for own in sets]

    def _listed(self, items: Any) -> str:
        return listing(self.names[item] for item in items)


def _count(name: str, items: Any, lower: float, upper: float) -> Rule:
    positions: Array = np.array(items, int)
    return Rule(name, positions, np.ones(len(positions)), lower, upper)


def _mapping(given: Any, name: str, example: str) -> Mapping[Any, Any]:
    if not isinstance(given, Mapping):
        raise GlmmirtError(f"{name} must be a mapping from attribute, such as {example}.")
    return given


def _range(given: Any, name: str) -> tuple[float, float]:
    given = given.tolist() if isinstance(given, np.ndarray) else given
    ends = given if isinstance(given, tuple | list) else [given, given]
    if len(ends) == 2:
        lower = -np.inf if ends[0] is None else ends[0]
        upper = np.inf if ends[1] is None else ends[1]
        known = [is_number(lower), is_number(upper)]
        open_ended = [isinstance(end, float) and np.isinf(end) for end in (lower, upper)]
        if any(known) and all(np.logical_or(known, open_ended)) and lower <= upper:
            return float(lower), float(upper)
    raise GlmmirtError(
        f"{name} must be a number or a range from least to most, of which one may be left open, "
        f"not {given!r}."
    )


def _count_range(given: Any, name: str, least: int = 0) -> tuple[float, float]:
    lower, upper = _range(given, name)
    for end in {upper, lower} - {-np.inf, np.inf}:
        whole(int(end) if end.is_integer() else end, name, least)
    return lower, upper
