"""glmmirt's own files: one JSON object with a format, a version, a kind, a checksum and content.

Beside JSON's own values the content may hold objects with one key that begins with "$": arrays,
labels and coded columns. Reading builds only those, so a file can never run code.
"""

from __future__ import annotations

import base64
import hashlib
import json
import math
import os
import secrets
from collections.abc import Callable, Mapping
from importlib.metadata import version
from itertools import chain
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from glmmirt.arrays import Array
from glmmirt.data.atomic import expanded, replacing
from glmmirt.data.table import Column
from glmmirt.errors import GlmmirtError
from glmmirt.limits import MAX_SAVED_BYTES

FORMAT, VERSION = "glmmirt", 2
MOST_LISTED = 10_000  # numbers of an array that are written out; more are packed, which is quicker

Loaded = TypeVar("Loaded")


def write(path: str | os.PathLike[str], kind: str, content: Mapping[str, Any]) -> None:
    """Write the whole file, or leave what was there."""
    text = _dumped(_plain(content))
    if len(text) > MAX_SAVED_BYTES:
        raise GlmmirtError(
            f"This {kind} would take {len(text):,} bytes; the limit is {MAX_SAVED_BYTES:,}."
        )
    head = {"format": FORMAT, "version": VERSION, "kind": kind, "written_by": version("glmmirt")}
    opening = json.dumps(head | {"sha256": _checksum(text)}).removesuffix("}")
    with replacing(path) as draft, draft.open("wb") as file:
        file.writelines([f'{opening},\n"content": '.encode(), text, b"}\n"])


def read(path: str | os.PathLike[str], builders: Mapping[str, Callable[[Any], Loaded]]) -> Loaded:
    """What the builder of the file's kind makes of its content."""
    found = _envelope(path)
    if found.get("kind") not in list(builders):
        raise GlmmirtError(
            f"'{path}' holds a saved {found.get('kind')}, not a {' or '.join(builders)}."
        )
    try:
        if _checksum(_dumped(found["content"])) != found["sha256"]:
            raise ValueError("it was changed after it was saved")
        with np.errstate(all="ignore"):
            return builders[found["kind"]](_revived(found["content"]))
    except MemoryError:
        raise
    except Exception as error:  # whatever the content lacks, the cause is the same
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise GlmmirtError(f"'{path}' is damaged: {cause}.") from error


def is_saved(path: str | os.PathLike[str]) -> bool:
    """Whether a file begins as these do, and as no table does."""
    if not os.access(file := expanded(path), os.R_OK) or not file.is_file():
        return False
    with file.open("rb") as opened:
        return opened.read(64).lstrip().startswith(b"{")


def _envelope(path: str | os.PathLike[str]) -> dict[str, Any]:
    if not isinstance(path, str | os.PathLike):
        raise GlmmirtError(f"Give the path of a saved file, not a {type(path).__name__}.")
    file = expanded(path)
    if not file.is_file():
        raise GlmmirtError(f"There is no file '{path}'.")
    if (size := file.stat().st_size) > MAX_SAVED_BYTES:
        raise GlmmirtError(f"'{path}' has {size:,} bytes; the limit is {MAX_SAVED_BYTES:,}.")
    try:
        found = json.loads(file.read_bytes())
    except OSError as error:
        raise GlmmirtError(f"Cannot read '{path}': {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise GlmmirtError(
            f"'{path}' is damaged, or was not written by save(): it is not JSON ({error})."
        ) from error
    if not isinstance(found, dict) or found.get("format") != FORMAT:
        raise GlmmirtError(f"'{path}' was not written by glmmirt's save().")
    if type(number := found.get("version")) is not int or number < 1:
        raise GlmmirtError(f"'{path}' is damaged: it has no format version.")
    if number > VERSION:
        raise GlmmirtError(
            f"'{path}' has format version {number}, from the newer glmmirt "
            f"{found.get('written_by')}. This one reads up to version {VERSION}: upgrade it."
        )
    return found


