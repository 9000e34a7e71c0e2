"""A frame's columns as integer codes and distinct values.

Everything later works on the codes, so that text is looked at once for each distinct value and
never once for each row.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.arrays import Array, renumber
from glmmirt.data.labels import label
from glmmirt.errors import GlmmirtError, listing, nearest
from glmmirt.threads import in_parallel

_SHEET_ERRORS = ["#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#SPILL!", "#VALUE!"]


@dataclass(frozen=True)
class Column:
    """A column's value in each row, as a position in `values`; -1 is missing."""

    codes: Array
    values: pd.Index
    complete: bool
    categorical: bool = False  # whether the order of `values` is the user's
    ordered: bool = False

    def take(self, rows: Array) -> Column:
        """These rows, none of them missing, with only the values that they have."""
        codes, used = renumber(self.codes[rows], len(self.values))
        return Column(codes, self.values[used], True, self.categorical, self.ordered)

    def without(self, missing: Array) -> Column:
        """The column with the values marked in `missing` made missing."""
        if not missing.any():
            return self
        codes = np.append(np.where(missing, -1, np.cumsum(~missing) - 1), -1)[self.codes]
        return Column(codes, self.values[~missing], False, self.categorical, self.ordered)


def _factorise(series: pd.Series) -> Column:
    if isinstance(series.dtype, pd.CategoricalDtype):
        return _one_for_each_label(_from_categorical(series))
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    if isinstance(series.dtype, np.dtype) and series.dtype.kind == "i" and len(series):
        numbers = series.to_numpy(np.intp)
        low, high = int(numbers.min()), int(numbers.max())
        if high - low < numbers.size:  # dense integers are their own hash
            codes, used = renumber(numbers - low, high - low + 1)
            return Column(codes, pd.Index(used + low), True)
    codes, values = pd.factorize(series)
    column = Column(codes, _plain(values), codes.min(initial=0) >= 0)
    if column.values.dtype.kind in "iub":
        return column
    if column.values.dtype.kind == "f":
        return column.without(np.isnan(column.values.to_numpy()))
    empty = np.array([v == "" for v in column.values.tolist()], bool)
    return _one_for_each_label(column.without(empty))


def _one_for_each_label(column: Column) -> Column:
    """In a column of mixed types, 1 and "1" are one value, as they would be in a file."""
    if column.values.dtype != object or not column.values.inferred_type.startswith("mixed"):
        return column
    codes, labels = pd.factorize(pd.Index([label(v) for v in column.values.tolist()]))
    if len(labels) == len(codes):
        return column
    return replace(column, codes=np.append(codes, -1)[column.codes], values=labels)


def _from_categorical(series: pd.Series) -> Column:
    """The categories that occur, in the user's order. An empty label is missing, as in text."""
    codes, values = series.cat.codes.to_numpy(np.intp), _plain(series.cat.categories)
    counts = np.bincount(codes + 1, minlength=len(values) + 1)
    used, empty = counts[1:] > 0, np.asarray(values == "", bool)
    column = Column(codes, values, True, True, bool(series.cat.ordered))
    complete = not counts[0] and not (used & empty).any()
    return replace(column.without(~used | empty), complete=complete)


def _plain(values: pd.Index) -> pd.Index:
    """Nullable, Arrow and object values as NumPy's numbers or booleans, where they are such."""
    if isinstance(values.dtype, np.dtype) and values.dtype.kind != "O":
        return values
    if values.dtype.kind in "iufb":
        return pd.Index(values.to_numpy(values.dtype.numpy_dtype))
    if values.inferred_type == "decimal":  # whole ones may be ids, too long for a float
        return pd.Index([int(v) if v.is_finite() and v == int(v) else float(v) for v in values])
    return values.infer_objects() if values.dtype == object else values


def _one_for_each_row(values: Any, argument: str, rows: pd.Index) -> pd.Series:
    """An argument such as `weights=` as a column beside a frame with this index."""
    if not pd.api.types.is_list_like(values) or isinstance(values, Mapping | Set | Iterator):
        fits = False
    else:
        fits = getattr(values, "ndim", 1) == 1 and len(values) == len(rows)
    if not fits or pd.api.types.is_list_like(next(iter(values), 0)):
        raise GlmmirtError(
            f"{argument} must be a column's name, or one number for each of the {len(rows):,} rows."
        )
    if isinstance(values, pd.Series) and not values.index.equals(rows):
        raise GlmmirtError(
            f"{argument} is a Series whose index is not the data's. To match rows by label, make "
            "it a column; to match them by position, pass .to_numpy()."
        )
    return pd.Series(values)


def _refuse_sheet_errors(name: str, column: Column) -> None:
    """A spreadsheet's error would pass for a level, or for one person."""
    if column.values.dtype.kind == "O" and (wrong := column.values.isin(_SHEET_ERRORS)).any():
        rows = np.flatnonzero(np.append(wrong, False)[column.codes]) + 1
        raise GlmmirtError(
            f"'{name}' has the spreadsheet error {listing(column.values[wrong])} in row "
            f"{listing(rows.tolist(), 3)} of the data. Correct those cells or, if they mean no "
            "value, list them in read()'s na=."
        )


class Table:
    """A frame, with any further columns that arguments supply, coded on first use."""

    def __init__(self, frame: pd.DataFrame, extra: Mapping[str, Any] | None = None) -> None:
        self.frame, self.rows = frame.copy(deep=False), len(frame)
        self._series = {str(name): name for name in frame.columns}
        self._columns: dict[str, Column] = {}
        for name, values in (extra or {}).items():
            series = _one_for_each_row(values, name.strip("()"), frame.index)
            self._columns[name] = _factorise(series)

    def __contains__(self, name: object) -> bool:
        return name in self._series or name in self._columns

    def absent(self, name: str) -> str:
        """The message for a column that is not there."""
        return f"The data have no column '{name}'.{nearest(name, self._series)}"

    def __getitem__(self, name: str) -> Column:
        if name not in self._columns:
            if name not in self._series:
                raise GlmmirtError(self.absent(name))
            try:
                self._columns[name] = _factorise(self.frame[self._series[name]])
            except TypeError as error:
                raise GlmmirtError(f"Column '{name}' holds lists or the like: {error}") from None
        return self._columns[name]

    def __setitem__(self, name: str, column: Column) -> None:
        self._columns[name] = column

    def complete(self, names: Iterable[str]) -> Array | None:
        """Which rows have a value in each of these columns; None if all do."""
        names = list(dict.fromkeys(names))
        columns = list((in_parallel if self.rows > 200_000 else map)(self.__getitem__, names))
        for name, column in zip(names, columns, strict=True):
            _refuse_sheet_errors(name, column)
        gaps = [column.codes >= 0 for column in columns if not column.complete]
        return np.logical_and.reduce(gaps) if gaps else None
