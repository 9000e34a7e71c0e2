"""One reader for every kind of data file, chosen by the name's ending."""

from __future__ import annotations

import gzip
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd

from glmmirt.arguments import whole
from glmmirt.data.atomic import expanded
from glmmirt.data.csv_files import parse_csv
from glmmirt.data.file_sizes import check_size
from glmmirt.data.labelled_files import READERS, read_labelled
from glmmirt.data.labels import label
from glmmirt.data.workbooks import sheet_as_csv
from glmmirt.errors import GlmmirtError, listing

_OTHERS = (".xls", ".xlsb", ".ods", ".rds", ".rda", ".rdata", ".sas7bdat", ".zip")


def read(
    path: str | os.PathLike[str],
    *,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    skip: int = 0,
    sheet: str | None = None,
    na: Any = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, xlsx, Parquet, SPSS or Stata file, as `irt` and `glmer` do with a path.

    Parameters
    ----------
    sep : str, optional
        Between the fields of a text file. By default the header's comma, semicolon or tab.
    decimal : {".", ","}, optional
        The decimal mark of numbers written as text, for those such as 1,234 that are in doubt.
    encoding : str, optional
        Of a text file that is not UTF-8, such as "cp1252" or "utf-16".
    skip : int
        Rows above the column names, in a text file or a sheet, where these are in doubt.
    sheet : str, optional
        The sheet's name, if several in the workbook have data.
    na : value or list, optional
        Cells of a text file or a sheet that are missing in every column, such as "n/a".
    """
    if not isinstance(path, str | os.PathLike):
        raise GlmmirtError(f"Give the path of the file to read, not a {type(path).__name__}.")
    path, skip = expanded(path), whole(skip, "skip", least=0)
    kind, source = path.suffix.lower(), f"The file '{path}'"
    na = [] if na is None else list(na) if pd.api.types.is_list_like(na) else [na]
    given = {"sep": sep, "decimal": decimal, "encoding": encoding, "skip": skip, "sheet": sheet}
    given |= {"na": na}
    binary = dict.fromkeys([".parquet", *READERS], "") | {".xlsx": "skip sheet decimal na"}
    known = binary.get(kind, "sep decimal encoding skip na").split()
    if unused := [name for name, value in given.items() if value and name not in known]:
        raise GlmmirtError(f"{source} is of a kind that takes no {listing(unused)}.")
    if not path.exists():
        raise GlmmirtError(f"{source} does not exist.")
    if kind in _OTHERS:
        raise GlmmirtError(f"{source} is of a kind that is not read. Save it as CSV or xlsx.")
    with _naming(source):
        if not path.stat().st_size:
            raise GlmmirtError(f"{source} is empty.")
        check_size(path, source)
        if kind == ".parquet":
            frame = pd.read_parquet(path)
            return frame.reset_index(drop=not any(frame.index.names))
        if kind in READERS:
            return read_labelled(path, source)
        if kind == ".xlsx":
            content, sep = sheet_as_csv(path, sheet, source), ","
        else:
            content = gzip.decompress(path.read_bytes()) if kind == ".gz" else path.read_bytes()
            content = content.decode(encoding).encode() if encoding else content
        return parse_csv(content, source, sep, decimal, skip, [label(cell) for cell in na])


def read_records(path: str | os.PathLike[str]) -> pd.DataFrame:
    """A table from JSON with an object for each row, as `write_table` leaves it."""
    path, source = expanded(path), f"The file '{path}'"
    if not path.exists():
        raise GlmmirtError(f"{source} does not exist.")
    with _naming(source):
        check_size(path, source)
        rows = json.loads(path.read_bytes())
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise GlmmirtError(f"{source} is not a list of rows. If save() wrote it, use load().")
    return pd.DataFrame(rows)


@contextmanager
def _naming(source: str) -> Iterator[None]:
    try:
        yield
    except (GlmmirtError, MemoryError):
        raise
    except UnicodeError as error:
        raise GlmmirtError(
            f"{source} is not UTF-8 text, or not in the given encoding. Save it as CSV UTF-8, or "
            "give read() or the command line its encoding, such as cp1252 or utf-16."
        ) from error
    except Exception as error:  # each library has its own errors for a damaged file
        raise GlmmirtError(f"{source} cannot be read: {str(error).strip()}") from error
