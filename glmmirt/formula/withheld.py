"""Stand-ins for the data of a fit that was saved without them, or made on a cluster.

They know how many rows and units there were. Whatever needs a row is refused, with the option that
would have kept it, so no member has to ask whether the data are there.
"""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from glmmirt.arrays import Array
from glmmirt.data.labels import label
from glmmirt.errors import GlmmirtError
from glmmirt.formula.sample import Group, Sample, group_name
from glmmirt.formula.variables import Vocabulary

# Why a fit has no rows, and why it has no effects of a grouping.
REASONS = {
    "saved": (
        "the fit was saved without them. Give data where the member takes any, or save with "
        "responses=True.",
        "The fit was saved with persons=False",
    ),
    "distributed": (
        "they stayed on the Dask cluster. Give data where the member takes any, such as a sample "
        "of the persons in a pandas frame.",
        "The fit's rows stayed on the Dask cluster",
    ),
}


def refuse(reason: str = "saved") -> NoReturn:
    """Stop something that needs the fit's own rows."""
    raise GlmmirtError(
        f"This needs the data that the model was fitted to, and {REASONS[reason][0]}"
    )


class Withheld:
    """An object with these attributes, which refuses every other use."""

    def __init__(self, reason: str = "saved", **known: Any) -> None:
        self._reason = reason
        vars(self).update(known)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # copy and pickle ask for these
            raise AttributeError(name)
        refuse(self._reason)

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        refuse(self._reason)

    __array__ = __getitem__ = __contains__ = __len__ = __mod__ = _refuse


def digests(labels: pd.Index, salt: str) -> Array:
    """A number for each label, from which the label cannot be read: 64 bits of BLAKE2b."""
    salted = hashlib.blake2b(digest_size=8, key=bytes.fromhex(salt))

    def digest(value: object) -> bytes:
        own = salted.copy()
        own.update(label(value).encode(errors="surrogatepass"))
        return own.digest()

    return np.frombuffer(b"".join(map(digest, labels.tolist())), "<u8")


class WithheldSample(Sample):
    """`groups` has, by name, each grouping's `count` of units and any `digests` of their labels."""

    def __init__(
        self,
        vocabulary: Vocabulary,
        rows: int,
        used: int,
        groups: Mapping[str, Any],
        salt: str,
        reason: str = "saved",
    ) -> None:
        table: Any = Withheld(reason, rows=rows)
        super().__init__(table, Withheld(reason, size=used), vocabulary)  # type: ignore[arg-type]
        self.groups, self.salt, self.reason = groups, salt, reason

    def units(self, group: Group) -> Any:
        known = self.groups.get(group_name(group))
        return refuse(self.reason) if known is None else Withheld(self.reason, count=known["count"])

    def positions(self, group: Group, labels: pd.Index) -> Array:
        known = self.groups[group_name(group)].get("digests")
        if known is None:
            raise GlmmirtError(
                f"{REASONS[self.reason][1]}, so it has no effects of {group_name(group)}. "
                "Leave them out with re_form=."
            )
        return pd.Index(known).get_indexer(digests(labels, self.salt))
