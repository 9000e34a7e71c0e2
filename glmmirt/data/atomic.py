"""Writing a file whole or not at all."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from glmmirt.errors import GlmmirtError


def expanded(path: str | os.PathLike[str]) -> Path:
    """The path with ~ as the home folder. A name of no user, such as ~$book.xlsx, stays."""
    return Path(os.path.expanduser(path))  # noqa: PTH111  (pathlib would raise)


def writable(path: str | os.PathLike[str]) -> Path:
    """The file that `path` names, through any link, if a file can be put there."""
    if not isinstance(path, str | os.PathLike):
        raise GlmmirtError(f"Give the path of the file to write, not a {type(path).__name__}.")
    target = expanded(path).resolve()
    if target.exists() and not target.is_file():
        raise GlmmirtError(f"Cannot write '{path}': it is not a regular file.")
    if not target.parent.is_dir():
        raise GlmmirtError(f"Cannot write '{path}': there is no folder '{Path(path).parent}'.")
    return target


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A draft of the same name, which takes the place of `path` if the block ends without error."""
    target = writable(path)
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".glmmirt-") as folder:
            draft = Path(folder, target.name)
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            if target.exists():  # a file kept private stays private
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise GlmmirtError(f"Cannot write '{path}': {error.strerror or error}.") from error
