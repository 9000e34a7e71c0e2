"""Information and the errors that follow from it, on arrays.

An item with slopes a, and information w about its predictor eta, has w a a' about theta:

    expected   w = E[(d log P / d eta)^2]
    observed   w = -d^2 log P(y) / d eta^2

The test's information I is their sum. The error variances are the diagonal of I^-1 or, with a
normal prior of covariance S, of (I + S^-1)^-1. `theta` is dimensions x abilities throughout.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from glmmirt.arrays import Array
from glmmirt.data.labels import label
from glmmirt.errors import GlmmirtError, require_among
from glmmirt.families.point import Point
from glmmirt.measurement.answers import read_answers
from glmmirt.measurement.items import Answers, Items
from glmmirt.measurement.sitting import Instrument

MOST_PATTERNS = 2**16
SINGULAR = 1e-12  # an eigenvalue of the information, once that is scaled to a unit diagonal


def positions(labels: pd.Index, chosen: Any, left_out: Any = ()) -> Array:
    """Where one label, or each of a list, is among the items'."""
    names = [label(v) for v in (chosen if pd.api.types.is_list_like(chosen) else [chosen])]
    if not names or len(set(names)) < len(names):
        raise GlmmirtError("Choose at least one item, and none of them twice.")
    for name in set(map(label, left_out)).intersection(names):
        raise GlmmirtError(f"Item '{name}' has no curve, since its difficulty is infinite.")
    known = {label(value): k for k, value in enumerate(labels.tolist())}
    require_among([name for name in names if name not in known], list(known), "item")
    return np.array([known[name] for name in names], np.intp)


def shortened(own: Instrument, items: Any) -> Instrument:
    """The test that has only the items with these labels; for None, all of it."""
    if items is None:
        return own
    at = positions(own.labels.items, items, own.labels.left_out)
    labels = replace(own.labels, items=own.labels.items[at])
    return replace(own, items=own.items.take(at), labels=labels)


def require_categories(items: Items, statistic: str) -> None:
    """Refuse counts."""
    if items.family.counts:
        raise GlmmirtError(f"{statistic} is not defined for this model: counts have no categories.")


@contextmanager
def in_range() -> Iterator[None]:
    """A context in which an ability too extreme for floating point is the user's error."""
    try:
        with np.errstate(over="raise", invalid="raise"):
            yield
    except FloatingPointError:
        raise GlmmirtError("theta is too far from the items for their curves there.") from None


def at_least(probabilities: Array) -> Array:
    """P(Y >= k) from P(Y = k), with k first. Summing from the top keeps a small tail's digits."""
    return np.minimum(probabilities[::-1].cumsum(0)[::-1], 1)


def one_pattern(own: Instrument, pattern: Any) -> Answers:
    """One person's answers."""
    answers, persons = read_answers(pattern, own.items, own.labels)
    if len(persons) != 1:
        raise GlmmirtError(f"This needs the answers of one person, not of {len(persons):,}.")
    return answers


def answered(items: Items, answers: Answers, theta: Array) -> Point:
    """The distribution at each answer: answers x abilities."""
    return items.family.at(answers.y[:, None], items.take(answers.item).channels(theta))


def weights(items: Items, theta: Array, answers: Answers | None = None) -> Array:
    """w, items x abilities: expected or, given answers, observed, and 0 for an item without one."""
    if answers is None:
        return items.family.information(items.channels(theta))
    total = np.zeros((items.offset.size, theta.shape[1]))
    np.add.at(total, answers.item, answered(items, answers, theta).curvature(0, 0))
    return total


def information_matrices(items: Items, w: Array) -> Array:
    """I, abilities x dimensions x dimensions."""
    return np.einsum("di,ei,it->tde", items.slopes, items.slopes, w, optimize=True)


def error_variances(information: Array, prior: Array | None = None) -> Array:
    """Abilities x dimensions. Without a prior, infinite for a trait that is not determined."""
    if prior is not None:  # (I + S^-1)^-1 = (1 + S I)^-1 S, which lets S be singular
        inverse = np.linalg.inv(np.eye(len(prior)) + prior @ information)
        return np.maximum(np.einsum("tde,ed->td", inverse, prior), 0)
    diagonal = np.einsum("tdd->td", information)
    scale = np.sqrt(np.where(diagonal > 0, diagonal, 1))
    values, vectors = np.linalg.eigh(information / scale[:, :, None] / scale[:, None, :])
    flat, shares = values[:, None, :] < SINGULAR, vectors**2
    with np.errstate(over="ignore"):  # next to no information
        variances = (shares / np.where(flat, np.inf, values[:, None, :])).sum(2) / scale**2
    return np.where((shares * flat).sum(2) > SINGULAR, np.inf, variances)


def all_patterns(items: Items, theta: Array) -> tuple[list[Array], Array]:
    """Each item's categories, and the probability of each combination: patterns x abilities."""
    categories = [np.flatnonzero(possible) for possible in items.possible.T]
    if prod(own.size for own in categories) > MOST_PATTERNS:
        raise GlmmirtError(
            f"These items have more than {MOST_PATTERNS:,} patterns. Choose fewer with items=, "
            "or ask for one pattern's likelihood()."
        )
    p, joint = items.family.probabilities(items.channels(theta)), np.ones((1, theta.shape[1]))
    for item, own in enumerate(categories):
        joint = (joint[:, None] * p[own, item]).reshape(len(joint) * own.size, -1)
    return categories, joint
