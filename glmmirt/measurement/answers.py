"""Answers to a bank's items, from long data, wide data or a single pattern."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.arrays import representatives
from glmmirt.data import responses
from glmmirt.data.frames import as_frame
from glmmirt.data.labels import label
from glmmirt.data.table import Table
from glmmirt.errors import GlmmirtError, listing
from glmmirt.measurement.items import Items
from glmmirt.measurement.scores import Answers


def _as_long(data: Any, labels: pd.Index, columns: Mapping[str, str]) -> pd.DataFrame:
    """A frame with the columns id, item and resp."""
    if isinstance(data, Mapping | pd.Series):
        data = pd.DataFrame([dict(data.items())])
    elif isinstance(data, list | tuple | np.ndarray):
        patterns = np.atleast_2d(np.array(data, dtype=getattr(data, "dtype", object)))
        if patterns.ndim != 2 or patterns.shape[1] != len(labels):
            raise GlmmirtError(
                f"A pattern needs an answer, or None, for each of the {len(labels)} items."
            )
        data = pd.DataFrame(patterns, columns=labels)
    frame = as_frame(data)
    names = {key: own if own in frame else key for key, own in columns.items()}
    if names["item"] in frame:
        table = Table(frame)
        for name in names.values():
            if name not in table:
                raise GlmmirtError(table.absent(name))
        return pd.DataFrame({key: frame[name].array for key, name in names.items()})
    known = {label(item) for item in labels.tolist()}
    present = [column for column in frame.columns if label(column) in known]
    if not present:
        raise GlmmirtError(
            f"The data have no column '{columns['item']}', and none named after an item."
        )
    ids = pd.Index(frame[names["id"]]) if names["id"] in frame else frame.index
    if not ids.is_unique:
        raise GlmmirtError(
            f"Wide data need one row for each person, but {listing(ids[ids.duplicated()])} recur."
        )
    item = pd.Categorical.from_codes(
        np.repeat(np.arange(len(present)), len(frame)), pd.Index(present)
    )
    answers = pd.concat([frame[column] for column in present], ignore_index=True)
    return pd.DataFrame(
        {"id": ids[np.tile(np.arange(len(frame)), len(present))], "item": item, "resp": answers}
    )


def read_answers(
    data: Any,
    items: Items,
    labels: pd.Index,
    codings: Mapping[str, responses.Coding],
    columns: Mapping[str, str],
    missing: Any = None,
) -> tuple[Answers, pd.Index]:
    """The answers, and the persons in the data's order. Without a fit's codings, categories count
    from 0: nothing is inferred from a batch, in which 1 might be the lower value or the higher."""
    table = Table(_as_long(data, labels, columns))
    ids, item, answer = table["id"], table["item"], responses.blank(table["resp"], missing)
    rows = np.flatnonzero((ids.codes >= 0) & (item.codes >= 0) & (answer.codes >= 0))
    position = {label(value): k for k, value in enumerate(labels.tolist())}
    item = item.take(rows)
    if unknown := [value for value in item.values.tolist() if label(value) not in position]:
        raise GlmmirtError(f"The bank has no item {listing(map(repr, unknown))}.")
    index = np.array([position[label(value)] for value in item.values.tolist()], np.intp)[
        item.codes
    ]

    y, family = np.zeros(rows.size), items.family
    if family.counts:
        y = pd.to_numeric(answer.values, errors="coerce").to_numpy(float)[answer.codes[rows]]
        possible = (y >= 0) & (y == y.round())
    else:
        for ordinal in np.unique(items.ordinal[index]):
            own = items.ordinal[index] == ordinal
            plain = responses.Coding(
                tuple(map(str, range(1 + (family.thresholds if ordinal else 1))))
            )
            coding = codings.get("ordered" if ordinal else "binary", plain)
            y[own] = coding.apply(answer.take(rows[own]), columns["resp"])
        possible = items.possible[y.astype(np.intp), index]
    if not possible.all():
        row = int(np.argmin(possible))
        value = answer.values[answer.codes[rows[row]]]
        raise GlmmirtError(f"Item '{labels[index[row]]}' has no response {label(value)}.")
    order = np.argsort(representatives(ids.codes + 1, len(ids.values) + 1)[1:])
    answers = Answers(np.argsort(order)[ids.codes[rows]], index, y, order.size)
    return answers, ids.values[order].rename(columns["id"])
