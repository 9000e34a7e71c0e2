"""Move responses between the wide layout (a row a person) and the long one (a row an answer)."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.data.frames import as_frame
from glmmirt.errors import GlmmirtError, listing, nearest


def to_long(
    wide: Any,
    items: Iterable[Hashable] | None = None,
    *,
    id: Hashable | None = None,
    key: Any = None,
) -> pd.DataFrame:
    """Stack a table with one column for each item into one row for each answer.

    Parameters
    ----------
    wide : DataFrame or path
        One row for each person.
    items : list of column names, optional
        The item columns, in the order wanted. By default, the items that ``key`` names, or else
        every column but the ids.
    id : column name, optional
        The column of person ids. By default the column ``id``; without one, ids count from 1.
    key : sequence, mapping or Series, optional
        The correct answer to each item, in the order of ``items`` or by item name. Answers are
        then scored 1 or 0, and missing ones stay missing.

    Returns
    -------
    pandas.DataFrame
        Columns ``id``, ``item`` (a categorical in the items' order), ``resp``, and the other
        columns of ``wide``. Rows run person by person, with a row for each missing answer too.

    Examples
    --------
    >>> wide = pd.DataFrame({"q1": ["A", "C"], "q2": ["B", None], "age": [19, 23]})
    >>> to_long(wide, key={"q1": "A", "q2": "D"})
       id item  resp  age
    0   1   q1   1.0   19
    1   1   q2   0.0   19
    2   2   q1   0.0   23
    3   2   q2   NaN   23
    """
    wide = as_frame(wide)
    if id is None and "id" in wide.columns:
        id = "id"
    ids = pd.Series(np.arange(1, len(wide) + 1)) if id is None else _person_ids(wide, id)
    key = None if key is None else _plain_key(key)
    if items is None:
        items = key if isinstance(key, dict) else [name for name in wide.columns if name != id]
    items = _item_columns(wide, items, id)
    others = wide.drop(columns=items if id is None else [*items, id])
    if clashes := [name for name in ("id", "item", "resp") if name in others.columns]:
        raise GlmmirtError(
            "The long table makes its own columns id, item and resp, so rename or drop "
            f"{listing(clashes)} in the wide one."
        )

    answers = [wide[name] for name in items] if key is None else _scored(wide, items, key)
    row = np.repeat(np.arange(len(wide)), len(items))
    column = np.tile(np.arange(len(items)), len(wide))
    stacked = pd.concat(answers, ignore_index=True)
    columns = {
        "id": _take(ids, row),
        "item": pd.Categorical.from_codes(column, items),
        "resp": _take(stacked, column * len(wide) + row),
    }
    columns |= {name: _take(values, row) for name, values in others.items()}
    return pd.DataFrame(columns, copy=False)


def to_wide(
    long: Any, *, id: Hashable = "id", item: Hashable = "item", resp: Hashable = "resp"
) -> pd.DataFrame:
    """Spread one row for each answer into a table with one column for each item.

    Parameters
    ----------
    long : DataFrame or path
        At most one row for each person and item.
    id, item, resp : column names
        The columns of persons, items and answers.

    Returns
    -------
    pandas.DataFrame
        One row for each person, in order of appearance: the id, the items, and the other columns
        that are constant within each person. Items follow a categorical's order, or else their
        order of appearance. An item that a person did not see is missing.

    Examples
    --------
    >>> long = pd.DataFrame(
    ...     {"id": [7, 7, 3], "item": ["q1", "q2", "q1"], "resp": [1, 0, 0], "age": [19, 19, 23]}
    ... )
    >>> to_wide(long)
       id  q1   q2  age
    0   7   1  0.0   19
    1   3   0  NaN   23
    """
    long = as_frame(long)
    _require_columns(long, [id, item, resp])
    if len({id, item, resp}) < 3:
        raise GlmmirtError("id, item and resp must name three different columns.")
    _require_complete(long[id])
    _require_complete(long[item])
    person, ids = pd.factorize(long[id])
    column, items = pd.factorize(long[item], sort=long[item].dtype == "category")

    source_row = np.full((len(items), len(ids)), -1)
    source_row[column, person] = np.arange(len(long))
    overwritten = np.flatnonzero(source_row[column, person] != np.arange(len(long)))
    if overwritten.size:
        first = overwritten[0]
        raise GlmmirtError(
            f"A wide table has one cell for each person and item, but {overwritten.size} row(s) "
            f"repeat a pair, such as person '{ids[person[first]]}' and item "
            f"'{items[column[first]]}'. Drop or combine the repeats first."
        )

    own_row = source_row.max(axis=0, initial=-1)
    others = {
        name: _take(values, own_row)
        for name, values in long.drop(columns=[id, item, resp]).items()
        if _take(values, own_row[person]).equals(values.reset_index(drop=True))
    }
    if clashes := [name for name in items if name == id or name in others]:
        raise GlmmirtError(f"Items and other columns share a name: {listing(clashes)}.")
    answers = {name: _take(long[resp], rows) for name, rows in zip(items, source_row, strict=True)}
    return pd.DataFrame({id: ids, **answers, **others})


def _take(values: pd.Series, rows: np.ndarray) -> pd.Series:
    """The values at these positions, renumbered from 0; position -1 gives a missing value."""
    return pd.Series(values.array.take(rows, allow_fill=True), copy=False)


def _require_columns(frame: pd.DataFrame, names: Iterable[Hashable]) -> None:
    if unknown := [name for name in names if name not in frame.columns]:
        hint = nearest(str(unknown[0]), [str(name) for name in frame.columns])
        raise GlmmirtError(f"The data has no column {listing(unknown)}.{hint}")


def _require_complete(labels: pd.Series) -> None:
    if gaps := labels.isna().sum():
        raise GlmmirtError(f"The column '{labels.name}' is missing in {gaps} row(s).")


def _person_ids(wide: pd.DataFrame, id: Hashable) -> pd.Series:
    _require_columns(wide, [id])
    ids = wide[id]
    _require_complete(ids)
    if repeated := ids[ids.duplicated()].unique().tolist():
        raise GlmmirtError(
            f"A wide table has one row for each person, but the column '{id}' repeats "
            f"{listing(repeated)}. Is the data long already?"
        )
    return ids


def _item_columns(
    wide: pd.DataFrame, items: Iterable[Hashable], id: Hashable | None
) -> list[Hashable]:
    names: list[Hashable] = [items] if isinstance(items, str) else list(items)
    if not names:
        raise GlmmirtError("There are no item columns.")
    _require_columns(wide, names)
    if id in names:
        raise GlmmirtError(f"The column '{id}' holds the ids, so it cannot also be an item.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise GlmmirtError(f"Items are listed more than once: {listing(repeated)}.")
    return names


def _plain_key(key: Any) -> dict[Hashable, Any] | list[Any]:
    """The key as a dict if it goes by item name, and as a list if it goes by position."""
    if isinstance(key, pd.DataFrame):
        if 1 not in key.shape:
            raise GlmmirtError("A key given as a frame must have a single row or a single column.")
        key = key.iloc[:, 0] if key.shape[1] == 1 else key.iloc[0]
    if isinstance(key, pd.Series) and not key.index.equals(pd.RangeIndex(len(key))):
        return key.to_dict()
    if not isinstance(key, Iterable):
        raise GlmmirtError(f"The key must give one answer for each item, not the value {key!r}.")
    return dict(key) if isinstance(key, Mapping) else list(key)


def _scored(
    wide: pd.DataFrame, items: list[Hashable], key: dict[Hashable, Any] | list[Any]
) -> list[pd.Series]:
    """Each item's answers as 1, 0 or missing."""
    if isinstance(key, list):
        if len(key) != len(items):
            raise GlmmirtError(
                f"The key has {len(key)} answers for {len(items)} items. If some columns are not "
                "items, list the items with items=."
            )
        key = dict(zip(items, key, strict=True))
    if unkeyed := [name for name in items if np.all(pd.isna(key.get(name)))]:
        raise GlmmirtError(f"The key has no answer for {listing(unkeyed)}.")
    if several := [name for name in items if pd.api.types.is_list_like(key[name])]:
        raise GlmmirtError(f"The key has more than one answer for {listing(several)}.")

    scores = [
        wide[name].isin([key[name]]).astype(int).mask(wide[name].isna() | wide[name].isin([""]))
        for name in items
    ]
    if len(wide) and not any(score.any() for score in scores):
        raise GlmmirtError(
            "No answer at all matches the key. Check that the key is written like the answers: "
            "in the same letter case, and both as text or both as numbers."
        )
    return scores
