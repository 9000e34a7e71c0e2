"""Turn whatever was passed as ``data`` into a pandas frame, and find its columns."""

import os
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.data.csv_files import require_distinct_names
from glmmirt.data.files import read
from glmmirt.errors import GlmmirtError, listing, nearest


def as_frame(data: Any) -> pd.DataFrame:
    """Return ``data`` as a pandas frame.

    Parameters
    ----------
    data : pandas.DataFrame, polars.DataFrame, str or path
        A frame, or the path of a file that `read` takes.

    Returns
    -------
    pandas.DataFrame
        A pandas frame is returned itself, not a copy, so callers must not change the result.

    Raises
    ------
    GlmmirtError
        If the file is missing, empty or unreadable, if two columns share a name, or if ``data``
        is of another type.

    Examples
    --------
    >>> frame = pd.DataFrame({"id": [1, 1], "item": ["q1", "q2"], "resp": [0, 1]})
    >>> as_frame(frame) is frame
    True
    """
    if isinstance(data, pd.DataFrame):
        require_distinct_names(data.columns, "The data")
        return _with_categoricals(data)
    if isinstance(data, str | os.PathLike):
        return read(data)
    kind = type(data).__name__
    if type(data).__module__.startswith("polars."):
        if kind == "DataFrame":
            return pd.DataFrame({column.name: _from_polars(column) for column in data})
        if kind == "LazyFrame":
            raise GlmmirtError("The data is a Polars LazyFrame. Call .collect() on it first.")
    if type(data).__module__.startswith("dask"):
        raise GlmmirtError("This takes no Dask frame. Give a part of it, after .compute().")
    raise GlmmirtError(
        f"The data must be a pandas or Polars DataFrame or the path of a file, not {kind}."
    )


def has_column(frame: pd.DataFrame, name: object) -> bool:
    """Whether this names a column. A list does not."""
    return pd.api.types.is_hashable(name) and name in frame.columns


def find_column(frame: pd.DataFrame, name: Hashable) -> Hashable | None:
    """The column of this name, or else the only one that differs from it in case or spaces."""
    if name in frame.columns:
        return name
    alike = [own for own in frame.columns if str(own).strip().casefold() == str(name).casefold()]
    return alike[0] if len(alike) == 1 else None


def require_columns(frame: pd.DataFrame, names: Iterable[Hashable]) -> None:
    """Refuse names that are not columns, and suggest the nearest."""
    if unknown := [name for name in names if not has_column(frame, name)]:
        hint = nearest(str(unknown[0]), [str(name) for name in frame.columns])
        raise GlmmirtError(f"The data has no column {listing(unknown)}.{hint}")


def require_complete(labels: pd.Series) -> None:
    """Refuse a column of persons or items that has gaps."""
    if gaps := labels.isna().sum():
        raise GlmmirtError(f"The column '{labels.name}' is missing in {gaps} row(s).")


def take(values: pd.Series, rows: np.ndarray) -> pd.Series:
    """The values at these positions, renumbered from 0; position -1 gives a missing value."""
    return pd.Series(values.array.take(rows, allow_fill=True), copy=False)


def _with_categoricals(frame: pd.DataFrame) -> pd.DataFrame:
    """Arrow's dictionary columns as categoricals, which keep their order."""
    for name, kind in frame.dtypes.items():
        if isinstance(kind, pd.ArrowDtype) and hasattr(kind.pyarrow_dtype, "index_type"):
            frame = frame.copy(deep=False)
            frame[name] = frame[name].array.__arrow_array__().to_pandas().array
    return frame


def _from_polars(column: Any) -> Any:
    """Convert one column through NumPy, because Polars' own ``to_pandas`` needs pyarrow."""
    kind = column.dtype.base_type().__name__
    if kind == "Enum":
        codes = column.to_physical().cast(int).fill_null(-1).to_numpy()
        return pd.Categorical.from_codes(codes, column.dtype.categories.to_list())
    if kind == "Decimal":
        if column.dtype.scale == 0:  # may be ids, too long for a float
            return pd.array([None if v is None else int(v) for v in column.to_list()])
        return column.cast(float).to_numpy()
    if column.null_count() and (kind == "Boolean" or column.dtype.is_integer()):
        # NumPy would hold the gaps in floats, which merge ids beyond 2^53.
        values = pd.array(column.fill_null(strategy="zero").to_numpy(writable=True))
        values[np.asarray(column.is_null())] = pd.NA
        return values
    return column.to_numpy()
