"""Numbers with a decimal comma, which as labels would turn a covariate into a factor."""

import numpy as np
import pandas as pd

from glmmirt.errors import GlmmirtError

_NUMBER = r"\s*[-+]?(\d+|\d{1,3}(\.\d{3})+)(,\d+)?([eE][-+]?\d+)?\s*"
_THOUSANDS = r"\s*[-+]?[1-9]\d{0,2},\d{3}\s*"
_OPTIONS = r"[1-9],[1-9]"  # two ticked boxes, in a file that has commas between its fields


def with_decimal_commas(frame: pd.DataFrame, source: str, sep: str, stated: bool) -> pd.DataFrame:
    """Respell such numbers with a point. Unless `stated`, the file must leave no doubt."""
    found = {
        name: labels
        for name, column in frame.items()
        if column.dtype.kind == "O" and (labels := _numbers(column, stated)) is not None
    }
    if found and not stated:
        name, labels = next(iter(found.items()))
        cells = pd.concat(found.values())
        cells = cells[cells.str.contains(",")]
        floats = frame.select_dtypes(float)
        merges = any(_respelt(own).astype(float).duplicated().any() for own in found.values())
        doubtful = f"{_THOUSANDS}|{_OPTIONS}" if sep == "," else _THOUSANDS
        if (
            cells.str.fullmatch(f"(?:{doubtful})").all()
            or (floats % 1 > 0).any(axis=None)
            or merges
        ):
            raise GlmmirtError(
                f"{source} has '{cells.iloc[0]}' in the column '{name}', where the comma may or "
                "may not be a decimal mark. Give read() or the command line ',' or '.' as decimal."
            )
    for name, labels in found.items():
        spelling = dict(zip(labels, _respelt(labels), strict=True))
        frame[name] = frame[name].astype(str).map(spelling).astype(object)
    return frame


def _numbers(column: pd.Series, stated: bool) -> pd.Series | None:
    """A column's distinct cells, if they are all numbers and some have a mark."""
    first = pd.Series(column.iloc[:20].dropna(), dtype=str)
    if not first.str.fullmatch(_NUMBER).all():  # spares a pass over a column of words
        return None
    labels = pd.Series(np.asarray(column.dropna().unique(), object), dtype=object)
    text = labels.astype(str)
    marked = text.str.contains("[,.]" if stated else ",").any()
    return text if marked and text.str.fullmatch(_NUMBER).all() else None


def _respelt(labels: pd.Series) -> pd.Series:
    return labels.str.replace(".", "").str.replace(",", ".")
