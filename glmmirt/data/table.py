"""A frame's columns as integer codes and distinct values.

Everything later works on the codes, so that text is looked at once for each distinct value and
never once for each row.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.arrays import Array, renumber
from glmmirt.errors import GlmmirtError, nearest
from glmmirt.threads import in_parallel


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
        codes = self.codes[rows]
        used = np.flatnonzero(np.bincount(codes, minlength=len(self.values)))
        codes = renumber(codes, len(self.values))[0]
        return Column(codes, self.values[used], True, self.categorical, self.ordered)

    def without(self, missing: Array) -> Column:
        """The column with the values marked in `missing` made missing."""
        if not missing.any():
            return self
        codes = np.append(np.where(missing, -1, np.cumsum(~missing) - 1), -1)[self.codes]
        return Column(codes, self.values[~missing], False, self.categorical, self.ordered)


def _factorise(series: pd.Series) -> Column:
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes, values = series.cat.codes.to_numpy(np.intp), series.cat.categories
        used = np.bincount(codes + 1, minlength=len(values) + 1) > 0
        column = Column(codes, _plain(values), not used[0], True, bool(series.cat.ordered))
        return column.without(~used[1:]) if used[0] else column.take(np.arange(codes.size))
    if isinstance(series.dtype, np.dtype) and series.dtype.kind == "i" and len(series):
        numbers = series.to_numpy(np.intp)
        low, high = int(numbers.min()), int(numbers.max())
        if high - low < numbers.size:  # dense integers are their own hash
            seen = np.zeros(high - low + 1, bool)
            seen[codes := numbers - low] = True
            codes = codes if seen.all() else (np.cumsum(seen) - 1)[codes]
            return Column(codes, pd.Index(np.flatnonzero(seen) + low), True)
    codes, values = pd.factorize(series)
    column = Column(codes, _plain(values), codes.min(initial=0) >= 0)
    if column.values.dtype.kind in "iub":
        return column
    if column.values.dtype.kind == "f":
        return column.without(np.isnan(column.values.to_numpy()))
    return column.without(np.array([v == "" for v in column.values.tolist()], bool))


def _plain(values: pd.Index) -> pd.Index:
    """Nullable, Arrow and object values as NumPy's numbers or booleans, where they are such."""
    if isinstance(values.dtype, np.dtype) and values.dtype.kind != "O":
        return values
    if values.dtype.kind in "iufb":
        return pd.Index(values.to_numpy(values.dtype.numpy_dtype))
    return values.infer_objects() if values.dtype == object else values


class Table:
    """A frame, with any further columns that arguments supply, coded on first use."""

    def __init__(self, frame: pd.DataFrame, extra: Mapping[str, Any] | None = None) -> None:
        self.frame, self.rows = frame.copy(deep=False), len(frame)
        self._series = {str(name): name for name in frame.columns}
        self._columns: dict[str, Column] = {}
        for name, values in (extra or {}).items():
            if np.ndim(values) != 1 or len(values) != self.rows:
                raise GlmmirtError(
                    f"{name.strip('()')} must be a column's name, or one number for each of the "
                    f"{self.rows:,} rows."
                )
            self._columns[name] = _factorise(pd.Series(values))

    def __contains__(self, name: str) -> bool:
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
        columns = (in_parallel if self.rows > 200_000 else map)(self.__getitem__, names)
        gaps = [column.codes >= 0 for column in columns if not column.complete]
        return np.logical_and.reduce(gaps) if gaps else None
