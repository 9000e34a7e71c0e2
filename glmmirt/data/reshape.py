"""Move responses between the wide layout (a row a person) and the long one (a row an answer)."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.data import scoring
from glmmirt.data.frames import (
    as_frame,
    find_column,
    has_column,
    require_columns,
    require_complete,
    take,
)
from glmmirt.data.item_tables import answers_to, join_items, read_key
from glmmirt.data.labels import label
from glmmirt.data.wide_doubts import refuse_other_columns, refuse_summary_rows
from glmmirt.errors import GlmmirtError, listing, require_among
from glmmirt.threads import in_parallel


def to_long(
    wide: Any,
    items: Iterable[Hashable] | None = None,
    *,
    id: Hashable | None = None,
    key: Any = None,
    reverse: Iterable[Hashable] | Mapping[Hashable, Sequence[Any]] | None = None,
    properties: Any = None,
    missing: Any = None,
    categories: Sequence[Any] | None = None,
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
        The column of person ids. By default the column ``id``, in any letter case; without one,
        ids count from 1.
    key : sequence, mapping, Series, DataFrame or path, optional
        The correct answer to each item, in the order of ``items`` or by item name; a table has
        the columns ``item`` and ``key``, or one row, or one column. Answers are then scored 1 or
        0, and missing ones stay missing.
    reverse : list of items, optional
        Items to reverse, on the scale that all the items use between them, or by a categorical's
        levels. A mapping gives each its own scale, from lowest to highest.
    properties : DataFrame, mapping or path, optional
        A row for each item, whose columns are added as by `join_items`.
    missing : value or list, optional
        Codes that mean no answer. They become missing, and are never scored or reversed.
    categories : list, optional
        The scale of the reversed items from lowest to highest, where the answers leave doubt.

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
    >>> ratings = pd.DataFrame({"q1": [1, 3, 5], "q2": [4, 2, 9]})
    >>> to_long(ratings, reverse=["q2"], missing=9)["resp"].tolist()
    [1.0, 2.0, 3.0, 4.0, 5.0, nan]
    """
    wide = as_frame(wide)
    id = find_column(wide, "id") if id is None else id
    key = None if key is None else read_key(key)
    guessed = items is None and key is None
    if items is None:
        items = key.index if isinstance(key, pd.Series) else [n for n in wide.columns if n != id]
    require_columns(wide, [] if id is None else [id])
    items = _item_columns(wide, items, id)
    others = wide.drop(columns=items if id is None else [*items, id])
    if clashes := [name for name in ("id", "item", "resp") if name in others.columns]:
        raise GlmmirtError(
            "The long table makes its own columns id, item and resp, so rename or drop "
            f"{listing(clashes)} in the wide one."
        )

    answers = {name: wide[name] for name in items}
    ids = pd.Series(np.arange(1, len(wide) + 1)) if id is None else _person_ids(wide, id, answers)
    if id is None:
        refuse_summary_rows(ids, answers)
    if declared := missing is not None:
        answers = {name: scoring.without_codes(v, missing) for name, v in answers.items()}
    if guessed:
        refuse_other_columns(answers)
    if scales := _scales(items, reverse, categories):
        if key is not None:
            raise GlmmirtError("key= scores answers as right or wrong, so none can be reversed.")
        answers |= scoring.reversed_answers(answers, scales, declared)
    if key is not None:
        answers = scoring.marked(answers, answers_to(items, key), declared)

    row = np.repeat(np.arange(len(wide)), len(items))
    column = np.tile(np.arange(len(items)), len(wide))
    columns = {
        "id": take(ids, row),
        "item": pd.Categorical.from_codes(column, items),
        "resp": take(_stacked(list(answers.values())), column * len(wide) + row),
    }
    columns |= {name: take(values, row) for name, values in others.items()}
    long = pd.DataFrame(columns, copy=False)
    return long if properties is None else join_items(long, properties)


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
    require_columns(long, [id, item, resp])
    if len({id, item, resp}) < 3:
        raise GlmmirtError("id, item and resp must name three different columns.")
    require_complete(long[id])
    require_complete(long[item])
    (person, ids), (column, items) = in_parallel(
        lambda name: pd.factorize(long[name], sort=name == item and long[item].dtype == "category"),
        [id, item],
    )
    source_row = np.full((len(items), len(ids)), -1)
    source_row[column, person] = np.arange(len(long))
    if np.count_nonzero(source_row >= 0) < len(long):
        overwritten = np.flatnonzero(source_row[column, person] != np.arange(len(long)))
        first = overwritten[0]
        raise GlmmirtError(
            f"A wide table has one cell for each person and item, but {overwritten.size} row(s) "
            f"repeat a pair, such as person '{ids[person[first]]}' and item "
            f"'{items[column[first]]}'. Drop or combine the repeats first."
        )

    own_row = source_row.max(axis=0, initial=-1)
    others = {
        name: take(values, own_row)
        for name, values in long.drop(columns=[id, item, resp]).items()
        if take(values, own_row[person]).equals(values.reset_index(drop=True))
    }
    if clashes := [name for name in items if name == id or name in others]:
        raise GlmmirtError(f"Items and other columns share a name: {listing(clashes)}.")
    given = partial(pd.api.extensions.take, long[resp].values, allow_fill=True)
    answers = dict(zip(items, map(given, source_row), strict=True))
    return pd.DataFrame({id: ids, **answers, **others})


