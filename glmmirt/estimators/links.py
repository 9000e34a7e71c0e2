"""Whether the items hang together, through persons who answered several of them."""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from glmmirt.errors import GlmmirtError, listing
from glmmirt.formula.compiler import Compiled


def unlinked(compiled: Compiled) -> str | None:
    """A sentence that lists the sets of items that no person links; None if there is one set."""
    design, weights = compiled.design, compiled.fitted.weights
    if design.roles.item is None or design.roles.person is None:
        return None
    sample, rows = design.sample, slice(None) if weights is None else weights > 0
    persons, items = sample.units(design.roles.person), sample.units((design.roles.item,))
    person, item = persons.index[rows], items.index[rows]
    one_each = np.zeros(persons.count, np.intp)
    one_each[person] = item  # joining each answer to one of its person's joins them all
    pairs = one_each[person] * items.count + item
    joined = np.divmod(np.flatnonzero(np.bincount(pairs)), items.count)
    links = sparse.coo_array((np.ones(joined[0].size), joined), (items.count,) * 2)
    part, labels = connected_components(links)[1], sample.labels((design.roles.item,))
    if (parts := np.unique(part[joined[1]])).size < 2:
        return None
    listed = listing((f"({listing(labels[part == k], 3)})" for k in parts), 4)
    return f"The items fall into {parts.size} sets that no person links: {listed}."


def require_linked(compiled: Compiled) -> None:
    """Refuse a disconnected design, for an estimator that assumes no population."""
    if parts := unlinked(compiled):
        raise GlmmirtError(
            f"{parts} method='{compiled.request.method}' cannot put them on one scale. Fit them "
            "apart, or use method='mml', which links them by assuming equal populations."
        )
