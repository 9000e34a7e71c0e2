"""A command's files: checked before the work, and put in place together after it."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pandas as pd

from glmmirt.data.atomic import expanded, replacing, writable
from glmmirt.data.writing import delimited, require_table, write_table
from glmmirt.errors import GlmmirtError


def require_outputs(outputs: Iterable[Path], inputs: Iterable[Path | None]) -> None:
    """Refuse an output that cannot be made, or that is an input or another output."""
    taken = [(expanded(path).resolve(), "the input") for path in inputs if path is not None]
    for path in outputs:
        target = writable(path)
        for other, role in taken:
            if target == other or (target.exists() and other.exists() and target.samefile(other)):
                raise GlmmirtError(f"'{path}' is also {role}. Choose another name.")
        if not os.access(target.parent, os.W_OK | os.X_OK):
            raise GlmmirtError(f"Cannot write '{path}': no permission to write in its folder.")
        taken.append((target, "another output"))


def require_tables(outputs: Collection[Path], inputs: Iterable[Path | None]) -> None:
    """The same for outputs that are all tables, whose formats must be ones that can be written."""
    require_outputs(outputs, inputs)
    for path in outputs:
        require_table(path)


def write_together(writers: Mapping[Path, Callable[[Path], object]]) -> None:
    """Call each writer on a draft. No file is replaced until every draft is complete."""
    with ExitStack() as stack:
        for path, write in writers.items():
            draft = stack.enter_context(replacing(path))
            named = draft.with_name(path.name)  # a link's own ending chooses the format
            try:
                write(named)
            except GlmmirtError as error:
                raise GlmmirtError(str(error).replace(str(named), str(path))) from error
            named.replace(draft)


def write_tables(tables: Mapping[Path, pd.DataFrame]) -> None:
    """Write each table to its file, all of them or none."""
    write_together({path: partial(write_table, table) for path, table in tables.items()})


def print_table(table: pd.DataFrame) -> None:
    """CSV on stdout, as bytes, so that it is UTF-8 whatever the terminal's encoding."""
    sys.stdout.buffer.write(delimited(table))
    sys.stdout.buffer.flush()
