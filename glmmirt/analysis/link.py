"""`link`: put one calibration on the scale of another, through the items that they share."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.analysis.link_result import Link
from glmmirt.arguments import choice
from glmmirt.arrays import Array
from glmmirt.data.item_tables import unmasked
from glmmirt.data.labels import label
from glmmirt.errors import GlmmirtError, listing, nearest
from glmmirt.measurement.bank import ItemBank
from glmmirt.measurement.curves import require_categories
from glmmirt.measurement.items import Items
from glmmirt.measurement.linking.constants import METHODS, Pair
from glmmirt.measurement.sitting import finite
from glmmirt.results.banks import as_bank

NODES = np.linspace(-4, 4, 81)  # in SDs of the reference population
FEWEST_PURIFIED = 3


def link(
    new: Any,
    reference: Any,
    method: str = "Stocking-Lord",
    anchors: Any = None,
    *,
    purify: bool = False,
    rescale: bool | None = None,
    theta: Any = None,
    weights: Any = None,
    alpha: float = 0.05,
    tolerance: float = 0.02,
) -> Link:
    """Find A and B, such that A theta + B puts the new calibration on the reference scale.

    Parameters
    ----------
    new, reference : ItemBank, Fit or path
        Binary or ordinal items of one trait, calibrated on different persons.
    method : {"Stocking-Lord", "Haebara", "mean-mean", "mean-sigma"}
    anchors : list, optional
        The items to link through. By default all that both have.
    purify : bool
        Drop the worst flagged anchor and link again, until none is flagged. Half of the anchors,
        and at least three, always stay.
    rescale : bool, optional
        Whether to estimate A, or hold it at 1. By default it is held where all the anchors have
        one slope in both calibrations, as in Rasch models, unless the method is mean-sigma.
    theta, weights : array, optional
        The abilities, on the reference scale, at which curves are compared. By default 81 within
        4 SDs of the reference population's mean, with normal weights; a given `theta` has equal
        ones.
    alpha, tolerance : float
        An anchor is flagged if its p is below `alpha` over the number of anchors, and its `rmsd`
        is above `tolerance`. Where it has no p, `rmsd` must be three times the anchors' median.

    Returns
    -------
    Link
        With `A`, `B`, `se`, `link_error`, `bank`, `methods()`, `drift()`, `equate()` and `plot`.

    Examples
    --------
    >>> import glmmirt as gi
    >>> old = pd.DataFrame({"a": [1.0, 1.5, 0.8], "b": [-1.0, 0.0, 1.0]}, ["q1", "q2", "q3"])
    >>> new = old.assign(a=2 * old["a"], b=(old["b"] - 0.5) / 2)
    >>> found = gi.link(gi.ItemBank(new), gi.ItemBank(old))
    >>> round(found.A, 6), round(found.B, 6)
    (2.0, 0.5)
    """
    method, banks = _method(method), (as_bank(new, "new"), as_bank(reference, "reference"))
    limits = finite([alpha, tolerance], "alpha and tolerance")
    if limits.ndim > 1 or not (0 < limits[0] < 1 and limits[1] >= 0):
        raise GlmmirtError("alpha must lie between 0 and 1, and tolerance cannot be negative.")
    if not isinstance(rescale, bool | np.bool_ | None):
        raise GlmmirtError(f"rescale must be True, False or None, not {rescale!r}.")
    common = _common(*banks, anchors)
    first, second = (bank.subset(common) for bank in banks)
    _require_alike(first._own.items, second._own.items, first.items)
    if rescale is None:
        slopes = np.r_[first._own.items.slopes, second._own.items.slopes]
        rescale = method == "mean-sigma" or not np.allclose(slopes, slopes[0, 0], 1e-12, 0)
    nodes = _nodes(second, theta, weights)
    pair = Pair(first._own.items, second._own.items, *nodes, bool(rescale))
    sides, used = (first._uncertainty, second._uncertainty), np.arange(len(common))
    found = Link(method, *banks, first.items, pair, sides, used, *limits)
    while purify and found._used.size > max(FEWEST_PURIFIED, (len(common) + 1) // 2):
        drift = found.drift().reset_index(drop=True).query("flagged and used")
        if drift.empty:
            break
        worst = drift.sort_values(["p", "rmsd"], ascending=[True, False]).index[0]
        found = replace(found, _used=np.setdiff1d(found._used, worst))
    _ = found.A  # a method that fails should do so here, and not where a member is first read
    return found


def _method(given: object) -> str:
    known = {name.casefold().replace("-", ""): name for name in METHODS}
    return choice(known.get(re.sub(r"[\W_]", "", str(given).casefold()), given), METHODS, "method")


def _common(new: ItemBank, reference: ItemBank, anchors: Any) -> list[str]:
    known = set(map(label, reference.items.tolist()))
    both = [name for name in map(label, new.items.tolist()) if name in known]
    if not both:
        raise GlmmirtError(
            f"The calibrations share no item. The new one has {listing(new.items, 4)}, and the "
            f"reference has {listing(reference.items, 4)}."
        )
    chosen = both if anchors is None else [*map(label, unmasked(new.items, anchors))]
    if absent := sorted(set(chosen) - set(both)):
        raise GlmmirtError(
            f"The anchors {listing(absent)} are not in both calibrations.{nearest(absent[0], both)}"
        )
    return chosen


def _require_alike(new: Items, reference: Items, names: pd.Index) -> None:
    for own in (new, reference):
        require_categories(own, "Linking")
    if new.family.link != reference.family.link:
        raise GlmmirtError(
            f"The new items have the {new.family.link} link, and the reference's have "
            f"{reference.family.link}."
        )
    width = max(len(new.possible), len(reference.possible))
    possible = [
        np.pad(p, ((0, width - len(p)), (0, 0))) for p in (new.possible, reference.possible)
    ]
    faults = {
        "different families": new.kinds != reference.kinds,
        "different categories": (possible[0] != possible[1]).any(0),
        "slopes of 0 or of opposite signs": new.slopes[0] * reference.slopes[0] <= 0,
    }
    for fault, faulty in faults.items():
        if faulty.any():
            raise GlmmirtError(
                f"The anchors {listing(names[faulty])} have {fault} in the two calibrations. "
                "List the others in anchors=."
            )


def _nodes(reference: ItemBank, theta: Any, weights: Any) -> tuple[Array, Array]:
    """The abilities, and weights that sum to 1."""
    if theta is None:
        if weights is not None:
            raise GlmmirtError("weights= needs theta=, the abilities that they belong to.")
        theta = reference.mean + np.sqrt(reference.covariance[0]) * NODES
        weights = np.exp(-(NODES**2) / 2)
    theta = finite(theta, "theta")
    weights = np.ones(theta.shape) if weights is None else finite(weights, "weights")
    if theta.ndim != 1 or weights.shape != theta.shape or (weights < 0).any():
        raise GlmmirtError("theta must be a list, with a weight of 0 or more for each ability.")
    if np.unique(theta[weights > 0]).size < 2:
        raise GlmmirtError("Curves need two or more different abilities. Give them in theta=.")
    return theta, weights / weights.sum()
