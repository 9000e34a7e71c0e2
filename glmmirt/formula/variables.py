"""What is remembered of a formula's variables, and their values in rows of data."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.arrays import Array
from glmmirt.errors import GlmmirtError, listing
from glmmirt.formula.syntax import Node
from glmmirt.limits import MAX_MAGNITUDE


@dataclass(frozen=True)
class Variable:
    """What is remembered of a variable: a factor's levels, or the suffixes of its columns."""

    levels: tuple[str, ...] | None = None
    suffixes: tuple[str, ...] = ("",)
    ordered: bool = False
    logical: bool = False


@dataclass
class Vocabulary:
    """All that was learnt from the fit's data."""

    factors: set[str] = field(default_factory=set)  # columns that are factors even if numeric
    variables: dict[Node, Variable] = field(default_factory=dict)
    state: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Values:
    """A variable in each row: the position of its level, or of its row in `numbers`."""

    codes: Array
    count: int
    numbers: Array | None = None  # count x columns


def describe(result: pd.Series | pd.DataFrame) -> Variable:
    """What kind of variable an evaluated expression is."""
    if isinstance(result, pd.DataFrame):
        return Variable(suffixes=tuple(map(str, result.columns)))
    if isinstance(result.dtype, pd.CategoricalDtype):
        used = result.array.categories.to_numpy()[np.unique(result.array.codes)].tolist()
        return Variable(tuple(used), ordered=bool(result.dtype.ordered))
    return Variable(("FALSE", "TRUE"), logical=True) if result.dtype == bool else Variable()


def as_factor(
    node: Node, labels: list[str], index: Array, levels: tuple[str, ...], logical: bool
) -> Values:
    """Distinct labels and each row's place among them, matched to the fit's levels."""
    position = {level: k for k, level in enumerate(levels)}
    if logical:
        position |= {"0": 0, "1": 1}
    if unseen := sorted(set(labels) - set(position)):
        raise GlmmirtError(f"The fit has no {node.text} {listing(map(repr, unseen))}.")
    codes = np.array([position[text] for text in labels], np.intp)
    same = np.array_equal(codes, np.arange(codes.size))
    return Values(index if same else codes[index], len(levels))


def as_numbers(node: Node, result: pd.Series | pd.DataFrame, index: Array) -> Values:
    """Distinct values and each row's place among them, as finite numbers."""
    if isinstance(result, pd.Series) and isinstance(result.dtype, pd.CategoricalDtype):
        raise GlmmirtError(f"'{node.text}' held numbers in the fit's data, but not here.")
    numbers = result.to_numpy(float).reshape(len(result), -1)
    if not (finite := np.isfinite(numbers).all(1)).all():
        raise node.error(f"This is infinite or undefined in {(~finite[index]).sum():,} rows.")
    if (largest := np.abs(numbers).max()) > MAX_MAGNITUDE:
        raise node.error(f"This reaches {largest:.3g}; the limit is {MAX_MAGNITUDE:g}. Rescale it.")
    if node.kind != "name" and numbers.shape[1] == 1:
        distinct, codes = np.unique(numbers[:, 0], return_inverse=True)
        return Values(codes[index], distinct.size, distinct[:, None])
    return Values(index, len(numbers), numbers)
