"""One writer for every kind of table, chosen by the name's ending."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.data.atomic import replacing, writable
from glmmirt.errors import GlmmirtError, listing
from glmmirt.extras import need

SHEET_SHAPE = (1_048_576, 16_384)
CELL_LENGTH = 32_767
# A spreadsheet computes a cell that begins with one of these.
_FORMULA_START = re.compile(r"(?=\s*[=+\-@]|[\t\r])(?![+-]?\d+(?:\.\d+)?$)")
# Spreadsheets keep 15 digits of a number, and most readers of JSON little more.
_LONG_INTEGER = 10**15


def write_table(table: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write a table as CSV, TSV, xlsx or JSON, with every digit, and whole or not at all.

    A missing value is an empty cell, or null. xlsx and JSON have no infinity, so there it is the
    text "Inf" or "-Inf". A label such as =1+1 is a text cell in xlsx, and gets a leading
    apostrophe in CSV and TSV. JSON is a list with an object for each row. A name that promises no
    format gets CSV.

    Parameters
    ----------
    table : DataFrame
        Its index becomes the first columns, unless it only counts the rows and has no name.
    path : str or path

    Examples
    --------
    >>> import tempfile
    >>> table = pd.DataFrame({"theta": [0.1, np.inf]}, pd.Index(["007", "=1+1"], name="id"))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_table(table, path := Path(folder, "scores.csv"))
    ...     path.read_text().split()
    ['id,theta', '007,0.1', "'=1+1,inf"]
    """
    require_table(path)
    with replacing(path) as draft:
        _WRITERS.get(Path(path).suffix.lower(), _WRITERS[".csv"])(table, draft)


def require_table(path: str | os.PathLike[str]) -> None:
    """Refuse a path to which `write_table` could not write."""
    writable(path)
    kind = Path(path).suffix.lower()
    if kind in (".xls", ".ods", ".parquet", ".sav", ".dta", ".gz", ".zip", ".html", ".pdf"):
        raise GlmmirtError(f"Cannot write '{path}': a table's name ends in {listing(_WRITERS)}.")
    if kind == ".xlsx":
        need("openpyxl", "files")


def delimited(table: pd.DataFrame, sep: str = ",") -> bytes:
    """The content of a CSV or TSV file, in UTF-8."""

    def as_text(values: Any) -> list[str]:
        return ["'" * bool(_FORMULA_START.match(text)) + text for text in map(str, values)]

    table = _flat(table)
    for k, (_, column) in enumerate(table.items()):
        if not pd.api.types.is_numeric_dtype(column):
            table.isetitem(k, pd.Series(as_text(column.tolist()), dtype=object).mask(column.isna()))
        elif column.dtype == float:  # digits are slow to find, and a short test has few scores
            codes, bits = pd.factorize(column.to_numpy().view(np.int64))
            texts = np.array([repr(v) * (v == v) for v in bits.view(float).tolist()], object)
            table.isetitem(k, pd.Series(texts[codes], dtype=object))
    header = as_text(table.columns)
    return table.to_csv(sep=sep, index=False, header=header, lineterminator="\n").encode()


def _flat(table: pd.DataFrame) -> pd.DataFrame:
    counts_rows = isinstance(table.index, pd.RangeIndex) and table.index.name is None
    return table.reset_index(drop=counts_rows, allow_duplicates=True)


def _cells(column: pd.Series) -> list[Any]:
    """The values as None, bool, int, finite float or text."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object).infer_objects()
    cells = column.astype(object)
    if pd.api.types.is_float_dtype(column):
        values = column.to_numpy(float, na_value=np.nan)
        cells = cells.mask(values == np.inf, "Inf").mask(values == -np.inf, "-Inf")
    elif not pd.api.types.is_numeric_dtype(column) or (column.abs() >= _LONG_INTEGER).any():
        cells = cells.astype(str).astype(object)
    return np.where(column.isna(), np.array(None), cells).tolist()


def _json(table: pd.DataFrame, path: Path) -> None:
    table = _flat(table)
    names = pd.Index(map(str, table.columns))
    if names.has_duplicates:
        raise GlmmirtError(f"JSON cannot hold two columns named {names[names.duplicated()][0]}.")
    rows = zip(*(_cells(column) for _, column in table.items()), strict=True)
    keys, encode = list(names), json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode
    lines = (encode(dict(zip(keys, row, strict=True))) for row in rows)
    path.write_text("[\n" + ",\n".join(lines) + "\n]\n", "utf-8")


def _xlsx(table: pd.DataFrame, path: Path) -> None:
    openpyxl, table = need("openpyxl", "files"), _flat(table)
    if len(table) >= SHEET_SHAPE[0] or table.shape[1] > SHEET_SHAPE[1]:
        raise GlmmirtError(
            f"A sheet cannot hold {len(table):,} rows of {table.shape[1]:,} columns. Write CSV."
        )
    columns = [[str(name), *_cells(column)] for name, column in table.items()]
    illegal = openpyxl.cell.cell.ILLEGAL_CHARACTERS_RE
    for text in (value for column in columns for value in column if isinstance(value, str)):
        if len(text) > CELL_LENGTH or illegal.search(text):
            raise GlmmirtError(f"A sheet cannot hold the text {text[:40]!r}. Write CSV or JSON.")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: Any) -> Any:
        if not isinstance(value, str | float):
            return value
        # Left to itself, openpyxl takes =1+1 for a formula and rounds a float to 16 digits.
        own = openpyxl.cell.WriteOnlyCell(sheet, str(value))
        own.data_type = "s" if isinstance(value, str) else "n"
        return own

    for row in zip(*columns, strict=True):
        sheet.append(list(map(cell, row)))
    book.save(path)


_WRITERS: dict[str, Callable[[pd.DataFrame, Path], object]] = {
    ".csv": lambda table, path: path.write_bytes(delimited(table)),
    ".tsv": lambda table, path: path.write_bytes(delimited(table, "\t")),
    ".xlsx": _xlsx,
    ".json": _json,
}