def _stacked(answers: list[pd.Series]) -> pd.Series:
    """The items end to end. Categoricals keep their order if one has all the others' levels."""
    types = [v.dtype for v in answers if isinstance(v.dtype, pd.CategoricalDtype)]
    if types and all(v.dtype == "category" or v.isna().all() for v in answers):
        widest = max(types, key=lambda own: len(own.categories))
        places = [widest.categories.get_indexer(own.categories) for own in types]
        if all((np.diff(own, prepend=-1) > 0).all() for own in places):
            answers = [v.astype(widest) for v in answers]
    return pd.concat(answers, ignore_index=True)


def _scales(
    items: list[Hashable], reverse: Any, categories: Sequence[Any] | None
) -> dict[Hashable, Sequence[Any] | None]:
    """The items to reverse, each with its scale where that is given."""
    if not isinstance(reverse, Mapping):
        listed = pd.api.types.is_list_like(reverse)
        reverse = dict.fromkeys(reverse if listed else [] if reverse is None else [reverse])
    if categories is not None and not reverse:
        raise GlmmirtError("categories= is the scale for reverse=. A model takes its own.")
    by_label = {label(name): name for name in items}
    require_among(map(label, reverse), list(by_label), "item to reverse named")
    return {by_label[label(k)]: categories if own is None else own for k, own in reverse.items()}


def _person_ids(wide: pd.DataFrame, id: Hashable, answers: scoring.Answers) -> pd.Series:
    ids = wide[id]
    refuse_summary_rows(ids, answers)
    require_complete(ids)
    if repeated := ids[ids.duplicated()].unique().tolist():
        raise GlmmirtError(
            f"A wide table has one row for each person, but the column '{id}' repeats "
            f"{listing(repeated)}. Is the data long already?"
        )
    return ids


def _item_columns(
    wide: pd.DataFrame, items: Iterable[Hashable], id: Hashable | None
) -> list[Hashable]:
    names: list[Hashable] = list(items) if pd.api.types.is_list_like(items) else [items]
    if not names:
        raise GlmmirtError("There are no item columns.")
    by_label = {label(name): name for name in wide.columns}  # a file's header is text
    names = [own if has_column(wide, own) else by_label.get(label(own), own) for own in names]
    require_columns(wide, names)
    if id in names:
        raise GlmmirtError(f"The column '{id}' holds the ids, so it cannot also be an item.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise GlmmirtError(f"Items are listed more than once: {listing(repeated)}.")
    return names
