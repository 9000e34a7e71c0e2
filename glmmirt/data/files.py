"""One reader for every kind of data file, chosen by the name's ending."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from glmmirt.data.csv_files import parse_csv
from glmmirt.errors import GlmmirtError, listing
from glmmirt.extras import need

_LABELLED = {".sav": "read_sav", ".zsav": "read_sav", ".dta": "read_dta"}


def read(
    path: str | os.PathLike[str],
    *,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    skip: int = 0,
    sheet: str | None = None,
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
        Rows above the column names, in a text file or a sheet.
    sheet : str, optional
        The sheet's name, if several in the workbook have data.
    """
    path = Path(path).expanduser()
    kind, source = path.suffix.lower(), f"The file '{path}'"
    given = {"sep": sep, "decimal": decimal, "encoding": encoding, "skip": skip, "sheet": sheet}
    binary = dict.fromkeys([".parquet", *_LABELLED], "") | {".xlsx": "skip sheet decimal"}
    known = binary.get(kind, "sep decimal encoding skip").split()
    if unused := [name for name, value in given.items() if value and name not in known]:
        raise GlmmirtError(f"{source} is of a kind that takes no {listing(unused)}.")
    if not isinstance(skip, int) or skip < 0:
        raise GlmmirtError(f"skip is a number of rows, not {skip!r}.")
    if not path.exists():
        raise GlmmirtError(f"{source} does not exist.")
    with _naming(source):
        if kind == ".parquet":
            need("pyarrow", "files")
            frame = pd.read_parquet(path)
            return frame.reset_index(drop=not any(frame.index.names))
        if kind in _LABELLED:
            frame, meta = getattr(need("pyreadstat", "files"), _LABELLED[kind])(str(path))
            return _with_labels(frame, meta.variable_value_labels)
        if kind == ".xlsx":
            content, sep = _sheet(path, sheet, source), ","
        else:
            content = path.read_text(encoding).encode() if encoding else path.read_bytes()
        return parse_csv(content, source, sep, decimal, skip)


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


def _sheet(path: Path, name: str | None, source: str) -> bytes:
    """A sheet as CSV, so that its columns get the types that a text file's would."""
    need("openpyxl", "files")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
        sheets = pd.read_excel(path, None, header=None, dtype=object, na_filter=False)
    names = [key for key, cells in sheets.items() if cells.size and name in (None, key)]
    if len(names) != 1:
        raise GlmmirtError(
            f"{source} has the sheets {listing(sheets)}. Give read() or the command line the "
            "name of one with data, as sheet."
        )
    return sheets[names[0]].to_csv(index=False, header=False).encode()


def _with_labels(frame: pd.DataFrame, labels: Mapping[str, Mapping[Any, str]]) -> pd.DataFrame:
    """Columns whose every value has a label of its own become factors, in the codes' order."""
    for name, own in labels.items():
        codes = sorted(own, key=lambda code: (isinstance(code, str), code))
        if frame[name].dropna().isin(codes).all() and len(set(own.values())) == len(own):
            frame[name] = pd.Categorical(frame[name].map(own), [own[code] for code in codes])
    return frame