def _dumped(content: Any) -> bytes:
    """The one spelling that the checksum is taken of, so that a file may be laid out anew.

    Base64 has nothing to escape, and json is slow to find that out, so it is put in afterwards.
    """
    packed, gap = [], secrets.token_hex(16)

    def set_aside(own: bytes) -> str:
        packed.append(own)
        return gap

    text = json.dumps(content, separators=(",", ":"), allow_nan=False, default=set_aside)
    return b"".join(chain(*zip(text.encode().split(gap.encode()), [*packed, b""], strict=True)))


def _checksum(text: bytes) -> str:
    return hashlib.sha256(text).hexdigest()


def _plain(value: Any) -> Any:
    """A value in JSON's types and Base64. A label of another type, such as a date, is its text."""
    match value:
        case None | bool() | int() | str():
            return value
        case float():
            return value if math.isfinite(value) else {"$number": str(float(value))}
        case np.bool_() | np.integer() | np.floating():
            return _plain(value.item())
        case np.ndarray() if value.dtype.kind in "biuf":
            return {"$array": _packed(value)}
        case pd.Index():
            return {"$labels": _plain(_index_record(value))}
        case Column():
            codes = value.codes.astype(np.min_scalar_type(-len(value.values) - 1))
            return {"$column": _plain(vars(value) | {"codes": codes})}
        case Mapping():
            if all(isinstance(key, str) and not key.startswith("$") for key in value):
                return {key: _plain(own) for key, own in value.items()}
            return {"$pairs": _plain(list(value.items()))}
    return [_plain(own) for own in value] if pd.api.types.is_list_like(value) else str(value)


def _revived(value: Any) -> Any:
    match value:
        case list():
            return [_revived(own) for own in value]
        case {"$number": text}:
            return float(text)
        case {"$array": record}:
            return _unpacked(**record)
        case {"$labels": record}:
            return _index(**_revived(record))
        case {"$column": record}:
            own = _revived(record)
            return Column(**own | {"codes": own["codes"].astype(np.intp)})
        case {"$pairs": pairs}:
            return dict(_revived(pairs))
        case dict():
            return {key: _revived(own) for key, own in value.items()}
    return value


def _packed(array: Array) -> dict[str, Any]:
    record: dict[str, Any] = {"dtype": array.dtype.name, "shape": list(array.shape)}
    if array.size <= MOST_LISTED and np.isfinite(array).all():
        return record | {"values": array.ravel().tolist()}
    square = array.ndim == 2 and array.shape[0] == array.shape[1]
    if square and np.array_equal(array, array.T):
        record["symmetric"], array = True, array[np.tri(len(array), dtype=bool)]
    little_endian = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
    return record | {"values": base64.b64encode(little_endian.data)}


def _unpacked(
    dtype: str, shape: list[int], values: list[float] | str, symmetric: bool = False
) -> Array:
    kind = np.dtype(dtype)
    if kind.kind not in "biuf":
        raise ValueError(f"an array holds {dtype}")
    if isinstance(values, list):
        return np.array(values, kind).reshape(shape)
    flat = np.frombuffer(base64.b64decode(values), kind.newbyteorder("<")).astype(kind)
    if not symmetric:
        return flat.reshape(shape)
    if shape != [size := math.isqrt(2 * flat.size), size]:
        raise ValueError("a triangle does not suit its shape")
    whole, lower = np.empty(shape, kind), np.tri(size, dtype=bool)
    whole[lower] = whole.T[lower] = flat
    return whole


def _index_record(index: pd.Index) -> dict[str, Any]:
    if isinstance(index, pd.MultiIndex):
        return {"values": [*map(index.get_level_values, range(index.nlevels))], "dtype": "levels"}
    if isinstance(index, pd.CategoricalIndex):
        index = pd.Index(np.asarray(index), name=index.name)
    dtype, kind = str(index.dtype), index.dtype.kind
    if isinstance(index.dtype, np.dtype) and kind in "biuf":
        return {"values": index.to_numpy(), "dtype": dtype, "name": index.name}
    typed = isinstance(index, pd.DatetimeIndex) or dtype == "str"
    return {"values": index.tolist(), "dtype": dtype if typed else "object", "name": index.name}


def _index(values: Any, dtype: str, name: Any = None) -> pd.Index:
    if dtype == "levels":
        return pd.MultiIndex.from_arrays(values)
    return pd.Index(values, dtype=dtype, name=name, tupleize_cols=False)
