"""The design in which every person answers every item."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.arguments import whole
from glmmirt.errors import GlmmirtError
from glmmirt.formula.room import ENTRY_BYTES, excess


def persons_for(persons: Any, items: int) -> int:
    """The number of persons, if there is room for their answers to so many items."""
    count = whole(persons, "persons=")
    if too_much := excess(count * items * ENTRY_BYTES):
        raise GlmmirtError(f"The answers of {count:,} persons to {items:,} items {too_much}")
    return count


def crossed(persons: Any, items: Any, params: Mapping[str, Any]) -> pd.DataFrame:
    """A row for each person and item. Without `items`, those of the first parameter by item."""
    if items is None:
        each = [own for own in params.values() if isinstance(own, list) or hasattr(own, "items")]
        if not each:
            raise GlmmirtError("items= must be given, unless params has a value for each item.")
        items = len(each[0]) if isinstance(each[0], list) else list(each[0].keys())
    if not pd.api.types.is_list_like(items):
        persons_for(persons, count := whole(items, "items="))
        items = [f"q{k:0{len(str(count))}}" for k in range(1, count + 1)]
    labels = pd.Index(list(items), tupleize_cols=False)
    if not len(labels) or not labels.is_unique or labels.hasnans:
        raise GlmmirtError("items= must list one or more labels, all different.")
    ids = np.arange(1, persons_for(persons, len(labels)) + 1)
    item = pd.Categorical.from_codes(np.tile(np.arange(len(labels)), ids.size), labels)
    return pd.DataFrame({"id": ids.repeat(len(labels)), "item": item})
